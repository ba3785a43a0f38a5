//! The kernel for any box of any pattern: it moves the short runs that stay together.
//!
//! The offset of a byte is the XOR of a share from its row and a share from its column. So the kernel
//! lists the shares of some rows and of the runs of a *strip* of columns, and then only XORs and
//! moves. With `x0 x1 y0 x2`, runs are 4 bytes, and the columns 2 to 12 are a partial run, two whole
//! ones and another partial one:
//!
//! ```text
//! columns    2..4   4..8   8..12   12..13
//! row 0         2      8      16       24
//! row 1         6     12      20       28
//! ```
//!
//! Each kind of run has a loop of its own, with no decisions left to make. There are no iterator
//! chains in those loops: they are not always inlined into a function with target features.

use heapless::Vec;

use super::transpose::transpose_lines;
use super::vector::{CELL, Vector};
use super::{Direction, Transfer};
use crate::swizzle::pattern::Blocks;
use crate::tuning::LISTED_RUNS as RUNS;

/// How many rows are listed at a time.
const ROWS: usize = 32;

/// # Safety
/// The transfer is not tripled. `V` can run, and at any alignment if it has more than one lane.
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

#[inline(always)]
unsafe fn copy_strips<V: Vector>(transfer: &Transfer, to_tiles: bool) {
    let (pattern, pitch, run_bits) = (transfer.pattern, transfer.pitch[0], transfer.run_bits);
    let ([left, top, _], [width, height, _]) = (transfer.corner, transfer.size);
    let (bottom, run) = (top + height, 1 << run_bits);
    // Four rows that share a tiled line also share the work of finding it.
    let has_fours = transfer.blocks == Blocks::Transposed;
    let mut x = left;
    while x < left + width {
        let (start, right) = (x, transfer.end_of_group(x));
        let head = (x.wrapping_neg() & (run - 1)).min(right - x);
        let mut flip = 0;
        if head > 0 {
            x += head;
            flip = (start & (run - 1)) ^ pattern.step(0, run_bits, x);
        }
        let mut flips = Vec::<u32, RUNS>::new();
        while right - x >= run && flips.push(flip).is_ok() {
            x += run;
            flip ^= pattern.step(0, run_bits, x);
        }
        let tail = if right - x < run { right - x } else { 0 };
        x += tail;

        let (head, run, tail) = (head as usize, run as usize, tail as usize);
        let strip = Strip { pitch, to_tiles, head, flips: &flips, tail, tail_flip: flip };
        transfer.for_each_slice(
            start,
            0,
            #[inline(always)]
            |linear, slab, offset| {
                let linear = linear.wrapping_add((start - left) as usize);
                let column = transfer.along(slab, 0, start);
                let (mut row, mut y) = (Row { linear, group: column, offset }, top);
                while y < bottom {
                    let (mut fours, mut ones) = (Vec::<Row, ROWS>::new(), Vec::<Row, ROWS>::new());
                    while y < bottom {
                        row.group = transfer.along(column, 1, y);
                        let is_four = has_fours && y % 4 == 0 && y + 4 <= bottom;
                        let (listed, bits) =
                            if is_four { (fours.push(row), 2) } else { (ones.push(row), 0) };
                        if listed.is_err() {
                            break;
                        }
                        y += 1 << bits;
                        row.offset ^= pattern.step(1, bits, y);
                        row.linear = row.linear.wrapping_add(pitch << bits);
                    }
                    // SAFETY: the strip of each of these rows lies in the box.
                    unsafe {
                        strip.copy::<V, 4>(&fours, CELL);
                        strip.copy::<V, 1>(&ones, run);
                    }
                }
            },
        );
    }
}

/// Where a strip starts on both sides, in one row or in the first of the four rows of a tiled line.
#[derive(Clone, Copy)]
struct Row {
    linear: *mut u8,
    group: *mut u8,
    offset: u32,
}

/// A partial run, whole runs and a partial run. A flip is how a run differs in offset from the
/// strip's first byte.
#[derive(Clone, Copy)]
struct Strip<'a> {
    pitch: usize,
    to_tiles: bool,
    head: usize,
    flips: &'a [u32],
    tail: usize,
    tail_flip: u32,
}

