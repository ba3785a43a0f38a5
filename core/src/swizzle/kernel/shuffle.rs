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
//! A *batch* of sets is moved at once: four in the lanes of the vectors, and as many such fours as
//! make 256 bytes. They are chosen so that together they write whole cache lines. At the edges of a
//! box the same code moves one set at a time.
#![allow(dead_code, reason = "small targets have no vector that shuffles")]

use heapless::Vec;

use super::vector::{CELL, LINE, Shuffle, unrolled};
use super::walk::{Pace, ROWS_AHEAD};
use super::{Direction, Transfer};
use crate::swizzle::pattern::{BATCH_BITS, CELL_BITS, MAX_BLOCK_BITS, STREAMED_RUN};

/// How many batches of a row of blocks are listed at a time. A block has no more than this.
const LISTED_BATCHES: usize = 1 << (MAX_BLOCK_BITS - CELL_BITS);
/// A batch has at most 2^6 cells: four sets of 16.
const MAX_CELL_BITS: usize = 2 + CELL_BITS;

/// `XORED[c][i]` is `i ^ c`: the shuffle that flips the bits `c` of each byte's place in its cell.
static XORED: [[u8; CELL]; CELL] = {
    let (mut table, mut at) = ([[0; CELL]; CELL], 0);
    while at < CELL * CELL {
        table[at / CELL][at % CELL] = ((at / CELL) ^ (at % CELL)) as u8;
        at += 1;
    }
    table
};

/// `SETS` is 4 for batches of whole lines, or 1 for single sets.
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

