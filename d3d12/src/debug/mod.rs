//! The debug layer's interfaces: `ID3D12Debug` turns it on, and `ID3D12InfoQueue` reads it.

mod filter;
mod info_queue;
mod messages;

use std::sync::atomic::{AtomicBool, Ordering};

pub use info_queue::InfoQueue;
pub use messages::Messages;

use crate::com::{Class, Object, Request, class};
use crate::error::{Error, Result};
use crate::sys::*;

static IS_ON: AtomicBool = AtomicBool::new(false);

pub struct Switch;

class!(Switch: ID3D12Debug3);

impl Switch {
    pub fn is_on() -> bool {
        IS_ON.load(Ordering::Relaxed)
    }
}

impl Class for Switch {
    /// `ID3D12Debug1` is no base of `ID3D12Debug3`, but has the same first methods.
    fn query_other(switch: &Object<Self>, request: Request) -> Result {
        match *request.id()? == IID_ID3D12Debug1 {
            true => request.grant(switch.share()),
            false => Err(Error::Answer(E_NOINTERFACE)),
        }
    }
}

impl ID3D12Debug3::Methods for Object<Switch> {
    fn EnableDebugLayer(&self) -> Result {
        IS_ON.store(true, Ordering::Relaxed);
        Ok(())
    }
}
