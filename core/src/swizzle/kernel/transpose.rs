//! The kernel for patterns in which a tiled cache line is four rows of one 16-byte cell, as in the
//! standard swizzle.
//!
//! Four linear lines, one above the other, hold the same 16 cells as four tiled lines. As matrices of
//! cells the two are each other's transpose, so one routine serves both directions:
//!
//! ```text
//! row 0   a0 a1 a2 a3        line 0   a0 b0 c0 d0
//! row 1   b0 b1 b2 b3        line 1   a1 b1 c1 d1
//! row 2   c0 c1 c2 c3        line 2   a2 b2 c2 d2
//! row 3   d0 d1 d2 d3        line 3   a3 b3 c3 d3
//! ```
//!
//! With `x0 x1 x2 x3 y0 y1 y2 x4 y3 x5`, x4 is offset bit 7 and x5 is bit 9. So the first block's
//! lines are at 0, 128, 512 and 640, and any other block's are those XOR the offset of its corner.
//!
//! It writes whole lines, which is what streaming stores and write-combined memory need, and never
//! reads the destination.

use super::vector::{CELL, Vector, put, unrolled};
use super::walk::{Pace, for_each_block};
use super::{Direction, Transfer};
use crate::swizzle::pattern::TRANSPOSED_BLOCK;

/// # Safety
/// The transfer's blocks are `Transposed`, the box is whole blocks, and `V` can run on it.
#[inline(always)]
pub(super) unsafe fn transpose<V: Vector>(transfer: &Transfer, pace: Pace) {
    let (x4, x5) = (transfer.pattern.column(0, 4), transfer.pattern.column(0, 5));
    let pitch = transfer.pitch[0];
    for_each_block::<V>(
        transfer,
        TRANSPOSED_BLOCK,
        pace,
        #[inline(always)]
        |linear, tiled, offset, direction, stream| {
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

/// Writes cell `j` of line `i` of `src` as cell `i` of line `j` of `dst`.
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
