//! The calls that wait in a queue, and how a command list is run a step at a time.
#![allow(unsafe_code)]

use core::ptr::NonNull;

use super::Queue;
use super::remap::StoredRemap;
use crate::device::copy::{Cursor, Granted, Standing};
use crate::device::dma::CopyEngine;
use crate::device::fence::QueuedSignal;
use crate::device::observer::Stage;
use crate::device::{Chain, Command, Event};
use crate::error::Result;

pub(crate) enum Work<'d> {
    Execute(Execution<'d>),
    Remap(StoredRemap<'d>),
    Signal(QueuedSignal<'d>),
    Wait(Event<'d>),
}

/// Why work has stopped. It goes on from there when it is run again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stall {
    /// A wait is not satisfied.
    Held,
    /// Someone else has the memory, the page table or the copy engine.
    Blocked,
    /// The copy engine has a piece.
    Pending,
}

/// How a copy has ended, unless it has stalled.
pub(crate) type Ended = core::result::Result<Result, Stall>;

pub(super) type Advance = core::result::Result<(), Stall>;

impl<'d> Work<'d> {
    #[inline]
    pub(super) fn run(&mut self, queue: &Queue<'d>) -> Advance {
        match self {
            Self::Execute(execution) => (execution.run)(execution, queue),
            Self::Remap(remap) => (remap.run)(remap),
            Self::Signal(signal) => {
                signal.fire();
                Ok(())
            }
            Self::Wait(event) => event.check().then_some(()).ok_or(Stall::Held),
        }
    }

    /// Whether it is a wait that is not satisfied.
    pub(super) fn is_held(&mut self) -> bool {
        if let Self::Wait(event) = self { !event.check() } else { false }
    }

    /// The commands of a list, the first time that this is asked.
    pub(super) fn release(&mut self) -> Option<Chain<'d>> {
        let Self::Execute(execution) = self else { return None };
        (!core::mem::replace(&mut execution.is_released, true)).then(|| execution.commands.clone())
    }
}

/// A command list in a queue, and how far it has got.
pub(crate) struct Execution<'d> {
    commands: Chain<'d>,
    /// One of `commands`, which keeps it alive.
    current: Option<NonNull<Command<'d>>>,
    phase: Phase,
    standing: Standing,
    cursor: Cursor,
    /// A command has failed, so the rest are skipped.
    has_failed: bool,
    is_released: bool,
    /// A pointer, so that firmware which only signals fences links no copies.
    run: fn(&mut Self, &Queue<'d>) -> Advance,
}

// SAFETY: `current` points into `commands`, which can be shared between threads.
unsafe impl Send for Execution<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Execution<'_> {}

/// What has been done for the current command. A phase is entered before the observers hear of it,
/// so that one which panics is not told again.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    New,
    Reached,
    Started,
    Ended,
}

impl<'d> Execution<'d> {
    pub(super) fn new(commands: Chain<'d>) -> Self {
        let current = commands.commands().next().map(NonNull::from);
        Self {
            current,
            commands,
            phase: Phase::New,
            standing: Standing::Outside,
            cursor: Cursor::default(),
            has_failed: false,
            is_released: false,
            run: Self::run,
        }
    }

    fn run(&mut self, queue: &Queue<'d>) -> Advance {
        self.is_released = true;
        // SAFETY: `commands` keeps it alive.
        while let Some(command) = self.current.map(|command| unsafe { command.as_ref() }) {
            if self.phase == Phase::New {
                self.phase = Phase::Reached;
                queue.0.device.reach_stage(Stage::Reached(command));
            }
            if !self.has_failed {
                let (job, claim) = (command.job(), &queue.0.claim);
                // SAFETY: the queue runs one command at a time, and is kept alive until that has
                // left the line below. So is this record, which keeps the command alive.
                let result = unsafe {
                    job.try_claim(claim, &mut self.standing).map_err(|_| Stall::Blocked)?;
                    let result = self.copy(&Granted::new(&job), queue)?;
                    job.leave(claim, &mut self.standing);
                    result
                };
                self.has_failed = result.inspect_err(|&error| queue.fail(error)).is_err();
            }
            (self.current, self.phase) = (command.next().map(NonNull::from), Phase::New);
        }
        Ok(())
    }

    #[inline]
    fn copy(&mut self, granted: &Granted<'_, 'd>, queue: &Queue<'d>) -> Ended {
        let (device, mut result) = (queue.0.device, Ok(()));
        if self.phase == Phase::Reached {
            if let Err(error) = granted.check() {
                return Ok(Err(error));
            }
            (self.phase, self.cursor) = (Phase::Started, Cursor::default());
            device.reach_stage(Stage::CopyStarts(granted));
        }
        if self.phase == Phase::Started {
            match device.options.copy_engine {
                None => granted.run_on_cpu(),
                Some(engine) => {
                    result = (engine.driver().run)(granted, engine, queue, &mut self.cursor)?
                }
            }
            self.phase = Phase::Ended;
            device.reach_stage(Stage::CopyEnded(granted));
        }
        Ok(result)
    }
}

/// Takes a turn at the copy engine, and goes on with a copy from `cursor`.
pub(crate) fn run_on_engine<'d>(
    granted: &Granted<'_, 'd>,
    engine: &dyn CopyEngine,
    queue: &Queue<'d>,
    cursor: &mut Cursor,
) -> Ended {
    let device = queue.0.device;
    if !device.take_engine(queue) {
        return Err(Stall::Blocked);
    }
    let ended = granted.run_on_engine(engine, cursor);
    if ended == Ok(false) {
        return Err(Stall::Pending);
    }
    device.give_up_engine();
    Ok(ended.map(drop))
}
