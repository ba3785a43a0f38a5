//! Labels, and the debug layer's findings as Python warnings.

use std::sync::Mutex;

use pyo3::prelude::*;
use tilemem::{HeapId, ResourceId};
use tilemem_host::device::{Device, Finding};

use crate::context::lock;
use crate::convert::call_python;
use crate::error::Error;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Labelled {
    Heap(HeapId),
    Resource(ResourceId),
}

/// As a recording names it.
impl std::fmt::Display for Labelled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Heap(id) => write!(f, "heap{}", id.0),
            Self::Resource(id) => write!(f, "resource{}", id.0),
        }
    }
}

/// Findings arrive in the middle of a call, where no Python code can run, so they are warned of
/// afterwards.
#[derive(Default)]
pub struct DebugLayer {
    warned: Mutex<usize>,
}

impl DebugLayer {
    /// Warns of the findings that are new. Under `-W error` this raises.
    pub fn warn(&self, py: Python<'_>, device: &Device) -> PyResult<()> {
        let mut warned = lock(&self.warned);
        let new = device.findings(*warned).map_err(Error::Core)?;
        *warned += new.len();
        drop(warned);
        new.iter()
            .try_for_each(|new| call_python(py, "_debug", "warn", (finding(py, new)?,)).map(drop))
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
