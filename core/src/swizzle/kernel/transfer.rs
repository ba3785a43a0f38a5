//! A box with raw pointers to both its sides, checked once so that the kernels need no checks.
//!
//! Tiles that follow each other in a row are walked as one wide tile, a *group*: the pattern's
//! columns for x go on past the tile, so an offset within a group is found by XOR alone. Any other
//! tile is a group by itself. From group to group, a pointer is moved by the placement's steps.

use core::array::from_fn;
use core::marker::PhantomData;

use super::Prefetch;
use crate::bytes::Span;
use crate::swizzle::Pattern;
use crate::swizzle::pattern::{Blocks, LINE_BITS};
use crate::swizzle::view::{Rows, TiledView};
use crate::units::volume;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    ToTiles,
    FromTiles,
}

/// A box of a tiled image, and its linear twin. Every byte of both is allocated.
///
/// Along x it counts as the pattern does: in bytes, or in threes of them if it `is_tripled`.
#[derive(Clone, Copy)]
pub(in crate::swizzle) struct Transfer<'a> {
    pub(super) pattern: &'a Pattern,
    pub(super) direction: Direction,
    /// The pattern's own, unless the placement spoils them.
    pub(super) blocks: Blocks,
    pub(super) run_bits: u8,
    pub(super) is_tripled: bool,
    /// The shape of a group.
    pub(super) group_bits: [u8; 3],
    /// Where the image's first group would be. Only those of the box need exist.
    tiled: *mut u8,
    /// From group to group. They wrap round to go backwards.
    steps: [usize; 3],
    /// One less than the size of a group.
    pub(super) offset_mask: u32,
    pub(super) flip: u32,
    /// The first byte of the box.
    pub(super) linear: *mut u8,
    pub(super) pitch: [usize; 2],
    /// The box's position in the tiled image.
    pub(super) corner: [u32; 3],
    pub(super) size: [u32; 3],
    memory: PhantomData<Span<'a>>,
}

impl<'a> Transfer<'a> {
    /// # Safety
    /// The box of `size` at the corner of `tiles` is not empty. `span` starts at `offset` of its memory,
    /// and holds the [range](crate::swizzle::Placement::range) of its tiles.
    /// `rows`
    /// holds a box of `size`.
    #[inline]
    pub unsafe fn new(
        direction: Direction,
        tiles: &TiledView<'a>,
        span: Span<'a>,
        offset: u64,
        rows: Rows<'a>,
        size: [u32; 3],
    ) -> Self {
        let placement = &tiles.placement;
        let (pattern, flip, is_tripled) = (placement.pattern, placement.flip, placement.is_tripled);
        let ([across, down, deep], [x_bits, y_bits, z_bits]) = (placement.steps, pattern.tile_bits);
        let are_adjacent = across == i64::from(pattern.tile_bytes() * placement.unit());
        let group_width = if are_adjacent { pattern.widest_group() } else { x_bits };
        let blocks = match pattern.blocks {
            _ if is_tripled || pattern.block[0] > group_width => Blocks::Irregular,
            Blocks::Transposed if flip % (1 << LINE_BITS) != 0 => Blocks::Shuffled,
            blocks => blocks,
        };
        // A run is at most a cell: 16 bytes, or four threes.
        let run_limit = if is_tripled { flip | 4 } else { flip };
        Self {
            pattern,
            direction,
            blocks,
            run_bits: pattern.run_bits.min(run_limit.trailing_zeros() as u8),
            is_tripled,
            group_bits: [group_width, y_bits, z_bits],
            tiled: span.as_ptr().wrapping_add(placement.offset.wrapping_sub(offset) as usize),
            steps: [(across as usize) << (group_width - x_bits), down as usize, deep as usize],
            offset_mask: (pattern.tile_bytes() << (group_width - x_bits)) - 1,
            flip,
            linear: rows.span.as_ptr(),
            // A pitch is cut short only where there is no second row or slice to reach with it.
            pitch: [rows.pitch[0] as usize, rows.pitch[1] as usize],
            corner: placement.in_units(tiles.corner),
            size: placement.in_units(size),
            memory: PhantomData,
        }
    }

    #[inline]
    pub(super) fn source(&self) -> Prefetch {
        let [width, height, _] = self.size.map(|side| side as usize);
        match self.direction {
            Direction::ToTiles => Prefetch::rows(self.linear.addr(), [width, height], self.pitch),
            Direction::FromTiles => {
                let tile = self.offset(self.corner) & !(self.pattern.tile_bytes() - 1);
                let group =
                    (0..3).fold(self.tiled, |at, axis| self.along(at, axis, self.corner[axis]));
                group.addr().wrapping_add(tile as usize).into()
            }
        }
    }

    /// From one byte, row or slice to the next on the linear side.
    #[inline]
    pub(super) fn stride(&self, axis: usize) -> usize {
        [1, self.pitch[0], self.pitch[1]][axis]
    }

    /// From the first group along an axis to the one that has `coordinate`.
    #[inline(always)]
    pub(super) fn distance(&self, axis: usize, coordinate: u32) -> usize {
        ((coordinate >> self.group_bits[axis]) as usize).wrapping_mul(self.steps[axis])
    }

