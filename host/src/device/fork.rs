//! Telling whether a forked child can use a device.
//!
//! A child has only the thread that forked. If another thread was in a call, the locks and claims
//! that it held are never given back, and its changes are half made. So each thread notes in a
//! slot of its own which device it is calling, which takes two plain stores, and a child looks at
//! the slots that the lost threads left behind.

use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, compiler_fence};

use tilemem::{Error, Result};

const NO_DEVICE: usize = 0;

/// The forks that lie between the first process and this one.
static FORKS: AtomicUsize = AtomicUsize::new(0);
/// Slots are reused but never freed, so the list needs no lock that a fork could catch held.
static NEWEST_SLOT: AtomicPtr<Slot> = AtomicPtr::new(null_mut());

thread_local! {
    static OWN_SLOT: Cell<Option<&'static Slot>> = const { Cell::new(None) };
    static FREE_AT_EXIT: FreeAtExit = const { FreeAtExit };
}

/// On cache lines of its own, since its thread writes it in every call.
#[derive(Default)]
#[repr(align(128))]
pub struct Slot {
    device: AtomicUsize,
    /// The device that its thread was calling when a fork left that thread behind.
    stranded_device: AtomicUsize,
    is_taken: AtomicBool,
    older: AtomicPtr<Slot>,
}

impl Slot {
    fn all() -> impl Iterator<Item = &'static Self> {
        // SAFETY: the list holds only slots that have been leaked.
        let follow = |link: &AtomicPtr<Self>| unsafe { link.load(Acquire).as_ref() };
        std::iter::successors(follow(&NEWEST_SLOT), move |slot| follow(&slot.older))
    }

    fn take() -> &'static Self {
        Self::all().find(|slot| !slot.is_taken.swap(true, Acquire)).unwrap_or_else(|| {
            let slot = &*Box::leak(Box::new(Self { is_taken: true.into(), ..Self::default() }));
            NEWEST_SLOT.update(Release, Relaxed, |newest| {
                slot.older.store(newest, Relaxed);
                std::ptr::from_ref(slot).cast_mut()
            });
            slot
        })
    }
}

struct FreeAtExit;

impl Drop for FreeAtExit {
    fn drop(&mut self) {
        OWN_SLOT.take().inspect(|slot| slot.is_taken.store(false, Release));
    }
}

/// The way into one device.
pub struct Gate {
    device: usize,
    /// The value of [`FORKS`] at which the device was last found to be whole.
    checked_at: AtomicUsize,
}

/// Marks its thread as being in a call.
pub enum Inside {
    OwnSlot(&'static Slot),
    /// The thread's own slot names another device, whose callback made this call.
    SpareSlot(&'static Slot),
    AlreadyMarked,
}

impl Gate {
    pub fn new() -> Self {
        static LAST_DEVICE: AtomicUsize = AtomicUsize::new(NO_DEVICE);
        let device = LAST_DEVICE.fetch_add(1, Relaxed) + 1;
        #[cfg(unix)]
        if device == 1 {
            // SAFETY: the handler only uses atomics, which a child may do at once.
            unsafe { libc::pthread_atfork(None, None, Some(after_fork_in_child)) };
        }
        Self { device, checked_at: FORKS.load(Relaxed).into() }
    }

    #[inline(always)]
    pub fn enter(&self) -> Result<Inside> {
        let is_checked = self.checked_at.load(Relaxed) == FORKS.load(Relaxed);
        let inside = OWN_SLOT.get().filter(|_| is_checked).and_then(|slot| self.enter_with(slot));
        inside.or_else(|| self.enter_slowly()).ok_or(Error::Forked)
    }

    #[cold]
    fn enter_slowly(&self) -> Option<Inside> {
        let forks = FORKS.load(Relaxed);
        if self.checked_at.load(Relaxed) != forks {
            if Slot::all().any(|slot| slot.stranded_device.load(Relaxed) == self.device) {
                return None;
            }
            self.checked_at.store(forks, Relaxed);
        }
        if OWN_SLOT.get().is_none() && FREE_AT_EXIT.try_with(|_| ()).is_ok() {
            OWN_SLOT.set(Some(Slot::take()));
        }
        let inside = OWN_SLOT.get().and_then(|slot| self.enter_with(slot));
        inside.or_else(|| Some(Inside::SpareSlot(self.mark(Slot::take()))))
    }

    /// `None` if the thread's own slot names another device.
    #[inline(always)]
    fn enter_with(&self, own: &'static Slot) -> Option<Inside> {
        match own.device.load(Relaxed) {
            NO_DEVICE => Some(Inside::OwnSlot(self.mark(own))),
            device => (device == self.device).then_some(Inside::AlreadyMarked),
        }
    }

    #[inline(always)]
    fn mark(&self, slot: &'static Slot) -> &'static Slot {
        slot.device.store(self.device, Relaxed);
        // A fork interrupts this thread as a signal does, so only the compiler could reorder.
        compiler_fence(SeqCst);
        slot
    }
}

impl Drop for Inside {
    #[inline(always)]
    fn drop(&mut self) {
        if let Self::OwnSlot(slot) | Self::SpareSlot(slot) = self {
            slot.device.store(NO_DEVICE, Release);
        }
        if let Self::SpareSlot(slot) = self {
            slot.is_taken.store(false, Release);
        }
    }
}

#[cfg(unix)]
extern "C" fn after_fork_in_child() {
    let own = OWN_SLOT.get().map_or(std::ptr::null(), std::ptr::from_ref);
    for slot in Slot::all().filter(|&slot| !std::ptr::eq(slot, own)) {
        slot.stranded_device.store(slot.device.load(Relaxed), Relaxed);
    }
    FORKS.fetch_add(1, Relaxed);
}
