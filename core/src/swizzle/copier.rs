//! The one traversal behind every copy: it cuts a box into moves that a kernel can make.
//!
//! A kernel moves a box between tiles and [`Rows`]. Every other copy is made of those and of plain
//! bytes, if need be by way of a small buffer on the stack.
//!
//! Missing pages read as zero and swallow writes. Moves run in order, so where two write the same
//! memory the later wins.
#![allow(unsafe_code)]

use super::kernel::{
    Direction, Kernel, Move, Prefetch, Stores, Transfer, move_box, move_bytes, with_scratch,
};
use super::pattern::{Blocks, MAX_TILE_BITS, STREAMED_RUN};
use super::view::{LinearView, Memory, Rows, TiledView, View, for_each_run, packed_pitch};
use crate::bytes::Span;
use crate::layout::TILE_SIZE;
use crate::tuning::SPECIALISES_LOOPS;
use crate::units::volume;

/// A copy in the cache takes this many bytes of tiles in one move.
const CUT_BITS: u8 = 16;
/// A large copy out of tiles takes more: memory likes long rows, and the cut that is prefetched has
/// to fit the L2 cache beside the one before it. So does a kernel that is slow to set up.
const LONG_CUT_BITS: u8 = 18;
/// A large copy into tiles goes across them in bands of rows or of slices, so that it reads the
/// linear side nearly in order. A band is just thick enough for whole blocks and runs, and is cut
/// where it has this many bytes.
const BAND_BITS: u8 = 20;

/// The part of a copy that one thread does.
///
/// Work is shared out by destination address. So two tiles that are mapped to the same memory go
/// to the same thread, and the later still wins.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub(super) index: usize,
    /// A power of two.
    pub(super) count: usize,
}

impl Share {
    pub(super) const ALL: Self = Self { index: 0, count: 1 };

    #[inline]
    fn includes(self, destination: Span) -> bool {
        (destination.addresses().start >> 20) & (self.count - 1) == self.index
    }
}

/// Copies whatever it is given. Holding one is the proof that this is allowed: see [`Self::new`].
pub(crate) struct Copier<'a> {
    /// `None` is the best. It is looked up late, so that a program which copies only bytes links
    /// no kernel.
    kernel: Option<Kernel>,
    stores: Stores,
    share: Share,
    /// A large copy runs one move behind, so that the kernel can prefetch the next.
    waiting: Option<Move<'a>>,
}

impl<'a> Copier<'a> {
    /// # Safety
    /// The caller has sole use of the bytes that the copier will be told to write, and nothing
    /// writes those that it will be told to read.
    #[inline]
    pub(super) unsafe fn new(kernel: Option<Kernel>, stores: Stores, share: Share) -> Self {
        Self { kernel, stores, share, waiting: None }
    }

    /// Copies a box of `[bytes, rows, slices]`.
    #[inline]
    pub fn copy(&mut self, dst: &View<'a>, src: &View<'a>, size: [u32; 3]) {
        let (direction, tiles, other) = match (dst, src) {
            _ if size.contains(&0) => return,
            (View::Linear(dst), View::Linear(src)) => return self.copy_rows(dst, src, size),
            (View::Tiled(tiles), _) => (Direction::ToTiles, tiles, src),
            (_, View::Tiled(tiles)) => (Direction::FromTiles, tiles, dst),
        };
        match other.rows(size) {
            Some(rows) => self.swizzle(direction, tiles, rows, size),
            None => tiles.for_each_cut(size, tiles.tile_bits(), |position, tile, size| {
                self.copy_tile(direction, tile, &other.at(position), size);
            }),
        }
    }

    pub fn copy_bytes(&mut self, dst: Memory<'a>, to: u64, src: Memory<'a>, from: u64, len: u64) {
        let mut done = 0;
        while done < len {
            let (to, from) = (to + done, from + done);
            let step = dst.contiguous(to, src.contiguous(from, TILE_SIZE.min(len - done)));
            if let Some(dst) = dst.span(to, step).filter(|&dst| self.share.includes(dst)) {
                self.move_bytes(dst, src.span(from, step));
            }
            done += step;
        }
    }

    /// Copies a box that is not empty between an image and rows, and is done with both when it
    /// returns. `ahead` is an address that the next copy will read from.
    #[inline(never)]
    pub fn copy_now(
        &self,
        direction: Direction,
        image: &View,
        rows: Rows,
        size: [u32; 3],
        ahead: Option<usize>,
    ) {
        // SAFETY: it copies on this copier's behalf.
        let mut copier = unsafe { Copier::new(self.kernel, self.stores, self.share) };
        let flat = &LinearView { memory: Memory::Flat(rows.span), offset: 0, pitch: rows.pitch };
        match (image, direction) {
            (View::Tiled(tiles), _) => copier.swizzle(direction, tiles, rows, size),
            (View::Linear(image), Direction::ToTiles) => copier.copy_rows(image, flat, size),
            (View::Linear(image), Direction::FromTiles) => copier.copy_rows(flat, image, size),
        }
        copier.flush(ahead.map(Prefetch::from));
    }

