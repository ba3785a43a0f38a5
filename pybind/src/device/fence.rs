//! `Fence`.

use pyo3::prelude::*;

use crate::context::{BRIEF, Context, UNBOUNDED};
use crate::convert::U64;
use crate::error::Result;

/// A 64-bit value that the CPU and queues set and wait for.
#[pyclass(module = "tilemem", frozen, weakref)]
pub struct Fence {
    pub fence: tilemem::Fence<'static>,
    pub context: Context,
}

#[pymethods]
impl Fence {
    #[getter]
    fn completed_value(&self, py: Python<'_>) -> Result<u64> {
        self.context.call(py, BRIEF, || Ok(self.fence.completed_value()))
    }

    fn signal(&self, py: Python<'_>, value: U64) -> Result {
        self.context.call(py, UNBOUNDED, || {
            self.fence.signal(value.0);
            Ok(())
        })
    }

    #[pyo3(signature = (value, timeout=None))]
    fn wait(&self, py: Python<'_>, value: U64, timeout: Option<f64>) -> Result {
        let mut event = self.fence.event(value.0)?;
        let what = || format!("a fence at {} to reach {}", self.fence.completed_value(), value.0);
        self.context.wait(py, timeout, what, || self.context.call(py, BRIEF, || Ok(event.is_set())))
    }

    fn __repr__(&self) -> String {
        format!("<{:?}>", self.fence)
    }
}
