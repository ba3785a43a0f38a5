//! One side of a copy: some memory, and how an image is arranged in it.
//!
//! Positions and sizes are `[bytes, rows, slices]`. A view sees its image from the first corner of
//! the box that is being copied.

use core::array::from_fn;

use super::pattern::Pattern;
use crate::bytes::Span;
use crate::layout::TILE_SIZE;

/// Memory that comes in 64 KB pages, of which any may be missing.
pub(crate) trait Pages: Sync {
    fn page(&self, index: u32) -> Option<Span<'_>>;
}

#[derive(Clone, Copy)]
pub(crate) enum Memory<'a> {
    Flat(Span<'a>),
    Paged(&'a dyn Pages),
}

impl<'a> Memory<'a> {
    /// How many of the `len` bytes at `offset` are contiguous.
    #[inline]
    pub fn contiguous(&self, offset: u64, len: u64) -> u64 {
        match self {
            Self::Flat(_) => len,
            Self::Paged(_) => len.min(TILE_SIZE - offset % TILE_SIZE),
        }
    }

    /// Calls `visit` with the offset, and the memory if any, of each contiguous part of a range.
    pub fn for_each_span(
        &self,
        mut offset: u64,
        len: u64,
        mut visit: impl FnMut(u64, Option<Span<'a>>),
    ) {
        let end = offset + len;
        while offset < end {
            let len = self.contiguous(offset, end - offset);
            visit(offset, self.span(offset, len));
            offset += len;
        }
    }

    /// Contiguous bytes, or `None` if their page is missing.
    #[inline]
    pub fn span(&self, offset: u64, len: u64) -> Option<Span<'a>> {
        match *self {
            Self::Flat(span) => Some(span.part(offset, len)),
            Self::Paged(pages) => pages
                .page((offset / TILE_SIZE) as u32)
                .map(|page| page.part(offset % TILE_SIZE, len)),
        }
    }
}

/// An image in rows or in tiles.
#[derive(Clone, Copy)]
pub(crate) enum View<'a> {
    Linear(LinearView<'a>),
    Tiled(TiledView<'a>),
}

#[derive(Clone, Copy)]
pub(crate) struct LinearView<'a> {
    pub memory: Memory<'a>,
    /// Where the corner is.
    pub offset: u64,
    /// From one row to the next, and from one slice to the next.
    pub pitch: [u64; 2],
}

#[derive(Clone, Copy)]
pub(crate) struct TiledView<'a> {
    pub memory: Memory<'a>,
    pub placement: Placement<'a>,
    pub corner: [u32; 3],
}

/// Where the bytes of a tiled image lie. The byte `[x, y, z]`, in the tile `[i, j, k]`, is at
///
/// ```text
/// offset + i * steps[0] + j * steps[1] + k * steps[2] + (pattern(x, y, z) ^ flip)
/// ```
#[derive(Clone, Copy)]
pub(crate) struct Placement<'a> {
    pub pattern: &'a Pattern,
    pub offset: u64,
    /// A negative step makes tiles run backwards.
    pub steps: [i64; 3],
    /// Less than the pattern's tile.
    pub flip: u32,
    /// Whether each byte of the pattern stands for three, as elements of 3, 6 and 12 bytes need.
    pub is_tripled: bool,
}

/// A linear box in memory that no page boundary or hole interrupts.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    /// Starts with the corner.
    pub span: Span<'a>,
    pub pitch: [u64; 2],
}

impl<'a> View<'a> {
    #[inline]
    pub fn linear(memory: Memory<'a>, offset: u64, pitch: [u64; 2]) -> Self {
        Self::Linear(LinearView { memory, offset, pitch })
    }

    /// `grid` counts the tiles across and down. In paged memory, `pattern` has 64 KB tiles and
    /// `offset` is that of a page.
    #[inline]
    pub fn tiled(memory: Memory<'a>, offset: u64, pattern: &'a Pattern, grid: [u32; 2]) -> Self {
        let placement = Placement::in_grid(pattern, offset, grid);
        Self::Tiled(TiledView { memory, placement, corner: [0; 3] })
    }

    /// The same image, seen from a corner further in.
    #[inline]
    pub fn at(self, position: [u32; 3]) -> Self {
        match self {
            Self::Linear(view) => Self::linear(
                view.memory,
                view.offset + linear_offset(position, view.pitch),
                view.pitch,
            ),
            Self::Tiled(view) => Self::Tiled(view.at(position)),
        }
    }

    /// A box that is not empty as rows, if the image is linear and the box is in one piece.
    #[inline]
    pub(super) fn rows(&self, size: [u32; 3]) -> Option<Rows<'a>> {
        let &Self::Linear(LinearView { memory, offset, pitch }) = self else { return None };
        let len = linear_len(size, pitch);
        let is_whole = memory.contiguous(offset, len) == len;
        is_whole.then(|| memory.span(offset, len))?.map(|span| Rows { span, pitch })
    }
}

impl<'a> TiledView<'a> {
    #[inline]
    pub(super) fn at(&self, [x, y, z]: [u32; 3]) -> Self {
        let [left, top, front] = self.corner;
        Self { corner: [left + x, top + y, front + z], ..*self }
    }

    #[inline]
    pub(super) fn tile_bits(&self) -> [u8; 3] {
        self.placement.pattern.tile_bits
    }

