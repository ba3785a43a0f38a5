//! The one traversal behind every copy: it cuts a box into pieces that a kernel can move.
//!
//! Missing pages read as zero and swallow writes. Pieces run in order, so where two write the same
//! memory the later wins.

use super::kernel::{Direction, Kernel, Piece, Prefetch, Stores, Transfer, with_scratch};
use super::pattern::{GROUP_BITS, MAX_TILE_BITS, STREAMED_RUN};
use super::view::{Arrangement, Memory, Part, Tiles, View, cuts, for_each_run};
use crate::bytes::Span;
use crate::layout::TILE_SIZE;
use crate::units::volume;

/// A large copy out of tiles takes this many bytes of them together: memory likes long rows, and
/// the group that is prefetched has to fit the L2 cache beside the one before it.
const READ_GROUP_BITS: u8 = 18;
/// A large copy into tiles goes across them in bands of rows or of slices, so that it reads the
/// linear side nearly in order. A band is just thick enough for whole blocks and runs, and is cut
/// where it has this many bytes.
const BAND_BITS: u8 = 20;

/// The part of a copy that one thread does.
///
/// Work is shared out by destination address. So two tiles that are mapped to the same memory go
/// to the same thread, and the later still wins.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub index: usize,
    /// A power of two.
    pub count: usize,
}

impl Share {
    pub const ALL: Self = Self { index: 0, count: 1 };

    #[inline]
    fn includes(self, destination: Span) -> bool {
        (destination.addresses().start >> 20) & (self.count - 1) == self.index
    }
}

pub(crate) struct Copier<'a> {
    kernel: Kernel,
    stores: Stores,
    share: Share,
    /// A large copy runs one piece behind, so that the kernel can prefetch the next.
    waiting: Option<Piece<'a>>,
}

impl<'a> Copier<'a> {
    #[inline]
    pub(super) fn new(kernel: Kernel, stores: Stores, share: Share) -> Self {
        Self { kernel, stores, share, waiting: None }
    }

    /// Copies a box of `[bytes, rows, slices]`.
    #[inline]
    pub fn copy(&mut self, dst: &View<'a>, src: &View<'a>, size: [u32; 3]) {
        if size.contains(&0) {
            return;
        }
        match (&dst.arrangement, &src.arrangement) {
            (Arrangement::Tiled(tiles), _) if self.goes_in_bands(dst, tiles, src, size[0]) => {
                self.fill_bands(dst, src, size);
            }
            (Arrangement::Tiled(tiles), _) => {
                let tiles = &tiles.grouped(self.group_bits(dst, size, GROUP_BITS));
                dst.for_each_part(tiles, size, |part| self.fill_tile(dst, tiles, src, part));
            }
            (_, Arrangement::Tiled(tiles)) => {
                let tiles = &tiles.grouped(self.group_bits(src, size, READ_GROUP_BITS));
                src.for_each_part(tiles, size, |part| self.read_tile(dst, src, tiles, part));
            }
            (&Arrangement::Linear(dst_pitch), &Arrangement::Linear(src_pitch)) => {
                for_each_run(size, [dst_pitch, src_pitch], |[to, from], len| {
                    self.copy_bytes(
                        dst.memory,
                        dst.offset + to,
                        src.memory,
                        src.offset + from,
                        len,
                    );
                });
            }
        }
    }

    pub fn copy_bytes(&mut self, dst: Memory<'a>, to: u64, src: Memory<'a>, from: u64, len: u64) {
        let mut done = 0;
        while done < len {
            let (to, from) = (to + done, from + done);
            let step = dst.contiguous(to, src.contiguous(from, TILE_SIZE.min(len - done)));
            if let Some(dst) = dst.span(to, step).filter(|&dst| self.share.includes(dst)) {
                self.emit(Piece::Bytes { dst, src: src.span(from, step) });
            }
            done += step;
        }
    }

    /// Runs what is waiting, and orders streaming stores before whatever the thread does next.
    #[inline]
    pub(super) fn finish(&mut self) {
        if self.stores.are_streamed() {
            self.flush(None);
            self.kernel.fence();
        }
    }

    /// How many bytes of tiles that are side by side to take as one piece.
    #[inline]
    fn group_bits(&self, tiled: &View, size: [u32; 3], if_streamed: u8) -> u8 {
        // A small box is cut as seldom as can be, as each piece costs a host as much as 2 KB.
        let is_small = crate::tuning::SPECIALISES_LOOPS && volume(size) < TILE_SIZE;
        match tiled.memory {
            Memory::Flat(_) if self.stores.are_streamed() => if_streamed,
            Memory::Flat(_) if is_small => MAX_TILE_BITS as u8,
            _ => GROUP_BITS,
        }
    }

    #[inline]
    fn goes_in_bands(&self, dst: &View, tiles: &Tiles, src: &View, width: u32) -> bool {
        self.stores.are_streamed()
            && self.share.count == 1
            && matches!(
                (dst.memory, src.memory, src.arrangement),
                (Memory::Flat(_), Memory::Flat(_), Arrangement::Linear(_))
            )
            && width > 1 << tiles.pattern.tile_bits[0]
    }

