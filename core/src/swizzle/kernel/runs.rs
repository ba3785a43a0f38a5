//! The kernel for any box of any pattern: it moves the short runs that stay together.

use super::blocks::transpose_lines;
use super::vector::{CELL, Vector};
use super::{Direction, Transfer};
use crate::swizzle::pattern::Blocks;

/// Runs of a row whose offsets are worked out at a time.
const STRIP: usize = if cfg!(target_os = "none") { 8 } else { 32 };

/// # Safety
/// `V` can run, and at any alignment if it has more than one lane.
#[inline(always)]
pub(super) unsafe fn copy<V: Vector>(transfer: &Transfer) {
    // SAFETY: passes on the caller's promise.
    unsafe {
        match transfer.direction {
            Direction::ToTiles => copy_strips::<V>(transfer, true),
            Direction::FromTiles => copy_strips::<V>(transfer, false),
        }
    }
}

#[cfg_attr(not(target_os = "none"), inline(always))]
unsafe fn copy_strips<V: Vector>(transfer: &Transfer, to_tiles: bool) {
    let order = |tiled, linear| if to_tiles { (tiled, linear) } else { (linear, tiled) };
    let (pattern, tiled) = (transfer.pattern, transfer.tiled);
    let run = 1 << pattern.run_bits;
    let (left, right) = (transfer.corner[0], transfer.corner[0] + transfer.size[0]);
    let mut x = left;
    while x < right {
        let start = x;
        let head = (x.wrapping_neg() % run).min(right - x);
        let mut flip = 0;
        if head > 0 {
            x += head;
            flip = (start % run) ^ pattern.step(0, pattern.run_bits, x);
        }
        let mut flips = heapless::Vec::<u32, STRIP>::new();
        while right - x >= run && flips.push(flip).is_ok() {
            x += run;
            flip ^= pattern.step(0, pattern.run_bits, x);
        }
        let tail = if right - x < run { right - x } else { 0 };
        x += tail;

        let strip = Strip {
            head: head as usize,
            run: run as usize,
            flips: &flips,
            tail: tail as usize,
            tail_flip: flip,
            to_tiles,
        };
        let (skip, pitch) = ((start - left) as usize, transfer.pitch[0]);
        let cell = |offset: u32, linear: *mut u8, row: usize| {
            order(
                tiled.wrapping_add(offset as usize + row * CELL),
                linear.wrapping_add(row * pitch),
            )
        };
        if pattern.blocks != Blocks::Transposed || cfg!(target_os = "none") {
            // SAFETY: the strip of each row lies in the box.
            transfer.for_each_row(
                start,
                [0, 0],
                #[inline(always)]
                |row, offset, _| unsafe {
                    strip.copy::<V, 1>(row.wrapping_add(skip), offset, cell)
                },
            );
            continue;
        }
        // Four rows share a tiled line, and so the work of finding it.
        let (top, bottom) = (transfer.corner[1], transfer.corner[1] + transfer.size[1]);
        transfer.raised(top % 4).for_each_row(
            start,
            [2, 0],
            #[inline(always)]
            |rows, offset, y| {
                let linear = rows.wrapping_add(skip);
                // SAFETY: only rows from `top` to `bottom` are copied, and they lie in the box.
                unsafe {
                    if y >= top && y + 4 <= bottom {
                        return strip.copy::<V, 4>(linear, offset, cell);
                    }
                    for row in top.saturating_sub(y)..(bottom - y).min(4) {
                        strip.copy::<V, 1>(
                            linear.wrapping_add(row as usize * pitch),
                            offset + row * CELL as u32,
                            cell,
                        );
                    }
                }
            },
        );
    }
}

/// A partial run, whole runs and a partial run, by their bytes and by how each differs in offset
/// from the strip's first byte.
#[derive(Clone, Copy)]
struct Strip<'a> {
    head: usize,
    run: usize,
    flips: &'a [u32],
    tail: usize,
    tail_flip: u32,
    to_tiles: bool,
}

type Ends = (*mut u8, *mut u8);

impl Strip<'_> {
    /// `ends` gives the destination and source for a run's offset, its linear address and a row.
    #[inline(always)]
    unsafe fn copy<V: Vector, const ROWS: usize>(
        self,
        linear: *mut u8,
        offset: u32,
        ends: impl Fn(u32, *mut u8, usize) -> Ends,
    ) {
        // SAFETY: each move is of bytes of the caller's rows, and lies within one run.
        unsafe {
            copy_short::<ROWS>(self.head, |row| ends(offset, linear, row));
            let run = |index: usize, row| {
                ends(
                    offset ^ self.flips[index],
                    linear.wrapping_add(self.head + index * self.run),
                    row,
                )
            };
            let count = self.flips.len();
            if ROWS == 4 && V::LANES > 1 && count >= 4 {
                // Any four cells of four rows transpose. The last four may overlap those before.
                for first in (0..count).step_by(4).map(|first| first.min(count - 4)) {
                    let (down, across) = (
                        [0, 1, 2, 3].map(|row| run(first, row)),
                        [0, 1, 2, 3].map(|cell| run(first + cell, 0)),
                    );
                    let (dst, src) = if self.to_tiles { (across, down) } else { (down, across) };
                    transpose_lines::<V>(dst.map(|ends| ends.0), src.map(|ends| ends.1), false);
                }
            } else if self.run == CELL {
                (0..count).for_each(|index| copy_short::<ROWS>(CELL, |row| run(index, row)));
            } else if ROWS == 1 {
                (0..count).for_each(|index| copy_short::<ROWS>(self.run, |row| run(index, row)));
            }
            let rest = linear.wrapping_add(self.head + count * self.run);
            copy_short::<ROWS>(self.tail, |row| ends(offset ^ self.tail_flip, rest, row));
        }
    }
}

/// Copies up to 16 bytes in each of some rows, as one move or as two that may overlap.
#[inline(always)]
unsafe fn copy_short<const ROWS: usize>(len: usize, ends: impl Fn(usize) -> Ends) {
    #[inline(always)]
    unsafe fn moves<T, const ROWS: usize, const N: usize>(
        starts: [usize; N],
        ends: impl Fn(usize) -> Ends,
    ) {
        for (dst, src) in (0..ROWS).map(ends) {
            for at in starts {
                // SAFETY: the caller's bytes include a `T` at each start.
                unsafe {
                    dst.add(at)
                        .cast::<T>()
                        .write_unaligned(src.add(at).cast::<T>().read_unaligned())
                }
            }
        }
    }
    // SAFETY: each arm covers the caller's `len` bytes and no others.
    unsafe {
        match len {
            0 => {}
            1 => moves::<u8, ROWS, 1>([0], ends),
            2..4 => moves::<u16, ROWS, 2>([0, len - 2], ends),
            4..8 => moves::<u32, ROWS, 2>([0, len - 4], ends),
            8..CELL => moves::<u64, ROWS, 2>([0, len - 8], ends),
            _ => moves::<[u8; CELL], ROWS, 1>([0], ends),
        }
    }
}
