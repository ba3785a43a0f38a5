//! The kernel for regular patterns that are not transposes: MSAA, Morton, block linear.
#![allow(dead_code, reason = "small targets have no vector that gathers")]

use super::blocks::{for_each_block, put};
use super::vector::{CELL, LINE, Shuffle};
use super::{Direction, Prefetch, Transfer};
use crate::swizzle::pattern::{Blocks, CELL_BITS, LINE_BITS, MAX_BLOCK_LINES};

/// Puts each destination line together from source cells.
///
/// # Safety
/// The box is whole blocks of the pattern, and `V` can run on it.
#[inline(always)]
pub(super) unsafe fn gather<V: Shuffle>(transfer: &Transfer, ahead: Option<&Prefetch>) {
    let Blocks::Gathered(block) = transfer.pattern.blocks else { return };
    let plan = GatherPlan::new(transfer, block);
    let tiled = transfer.tiled;
    let lines = &plan.lines[..plan.line_count];
    for_each_block::<V>(
        transfer,
        block,
        ahead,
        #[inline(always)]
        |linear, offset, direction, stream| {
            let tiled = tiled.wrapping_add(offset as usize);
            let (dst, src) =
                if direction == Direction::ToTiles { (tiled, linear) } else { (linear, tiled) };
            // SAFETY: the plan's offsets stay within the block, which lies in the box.
            unsafe {
                match plan.part_count {
                    _ if plan.keeps_cells => plan.gather::<V, 0>(lines, dst, src, stream),
                    1 => plan.gather::<V, 1>(lines, dst, src, stream),
                    2 => plan.gather::<V, 2>(lines, dst, src, stream),
                    4 => plan.gather::<V, 4>(lines, dst, src, stream),
                    8 => plan.gather::<V, 8>(lines, dst, src, stream),
                    _ => plan.gather::<V, 16>(lines, dst, src, stream),
                }
            }
        },
    );
}

/// Where in a block something is: its offset in the destination, and its cell and byte in the source.
#[derive(Clone, Copy, Default)]
struct Place {
    dst: usize,
    cell: usize,
    byte: u8,
}

impl Place {
    /// Every sum of `steps`, in counting order.
    #[inline(always)]
    fn sums<const N: usize>(steps: &[Self]) -> [Self; N] {
        let mut sums = [Self::default(); N];
        for i in 1..N.min(1 << steps.len()) {
            let (rest, step) = (sums[i & (i - 1)], steps[i.trailing_zeros() as usize]);
            let (dst, cell) = (rest.dst + step.dst, rest.cell + step.cell);
            sums[i] = Self { dst, cell, byte: rest.byte | step.byte };
        }
        sums
    }
}

/// How to make each destination line of a block.
///
/// A destination cell draws on `part_count` source cells. Its byte `b` is byte `indices[b] & 15`
/// of part `indices[b] >> 4`.
struct GatherPlan {
    lines: [Place; MAX_BLOCK_LINES],
    line_count: usize,
    lanes: [Place; 4],
    parts: [Place; CELL],
    part_count: usize,
    indices: [u8; LINE],
    keeps_cells: bool,
}

impl GatherPlan {
    fn new(transfer: &Transfer, block: [u8; 3]) -> Self {
        const MAX_STEPS: usize = LINE_BITS + MAX_BLOCK_LINES.ilog2() as usize;
        // What each coordinate bit of the block moves, lowest destination bit first.
        let (mut steps, mut count) = ([Place::default(); MAX_STEPS], LINE_BITS);
        for (axis, stride) in [1, transfer.pitch[0], transfer.pitch[1]].into_iter().enumerate() {
            for bit in 0..usize::from(block[axis]) {
                // Each side's step, and the same if it could be within a line or cell.
                let linear = (stride << bit, if axis == 0 { 1 << bit } else { LINE });
                let column = transfer.pattern.column(axis, bit) as usize;
                let ((dst, rank), (src, near)) = match transfer.direction {
                    Direction::ToTiles => ((column, column), linear),
                    Direction::FromTiles => (linear, (column, column)),
                };
                let (cell, byte) = if near < CELL { (0, src as u8) } else { (src, 0) };
                let slot = if rank < LINE { rank.ilog2() as usize } else { count };
                count += usize::from(rank >= LINE);
                steps[slot] = Place { dst, cell, byte };
            }
        }

        let mut part_steps = heapless::Vec::<Place, CELL_BITS>::new();
        for step in steps[..CELL_BITS].iter_mut().filter(|step| step.byte == 0) {
            step.byte = (CELL << part_steps.len()) as u8;
            part_steps.extend([*step]);
        }
        Self {
            lines: Place::sums(&steps[LINE_BITS..count]),
            line_count: 1 << (count - LINE_BITS),
            lanes: Place::sums(&steps[CELL_BITS..LINE_BITS]),
            parts: Place::sums(&part_steps),
            part_count: 1 << part_steps.len(),
            indices: Place::sums::<LINE>(&steps[..LINE_BITS]).map(|place| place.byte),
            keeps_cells: usize::from(transfer.pattern.run_bits) == CELL_BITS,
        }
    }

    /// `PARTS` is 0 if cells move whole.
    #[inline(always)]
    unsafe fn gather<V: Shuffle, const PARTS: usize>(
        &self,
        lines: &[Place],
        dst: *mut u8,
        src: *const u8,
        stream: bool,
    ) {
        for line in lines {
            for first in (0..4 / V::LANES).map(|vector| vector * V::LANES) {
                let cell = |part: usize, lane: usize| {
                    src.wrapping_add(
                        line.cell + self.parts[part].cell + self.lanes[first + lane].cell,
                    )
                };
                // SAFETY: the caller's block holds these cells and this line.
                unsafe {
                    let mut vector = V::gather(|lane| cell(0, lane));
                    if PARTS > 0 {
                        let indices = V::load(self.indices.as_ptr().add(first * CELL));
                        vector = vector.pick(indices, line.byte);
                        for part in 1..PARTS {
                            let flip = line.byte | (part * CELL) as u8;
                            vector =
                                vector.or(V::gather(|lane| cell(part, lane)).pick(indices, flip));
                        }
                    }
                    put(vector, dst.add(line.dst + first * CELL), stream);
                }
            }
        }
    }
}
