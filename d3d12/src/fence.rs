//! `ID3D12Fence`, and the events that wait for fences.
//!
//! Work runs inside the program's calls, so a fence changes only there. After each call, the
//! device therefore looks at the waits that are pending, and no thread is needed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, mpsc};

use tilemem_host::device as host;

use crate::com::{Class, Object, Unknown, class, lock};
use crate::device::Device;
use crate::error::{Error, Result, require};
use crate::os;
use crate::sys::*;

pub struct Fence {
    pub handle: host::Fence,
    pub flags: D3D12_FENCE_FLAGS,
}

class!(Fence: ID3D12Fence1);
impl Class for Fence {}

impl ID3D12Fence1::Methods for Object<Fence> {
    fn GetCompletedValue(&self) -> Result<u64> {
        let value = self.handle.completed_value()?;
        Ok(if self.parent().is_removed() { u64::MAX } else { value })
    }

    fn SetEventOnCompletion(&self, value: u64, event: HANDLE) -> Result {
        wait(self.parent(), vec![self.handle.event(value)?], 0, event)
    }

    fn Signal(&self, value: u64) -> Result {
        Ok(self.handle.signal(value)?)
    }

    fn GetCreationFlags(&self) -> Result<D3D12_FENCE_FLAGS> {
        Ok(self.flags)
    }
}

/// `SetEventOnMultipleFenceCompletion`.
pub fn wait_for_several(
    device: &Device,
    fences: &[Unknown],
    values: &[u64],
    flags: D3D12_MULTIPLE_FENCE_WAIT_FLAGS,
    event: HANDLE,
) -> Result {
    require(!fences.is_empty(), "there must be a fence to wait for")?;
    require(flags <= D3D12_MULTIPLE_FENCE_WAIT_FLAG_ANY, "a flag is unknown")?;
    let events = fences
        .iter()
        .zip(values)
        .map(|(fence, &value)| Ok(fence.get::<Fence>()?.handle.event(value)?))
        .collect::<Result<_>>()?;
    let spare = if flags == D3D12_MULTIPLE_FENCE_WAIT_FLAG_ANY { fences.len() - 1 } else { 0 };
    wait(device, events, spare, event)
}

/// Has `event` set once at most `spare` of `events` are not. With a null event, blocks until then.
fn wait(device: &Device, events: Vec<host::Event>, spare: usize, event: HANDLE) -> Result {
    if !event.is_null() {
        // SAFETY: Direct3D asks the same of the handle.
        let event = unsafe { os::Event::new(event) };
        let waiter = Waiter::Event(event.ok_or(Error::Invalid("the event is not open"))?);
        device.waits.add(Wait { events, spare, waiter });
        return Ok(());
    }
    let (sender, receiver) = mpsc::channel();
    device.waits.add(Wait { events, spare, waiter: Waiter::Thread(sender) });
    device.attend()?;
    let _ = receiver.recv();
    Ok(())
}

#[derive(Default)]
pub struct Waits {
    pending: Mutex<Vec<Wait>>,
    /// A signal that comes after a wait's first check is ordered after this by the fence's lock.
    is_any: AtomicBool,
}

struct Wait {
    events: Vec<host::Event>,
    spare: usize,
    waiter: Waiter,
}

enum Waiter {
    Event(os::Event),
    Thread(mpsc::Sender<()>),
}

impl Waits {
    #[inline]
    pub fn is_any(&self) -> bool {
        self.is_any.load(Ordering::Relaxed)
    }

    fn add(&self, wait: Wait) {
        let mut pending = lock(&self.pending);
        pending.push(wait);
        self.is_any.store(true, Ordering::Relaxed);
    }

    /// Ends the waits that are satisfied, or all of them.
    pub fn end(&self, all: bool) {
        let mut pending = lock(&self.pending);
        let is_over = |wait: &mut Wait| {
            wait.events.retain_mut(|event| event.is_set() == Ok(false));
            all || wait.events.len() <= wait.spare
        };
        for wait in pending.extract_if(.., is_over) {
            match wait.waiter {
                Waiter::Event(event) => event.set(),
                Waiter::Thread(sender) => _ = sender.send(()),
            }
        }
        self.is_any.store(!pending.is_empty(), Ordering::Relaxed);
    }
}
