//! A device with all that it borrows. Every Python object of the device keeps it alive.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use tilemem::{Device, HeapDesc, Queue};
use tilemem_host::Threads;
use tilemem_host::device::{self, Handle, Kind, Memory};

use crate::convert::Buffer;
use crate::debug::DebugLayer;
use crate::error::{Error, Result};
use crate::loans::{Lent, Loans};
use crate::record::{Json, Name, Over, Recorder, record};

/// Taking the GIL back can cost more than a shorter copy does.
const RELEASE_GIL_FROM: u64 = 1 << 20;
/// For [`Context::call`]: a call that does little, and one that may run any queued work.
pub const BRIEF: u64 = 0;
pub const UNBOUNDED: u64 = u64::MAX;

/// What the binding keeps beside a device.
pub struct Parts {
    #[allow(dead_code)]
    pub memory: Option<Lent>,
    pub debug: Option<DebugLayer>,
    pub recorder: Option<Arc<Recorder>>,
}

/// Fields are dropped in order, each before what it borrows.
pub struct Shared {
    /// `device.queue`.
    pub queue: Queue<'static>,
    /// Whether a queue has been given a wait. Until then a signal cannot release any work.
    pub has_waits: AtomicBool,
    loans: Loans,
    pub handle: device::Device,
    parts: Parts,
}

#[derive(Clone)]
pub struct Context(Arc<Shared>);

impl Deref for Context {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// The object that held this has just let go of its heap, or its resource.
impl Drop for Context {
    fn drop(&mut self) {
        self.after_drop();
    }
}

impl Context {
    pub fn new(parts: Parts, handle: device::Device) -> Self {
        let (queue, loans) = (unbound(&handle.queue()).clone(), Loans::default());
        Self(Arc::new(Shared { queue, has_waits: AtomicBool::new(false), loans, handle, parts }))
    }

    pub fn device(&self) -> &'static Device<'static> {
        // SAFETY: whatever holds such a borrow is stored beside a context, and dropped before it.
        unsafe { &*self.handle.with(|scope| Ok(std::ptr::from_ref(scope.core()).cast())).unwrap() }
    }

    /// A handle to an object of this device.
    pub fn own<K: Kind>(&self, object: K::Core<'static>) -> Handle<K> {
        let object = std::mem::ManuallyDrop::new(object);
        // SAFETY: only the lifetime changes, and the object moves.
        self.handle
            .with(|scope| Ok(scope.own(unsafe { std::mem::transmute_copy(&object) })))
            .unwrap()
    }

    pub fn check_owns(&self, other: &Self) -> Result {
        if self == other { Ok(()) } else { Err(tilemem::Rule::ForeignObject.into()) }
    }

    /// Makes a call of the core that moves about `bytes`, and tries again while it is busy.
    pub fn call<T: Send>(
        &self,
        py: Python<'_>,
        bytes: u64,
        mut call: impl FnMut() -> tilemem::Result<T> + Send,
    ) -> Result<T> {
        // The simulated cache is for one thread at a time.
        let bytes = if matches!(self.handle.options().memory, Memory::Simulated(_)) {
            BRIEF
        } else {
            bytes
        };
        let mut pause = Pause::default();
        loop {
            match copying(py, bytes, &mut call) {
                Err(tilemem::Error::Busy) => pause.take(py)?,
                result => {
                    self.after_call(py)?;
                    return Ok(result?);
                }
            }
        }
    }

    /// Does what could not be done in the middle of a call of the core, as it runs Python code.
    #[inline]
    pub fn after_call(&self, py: Python<'_>) -> PyResult<()> {
        self.loans.release_ended();
        self.recorder().map_or(Ok(()), |recorder| recorder.warn(py))?;
        self.debug().map_or(Ok(()), |debug| debug.warn(py, &self.handle))
    }

    /// For [`Self::call`]: what a signal may have to do.
    pub fn released_work(&self) -> u64 {
        if self.has_waits.load(Ordering::Relaxed) { UNBOUNDED } else { BRIEF }
    }

    #[inline]
    pub fn recorder(&self) -> Option<&Arc<Recorder>> {
        self.parts.recorder.as_ref()
    }