    /// Copies a box that is not empty between tiles and rows.
    #[inline(always)]
    pub(super) fn swizzle(
        &mut self,
        direction: Direction,
        tiles: &TiledView<'a>,
        rows: Rows<'a>,
        size: [u32; 3],
    ) {
        // Setting a kernel up costs a host as much as moving 2 KB, so a small box is not cut.
        let is_small = !SPECIALISES_LOOPS || volume(size) < TILE_SIZE;
        match tiles.memory {
            Memory::Flat(span) if is_small => {
                let (offset, len) = tiles.placement.range(tiles.corner, size);
                self.move_box(direction, tiles, (offset, span.part(offset, len)), rows, size);
            }
            _ => self.swizzle_in_cuts(direction, tiles, rows, size),
        }
    }

    fn swizzle_in_cuts(
        &mut self,
        direction: Direction,
        tiles: &TiledView<'a>,
        rows: Rows<'a>,
        size: [u32; 3],
    ) {
        let bits = match tiles.memory {
            Memory::Flat(_) if SPECIALISES_LOOPS => self.cut_bits(direction, tiles, size[0]),
            _ => tiles.tile_bits(),
        };
        tiles.for_each_cut(size, bits, |position, tiles, size| {
            self.move_cut(direction, tiles, rows.part(position, size), size);
        });
    }

    /// Runs what is waiting, and orders streaming stores before whatever the thread does next.
    #[inline]
    pub(super) fn finish(&mut self) {
        if self.stores.are_streamed() {
            self.flush(None);
            Kernel::fence();
        }
    }

    /// The shape, in bits, in which to cut a box of flat memory that is `width` bytes wide: tiles
    /// side by side, and then several rows of them if one is short.
    #[inline]
    fn cut_bits(&self, direction: Direction, tiles: &TiledView, width: u32) -> [u8; 3] {
        let pattern = tiles.placement.pattern;
        let mut bits = pattern.tile_bits;
        let total_bits = match (self.stores.are_streamed(), direction) {
            (true, Direction::ToTiles) if self.share.count == 1 && width > 1 << bits[0] => {
                let axis = if bits[2] > 0 { 2 } else { 1 };
                let leaves_run = |&bit: &u8| pattern.column(axis, bit.into()) >= STREAMED_RUN;
                bits[axis] =
                    (pattern.block[axis]..bits[axis]).find(leaves_run).unwrap_or(bits[axis]);
                BAND_BITS
            }
            (true, Direction::FromTiles) => LONG_CUT_BITS,
            (false, _) if pattern.blocks != Blocks::Transposed => LONG_CUT_BITS,
            _ => CUT_BITS,
        };
        let spare = |bits: [u8; 3]| total_bits.saturating_sub(bits[0] + bits[1] + bits[2]);
        let row_bits = (tiles.corner[0] + width).next_power_of_two().ilog2() as u8;
        bits[0] += spare(bits).min(row_bits.saturating_sub(bits[0]));
        if bits[1] == pattern.tile_bits[1] && bits[2] == 0 {
            bits[1] += spare(bits).min(LONG_CUT_BITS.saturating_sub(bits[0] + bits[1]));
        }
        bits.map(|bits| bits.min(MAX_TILE_BITS as u8))
    }

    /// Moves a box whose tiles are contiguous, or all missing.
    #[inline]
    fn move_cut(
        &mut self,
        direction: Direction,
        tiles: &TiledView<'a>,
        rows: Rows<'a>,
        size: [u32; 3],
    ) {
        let (offset, len) = tiles.placement.range(tiles.corner, size);
        match tiles.memory.span(offset, len) {
            Some(span) => self.move_box(direction, tiles, (offset, span), rows, size),
            None if direction == Direction::FromTiles && self.share.includes(rows.span) => {
                for_each_run(size, [rows.pitch; 2], |[at, _], len| {
                    self.move_bytes(rows.span.part(at, len), None)
                });
            }
            None => {}
        }
    }

