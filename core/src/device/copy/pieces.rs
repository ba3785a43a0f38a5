//! A copy as a series of pieces, which can stop after any one and go on later.
//!
//! A piece is a run of bytes up to the next page, a slice of rows, or the part of a box that lies
//! in one tile. Each is a small copy of its own, with its own cache work. So the CPU can take any
//! piece that the engine cannot, and neither disturbs a cache line that the other wrote.
#![allow(unsafe_code)]

use super::Granted;
use super::shape::{Boxes, DST, Place, SRC, Shape, Step, tile_bits};
use crate::device::dma::{CopyEngine, Piece, Progress, Run, TileBox};
use crate::error::{Error, Result};
use crate::layout::TILE_SIZE;
use crate::platform::BusAddress;
use crate::units::RowBytes;

/// How far a copy has got.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cursor {
    /// The bytes that are done, or the boxes.
    done: u64,
    /// Where the next piece starts in its box.
    position: RowBytes,
    /// The engine is working on the next piece.
    is_pending: bool,
}

impl<'d> Granted<'_, 'd> {
    /// Goes on from `cursor` until the copy is done, which gives true, or the engine has a piece.
    pub fn run_on_engine(&self, engine: &dyn CopyEngine, cursor: &mut Cursor) -> Result<bool> {
        if !cursor.is_pending && (self.writes_24_bit_depth() || self.overlaps_itself()) {
            self.run_on_cpu();
            return Ok(true);
        }
        let platform = self.job().device.platform();
        while let Some((shape, next)) = self.cut(cursor) {
            // SAFETY: the piece is cut from the copy's own shape.
            let part = unsafe { self.part(&shape) };
            let progress = match part.describe() {
                None => Progress::Declined,
                // SAFETY: the cursor has not moved, so this is the piece that was started.
                Some(piece) if cursor.is_pending => unsafe { engine.poll(&piece) },
                Some(piece) => {
                    part.invalidate(DST);
                    part.invalidate(SRC);
                    platform.store_barrier();
                    // SAFETY: the queue has the engine to itself, and keeps its claim meanwhile.
                    unsafe { engine.start(&piece) }
                }
            };
            match progress {
                Progress::Pending => {
                    cursor.is_pending = true;
                    return Ok(false);
                }
                Progress::Declined => part.run_on_cpu(),
                Progress::Done | Progress::Failed(_) => {
                    // The CPU may have fetched these lines ahead of use while the engine wrote them.
                    platform.load_barrier();
                    part.invalidate(DST);
                }
            }
            if let Progress::Failed(status) = progress {
                return Err(Error::TransferFailed(status));
            }
            *cursor = next;
        }
        Ok(true)
    }

    /// The piece at `cursor`, and the cursor after it.
    fn cut(&self, cursor: &Cursor) -> Option<(Shape, Cursor)> {
        let (Cursor { mut done, position, .. }, resources) = (*cursor, self.job().resources());
        match self.job().shape {
            Shape::Bytes { offsets, len } => {
                let offsets @ [to, from] = offsets.map(|offset| offset + done);
                let len = self.memory(DST).contiguous(to, (len - done).min(Run::MAX_LEN));
                let len = self.whole_lines(to, self.memory(SRC).contiguous(from, len));
                let next = Cursor { done: done + len, ..Cursor::default() };
                (len > 0).then_some((Shape::Bytes { offsets, len }, next))
            }
            Shape::Boxes(boxes, code) => {
                let Step { places, size } = boxes.steps(resources, done as u32).next()?;
                let end = if matches!(places[DST], Place::Tiled { .. }) { DST } else { SRC };
                let mut cuts = places[end].cuts(places[end].pattern(resources[end]), size);
                cuts.next = position;
                let (_, size) = cuts.next()?;
                if cuts.clone().next().is_none() {
                    (done, cuts.next) = (done + 1, RowBytes::default());
                }
                let step = Step { places: places.map(|place| place.at(position)), size };
                let next = Cursor { done, position: cuts.next, is_pending: false };
                Some((Shape::Boxes(Boxes::One(step), code), next))
            }
        }
    }

    /// What the engine may write of a cached destination, as a mask of the bits that must be zero.
    ///
    /// If it wrote part of a cache line while the CPU wrote the rest, one of them would lose.
    fn line_mask(&self) -> u64 {
        if self.is_cached(DST) { self.job().device.platform().cache_line() as u64 - 1 } else { 0 }
    }

    /// Shortens a run of bytes so that it is either whole cache lines, or part of one.
    fn whole_lines(&self, to: u64, len: u64) -> u64 {
        let Some(span) = self.memory(DST).span(to, len) else { return len };
        let mask = self.line_mask();
        match (span.addresses().start as u64).wrapping_neg() & mask {
            0 if len > mask => len & !mask,
            0 => len,
            before_next_line => len.min(before_next_line),
        }
    }

    /// The bus address of contiguous bytes at one end, if they are mapped and DMA can reach them.
    fn address(&self, end: usize, offset: u64, len: u64) -> Option<BusAddress> {
        let memory = self.memory(end);
        let span = (memory.contiguous(offset, len) == len).then(|| memory.span(offset, len))??;
        self.job().device.arena.dma_address(span).ok()
    }

    /// The piece as an engine sees it, or `None` if only the CPU can move it.
    fn describe(&self) -> Option<Piece<'d>> {
        let are_lines = |bits: u64| (bits & self.line_mask() == 0).then_some(());
        let Step { places, size } = match *self.job().shape {
            Shape::Boxes(Boxes::One(step), _) => step,
            Shape::Boxes(..) => return None,
            Shape::Bytes { offsets: [to, from], len } => {
                let dst = self.address(DST, to, len)?;
                are_lines(dst.0 | len)?;
                return Some(match self.memory(SRC).span(from, len) {
                    None => Piece::Zeros { dst, len: len as u32 },
                    Some(_) => {
                        Piece::Bytes(Run::once(dst, self.address(SRC, from, len)?, len as u32))
                    }
                });
            }
        };

        let resources = self.job().resources();
        let patterns = [DST, SRC].map(|end| places[end].pattern(resources[end]));
        // For each end: its address, and its pitches or its corner in the tile.
        let locate = |end: usize| match (places[end], patterns[end]) {
            (Place::Linear { offset, pitch }, _) => {
                let address = self.address(end, offset, Place::span_of(pitch, size))?;
                let [row, slice] =
                    [1, 2].map(|axis| if size[axis] > 1 { pitch[axis - 1] } else { 0 });
                if end == DST {
                    are_lines(address.0 | u64::from(size[0]) | row | slice)?;
                }
                Some((address, [row.try_into().ok()?, slice.try_into().ok()?], RowBytes::default()))
            }
            (place, pattern) => {
                let (tile, corner) = place.in_tile(pattern?);
                Some((self.address(end, tile, TILE_SIZE)?, [0u32; 2], corner))
            }
        };
        let ((dst, dst_pitch, dst_corner), (src, src_pitch, src_corner)) =
            (locate(DST)?, locate(SRC)?);
        let tile_box =
            |pattern, tile, corner, rows, [row_pitch, slice_pitch]: [u32; 2], is_to_tile| {
                Piece::Box(TileBox {
                    pattern,
                    tile,
                    corner,
                    size,
                    rows,
                    row_pitch,
                    slice_pitch,
                    is_to_tile,
                })
            };
        match patterns {
            [None, None] => {
                let (count, dst_stride, src_stride) = (size[1], dst_pitch[0], src_pitch[0]);
                Some(Piece::Bytes(Run { dst, src, len: size[0], count, dst_stride, src_stride }))
            }
            [Some(pattern), None] => Some(tile_box(pattern, dst, dst_corner, src, src_pitch, true)),
            [None, Some(pattern)] => {
                Some(tile_box(pattern, src, src_corner, dst, dst_pitch, false))
            }
            [Some(to), Some(from)] => {
                let is_whole = size == tile_bits(to).map(|bits| 1 << bits) && src_corner == [0; 3];
                (is_whole && to == from)
                    .then(|| Piece::Bytes(Run::once(dst, src, TILE_SIZE as u32)))
            }
        }
    }
}
