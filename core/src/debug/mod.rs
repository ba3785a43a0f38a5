//! The debug layer: it reports misuse that real hardware hides.
//!
//! Give [`Options::debug`](crate::Options::debug) a closure that takes a [`Finding`] to turn it on.
//! Queues then put work off until something waits for it, and each heap gets a shadow that
//! remembers who wrote what. `docs/debugging.md` lists the findings, and what cannot be seen.
//!
//! The layer is an [`Observer`], and keeps its notes attached to the heaps and resources that they
//! are about.

mod contents;
mod maps;
mod notes;
mod pending;
mod placement;
mod shadow;

use core::hash::Hasher;
use core::ops::Range;

use crate::device::observer::{Call, Milestone, Notice, Observer, Outcome, Stage};
pub use crate::device::observer::{Finding, FindingId, Report, Subject};
use crate::device::{Device, Queue, Resource};
use crate::memory::Table;

/// The layer, for the length of one call.
#[derive(Clone, Copy)]
struct Layer<'a>(&'a dyn Fn(&Finding));

impl Layer<'_> {
    fn report(self, id: FindingId, resource: &Resource, bytes: Range<u64>) {
        let label = notes::of_resource(resource).map_or("", |notes| notes.label);
        self.0(&Finding { id, subject: Subject::Resource { id: resource.id(), label }, bytes });
    }

    fn report_wait(self, target: u64, value: u64) {
        let subject = Subject::Wait { target, value };
        self.0(&Finding { id: FindingId::WaitNeverSatisfied, subject, bytes: 0..0 });
    }

    fn live_objects<'d>(self, device: &'d Device<'d>) {
        let report =
            |subject, bytes| self.0(&Finding { id: FindingId::LiveObject, subject, bytes });
        for resource in device.resources() {
            self.report(FindingId::LiveObject, &resource, 0..resource.layout().stored_bytes());
        }
        for heap in device.heaps().filter(|heap| !notes::has_its_resource(heap)) {
            report(Subject::Heap(heap.id()), 0..heap.size());
        }
        for table in [Table::Commands, Table::QueuesAndFences] {
            if let count @ 1.. = device.arena.pools.taken(table) {
                report(Subject::Records { table, count }, 0..0);
            }
        }
    }
}

impl Observer for Report<'_> {
    fn after<'d>(&self, _: &'d Device<'d>, call: &Call<'_, 'd>, outcome: &Outcome<'_, 'd>) {
        let layer = Layer(*self);
        match (call, *outcome) {
            (_, Outcome::Heap(heap)) => notes::attach_to_heap(heap),
            (_, Outcome::Resource(resource)) => {
                notes::attach_to_resource(resource);
                layer.placed(resource);
            }
            (Call::Map { read_range, is_range_null, .. }, Outcome::Mapping(mapping)) => {
                layer.mapped(mapping, read_range);
                // Programs that only write pass a null range too, as `UpdateSubresources` does.
                if !is_range_null {
                    layer.read_by_cpu(mapping, read_range);
                }
            }
            (Call::Clean { mapping, range }, Outcome::Done) => maps::declared(*mapping, range),
            (Call::Unmap { mapping }, Outcome::Done) => layer.unmapped(*mapping),
            (Call::ReadMapping { mapping, offset, out }, Outcome::Done) => {
                layer.read_by_cpu(*mapping, &(*offset..offset + out.len() as u64));
            }
            _ => {}
        }
    }

    fn notice<'d>(&self, device: &'d Device<'d>, notice: &Notice<'_, 'd>) {
        let layer = Layer(*self);
        match *notice {
            Notice::HeapExposed(heap) => {
                device.heap(heap).as_ref().and_then(notes::of_heap).inspect(|it| it.expose());
            }
            Notice::WaitAbandoned { target, value } => layer.report_wait(target, value),
            Notice::Work(Milestone(stage)) => match stage {
                Stage::Submitting(list) => layer.submitting(list),
                Stage::Released(command) => pending::released(command),
                Stage::Reached(command) => layer.reached(command),
                Stage::CopyStarts(copy) => layer.copy_starts(copy),
                Stage::CopyEnded(copy) => contents::copy_ended(copy),
                Stage::RemapWithoutHazard(resource, tiles) => layer.remap(resource, tiles),
                Stage::Stuck { target, value } => layer.report_wait(target, value),
                Stage::Shutdown => layer.live_objects(device),
            },
            _ => {}
        }
    }

    fn defers_work(&self) -> bool {
        true
    }
}

impl Resource<'_> {
    /// Names the resource in findings.
    pub fn set_label(&self, label: &'static str) {
        if let Some(mut notes) = notes::of_resource(self) {
            notes.label = label;
        }
    }
}

impl<'d> Device<'d> {
    /// Reports every object that is still alive. Call it at shutdown, once all should be gone.
    pub fn report_live_objects(&'d self) {
        self.poll();
        self.reach_stage(Stage::Shutdown);
    }
}

impl Queue<'_> {
    /// Reports the wait that holds the queue, if one does. Call it before blocking on the queue
    /// when no other thread or interrupt is left that could signal.
    pub fn report_if_held(&self) {
        if let Some((target, value)) = self.held_by() {
            self.device().reach_stage(Stage::Stuck { target, value });
        }
    }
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
