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

    /// From one byte, row or slice to the next on the linear side.
    #[inline]
    pub(super) fn stride(&self, axis: usize) -> usize {
        [1, self.pitch[0], self.pitch[1]][axis]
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

    /// Cuts the box into its whole blocks, and the slabs around them.
    /// It is all edge if the blocks do not fill it, and are fewer than `narrow` bytes across.
    #[inline]
    pub(super) fn split(
        &self,
        narrow: u32,
        inside: impl FnOnce(&Self),
        mut edge: impl FnMut(&Self),
    ) {
        let mask = self.pattern.block().map(|bits| (1 << bits) - 1);
        if (0..3).all(|axis| (self.corner[axis] | self.size[axis]) & mask[axis] == 0) {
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
        self.linear = self.linear.wrapping_add(start as usize * self.stride(axis));
        self.corner[axis] += start;
        self.size[axis] = len;
        self
    }

    /// Calls `visit` for every `2^step`-th slice, with the linear address and the offset in the
    /// group of the byte `x` of its first row.
    #[inline(always)]
    pub(super) fn for_each_slice(&self, x: u32, step: u8, mut visit: impl FnMut(*mut u8, u32)) {
        let [left, top, mut z] = self.corner;
        let back = z + self.size[2];
        let mut linear = self.linear.wrapping_add((x - left) as usize);
        let mut offset = self.offset([x, top, z]);
        while z < back {
            visit(linear, offset);
            z += 1 << step;
            offset ^= self.pattern.step(2, step, z);
            linear = linear.wrapping_add(self.pitch[1].wrapping_shl(step.into()));
        }
    }
}
