//! A copy that may touch its bytes: its last checks, its cache work, and the CPU's way to move it.
#![allow(unsafe_code)]

use super::shape::{Boxes, DST, SRC, Shape, Step};
use super::{CopyJob, Endpoint, TileCopyFlags};
use crate::bytes::Span;
use crate::device::Resource;
use crate::device::claim::{Detail, Outline};
use crate::error::{Error, Result};
use crate::layout::{TILE_SIZE, Tier};
use crate::memory::Reach;
use crate::swizzle::{Engine, Memory};

/// The proof that a copy's claim is granted, and the only way to the memory of its ends.
#[derive(Clone, Copy)]
pub(crate) struct Granted<'a, 'd> {
    job: CopyJob<'a, 'd>,
    memory: [Memory<'a>; 2],
    reach: [Reach; 2],
}

impl<'a, 'd> Granted<'a, 'd> {
    /// # Safety
    /// The job's claim is granted, and stays so for as long as this is used.
    #[inline]
    pub unsafe fn new(job: &CopyJob<'a, 'd>) -> Self {
        // SAFETY: a job with a claim has entered its page tables.
        let (dst, src) = unsafe { (job.memory(DST), job.memory(SRC)) };
        Self { job: *job, memory: [dst.0, src.0], reach: [dst.1, src.1] }
    }

    /// The same grant, for a part of the copy.
    ///
    /// # Safety
    /// `shape` touches nothing that the whole does not.
    pub(super) unsafe fn part<'b>(&'b self, shape: &'b Shape) -> Granted<'b, 'd> {
        Granted { job: CopyJob { shape, ..self.job }, ..*self }
    }

    #[inline]
    pub fn job(&self) -> &CopyJob<'a, 'd> {
        &self.job
    }

