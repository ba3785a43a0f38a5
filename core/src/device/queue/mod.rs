//! Queues. They need no thread: work runs in the call that makes it runnable.

mod remap;
mod scheduler;
mod tile_update;
mod work;

use core::time::Duration;

pub(super) use scheduler::Scheduler;
pub use tile_update::{NULL_TILE, TileMappingFlags, TileRange, TileRangeKind, TileUpdate};
pub(crate) use work::{Ended, Work, run_on_engine};
use work::{Execution, Stall};

use super::claim::Claim;
use super::fence::QueuedSignal;
use super::observer::{Call, Notice, Stage};
use super::{CommandList, Device, Fence};
use crate::error::{Error, Result};
use crate::memory::{IfObserved, Link, List, Owned, Record, Shared, Table};
use crate::sync::{Guard, Lock};

type Item<'d> = Owned<'d, Link<'d, Work<'d>>>;

/// Names a queue among the live queues and fences of its device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct QueueId(pub u32);

pub(crate) struct QueueRecord<'d> {
    device: &'d Device<'d>,
    id: IfObserved<QueueId>,
    state: Lock<State<'d>>,
    /// For the copy that it has come to. A queue is never dropped in the middle of one.
    claim: Claim<'d>,
}

impl Record for QueueRecord<'_> {
    const TABLE: Table = Table::QueuesAndFences;
}

impl Drop for QueueRecord<'_> {
    fn drop(&mut self) {
        self.id.get().inspect(|&&id| self.device.notify(|| Notice::QueueGone(id)));
    }
}

struct State<'d> {
    work: List<'d, Work<'d>>,
    status: Status,
    /// It was woken while it was not parked, so it has to look again before it parks.
    is_woken: bool,
    /// Someone has found it busy, and may be waiting to hear that it is idle.
    is_watched: bool,
    /// From a command that failed as it ran, until it is reported.
    error: Option<Error>,
    /// The one after it in the scheduler's lineup.
    next: Option<Queue<'d>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Idle,
    /// A thread is running its work, or the scheduler has it in a lineup.
    Active,
    /// Until it is woken, by a fence or for the copy engine.
    Parked,
}

/// `ID3D12CommandQueue`. Its calls take effect in order. Clones are the same queue.
///
/// A copy can still fail as it runs: on a hole at tier 1, on a partly mapped tail, or in the copy
/// engine. The rest of its list is then skipped, and other work goes on. The queue's next call
/// does its own job, and then returns that error, for which [`Error::is_late`] is true.
#[derive(Clone, PartialEq, Eq)]
pub struct Queue<'d>(Shared<'d, QueueRecord<'d>>);

impl<'d> Device<'d> {
    /// `CreateCommandQueue`.
    pub fn create_queue(&'d self) -> Result<Queue<'d>> {
        self.observe(|| Call::CreateQueue, || Queue::new(self))
    }
}

impl<'d> Queue<'d> {
    fn new(device: &'d Device<'d>) -> Result<Self> {
        device.expect_queues();
        let mut slot = device.arena.pools.reserve(Table::QueuesAndFences, 1)?;
        let mut record = slot.own_with(|| QueueRecord {
            device,
            id: IfObserved::new(QueueId(0)),
            claim: Claim::new(),
            state: Lock::new(State {
                work: List::new(),
                status: Status::Idle,
                is_woken: false,
                is_watched: false,
                error: None,
                next: None,
            }),
        })?;
        record.id = IfObserved::new(QueueId(record.index()));
        Ok(Self(record.share()))
    }

    /// Its name for an observer.
    pub fn id(&self) -> QueueId {
        QueueId(self.0.index())
    }

    /// `ExecuteCommandLists`, for one list, which it closes.
    pub fn execute(&self, list: &CommandList<'d>) -> Result {
        let (device, commands) = (self.0.device, list.commands_for(self.0.device)?);
        device.observe(
            || Call::Execute { queue: self, list: list.id() },
            || {
                let item = self.item(Work::Execute(Execution::new(commands)))?;
                device.reach_stage(Stage::Submitting(list.commands()));
                list.mark_closed();
                self.submit(item)
            },
        )
    }

    /// `Signal`: sets the fence once the work before it is done.
    pub fn signal(&self, fence: &Fence<'d>, value: u64) -> Result {
        self.0.device.check_owns(fence.record())?;
        self.0.device.observe(
            || Call::Signal { queue: Some(self), fence, value },
            || self.submit(self.item(Work::Signal(QueuedSignal::new(fence, value)))?),
        )
    }

    /// `Wait`: holds later work back, but not the caller, until the fence is at least `value`.
    /// Any signal from now on counts, even if the fence is lowered again before the queue gets here.
    pub fn wait(&self, fence: &Fence<'d>, value: u64) -> Result {
        self.0.device.check_owns(fence.record())?;
        self.0.device.observe(
            || Call::Wait { queue: self, fence, value },
            || {
                let mut event = fence.watch(value, Some(self))?;
                match event.check() {
                    true => self.state().error.take().map_or(Ok(()), Err),
                    false => self.submit(self.item(Work::Wait(event))?),
                }
            },
        )
    }

