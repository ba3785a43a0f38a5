//! The idea of [`runs`](super::runs) in as little code as can be. It is the small tuning's only
//! kernel, and the fast tuning uses it for elements of 3, 6 and 12 bytes.
//!
//! A box is cut into strips of runs of one length. With runs of 8 bytes, the columns 3 to 36 are the
//! strips 3..4, 4..8, 8..32, 32..36 and 36..37. For each, the kernel lists where its runs lie in a
//! row, and then calls the loop for that length with every row. Where a tiled line is four rows of
//! one aligned cell, as in the standard swizzle, it moves those four rows together.

use super::vector::{CELL, Vector, Words, unrolled};
use super::{Direction, Transfer};
use crate::swizzle::pattern::{Blocks, CELL_BITS};
use crate::tuning::LISTED_RUNS;

/// One end of a row. A run is at `start + (offset ^ flip)`, so both ends can be treated alike: on the
/// linear side `offset` is 0, and a flip is simply the run's column.
#[derive(Clone, Copy)]
struct End {
    start: *mut u8,
    offset: u32,
    /// From one row to the next, among four that are moved together.
    step: usize,
}

/// Moves a row of runs, each given by its flips: to the first end, from the second.
type RowKernel = unsafe fn(&End, &End, &[[u32; 2]]);

/// # Safety
/// The caller may use the transfer's bytes.
pub(super) unsafe fn copy(transfer: &Transfer) {
    let kernels: &[RowKernel] = match transfer.is_tripled {
        false => &[row::<1>, row::<2>, row::<4>, row::<8>, row::<16>],
        true => &[row::<3>, row::<6>, row::<12>],
    };
    let ([left, top, _], [width, height, _]) = (transfer.corner, transfer.size);
    let (pattern, pitch) = (transfer.pattern, transfer.pitch[0]);
    let has_fours =
        transfer.blocks == Blocks::Transposed && transfer.is_aligned(align_of::<Words>());
    let to_tiles = transfer.direction == Direction::ToTiles;
    let mut x = left;
    while x < left + width {
        let (start, end) = (x, transfer.end_of_group(x));
        let longest = (1 << transfer.run_bits) | x | 1 << (31 - (end - x).leading_zeros());
        let (bits, mut flip) = (longest.trailing_zeros() as u8, 0);
        let mut runs = heapless::Vec::<_, LISTED_RUNS>::new();
        while end - x >= 1 << bits
            && runs.push(if to_tiles { [flip, x - left] } else { [x - left, flip] }).is_ok()
        {
            x += 1 << bits;
            if bits < transfer.run_bits {
                break;
            }
            flip ^= pattern.step(0, bits, x);
        }
        let Some(&one_row) = kernels.get(usize::from(bits)) else { return };
        let has_fours = has_fours && usize::from(bits) == CELL_BITS;
        transfer.for_each_slice(start, 0, |mut row, slab, mut offset| {
            let (column, mut y) = (transfer.along(slab, 0, start), top);
            while y < top + height {
                let is_four = has_fours && y % 4 == 0 && y + 4 <= top + height;
                let (kernel, y_bits, late) =
                    if is_four { (four_rows as RowKernel, 2, CELL) } else { (one_row, 0, 0) };
                let linear = End { start: row.wrapping_add(late), offset: 0, step: pitch };
                let tiled = End {
                    start: transfer.along(column, 1, y).wrapping_add(late),
                    offset,
                    step: CELL,
                };
                let (dst, src) = if to_tiles { (&tiled, &linear) } else { (&linear, &tiled) };
                // SAFETY: the strip's runs of these rows lie in the box, and are as the kernel needs.
                unsafe { kernel(dst, src, &runs) };
                y += 1 << y_bits;
                offset ^= pattern.step(1, y_bits, y);
                row = row.wrapping_add(pitch << y_bits);
            }
        });
    }
}

impl End {
    #[inline(always)]
    fn run(self, flip: u32, unit: usize) -> *mut u8 {
        self.start.wrapping_add((self.offset ^ flip) as usize * unit)
    }
}

/// Each end starts one cell late. Then every word is at a constant distance from a register, which is
/// what lets the compiler use Arm's instructions for several words.
///
/// # Safety
/// The runs are aligned cells, each the first of a tiled line that has four rows.
unsafe fn four_rows(&dst: &End, &src: &End, runs: &[[u32; 2]]) {
    for &[dst_flip, src_flip] in runs {
        let (mut to, mut from) = (dst.run(dst_flip, 1), src.run(src_flip, 1));
        unrolled!(row in 4, step 1, {
            if row > 0 {
                (to, from) = (to.wrapping_add(dst.step), from.wrapping_add(src.step));
            }
            // SAFETY: the caller's promise.
            unsafe { Words::load(from.wrapping_sub(CELL)).store(to.wrapping_sub(CELL)) }
        });
    }
}

/// # Safety
/// The runs have `LEN` bytes.
unsafe fn row<const LEN: usize>(&dst: &End, &src: &End, runs: &[[u32; 2]]) {
    /// Unlike `read_unaligned`, this does not become a call of `memcpy` in a build for size.
    #[repr(C, packed)]
    struct Unaligned<T>(T);

    let unit = if LEN.is_multiple_of(3) { 3 } else { 1 };
    for &[dst_flip, src_flip] in runs {
        let (to, from) = (dst.run(dst_flip, unit), src.run(src_flip, unit));
        macro_rules! copy {
            ($type:ty, $at:expr) => {
                (*to.add($at).cast::<Unaligned<$type>>()).0 =
                    (*from.add($at).cast::<Unaligned<$type>>()).0
            };
        }
        // SAFETY: these are the `LEN` bytes of one of the caller's runs.
        unsafe {
            unrolled!(at in LEN & !3, step 4, { copy!(u32, at) });
            if LEN & 2 != 0 {
                copy!(u16, LEN & !3);
            }
            if LEN & 1 != 0 {
                copy!(u8, LEN & !1);
            }
        }
    }
}
