//! The kernel for any box of any pattern: it moves the short runs that stay together.

use super::vector::CELL;
use super::{Direction, Transfer};
use crate::swizzle::pattern::Blocks;

/// Runs of a row whose offsets are worked out at a time.
const STRIP: usize = if cfg!(target_os = "none") { 8 } else { 32 };

pub(super) fn copy(transfer: &Transfer) {
    match transfer.direction {
        Direction::ToTiles => copy_strips(transfer, |tiled, linear| (tiled, linear)),
        Direction::FromTiles => copy_strips(transfer, |tiled, linear| (linear, tiled)),
    }
}

/// `order` puts a tiled and a linear address in the order destination, source.
#[inline(always)]
fn copy_strips(transfer: &Transfer, order: impl Fn(*mut u8, *mut u8) -> Ends) {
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
                |row, offset, _| unsafe { strip.copy::<1>(row.wrapping_add(skip), offset, cell) },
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
                        return strip.copy::<4>(linear, offset, cell);
                    }
                    for row in top.saturating_sub(y)..(bottom - y).min(4) {
                        strip.copy::<1>(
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
}

type Ends = (*mut u8, *mut u8);

impl Strip<'_> {
    /// `ends` gives the destination and source for a run's offset, its linear address and a row.
    #[inline(always)]
    unsafe fn copy<const ROWS: usize>(
        self,
        mut linear: *mut u8,
        offset: u32,
        ends: impl Fn(u32, *mut u8, usize) -> Ends,
    ) {
        let mut next = |flip: u32, len: usize| {
            // SAFETY: these are `len` bytes of the caller's rows, and they lie within one run.
            unsafe { copy_short::<ROWS>(len, |row| ends(offset ^ flip, linear, row)) };
            linear = linear.wrapping_add(len);
        };
        next(0, self.head);
        if self.run == CELL {
            self.flips.iter().for_each(|&flip| next(flip, CELL));
        } else if ROWS == 1 {
            self.flips.iter().for_each(|&flip| next(flip, self.run));
        }
        next(self.tail_flip, self.tail);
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
