//! Labels, and the debug layer's findings as Python warnings.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use tilemem::debug::{Finding, FindingId, Subject};
use tilemem::{HeapId, ResourceId};

use crate::context::lock;
use crate::convert::call_python;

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

#[derive(Clone, Default)]
pub struct Labels(Arc<Mutex<HashMap<Labelled, String>>>);

impl Labels {
    pub fn get(&self, of: Labelled) -> Option<String> {
        lock(&self.0).get(&of).cloned()
    }

    /// Every new object sets its label, since it may have the id of an old one.
    pub fn set(&self, of: Labelled, label: Option<String>) {
        match label {
            Some(label) => lock(&self.0).insert(of, label),
            None => lock(&self.0).remove(&of),
        };
    }
}

#[derive(Default)]
struct Log {
    /// Each with the label that its resource had at the time.
    findings: Vec<(Finding, Option<String>)>,
    warned: usize,
}

/// Findings arrive in the middle of a call, where no Python code can run, so they wait in a log.
pub struct DebugLayer {
    pub report: Box<dyn Fn(&Finding) + Send + Sync>,
    log: Arc<Mutex<Log>>,
}

impl DebugLayer {
    pub fn new(labels: Labels) -> Self {
        let log = Arc::<Mutex<Log>>::default();
        let writer = log.clone();
        let report = move |finding: &Finding| {
            let label = match finding.subject {
                Subject::Resource { id, .. } => labels.get(Labelled::Resource(id)),
                _ => None,
            };
            lock(&writer).findings.push((finding.clone(), label));
        };
        Self { report: Box::new(report), log }
    }

    /// A finding made while a resource was being placed came before its label.
    pub fn label_placement(&self, label: Option<&String>) {
        let Log { findings, warned } = &mut *lock(&self.log);
        let placements =
            findings[*warned..].iter_mut().filter(|entry| entry.0.id == FindingId::SharedCacheLine);
        placements.for_each(|entry| entry.1 = label.cloned());
    }

    /// Warns of the findings that are new. Under `-W error` this raises.
    pub fn warn(&self, py: Python<'_>) -> PyResult<()> {
        let mut log = lock(&self.log);
        let new = log.findings[log.warned..].to_vec();
        log.warned = log.findings.len();
        drop(log);
        new.iter().try_for_each(|entry| {
            call_python(py, "_debug", "warn", (finding(py, entry)?,)).map(drop)
        })
    }

    pub fn findings<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let entries = lock(&self.log).findings.clone();
        entries.iter().map(|entry| finding(py, entry)).collect()
    }
}

fn finding<'py>(
    py: Python<'py>,
    (finding, label): &(Finding, Option<String>),
) -> PyResult<Bound<'py, PyAny>> {
    let message = finding.display_with(label.as_deref().unwrap_or_default()).to_string();
    let bytes = (!finding.bytes.is_empty()).then_some((finding.bytes.start, finding.bytes.end));
    let fields = (finding.id.name(), label, bytes, finding.tile(), finding.id.fix(), message);
    call_python(py, "_debug", "Finding", fields)
}
