//! Fences, and the events that wait on them.

use super::Device;
use crate::error::Result;
use crate::memory::{Link, List, Owned, Record, Shared, Table};
use crate::sync::{Lock, Word64};

pub(crate) struct FenceRecord<'d> {
    device: &'d Device<'d>,
    value: Word64,
    /// The highest value that was lowered since the watches were last looked at. With it, a signal
    /// need not visit them, and still satisfies waits after it has been lowered.
    peak: Word64,
    watches: Lock<Watches<'d>>,
}

impl Record for FenceRecord<'_> {
    const TABLE: Table = Table::QueuesAndFences;
}

/// The waits that are not satisfied yet.
struct Watches<'d> {
    list: List<'d, Watch>,
    next_ticket: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Watch {
    target: u64,
    ticket: u32,
}

/// `ID3D12Fence`: a 64-bit value that the CPU and queues set and wait for. Clones are the same.
#[derive(Clone, PartialEq, Eq)]
pub struct Fence<'d>(pub(crate) Shared<'d, FenceRecord<'d>>);

impl<'d> Device<'d> {
    /// `CreateFence`.
    pub fn create_fence(&'d self, value: u64) -> Result<Fence<'d>> {
        let watches = Lock::new(Watches { list: List::new(), next_ticket: 0 });
        let (value, peak) = (Word64::new(value), Word64::new(0));
        self.arena.pools.share(FenceRecord { device: self, value, peak, watches }).map(Fence)
    }
}

impl<'d> Fence<'d> {
    /// `GetCompletedValue`.
    pub fn completed_value(&self) -> u64 {
        self.0.device.catch_up();
        self.value()
    }

    pub(crate) fn value(&self) -> u64 {
        self.0.value.get()
    }

    /// `Signal`: sets the value, which may lower it, and runs the work that this releases.
    pub fn signal(&self, value: u64) {
        if value < self.value() {
            // Waits that the debug layer has put off must see the value before it drops.
            self.0.device.catch_up();
        }
        self.signal_from_queue(value);
        self.0.device.run_released_work();
    }

    /// Only sets the value. It takes no spin lock and runs no work, so an interrupt handler can
    /// call it, and no other call. [`Device::poll`] then runs what it released.
    pub fn signal_from_interrupt(&self, value: u64) {
        // A value becomes the peak before it goes. So a watch that starts at any moment sees it in
        // one place or the other, and one that starts after it has gone sees it in neither.
        self.0.value.update(|old| {
            if value < old {
                self.0.peak.update(|peak| peak.max(old));
            }
            value
        });
    }

    pub(super) fn signal_from_queue(&self, value: u64) {
        // No watch may start while a second signal still has to note a value that is gone.
        let watches = self.0.watches.lock();
        self.signal_from_interrupt(value);
        drop(watches);
        self.0.device.scheduler.note_change();
    }

    /// `SetEventOnCompletion`: an event that is set once the value is at least `value`.
    pub fn event(&self, value: u64) -> Result<Event<'d>> {
        let mut event = self.dormant_event(value)?;
        event.check();
        Ok(event)
    }

    /// Blocks until the value has been at least `value`, running queued work meanwhile.
    pub fn wait(&self, value: u64) -> Result {
        let mut event = self.event(value)?;
        self.0.device.poll_until(|| Ok(event.is_set()))
    }

    /// An event that sees only signals from its first check on.
    pub(super) fn dormant_event(&self, target: u64) -> Result<Event<'d>> {
        let link = self.0.pools().own(Link::new(Watch { target, ticket: 0 }))?;
        Ok(Event {
            fence: self.clone(),
            target,
            #[cfg(feature = "debug")]
            is_reported: false,
            state: State::Dormant(link),
        })
    }
}

impl core::fmt::Debug for Fence<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "Fence({})", self.0.value.get())
    }
}

/// Is set when its fence reaches a value, and stays set if the fence is lowered again.
pub struct Event<'d> {
    pub(crate) fence: Fence<'d>,
    pub(crate) target: u64,
    #[cfg(feature = "debug")]
    pub(crate) is_reported: bool,
    state: State<'d>,
}

enum State<'d> {
    Dormant(Owned<'d, Link<'d, Watch>>),
    Watching(u32),
    Set,
}

impl Event<'_> {
    /// Whether the fence has reached the value since the event was made.
    pub fn is_set(&mut self) -> bool {
        self.fence.0.device.catch_up();
        self.check()
    }

    /// As `check`, but a dormant event does not start to watch.
    #[cfg(feature = "debug")]
    pub(crate) fn would_be_set(&mut self) -> bool {
        match self.state {
            State::Dormant(_) => self.fence.value() >= self.target,
            _ => self.check(),
        }
    }

    pub(super) fn check(&mut self) -> bool {
        let fence = &*self.fence.0;
        let mut watches = fence.watches.lock();
        let (peak, value) = (fence.peak.update(|_| 0), fence.value.get());
        watches.list.sweep(|watch| watch.target > peak.max(value));

        self.state = match core::mem::replace(&mut self.state, State::Set) {
            State::Dormant(mut link) if self.target > value => {
                let ticket = watches.next_ticket;
                (link.item.ticket, watches.next_ticket) = (ticket, ticket.wrapping_add(1));
                watches.list.push(link);
                State::Watching(ticket)
            }
            State::Watching(ticket) if watches.list.iter().any(|watch| watch.ticket == ticket) => {
                State::Watching(ticket)
            }
            _ => State::Set,
        };
        matches!(self.state, State::Set)
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        if let State::Watching(ticket) = self.state {
            self.fence.0.watches.lock().list.sweep(|watch| watch.ticket != ticket);
        }
    }
}
