//! The kernel for any box of any pattern: it moves the short runs that stay together.

use super::vector::CELL;
use super::{Direction, Transfer};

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
fn copy_strips(transfer: &Transfer, order: impl Fn(*mut u8, *mut u8) -> (*mut u8, *mut u8)) {
    let (pattern, tiled) = (transfer.pattern, transfer.tiled);
    let run = 1 << pattern.run_bits;
    let (left, right) = (transfer.corner[0], transfer.corner[0] + transfer.size[0]);
    let mut x = left;
    while x < right {
        // A strip is a partial run, whole runs and a partial run. `flips` has how each differs in
        // offset from the strip's first byte.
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

        let (head, run, tail) = (head as usize, run as usize, tail as usize);
        transfer.for_each_row(
            start,
            [0, 0],
            #[inline(always)]
            |row, offset| {
                let mut linear = row.wrapping_add((start - left) as usize);
                let mut next = |flip: u32, len: usize| {
                    let (dst, src) = order(tiled.wrapping_add((offset ^ flip) as usize), linear);
                    // SAFETY: these are `len` bytes of the box, and they lie within one run.
                    unsafe { copy_short(dst, src, len) };
                    linear = linear.wrapping_add(len);
                };
                next(0, head);
                if run == CELL {
                    flips.iter().for_each(|&flip| next(flip, CELL));
                } else {
                    flips.iter().for_each(|&flip| next(flip, run));
                }
                next(flip, tail);
            },
        );
    }
}

/// Copies up to 16 bytes, as two moves that may overlap.
#[inline(always)]
unsafe fn copy_short(dst: *mut u8, src: *const u8, len: usize) {
    #[inline(always)]
    unsafe fn ends<T>(dst: *mut u8, src: *const u8, len: usize) {
        for at in [0, len - size_of::<T>()] {
            // SAFETY: `len` is at least the size of `T`, and both ranges are valid.
            unsafe {
                dst.add(at).cast::<T>().write_unaligned(src.add(at).cast::<T>().read_unaligned())
            }
        }
    }
    // SAFETY: each arm covers the caller's `len` bytes and no others.
    unsafe {
        match len {
            0 => {}
            1 => dst.write(src.read()),
            2..4 => ends::<u16>(dst, src, len),
            4..8 => ends::<u32>(dst, src, len),
            8..CELL => ends::<u64>(dst, src, len),
            _ => dst.cast::<u128>().write_unaligned(src.cast::<u128>().read_unaligned()),
        }
    }
}
