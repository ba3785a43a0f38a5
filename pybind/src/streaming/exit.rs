//! Python aborts if it shuts down while a thread that it did not start is in a call. So at exit,
//! reading threads finish the callables that they are in, and call no more.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{process, thread};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

static IS_EXITING: AtomicBool = AtomicBool::new(false);
static CALLS: AtomicUsize = AtomicUsize::new(0);

/// To be called before any thread uses [`unless_exiting`].
pub fn prepare(py: Python<'_>) -> PyResult<()> {
    static REGISTERED: PyOnceLock<()> = PyOnceLock::new();
    let register = || {
        let arguments = (wrap_pyfunction!(wait_for_calls, py)?, process::id());
        py.import("atexit")?.call_method1("register", arguments).map(drop)
    };
    REGISTERED.get_or_try_init(py, register).copied()
}

/// Runs `call`, which may call Python.
pub fn unless_exiting<T>(call: impl FnOnce() -> T) -> Option<T> {
    CALLS.fetch_add(1, SeqCst);
    let result = (!IS_EXITING.load(SeqCst)).then(call);
    CALLS.fetch_sub(1, SeqCst);
    result
}

/// A forked child has the count of its parent's calls, but not the threads that would end them.
#[pyfunction]
fn wait_for_calls(py: Python<'_>, process: u32) -> PyResult<()> {
    IS_EXITING.store(true, SeqCst);
    while process == process::id() && CALLS.load(SeqCst) > 0 {
        py.detach(|| thread::sleep(Duration::from_millis(1)));
        py.check_signals()?;
    }
    Ok(())
}