    /// Runs what can run, and says whether all the queue's work is done.
    pub fn poll(&self) -> Result<bool> {
        self.0.device.observe(
            || Call::Poll { queue: Some(self) },
            || {
                let mut state = self.state();
                if state.status != Status::Idle {
                    drop(state);
                    self.0.device.poll_queues();
                    state = self.state();
                }
                state.is_watched = state.status != Status::Idle;
                state.error.take().map_or(Ok(!state.is_watched), Err)
            },
        )
    }

    /// Blocks until all the queue's work is done.
    pub fn wait_idle(&self) -> Result {
        self.0.device.block_until(None, &mut || self.poll())
    }

    /// As [`wait_idle`](Self::wait_idle), but gives [`Error::TimedOut`] after `timeout`, by the
    /// platform's clock.
    pub fn wait_idle_timeout(&self, timeout: Duration) -> Result {
        self.0.device.block_until(Some(timeout), &mut || self.poll())
    }

    /// Whether the next thing that the queue has to do is a wait that is not satisfied.
    pub fn is_held(&self) -> bool {
        self.held_by().is_some()
    }

    /// If it [is held](Self::is_held): the value that it waits for, and the one that the fence has.
    pub fn held_by(&self) -> Option<(u64, u64)> {
        match self.state().work.iter_mut().next() {
            Some(Work::Wait(event)) => event.shortfall(),
            _ => None,
        }
    }

    #[cfg(feature = "debug")]
    pub(crate) fn device(&self) -> &'d Device<'d> {
        self.0.device
    }

    #[inline]
    fn state(&self) -> Guard<'_, State<'d>> {
        self.0.state.lock(self.0.device.platform())
    }

    fn item(&self, work: Work<'d>) -> Result<Item<'d>> {
        self.0.pools().own(Link::new(work))
    }

    /// Queues `item` and runs what can run. Only then does it return an error of earlier work.
    fn submit(&self, item: Item<'d>) -> Result {
        let (device, is_put_off) = (self.0.device, self.0.device.defers_work());
        let mut state = self.state();
        let (earlier, was_idle) = (state.error.take(), state.status == Status::Idle);
        if was_idle {
            state.status = Status::Active;
        }
        if was_idle && !is_put_off {
            drop(state);
            Turn { queue: self, item: Some(item) }.drain();
        } else {
            state.work.push_back(item);
            drop(state);
            if was_idle {
                device.make_ready(self);
            }
        }
        device.run_released_work();
        earlier.map_or(Ok(()), Err)
    }

    /// Lets it go on, if it is parked.
    pub(crate) fn wake(&self) {
        let mut state = self.state();
        state.is_woken = state.status != Status::Parked;
        if !state.is_woken {
            state.status = Status::Active;
            drop(state);
            self.0.device.make_ready(self);
        }
    }

    /// Keeps the error of a copy for the queue's next call, unless it has one already.
    fn fail(&self, error: Error) {
        self.state().error.get_or_insert(error);
        self.0.device.announce();
    }

    /// Counts the calls that no wait holds back, but no more than one past `room`. The observers are
    /// shown the commands among them that they have not been shown.
    fn put_off(&self, room: usize) -> usize {
        loop {
            let (mut state, mut count) = (self.state(), 0);
            let runnable = state.work.iter_mut().take(room + 1);
            let released = runnable
                .map_while(|work| (!work.is_held()).then_some(work))
                .inspect(|_| count += 1)
                .find_map(Work::release);
            drop(state);
            let Some(list) = released else { return count };
            list.commands().for_each(|command| self.0.device.reach_stage(Stage::Released(command)));
        }
    }
}

/// A thread's turn at running a queue, which it has made active or taken from the ready ones.
///
/// It is dropped only if something panics, and then leaves the queue for the next call to go on with.
struct Turn<'a, 'd> {
    queue: &'a Queue<'d>,
    item: Option<Item<'d>>,
}

impl Turn<'_, '_> {
    /// Runs its item and then the work that waits, until the queue is idle, parked or blocked.
    fn drain(mut self) {
        let (queue, device) = (self.queue, self.queue.0.device);
        let is_watched = loop {
            if self.item.is_none() {
                self.item = queue.state().work.pop_front();
            }
            let seen = device.scheduler.releases();
            let progress = self.item.as_mut().map(|item| item.item.run(queue));
            let stalled = self.item.take().zip(progress.and_then(|progress| progress.err()));

            let mut state = queue.state();
            let Some((item, stall)) = stalled else {
                if state.work.is_empty() {
                    state.status = Status::Idle;
                    break core::mem::take(&mut state.is_watched);
                }
                self.item = state.work.pop_front();
                continue;
            };
            state.work.push_front(item);
            if stall == Stall::Blocked {
                drop(state);
                if device.block(queue, seen) {
                    break false;
                }
            } else if !core::mem::take(&mut state.is_woken) {
                state.status = Status::Parked;
                // A thread that waits for the queue may want to know that it is now held.
                break stall == Stall::Held && core::mem::take(&mut state.is_watched);
            }
        };
        core::mem::forget(self);
        if is_watched {
            device.announce();
        }
    }
}

impl Drop for Turn<'_, '_> {
    fn drop(&mut self) {
        if let Some(item) = self.item.take() {
            self.queue.state().work.push_front(item);
        }
        self.queue.0.device.make_ready(self.queue);
        self.queue.0.device.announce();
    }
}

impl core::fmt::Debug for Queue<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "Queue({})", self.0.index())
    }
}
