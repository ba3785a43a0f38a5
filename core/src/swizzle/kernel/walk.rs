//! The order in which the blocks of a box are moved.
//!
//! A box is walked in windows of up to 16 blocks, along the linear side. The order within a window
//! depends on where the time goes: to the cache, or to memory.

use super::vector::{CELL, Vector};
use super::{Direction, Prefetch, Transfer};
use crate::layout::volume;
use crate::swizzle::pattern::{LINE_BITS, STREAMED_RUN};

/// Only x86 has been measured to gain from windows. Elsewhere each is one block, and takes no code.
const WINDOW_BITS: usize = if cfg!(target_feature = "sse2") { 4 } else { 0 };
/// A smaller box would not repay the setting up.
const WINDOWS_FROM: u64 = 16 << 10;

/// When each block of a window has its turn in the cache. Rows and tiles are short, so a stride
/// prefetcher that sees regular steps runs past their ends, and wastes a quarter of the L2's
/// bandwidth. Any order without such steps keeps it quiet.
const IRREGULAR: [usize; 16] = [0, 9, 3, 6, 14, 2, 11, 7, 12, 5, 15, 1, 8, 13, 4, 10];

/// Calls `visit` with each block's linear address and tiled offset, the direction, and whether to
/// stream. In the cache, where branches would show, the last two are constants at each call.
#[inline(always)]
pub(super) fn for_each_block<V: Vector>(
    transfer: &Transfer,
    block: [u8; 3],
    ahead: Option<&Prefetch>,
    visit: impl Fn(*mut u8, u32, Direction, bool),
) {
    use Direction::{FromTiles, ToTiles};
    let stream = transfer.destination_alignment().is_multiple_of(CELL);
    let window = &Window::new(
        transfer,
        block,
        match ahead {
            None => Order::Irregular,
            // Plain stores to memory have to read each line first, and need the prefetcher for that.
            Some(_) if !stream => Order::Linear,
            Some(_) if transfer.direction == ToTiles => Order::IrregularInTiles,
            Some(_) => Order::Irregular,
        },
    );
    match (transfer.direction, ahead) {
        (ToTiles, None) => window.walk(
            transfer,
            #[inline(always)]
            |at, offset| visit(at, offset, ToTiles, false),
        ),
        (FromTiles, None) => window.walk(
            transfer,
            #[inline(always)]
            |at, offset| visit(at, offset, FromTiles, false),
        ),
        (direction, Some(&(mut ahead))) => {
            let lines = 1 << (usize::from(block[0] + block[1] + block[2]) - LINE_BITS);
            window.walk(
                transfer,
                #[inline(always)]
                |at, offset| {
                    ahead.advance::<V>(lines);
                    visit(at, offset, direction, stream);
                },
            );
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Linear,
    Irregular,
    /// With windows of blocks that are close in the tiles, as memory takes adjacent lines fastest.
    IrregularInTiles,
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
    fn new(transfer: &Transfer, block: [u8; 3], order: Order) -> Self {
        let mut window = Self { shape: block, places: [(0, 0); _], len: 1 };
        if WINDOW_BITS == 0 || volume(transfer.size) < WINDOWS_FROM {
            return window;
        }

        let mut steps = [(0, 0); WINDOW_BITS];
        if order == Order::IrregularInTiles {
            window.grow(transfer, STREAMED_RUN, &mut steps);
        }
        window.grow(transfer, u32::MAX, &mut steps);
        if order == Order::Linear || window.len < IRREGULAR.len() {
            window.fill(&steps, |index| index);
        } else {
            window.fill(&steps, |index| IRREGULAR[index]);
        }
        window
    }

    /// Doubles along each axis in turn, while the box is whole windows and the flip below `limit`.
    #[inline(always)]
    fn grow(&mut self, transfer: &Transfer, limit: u32, steps: &mut [(usize, u32)]) {
        for (axis, bits) in self.shape.iter_mut().enumerate() {
            let edges = transfer.corner[axis] | transfer.size[axis];
            while let Some(step) = steps.get_mut(self.len.ilog2() as usize)
                && edges >> *bits & 1 == 0
                && let flip = transfer.pattern.column(axis, (*bits).into())
                && flip < limit
            {
                *step = (transfer.stride(axis) << *bits, flip);
                (*bits, self.len) = (*bits + 1, self.len * 2);
            }
        }
    }

    #[inline(always)]
    fn fill(&mut self, steps: &[(usize, u32)], turn: impl Fn(usize) -> usize) {
        for index in 1..self.places.len() {
            let rest = self.places[turn(index & (index - 1))];
            let step = steps[index.trailing_zeros() as usize];
            self.places[turn(index)] = (rest.0 + step.0, rest.1 ^ step.1);
        }
    }

    #[inline(always)]
    fn walk(&self, transfer: &Transfer, mut visit: impl FnMut(*mut u8, u32)) {
        let ([left, top, _], [width, height, _]) = (transfer.corner, transfer.size);
        let (pattern, [x_bits, y_bits, z_bits]) = (transfer.pattern, self.shape);
        transfer.for_each_slice(
            left,
            z_bits,
            #[inline(always)]
            |mut row, mut row_offset| {
                let mut y = top;
                while y < top + height {
                    let (mut linear, mut offset, mut x) = (row, row_offset, left);
                    while x < left + width {
                        if WINDOW_BITS == 0 {
                            visit(linear, offset);
                        } else {
                            for &(distance, flip) in &self.places[..self.len] {
                                visit(linear.wrapping_add(distance), offset ^ flip);
                            }
                        }
                        x += 1 << x_bits;
                        offset ^= pattern.step(0, x_bits, x);
                        linear = linear.wrapping_add(1 << x_bits);
                    }
                    y += 1 << y_bits;
                    row_offset ^= pattern.step(1, y_bits, y);
                    row = row.wrapping_add(transfer.pitch[0].wrapping_shl(y_bits.into()));
                }
            },
        );
    }
}
