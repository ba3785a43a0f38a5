//! `tilemem.replay.replay_file`.

use std::path::PathBuf;

use pyo3::import_exception;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tilemem_host::device::CreateError;
use tilemem_host::record::{Recording, ReplayError};

use crate::debug::Warnings;
use crate::device::set_options;
use crate::error::{Error, Result};
use crate::loans::Loans;

import_exception!(tilemem._errors, MalformedRecordingError);
import_exception!(tilemem._errors, MismatchError);

/// Replays a recording, or checks a table of tilings, and returns how many steps it has.
///
/// Raises `MismatchError` at the first result that differs. The options are those of `Device`.
#[pyfunction]
#[pyo3(signature = (path, **device_options))]
pub fn replay_file(
    py: Python<'_>,
    path: PathBuf,
    device_options: Option<&Bound<'_, PyDict>>,
) -> Result<usize> {
    let convert = |error| match error {
        ReplayError::Io(error) => CreateError::Record { path: path.clone(), error }.into(),
        ReplayError::Device(error) => error.into(),
        ReplayError::Mismatch(message) => Error::Python(MismatchError::new_err(message)),
        error => Error::Python(MalformedRecordingError::new_err(error.to_string())),
    };
    let recording = py.detach(|| Recording::open(&path)).map_err(convert)?;
    let mut options = recording.options().map_err(convert)?;
    set_options(&mut options, device_options, &Loans::default())?;
    let (mut replay, warnings, mut steps) =
        (recording.start(options).map_err(convert)?, Warnings::default(), 0);
    while let Some(result) = replay.next() {
        warnings.give(py, |skip| replay.findings(skip))?;
        result.map_err(convert)?;
        py.check_signals()?;
        steps += 1;
    }
    Ok(steps)
}
