//! What the layer attaches to heaps and resources. Nothing else attaches anything, so each kind of
//! record always has the same type of notes.
#![allow(unsafe_code)]

use super::pending::PendingCommands;
use super::placement::Edges;
use super::shadow::Shadow;
use crate::device::{Resource, ResourceKind};
use crate::memory::Heap;
use crate::sync::{Guard, Lock, Ordering};

pub(super) struct ResourceNotes<'d> {
    pub label: &'static str,
    pub pending: PendingCommands<'d>,
}

/// A resource's notes, and what has to be undone when it goes.
struct Attached<'d> {
    notes: Lock<ResourceNotes<'d>>,
    /// Its heap, its id, and its bytes there.
    place: Option<(Heap<'d>, u32, core::ops::Range<usize>)>,
}

/// A heap for which there is no memory to spare goes without the checks that need a shadow.
pub(super) fn attach_to_heap(heap: &Heap) {
    if let Some(shadow) = Shadow::new(&heap.0) {
        heap.0.attachment.attach(shadow);
    }
}

pub(super) fn attach_to_resource(resource: &Resource) {
    let range = resource.heap_range();
    if let Some(range) = range.filter(|_| resource.kind() == ResourceKind::Committed) {
        attach_to_heap(&range.heap);
    }
    let notes = Lock::new(ResourceNotes { label: "", pending: PendingCommands::new() });
    let place = range.map(|range| (range.heap.clone(), resource.id().0, range.memory.addresses()));
    resource.0.attachment.attach(Attached { notes, place });
}

#[inline]
pub(super) fn of_heap<'a, 'd>(heap: &'a Heap<'d>) -> Option<&'a Shadow<'d>> {
    // SAFETY: `attach_to_heap` attaches a shadow.
    unsafe { heap.0.attachment.get() }
}

pub(super) fn of_resource<'a, 'd>(
    resource: &'a Resource<'d>,
) -> Option<Guard<'a, ResourceNotes<'d>>> {
    // SAFETY: `attach_to_resource` attaches this type.
    let attached: &Attached = unsafe { resource.0.attachment.get() }?;
    Some(attached.notes.lock(resource.0.device.platform()))
}

/// Whether the heap is that of a committed resource which is still alive.
pub(super) fn has_its_resource(heap: &Heap) -> bool {
    heap.0.is_committed() && of_heap(heap).is_none_or(|it| !it.is_orphan.load(Ordering::Relaxed))
}

impl Drop for Attached<'_> {
    fn drop(&mut self) {
        let Some((heap, id, addresses)) = &self.place else { return };
        if let Some(shadow) = of_heap(heap) {
            shadow.is_orphan.store(true, Ordering::Relaxed);
            Edges::forget(shadow, *id, addresses);
        }
    }
}
