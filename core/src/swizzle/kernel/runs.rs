//! The kernel for any box of any pattern: it moves the short runs that stay together.
//!
//! There are no iterator chains in the inner loops: they are not always inlined into a function
//! with target features, and then a small box takes twice as long.

use super::blocks::transpose_lines;
use super::vector::{CELL, Vector};
use super::{Direction, Transfer};
use crate::swizzle::pattern::Blocks;

/// Runs of a row whose offsets are worked out at a time.
const STRIP: usize = if cfg!(target_os = "none") { 8 } else { 64 };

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
    let (pattern, pitch) = (transfer.pattern, transfer.pitch[0]);
    let ([left, top, _], [width, height, _]) = (transfer.corner, transfer.size);
    let (right, bottom, run) = (left + width, top + height, 1 << pattern.run_bits);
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

        let (head, tail, skip) = (head as usize, tail as usize, (start - left) as usize);
        let strip = Strip { head, flips: &flips, tail, tail_flip: flip };
        let rows = |linear: *mut u8, offset| Rows {
            tiled: transfer.tiled,
            offset,
            linear: linear.wrapping_add(skip),
            pitch,
            to_tiles,
        };
        if pattern.blocks != Blocks::Transposed || cfg!(target_os = "none") {
            transfer.for_each_row(
                start,
                [0, 0],
                #[inline(always)]
                move |row, offset, _| {
                    // SAFETY: the strip of each row lies in the box.
                    unsafe { strip.copy::<V, 1>(rows(row, offset), run as usize) }
                },
            );
            continue;
        }
        // Four rows share a tiled line, and so the work of finding it.
        transfer.raised(top % 4).for_each_row(
            start,
            [2, 0],
            #[inline(always)]
            move |first, offset, y| {
                // SAFETY: only rows from `top` to `bottom` are copied, and they lie in the box.
                unsafe {
                    if y >= top && y + 4 <= bottom {
                        return strip.copy::<V, 4>(rows(first, offset), CELL);
                    }
                    for row in top.saturating_sub(y)..(bottom - y).min(4) {
                        let linear = first.wrapping_add(pitch.wrapping_mul(row as usize));
                        strip.copy::<V, 1>(rows(linear, offset + row * CELL as u32), CELL);
                    }
                }
            },
        );
    }
}

/// A partial run, whole runs and a partial run. A flip is how a run differs in offset from the
/// strip's first byte.
#[derive(Clone, Copy)]
struct Strip<'a> {
    head: usize,
    flips: &'a [u32],
    tail: usize,
    tail_flip: u32,
}

impl Strip<'_> {
    #[inline(always)]
    unsafe fn copy<V: Vector, const ROWS: usize>(self, rows: Rows, run: usize) {
        let count = self.flips.len();
        // SAFETY: each move is of bytes of the caller's rows, and lies within one run.
        unsafe {
            rows.copy::<ROWS>(0, 0, self.head);
            let mut index = 0;
            while ROWS == 4 && V::LANES > 1 && index + 4 <= count {
                rows.transpose::<V>(&self.flips[index..index + 4], self.head + index * CELL);
                index += 4;
            }
            while index < count {
                rows.copy::<ROWS>(self.flips[index], self.head + index * run, run);
                index += 1;
            }
            rows.copy::<ROWS>(self.tail_flip, self.head + count * run, self.tail);
        }
    }
}

/// The start of a strip on both sides, in one row or in the four rows of a tiled line.
#[derive(Clone, Copy)]
struct Rows {
    tiled: *mut u8,
    offset: u32,
    linear: *mut u8,
    pitch: usize,
    to_tiles: bool,
}

impl Rows {
    #[inline(always)]
    fn tiled(self, flip: u32) -> *mut u8 {
        self.tiled.wrapping_add((self.offset ^ flip) as usize)
    }

    #[inline(always)]
    fn linear(self, x: usize, row: usize) -> *mut u8 {
        self.linear.wrapping_add(x + row * self.pitch)
    }

    /// Any four cells of four rows transpose, wherever they start.
    #[inline(always)]
    unsafe fn transpose<V: Vector>(self, flips: &[u32], x: usize) {
        let lines = [
            self.tiled(flips[0]),
            self.tiled(flips[1]),
            self.tiled(flips[2]),
            self.tiled(flips[3]),
        ];
        let rows = [self.linear(x, 0), self.linear(x, 1), self.linear(x, 2), self.linear(x, 3)];
        let (dst, src) = if self.to_tiles { (lines, rows) } else { (rows, lines) };
        // SAFETY: the caller's sixteen cells are these eight lines.
        unsafe { transpose_lines::<V>(dst, src, false) }
    }

    /// Copies up to 16 bytes of each row, as one move or as two that may overlap.
    #[inline(always)]
    unsafe fn copy<const ROWS: usize>(self, flip: u32, x: usize, len: usize) {
        // SAFETY: each arm covers the caller's `len` bytes and no others.
        unsafe {
            match len {
                CELL.. => self.moves::<[u8; CELL], ROWS, 1>(flip, x, [0]),
                0 => {}
                1 => self.moves::<u8, ROWS, 1>(flip, x, [0]),
                2..4 => self.moves::<u16, ROWS, 2>(flip, x, [0, len - 2]),
                4..8 => self.moves::<u32, ROWS, 2>(flip, x, [0, len - 4]),
                8.. => self.moves::<u64, ROWS, 2>(flip, x, [0, len - 8]),
            }
        }
    }

    #[inline(always)]
    unsafe fn moves<T, const ROWS: usize, const N: usize>(
        self,
        flip: u32,
        x: usize,
        starts: [usize; N],
    ) {
        for row in 0..ROWS {
            let (tiled, linear) = (self.tiled(flip).wrapping_add(row * CELL), self.linear(x, row));
            let (dst, src) = if self.to_tiles { (tiled, linear) } else { (linear, tiled) };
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
}
