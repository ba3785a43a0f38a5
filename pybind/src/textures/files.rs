//! Python's side of work on files: its exceptions, progress, and Ctrl-C.

use std::io;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use pyo3::exceptions::PyOSError;
use pyo3::import_exception;
use pyo3::prelude::*;
use tilemem_host::files::{FileError, Problem, Progress};

use crate::error::{Error, Result};

import_exception!(tilemem._errors, TextureFileError);

const REPORT_EVERY: Duration = Duration::from_millis(50);

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        let message = error.to_string();
        match (error.problem, error.path) {
            (Problem::Io(error), path) => Self::Python(match error.raw_os_error() {
                // With a number, Python picks the subclass and adds the file's name.
                Some(number) if cfg!(unix) => {
                    let cause = error.to_string().replace(&format!(" (os error {number})"), "");
                    PyOSError::new_err((number, cause, path.map(|path| path.into_os_string())))
                }
                _ => io::Error::new(error.kind(), message).into(),
            }),
            (Problem::Model(error), None) => error.into(),
            (Problem::OtherShape, _) | (_, None) => Self::invalid(message),
            (_, Some(_)) => Self::Python(TextureFileError::new_err(message)),
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        FileError::from(problem).into()
    }
}

/// Runs `work`, which a signal's handler or the `report` callback can stop by raising.
pub fn with_progress(
    report: Option<&Py<PyAny>>,
    work: impl FnOnce(Progress) -> std::result::Result<(), FileError>,
) -> Result {
    let (mut raised, mut last) = (None, None::<Instant>);
    let result = work(&mut |done, total| {
        if done < total && last.is_some_and(|last| last.elapsed() < REPORT_EVERY) {
            return ControlFlow::Continue(());
        }
        last = Some(Instant::now());
        raised = Python::attach(|py| {
            py.check_signals()?;
            report.map(|report| report.call1(py, (done, total))).transpose().map(drop)
        })
        .err();
        if raised.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    raised.map_or_else(|| Ok(result?), |raised| Err(raised.into()))
}
