//! The kernel for blocks that are not transposes: Morton order, MSAA, block linear, Arm's order.
//!
//! A 16-byte cell of tiles draws on `N` cells of rows, and those fill `N` cells of tiles between
//! them. Such a *set* is moved in registers:
//!
//! ```text
//! load N cells, and shuffle the bytes of each so that those which stay together are adjacent
//! log2(N) times: interleave the bytes of the first N/2 cells with those of the last N/2
//! shuffle the bytes of each cell into their final order, and store it
//! ```
//!
//! Take 4x4 tiles of 2-byte texels, `x0 x1 x2 y0 y1`. A cell of tiles is 4 texels of 2 rows, so N
//! is 2. With a letter for each texel of two rows:
//!
//! ```text
//! rows   ABCDEFGH  abcdefgh
//! tiles  ABCDabcd  EFGHefgh
//! ```
//!
//! In terms of coordinate bits: `x0 x1 x2` *stay* within a cell, `x3` *leaves* it, and `y0`
//! *arrives*. A byte's number within the set is `[arriving, leaving, staying]` after the first
//! shuffle, and each round of interleaving rotates that number by a bit, until it is
//! `[leaving, staying, arriving]`. So the leaving bits now pick the cell.
//!
//! Four sets are moved at once, in the lanes of the vectors, and are chosen so that together they
//! write whole cache lines. At the edges of a box the same code moves one set at a time.
#![allow(dead_code, reason = "small targets have no vector that shuffles")]

use heapless::Vec;

use super::vector::{CELL, LINE, Shuffle, put};
use super::walk::{Pace, walk};
use super::{Direction, Transfer};
use crate::swizzle::pattern::{CELL_BITS, MAX_BLOCK_BITS, STREAMED_RUN};

/// A block is enlarged, where the box allows, until this many bits are left to tell its sets apart.
const WANTED_FREE_BITS: usize = 5;

/// `XORED[c][i]` is `i ^ c`: the shuffle that flips the bits `c` of each byte's place in its cell.
static XORED: [[u8; CELL]; CELL] = {
    let (mut table, mut at) = ([[0; CELL]; CELL], 0);
    while at < CELL * CELL {
        table[at / CELL][at % CELL] = ((at / CELL) ^ (at % CELL)) as u8;
        at += 1;
    }
    table
};

/// Moves `SETS` sets at a time: 4 for whole lines, or 1 for single cells.
///
/// # Safety
/// The transfer's blocks are `Shuffled`. The box is whole blocks, or whole cell blocks if `SETS`
/// is 1. `V` can run, and has at most `SETS` lanes.
#[inline(always)]
pub(super) unsafe fn shuffle<V: Shuffle, const SETS: usize>(transfer: &Transfer, pace: Pace) {
    let plan = &Plan::new(transfer, SETS, V::LANES);
    macro_rules! with_set_size {
        ($($size:literal)*) => {
            match (plan.set_size, transfer.direction) {
                $(
                    ($size, Direction::ToTiles) => plan.run::<V, SETS, $size, true>(transfer, pace),
                    ($size, Direction::FromTiles) => plan.run::<V, SETS, $size, false>(transfer, pace),
                )*
                _ => {}
            }
        };
    }
    // SAFETY: passes on the caller's promises.
    unsafe { with_set_size!(1 2 4 8 16) }
}

/// How far a coordinate bit, or several, moves a byte.
#[derive(Clone, Copy, Default)]
struct Shift {
    /// Added to the linear address.
    distance: usize,
    /// XORed into the offset in the tiles.
    flip: u32,
}

/// A coordinate bit of the block.
#[derive(Clone, Copy)]
struct Bit {
    shift: Shift,
    /// Sorts bits by how far they move a byte on the linear side, whatever the pitch.
    linear_rank: u32,
}

impl Bit {
    fn new(transfer: &Transfer, axis: usize, bit: u8) -> Self {
        let flip = transfer.pattern.column(axis, bit.into());
        let shift = Shift { distance: transfer.stride(axis).wrapping_shl(bit.into()), flip };
        Self { shift, linear_rank: axis as u32 * 32 + u32::from(bit) }
    }
}

/// Where the cells of a block are, and how their bytes are shuffled.
struct Plan {
    block: [u8; 3],
    set_size: usize,
    /// The cells that are moved at once, from the first: by place in the set, then by set.
    linear_cells: [usize; CELL * 4],
    tiled_cells: [u32; CELL * 4],
    /// Where in a block such moves start, in the order of the destination.
    starts: Vec<Shift, { 1 << (MAX_BLOCK_BITS - CELL_BITS) }>,
    /// The shuffles of a cell, before the interleaving and after it.
    before: [u8; CELL],
    after: [u8; CELL],
    /// Whether the lanes of a vector are adjacent in memory, on each side.
    linear_is_adjacent: bool,
    tiled_is_adjacent: bool,
    /// Whether the place of a byte in its tiled cell also depends on which cell that is.
    has_flipped_cells: bool,
}

