//! Findings about Map and Unmap. Byte ranges count from the start of the resource.

use core::ops::Range;

use super::contents::Writer;
use super::shadow::Notes;
use super::{FindingId, is_on, pending, report};
use crate::bytes::Span;
use crate::device::Resource;
use crate::memory::Access;
use crate::platform::CpuPage;
use crate::sync::Ordering;

/// Why a mapping exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Role {
    is_view: bool,
}

impl Role {
    /// It is a Map of the program's.
    pub const OWNER: Self = Self { is_view: false };
    /// It only keeps a view from dangling, so what it cleans is not declared.
    pub const VIEW: Self = Self { is_view: true };
}

#[inline]
pub(crate) fn mapped(resource: &Resource, read: Range<u64>) {
    if is_on(resource.0.device) {
        check_map(resource, read);
    }
}

#[inline]
pub(crate) fn read_through_mapping(resource: &Resource, read: Range<u64>) {
    let is_combined =
        || resource.heap_type().is_some_and(|heap| heap.cpu_page() == CpuPage::WriteCombine);
    if is_on(resource.0.device) && !read.is_empty() && is_combined() {
        report(FindingId::ReadOfWriteCombined, resource, read);
    }
}

#[inline]
pub(crate) fn declared(resource: &Resource, role: Role, written: Range<u64>) {
    if is_on(resource.0.device) && role == Role::OWNER {
        accept(resource, written, true);
    }
}

#[inline]
pub(crate) fn unmapped(resource: &Resource, role: Role) {
    if is_on(resource.0.device) {
        check_unmap(resource, role);
    }
}

fn check_map(resource: &Resource, read: Range<u64>) {
    if resource.0.debug.owners.fetch_add(1, Ordering::Relaxed) == 0 {
        // Other counts are views that outlived their Unmap.
        if resource.map_count() > 1 {
            check_writes(resource, 1, FindingId::WriteAfterUnmap);
        }
        accept(resource, whole(resource), false);
    }
    with_notes(resource, |notes| notes.mappings += 1);
    read_through_mapping(resource, read.clone());
    if let Some(bytes) = pending::first_use(resource, &read, Access::Write) {
        report(FindingId::ReadBeforeFence, resource, bytes);
    }
}

fn check_unmap(resource: &Resource, role: Role) {
    let owners = &resource.0.debug.owners;
    if role == Role::OWNER {
        with_notes(resource, |notes| notes.mappings -= 1);
        if owners.fetch_sub(1, Ordering::Relaxed) == 1 {
            check_writes(resource, 0, FindingId::WriteOutsideRange);
        }
    } else {
        check_views(resource);
    }
}

/// Looks at a resource that only views keep mapped.
pub(super) fn check_views(resource: &Resource) {
    if resource.map_count() > 0 && resource.0.debug.owners.load(Ordering::Relaxed) == 0 {
        check_writes(resource, 0, FindingId::WriteAfterUnmap);
    }
}

/// `own_maps` are the Maps that the caller has counted, and not yet handed out.
fn check_writes(resource: &Resource, own_maps: u32, id: FindingId) {
    let changed = with_bytes(resource, whole(resource), |notes, heap, bytes| {
        // Another thread may have mapped it since. No Map can return while the notes are locked.
        if notes.is_exposed || resource.0.debug.owners.load(Ordering::Relaxed) > own_maps {
            return None;
        }
        let changed = notes.undeclared(heap, bytes)?;
        Some(changed.start - bytes.start..changed.end - bytes.start)
    });
    let (Some(Some(changed)), Some(ours)) = (changed, resource.heap_range()) else { return };
    // A mapped alias may have written them, and has yet to say so.
    let is_mapped_alias = |other: Resource| {
        let overlaps = other
            .heap_range()
            .is_some_and(|theirs| theirs.reach(theirs.memory).meets(&ours.reach(ours.memory)));
        overlaps && other.0.debug.owners.load(Ordering::Relaxed) > 0 && other.id() != resource.id()
    };
    if !resource.0.device.resources().any(is_mapped_alias) {
        accept(resource, changed.clone(), true);
        report(id, resource, changed);
    }
}

fn accept(resource: &Resource, bytes: Range<u64>, is_written: bool) {
    let writer = Writer::of(resource, bytes.start);
    let accepted = with_bytes(resource, bytes, |notes, heap, bytes| {
        notes.accept(heap, bytes);
        if is_written {
            notes.set_writer(bytes, writer.0);
        }
    });
    if accepted.is_none() {
        // Another thread is writing there, so the layer has lost track of the heap.
        with_notes(resource, |notes| notes.is_exposed = true);
    }
}

fn whole(resource: &Resource) -> Range<u64> {
    0..resource.layout().stored_bytes()
}

fn with_notes(resource: &Resource, job: impl FnOnce(&mut Notes)) {
    resource.heap_range().and_then(|range| range.heap.0.shadow.with(job));
}

/// Calls `job` with the heap's memory and the place of `bytes` in it, if they can be leased.
pub(super) fn with_bytes<T>(
    resource: &Resource,
    bytes: Range<u64>,
    job: impl FnOnce(&mut Notes, Span, &Range<u64>) -> T,
) -> Option<T> {
    let (range, mut result) = (resource.heap_range()?, None);
    let reach = range.reach(range.memory.part(bytes.start, bytes.end - bytes.start));
    let in_heap = range.offset() + bytes.start..range.offset() + bytes.end;
    let _ = resource.0.device.with_lease(|lease| {
        lease.claim(|claims| claims.memory(reach, Access::Read))?;
        result = range.heap.0.shadow.with(|notes| job(notes, range.heap.0.memory(), &in_heap));
        Ok(())
    });
    result
}
