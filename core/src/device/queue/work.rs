//! The calls that wait in a queue.

use super::remap::StoredRemap;
use crate::debug::{self, Stamps};
use crate::device::Chain;
use crate::device::copy::{self, Endpoint};
use crate::device::{Device, Event, Fence};
use crate::error::{Error, Result};

pub(crate) enum Work<'d> {
    Execute { commands: Chain<'d>, done: usize, stamps: Stamps<'d> },
    Remap(StoredRemap<'d>),
    Signal(Fence<'d>, u64),
    Wait(Event<'d>),
}

impl<'d> Work<'d> {
    /// [`Error::Busy`] means that it has to wait, and goes on from there the next time.
    pub(super) fn run(&mut self, device: &'d Device<'d>) -> Result {
        match self {
            Self::Execute { commands, done, stamps } => {
                debug::before_running(commands, stamps);
                commands.commands().skip(*done).try_for_each(|command| {
                    let ends = [Endpoint::Resource(&command.dst), Endpoint::Resource(&command.src)];
                    device.with_lease(|lease| copy::run(device, lease, ends, &command.shape))?;
                    *done += 1;
                    Ok(())
                })
            }
            Self::Remap(remap) => remap.run(device),
            Self::Signal(fence, value) => {
                fence.signal_from_queue(*value);
                Ok(())
            }
            Self::Wait(event) => event.check().then_some(()).ok_or(Error::Busy),
        }
    }
}
