//! The kernel for regular patterns that are not transposes: MSAA, Morton, block linear.
//!
//! Each destination line is gathered from four cells. If the pattern splits cells, the block's bytes
//! are first sorted into the destination's cells, on the stack.
#![allow(dead_code, reason = "small targets have no vector that gathers")]

use core::mem::MaybeUninit;

use super::blocks::put;
use super::vector::{CELL, LINE, Shuffle};
use super::walk::{Pace, for_each_block};
use super::{Direction, Transfer};
use crate::swizzle::pattern::{Blocks, CELL_BITS, LINE_BITS, MAX_BLOCK_LINES};

const MAX_BITS: usize = LINE_BITS + MAX_BLOCK_LINES.ilog2() as usize;

#[repr(align(64))]
struct Sorted([u8; MAX_BLOCK_LINES * LINE]);

/// # Safety
/// The box is whole blocks of the pattern, and `V` can run on it.
#[inline(always)]
pub(super) unsafe fn gather<V: Shuffle>(transfer: &Transfer, pace: Pace) {
    let Blocks::Gathered(block) = transfer.pattern.blocks else { return };
    let mut bits = Bit::all(transfer, block);
    let splits_cells = usize::from(transfer.pattern.run_bits) < CELL_BITS;
    let sorter = splits_cells.then(|| Sorter::new(&mut bits));
    let (lines, tiled) = (Lines::new(&bits), transfer.tiled);
    let mut sorted = MaybeUninit::<Sorted>::uninit();
    let sorted = sorted.as_mut_ptr().cast::<u8>();
    for_each_block::<V>(
        transfer,
        block,
        pace,
        #[inline(always)]
        |linear, offset, direction, stream| {
            let tiled = tiled.wrapping_add(offset as usize);
            let (dst, mut src) =
                if direction == Direction::ToTiles { (tiled, linear) } else { (linear, tiled) };
            // SAFETY: sums of the bits' steps stay within the block, which lies in the box, or
            // within `sorted`, of which `lines` reads only what `sorter` has written.
            unsafe {
                if let Some(sorter) = &sorter {
                    sorter.sort::<V>(sorted, src);
                    src = sorted;
                }
                lines.gather::<V>(dst, src, stream);
            }
        },
    );
}

/// How far one coordinate bit moves a byte, on one side.
#[derive(Clone, Copy)]
struct Step {
    bytes: usize,
    /// For sorting: `bytes` within a line, and beyond that in address order whatever the pitch.
    rank: usize,
}

/// A coordinate bit of the block.
#[derive(Clone, Copy)]
struct Bit {
    dst: Step,
    src: Step,
}

type Bits = heapless::Vec<Bit, MAX_BITS>;

impl Bit {
    /// In the order of the destination's address bits.
    fn all(transfer: &Transfer, block: [u8; 3]) -> Bits {
        let mut bits = Bits::new();
        for (axis, count) in block.into_iter().enumerate() {
            bits.extend((0..usize::from(count)).map(|bit| {
                let column = transfer.pattern.column(axis, bit) as usize;
                let tiled = Step { bytes: column, rank: column };
                let rank = 1 << (axis * MAX_BITS + bit);
                let linear = Step { bytes: transfer.stride(axis) << bit, rank };
                match transfer.direction {
                    Direction::ToTiles => Self { dst: tiled, src: linear },
                    Direction::FromTiles => Self { dst: linear, src: tiled },
                }
            }));
        }
        bits.sort_unstable_by_key(|bit| bit.dst.rank);
        bits
    }
}

/// Every sum of `steps`, in counting order, and then zeros.
#[inline]
fn sums<const N: usize>(steps: impl Iterator<Item = usize>) -> [usize; N] {
    let mut sums = [0; N];
    for (bit, step) in steps.take(N.ilog2() as usize).enumerate() {
        for index in 0..1 << bit {
            sums[1 << bit | index] = sums[index] + step;
        }
    }
    sums
}

/// Where the destination lines of a block are, and where their cells come from.
struct Lines {
    count: usize,
    dst: [usize; MAX_BLOCK_LINES],
    src: [usize; MAX_BLOCK_LINES],
    lanes: [usize; 4],
}

impl Lines {
    fn new(bits: &[Bit]) -> Self {
        let (lanes, lines) = (&bits[CELL_BITS..LINE_BITS], &bits[LINE_BITS..]);
        Self {
            count: 1 << lines.len(),
            dst: sums(lines.iter().map(|bit| bit.dst.bytes)),
            src: sums(lines.iter().map(|bit| bit.src.bytes)),
            lanes: sums(lanes.iter().map(|bit| bit.src.bytes)),
        }
    }

