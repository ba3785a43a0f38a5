//! What every Python object of a device holds beside its handle, and how it calls the device.
//!
//! No thread takes the GIL back while it is in a call of the core. So a thread that keeps the GIL
//! while it waits there is only ever waiting for a copy to end, and cannot deadlock.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};
use tilemem::{HeapId, QueueId};
use tilemem_host::device::{Device, Memory, Queue};
use tilemem_host::{Threads, waiting};

use crate::convert::call_python;
use crate::debug::Warnings;
use crate::error::{Error, Result};
use crate::loans::{Loan, Loans};

/// Taking the GIL back can cost more than a shorter copy does.
const RELEASE_GIL_FROM: u64 = 1 << 20;
/// For [`Context::call`]: a call that does little, and one that may run any queued work.
pub const BRIEF: u64 = 0;
pub const UNBOUNDED: u64 = u64::MAX;
/// How soon a wait notices Ctrl-C.
const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(20);

pub type Traversed = std::result::Result<(), PyTraverseError>;

/// One for each device.
#[pyclass(module = "tilemem._native", frozen)]
pub struct Shared {
    pub handle: Device,
    /// `device.queue`.
    queue: Queue,
    /// Whether a queue has been given a wait. Until then a signal cannot release any work.
    has_waits: AtomicBool,
    /// Under the debug layer, those that a wait may still hold.
    waiting_queues: Mutex<HashMap<QueueId, Queue>>,
    /// Whether it has the debug layer or a recorder.
    is_observed: bool,
    is_simulated: bool,
    warnings: Warnings,
    pub loans: Loans,
}

#[pymethods]
impl Shared {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Traversed {
        let is_quiet = !self.is_observed && !self.has_waits.load(Ordering::Relaxed);
        self.handle.with(|_| Ok(self.loans.traverse(&visit, is_quiet))).unwrap_or(Ok(()))
    }
}

/// An object has this after its handle, so that the handle is dropped first.
pub struct Context {
    shared: Py<Shared>,
    /// The lent memory under the object, if there is any.
    loan: Option<Py<Loan>>,
}

impl Deref for Context {
    type Target = Shared;

    #[inline]
    fn deref(&self) -> &Shared {
        self.shared.get()
    }
}

impl Clone for Context {
    fn clone(&self) -> Self {
        Python::attach(|py| self.clone_ref(py))
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        self.handle == other.handle
    }
}

/// The object that held this has just let go of its heap, or its resource.
impl Drop for Context {
    fn drop(&mut self) {
        self.after_drop();
    }
}

impl Context {
    pub fn new(py: Python<'_>, handle: Device, loans: Loans) -> Result<Self> {
        let options = handle.options();
        let shared = Shared {
            queue: handle.queue(),
            has_waits: AtomicBool::new(false),
            waiting_queues: Mutex::default(),
            is_observed: options.debug || options.record.is_some(),
            is_simulated: matches!(options.memory, Memory::Simulated(_)),
            warnings: Warnings::default(),
            handle,
            loans,
        };
        Ok(Self { shared: Py::new(py, shared)?, loan: None })
    }

    #[inline]
    pub fn clone_ref(&self, py: Python<'_>) -> Self {
        let loan = self.loan.as_ref().map(|loan| loan.clone_ref(py));
        Self { shared: self.shared.clone_ref(py), loan }
    }

    /// For an object that keeps `heap` alive.
    #[inline]
    pub fn over(&self, py: Python<'_>, heap: impl FnOnce() -> Option<HeapId>) -> Self {
        Self { shared: self.shared.clone_ref(py), loan: self.loans.under(py, heap) }
    }

    /// Says that the object's heap may now be kept alive by something that Python cannot see.
    #[inline]
    pub fn entrust(&self) {
        self.loan.as_ref().inspect(|loan| loan.get().entrust());
    }

    pub fn traverse(&self, visit: &PyVisit<'_>) -> Traversed {
        visit.call(&self.shared)?;
        visit.call(&self.loan)
    }

    pub fn check_owns(&self, other: &Self) -> Result {
        if self == other { Ok(()) } else { Err(tilemem::Rule::ForeignObject.into()) }
    }