    /// The tile at the corner, if the row of tiles is that long and the tile is mapped.
    pub(super) fn first_tile(&self) -> Option<Span<'a>> {
        let [across, down, _] = self.placement.steps;
        let is_in_row = i64::from(self.corner[0] >> self.tile_bits()[0]) * across < down;
        let (offset, len) = self.placement.range(self.corner, [1; 3]);
        is_in_row.then(|| self.memory.span(offset, len))?
    }

    /// Cuts a box wherever a coordinate of the pattern is a multiple of `2^bits`. Calls `visit` with
    /// each cut's position in the box, the view from there, and its size.
    #[inline]
    pub(super) fn for_each_cut(
        &self,
        size: [u32; 3],
        bits: [u8; 3],
        mut visit: impl FnMut([u32; 3], &Self, [u32; 3]),
    ) {
        let (corner, size) = (self.placement.in_units(self.corner), self.placement.in_units(size));
        let unit = self.placement.unit();
        let cuts = |axis: usize| cuts(corner[axis], size[axis], bits[axis]);
        for (z, depth) in cuts(2) {
            for (y, height) in cuts(1) {
                for (x, width) in cuts(0) {
                    let position = [x * unit, y, z];
                    visit(position, &self.at(position), [width * unit, height, depth]);
                }
            }
        }
    }
}

impl<'a> Placement<'a> {
    /// Tiles one after another: `across` in a row, and `down` rows in a slab.
    #[inline]
    pub fn in_grid(pattern: &'a Pattern, offset: u64, [across, down]: [u32; 2]) -> Self {
        let tile = i64::from(pattern.tile_bytes());
        let row = tile * i64::from(across);
        let steps = [tile, row, row.wrapping_mul(down.into())];
        Self { pattern, offset, steps, flip: 0, is_tripled: false }
    }

    /// The bytes that one byte of the pattern stands for.
    #[inline]
    pub fn unit(&self) -> u32 {
        if self.is_tripled { 3 } else { 1 }
    }

    /// A position or size with x counted as the pattern counts it.
    #[inline]
    pub(super) fn in_units(&self, [x, y, z]: [u32; 3]) -> [u32; 3] {
        [if self.is_tripled { x / 3 } else { x }, y, z]
    }

    /// The offset and length of the shortest range that holds every tile of a box.
    #[inline]
    pub fn range(&self, corner: [u32; 3], size: [u32; 3]) -> (u64, u64) {
        let (corner, size) = (self.in_units(corner), self.in_units(size));
        let (mut offset, mut len) =
            (self.offset, u64::from(self.pattern.tile_bytes() * self.unit()));
        for axis in 0..3 {
            let (bits, step) = (self.pattern.tile_bits[axis], self.steps[axis]);
            let (first, last) = (corner[axis] >> bits, (corner[axis] + size[axis] - 1) >> bits);
            let lowest = if step < 0 { last } else { first };
            offset = offset.wrapping_add_signed(i64::from(lowest) * step);
            len += u64::from(last - first) * step.unsigned_abs();
        }
        (offset, len)
    }

    /// Where one byte is. This is the slow and obvious reference that the kernels are held to.
    pub fn address(&self, position: [u32; 3]) -> u64 {
        let in_units = self.in_units(position);
        let tiles: [i64; 3] =
            from_fn(|axis| (in_units[axis] >> self.pattern.tile_bits[axis]).into());
        let tile = (0..3).map(|axis| tiles[axis] * self.steps[axis]).sum();
        let within = (self.pattern.byte_offset(in_units) ^ self.flip) * self.unit();
        self.offset.wrapping_add_signed(tile) + u64::from(within + position[0] % self.unit())
    }
}

impl Rows<'_> {
    /// The rows of a box within this one.
    #[inline]
    pub fn part(self, position: [u32; 3], size: [u32; 3]) -> Self {
        let span =
            self.span.part(linear_offset(position, self.pitch), linear_len(size, self.pitch));
        Self { span, ..self }
    }
}

/// Cuts `start..start + len` at the multiples of `2^bits`. Gives each stretch's distance from
/// `start`, and its length.
#[inline]
fn cuts(start: u32, len: u32, bits: u8) -> impl Iterator<Item = (u32, u32)> {
    let (mut at, end) = (start, start + len);
    core::iter::from_fn(move || {
        let stretch = (at - start, end.min((at | ((1 << bits) - 1)) + 1) - at);
        at += stretch.1;
        (stretch.1 > 0).then_some(stretch)
    })
}

#[inline]
pub(crate) fn packed_pitch([width, height, _]: [u32; 3]) -> [u64; 2] {
    [width.into(), u64::from(width) * u64::from(height)]
}

#[inline]
fn linear_offset([x, y, z]: [u32; 3], [row, slice]: [u64; 2]) -> u64 {
    u64::from(x) + u64::from(y) * row + u64::from(z) * slice
}

/// From the first byte of a linear box that is not empty to its end.
#[inline]
fn linear_len([width, height, depth]: [u32; 3], pitch: [u64; 2]) -> u64 {
    linear_offset([width, height - 1, depth - 1], pitch)
}

/// Calls `visit` with the offsets in two linear images, and the length, of each run of a box.
/// Rows and slices that touch in both images make one run.
#[inline]
pub(super) fn for_each_run(
    [width, mut height, mut depth]: [u32; 3],
    pitches: [[u64; 2]; 2],
    mut visit: impl FnMut([u64; 2], u64),
) {
    let mut len = u64::from(width);
    if pitches.iter().all(|pitch| pitch[0] == len) {
        (len, height) = (len * u64::from(height), 1);
        if pitches.iter().all(|pitch| pitch[1] == len) {
            (len, depth) = (len * u64::from(depth), 1);
        }
    }
    for z in 0..depth {
        for y in 0..height {
            visit(pitches.map(|pitch| linear_offset([0, y, z], pitch)), len);
        }
    }
}
