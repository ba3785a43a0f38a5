//! The labels of heaps and resources, and the debug layer's findings, which quote them.

use std::collections::HashMap;
use std::fmt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use tilemem::debug::{self, FindingId, Subject};
use tilemem::{HeapId, ResourceId};

use super::lock;

/// A finding of the debug layer. It displays as a full message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// Its kind, subject and bytes.
    pub details: debug::Finding,
    /// The label that its resource had.
    pub label: Option<String>,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.details.display_with(self.label.as_deref().unwrap_or_default()).fmt(f)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Labelled {
    Heap(HeapId),
    Resource(ResourceId),
}

#[derive(Default)]
pub struct Labels {
    state: Mutex<State>,
    /// Until there is a label, making an object need not take the lock.
    is_any: AtomicBool,
}

#[derive(Default)]
struct State {
    labels: HashMap<Labelled, String>,
    findings: Vec<Finding>,
}

impl Labels {
    pub fn get(&self, of: Labelled) -> Option<String> {
        lock(&self.state).labels.get(&of).cloned()
    }

    pub fn set(&self, of: Labelled, label: Option<&str>) {
        let State { labels, findings } = &mut *lock(&self.state);
        // Placing a resource can give findings, which come before it can be labelled.
        let is_of_placement = |finding: &&mut Finding| {
            finding.details.id == FindingId::SharedCacheLine
                && subject(&finding.details) == Some(of)
        };
        for finding in findings.iter_mut().rev().take_while(is_of_placement) {
            finding.label = label.map(String::from);
        }
        self.is_any.store(true, Ordering::Relaxed);
        match label {
            Some(label) => labels.insert(of, label.into()),
            None => labels.remove(&of),
        };
    }

    /// For a new object, which may have the id of a dead one.
    #[inline]
    pub fn forget(&self, of: Labelled) {
        if self.is_any.load(Ordering::Relaxed) {
            lock(&self.state).labels.remove(&of);
        }
    }

    pub fn add_finding(&self, details: &debug::Finding) {
        let State { labels, findings } = &mut *lock(&self.state);
        // A resource that is being placed has no label yet, whatever its id's last owner had.
        let of = subject(details).filter(|_| details.id != FindingId::SharedCacheLine);
        let label = of.and_then(|of| labels.get(&of).cloned());
        findings.push(Finding { details: details.clone(), label });
    }

    pub fn findings(&self, skip: usize) -> Vec<Finding> {
        lock(&self.state).findings.get(skip..).unwrap_or_default().to_vec()
    }
}

fn subject(finding: &debug::Finding) -> Option<Labelled> {
    match finding.subject {
        Subject::Resource { id, .. } => Some(Labelled::Resource(id)),
        _ => None,
    }
}