impl Plan {
    #[inline(never)]
    fn new(transfer: &Transfer, sets: usize, lanes: usize) -> Self {
        let (pattern, to_tiles) = (transfer.pattern, transfer.direction == Direction::ToTiles);
        let mut block = if sets == 1 { pattern.cell_block } else { pattern.block };
        // Bits within a cell: on both sides, only in rows, only in tiles, or on neither side.
        let [mut staying, mut in_rows, mut in_tiles] =
            [const { Vec::<Shift, CELL_BITS>::new() }; 3];
        let mut free = Vec::<Bit, MAX_BLOCK_BITS>::new();
        for (axis, bits) in block.into_iter().enumerate() {
            for bit in (0..bits).map(|bit| Bit::new(transfer, axis, bit)) {
                match (bit.linear_rank < CELL_BITS as u32, bit.shift.flip < CELL as u32) {
                    (true, true) => staying.extend([bit.shift]),
                    (true, false) => in_rows.extend([bit.shift]),
                    (false, true) => in_tiles.extend([bit.shift]),
                    (false, false) => free.extend([bit]),
                }
            }
        }
        // First the bits that make the tiled side's runs longer, and then along the linear side.
        for (axis, limit) in [(1, STREAMED_RUN), (2, STREAMED_RUN), (0, u32::MAX), (1, u32::MAX)] {
            while free.len() < WANTED_FREE_BITS && transfer.can_double(block, axis, limit) {
                free.extend([Bit::new(transfer, axis, block[axis])]);
                block[axis] += 1;
            }
        }
        free.sort_unstable_by_key(|bit| if to_tiles { bit.shift.flip } else { bit.linear_rank });

        // Sets that share a vector share its shuffle. If too few do, the same set is moved twice.
        let mut set_bits = [Shift::default(); 2];
        for set_bit in &mut set_bits[..sets.ilog2() as usize] {
            let found = free.iter().position(|bit| bit.shift.flip.is_multiple_of(CELL as u32));
            *set_bit = found.map_or(*set_bit, |at| free.remove(at).shift);
        }
        let are_adjacent = |step: fn(&Shift) -> usize| {
            set_bits
                .iter()
                .take(lanes.ilog2() as usize)
                .map(step)
                .eq([CELL, 2 * CELL].into_iter().take(lanes.ilog2() as usize))
        };
        let varying = usize::from(pattern.shared_line_bits) | (transfer.flip as usize % LINE);

        let mut plan = Self {
            block,
            set_size: 1 << in_rows.len(),
            linear_cells: [0; _],
            tiled_cells: [0; _],
            starts: Vec::from_iter([Shift::default()]),
            before: [0; _],
            after: [0; _],
            linear_is_adjacent: are_adjacent(|shift| shift.distance),
            tiled_is_adjacent: are_adjacent(|shift| shift.flip as usize)
                && (varying / CELL).is_multiple_of(lanes),
            has_flipped_cells: !varying.is_multiple_of(CELL),
        };
        let distances = set_bits.iter().chain(&in_tiles).map(|shift| shift.distance);
        fill(&mut plan.linear_cells, distances, usize::wrapping_add);
        let flips = set_bits.iter().chain(&in_rows).map(|shift| shift.flip);
        fill(&mut plan.tiled_cells, flips, |a, b| a ^ b);
        for Bit { shift, .. } in free {
            for at in 0..plan.starts.len() {
                let Shift { distance, flip } = plan.starts[at];
                let distance = distance.wrapping_add(shift.distance);
                plan.starts.extend([Shift { distance, flip: flip ^ shift.flip }]);
            }
        }

        let (leaving, arriving) =
            if to_tiles { (&in_rows, &in_tiles) } else { (&in_tiles, &in_rows) };
        let place = |is_tiled: bool| {
            move |shift: &Shift| if is_tiled { shift.flip as u8 } else { shift.distance as u8 }
        };
        fill(&mut plan.before, staying.iter().chain(leaving).map(place(!to_tiles)), |a, b| a ^ b);
        let mut places = [0; CELL];
        fill(&mut places, arriving.iter().chain(&staying).map(place(to_tiles)), |a, b| a ^ b);
        for (at, place) in places.into_iter().enumerate() {
            plan.after[usize::from(place) % CELL] = at as u8;
        }
        plan
    }

