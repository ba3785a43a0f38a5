//! Queues. They need no thread: work runs in the call that makes it runnable.

mod remap;
mod scheduler;
mod tile_update;
mod work;

pub(super) use scheduler::Scheduler;
pub use tile_update::{NULL_TILE, TileMappingFlags, TileRange, TileRangeKind, TileUpdate};
pub(crate) use work::Work;

use super::{CommandList, Device, Fence};
use crate::debug;
use crate::error::{Error, Result};
use crate::memory::{Link, List, Owned, Record, Shared, Table};
use crate::sync::Lock;

type Item<'d> = Owned<'d, Link<'d, Work<'d>>>;

pub(crate) struct QueueRecord<'d> {
    device: &'d Device<'d>,
    state: Lock<State<'d>>,
}

impl Record for QueueRecord<'_> {
    const TABLE: Table = Table::QueuesAndFences;
}

struct State<'d> {
    /// The work that is due first is on top of `front`, and the newest on top of `back`.
    front: List<'d, Work<'d>>,
    back: List<'d, Work<'d>>,
    /// Some thread is running its work, or it is parked. Either way it is not the caller's to run.
    is_active: bool,
    /// From a command that failed as it ran, until it is reported.
    error: Option<Error>,
    next_parked: Option<Queue<'d>>,
}

/// `ID3D12CommandQueue`. Its calls take effect in order. Clones are the same queue.
///
/// A command that can only fail as it runs, on a hole at tier 1 or a partly mapped tail, changes
/// nothing and skips the rest of its list. The queue's next call or wait returns that error and
/// does nothing else, except that a signal still fires.
#[derive(Clone, PartialEq, Eq)]
pub struct Queue<'d>(Shared<'d, QueueRecord<'d>>);

impl<'d> Device<'d> {
    /// `CreateCommandQueue`.
    pub fn create_queue(&'d self) -> Result<Queue<'d>> {
        let (front, back) = (List::new(), List::new());
        let state = State { front, back, is_active: false, error: None, next_parked: None };
        self.arena.pools.share(QueueRecord { device: self, state: Lock::new(state) }).map(Queue)
    }
}

impl<'d> Queue<'d> {
    /// `ExecuteCommandLists`, for one list, which it closes.
    pub fn execute(&self, list: &CommandList<'d>) -> Result {
        let commands = list.commands_for(self.0.device)?;
        self.take_error()?;
        debug::before_execute(self.0.device, &commands);
        let item = self.item(Work::Execute { commands, done: 0, stamps: Default::default() })?;
        list.mark_closed();
        self.submit(item);
        Ok(())
    }

    /// `Signal`: sets the fence once the work before it is done.
    pub fn signal(&self, fence: &Fence<'d>, value: u64) -> Result {
        self.0.device.check_owns(&fence.0)?;
        let item = self.item(Work::Signal(fence.clone(), value))?;
        let earlier = self.take_error();
        self.submit(item);
        earlier
    }

    /// `Wait`: holds later work back, but not the caller, until the fence is at least `value`.
    /// Once the queue has come to the wait, a signal releases it even if it is lowered again.
    pub fn wait(&self, fence: &Fence<'d>, value: u64) -> Result {
        self.0.device.check_owns(&fence.0)?;
        self.take_error()?;
        self.submit(self.item(Work::Wait(fence.dormant_event(value)?))?);
        Ok(())
    }

    /// Runs what can run, and says whether all the queue's work is done.
    pub fn poll(&self) -> Result<bool> {
        let mut state = self.0.state.lock();
        if state.is_active {
            drop(state);
            self.0.device.poll();
            state = self.0.state.lock();
        }
        state.error.take().map_or(Ok(!state.is_active), Err)
    }

    /// Blocks until all the queue's work is done.
    pub fn wait_idle(&self) -> Result {
        self.0.device.poll_until(|| self.poll())
    }

    /// Whether the next thing that the queue has to do is a wait that is not satisfied.
    pub fn is_held(&self) -> bool {
        matches!(self.0.state.lock().front.iter().next(), Some(Work::Wait(_)))
    }

    fn take_error(&self) -> Result {
        self.0.state.lock().error.take().map_or(Ok(()), Err)
    }

    fn item(&self, work: Work<'d>) -> Result<Item<'d>> {
        self.0.pools().own(Link::new(work))
    }

    fn submit(&self, item: Item<'d>) {
        let (device, mut state) = (self.0.device, self.0.state.lock());
        let was_active = core::mem::replace(&mut state.is_active, true);
        if was_active || debug::is_on(device) {
            state.back.push(item);
            drop(state);
            while !was_active && !device.scheduler.park(self, device.scheduler.epoch()) {}
            debug::work_was_released(device);
        } else {
            drop(state);
            self.drain(Some(item));
            device.run_released_work();
        }
    }

    /// Runs `first` and then the work that waits, until the queue is idle or parked.
    /// The caller has made the queue active, or has unparked it.
    fn drain(&self, mut first: Option<Item<'d>>) {
        let device = self.0.device;
        while let Some(mut item) = first.take().or_else(|| self.next_item()) {
            let epoch = device.scheduler.epoch();
            match item.item.run(device) {
                Ok(()) => {}
                Err(Error::Busy) => {
                    self.0.state.lock().front.push(item);
                    if device.scheduler.park(self, epoch) {
                        return;
                    }
                }
                Err(error) => _ = self.0.state.lock().error.get_or_insert(error),
            }
        }
    }

    fn next_item(&self) -> Option<Item<'d>> {
        let mut state = self.0.state.lock();
        if state.front.is_empty() {
            state.front = state.back.take_reversed();
        }
        state.is_active = !state.front.is_empty();
        state.front.pop()
    }
}

impl core::fmt::Debug for Queue<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "Queue({})", self.0.index())
    }
}