    /// Makes a call of the device that moves about `bytes`.
    #[inline]
    pub fn call<T: Send>(
        &self,
        py: Python<'_>,
        bytes: u64,
        call: impl FnOnce() -> tilemem::Result<T> + Send,
    ) -> Result<T> {
        let result = self.run(py, bytes, call);
        self.after_call(py)?;
        Ok(result?)
    }

    /// The first half of [`call`](Self::call), which runs no Python code.
    #[inline]
    pub fn run<T: Send>(&self, py: Python<'_>, bytes: u64, call: impl FnOnce() -> T + Send) -> T {
        // The simulated cache is for one thread at a time.
        copying(py, if self.is_simulated { BRIEF } else { bytes }, call)
    }

    /// As [`call`](Self::call), for one that waits its turn if another thread is using its memory.
    ///
    /// A short copy is first tried with the GIL and no patience, so `copy` may be called twice.
    #[inline]
    pub fn copy<T: Send>(
        &self,
        py: Python<'_>,
        bytes: u64,
        timeout: Timeout,
        mut copy: impl FnMut() -> tilemem::Result<T> + Send,
    ) -> Result<T> {
        static LONG_AGO: LazyLock<Instant> = LazyLock::new(Instant::now);
        let first_try = (bytes < RELEASE_GIL_FROM).then(|| waiting(Some(*LONG_AGO), &mut copy));
        let result = match first_try {
            None | Some(Err(tilemem::Error::TimedOut)) => {
                self.run(py, UNBOUNDED, || waiting(timeout.deadline, copy))
            }
            Some(result) => result,
        };
        self.after_call(py)?;
        result.map_err(|error| match error {
            tilemem::Error::TimedOut => timeout.expired("another thread's copy"),
            error => error.into(),
        })
    }

    /// Does what could not be done in the middle of a call of the core, as it runs Python code.
    #[inline]
    pub fn after_call(&self, py: Python<'_>) -> Result {
        self.after_drop();
        if self.is_observed { self.warn(py) } else { Ok(()) }
    }

    /// To be called when a reference to a heap or a resource has gone.
    #[inline]
    pub fn after_drop(&self) {
        self.loans.release_ended(&self.handle);
    }

    #[cold]
    fn warn(&self, py: Python<'_>) -> Result {
        if let Some(error) = self.handle.take_recording_error() {
            call_python(py, "_debug", "recording_stopped", (error.to_string(),))?;
        }
        self.warnings.give(py, |skip| self.handle.findings(skip))
    }

    /// For [`Self::call`]: what a signal may have to do.
    pub fn released_work(&self) -> u64 {
        if self.has_waits.load(Ordering::Relaxed) { UNBOUNDED } else { BRIEF }
    }

    /// Blocks, with other threads and Ctrl-C let through, until `wait` no longer times out. That
    /// is given how long it may take, and `after_timeout` is called each time that it has.
    pub fn wait(
        &self,
        py: Python<'_>,
        timeout: Timeout,
        mut wait: impl FnMut(Duration) -> tilemem::Result + Send,
        after_timeout: impl Fn() -> Result<String>,
    ) -> Result {
        let mut result = self.call(py, BRIEF, || wait(Duration::ZERO));
        while let Err(Error::Core(tilemem::Error::TimedOut)) = result {
            let awaited = after_timeout()?;
            if timeout.seconds.is_none() {
                self.report_deadlock(py)?;
            }
            py.check_signals()?;
            let left = timeout.deadline.map(|end| end.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                return Err(timeout.expired(&awaited));
            }
            let slice = left.unwrap_or(Duration::MAX).min(SIGNAL_CHECK_INTERVAL);
            result = if self.is_simulated {
                py.detach(|| std::thread::sleep(slice.min(Duration::from_millis(1))));
                self.call(py, BRIEF, || wait(Duration::ZERO))
            } else {
                self.call(py, UNBOUNDED, || wait(slice))
            };
        }
        result
    }

    /// Notes that `queue` has been given a wait.
    pub fn note_wait(&self, queue: &Queue) {
        self.has_waits.store(true, Ordering::Relaxed);
        if self.handle.options().debug {
            let mut queues = lock(&self.waiting_queues);
            if queues.len() == queues.capacity() {
                queues.retain(|_, queue| queue.is_held() == Ok(true));
                let room = queues.len();
                queues.reserve(room);
            }
            queues.insert(queue.id(), queue.clone());
        }
    }

