//! The order in which the blocks of a box are moved.
//!
//! A box is walked along the linear side. Where another order is faster, it is walked in windows of
//! up to 16 blocks, with that order in each.

use super::blocks::unrolled;
use super::vector::{CELL, LINE, Vector};
use super::{Direction, Prefetch, Transfer};
use crate::swizzle::pattern::{LINE_BITS, STREAMED_RUN};
use crate::units::volume;

/// Only x86 has been measured to gain from windows.
const HAS_WINDOWS: bool = cfg!(target_feature = "sse2");
const WINDOW_BITS: usize = 4;
/// A smaller box would not repay the setting up.
const WINDOWS_FROM: u64 = 16 << 10;

/// When each block of a window has its turn. For bytes in the L2 cache, any order without regular
/// steps is a quarter faster, probably as it keeps the stride prefetcher from overshooting rows.
const IRREGULAR: [usize; 16] = [0, 9, 3, 6, 14, 2, 11, 7, 12, 5, 15, 1, 8, 13, 4, 10];

/// Where a copy's bytes are likely to be.
#[derive(Clone, Copy)]
pub(super) enum Pace<'a> {
    /// In the L2 cache.
    Near,
    /// In some cache.
    Cached,
    /// In memory. With the source of the next piece.
    Streamed(&'a Prefetch),
}

/// Calls `visit` with each block's linear address and tiled offset, the direction, and whether to
/// stream. In the cache, where branches would show, the last two are constants at each call.
#[inline(always)]
pub(super) fn for_each_block<V: Vector>(
    transfer: &Transfer,
    block: [u8; 3],
    pace: Pace,
    visit: impl Fn(*mut u8, u32, Direction, bool),
) {
    use Direction::{FromTiles, ToTiles};
    let window = Window::choose(transfer, block, pace);
    let (window, direction) = (window.as_ref(), transfer.direction);
    match pace {
        Pace::Streamed(&(mut ahead)) => {
            let lines = 1 << (usize::from(block[0] + block[1] + block[2]) - LINE_BITS);
            let stream = transfer.destination_alignment().is_multiple_of(CELL);
            walk_windows(
                transfer,
                block,
                window,
                #[inline(always)]
                |at, offset| {
                    ahead.advance::<V>(lines);
                    visit(at, offset, direction, stream);
                },
            );
        }
        _ if direction == ToTiles => walk_windows(
            transfer,
            block,
            window,
            #[inline(always)]
            |at, offset| visit(at, offset, ToTiles, false),
        ),
        _ => walk_windows(
            transfer,
            block,
            window,
            #[inline(always)]
            |at, offset| visit(at, offset, FromTiles, false),
        ),
    }
}

#[inline(always)]
fn walk_windows(
    transfer: &Transfer,
    block: [u8; 3],
    window: Option<&Window>,
    mut visit: impl FnMut(*mut u8, u32),
) {
    let Some(window) = window else { return walk(transfer, block, visit) };
    walk(
        transfer,
        window.shape,
        #[inline(always)]
        |linear, offset| {
            for &(distance, flip) in &window.places[..window.len] {
                visit(linear.wrapping_add(distance), offset ^ flip);
            }
        },
    );
}

#[inline(always)]
fn walk(
    transfer: &Transfer,
    [x_bits, y_bits, z_bits]: [u8; 3],
    mut visit: impl FnMut(*mut u8, u32),
) {
    let ([left, top, _], [width, height, _]) = (transfer.corner, transfer.size);
    let (pattern, row_step) = (transfer.pattern, transfer.pitch[0].wrapping_shl(y_bits.into()));
    transfer.for_each_slice(
        left,
        z_bits,
        #[inline(always)]
        |mut row, mut row_offset| {
            let mut y = top;
            while y < top + height {
                let (mut linear, mut offset, mut x) = (row, row_offset, left);
                while x < left + width {
                    visit(linear, offset);
                    x += 1 << x_bits;
                    offset ^= pattern.step(0, x_bits, x);
                    linear = linear.wrapping_add(1 << x_bits);
                }
                y += 1 << y_bits;
                row_offset ^= pattern.step(1, y_bits, y);
                row = row.wrapping_add(row_step);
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
            // Memory wants adjacent lines soon after each other, which walking along a band does not
            // give. Lines that blocks share have to be finished sooner still, so they go in order.
            Pace::Streamed(_) if transfer.direction == Direction::ToTiles => {
                let has_whole_lines = transfer.destination_alignment().is_multiple_of(LINE);
                let is_band = transfer.size[0] > 1 << transfer.pattern.tile_bits[0];
                (is_band || !has_whole_lines)
                    .then(|| Self::new(transfer, block, STREAMED_RUN, has_whole_lines))
            }
            _ => None,
        }
    }

    /// It grows first by the bits that stay within `run` bytes of the tiles, and then along the
    /// linear side. Only a full window can be irregular.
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

    /// Doubles along an axis, while the box is whole windows and the flip is below `limit`.
    #[inline(always)]
    fn grow(&mut self, transfer: &Transfer, axis: usize, limit: u32, steps: &mut [(usize, u32)]) {
        let (bits, edges) = (&mut self.shape[axis], transfer.corner[axis] | transfer.size[axis]);
        while let Some(step) = steps.get_mut(self.len.ilog2() as usize)
            && edges >> *bits & 1 == 0
            && let flip = transfer.pattern.column(axis, (*bits).into())
            && flip < limit
        {
            *step = (transfer.stride(axis) << *bits, flip);
            (*bits, self.len) = (*bits + 1, self.len * 2);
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
