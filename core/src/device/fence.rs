//! Fences, and the events that wait on them.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use super::observer::{Call, Notice};
use super::{Device, Queue};
use crate::error::Result;
use crate::memory::{Entry, Record, Shared, Table, Tree, Value};
use crate::sync::{Guard, Lock};

/// Names a fence among the live fences and queues of its device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct FenceId(pub u32);

pub(crate) struct FenceRecord<'d> {
    device: &'d Device<'d>,
    state: Lock<State<'d>>,
}

impl Record for FenceRecord<'_> {
    const TABLE: Table = Table::QueuesAndFences;
}

struct State<'d> {
    value: u64,
    /// The waits that are not satisfied yet. A signal takes out those that it satisfies, so a wait
    /// stays satisfied if the fence is lowered again.
    watches: Watches<'d>,
    tickets: u64,
    /// The program's handles, and the signals that wait in queues. With neither, the fence can
    /// never change again.
    handles: usize,
    queued_signals: usize,
}

/// The value that a wait is for, and a ticket that tells it from others for the same value.
type WatchKey = (u64, u64);
type Watches<'d> = Tree<'d, WatchKey, Watcher<'d>>;
pub(super) type WatchEntry<'d> = Entry<'d, WatchKey, Watcher<'d>>;

/// The queue that waits, or `None` for the CPU.
pub(crate) struct Watcher<'d>(Option<Queue<'d>>);

impl Value for Watcher<'_> {}

/// `ID3D12Fence`: a 64-bit value that the CPU and queues set and wait for. Clones are the same.
///
/// Once it has no handle and no queued signal left, everything that waits for it is released.
#[derive(PartialEq, Eq)]
pub struct Fence<'d>(Shared<'d, FenceRecord<'d>>);

impl<'d> Device<'d> {
    /// `CreateFence`.
    pub fn create_fence(&'d self, value: u64) -> Result<Fence<'d>> {
        let state =
            State { value, watches: Tree::new(), tickets: 0, handles: 1, queued_signals: 0 };
        self.observe(
            || Call::CreateFence { value },
            || {
                self.arena
                    .pools
                    .share(FenceRecord { device: self, state: Lock::new(state) })
                    .map(Fence)
            },
        )
    }
}

impl<'d> FenceRecord<'d> {
    #[inline]
    fn state(&self) -> Guard<'_, State<'d>> {
        self.state.lock(self.device.platform())
    }

    /// With the finger of the watches at `key`.
    fn state_at(&self, key: WatchKey) -> Guard<'_, State<'d>> {
        self.state.lock_after(self.device.platform(), |state| state.watches.step_to(key))
    }

    /// Sets the value, and wakes those who waited for it.
    fn set(&self, value: u64) {
        let mut state = self.state_at((value, u64::MAX));
        let satisfied = state.watches.take_below((value, u64::MAX));
        state.value = value;
        drop(state);
        self.wake(satisfied, None);
    }

    /// Counts one of those who can signal less, and releases every wait if that was the last.
    fn lose(&self, count: impl FnOnce(&mut State<'d>)) {
        let mut state = self.state();
        count(&mut state);
        if state.handles == 0 && state.queued_signals == 0 {
            let (value, hopeless) =
                (state.value, core::mem::replace(&mut state.watches, Tree::new()));
            drop(state);
            self.wake(hopeless, Some(value));
        }
    }

    fn wake(&self, watches: Watches<'d>, abandoned_at: Option<u64>) {
        /// Wakes them all even if an observer panics at one.
        struct Rest<'d>(&'d Device<'d>, Watches<'d>);

        impl Rest<'_> {
            /// Wakes the next, and returns its value and whether it is a queue.
            fn wake_next(&mut self) -> Option<(u64, bool)> {
                let watch = self.1.pop_first()?;
                match &watch.value.0 {
                    Some(queue) => queue.wake(),
                    None => self.0.announce(),
                }
                Some((watch.key.0, watch.value.0.is_some()))
            }
        }

        impl Drop for Rest<'_> {
            fn drop(&mut self) {
                while self.wake_next().is_some() {}
            }
        }

        let mut rest = Rest(self.device, watches);
        while let Some(value) = abandoned_at.filter(|_| self.device.is_observed())
            && let Some((target, is_queue)) = rest.wake_next()
        {
            if is_queue {
                self.device.notify(|| Notice::WaitAbandoned { target, value });
            }
        }
    }
}

impl<'d> Fence<'d> {
    /// Its name for an observer.
    pub fn id(&self) -> FenceId {
        FenceId(self.0.index())
    }

    /// `GetCompletedValue`.
    pub fn completed_value(&self) -> u64 {
        self.0.device.observe(
            || Call::CompletedValue { fence: self },
            || {
                self.0.device.catch_up();
                self.0.state().value
            },
        )
    }

    /// `Signal`: sets the value, which may lower it, and runs the work that this releases.
    pub fn signal(&self, value: u64) {
        self.signal_and(value, Device::run_released_work);
    }

    /// As [`signal`](Self::signal), but short enough for any interrupt handler: the work that it
    /// releases is left to whoever waits for a fence or a queue, or calls [`Device::poll`].
    pub fn signal_from_interrupt(&self, value: u64) {
        self.signal_and(value, Device::announce);
    }

