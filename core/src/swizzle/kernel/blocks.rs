//! The kernels for whole blocks, written once over the vector type.
//!
//! They write whole cache lines, which is what streaming stores and write-combined memory need.
//! The destination is never read.
#![allow(dead_code, reason = "small targets have no vector that streams")]

use super::vector::{CELL, LINE, Vector};
use super::walk::{Pace, for_each_block};
use super::{Direction, Prefetch, Transfer};
use crate::bytes::Span;
use crate::swizzle::pattern::TRANSPOSED_BLOCK;

/// A loop of up to four rounds that is unrolled also in a build for size, as firmware's is.
macro_rules! unrolled {
    ($index:ident in $end:expr, step $step:expr, $body:block) => {
        unrolled!($index in $end, $step, $body, rounds 0 1 2 3)
    };
    ($index:ident in $end:expr, $step:expr, $body:block, rounds $($round:literal)*) => {
        $(if const { $round * $step < $end } {
            let $index = $round * $step;
            $body
        })*
    };
}
pub(super) use unrolled;

/// Moves a pattern in which a tiled line is four rows of one cell, as in the standard swizzle.
///
/// Four linear lines, one above the other, and the four tiled lines that hold the same bytes are
/// each other's transpose as matrices of cells. So one routine serves both directions.
///
/// # Safety
/// The pattern is [`Blocks::Transposed`], the box is whole blocks, and `V` can run on it.
#[inline(always)]
pub(super) unsafe fn transpose<V: Vector>(transfer: &Transfer, pace: Pace) {
    let [x4, x5] = [4, 5].map(|bit| transfer.pattern.column(0, bit));
    let (tiled, pitch) = (transfer.tiled, transfer.pitch[0]);
    for_each_block::<V>(
        transfer,
        TRANSPOSED_BLOCK,
        pace,
        #[inline(always)]
        |linear, offset, direction, stream| {
            let row = |i: usize| linear.wrapping_add(i * pitch);
            let line = |flip: u32| tiled.wrapping_add((offset ^ flip) as usize);
            let rows = [row(0), row(1), row(2), row(3)];
            let lines = [line(0), line(x4), line(x5), line(x4 ^ x5)];
            let (dst, src) =
                if direction == Direction::ToTiles { (lines, rows) } else { (rows, lines) };
            // SAFETY: these eight lines are the block, which lies in the box.
            unsafe { transpose_lines::<V>(dst, src, stream) }
        },
    );
}

#[inline(always)]
pub(super) unsafe fn transpose_lines<V: Vector>(
    dst: [*mut u8; 4],
    src: [*mut u8; 4],
    stream: bool,
) {
    // A narrow vector takes the matrix in squares of its own width.
    unrolled!(row in 4, step V::LANES, {
        unrolled!(column in 4, step V::LANES, {
            // SAFETY: each access stays within one of the caller's lines.
            unsafe {
                let mut square = [V::load(src[column].add(row * CELL)); 4];
                unrolled!(lane in V::LANES, step 1, {
                    square[lane] = V::load(src[column + lane].add(row * CELL));
                });
                let square = V::transpose(square);
                unrolled!(lane in V::LANES, step 1, {
                    put(square[lane], dst[row + lane].add(column * CELL), stream);
                });
            }
        });
    });
}

/// A plain copy with streaming stores.
///
/// # Safety
/// `V` can run, at any alignment.
#[inline(always)]
pub(super) unsafe fn stream_bytes<V: Vector>(dst: Span, src: Span, mut ahead: Prefetch) {
    let len = dst.len() as u64;
    let head = len.min((dst.addresses().start.wrapping_neg() % LINE) as u64);
    let end = len - (len - head) % LINE as u64;
    // SAFETY: the caller has sole use of `dst`, and nothing writes `src`.
    unsafe { dst.part(0, head).copy_from(src) };
    let src = src.part(0, len);
    for line in (head as usize..end as usize).step_by(LINE) {
        ahead.advance::<V>(1);
        for at in (0..4 / V::LANES).map(|vector| line + vector * V::LANES * CELL) {
            // SAFETY: the line lies in both spans, and is aligned in the destination.
            unsafe { V::load(src.as_ptr().add(at)).stream(dst.as_ptr().add(at)) }
        }
    }
    // SAFETY: as for the head.
    unsafe { dst.part(end, len - end).copy_from(src.part(end, len - end)) };
}

#[inline(always)]
pub(super) unsafe fn put<V: Vector>(vector: V, to: *mut u8, stream: bool) {
    // SAFETY: `for_each_block` asks for streaming only on an aligned destination.
    unsafe { if stream { vector.stream(to) } else { vector.store(to) } }
}