    #[inline]
    pub fn memory(&self, end: usize) -> Memory<'a> {
        self.memory[end]
    }

    /// Visits the heap memory that it touches at one end.
    pub fn for_each_span(&self, end: usize, visit: &mut dyn FnMut(Span)) {
        if self.job.ends[end].resource().is_some() {
            self.job.shape.for_each_span(self.job.resources(), self.memory[end], end, None, visit);
        }
    }

    /// The heap and offset behind a byte of one end.
    #[cfg(feature = "debug")]
    pub fn target(&self, end: usize, offset: u64) -> Option<(crate::memory::Heap<'d>, u64)> {
        let resource = self.job.ends[end].resource()?;
        match resource.gate() {
            // SAFETY: a job with a claim has entered its page tables.
            Some(gate) => unsafe { &*gate.get() }.target(offset),
            None => resource.placement().ok().map(|(heap, start)| (heap.clone(), start + offset)),
        }
    }

    /// The checks that depend on where the ends' memory is.
    #[inline]
    pub fn check(&self) -> Result {
        for end in [DST, SRC] {
            if let Some(code) = self.job.ends[end].resource().and_then(Resource::paged_code) {
                (code.check_mappings)(self, end)?;
            }
        }
        Ok(())
    }

    /// Whether it reads a byte that it also writes.
    #[inline]
    pub fn overlaps_itself(&self) -> bool {
        self.reach[DST].meets(&self.reach[SRC]) && {
            let detail = Detail::new(self.job.resources(), self.job.shape);
            let outline = Outline { detail, ..Outline::of_ends(self.reach) };
            // SAFETY: the job is alive, and has entered its page tables.
            unsafe { outline.overlaps_itself() }
        }
    }

    /// Tier 1 allows no hole, and no tier allows a tail that is partly mapped.
    pub fn check_mappings(&self, end: usize) -> Result {
        let (memory @ Memory::Paged(pages), Endpoint::Resource(resource)) =
            (self.memory[end], self.job.ends[end])
        else {
            return Ok(());
        };
        let (layout, shape) = (resource.layout(), self.job.shape);
        let refuses_holes = self.job.device.options.capabilities.tier == Tier::One;
        if !refuses_holes && (layout.tail(0).len() < 2 || shape.is_all_tiles(resource, end)) {
            return Ok(());
        }

        let (mut result, mut checked_layer) = (Ok(()), None);
        shape.for_each_range(self.job.resources(), end, None, &mut |offset, len| {
            memory.for_each_span(offset, len, |offset, span| {
                let tile = (offset / TILE_SIZE) as u32;
                let layer = tile.checked_div(layout.layer_tiles()).unwrap_or(0);
                let tail = layout.tail(layer);
                if tail.contains(&tile)
                    && checked_layer.replace(layer) != Some(layer)
                    && tail.clone().any(|other| pages.page(other).is_some() != span.is_some())
                {
                    result = result.and(Err(Error::PartlyMappedTail(tail.start)));
                } else if refuses_holes && span.is_none() {
                    result = result.and(Err(Error::UnmappedTile(tile)));
                }
            });
        });
        result
    }

    /// Moves it all, and leaves the result where other bus masters see it.
    #[inline]
    pub fn run_on_cpu(&self) {
        let platform = self.job.device.platform();
        platform.load_barrier();
        // The destination too: a line that is only partly written must not bring stale bytes along.
        self.invalidate(DST);
        self.invalidate(SRC);
        match self.job.shape {
            &Shape::Bytes { offsets: [to, from], len } => {
                let [dst, src] = self.memory;
                // SAFETY: the claim covers these bytes.
                unsafe {
                    self.engine().run(
                        len,
                        self.is_divisible(),
                        |copier| copier.copy_bytes(dst, to, src, from, len),
                        || self.end_stores(),
                    );
                }
            }
            Shape::Boxes(boxes, code) => (code.move_on_cpu)(self, boxes),
        }
        if self.maintain(DST, &mut |span| platform.clean(span)) {
            platform.store_barrier();
        }
    }

    /// Writes back and forgets the cache lines that it touches at one end.
    #[inline]
    pub(super) fn invalidate(&self, end: usize) {
        self.maintain(end, &mut |span| self.job.device.platform().clean_and_invalidate(span));
    }

    /// Whether the platform has cache work to do for an end.
    #[inline]
    pub(super) fn is_cached(&self, end: usize) -> bool {
        self.job.ends[end].resource().is_some_and(|resource| resource.0.is_cached)
    }

    /// Applies a cache operation to what it touches at one end, if that end needs any.
    #[inline]
    fn maintain(&self, end: usize, operation: &mut dyn FnMut(Span)) -> bool {
        if self.is_cached(end) {
            // The top bytes of 24-bit depth are zeroed in whole tiles.
            let line =
                (!self.writes_24_bit_depth()).then(|| self.job.device.platform().cache_line());
            self.job.shape.for_each_span(
                self.job.resources(),
                self.memory[end],
                end,
                line,
                operation,
            );
        }
        self.is_cached(end)
    }

    #[inline]
    fn engine(&self) -> Engine<'d> {
        let engine = self.job.device.options.engine;
        match self.job.flags.contains(TileCopyFlags::BYPASS_CACHE) {
            true => Engine { streaming_from: 0, ..engine },
            false => engine,
        }
    }

    /// Whether threads can share it. They share by destination address, which for rows in pages
    /// would not keep their order.
    #[inline]
    fn is_divisible(&self) -> bool {
        let has_paged_rows = matches!(self.memory[DST], Memory::Paged(_))
            && self.job.resources()[DST].is_some_and(|dst| !self.job.shape.is_all_tiles(dst, DST));
        !has_paged_rows && !self.reach[DST].meets(&self.reach[SRC])
    }

    /// What each thread of a copy does last.
    #[inline]
    fn end_stores(&self) {
        if self.job.ends[DST].resource().is_some() {
            self.job.device.platform().store_barrier();
        }
    }

    /// Depth of 24 bits is stored in 4 bytes, of which the top one always reads as zero.
    #[inline]
    pub(super) fn writes_24_bit_depth(&self) -> bool {
        self.job.resources()[DST].is_some_and(|it| it.0.texel_facts.has_24_bit_depth)
    }

    #[cold]
    fn zero_top_bytes(&self) {
        let Some(dst) = self.job.resources()[DST] else { return };
        self.job.shape.for_each_range(self.job.resources(), DST, None, &mut |offset, len| {
            if let Some(span) = self.memory[DST].span(offset, len)
                && offset < dst.layout().plane_offset(1)
            {
                // SAFETY: the claim covers these bytes.
                unsafe { span.zero_top_bytes() }
            }
        });
        self.end_stores();
    }
}

pub(super) fn move_boxes(granted: &Granted, boxes: &Boxes) {
    let ([dst, src], resources) = (granted.memory, granted.job.resources());
    // SAFETY: the claim covers every box of the shape.
    unsafe {
        granted.engine().run(
            granted.job.shape.bytes(resources[DST]),
            granted.is_divisible(),
            |copier| {
                for Step { places: [to, from], size } in boxes.steps(resources, 0) {
                    let to = to.view(dst, to.pattern(resources[DST]));
                    copier.copy(&to, &from.view(src, from.pattern(resources[SRC])), size.0);
                }
            },
            || granted.end_stores(),
        );
    }
    if granted.writes_24_bit_depth() {
        granted.zero_top_bytes();
    }
}