/// Batches, each with the distance of its group from the first in the row.
type Strip = Vec<(Shift, usize), LISTED_BATCHES>;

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
    /// What each bit of a cell's number in its batch does: two bits for the lanes, those that pick
    /// a cell of a set, and then the rest. On the tiled side they are XORed, and not added.
    linear_steps: [usize; MAX_CELL_BITS],
    tiled_steps: [usize; MAX_CELL_BITS],
    /// Where in a block the batches start, in the order of the destination.
    batches: Vec<Shift, LISTED_BATCHES>,
    /// The shuffles of a cell, before the interleaving and after it.
    before: [u8; CELL],
    after: [u8; CELL],
    /// Whether the lanes of a vector are adjacent in memory, on each side.
    linear_is_adjacent: bool,
    tiled_is_adjacent: bool,
    /// Whether the place of a byte in its tiled cell also depends on which cell that is.
    has_flipped_cells: bool,
    /// Whether cells move whole, with no shuffle.
    keeps_cells: bool,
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
        // Memory likes long runs, so a block takes in the rows and slices that lie close to it.
        for axis in [1, 2] {
            while block.iter().sum::<u8>() < MAX_BLOCK_BITS as u8
                && transfer.can_double(block, axis, STREAMED_RUN)
            {
                free.extend([Bit::new(transfer, axis, block[axis])]);
                block[axis] += 1;
            }
        }
        free.sort_unstable_by_key(|bit| if to_tiles { bit.shift.flip } else { bit.linear_rank });

        // The sets of a batch share their shuffles. If too few can, some are moved twice.
        let mut set_bits = [Shift::default(); BATCH_BITS - CELL_BITS];
        let count = if sets == 1 { 0 } else { (set_bits.len() - in_rows.len()).max(2) };
        for set_bit in &mut set_bits[..count] {
            let found = free.iter().position(|bit| bit.shift.flip.is_multiple_of(CELL as u32));
            *set_bit = found.map_or(*set_bit, |at| free.remove(at).shift);
        }
        let (lane_bits, outer_bits) = set_bits[..count.max(2)].split_at(2);
        let are_adjacent = |step: fn(&Shift) -> usize| {
            (0..lanes.ilog2() as usize).all(|bit| step(&lane_bits[bit]) == CELL << bit)
        };
        let varying = usize::from(pattern.shared_line_bits) | (transfer.flip as usize % LINE);

        let mut plan = Self {
            block,
            set_size: 1 << in_rows.len(),
            linear_steps: [0; _],
            tiled_steps: [0; _],
            batches: Vec::from_iter([Shift::default()]),
            before: [0; _],
            after: [0; _],
            linear_is_adjacent: are_adjacent(|shift| shift.distance),
            tiled_is_adjacent: are_adjacent(|shift| shift.flip as usize)
                && (varying / CELL).is_multiple_of(lanes),
            keeps_cells: usize::from(transfer.run_bits) == CELL_BITS,
            has_flipped_cells: !varying.is_multiple_of(CELL),
        };
        let cell_bits = |in_set| lane_bits.iter().chain(in_set).chain(outer_bits).enumerate();
        for ((at, linear), (_, tiled)) in cell_bits(&in_tiles).zip(cell_bits(&in_rows)) {
            (plan.linear_steps[at], plan.tiled_steps[at]) = (linear.distance, tiled.flip as usize);
        }
        for Bit { shift, .. } in free {
            for at in 0..plan.batches.len() {
                let Shift { distance, flip } = plan.batches[at];
                let distance = distance.wrapping_add(shift.distance);
                plan.batches.extend([Shift { distance, flip: flip ^ shift.flip }]);
            }
        }

        let (leaving, arriving) =
            if to_tiles { (&in_rows, &in_tiles) } else { (&in_tiles, &in_rows) };
        let place = |is_tiled: bool| {
            move |shift: &Shift| if is_tiled { shift.flip as u8 } else { shift.distance as u8 }
        };
        fill(&mut plan.before, staying.iter().chain(leaving).map(place(!to_tiles)));
        let mut places = [0; CELL];
        fill(&mut places, arriving.iter().chain(&staying).map(place(to_tiles)));
        for (at, place) in places.into_iter().enumerate() {
            plan.after[usize::from(place) % CELL] = at as u8;
        }
        plan
    }

    /// Lists the batches of the next few blocks of a row, from `x` on, and moves `x` past them.
    #[inline(never)]
    fn list_strip(&self, transfer: &Transfer, x: &mut u32, strip: &mut Strip) {
        let ([left, ..], [width, ..], bits) = (transfer.corner, transfer.size, self.block[0]);
        let mut flip = 0;
        strip.clear();
        while *x < left + width && strip.len() + self.batches.len() <= LISTED_BATCHES {
            let (distance, group) = ((*x - left) as usize, transfer.distance(0, *x));
            strip.extend(self.batches.iter().map(|batch| {
                let distance = distance.wrapping_add(batch.distance);
                (Shift { distance, flip: flip ^ batch.flip }, group)
            }));
            *x += 1 << bits;
            flip = (flip ^ transfer.pattern.step(0, bits, *x)) & transfer.offset_mask;
        }
    }

    /// Goes through the box in strips, each from top to bottom.
    #[inline(always)]
    unsafe fn run<V: Shuffle, const SETS: usize, const N: usize, const TO_TILES: bool>(
        &self,
        transfer: &Transfer,
        pace: Pace,
    ) {
        let mut ahead = match pace {
            Pace::Streamed(ahead) if SETS > 1 => Some(*ahead),
            _ => None,
        };
        let stream = ahead.is_some() && transfer.destination_alignment().is_multiple_of(CELL);
        let rows_ahead = (ahead.is_some() && !stream && !TO_TILES)
            .then(|| transfer.pitch[0].wrapping_mul(ROWS_AHEAD));
        let (mut x, mut strip) = (transfer.corner[0], Strip::new());
        while x < transfer.corner[0] + transfer.size[0] {
            let start = x;
            self.list_strip(transfer, &mut x, &mut strip);
            transfer.for_each_row(
                start,
                self.block,
                #[inline(always)]
                |row, groups, offset| {
                    for &(Shift { distance, flip }, group) in &strip {
                        if let Some(ahead) = &mut ahead {
                            ahead.advance::<V>(N.max(4));
                        }
                        let (linear, tiled) =
                            (row.wrapping_add(distance), groups.wrapping_add(group));
                        // SAFETY: the batch lies in a block, which lies in the box.
                        unsafe {
                            self.move_batch::<V, SETS, N, TO_TILES>(
                                linear,
                                tiled,
                                offset ^ flip,
                                stream,
                                rows_ahead,
                            )
                        }
                    }
                },
            );
        }
    }

    /// Moves the batch that starts at `linear`, and at `offset` from `tiled`. It prefetches
    /// the rows that are `rows_ahead` bytes further on.
    #[inline(always)]
    unsafe fn move_batch<V: Shuffle, const SETS: usize, const N: usize, const TO_TILES: bool>(
        &self,
        linear: *mut u8,
        tiled: *mut u8,
        offset: u32,
        stream: bool,
        rows_ahead: Option<usize>,
    ) {
        // Each address is made from an earlier one, which measures faster than a table of them.
        let address = |in_tiles: bool, cell: usize, known: &mut [usize; 1 << MAX_CELL_BITS]| {
            let (earlier, bit) =
                (known[cell & cell.wrapping_sub(1)], cell.trailing_zeros() as usize);
            known[cell] = match (cell, in_tiles) {
                (0, true) => offset as usize & !(CELL - 1),
                (0, false) => linear.addr(),
                (_, true) => earlier ^ self.tiled_steps[bit],
                (_, false) => earlier.wrapping_add(self.linear_steps[bit]),
            };
            if in_tiles { tiled.wrapping_add(known[cell]) } else { linear.with_addr(known[cell]) }
        };
        let is_adjacent = |in_tiles: bool| {
            V::LANES == 1 || if in_tiles { self.tiled_is_adjacent } else { self.linear_is_adjacent }
        };
        // SAFETY: the addresses are those of the caller's cells, and the shuffles are 16 bytes long.
        unsafe {
            let (mut before, mut after) = (V::repeat(&self.before), V::repeat(&self.after));
            // By the four sets that they belong to, by their lanes in those, and by their cell.
            let mut vectors = [[[before; N]; SETS]; 4];
            let fours = if SETS == 1 { 1 } else { 4usize.div_ceil(N) };
            macro_rules! for_each_vector {
                ($in_tiles:expr, |$vector:ident, $lanes:ident| $body:expr) => {{
                    let known = &mut [0; _];
                    for four in 0..fours {
                        for cell in 0..N {
                            for part in 0..SETS / V::LANES {
                                let $vector = &mut vectors[four][part][cell];
                                let mut $lanes = [linear; 4];
                                unrolled!(lane in V::LANES, step 1, {
                                    let number = 4 * (four * N + cell) + part * V::LANES + lane;
                                    $lanes[lane] = address($in_tiles, number, known);
                                });
                                $body;
                            }
                        }
                    }
                }};
            }

            match is_adjacent(!TO_TILES) {
                true => for_each_vector!(!TO_TILES, |it, at| *it = V::load(at[0])),
                false => for_each_vector!(!TO_TILES, |it, at| *it = V::gather(|lane| at[lane])),
            }
            if N > 1 || !self.keeps_cells {
                if self.has_flipped_cells {
                    let flipped = V::repeat(&XORED[offset as usize % CELL]);
                    match TO_TILES {
                        true => after = after.shuffle(flipped),
                        false => before = flipped.shuffle(before),
                    }
                }
                for four in &mut vectors[..fours] {
                    for set in &mut four[..SETS / V::LANES] {
                        rearrange(set, before, after);
                    }
                }
            }
            if !TO_TILES && let Some(distance) = rows_ahead {
                for_each_vector!(false, |_it, at| V::prefetch(at[0].addr().wrapping_add(distance)));
            }
            // Set by set, which finishes each line before the next, as streaming stores need.
            macro_rules! store_cells {
                ($stream:literal) => {{
                    let known = &mut [0; _];
                    for four in 0..fours {
                        unrolled!(set in SETS, step 1, {
                            for cell in 0..N {
                                let to = address(TO_TILES, 4 * (four * N + cell) + set, known);
                                vectors[four][set / V::LANES][cell].store_lane(set % V::LANES, to, $stream);
                            }
                        });
                    }
                }};
            }
            match (is_adjacent(TO_TILES), stream) {
                (true, false) => for_each_vector!(TO_TILES, |it, at| it.store(at[0])),
                (true, true) => for_each_vector!(TO_TILES, |it, at| it.stream(at[0])),
                (false, false) => store_cells!(false),
                (false, true) => store_cells!(true),
            }
        }
    }
}

/// Turns the source cells of a set into its destination cells.
#[inline(always)]
unsafe fn rearrange<V: Shuffle, const N: usize>(set: &mut [V; N], before: V, after: V) {
    // SAFETY: the caller promises that `V` can run.
    unsafe {
        if N == 1 {
            return set[0] = set[0].shuffle(before.shuffle(after));
        }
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

/// Lists every XOR of `steps`, in counting order.
#[inline(always)]
fn fill(table: &mut [u8; CELL], steps: impl Iterator<Item = u8>) {
    for (bit, step) in steps.enumerate() {
        for index in 0..1 << bit {
            table[1 << bit | index] = table[index] ^ step;
        }
    }
}
