//! `ID3D12Device`.

mod creation;
mod environment;
mod features;
mod methods;
mod queries;

use std::sync::{Arc, Mutex, OnceLock, Weak};

pub use features::check_feature_level;
use tilemem::Capabilities;
use tilemem_host::device as host;

use crate::com::{Class, Interfaces, Object, Request, class, lock};
use crate::debug::{InfoQueue, Messages};
use crate::error::{Error, Result, print};
use crate::fence::Waits;
use crate::resource::Addresses;
use crate::sys::*;

pub struct Device {
    pub handle: host::Device,
    pub waits: Waits,
    pub addresses: Arc<Addresses>,
    /// With the debug layer on.
    pub messages: Option<Messages>,
    /// By the debug layer or a recorder.
    is_observed: bool,
    removal_reason: OnceLock<HRESULT>,
}

class!(Device: ID3D12Device13);

/// As on Windows, a process has one device at a time. One that was removed is replaced.
pub fn shared() -> Result<Arc<Object<Device>>> {
    static CURRENT: Mutex<Weak<Object<Device>>> = Mutex::new(Weak::new());
    let mut current = lock(&CURRENT);
    if let Some(device) = current.upgrade().filter(|device| !device.is_removed()) {
        return Ok(device);
    }
    let handle = environment::create_device().map_err(|problem| {
        print(format_args!("D3D12CreateDevice: {problem}"));
        Error::Answer(E_FAIL)
    })?;
    let options = handle.options();
    let device = Object::alone(Device {
        waits: Waits::default(),
        addresses: Arc::default(),
        messages: options.debug.then(Messages::default),
        is_observed: options.debug || options.record.is_some(),
        removal_reason: OnceLock::new(),
        handle,
    });
    *current = Arc::downgrade(&device);
    Ok(device)
}

impl Device {
    #[inline]
    pub fn needs_attention(&self) -> bool {
        self.is_observed || self.waits.is_any()
    }

    /// Passes on what a call has brought about: events, findings, and the end of a recording.
    #[inline(never)]
    pub fn attend(&self) -> Result {
        self.waits.end(self.is_removed());
        if let Some(error) = self.handle.take_recording_error() {
            print(format_args!("the recording has stopped: {error}"));
        }
        self.messages.iter().try_for_each(|messages| messages.add_findings(&self.handle))
    }

    /// Removes the device because of `error`, and returns that.
    #[cold]
    pub fn remove(&self, error: Error) -> Error {
        if self.removal_reason.set(DXGI_ERROR_INVALID_CALL).is_ok() {
            print(format_args!("the device is removed: {error}"));
        }
        error
    }

    #[inline]
    pub fn is_removed(&self) -> bool {
        self.removal_reason.get().is_some()
    }

    #[inline]
    pub fn check_not_removed(&self) -> Result {
        if self.is_removed() { Err(Error::Answer(DXGI_ERROR_DEVICE_REMOVED)) } else { Ok(()) }
    }

    fn capabilities(&self) -> &Capabilities {
        &self.handle.options().capabilities
    }
}

impl Object<Device> {
    /// Hands the program a new child of the device.
    fn create<T: Class>(&self, request: Request, child: T) -> Result {
        self.check_not_removed()?;
        request.answer(Object::new(child, Some(self.share())))
    }
}

impl Class for Device {
    fn query_other(device: &Object<Self>, request: Request) -> Result {
        match device.messages.is_some() && InfoQueue::IIDS.contains(request.id()?) {
            true => request.grant(Object::new(InfoQueue, Some(device.share()))),
            false => Err(Error::Answer(E_NOINTERFACE)),
        }
    }
}
