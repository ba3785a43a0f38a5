//! A box with raw pointers to both its sides, checked once so that the kernels need no checks.

use core::marker::PhantomData;

use super::Prefetch;
use crate::bytes::Span;
use crate::swizzle::Pattern;
use crate::swizzle::view::{Part, Tiles, linear_offset};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::swizzle) enum Direction {
    ToTiles,
    FromTiles,
}

/// A box within one group of tiles, and its linear twin. Every byte of both is allocated.
#[derive(Clone, Copy)]
pub(in crate::swizzle) struct Transfer<'a> {
    pub(super) pattern: &'a Pattern,
    pub(super) direction: Direction,
    /// The start of the group.
    pub(super) tiled: *mut u8,
    /// One less than the bytes of a full group.
    offset_mask: u32,
    /// The first byte of the box.
    pub(super) linear: *mut u8,
    pub(super) pitch: [usize; 2],
    /// The box's position in the whole surface.
    pub(super) corner: [u32; 3],
    pub(super) size: [u32; 3],
    memory: PhantomData<Span<'a>>,
}

impl<'a> Transfer<'a> {
    /// `tiled` is the memory of `part`, which `tiles` gave, and `linear` holds a box of its size.
    #[inline]
    pub fn new(
        direction: Direction,
        tiled: Span<'a>,
        tiles: &Tiles<'a>,
        part: &Part,
        linear: Span<'a>,
        pitch: [u64; 2],
    ) -> Self {
        let [width, height, depth] = part.size;
        debug_assert!(tiled.len() as u64 == part.len);
        debug_assert!(linear.len() as u64 == linear_offset([width, height - 1, depth - 1], pitch));
        Self {
            pattern: tiles.pattern,
            direction,
            tiled: tiled.as_ptr(),
            offset_mask: (tiles.pattern.tile_bytes() << tiles.group_bits) - 1,
            linear: linear.as_ptr(),
            // A pitch is cut short only where there is no second row or slice to reach with it.
            pitch: pitch.map(|bytes| bytes as usize),
            corner: core::array::from_fn(|axis| tiles.corner[axis] + part.position[axis]),
            size: part.size,
            memory: PhantomData,
        }
    }

    #[inline]
    pub(super) fn source(&self) -> Prefetch {
        let [width, height, _] = self.size.map(|side| side as usize);
        match self.direction {
            Direction::ToTiles => Prefetch::rows(self.linear.addr(), [width, height], self.pitch),
            Direction::FromTiles => Prefetch::from(self.tiled.addr()),
        }
    }

    /// The box with some more rows above it, which are not to be accessed.
    #[inline]
    pub(super) fn raised(mut self, rows: u32) -> Self {
        self.linear = self.linear.wrapping_sub(self.pitch[0].wrapping_mul(rows as usize));
        (self.corner[1], self.size[1]) = (self.corner[1] - rows, self.size[1] + rows);
        self
    }

    /// Whether the box is whole blocks of `2^block` on each axis.
    #[inline]
    pub(super) fn is_whole(&self, block: [u8; 3]) -> bool {
        (0..3).all(|axis| (self.corner[axis] | self.size[axis]) & ((1 << block[axis]) - 1) == 0)
    }

    /// The offset in the group of the byte at `position` of the surface.
    #[inline]
    pub(super) fn offset(&self, [x, y, z]: [u32; 3]) -> u32 {
        let along = |axis, coordinate| self.pattern.contribution(axis, coordinate);
        (along(0, x) ^ along(1, y) ^ along(2, z)) & self.offset_mask
    }

    /// Whether every cell starts at a multiple of `alignment`, which is at most a cell.
    #[inline]
    pub(super) fn is_aligned(&self, alignment: usize) -> bool {
        (self.tiled.addr() | self.linear_alignment()) & (alignment - 1) == 0
    }

    /// A number that is as well aligned as the worst of the destination's lines.
    #[inline]
    pub(super) fn destination_alignment(&self) -> usize {
        if self.direction == Direction::ToTiles {
            self.tiled.addr()
        } else {
            self.linear_alignment()
        }
    }

    #[inline]
    fn linear_alignment(&self) -> usize {
        let slices = if self.size[2] > 1 { self.pitch[1] } else { 0 };
        self.linear.addr().wrapping_sub(self.corner[0] as usize) | self.pitch[0] | slices
    }

    /// Cuts the box into its whole blocks of `2^block` on each axis, and the slabs around them.
    /// It is all edge if the blocks do not fill it, and are fewer than `narrow` bytes across.
    #[inline]
    pub(super) fn split(
        &self,
        block: [u8; 3],
        narrow: u32,
        inside: impl FnOnce(&Self),
        mut edge: impl FnMut(&Self),
    ) {
        let mask = block.map(|bits| (1 << bits) - 1);
        if self.is_whole(block) {
            return inside(self);
        }
        let before: [u32; 3] = core::array::from_fn(|i| self.corner[i].wrapping_neg() & mask[i]);
        let whole: [u32; 3] =
            core::array::from_fn(|i| self.size[i].saturating_sub(before[i]) & !mask[i]);
        if whole.contains(&0) || whole[0] < narrow {
            return edge(self);
        }
        let mut rest = *self;
        for axis in (0..3).rev() {
            let end = before[axis] + whole[axis];
            for (start, len) in [(0, before[axis]), (end, rest.size[axis] - end)] {
                if len > 0 {
                    edge(&rest.slab(axis, start, len));
                }
            }
            rest = rest.slab(axis, before[axis], whole[axis]);
        }
        inside(&rest);
    }

    #[inline]
    fn slab(mut self, axis: usize, start: u32, len: u32) -> Self {
        let stride = [1, self.pitch[0], self.pitch[1]][axis];
        self.linear = self.linear.wrapping_add(start as usize * stride);
        self.corner[axis] += start;
        self.size[axis] = len;
        self
    }

    /// Calls `visit` for every `2^step[0]`-th row of every `2^step[1]`-th slice, with the row's
    /// linear address, the offset in the group of its byte `x`, and its y.
    #[inline(always)]
    pub(super) fn for_each_row(
        &self,
        x: u32,
        step: [u8; 2],
        mut visit: impl FnMut(*mut u8, u32, u32),
    ) {
        let [_, top, front] = self.corner;
        let (bottom, back) = (top + self.size[1], front + self.size[2]);
        let [row_step, slice_step] = [0, 1].map(|i| self.pitch[i].wrapping_shl(step[i].into()));
        let (mut slice, mut slice_offset) = (self.linear, self.offset([x, top, front]));
        let mut z = front;
        while z < back {
            let (mut row, mut offset, mut y) = (slice, slice_offset, top);
            while y < bottom {
                visit(row, offset, y);
                y += 1 << step[0];
                offset ^= self.pattern.step(1, step[0], y);
                row = row.wrapping_add(row_step);
            }
            z += 1 << step[1];
            slice_offset ^= self.pattern.step(2, step[1], z);
            slice = slice.wrapping_add(slice_step);
        }
    }
}
