//! The order in which the blocks of a box are moved.
//!
//! A box is walked along the linear side: across, then down, then deep. The offset in the tiles is
//! not worked out afresh for each block, but updated by one XOR. Going from x = 192 to 256 in steps
//! of 64 flips x6, x7 and x8, and the pattern has the XOR of those three columns ready.
//!
//! Where another order is faster, the box is walked in *windows* of up to 16 blocks, with that order
//! in each.

use super::vector::{CELL, LINE, Vector, unrolled};
use super::{Direction, Prefetch, Transfer};
use crate::swizzle::pattern::{LINE_BITS, STREAMED_RUN};
use crate::units::volume;

/// Only x86 has been measured to gain from windows.
const HAS_WINDOWS: bool = cfg!(target_feature = "sse2");
const WINDOW_BITS: usize = 4;
/// A smaller box would not repay the setting up.
const WINDOWS_FROM: u64 = 16 << 10;

/// The turn of each block of a window, for a copy that is in the L2 cache. Any order without regular
/// steps measures a quarter faster, probably as the CPU then does not prefetch past the ends of rows.
const IRREGULAR: [usize; 16] = [0, 9, 3, 6, 14, 2, 11, 7, 12, 5, 15, 1, 8, 13, 4, 10];

/// Rows that are not aligned for streaming stores have to be read before they are written. A large
/// copy asks for them this many rows early.
pub(super) const ROWS_AHEAD: usize = 8;

/// Where a copy's bytes are likely to be.
#[derive(Clone, Copy)]
pub(super) enum Pace<'a> {
    /// In the L2 cache.
    Near,
    /// In some cache.
    Cached,
    /// In memory. With the source of the next move.
    Streamed(&'a Prefetch),
}

/// Calls `visit` with each block's linear address, its group and its offset in that, the direction,
/// and whether to stream. For a copy in the cache, the last two are compile-time constants.
#[inline(always)]
pub(super) fn for_each_block<V: Vector>(
    transfer: &Transfer,
    block: [u8; 3],
    pace: Pace,
    visit: impl Fn(*mut u8, *mut u8, u32, Direction, bool),
) {
    use Direction::{FromTiles, ToTiles};
    let window = Window::choose(transfer, block, pace);
    let (window, direction) = (window.as_ref(), transfer.direction);
    match pace {
        Pace::Streamed(&(mut ahead)) => {
            let lines = 1 << (usize::from(block[0] + block[1] + block[2]) - LINE_BITS);
            let stream = transfer.destination_alignment().is_multiple_of(CELL);
            let (pitch, writes_cold_rows) = (transfer.pitch[0], !stream && direction == FromTiles);
            walk_windows(
                transfer,
                block,
                window,
                #[inline(always)]
                |at, group, offset| {
                    ahead.advance::<V>(lines);
                    if writes_cold_rows {
                        unrolled!(row in 4, step 1, { V::prefetch(at.addr().wrapping_add(pitch.wrapping_mul(ROWS_AHEAD + row))) });
                    }
                    visit(at, group, offset, direction, stream);
                },
            );
        }
        _ if direction == ToTiles => walk_windows(
            transfer,
            block,
            window,
            #[inline(always)]
            |at, group, offset| visit(at, group, offset, ToTiles, false),
        ),
        _ => walk_windows(
            transfer,
            block,
            window,
            #[inline(always)]
            |at, group, offset| visit(at, group, offset, FromTiles, false),
        ),
    }
}

#[inline(always)]
fn walk_windows(
    transfer: &Transfer,
    block: [u8; 3],
    window: Option<&Window>,
    mut visit: impl FnMut(*mut u8, *mut u8, u32),
) {
    let Some(window) = window else { return walk(transfer, block, visit) };
    walk(
        transfer,
        window.shape,
        #[inline(always)]
        |linear, group, offset| {
            for &(distance, flip) in &window.places[..window.len] {
                visit(linear.wrapping_add(distance), group, offset ^ flip);
            }
        },
    );
}

