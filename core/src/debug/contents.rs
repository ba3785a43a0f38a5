//! Findings about what a copy reads and writes.

use core::hash::{Hash, Hasher};
use core::ops::Range;

use portable_atomic::{AtomicU32, Ordering};

use super::shadow::{Mark, Notes};
use super::{FindingId, Fingerprint, is_on, report};
use crate::bytes::Span;
use crate::device::Resource;
use crate::device::copy::{Copy, DST, SRC};
use crate::layout::{ResourceFlags, TILE_SIZE, TextureLayout};
use crate::memory::HeapId;
use crate::platform::CpuPage;
use crate::swizzle::Memory;

/// Stands for a class of resources that inherit each other's data. 0 is nobody.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Writer(pub u32);

impl Writer {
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
struct Piece<'a> {
    in_resource: Range<u64>,
    in_heap: Range<u64>,
    heap: Span<'a>,
    /// Tells apart the mappings that lead to one heap tile.
    through: u32,
}

impl Piece<'_> {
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

fn for_each_piece(copy: &Copy, end: usize, visit: &mut dyn FnMut(&Piece, &mut Notes)) {
    let Some(resource) = copy.ends[end].resource() else { return };
    copy.shape.for_each_range(&copy.sides, end, &mut |mut offset, len| {
        let stop = offset + len;
        while offset < stop {
            let tile = (offset / TILE_SIZE) as u32;
            let mapped = match copy.sides[end].memory {
                Memory::Paged(pages) => pages.origin(tile),
                Memory::Flat(_) => None,
            };
            let mapped =
                mapped.and_then(|(heap, tile)| Some((copy.device.heap(HeapId(heap))?, tile)));
            let (heap, start) = match (resource.heap_range(), &mapped) {
                (Some(range), _) => (Some(&*range.heap.0), range.offset() + offset),
                (_, Some((heap, tile))) => {
                    (Some(&*heap.0), u64::from(*tile) * TILE_SIZE + offset % TILE_SIZE)
                }
                _ => (None, offset),
            };
            let len = (stop - offset).min(TILE_SIZE - start % TILE_SIZE);
            if let Some(heap) = heap {
                let (in_resource, in_heap) = (offset..offset + len, start..start + len);
                let through = if mapped.is_some() { tile } else { 0 };
                let piece = Piece { in_resource, in_heap, heap: heap.memory(), through };
                heap.shadow.with(|notes| visit(&piece, notes));
            }
            offset += len;
        }
    });
}

pub(crate) fn before_copy(copy: &Copy) {
    if is_on(copy.device) {
        check_aliasing(copy);
        check_source(copy);
    }
}

pub(crate) fn after_copy(copy: &Copy) {
    let Some(dst) = copy.ends[DST].resource().filter(|_| is_on(copy.device)) else { return };
    let is_queued = copy.ends[SRC].resource().is_some();
    for_each_piece(copy, DST, &mut |piece, notes| {
        notes.set_writer(&piece.in_heap, Writer::of(dst, piece.in_resource.start).0);
        notes.accept(piece.heap, &piece.in_heap);
        notes.generation = notes.generation.wrapping_add(is_queued.into());
    });
}

/// A piece counts only if none of it is defined, since buffers are often copied with their padding.
fn check_source(copy: &Copy) {
    let Some(src) = copy.ends[SRC].resource() else { return };
    let is_combined = src.heap_type().is_some_and(|heap| heap.cpu_page() == CpuPage::WriteCombine);
    let (mut read, mut unwritten, mut foreign) = (None::<Range<u64>>, None, None);
    for_each_piece(copy, SRC, &mut |piece, notes| {
        read.get_or_insert(piece.in_resource.clone()).end = piece.in_resource.end;
        let reader = Writer::of(src, piece.in_resource.start);
        let writers = || notes.writers(&piece.in_heap);
        if !notes.is_exposed
            && notes.mappings == 0
            && !writers().any(|writer| reader.inherits(writer))
        {
            let first =
                if writers().all(|writer| writer == 0) { &mut unwritten } else { &mut foreign };
            first.get_or_insert(piece.in_resource.clone());
        }
    });
    let by_cpu = read.filter(|_| is_combined && copy.ends[DST].resource().is_none());
    let found = [
        (FindingId::ReadOfWriteCombined, by_cpu),
        (FindingId::NeverWritten, unwritten),
        (FindingId::AliasNotInherited, foreign),
    ];
    found
        .into_iter()
        .for_each(|(id, bytes)| bytes.into_iter().for_each(|bytes| report(id, src, bytes)));
}

/// Marks the heap tiles that the copy writes, and sees whether it comes to one again.
fn check_aliasing(copy: &Copy) {
    static COPIES: AtomicU32 = AtomicU32::new(1);
    let this_copy = COPIES.fetch_add(1, Ordering::Relaxed);
    let meets = |a: Mark, b: Mark| a.copy == b.copy && a.start < b.end && b.start < a.end;
    let Some(dst) = copy.ends[DST].resource() else { return };

    let mut twice = None;
    for_each_piece(copy, DST, &mut |piece, notes| {
        let tile = piece.in_heap.start / TILE_SIZE;
        let (earlier, mut mark) = (notes.mark(tile), piece.mark(this_copy));
        if earlier.through != mark.through && meets(earlier, mark) {
            twice.get_or_insert(piece.in_resource.clone());
        } else if earlier.through == mark.through && earlier.copy == this_copy {
            (mark.start, mark.end) = (mark.start.min(earlier.start), mark.end.max(earlier.end));
        }
        notes.set_mark(tile, mark);
    });
    twice.into_iter().for_each(|bytes| report(FindingId::TileWrittenTwice, dst, bytes));

    let Some(src) = copy.ends[SRC].resource() else { return };
    let mut shared = None;
    for_each_piece(copy, SRC, &mut |piece, notes| {
        let (written, read) = (notes.mark(piece.in_heap.start / TILE_SIZE), piece.mark(this_copy));
        // Within one tile of one resource, overlap was refused when the copy was recorded.
        if meets(written, read) && !(src == dst && written.through == read.through) {
            shared.get_or_insert(piece.in_resource.clone());
        }
    });
    shared.into_iter().for_each(|bytes| report(FindingId::OverlapThroughMappings, src, bytes));
}
