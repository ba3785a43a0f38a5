//! The lock and the atomics of the crate, behind one door so that loom can swap in its own.
#![allow(unsafe_code)]

use core::cell::UnsafeCell;
use core::ops::{Deref, DerefMut};

#[cfg(loom)]
pub(crate) use loom::{
    hint::spin_loop,
    sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize, Ordering, fence},
    sync::{Mutex, MutexGuard},
};
#[cfg(not(loom))]
pub(crate) use {
    atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize, Ordering, fence},
    core::hint::spin_loop,
    spin::mutex::{SpinMutex as Mutex, SpinMutexGuard as MutexGuard},
};
// Optimised for size, the portable ones keep a test of each ordering, and its panic.
#[cfg(all(not(loom), target_has_atomic = "ptr"))]
use core::sync::atomic;
#[cfg(all(not(loom), not(target_has_atomic = "ptr")))]
use portable_atomic as atomic;

use crate::platform::Platform;
use crate::tuning::MAY_HAVE_INTERRUPTS;

/// Declares a function that is `const`, except under loom, whose types cannot be made so.
macro_rules! const_fn {
    ($(#[$attribute:meta])* $visibility:vis fn $($rest:tt)*) => {
        #[cfg(not(loom))]
        $(#[$attribute])* $visibility const fn $($rest)*
        #[cfg(loom)]
        $(#[$attribute])* $visibility fn $($rest)*
    };
}
pub(crate) use const_fn;

/// Keeps interrupts masked until it is dropped.
pub(crate) struct Masked<'a> {
    platform: &'a dyn Platform,
    before: usize,
}

impl<'a> Masked<'a> {
    #[inline]
    pub fn new(platform: &'a dyn Platform) -> Self {
        Self { platform, before: if MAY_HAVE_INTERRUPTS { platform.mask_interrupts() } else { 0 } }
    }
}

impl Drop for Masked<'_> {
    #[inline]
    fn drop(&mut self) {
        if MAY_HAVE_INTERRUPTS {
            // SAFETY: the state came from `mask_interrupts`, and guards are dropped innermost first.
            unsafe { self.platform.restore_interrupts(self.before) }
        }
    }
}

/// A lock for a few steps of bookkeeping. It is never held across a copy, a wait, a request for
/// memory or a call of an observer.
///
/// It is held with interrupts masked, so no handler or pre-empting task can find it taken by the
/// code that it interrupted. A thread that finds it taken yields, in case the holder needs its core.
pub(crate) struct Lock<T> {
    /// Apart from the value, so that all locks share one copy of the code that takes it.
    mutex: Mutex<()>,
    value: UnsafeCell<T>,
}

// SAFETY: as for any mutex: only the holder reaches the value.
unsafe impl<T: Send> Sync for Lock<T> {}

/// The fields are dropped in order, so the lock is free before interrupts come back.
pub(crate) struct Guard<'a, T> {
    value: &'a UnsafeCell<T>,
    _held: (MutexGuard<'a, ()>, Masked<'a>),
}

impl<T> Lock<T> {
    const_fn! {
        pub fn new(value: T) -> Self {
            Self { mutex: Mutex::new(()), value: UnsafeCell::new(value) }
        }
    }

    #[inline(always)]
    pub fn lock<'a>(&'a self, platform: &'a dyn Platform) -> Guard<'a, T> {
        Guard { value: &self.value, _held: take(&self.mutex, platform) }
    }

    /// Calls `step` under the lock until it returns true, and keeps the lock from then on.
    ///
    /// Interrupts get their turn between two steps. Two callers may undo each other's steps, so one
    /// that has made far more than any walk of a tree needs makes more and more at a time.
    #[inline]
    pub fn lock_after<'a>(
        &'a self,
        platform: &'a dyn Platform,
        mut step: impl FnMut(&mut T) -> bool,
    ) -> Guard<'a, T> {
        const TURNS_FOR_EACH_STEP_MORE: usize = 512;
        let mut turns = 0;
        loop {
            let (mut guard, mut steps) = (self.lock(platform), turns);
            loop {
                if step(&mut guard) {
                    return guard;
                } else if MAY_HAVE_INTERRUPTS {
                    let Some(left) = usize::checked_sub(steps, TURNS_FOR_EACH_STEP_MORE) else {
                        break;
                    };
                    steps = left;
                }
            }
            turns += 1;
        }
    }
}

#[cfg(not(loom))]
#[inline]
fn take<'a>(mutex: &'a Mutex<()>, platform: &'a dyn Platform) -> (MutexGuard<'a, ()>, Masked<'a>) {
    loop {
        let masked = Masked::new(platform);
        if let Some(held) = mutex.try_lock() {
            return (held, masked);
        }
        drop(masked);
        await_unlock(mutex, platform);
    }
}

#[cfg(not(loom))]
#[cold]
fn await_unlock(mutex: &Mutex<()>, platform: &dyn Platform) {
    // A holder that is running is done within about this many spins.
    const SPINS: u32 = 20;
    if (0..SPINS).inspect(|_| spin_loop()).all(|_| mutex.is_locked()) {
        platform.yield_now();
    }
}

#[cfg(loom)]
fn take<'a>(mutex: &'a Mutex<()>, platform: &'a dyn Platform) -> (MutexGuard<'a, ()>, Masked<'a>) {
    (mutex.lock().unwrap(), Masked::new(platform))
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the lock is held.
        unsafe { &*self.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the lock is held, and this is its only guard.
        unsafe { &mut *self.value.get() }
    }
}