/// Calls `visit` with each block's linear address, its group and its offset in that.
#[inline(always)]
fn walk(transfer: &Transfer, block: [u8; 3], mut visit: impl FnMut(*mut u8, *mut u8, u32)) {
    let (left, right, x_bits) =
        (transfer.corner[0], transfer.corner[0] + transfer.size[0], block[0]);
    let (pattern, first_group, first_end) =
        (transfer.pattern, transfer.distance(0, left), transfer.end_of_group(left));
    transfer.for_each_row(
        left,
        block,
        #[inline(always)]
        |mut linear, groups, mut offset| {
            let (mut x, mut group, mut end) = (left, groups.wrapping_add(first_group), first_end);
            loop {
                visit(linear, group, offset);
                x += 1 << x_bits;
                if x == right {
                    break;
                }
                offset ^= pattern.step(0, x_bits, x);
                linear = linear.wrapping_add(1 << x_bits);
                if x == end {
                    (group, end) = (transfer.along(groups, 0, x), transfer.end_of_group(x));
                    offset &= transfer.offset_mask;
                }
            }
        },
    );
}

struct Window {
    /// In bits, as a block's is.
    shape: [u8; 3],
    /// Of each block from the first: its distance on the linear side, and its flip in the tiles.
    places: [(usize, u32); 1 << WINDOW_BITS],
    len: usize,
}

impl Window {
    #[inline(always)]
    fn choose(transfer: &Transfer, block: [u8; 3], pace: Pace) -> Option<Self> {
        match pace {
            _ if !HAS_WINDOWS || volume(transfer.size) < WINDOWS_FROM => None,
            Pace::Near => Some(Self::new(transfer, block, 0, true)),
            // Memory is fastest when adjacent lines are written soon after each other, and walking
            // along a band of tiles does not do that. If the destination is not aligned to lines,
            // two blocks share each line, so they go in address order to finish it quickly.
            Pace::Streamed(_) if transfer.direction == Direction::ToTiles => {
                let has_whole_lines = transfer.destination_alignment().is_multiple_of(LINE);
                let is_band = transfer.size[0] > 1 << transfer.pattern.tile_bits[0];
                (is_band || !has_whole_lines)
                    .then(|| Self::new(transfer, block, STREAMED_RUN, has_whole_lines))
            }
            _ => None,
        }
    }

    /// A window grows first by the coordinate bits that move a block less than `run` bytes in the
    /// tiles, and then along the linear side. Only a full window can be irregular.
    #[inline(always)]
    fn new(transfer: &Transfer, block: [u8; 3], run: u32, is_irregular: bool) -> Self {
        let mut window = Self { shape: block, places: [(0, 0); _], len: 1 };
        let mut steps = [(0, 0); WINDOW_BITS];
        unrolled!(axis in 3, step 1, { window.grow(transfer, axis, run, &mut steps) });
        unrolled!(axis in 3, step 1, { window.grow(transfer, axis, u32::MAX, &mut steps) });
        if is_irregular && window.len == IRREGULAR.len() {
            window.fill(&steps, |index| IRREGULAR[index]);
        } else {
            window.fill(&steps, |index| index);
        }
        window
    }

    /// Doubles along an axis for as long as it can, and notes each doubling in `steps`.
    #[inline(always)]
    fn grow(&mut self, transfer: &Transfer, axis: usize, limit: u32, steps: &mut [(usize, u32)]) {
        while let Some(step) = steps.get_mut(self.len.ilog2() as usize)
            && transfer.can_double(self.shape, axis, limit)
        {
            let bit = self.shape[axis];
            *step = (transfer.stride(axis) << bit, transfer.pattern.column(axis, bit.into()));
            (self.shape[axis], self.len) = (bit + 1, self.len * 2);
        }
    }

    /// Lists every sum of `steps`, each at its `turn`.
    #[inline(always)]
    fn fill(&mut self, steps: &[(usize, u32)], turn: impl Fn(usize) -> usize) {
        for index in 1..self.places.len() {
            let rest = self.places[turn(index & (index - 1))];
            let step = steps[index.trailing_zeros() as usize];
            self.places[turn(index)] = (rest.0 + step.0, rest.1 ^ step.1);
        }
    }
}
