//! Findings about Map and Unmap.
//!
//! While any mapping covers a tile of a heap, the CPU may have written bytes there that it has yet
//! to declare. So a tile is compared with what was declared only when no mapping covers it.
#![allow(unsafe_code)]

use core::ops::Range;

use portable_atomic::Ordering::SeqCst;

use super::contents::Author;
use super::shadow::Shadow;
use super::{FindingId, Layer, notes, pending};
use crate::bytes::Span;
use crate::device::Resource;
use crate::device::claim::Outline;
use crate::device::copy::DST;
use crate::device::observer::Mapped;
use crate::layout::TILE_SIZE;
use crate::platform::CpuPage;

/// A resource on a heap that has a shadow.
pub(super) struct Shadowed<'a, 'd> {
    resource: &'a Resource<'d>,
    pub shadow: &'a Shadow<'d>,
    pub heap: Span<'d>,
    /// The resource's bytes in the heap.
    bytes: Range<u64>,
}

impl<'a, 'd> Shadowed<'a, 'd> {
    pub fn new(resource: &'a Resource<'d>) -> Option<Self> {
        let range = resource.heap_range()?;
        let bytes = range.offset()..range.offset() + range.memory.len() as u64;
        Some(Self {
            resource,
            shadow: notes::of_heap(&range.heap)?,
            heap: range.heap.0.memory(),
            bytes,
        })
    }

    pub fn in_heap(&self, in_resource: &Range<u64>) -> Range<u64> {
        self.bytes.start + in_resource.start..self.bytes.start + in_resource.end
    }

    /// Runs `job` with a claim on some bytes of the heap, if one can be had. It waits only for a
    /// claim to write, as those to read are made while queues run.
    pub fn with_claim<T>(
        &self,
        end: usize,
        bytes: &Range<u64>,
        job: impl FnOnce() -> T,
    ) -> Option<T> {
        let reach =
            self.resource.heap_range()?.reach(self.heap.part(bytes.start, bytes.end - bytes.start));
        self.resource.0.device.with_claim(&Outline::plain(end, reach), end == DST, job).ok()
    }

    /// Takes each tile's share of the resource that exactly `mappings` cover as it is now. Returns
    /// from the first to the last byte of those that was not declared, if `compares` says to look.
    fn settle(&self, mappings: u32, compares: bool) -> Option<Range<u64>> {
        let Self { shadow, heap, bytes, .. } = self;
        let is_settled =
            |part: &Range<u64>| shadow.tiles(part)[0].mappings.load(SeqCst) == mappings;
        let starts =
            (bytes.start / TILE_SIZE..bytes.end.div_ceil(TILE_SIZE)).map(|tile| tile * TILE_SIZE);
        let parts = starts.map(|start| start.max(bytes.start)..bytes.end.min(start + TILE_SIZE));
        let mut changed = None::<Range<u64>>;
        for part in parts.filter(is_settled).take_while(|_| !shadow.is_exposed()) {
            // SAFETY: the claim is to write these bytes.
            let settled = self.with_claim(DST, &part, || unsafe {
                let found = if compares { shadow.undeclared(*heap, &part) } else { None };
                // Another thread may have mapped and written the tile meanwhile. It cannot have
                // declared that and gone again, as declaring takes a claim, or exposes the heap.
                let found = found.filter(|_| is_settled(&part) && !shadow.is_exposed());
                shadow.accept(*heap, if compares { found.as_ref()? } else { &part });
                found
            });
            match settled {
                Some(Some(found)) => {
                    shadow
                        .set_writer(&found, Author::of(self.resource, found.start - bytes.start).0);
                    changed.get_or_insert(found.clone()).end = found.end;
                }
                None if !compares => shadow.expose(),
                _ => {}
            }
        }
        changed.map(|changed| changed.start - bytes.start..changed.end - bytes.start)
    }
}

fn in_resource(mapping: Mapped, range: &Range<u64>) -> Range<u64> {
    if range.is_empty() { 0..0 } else { mapping.offset + range.start..mapping.offset + range.end }
}

/// What a view cleans is not declared: a view only keeps its bytes from going away.
pub(super) fn declared(mapping: Mapped, written: &Range<u64>) {
    let Some(it) = Shadowed::new(mapping.resource).filter(|_| !mapping.is_view) else { return };
    let written = in_resource(mapping, written);
    let bytes = it.in_heap(&written);
    it.shadow.set_writer(&bytes, Author::of(mapping.resource, written.start).0);
    // SAFETY: the claim is to write these bytes.
    if it.with_claim(DST, &bytes, || unsafe { it.shadow.accept(it.heap, &bytes) }).is_none() {
        // A loan or another thread is in the way, so the layer has lost track of the heap.
        it.shadow.expose();
    }
}

impl Layer<'_> {
    pub(super) fn mapped(self, mapping: Mapped, read: &Range<u64>) {
        let resource = mapping.resource;
        if let Some(it) = Shadowed::new(resource) {
            it.shadow
                .tiles(&it.bytes)
                .iter()
                .for_each(|tile| _ = tile.mappings.fetch_add(1, SeqCst));
            // Where this is the only mapping, other counts are views that outlived their Unmap.
            if let Some(changed) = it.settle(1, resource.map_count() > 1) {
                self.report(FindingId::WriteAfterUnmap, resource, changed);
            }
        }
        if let Some(bytes) = pending::first_use(resource, DST, &in_resource(mapping, read)) {
            self.report(FindingId::ReadBeforeFence, resource, bytes);
        }
    }

    pub(super) fn read_by_cpu(self, mapping: Mapped, read: &Range<u64>) {
        let page = mapping.resource.heap_type().map(|heap| heap.cpu_page());
        if page == Some(CpuPage::WriteCombine) && !read.is_empty() {
            self.report(
                FindingId::ReadOfWriteCombined,
                mapping.resource,
                in_resource(mapping, read),
            );
        }
    }

    pub(super) fn unmapped(self, mapping: Mapped) {
        let Some(it) = Shadowed::new(mapping.resource) else { return };
        if mapping.is_view {
            return self.check_views(mapping.resource);
        }
        it.shadow.tiles(&it.bytes).iter().for_each(|tile| _ = tile.mappings.fetch_sub(1, SeqCst));
        if let Some(changed) = it.settle(0, true) {
            self.report(FindingId::WriteOutsideRange, mapping.resource, changed);
        }
    }

    /// Looks at what only views keep mapped.
    pub(super) fn check_views(self, resource: &Resource) {
        let it = Shadowed::new(resource).filter(|_| resource.map_count() > 0);
        if let Some(changed) = it.and_then(|it| it.settle(0, true)) {
            self.report(FindingId::WriteAfterUnmap, resource, changed);
        }
    }
}