    /// If the caller is the only thread and is about to block, nothing can signal any more. The
    /// debug layer then reports each wait that holds a queue, once.
    fn report_deadlock(&self, py: Python<'_>) -> Result {
        let threads = || py.import("threading")?.call_method0("active_count")?.extract::<usize>();
        if self.handle.options().debug && threads()? == 1 {
            let queues = std::mem::take(&mut *lock(&self.waiting_queues));
            self.call(py, BRIEF, || queues.values().try_for_each(Queue::report_if_held))?;
        }
        Ok(())
    }

    /// Runs `job` after the work on `device.queue`, as the one-call copies do. A late error of that
    /// work is raised once the job is done, or as the cause of the job's own.
    #[inline]
    pub fn after_queue<T>(
        &self,
        py: Python<'_>,
        seconds: Option<f64>,
        job: impl FnOnce(Timeout) -> Result<T>,
    ) -> Result<T> {
        let timeout = Timeout::new(seconds)?;
        let late = match self.call(py, BRIEF, || self.queue.poll()) {
            Ok(true) => None,
            polled => self.finish_queue(py, timeout, polled.map(drop))?,
        };
        match (job(timeout), late) {
            (result, None) => result,
            (Ok(_), Some(late)) => Err(late.into()),
            (Err(error), Some(late)) => {
                let error = PyErr::from(error);
                error.set_cause(py, Some(Error::Core(late).into()));
                Err(error.into())
            }
        }
    }

    /// Returns the first late error, which may be that of the poll that came before.
    #[cold]
    fn finish_queue(
        &self,
        py: Python<'_>,
        timeout: Timeout,
        polled: Result,
    ) -> Result<Option<tilemem::Error>> {
        let (mut result, mut late) = (polled.and_then(|()| self.wait_for_queue(py, timeout)), None);
        while let Err(Error::Core(error)) = result
            && error.is_late()
        {
            late.get_or_insert(error);
            result = self.wait_for_queue(py, timeout);
        }
        result.map(|()| late)
    }

    fn wait_for_queue(&self, py: Python<'_>, timeout: Timeout) -> Result {
        self.wait(py, timeout, |slice| self.queue.wait_idle_timeout(slice), || {
            if timeout.seconds.is_none() && self.queue.is_held()? {
                return Err(Error::invalid_call(
                    "device.queue is held by a wait: signal the fence first, or pass timeout= to \
                     wait for another thread",
                ));
            }
            Ok("device.queue".into())
        })
    }
}

/// The `timeout=` argument, counted from the start of its call.
#[derive(Clone, Copy)]
pub struct Timeout {
    seconds: Option<f64>,
    deadline: Option<Instant>,
}

impl Timeout {
    pub const NONE: Self = Self { seconds: None, deadline: None };

    #[inline]
    pub fn new(seconds: Option<f64>) -> Result<Self> {
        if seconds.is_some_and(|seconds| seconds.is_nan() || seconds < 0.0) {
            return Err(Error::invalid("timeout must be None, or 0 seconds or more"));
        }
        let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Ok(Self { seconds, deadline: duration.and_then(|it| Instant::now().checked_add(it)) })
    }

    fn expired(self, awaited: &str) -> Error {
        Error::timeout(format!("waited {} s for {awaited}", self.seconds.unwrap_or_default()))
    }
}

/// Runs `copy`, and lets other Python threads run meanwhile if it has enough `bytes` to pay.
#[inline]
pub fn copying<T: Send>(py: Python<'_>, bytes: u64, copy: impl FnOnce() -> T + Send) -> T {
    if bytes >= RELEASE_GIL_FROM { py.detach(copy) } else { copy() }
}

/// For locks that are never held while waiting for the GIL.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The `threads=` argument.
pub fn threads(limit: Option<u32>) -> Result<Threads> {
    let limit = limit.map(|limit| (limit as usize).try_into()).transpose();
    Ok(Threads { limit: limit.map_err(|_| Error::invalid("threads must be None, or 1 or more"))? })
}