    #[inline]
    fn signal_and(&self, value: u64, follow_up: fn(&'d Device<'d>)) {
        self.0.device.observe(
            || Call::Signal { queue: None, fence: self, value },
            || {
                self.0.set(value);
                follow_up(self.0.device);
            },
        );
    }

    /// `SetEventOnCompletion`: an event that is set once the value is at least `value`.
    pub fn event(&self, value: u64) -> Result<Event<'d>> {
        self.watch(value, None)
    }

    /// Blocks until the value has been at least `value`, running queued work meanwhile.
    pub fn wait(&self, value: u64) -> Result {
        self.event(value)?.wait(None)
    }

    /// As [`wait`](Self::wait), but gives [`Error::TimedOut`](crate::Error::TimedOut) after
    /// `timeout`, by the platform's clock.
    pub fn wait_timeout(&self, value: u64, timeout: Duration) -> Result {
        self.event(value)?.wait(Some(timeout))
    }

    /// As [`wait`](Self::wait), for an async task. Signals count from this call on.
    pub fn reached(&self, value: u64) -> impl Future<Output = Result> + use<'d> {
        let event = self.event(value);
        async { event?.await }
    }

    /// An event that wakes `queue`, or the CPU's waiters. One that is set already takes no slot.
    pub(super) fn watch(&self, target: u64, queue: Option<&Queue<'d>>) -> Result<Event<'d>> {
        let mut event = Event { fence: self.0.clone(), key: None };
        if self.0.state().value < target {
            let mut entry = self.0.pools().own(Entry::new((target, 0), Watcher(queue.cloned())))?;
            let mut state = self.0.state_at((target, u64::MAX));
            if state.value < target {
                state.tickets += 1;
                entry.key.1 = state.tickets;
                event.key = Some(entry.key);
                state.watches.insert(entry);
            }
        }
        Ok(event)
    }

    pub(super) fn record(&self) -> &Shared<'d, FenceRecord<'d>> {
        &self.0
    }
}

impl Clone for Fence<'_> {
    fn clone(&self) -> Self {
        let mut state = self.0.state();
        state.handles = state.handles.saturating_add(1);
        Self(self.0.clone())
    }
}

impl Drop for Fence<'_> {
    fn drop(&mut self) {
        let (device, mut state) = (self.0.device, self.0.state());
        if state.handles > 1 {
            return state.handles -= 1;
        }
        drop(state);
        device.observe(
            || Call::ReleaseFence { fence: FenceId(self.0.index()) },
            || {
                self.0.lose(|state| state.handles = 0);
                device.run_released_work();
            },
        );
    }
}

impl core::fmt::Debug for Fence<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let value = self.0.state().value;
        write!(f, "Fence({value})")
    }
}

/// A signal that waits in a queue. Until it is dropped, its fence may still change.
pub(crate) struct QueuedSignal<'d>(Shared<'d, FenceRecord<'d>>, u64);

impl<'d> QueuedSignal<'d> {
    pub(super) fn new(fence: &Fence<'d>, value: u64) -> Self {
        fence.0.state().queued_signals += 1;
        Self(fence.0.clone(), value)
    }

    pub(super) fn fire(&self) {
        self.0.set(self.1);
    }
}

impl Drop for QueuedSignal<'_> {
    fn drop(&mut self) {
        self.0.lose(|state| state.queued_signals -= 1);
    }
}

/// Is set when its fence reaches a value, and stays set if the fence is lowered again.
///
/// Awaiting it runs queued work, as [`Fence::wait`] does. It may be woken from an interrupt.
pub struct Event<'d> {
    fence: Shared<'d, FenceRecord<'d>>,
    /// `None` once it is known to be set.
    key: Option<WatchKey>,
}

impl Event<'_> {
    /// Whether the fence has reached the value since the event was made.
    pub fn is_set(&mut self) -> bool {
        self.fence.device.catch_up_outside_a_call();
        self.check()
    }

    /// Blocks until it is set, running queued work meanwhile. After `timeout` it gives
    /// [`Error::TimedOut`](crate::Error::TimedOut), and can be waited for again.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Result {
        let device = self.fence.device;
        device.block_until(timeout, &mut || Ok(self.poll_device()))
    }

    fn poll_device(&mut self) -> bool {
        self.fence.device.poll();
        self.check()
    }

    pub(super) fn check(&mut self) -> bool {
        self.key = self.key.filter(|&key| self.fence.state_at(key).watches.get(key).is_some());
        self.key.is_none()
    }

    /// The value that it waits for and the one that the fence has, unless it is set.
    pub(super) fn shortfall(&mut self) -> Option<(u64, u64)> {
        self.check();
        self.key.map(|(target, _)| (target, self.fence.state().value))
    }
}

impl Future for Event<'_> {
    type Output = Result;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result> {
        let event = self.get_mut();
        let device = event.fence.device;
        device.poll_task(context.waker(), &mut || event.poll_device())
    }
}

impl Unpin for Event<'_> {}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        if let Some(key) = self.key {
            // The entry is dropped after the lock.
            let entry = self.fence.state_at(key).watches.remove(key);
            drop(entry);
        }
    }
}

impl core::fmt::Debug for Event<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Event").field("waits_for", &self.key.map(|key| key.0)).finish()
    }
}
