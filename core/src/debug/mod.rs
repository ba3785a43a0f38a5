//! The debug layer: it reports misuse that real hardware hides.
//!
//! Give [`Options::debug`](crate::Options::debug) a callback to turn it on. Queues then put work
//! off until something waits for it, and each heap gets a shadow that remembers who wrote what.
//! `docs/debugging.md` lists the findings, and what cannot be seen.

mod contents;
mod finding;
mod maps;
mod pending;
mod shadow;

use core::hash::Hasher;

pub(crate) use contents::{after_copy, before_copy};
pub use finding::{Finding, FindingId, Subject};
pub(crate) use maps::{Role, declared, mapped, read_through_mapping, unmapped};
pub(crate) use pending::{
    Stamps, before_execute, before_remap, before_running, check_waits, work_was_released,
};
pub(crate) use shadow::Shadow;

use crate::device::{Device, Resource, ResourceKind};
use crate::memory::{Heap, Table};
use crate::sync::{AtomicU32, Lock};

/// Receives each finding, on the thread that made it. It must not call the device.
pub type Report<'d> = &'d (dyn Fn(&Finding) + Sync);

/// What the layer keeps for each resource.
pub(crate) struct ResourceState {
    label: Lock<&'static str>,
    /// Mappings that are not views.
    owners: AtomicU32,
}

impl ResourceState {
    pub fn new() -> Self {
        Self { label: Lock::new(""), owners: AtomicU32::new(0) }
    }
}

#[inline]
pub(crate) fn is_on(device: &Device) -> bool {
    device.options().debug.is_some()
}

pub(crate) fn heap_created(device: &Device, heap: &Heap) {
    if is_on(device) {
        heap.0.shadow.start(&heap.0);
    }
}

pub(crate) fn resource_placed(resource: &Resource) {
    let (device, Some(range)) = (resource.0.device, resource.heap_range()) else { return };
    if !is_on(device) || !device.arena.needs_cache_work(range.heap.0.page()) {
        return;
    }
    let (line, ours) = (device.arena.platform.cache_line(), range.memory.addresses());
    let same_line = |end: usize, start: usize| end <= start && (end - 1) / line == start / line;
    for other in device.resources() {
        let Some(theirs) = other.heap_range().map(|range| range.memory.addresses()) else {
            continue;
        };
        let len = ours.len() as u64;
        if same_line(theirs.end, ours.start) {
            report(
                FindingId::SharedCacheLine,
                resource,
                0..len.min((line - ours.start % line) as u64),
            );
        } else if same_line(ours.end, theirs.start) {
            report(
                FindingId::SharedCacheLine,
                resource,
                len.saturating_sub((ours.end % line) as u64)..len,
            );
        }
    }
}

impl Resource<'_> {
    /// Names the resource in findings.
    pub fn set_label(&self, label: &'static str) {
        *self.0.debug.label.lock() = label;
    }
}

impl<'d> Device<'d> {
    /// Reports every object that is still alive. Call it at shutdown, once all should be gone.
    pub fn report_live_objects(&'d self) {
        self.poll();
        for resource in self.resources() {
            report(FindingId::LiveObject, &resource, 0..resource.layout().stored_bytes());
        }
        for heap in self.heaps() {
            let owns = |resource: Resource<'d>| {
                resource.kind() == ResourceKind::Committed && resource.placement() == Ok((&heap, 0))
            };
            if !self.resources().any(owns) {
                self.report(FindingId::LiveObject, Subject::Heap(heap.id()), 0..heap.size());
            }
        }
        for table in [Table::Commands, Table::QueuesAndFences] {
            if let count @ 1.. = self.arena.pools.taken(table) {
                self.report(FindingId::LiveObject, Subject::Records { table, count }, 0..0);
            }
        }
    }

    fn report(&self, id: FindingId, subject: Subject, bytes: core::ops::Range<u64>) {
        if let Some(report) = self.options().debug {
            report(&Finding { id, subject, bytes });
        }
    }
}

fn report(id: FindingId, resource: &Resource, bytes: core::ops::Range<u64>) {
    let label = *resource.0.debug.label.lock();
    resource.0.device.report(id, Subject::Resource { id: resource.id(), label }, bytes);
}

/// A quick hash, for telling whether bytes or descriptions are the same.
#[derive(Default)]
struct Fingerprint(u64);

impl Hasher for Fingerprint {
    fn write(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        for word in words
            .iter()
            .map(|&word| u64::from_le_bytes(word))
            .chain(rest.iter().map(|&byte| byte.into()))
        {
            self.0 =
                (self.0 ^ word).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29);
        }
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
