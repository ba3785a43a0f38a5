//! Which queues are parked, and who runs them again.
//!
//! A queue parks on a fence or a lease. Whoever changes either notes that, and before returning to
//! its caller tries every parked queue again. A queue that was about to park at that moment finds
//! that the epoch has moved on, and tries again itself, so no wake-up is lost.

use core::mem::ManuallyDrop;

use super::Queue;
use crate::debug;
use crate::device::Device;
use crate::error::Result;
use crate::memory::Lease;
use crate::sync::{AtomicBool, AtomicU32, Lock, Ordering, const_fn};

pub(crate) struct Scheduler<'d> {
    /// Never dropped: the queues borrow the device, so the device cannot have a destructor.
    parked: ManuallyDrop<Lock<Option<Parked<'d>>>>,
    /// Changes only under the lock.
    epoch: AtomicU32,
    has_changed: AtomicBool,
}

struct Parked<'d> {
    /// The queue that parked last. Each links to the one before it.
    newest: Queue<'d>,
    /// A pointer, so that firmware with no queue does not link the code that runs one.
    resume: fn(Queue<'d>),
}

impl<'d> Scheduler<'d> {
    const_fn! {
        pub fn new() -> Self {
            let parked = ManuallyDrop::new(Lock::new(None));
            Self { parked, epoch: AtomicU32::new(0), has_changed: AtomicBool::new(false) }
        }
    }

    /// Says that some parked queue may be able to go on.
    #[inline]
    pub fn note_change(&self) {
        self.has_changed.swap(true, Ordering::AcqRel);
    }

    #[inline]
    pub(super) fn epoch(&self) -> u32 {
        self.epoch.load(Ordering::Acquire)
    }

    /// Parks `queue`, unless the parked queues have been tried since `epoch`.
    pub(super) fn park(&self, queue: &Queue<'d>, epoch: u32) -> bool {
        let mut parked = self.parked.lock();
        let is_current = self.epoch() == epoch;
        if is_current {
            queue.0.state.lock().next_parked = parked.take().map(|parked| parked.newest);
            *parked = Some(Parked { newest: queue.clone(), resume });
        }
        is_current
    }
}

/// Runs the parked queues, oldest first.
fn resume(newest: Queue) {
    let (mut rest, mut oldest) = (Some(newest), None);
    while let Some(queue) = rest {
        rest = core::mem::replace(&mut queue.0.state.lock().next_parked, oldest);
        oldest = Some(queue);
    }
    while let Some(queue) = oldest {
        oldest = queue.0.state.lock().next_parked.take();
        queue.drain(None);
    }
}

impl<'d> Device<'d> {
    /// Runs all queued work that can run. Without the debug layer, it is needed only after
    /// [`Fence::signal_from_interrupt`](crate::Fence::signal_from_interrupt).
    pub fn poll(&self) {
        let scheduler = &self.scheduler;
        loop {
            scheduler.has_changed.swap(false, Ordering::AcqRel);
            let parked = {
                let mut parked = scheduler.parked.lock();
                scheduler.epoch.store(scheduler.epoch().wrapping_add(1), Ordering::Release);
                parked.take()
            };
            if let Some(Parked { newest, resume }) = parked {
                resume(newest);
            }
            if !scheduler.has_changed.load(Ordering::Relaxed) {
                return;
            }
        }
    }

    pub(crate) fn poll_until(&'d self, mut is_done: impl FnMut() -> Result<bool>) -> Result {
        while !is_done()? {
            self.arena.platform.relax();
            self.poll();
            debug::check_waits(self, true);
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn run_released_work(&'d self) {
        if self.scheduler.has_changed.load(Ordering::Relaxed) {
            if debug::is_on(self) { debug::work_was_released(self) } else { self.poll() }
        }
    }

    /// Runs the work that the debug layer has put off.
    #[inline]
    pub(crate) fn catch_up(&self) {
        if debug::is_on(self) {
            self.poll();
        }
    }

    /// Shows the debug layer the work of each parked queue, in order, with locks held.
    #[cfg(feature = "debug")]
    pub(crate) fn for_each_parked(
        &self,
        mut visit: impl FnMut(&mut dyn Iterator<Item = &mut super::Work<'d>>),
    ) {
        let parked = self.scheduler.parked.lock();
        let mut next = parked.as_ref().map(|parked| parked.newest.clone());
        while let Some(queue) = next {
            let state = &mut *queue.0.state.lock();
            let mut newer = state.back.take_reversed();
            visit(&mut state.front.iter_mut().chain(newer.iter_mut()));
            (state.back, next) = (newer.take_reversed(), state.next_parked.clone());
        }
    }

    /// Runs `job` with a lease, for queued work.
    #[inline]
    pub(crate) fn with_lease(&self, job: impl FnOnce(&mut Lease) -> Result) -> Result {
        let mut lease = Lease::new(&self.arena.leases);
        let result = job(&mut lease);
        if lease.release() {
            self.scheduler.note_change();
        }
        result
    }

    /// Runs `job` with a lease, for a call on the CPU, and then the work that waited for it.
    #[inline]
    pub(crate) fn on_cpu(&'d self, job: impl FnOnce(&mut Lease) -> Result) -> Result {
        let result = self.with_lease(job);
        self.run_released_work();
        result
    }
}