    /// Lets the debug layer run the work that it has put off, and look for waits that cannot end.
    pub fn check_waits(&self, py: Python<'_>, may_be_signalled: bool) -> Result {
        let check = || {
            self.device().check_waits(may_be_signalled);
            Ok(())
        };
        self.call(py, BRIEF, || record!(*self, "get_findings" {}, check()))
    }

    /// `Queue::poll`, for the queue that a recording calls `name`.
    #[inline]
    pub fn poll(
        &self,
        py: Python<'_>,
        queue: &Queue<'static>,
        name: &(impl Json + Sync),
    ) -> Result<bool> {
        self.call(
            py,
            BRIEF,
            || record!(*self, "poll" {queue: name}, queue.poll(), |idle| {idle: idle}),
        )
    }

    #[inline]
    pub fn debug(&self) -> Option<&DebugLayer> {
        self.parts.debug.as_ref()
    }

    /// Blocks until `is_done`, with other threads and Ctrl-C let through. `what` is waited for.
    pub fn wait(
        &self,
        py: Python<'_>,
        timeout: Option<f64>,
        what: impl Fn() -> String,
        mut is_done: impl FnMut() -> Result<bool>,
    ) -> Result {
        if timeout.is_some_and(|seconds| seconds.is_nan() || seconds < 0.0) {
            return Err(Error::invalid("timeout must be None, or 0 seconds or more"));
        }
        let (mut pause, mut start) = (Pause::default(), None);
        while !is_done()? {
            if self.debug().is_some() {
                let threads: usize =
                    py.import("threading")?.call_method0("active_count")?.extract()?;
                self.check_waits(py, timeout.is_some() || threads > 1)?;
            }
            let waited = start.get_or_insert_with(Instant::now).elapsed().as_secs_f64();
            if let Some(seconds) = timeout.filter(|&seconds| waited >= seconds) {
                return Err(Error::timeout(format!("waited {seconds} s for {}", what())));
            }
            pause.take(py)?;
        }
        Ok(())
    }

    /// Waits for the work on `device.queue`, which the one-call copies come after.
    pub fn finish_queue(&self, py: Python<'_>, timeout: Option<f64>) -> Result {
        self.wait(
            py,
            timeout,
            || "device.queue".into(),
            || {
                let is_idle = self.poll(py, &self.queue, &crate::device::Queue::FIRST)?;
                if !is_idle && timeout.is_none() && self.queue.is_held() {
                    let advice =
                        "signal the fence first, or pass timeout= to wait for another thread";
                    return Err(Error::invalid_call(format!(
                        "device.queue is held by a wait: {advice}"
                    )));
                }
                Ok(is_idle)
            },
        )
    }

    pub fn create_heap_over(
        &self,
        buffer: Buffer,
        desc: HeapDesc,
        label: &Option<String>,
    ) -> Result<tilemem::Heap<'static>> {
        let name = Name::new(self.recorder(), "memory");
        Ok(self.loans.lend(name, buffer, |name, span, on_release| {
            // SAFETY: the loan lasts as long as the heap. As for regions, Python can spoil only
            // the bytes.
            let create = || unsafe { self.device().create_raw_heap(span, desc, Some(on_release)) };
            record!(
                *self,
                "create_heap" {
                    SizeInBytes: span.len(), HeapType: desc, label: label, over: Over(name, span)
                },
                create(),
                |heap| {id: heap}
            )
        })?)
    }

    /// To be called when a reference to a heap or a resource has gone, outside a call of the core.
    #[inline]
    pub fn after_drop(&self) {
        self.recorder().inspect(|recorder| recorder.note_drop());
        self.loans.release_ended();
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

/// The sleeps between polls, which grow to a millisecond.
#[derive(Default)]
struct Pause(Duration);

impl Pause {
    fn take(&mut self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| std::thread::sleep(self.0));
        self.0 = (self.0 * 2).clamp(Duration::from_micros(10), Duration::from_millis(1));
        py.check_signals()
    }
}

/// The core's object in a handle, to be stored beside a [`Context`] and dropped before it.
pub fn unbound<K: Kind>(handle: &Handle<K>) -> &K::Core<'static> {
    // SAFETY: only the lifetime changes.
    unsafe { &*handle.with(|_, core| Ok(std::ptr::from_ref(core).cast())).unwrap() }
}
