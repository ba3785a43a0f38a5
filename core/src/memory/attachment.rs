//! Room in a record for what an observer keeps about it. Without the feature it takes no space.
#![allow(unsafe_code)]
#![cfg_attr(not(feature = "debug"), allow(dead_code))]

use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::mem::MaybeUninit;

/// A field that exists only with the feature `observer`.
pub(crate) struct IfObserved<T>([T; cfg!(feature = "observer") as usize]);

impl<T: Copy> IfObserved<T> {
    #[inline]
    pub const fn new(value: T) -> Self {
        Self([value; _])
    }
}

impl<T> IfObserved<T> {
    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.0.first()
    }
}

/// A value of up to `WORDS` machine words, whose type only the debug layer knows.
pub(crate) struct Attachment<'d, const WORDS: usize>(
    [spin::Once<Erased<WORDS>>; cfg!(feature = "debug") as usize],
    PhantomData<&'d ()>,
);

/// Loom's locks are larger than real ones.
type Word = [usize; if cfg!(loom) { 4 } else { 1 }];

struct Erased<const WORDS: usize> {
    words: UnsafeCell<MaybeUninit<([u64; 0], [Word; WORDS])>>,
    drop: unsafe fn(*mut ()),
}

// SAFETY: `attach` takes only values that are `Send` and `Sync`.
unsafe impl<const WORDS: usize> Sync for Erased<WORDS> {}

impl<'d, const WORDS: usize> Attachment<'d, WORDS> {
    pub fn new() -> Self {
        Self(core::array::from_fn(|_| spin::Once::new()), PhantomData)
    }

    /// Keeps `value` until the record goes, unless something is attached already.
    pub fn attach<T: Send + Sync + 'd>(&self, value: T) {
        const { assert!(size_of::<T>() <= size_of::<[Word; WORDS]>()) };
        const { assert!(align_of::<T>() <= align_of::<Erased<WORDS>>()) };
        let erase = || {
            // SAFETY: `Erased::drop` passes the address of the `T` that is written below.
            let drop: unsafe fn(*mut ()) = |value| unsafe { value.cast::<T>().drop_in_place() };
            let erased = Erased { words: UnsafeCell::new(MaybeUninit::uninit()), drop };
            // SAFETY: the assertions show that a `T` fits.
            unsafe { erased.words.get().cast::<T>().write(value) };
            erased
        };
        if let Some(once) = self.0.first() {
            once.call_once(erase);
        }
    }

    /// # Safety
    /// If something is attached, it is a `T`.
    #[inline]
    pub unsafe fn get<T>(&self) -> Option<&T> {
        // SAFETY: the caller's promise.
        self.0.first()?.get().map(|erased| unsafe { &*erased.words.get().cast() })
    }
}

impl<const WORDS: usize> Drop for Erased<WORDS> {
    fn drop(&mut self) {
        // SAFETY: the words hold the value that `drop` was made for.
        unsafe { (self.drop)(self.words.get().cast()) }
    }
}