impl Strip<'_> {
    /// Each of `rows` stands for `HEIGHT` rows.
    #[inline(always)]
    unsafe fn copy<V: Vector, const HEIGHT: usize>(self, rows: &[Row], run: usize) {
        if rows.is_empty() {
            return;
        }
        let end = self.head + self.flips.len() * run;
        // SAFETY: each move is of bytes of the caller's rows, and lies within one run.
        unsafe {
            self.copy_runs::<HEIGHT>(rows, &[0], 0, self.head);
            if HEIGHT == 4 && V::LANES > 1 && self.flips.len() >= 4 {
                self.transpose::<V>(rows);
            } else {
                self.copy_runs::<HEIGHT>(rows, self.flips, self.head, run);
            }
            self.copy_runs::<HEIGHT>(rows, &[self.tail_flip], end, self.tail);
        }
    }

    /// Any four cells of four rows transpose, wherever they start. The last four may overlap those
    /// before them.
    #[inline(always)]
    unsafe fn transpose<V: Vector>(self, rows: &[Row]) {
        let mut next = 0;
        while next < self.flips.len() {
            let first = next.min(self.flips.len() - 4);
            let Some(&[a, b, c, d]) = self.flips[first..].first_chunk() else { return };
            for row in rows {
                let line = |flip: u32| row.group.wrapping_add((row.offset ^ flip) as usize);
                let start = row.linear.wrapping_add(self.head + first * CELL);
                let below = |rows: usize| start.wrapping_add(rows * self.pitch);
                let lines = [line(a), line(b), line(c), line(d)];
                let rows = [start, below(1), below(2), below(3)];
                let (dst, src) = if self.to_tiles { (lines, rows) } else { (rows, lines) };
                // SAFETY: sixteen of the caller's cells are these eight lines.
                unsafe { transpose_lines::<V>(dst, src, false) }
            }
            next += 4;
        }
    }

    /// Copies runs of up to 16 bytes from `x` on, each as one move or as two that may overlap.
    /// AVX-512's masked moves measure four times slower.
    #[inline(always)]
    unsafe fn copy_runs<const HEIGHT: usize>(
        self,
        rows: &[Row],
        flips: &[u32],
        x: usize,
        len: usize,
    ) {
        // SAFETY: each arm covers the `len` bytes of the caller's runs and no others.
        unsafe {
            match len {
                0 => {}
                1 => self.moves::<u8, HEIGHT, 1>(rows, flips, x, [0]),
                2 => self.moves::<u16, HEIGHT, 1>(rows, flips, x, [0]),
                3 => self.moves::<u16, HEIGHT, 2>(rows, flips, x, [0, len - 2]),
                4 => self.moves::<u32, HEIGHT, 1>(rows, flips, x, [0]),
                5..8 => self.moves::<u32, HEIGHT, 2>(rows, flips, x, [0, len - 4]),
                8 => self.moves::<u64, HEIGHT, 1>(rows, flips, x, [0]),
                9..CELL => self.moves::<u64, HEIGHT, 2>(rows, flips, x, [0, len - 8]),
                CELL.. => self.moves::<[u8; CELL], HEIGHT, 1>(rows, flips, x, [0]),
            }
        }
    }

    /// Moves a `T` at each of `starts` in each run. The last of them must end where the run does.
    #[inline(always)]
    unsafe fn moves<T, const HEIGHT: usize, const N: usize>(
        self,
        rows: &[Row],
        flips: &[u32],
        x: usize,
        starts: [usize; N],
    ) {
        let len = starts[N - 1] + size_of::<T>();
        let move_run = |row: &Row, x: usize, flip: u32| {
            let tiled = row.group.wrapping_add((row.offset ^ flip) as usize);
            for y in 0..HEIGHT {
                let ends =
                    (tiled.wrapping_add(y * CELL), row.linear.wrapping_add(x + y * self.pitch));
                let (dst, src) = if self.to_tiles { ends } else { (ends.1, ends.0) };
                for at in starts {
                    // SAFETY: the caller's bytes include a `T` at each start.
                    unsafe {
                        let value = src.add(at).cast::<T>().read_unaligned();
                        dst.add(at).cast::<T>().write_unaligned(value);
                    }
                }
            }
        };
        // Single rows take four runs at a time, so that few loads of addresses wait behind stores.
        let (fours, rest) =
            if HEIGHT == 1 && N == 1 { flips.as_chunks::<4>() } else { (&[][..], flips) };
        for (at, &[a, b, c, d]) in fours.iter().enumerate() {
            let x = x + 4 * at * len;
            for &row in rows {
                move_run(&row, x, a);
                move_run(&row, x + len, b);
                move_run(&row, x + 2 * len, c);
                move_run(&row, x + 3 * len, d);
            }
        }
        for (at, &flip) in rest.iter().enumerate() {
            for &row in rows {
                move_run(&row, x + (4 * fours.len() + at) * len, flip);
            }
        }
    }
}
