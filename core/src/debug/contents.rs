//! Findings about what a copy reads and writes.
#![allow(unsafe_code)]

use core::hash::{Hash, Hasher};
use core::ops::Range;

use portable_atomic::AtomicU32;
use portable_atomic::Ordering::{Relaxed, SeqCst};

use super::shadow::{Mark, Shadow};
use super::{FindingId, Fingerprint, Layer, notes};
use crate::bytes::Span;
use crate::device::Resource;
use crate::device::copy::{DST, Granted, SRC};
use crate::layout::{ResourceFlags, TILE_SIZE, TextureLayout};
use crate::platform::CpuPage;

/// Stands for a class of resources that inherit each other's data. 0 is nobody.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Author(pub u32);

impl Author {
    const BUFFER: u32 = 1;
    const STANDARD_SWIZZLE: u32 = 2;
    const OPAQUE: u32 = 3;

    /// The class of the byte at `offset` of a resource.
    pub fn of(resource: &Resource, offset: u64) -> Self {
        let (layout, desc, mut class) =
            (resource.layout(), resource.desc(), Fingerprint::default());
        if desc.is_buffer() || layout.texture_layout() == TextureLayout::RowMajor {
            return Self(Self::BUFFER);
        }
        let target = ResourceFlags::ALLOW_RENDER_TARGET | ResourceFlags::ALLOW_DEPTH_STENCIL;
        let in_standard_tile = layout.texture_layout().is_64kb()
            && (offset / TILE_SIZE) as u32 % layout.layer_tiles() < layout.standard_tiles();
        if in_standard_tile && !layout.flags().intersects(target) {
            (desc.dimension, desc.format.family(), desc.layout).hash(&mut class);
        } else if layout.texture_layout().is_64kb() {
            desc.hash(&mut class);
        } else {
            (desc, resource.placement().ok().map(|(_, offset)| offset)).hash(&mut class);
        }
        let is_standard =
            in_standard_tile && layout.texture_layout() == TextureLayout::StandardSwizzle64Kb;
        Self(
            (class.finish() as u32) << 2
                | if is_standard { Self::STANDARD_SWIZZLE } else { Self::OPAQUE },
        )
    }

    fn inherits(self, writer: u32) -> bool {
        let kinds = (self.0 % 4, writer % 4);
        self.0 == writer
            || matches!(
                kinds,
                (Self::BUFFER, Self::STANDARD_SWIZZLE) | (Self::STANDARD_SWIZZLE, Self::BUFFER)
            )
    }
}

/// Contiguous bytes of a resource that lie in one tile of a heap.
struct Stretch<'a> {
    in_resource: Range<u64>,
    in_heap: Range<u64>,
    heap: Span<'a>,
    /// Tells apart the mappings that lead to one heap tile.
    through: u32,
}

impl Stretch<'_> {
    fn mark(&self, copy: u32) -> Mark {
        let start = (self.in_heap.start % TILE_SIZE) as u32;
        Mark {
            copy,
            through: self.through,
            start,
            end: start + (self.in_heap.end - self.in_heap.start) as u32,
        }
    }
}

fn for_each_stretch(copy: &Granted, end: usize, visit: &mut dyn FnMut(&Stretch, &Shadow)) {
    let ends = copy.job().resources();
    copy.job().shape.for_each_range(ends, end, None, &mut |mut offset, len| {
        let stop = offset + len;
        while offset < stop {
            let target = copy.target(end, offset);
            let start = target.as_ref().map_or(offset, |target| target.1);
            let len = (stop - offset).min(TILE_SIZE - start % TILE_SIZE);
            if let Some((heap, _)) = &target
                && let Some(shadow) = notes::of_heap(heap)
            {
                let (in_resource, in_heap) = (offset..offset + len, start..start + len);
                let is_reserved = ends[end].is_some_and(|it| it.heap_range().is_none());
                let through = if is_reserved { (offset / TILE_SIZE) as u32 } else { 0 };
                visit(&Stretch { in_resource, in_heap, heap: heap.0.memory(), through }, shadow);
            }
            offset += len;
        }
    });
}

