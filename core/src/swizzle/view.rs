//! One side of a copy: some memory, and how an image is arranged in it.

use super::pattern::{AXIS_BITS, Pattern};
use crate::bytes::Span;
use crate::layout::TILE_SIZE;

/// Memory that comes in 64 KB pages, of which any may be missing.
pub(crate) trait Pages: Sync {
    fn page(&self, index: u32) -> Option<Span<'_>>;

    /// The number of a page's owner, and which of the owner's pages it is.
    #[cfg(feature = "debug")]
    fn origin(&self, index: u32) -> Option<(u32, u32)>;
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

/// An image, seen from the first corner of the box that is being copied.
///
/// Positions and sizes are `[bytes, rows, slices]`.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(super) memory: Memory<'a>,
    /// Of the corner if the image is linear, and of the first tile if it is tiled.
    pub(super) offset: u64,
    pub(super) arrangement: Arrangement<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Arrangement<'a> {
    /// With the row pitch and the slice pitch.
    Linear([u64; 2]),
    Tiled(Tiles<'a>),
}

#[derive(Clone, Copy)]
pub(super) struct Tiles<'a> {
    pub pattern: &'a Pattern,
    /// Tiles across and down.
    pub grid: [u32; 2],
    pub corner: [u32; 3],
    /// Tiles that are side by side in flat memory are walked as one, `2^group_bits` at a time, so
    /// that the linear side is met in longer rows.
    pub group_bits: u8,
}

/// The share of a box that lies in one tile, or in one group of small tiles that are side by side.
pub(super) struct Part {
    /// From the corner of the box.
    pub position: [u32; 3],
    pub size: [u32; 3],
    /// Where the group starts in memory, and the bytes of the tiles in it.
    pub offset: u64,
    pub len: u64,
}

impl<'a> View<'a> {
    #[inline]
    pub fn linear(memory: Memory<'a>, offset: u64, pitch: [u64; 2]) -> Self {
        Self { memory, offset, arrangement: Arrangement::Linear(pitch) }
    }

    /// A linear image of `size` with no padding.
    #[inline]
    pub fn packed(memory: Memory<'a>, offset: u64, size: [u32; 3]) -> Self {
        Self::linear(memory, offset, [size[0].into(), u64::from(size[0]) * u64::from(size[1])])
    }

    /// In paged memory, `pattern` has 64 KB tiles and `offset` is that of a page.
    #[inline]
    pub fn tiled(memory: Memory<'a>, offset: u64, pattern: &'a Pattern, grid: [u32; 2]) -> Self {
        let tiles = Tiles { pattern, grid, corner: [0; 3], group_bits: 0 };
        Self { memory, offset, arrangement: Arrangement::Tiled(tiles) }
    }

    /// The same image, seen from a corner further in.
    #[inline]
    pub fn at(mut self, position: [u32; 3]) -> Self {
        match &mut self.arrangement {
            Arrangement::Linear(pitch) => self.offset += linear_offset(position, *pitch),
            Arrangement::Tiled(Tiles { corner, .. }) => {
                *corner = core::array::from_fn(|axis| corner[axis] + position[axis]);
            }
        }
        self
    }

    /// Calls `visit` with the offset and length of byte ranges that cover a box: whole tiles of
    /// a tiled image, and rows of a linear one.
    pub fn for_each_range(&self, size: [u32; 3], visit: &mut dyn FnMut(u64, u64)) {
        match self.arrangement {
            _ if size.contains(&0) => {}
            Arrangement::Tiled(tiles) => {
                self.for_each_part(&tiles, size, |part| visit(part.offset, part.len));
            }
            Arrangement::Linear(pitch) => {
                for_each_run(size, [pitch; 2], |[at, _], len| visit(self.offset + at, len));
            }
        }
    }

    /// The tile at a position of a tiled image, if there is one and it is mapped.
    pub(super) fn tile_at(&self, position: [u32; 3]) -> Option<Span<'a>> {
        let view = self.at(position);
        let Arrangement::Tiled(tiles) = &view.arrangement else { return None };
        let mut tile = None;
        if tiles.corner[0] >> tiles.pattern.tile_bits[0] < tiles.grid[0] {
            view.for_each_part(tiles, [1; 3], |part| {
                tile = view.memory.span(part.offset, part.len)
            });
        }
        tile
    }

    /// A linear box as one span with its pitches, if no page boundary or hole interrupts it.
    #[inline]
    pub(super) fn contiguous(&self, size: [u32; 3]) -> Option<(Span<'a>, [u64; 2])> {
        let Arrangement::Linear(pitch) = self.arrangement else { return None };
        let len = linear_offset([size[0], size[1] - 1, size[2] - 1], pitch);
        let whole = self.memory.contiguous(self.offset, len) == len;
        whole.then(|| self.memory.span(self.offset, len))?.map(|span| (span, pitch))
    }

    /// Cuts a box that is not empty along the tiles, in the order of their addresses.
    #[inline]
    pub(super) fn for_each_part(&self, tiles: &Tiles, size: [u32; 3], visit: impl FnMut(&Part)) {
        if crate::tuning::SPECIALISES_LOOPS {
            self.walk(tiles, size, visit);
        } else {
            self.walk(tiles, size, &mut { visit } as &mut dyn FnMut(&Part));
        }
    }

    #[inline]
    fn walk(&self, tiles: &Tiles, size: [u32; 3], mut visit: impl FnMut(&Part)) {
        let Tiles { pattern, grid, corner, .. } = *tiles;
        let [x_bits, y_bits, z_bits] = pattern.tile_bits;
        let (tile_bytes, group_bits) = (u64::from(pattern.tile_bytes()), tiles.group_bits);
        let cuts = |axis: usize, bits: u8| cuts(corner[axis], size[axis], bits);
        for (z, depth) in cuts(2, z_bits) {
            for (y, height) in cuts(1, y_bits) {
                let row = u64::from(z >> z_bits) * u64::from(grid[1]) + u64::from(y >> y_bits);
                for (x, width) in cuts(0, x_bits + group_bits) {
                    let column = x >> (x_bits + group_bits) << group_bits;
                    let tile = row * u64::from(grid[0]) + u64::from(column);
                    visit(&Part {
                        position: [x - corner[0], y - corner[1], z - corner[2]],
                        size: [width, height, depth],
                        offset: self.offset + tile * tile_bytes,
                        len: u64::from(((x + width - 1) >> x_bits) + 1 - column) * tile_bytes,
                    });
                }
            }
        }
    }
}

impl Tiles<'_> {
    /// The same, walked in groups of `2^bits` bytes if the tiles are smaller.
    #[inline]
    pub(super) fn grouped(self, bits: u8) -> Self {
        let wanted = bits.saturating_sub(self.pattern.tile_bytes().ilog2() as u8);
        let group_bits = wanted.min(AXIS_BITS as u8 - self.pattern.tile_bits[0]);
        Self { group_bits, ..self }
    }
}

/// The start and length of each stretch of `start..start + len` between multiples of `2^bits`.
#[inline]
pub(super) fn cuts(mut start: u32, len: u32, bits: u8) -> impl Iterator<Item = (u32, u32)> {
    let end = start + len;
    core::iter::from_fn(move || {
        let stretch = (start, end.min((start | ((1 << bits) - 1)) + 1) - start);
        start += stretch.1;
        (stretch.1 > 0).then_some(stretch)
    })
}

#[inline]
pub(super) fn linear_offset([x, y, z]: [u32; 3], [row, slice]: [u64; 2]) -> u64 {
    u64::from(x) + u64::from(y) * row + u64::from(z) * slice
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
