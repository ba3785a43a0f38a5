//! `Fence`.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{self, Wake};

use pyo3::PyVisit;
use pyo3::prelude::*;
use tilemem_host::device;

use crate::context::{BRIEF, Context, Timeout, Traversed, lock};
use crate::convert::{U64, call_python};
use crate::error::Result;

/// A 64-bit value that the CPU and queues set and wait for.
#[pyclass(module = "tilemem", frozen, weakref)]
pub struct Fence {
    pub(super) handle: device::Fence,
    pub context: Context,
}

impl Fence {
    pub fn handle(&self) -> &device::Fence {
        &self.handle
    }
}

#[pymethods]
impl Fence {
    /// `GetCompletedValue`: the value that the fence has now.
    #[getter]
    fn completed_value(&self, py: Python<'_>) -> Result<u64> {
        self.context.call(py, BRIEF, || self.handle.completed_value())
    }

    /// Sets the value from the CPU, even to a lower one, and runs the work that waited for
    /// it.
    fn signal(&self, py: Python<'_>, value: U64) -> Result {
        self.context.call(py, self.context.released_work(), || self.handle.signal(value.0))
    }

    /// Blocks until the value has been at least `value`, or raises `WaitTimeoutError`.
    #[pyo3(signature = (value, timeout=None))]
    fn wait(&self, py: Python<'_>, value: U64, timeout: Option<f64>) -> Result {
        let (timeout, mut event) = (Timeout::new(timeout)?, self.handle.event(value.0)?);
        self.context.wait(
            py,
            timeout,
            |slice| event.wait(Some(slice)),
            || Ok(format!("a fence at {} to reach {}", self.handle.completed_value()?, value.0)),
        )
    }

    /// `wait` for asyncio: `await fence.reached(value)`. Signals count from this call on.
    fn reached<'py>(this: &Bound<'py, Self>, value: U64) -> Result<Bound<'py, PyAny>> {
        let event = Mutex::new(this.get().handle.event(value.0)?);
        let poll = Poll { event, fence: this.clone().unbind() };
        Ok(call_python(this.py(), "_awaiting", "until_set", (poll,))?)
    }

    fn __repr__(&self) -> String {
        format!("<{:?}>", self.handle)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Traversed {
        self.context.traverse(&visit)
    }
}

/// The argument of `_awaiting.until_set`.
#[pyclass(module = "tilemem._native", frozen)]
struct Poll {
    event: Mutex<device::Event>,
    fence: Py<Fence>,
}

#[pymethods]
impl Poll {
    fn __call__(&self, py: Python<'_>, wake: Py<PyAny>) -> Result<bool> {
        let waker = Arc::new(Callback(wake)).into();
        let poll = Pin::new(&mut *lock(&self.event)).poll(&mut task::Context::from_waker(&waker));
        self.fence.get().context.after_call(py)?;
        Ok(match poll {
            task::Poll::Ready(result) => result.map(|()| true)?,
            task::Poll::Pending => false,
        })
    }
}

struct Callback(Py<PyAny>);

impl Wake for Callback {
    /// This runs within a call of the core, where taking the GIL could deadlock.
    fn wake(self: Arc<Self>) {
        // It fails only if the loop is closed, and then nothing waits any more.
        let call = move || Python::try_attach(|py| drop(self.0.call0(py)));
        let _ = std::thread::Builder::new().spawn(call);
    }
}
