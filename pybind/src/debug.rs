//! The debug layer's findings, as Python's values and warnings.

use std::sync::Mutex;

use pyo3::prelude::*;
use tilemem_host::device::Finding;

use crate::context::lock;
use crate::convert::call_python;
use crate::error::Result;

/// Findings arrive in the middle of a call, where no Python code can run, so they are warned of
/// afterwards. This counts those that have been.
#[derive(Default)]
pub struct Warnings(Mutex<usize>);

impl Warnings {
    /// Warns of the findings that are new. Under `-W error` this raises.
    pub fn give(
        &self,
        py: Python<'_>,
        findings: impl FnOnce(usize) -> tilemem::Result<Vec<Finding>>,
    ) -> Result {
        let mut warned = lock(&self.0);
        let new = findings(*warned)?;
        *warned += new.len();
        drop(warned);
        for new in &new {
            call_python(py, "_debug", "warn", (finding(py, new)?,))?;
        }
        Ok(())
    }
}

/// As a `tilemem.Finding`.
pub fn finding<'py>(py: Python<'py>, finding: &Finding) -> PyResult<Bound<'py, PyAny>> {
    let Finding { details, label } = finding;
    let bytes = (!details.bytes.is_empty()).then_some((details.bytes.start, details.bytes.end));
    let (id, message) = (details.id, finding.to_string());
    call_python(
        py,
        "_debug",
        "Finding",
        (id.name(), label, bytes, details.tile(), id.fix(), message),
    )
}