    #[inline(never)]
    fn fill_bands(&mut self, dst: &View<'a>, src: &View<'a>, size: [u32; 3]) {
        let Arrangement::Tiled(Tiles { corner, pattern, .. }) = dst.arrangement else { return };
        let axis = if pattern.tile_bits[2] > 0 { 2 } else { 1 };
        let in_run = |&bit: &u8| pattern.column(axis, bit.into()) < STREAMED_RUN;
        let (least, most) = (pattern.block()[axis], pattern.tile_bits[axis]);
        let band_bits = (least..most).find(|bit| !in_run(bit)).unwrap_or(most);
        let group_bits = (BAND_BITS + most - band_bits).min(MAX_TILE_BITS as u8);
        for (start, thickness) in cuts(corner[axis], size[axis], band_bits) {
            let (mut position, mut size) = ([0; 3], size);
            (position[axis], size[axis]) = (start - corner[axis], thickness);
            let (dst, src) = (&dst.at(position), &src.at(position));
            let Arrangement::Tiled(tiles) = dst.arrangement else { return };
            let tiles = &tiles.grouped(group_bits);
            dst.for_each_part(tiles, size, |part| self.fill_tile(dst, tiles, src, part));
        }
    }

    #[inline]
    fn fill_tile(&mut self, dst: &View<'a>, tiles: &Tiles<'a>, src: &View<'a>, part: &Part) {
        let Some(tile) = dst.memory.span(part.offset, part.len) else { return };
        if !self.share.includes(tile) {
            return;
        }
        let src = src.at(part.position);
        if let Some((linear, pitch)) = src.contiguous(part.size) {
            let transfer = Transfer::new(Direction::ToTiles, tile, tiles, part, linear, pitch);
            self.emit(Piece::Swizzle(transfer));
        } else if let Some(offset) = twin_tile(&src, tiles, part) {
            self.emit(Piece::Bytes { dst: tile, src: src.memory.span(offset, part.len) });
        } else {
            self.stage(&dst.at(part.position), &src, part.size);
        }
    }

    #[inline]
    fn read_tile(&mut self, dst: &View<'a>, src: &View<'a>, tiles: &Tiles<'a>, part: &Part) {
        let dst = dst.at(part.position);
        let Some((linear, pitch)) = dst.contiguous(part.size) else {
            return self.stage(&dst, &src.at(part.position), part.size);
        };
        if !self.share.includes(linear) {
            return;
        }
        if let Some(tile) = src.memory.span(part.offset, part.len) {
            let transfer = Transfer::new(Direction::FromTiles, tile, tiles, part, linear, pitch);
            self.emit(Piece::Swizzle(transfer));
        } else {
            for_each_run(part.size, [pitch; 2], |[at, _], len| {
                self.emit(Piece::Bytes { dst: linear.part(at, len), src: None });
            });
        }
    }

    /// Copies by way of a small linear buffer, when neither side is one that a kernel can take.
    #[inline(never)]
    fn stage(&mut self, dst: &View<'a>, src: &View<'a>, size: [u32; 3]) {
        self.flush(None);
        // Most of what the next tile needs is in the tile that is as far on from this one's middle.
        let middle = [size[0] + size[0] / 2, size[1] / 2, size[2] / 2];
        let next_tile = self.stores.are_streamed().then(|| src.tile_at(middle)).flatten();
        let mut ahead = next_tile.map(|tile| tile.addresses().start);
        with_scratch(|scratch| {
            let room = scratch.len() as u32;
            let width = size[0].next_multiple_of(64).min(room / 4);
            let height = size[1].min(room / width / 4 * 4);
            let chunk = [width, height, room / width / height];
            let scratch = View::packed(Memory::Flat(scratch), 0, chunk);
            let starts = |axis: usize| (0..size[axis]).step_by(chunk[axis] as usize);
            for z in starts(2) {
                for y in starts(1) {
                    for x in starts(0) {
                        let at = [x, y, z];
                        let size = core::array::from_fn(|i| chunk[i].min(size[i] - at[i]));
                        self.copy_now(Stores::Cached, &scratch, &src.at(at), size, None);
                        self.copy_now(self.stores, &dst.at(at), &scratch, size, ahead);
                        ahead = ahead.map(|address| address.wrapping_add(room as usize));
                    }
                }
            }
        });
    }

    #[inline(never)]
    fn copy_now<'b>(
        &self,
        stores: Stores,
        dst: &View<'b>,
        src: &View<'b>,
        size: [u32; 3],
        ahead: Option<usize>,
    ) {
        let mut copier = Copier::new(self.kernel, stores, Share::ALL);
        copier.copy(dst, src, size);
        copier.flush(ahead.map(Prefetch::from));
    }

    #[inline]
    fn emit(&mut self, piece: Piece<'a>) {
        if !self.stores.are_streamed() {
            self.kernel.run(&piece, self.stores, None);
        } else if let Some(ready) = self.waiting.replace(piece) {
            self.kernel.run(&ready, self.stores, piece.source());
        }
    }

    #[inline]
    fn flush(&mut self, next: Option<Prefetch>) {
        if let Some(ready) = self.waiting.take() {
            self.kernel.run(&ready, self.stores, next);
        }
    }
}

/// The offset of the source tile, if `part` is a whole tile on both sides and arranged alike.
#[inline]
fn twin_tile(src: &View, tiles: &Tiles, part: &Part) -> Option<u64> {
    let Arrangement::Tiled(src_tiles) = &src.arrangement else { return None };
    let shape = tiles.pattern.tile_bits.map(|bits| 1 << bits);
    let aligned = (0..3).all(|axis| src_tiles.corner[axis] % shape[axis] == 0);
    let mut offset = None;
    if aligned && part.size == shape && src_tiles.pattern.carries == tiles.pattern.carries {
        src.for_each_part(src_tiles, part.size, |twin| offset = Some(twin.offset));
    }
    offset
}