pub(super) fn copy_ended(copy: &Granted) {
    let [Some(dst), src] = copy.job().resources() else { return };
    for_each_stretch(copy, DST, &mut |stretch, shadow| {
        shadow.set_writer(&stretch.in_heap, Author::of(dst, stretch.in_resource.start).0);
        // SAFETY: the copy's claim is to write these bytes.
        unsafe { shadow.accept(stretch.heap, &stretch.in_heap) };
        shadow.generation.fetch_add(src.is_some().into(), Relaxed);
    });
}

impl Layer<'_> {
    pub(super) fn copy_starts(self, copy: &Granted) {
        self.check_aliasing(copy);
        self.check_source(copy);
    }

    /// A stretch counts only if none of it is defined: buffers are often copied with their padding.
    fn check_source(self, copy: &Granted) {
        let [dst, Some(src)] = copy.job().resources() else { return };
        let is_combined =
            src.heap_type().is_some_and(|heap| heap.cpu_page() == CpuPage::WriteCombine);
        let (mut read, mut unwritten, mut foreign) = (None::<Range<u64>>, None, None);
        for_each_stretch(copy, SRC, &mut |Stretch { in_resource, in_heap, .. }, shadow| {
            read.get_or_insert(in_resource.clone()).end = in_resource.end;
            let reader = Author::of(src, in_resource.start);
            // An Unmap notes the author before it stops counting, so the count is read first.
            let is_mapped = shadow.tiles(in_heap)[0].mappings.load(SeqCst) > 0;
            let authors = || shadow.writers(in_heap).iter().map(|word| word.load(Relaxed));
            if !shadow.is_exposed() && !is_mapped && !authors().any(|it| reader.inherits(it)) {
                let first = if authors().all(|it| it == 0) { &mut unwritten } else { &mut foreign };
                first.get_or_insert(in_resource.clone());
            }
        });
        let found = [
            (FindingId::ReadOfWriteCombined, read.filter(|_| is_combined && dst.is_none())),
            (FindingId::NeverWritten, unwritten),
            (FindingId::AliasNotInherited, foreign),
        ];
        for (id, bytes) in found {
            bytes.into_iter().for_each(|bytes| self.report(id, src, bytes));
        }
    }

    /// Marks the heap tiles that the copy writes, and sees whether it comes to one again.
    fn check_aliasing(self, copy: &Granted) {
        static COPIES: AtomicU32 = AtomicU32::new(1);
        let this_copy = COPIES.fetch_add(1, Relaxed);
        let meets = |a: Mark, b: Mark| a.copy == b.copy && a.start < b.end && b.start < a.end;
        let [Some(dst), src] = copy.job().resources() else { return };

        let mut twice = None;
        for_each_stretch(copy, DST, &mut |stretch, shadow| {
            let mut mark = stretch.mark(this_copy);
            shadow.update_mark(&stretch.in_heap, |earlier| {
                if earlier.through != mark.through && meets(earlier, mark) {
                    twice.get_or_insert(stretch.in_resource.clone());
                } else if earlier.through == mark.through && earlier.copy == this_copy {
                    (mark.start, mark.end) =
                        (mark.start.min(earlier.start), mark.end.max(earlier.end));
                }
                mark
            });
        });
        twice.into_iter().for_each(|bytes| self.report(FindingId::TileWrittenTwice, dst, bytes));

        let (Some(src), mut shared) = (src, None) else { return };
        for_each_stretch(copy, SRC, &mut |stretch, shadow| {
            let (written, read) =
                (shadow.update_mark(&stretch.in_heap, |it| it), stretch.mark(this_copy));
            // Within one tile of one resource, overlap was refused when the copy was recorded.
            if meets(written, read) && !(src == dst && written.through == read.through) {
                shared.get_or_insert(stretch.in_resource.clone());
            }
        });
        shared
            .into_iter()
            .for_each(|bytes| self.report(FindingId::OverlapThroughMappings, src, bytes));
    }
}