    /// Makes one move of a box, given the offset and the memory of the range of its tiles.
    #[inline]
    fn move_box(
        &mut self,
        direction: Direction,
        tiles: &TiledView<'a>,
        (offset, span): (u64, Span<'a>),
        rows: Rows<'a>,
        size: [u32; 3],
    ) {
        if !self.share.includes(if direction == Direction::ToTiles { span } else { rows.span }) {
            return;
        }
        let rows = rows.part([0; 3], size);
        // SAFETY: `span` is the range of the box's tiles, and `part` has checked `rows`.
        let transfer = unsafe { Transfer::new(direction, tiles, span, offset, rows, size) };
        if self.stores.are_streamed() {
            self.queue(Move::Swizzle(transfer));
        } else {
            // SAFETY: this copier may use the bytes.
            unsafe { move_box(self.kernel, &transfer, self.stores) }
        }
    }

    fn copy_rows(&mut self, dst: &LinearView<'a>, src: &LinearView<'a>, size: [u32; 3]) {
        for_each_run(size, [dst.pitch, src.pitch], |[to, from], len| {
            self.copy_bytes(dst.memory, dst.offset + to, src.memory, src.offset + from, len);
        });
    }

    /// Copies a box within one tile, to or from an image that is tiled or has gaps.
    #[inline]
    fn copy_tile(
        &mut self,
        direction: Direction,
        tile: &TiledView<'a>,
        other: &View<'a>,
        size: [u32; 3],
    ) {
        if let Some(rows) = other.rows(size) {
            return self.move_cut(direction, tile, rows, size);
        }
        if direction == Direction::FromTiles {
            return self.stage(other, &View::Tiled(*tile), size);
        }
        let (offset, len) = tile.placement.range(tile.corner, size);
        let Some(dst) = tile.memory.span(offset, len).filter(|&dst| self.share.includes(dst))
        else {
            return;
        };
        match other {
            View::Tiled(src) if is_same_whole_tile(tile, src, size) => {
                self.move_bytes(dst, src.first_tile());
            }
            _ => self.stage(&View::Tiled(*tile), other, size),
        }
    }

    /// Copies by way of rows on the stack, when neither side is rows.
    #[inline(never)]
    fn stage(&mut self, dst: &View, src: &View, size: [u32; 3]) {
        self.flush(None);
        // To prefetch for the next tile across, find the source tile that lies under its middle.
        let next_middle = [size[0] + size[0] / 2, size[1] / 2, size[2] / 2];
        let mut ahead = match src {
            View::Tiled(src) if self.stores.are_streamed() => src.at(next_middle).first_tile(),
            _ => None,
        }
        .map(|tile| tile.addresses().start);
        // The caller has checked that this share includes the destination.
        let (stores, share) = (self.stores, core::mem::replace(&mut self.share, Share::ALL));
        with_scratch(|span| {
            let room = span.len() as u32;
            let width = size[0].next_multiple_of(64).min(room / 4);
            let height = size[1].min(room / width / 4 * 4);
            let chunk = [width, height, room / width / height];
            let scratch = Rows { span, pitch: packed_pitch(chunk) };
            let starts = |axis: usize| (0..size[axis]).step_by(chunk[axis] as usize);
            for z in starts(2) {
                for y in starts(1) {
                    for x in starts(0) {
                        let at = [x, y, z];
                        let size = core::array::from_fn(|i| chunk[i].min(size[i] - at[i]));
                        self.stores = Stores::Cached;
                        self.copy_now(Direction::FromTiles, &src.at(at), scratch, size, None);
                        self.stores = stores;
                        self.copy_now(Direction::ToTiles, &dst.at(at), scratch, size, ahead);
                        ahead = ahead.map(|address| address.wrapping_add(room as usize));
                    }
                }
            }
        });
        self.share = share;
    }

    /// Copies `src` to `dst`, or zeros if there is no `src`.
    #[inline]
    fn move_bytes(&mut self, dst: Span<'a>, src: Option<Span<'a>>) {
        if self.stores.are_streamed() {
            self.queue(Move::Bytes { dst, src });
        } else {
            // SAFETY: this copier may use the bytes.
            unsafe { move_bytes(dst, src) }
        }
    }

    /// Makes the move that is waiting, and lets `next` wait in its place.
    #[inline]
    fn queue(&mut self, next: Move<'a>) {
        self.flush(next.source());
        self.waiting = Some(next);
    }

    /// Makes the move that is waiting, and meanwhile prefetches `ahead`.
    #[inline]
    fn flush(&mut self, ahead: Option<Prefetch>) {
        if self.stores.are_streamed()
            && let Some(ready) = self.waiting.take()
        {
            // SAFETY: this copier may use the bytes.
            unsafe { self.kernel.unwrap_or_else(Kernel::best).stream(&ready, ahead) }
        }
    }
}

/// Whether a box of `size` is one whole tile of both images, and they arrange it alike.
#[inline]
fn is_same_whole_tile(a: &TiledView, b: &TiledView, size: [u32; 3]) -> bool {
    let bits = a.tile_bits();
    (0..3).all(|axis| size[axis] == 1 << bits[axis] && b.corner[axis].is_multiple_of(size[axis]))
        && a.placement.pattern.carries == b.placement.pattern.carries
}
