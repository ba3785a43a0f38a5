//! `Fence`.

use pyo3::prelude::*;
use tilemem_host::device;

use crate::context::{BRIEF, Context};
use crate::convert::U64;
use crate::error::Result;
use crate::record::{Name, record};

/// A 64-bit value that the CPU and queues set and wait for.
#[pyclass(module = "tilemem", frozen, weakref)]
pub struct Fence {
    pub fence: tilemem::Fence<'static>,
    pub name: Name,
    pub context: Context,
}

#[allow(dead_code)]
impl Fence {
    pub fn handle(&self) -> device::Fence {
        self.context.own(self.fence.clone())
    }
}

#[pymethods]
impl Fence {
    #[getter]
    fn completed_value(&self, py: Python<'_>) -> Result<u64> {
        self.context.call(py, BRIEF, || self.value())
    }

    fn signal(&self, py: Python<'_>, value: U64) -> Result {
        let signal = || {
            self.fence.signal(value.0);
            Ok(())
        };
        self.context.call(
            py,
            self.context.released_work(),
            || record!(self.context, "signal" {pFence: self, Value: value.0}, signal()),
        )
    }

    #[pyo3(signature = (value, timeout=None))]
    fn wait(&self, py: Python<'_>, value: U64, timeout: Option<f64>) -> Result {
        let mut event = self.fence.event(value.0)?;
        let what = || format!("a fence at {} to reach {}", self.fence.completed_value(), value.0);
        self.context.wait(py, timeout, what, || {
            self.context.call(py, BRIEF, || self.value().map(|_| event.is_set()))
        })
    }

    fn __repr__(&self) -> String {
        format!("<{:?}>", self.fence)
    }
}

impl Fence {
    fn value(&self) -> tilemem::Result<u64> {
        let value = || Ok(self.fence.completed_value());
        record!(self.context, "get_completed_value" {pFence: self}, value(), |value| {Value: value})
    }
}