    /// Goes that distance.
    #[inline(always)]
    pub(super) fn along(&self, first: *mut u8, axis: usize, coordinate: u32) -> *mut u8 {
        first.wrapping_add(self.distance(axis, coordinate))
    }

    /// Where a row leaves the group that has `x`, or the box.
    #[inline(always)]
    pub(super) fn end_of_group(&self, x: u32) -> u32 {
        (self.corner[0] + self.size[0]).min((x | ((1 << self.group_bits[0]) - 1)) + 1)
    }

    /// The offset in its group of the byte at a position of the image.
    #[inline]
    fn offset(&self, [x, y, z]: [u32; 3]) -> u32 {
        let along = |axis, coordinate| self.pattern.contribution(axis, coordinate);
        (along(0, x) ^ along(1, y) ^ along(2, z) ^ self.flip) & self.offset_mask
    }

    /// Whether the box is also whole blocks that are twice as long as `block` along an axis, of which
    /// the halves lie in one group and less than `limit` bytes apart.
    #[inline(always)]
    pub(super) fn can_double(&self, block: [u8; 3], axis: usize, limit: u32) -> bool {
        let bit = block[axis];
        bit < self.group_bits[axis]
            && (self.corner[axis] | self.size[axis]) >> bit & 1 == 0
            && self.pattern.column(axis, bit.into()) < limit
    }

    /// Whether setting up a vector kernel would take longer than moving the box byte by byte.
    #[inline]
    pub(super) fn is_tiny(&self) -> bool {
        volume(self.size) >> self.run_bits < 128
    }

    /// Whether every cell starts at a multiple of `alignment`, which is at most a cell.
    #[inline]
    pub(super) fn is_aligned(&self, alignment: usize) -> bool {
        (self.tiled_alignment() | self.linear_alignment()) & (alignment - 1) == 0
    }

    /// A number that is as well aligned as the worst of the destination's lines.
    #[inline]
    pub(super) fn destination_alignment(&self) -> usize {
        match self.direction {
            Direction::ToTiles => self.tiled_alignment(),
            Direction::FromTiles => self.linear_alignment(),
        }
    }

    #[inline]
    fn tiled_alignment(&self) -> usize {
        self.tiled.addr() | self.steps[0] | self.steps[1] | self.steps[2]
    }

    #[inline]
    fn linear_alignment(&self) -> usize {
        let slices = if self.size[2] > 1 { self.pitch[1] } else { 0 };
        self.linear.addr().wrapping_sub(self.corner[0] as usize) | self.pitch[0] | slices
    }

    /// Cuts the box into its whole blocks of the shape `block`, and the slabs around them.
    /// It is all edge if the blocks do not fill it, and are fewer than `narrow` bytes across.
    #[inline]
    pub(super) fn split(
        &self,
        block: [u8; 3],
        narrow: u32,
        inside: impl FnOnce(&Self),
        mut edge: impl FnMut(&Self),
    ) {
        let mask = |axis: usize| (1 << block[axis]) - 1;
        if (0..3).all(|axis| (self.corner[axis] | self.size[axis]) & mask(axis) == 0) {
            return inside(self);
        }
        let before: [u32; 3] = from_fn(|i| self.corner[i].wrapping_neg() & mask(i));
        let whole: [u32; 3] = from_fn(|i| self.size[i].saturating_sub(before[i]) & !mask(i));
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

    /// Calls `visit` for every `2^step`-th slice with three things: the linear address of its first
    /// row, the first group of its slab, and the offset in its group of the byte `x` of that row.
    #[inline(always)]
    pub(super) fn for_each_slice(
        &self,
        x: u32,
        step: u8,
        mut visit: impl FnMut(*mut u8, *mut u8, u32),
    ) {
        let [_, top, mut z] = self.corner;
        let back = z + self.size[2];
        let (mut linear, mut offset) = (self.linear, self.offset([x, top, z]));
        while z < back {
            visit(linear, self.along(self.tiled, 2, z), offset);
            z += 1 << step;
            offset ^= self.pattern.step(2, step, z);
            linear = linear.wrapping_add(self.pitch[1].wrapping_shl(step.into()));
        }
    }

    /// The same for each row of blocks, with the first group of its row of groups.
    #[inline(always)]
    pub(super) fn for_each_row(
        &self,
        x: u32,
        [_, y_bits, z_bits]: [u8; 3],
        mut visit: impl FnMut(*mut u8, *mut u8, u32),
    ) {
        let (top, row_step) = (self.corner[1], self.pitch[0].wrapping_shl(y_bits.into()));
        self.for_each_slice(
            x,
            z_bits,
            #[inline(always)]
            |mut row, slab, mut offset| {
                let mut y = top;
                while y < top + self.size[1] {
                    visit(row, self.along(slab, 1, y), offset);
                    y += 1 << y_bits;
                    offset ^= self.pattern.step(1, y_bits, y);
                    row = row.wrapping_add(row_step);
                }
            },
        );
    }
}
