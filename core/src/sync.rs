//! The locks and atomics of the crate, behind one door so that loom can swap in its own.

#[cfg(loom)]
pub(crate) use loom::{
    hint::spin_loop,
    sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize, Ordering, fence},
};
#[cfg(not(loom))]
pub(crate) use {
    core::hint::spin_loop,
    portable_atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize, Ordering, fence},
};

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

#[cfg(loom)]
use loom::sync::{Mutex, MutexGuard};
#[cfg(not(loom))]
use spin::mutex::{SpinMutex as Mutex, SpinMutexGuard as MutexGuard};

pub(crate) type Guard<'a, T> = MutexGuard<'a, T>;

/// A lock that is held for a few steps of bookkeeping, and never across a copy or a wait.
pub(crate) struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    const_fn! {
        pub fn new(value: T) -> Self {
            Self(Mutex::new(value))
        }
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        let guard = self.0.lock();
        #[cfg(loom)]
        let guard = guard.unwrap();
        guard
    }
}

/// A 64-bit value that never tears, and that an interrupt handler can use.
pub(crate) use word64::Word64;

#[cfg(target_has_atomic = "64")]
mod word64 {
    #[cfg(not(loom))]
    use core::sync::atomic::AtomicU64;

    #[cfg(loom)]
    use loom::sync::atomic::AtomicU64;

    use super::Ordering::{AcqRel, Acquire};

    pub(crate) struct Word64(AtomicU64);

    impl Word64 {
        pub fn new(value: u64) -> Self {
            Self(AtomicU64::new(value))
        }

        pub fn get(&self) -> u64 {
            self.0.load(Acquire)
        }

        /// Replaces the value with `change(value)`, and returns the old one.
        pub fn update(&self, change: impl Fn(u64) -> u64) -> u64 {
            let (Ok(old) | Err(old)) =
                self.0.fetch_update(AcqRel, Acquire, |old| Some(change(old)));
            old
        }
    }
}

/// Without 64-bit atomics the two words move inside a critical section, which masks interrupts.
#[cfg(not(target_has_atomic = "64"))]
mod word64 {
    use core::cell::Cell;

    pub(crate) struct Word64(critical_section::Mutex<Cell<u64>>);

    impl Word64 {
        pub fn new(value: u64) -> Self {
            Self(critical_section::Mutex::new(Cell::new(value)))
        }

        pub fn get(&self) -> u64 {
            self.update(|value| value)
        }

        pub fn update(&self, change: impl Fn(u64) -> u64) -> u64 {
            critical_section::with(|section| {
                let cell = self.0.borrow(section);
                cell.replace(change(cell.get()))
            })
        }
    }
}