    #[inline(always)]
    unsafe fn run<V: Shuffle, const SETS: usize, const N: usize, const TO_TILES: bool>(
        &self,
        transfer: &Transfer,
        pace: Pace,
    ) {
        let mut ahead = if let Pace::Streamed(ahead) = pace { Some(*ahead) } else { None };
        let stream = ahead.is_some() && transfer.destination_alignment().is_multiple_of(CELL);
        let keeps_cells = N == 1 && usize::from(transfer.run_bits) == CELL_BITS;
        // Each loop is compiled for its own case, as a branch would cost as much as moving a cell.
        macro_rules! walk {
            (|$linear:ident, $tiled:ident, $offset:ident| $body:expr) => {
                walk(
                    transfer,
                    self.block,
                    #[inline(always)]
                    |linear, $tiled, offset| {
                        for start in &self.starts {
                            let ($linear, $offset) =
                                (linear.wrapping_add(start.distance), offset ^ start.flip);
                            // SAFETY: the sets lie in the block, which lies in the box.
                            unsafe { $body }
                        }
                    },
                )
            };
        }
        if SETS > 1
            && let Some(ahead) = &mut ahead
        {
            walk!(|linear, tiled, offset| {
                ahead.advance::<V>(N);
                self.move_sets::<V, SETS, N, TO_TILES>(linear, tiled, offset, keeps_cells, stream)
            });
        } else if keeps_cells {
            walk!(|linear, tiled, offset| self
                .move_sets::<V, SETS, N, TO_TILES>(linear, tiled, offset, true, false));
        } else {
            walk!(|linear, tiled, offset| self
                .move_sets::<V, SETS, N, TO_TILES>(linear, tiled, offset, false, false));
        }
    }

    /// Moves the sets that start at `linear`, and at `offset` from `tiled`.
    #[inline(always)]
    unsafe fn move_sets<V: Shuffle, const SETS: usize, const N: usize, const TO_TILES: bool>(
        &self,
        linear: *mut u8,
        tiled: *mut u8,
        offset: u32,
        keeps_cells: bool,
        stream: bool,
    ) {
        let first_cell = if keeps_cells { offset } else { offset & !(CELL as u32 - 1) };
        // Where a lane of a vector lies, in tiles or in rows.
        let address = |in_tiles: bool, cell: usize, vector: usize, lane: usize| {
            let at = 4 * cell + vector * V::LANES + lane;
            match in_tiles {
                true => tiled.wrapping_add((first_cell ^ self.tiled_cells[at]) as usize),
                false => linear.wrapping_add(self.linear_cells[at]),
            }
        };
        let is_adjacent = |in_tiles: bool| {
            V::LANES == 1 || if in_tiles { self.tiled_is_adjacent } else { self.linear_is_adjacent }
        };
        macro_rules! for_each_vector {
            (|$cell:ident, $vector:ident| $body:expr) => {
                for $cell in 0..N {
                    for $vector in 0..SETS / V::LANES {
                        $body;
                    }
                }
            };
        }

        // SAFETY: the addresses are those of the caller's cells, and the shuffles are 16 bytes long.
        unsafe {
            let (mut before, mut after) = (V::repeat(&self.before), V::repeat(&self.after));
            if !keeps_cells && self.has_flipped_cells {
                let flipped = V::repeat(&XORED[offset as usize % CELL]);
                match TO_TILES {
                    true => after = after.shuffle(flipped),
                    false => before = flipped.shuffle(before),
                }
            }

            let mut vectors = [[before; N]; SETS];
            if is_adjacent(!TO_TILES) {
                for_each_vector!(
                    |cell, at| vectors[at][cell] = V::load(address(!TO_TILES, cell, at, 0))
                );
            } else {
                for_each_vector!(|cell, at| {
                    vectors[at][cell] = V::gather(|lane| address(!TO_TILES, cell, at, lane))
                });
            }
            if !keeps_cells {
                for set in &mut vectors[..SETS / V::LANES] {
                    rearrange(set, before, after);
                }
            }
            if is_adjacent(TO_TILES) {
                for_each_vector!(|cell, at| put(
                    vectors[at][cell],
                    address(TO_TILES, cell, at, 0),
                    stream
                ));
            } else {
                for_each_vector!(|cell, at| {
                    vectors[at][cell].scatter(|lane| address(TO_TILES, cell, at, lane), stream)
                });
            }
        }
    }
}

/// Turns the source cells of a set into its destination cells.
#[inline(always)]
unsafe fn rearrange<V: Shuffle, const N: usize>(set: &mut [V; N], before: V, after: V) {
    // SAFETY: the caller promises that `V` can run.
    unsafe {
        for cell in &mut *set {
            *cell = cell.shuffle(before);
        }
        for _ in 0..N.ilog2() {
            let old = *set;
            for pair in 0..N / 2 {
                [set[2 * pair], set[2 * pair + 1]] = old[pair].interleave(old[N / 2 + pair]);
            }
        }
        for cell in set {
            *cell = cell.shuffle(after);
        }
    }
}

/// Lists every combination of `steps`, in counting order, after `table[0]`.
#[inline(always)]
fn fill<T: Copy>(table: &mut [T], steps: impl Iterator<Item = T>, combine: impl Fn(T, T) -> T) {
    for (bit, step) in steps.enumerate() {
        for index in 0..1 << bit {
            table[1 << bit | index] = combine(table[index], step);
        }
    }
}