    #[inline(always)]
    unsafe fn gather<V: Shuffle>(&self, dst: *mut u8, src: *const u8, stream: bool) {
        for line in 0..self.count.min(MAX_BLOCK_LINES) {
            for first in (0..4 / V::LANES).map(|vector| vector * V::LANES) {
                // SAFETY: the caller's block holds these cells and this line.
                unsafe {
                    let cells =
                        V::gather(|lane| src.add(self.src[line] + self.lanes[first + lane]));
                    put(cells, dst.add(self.dst[line] + first * CELL), stream);
                }
            }
        }
    }
}

/// Sorts the bytes of a block into the destination's cells.
///
/// The `n` source cells that a destination cell draws on make `n` destination cells between them.
/// Some coordinate bits *stay* within a cell, some *leave* it, and as many *arrive* from between the
/// cells. So the address `[arriving, leaving, staying]` has to become `[leaving, staying, arriving]`,
/// and each round of interleaving the first half of the cells with the second rotates it by a bit.
/// Every lane does this for a set of cells of its own.
struct Sorter {
    /// Where in the source the cells of a set are, the sets of a group, and the groups.
    cells: [usize; CELL],
    lanes: [usize; 4],
    groups: [usize; MAX_BLOCK_LINES],
    rounds: usize,
    group_count: usize,
    /// Shuffles within a cell, before the rounds and after them.
    before: [u8; CELL],
    after: [u8; CELL],
}

impl Sorter {
    /// Changes the source steps of `bits` to those in the sorted block.
    fn new(bits: &mut [Bit]) -> Self {
        let (within, between) = bits.split_at_mut(CELL_BITS);
        let in_cell = |bit: &Bit| bit.src.rank < CELL;
        let arriving = || within.iter().filter(|bit| !in_cell(bit));
        let (cells, rounds) = (sums(arriving().map(|bit| bit.src.bytes)), arriving().count());
        let staying_then_leaving = within.iter().chain(&*between).filter(|bit| in_cell(bit));
        let before = sums(staying_then_leaving.map(|bit| bit.src.bytes));
        let mut next = [1, 1 << rounds];
        let after = sums(within.iter().map(|bit| take_step(&mut next[usize::from(in_cell(bit))])));

        // The other bits tell sets apart. The nearest go to the lanes, so a line is read only once.
        let mut others = heapless::Vec::<&mut Step, MAX_BITS>::new();
        let mut next = LINE;
        for Bit { src, .. } in between {
            match src.rank < CELL {
                true => src.bytes = take_step(&mut next),
                false => others.extend([src]),
            }
        }
        others.sort_unstable_by_key(|step| step.rank);
        let lanes = sums(others.iter().map(|step| step.bytes));
        let groups = sums(others.iter().skip(2).map(|step| step.bytes));
        let group_count = 1 << others.len().saturating_sub(2);
        for (index, step) in others.into_iter().enumerate() {
            step.bytes = if index < 2 { CELL << index } else { take_step(&mut next) };
        }
        let [before, after] = [before, after].map(|indices| indices.map(|index| index as u8));
        Self { cells, lanes, groups, rounds, group_count, before, after }
    }

    #[inline(always)]
    unsafe fn sort<V: Shuffle>(&self, sorted: *mut u8, src: *const u8) {
        // SAFETY: passes on the caller's block.
        unsafe {
            match self.rounds {
                0 => self.sort_sets::<V, 1>(sorted, src),
                1 => self.sort_sets::<V, 2>(sorted, src),
                2 => self.sort_sets::<V, 4>(sorted, src),
                3 => self.sort_sets::<V, 8>(sorted, src),
                _ => self.sort_sets::<V, 16>(sorted, src),
            }
        }
    }

    #[inline(always)]
    unsafe fn sort_sets<V: Shuffle, const N: usize>(&self, sorted: *mut u8, src: *const u8) {
        // SAFETY: the caller's block holds these cells, and `sorted` a line for each cell of a set
        // in each group.
        unsafe {
            let before = V::gather(|_| self.before.as_ptr());
            let after = V::gather(|_| self.after.as_ptr());
            for group in 0..self.group_count.min(MAX_BLOCK_LINES / N) {
                for first in (0..4 / V::LANES).map(|vector| vector * V::LANES) {
                    let mut set = [before; N];
                    for (cell, vector) in set.iter_mut().enumerate() {
                        let start = src.add(self.groups[group] + self.cells[cell]);
                        *vector =
                            V::gather(|lane| start.add(self.lanes[first + lane])).shuffle(before);
                    }
                    for _ in 0..N.ilog2() {
                        let old = set;
                        for pair in 0..N / 2 {
                            [set[2 * pair], set[2 * pair + 1]] =
                                old[pair].interleave(old[N / 2 + pair]);
                        }
                    }
                    for (cell, vector) in set.iter().enumerate() {
                        vector
                            .shuffle(after)
                            .store(sorted.add((group * N + cell) * LINE + first * CELL));
                    }
                }
            }
        }
    }
}

/// The next of a row of address bits.
#[inline]
fn take_step(next: &mut usize) -> usize {
    core::mem::replace(next, *next * 2)
}
