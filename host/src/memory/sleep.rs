//! How threads sleep while they wait for a device, and how long they are willing to.

use std::cell::Cell;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tilemem::{Error, Result};

thread_local!(static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) });

/// Runs `job` with a deadline for every wait on a device with [`HostMemory`](super::HostMemory): for
/// a fence, for a queue, or for another thread's copy. A call that would sleep past the deadline
/// gives [`Error::TimedOut`] instead, having changed nothing. One that need not wait succeeds.
#[inline]
pub fn waiting<T>(deadline: Option<Instant>, job: impl FnOnce() -> T) -> T {
    struct Restore(Option<Instant>);

    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            DEADLINE.set(self.0);
        }
    }

    let _outer = Restore(DEADLINE.replace(deadline));
    job()
}

/// The threads that sleep on one device.
#[derive(Default)]
pub(super) struct Sleepers {
    lock: Mutex<()>,
    news: Condvar,
}

impl Sleepers {
    pub fn sleep(&self, is_over: &(dyn Fn() -> bool + Sync), timeout: Option<Duration>) -> Result {
        let left = DEADLINE.get().map(|deadline| deadline.checked_duration_since(Instant::now()));
        let left = left.map(|left| left.ok_or(Error::TimedOut)).transpose()?;
        let timeout = timeout.into_iter().chain(left).min().unwrap_or(Duration::MAX);
        let locked = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        drop(self.news.wait_timeout_while(locked, timeout, |()| !is_over()));
        Ok(())
    }

    pub fn wake(&self) {
        // Once the lock has been had, no thread is between its last look and its sleep.
        drop(self.lock.lock());
        self.news.notify_all();
    }
}
