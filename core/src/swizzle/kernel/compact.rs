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

/// Moves the runs of one row: from the linear address, and from a group and an offset in it.
type RowKernel = unsafe fn(*mut u8, *mut u8, u32, &Strip);

struct Strip<'a> {
    to_tiles: bool,
    pitch: usize,
    /// How each run differs in offset from the first.
    flips: &'a [u32],
}

/// # Safety
/// The caller may use the transfer's bytes.
pub(super) unsafe fn copy(transfer: &Transfer) {
    let (unit, kernels): (usize, &[RowKernel]) = match transfer.is_tripled {
        false => (1, &[row::<1>, row::<2>, row::<4>, row::<8>, row::<16>]),
        true => (3, &[row::<3>, row::<6>, row::<12>]),
    };
    let ([left, top, _], [width, height, _]) = (transfer.corner, transfer.size);
    let (pattern, pitch) = (transfer.pattern, transfer.pitch[0]);
    let has_fours =
        transfer.blocks == Blocks::Transposed && transfer.is_aligned(align_of::<Words>());
    let mut x = left;
    while x < left + width {
        let (start, end) = (x, transfer.end_of_group(x));
        let longest = (1 << transfer.run_bits) | x | 1 << (31 - (end - x).leading_zeros());
        let (bits, mut flip) = (longest.trailing_zeros() as u8, 0);
        let mut flips = heapless::Vec::<u32, LISTED_RUNS>::new();
        while end - x >= 1 << bits && flips.push(flip).is_ok() {
            x += 1 << bits;
            if bits < transfer.run_bits {
                break;
            }
            flip ^= pattern.step(0, bits, x);
        }
        let Some(&one_row) = kernels.get(usize::from(bits)) else { return };
        let strip =
            &Strip { to_tiles: transfer.direction == Direction::ToTiles, pitch, flips: &flips };
        transfer.for_each_slice(start, 0, |row, slab, mut offset| {
            let mut linear = row.wrapping_add((start - left) as usize * unit);
            let (column, mut y) = (transfer.along(slab, 0, start), top);
            while y < top + height {
                let is_four = has_fours
                    && usize::from(bits) == CELL_BITS
                    && y % 4 == 0
                    && y + 4 <= top + height;
                let (kernel, y_bits) =
                    if is_four { (four_rows as RowKernel, 2) } else { (one_row, 0) };
                // SAFETY: the strip's runs of these rows lie in the box, and are as the kernel needs.
                unsafe { kernel(linear, transfer.along(column, 1, y), offset, strip) };
                y += 1 << y_bits;
                offset ^= pattern.step(1, y_bits, y);
                linear = linear.wrapping_add(pitch << y_bits);
            }
        });
    }
}

/// # Safety
/// The runs are aligned cells, each the first of a tiled line that has four rows.
unsafe fn four_rows(mut linear: *mut u8, group: *mut u8, offset: u32, strip: &Strip) {
    let (dst_step, src_step) =
        if strip.to_tiles { (CELL, strip.pitch) } else { (strip.pitch, CELL) };
    for flip in strip.flips {
        let tiled = group.wrapping_add((offset ^ flip) as usize);
        let (dst, src) = if strip.to_tiles { (tiled, linear) } else { (linear, tiled) };
        // SAFETY: the caller's promise.
        unsafe {
            unrolled!(y in 4, step 1, { Words::load(src.add(y * src_step)).store(dst.add(y * dst_step)) });
        }
        linear = linear.wrapping_add(CELL);
    }
}

/// # Safety
/// The runs have `LEN` bytes.
unsafe fn row<const LEN: usize>(mut linear: *mut u8, group: *mut u8, offset: u32, strip: &Strip) {
    /// Unlike `read_unaligned`, this does not become a call of `memcpy` in a build for size.
    #[repr(C, packed)]
    struct Unaligned<T>(T);

    let (unit, to_tiles) = (if LEN.is_multiple_of(3) { 3 } else { 1 }, strip.to_tiles);
    for flip in strip.flips {
        let tiled = group.wrapping_add((offset ^ flip) as usize * unit);
        let (dst, src) = if to_tiles { (tiled, linear) } else { (linear, tiled) };
        macro_rules! copy {
            ($type:ty, $at:expr) => {
                (*dst.add($at).cast::<Unaligned<$type>>()).0 =
                    (*src.add($at).cast::<Unaligned<$type>>()).0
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
        linear = linear.wrapping_add(LEN);
    }
}
