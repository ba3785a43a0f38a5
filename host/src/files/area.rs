//! Boxes of a subresource, in the units of a file: bytes, rows of elements, and slices.

use tilemem::{Subresource, TILE_SIZE, TexelBox};

use super::{Result, Shape};

/// About as much as a large job reads at a time, so that it is still in the cache when written.
pub(super) const BAND_BYTES: u32 = 1 << 20;

/// A box that lies within its subresource. Both fields are `[bytes, rows, slices]`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Area {
    pub subresource: u32,
    pub corner: [u32; 3],
    pub size: [u32; 3],
}

impl Area {
    pub fn whole(index: u32, subresource: &Subresource) -> Self {
        let [_, rows, slices] = subresource.elements.0;
        Self { subresource: index, corner: [0; 3], size: [subresource.row_bytes(), rows, slices] }
    }

    /// A box given in texels, on the corners of blocks; `None` is the whole subresource.
    pub fn checked(shape: &Shape, index: u32, texels: Option<TexelBox>) -> tilemem::Result<Self> {
        let subresource = shape.subresource(index)?;
        let (corner, size) =
            TexelBox::locate(texels, subresource.elements, shape.block(&subresource))?;
        let [corner, size] = [corner, size].map(|size| size.to_bytes(subresource.element_bytes).0);
        Ok(Self { subresource: index, corner, size })
    }

    /// Every subresource, in bands of whole rows that cut no tile.
    pub fn bands(shape: &Shape) -> impl Iterator<Item = Self> {
        shape.subresources().zip(0..).flat_map(|(subresource, index)| {
            let whole = Self::whole(index, &subresource);
            let tile = shape.grid(&subresource).map(|_| shape.tile_size());
            let ([_, rows, slices], [row_bytes, height, _]) = (tile.unwrap_or([1; 3]), whole.size);
            let rows = rows * (BAND_BYTES / (row_bytes * rows * slices)).max(1);
            whole.cells([row_bytes, rows, slices * (rows / height).max(1)]).map(|(_, band)| band)
        })
    }

    /// Its parts in each cell of a grid over the subresource, with the cell's position, x first.
    pub fn cells(self, cell: [u32; 3]) -> impl Iterator<Item = ([u32; 3], Self)> {
        let along = move |axis: usize| {
            self.corner[axis] / cell[axis]
                ..(self.corner[axis] + self.size[axis]).div_ceil(cell[axis])
        };
        let rows = along(2).flat_map(move |z| along(1).map(move |y| (y, z)));
        rows.flat_map(move |(y, z)| along(0).map(move |x| [x, y, z])).map(move |position| {
            let start = std::array::from_fn(|axis| position[axis] * cell[axis]);
            (position, self.clipped(start, cell))
        })
    }

    /// Its part within another box, which it must meet.
    pub fn clipped(self, start: [u32; 3], size: [u32; 3]) -> Self {
        let corner: [u32; 3] = std::array::from_fn(|axis| self.corner[axis].max(start[axis]));
        let end = |axis: usize| (self.corner[axis] + self.size[axis]).min(start[axis] + size[axis]);
        Self { corner, size: std::array::from_fn(|axis| end(axis) - corner[axis]), ..self }
    }

    /// Reads it to the start of an image with the pitches `to`, out of the tiles that it meets.
    /// `read_tile` fills a buffer with the tile at a position.
    pub fn read_from_tiles(
        self,
        tile: [u32; 3],
        (out, to): (&mut [u8], [usize; 2]),
        mut read_tile: impl FnMut([u32; 3], &mut [u8]) -> Result,
    ) -> Result {
        let mut bytes = vec![0; TILE_SIZE as usize];
        self.cells(tile).try_for_each(|(position, part)| {
            read_tile(position, &mut bytes)?;
            let corner = std::array::from_fn(|axis| position[axis] * tile[axis]);
            let from = &bytes[part.offset_from(corner, pitches(tile))..];
            let out = &mut out[part.offset_from(self.corner, to)..];
            copy_box((out, to), (from, pitches(tile)), part.size);
            Ok(())
        })
    }

    pub fn bytes(&self) -> usize {
        self.size.iter().map(|&side| side as usize).product()
    }

    /// The row and slice pitch when it is tightly packed.
    pub fn tight(&self) -> [usize; 2] {
        pitches(self.size)
    }

    /// Where its first byte lies in an image that starts at `origin`.
    pub fn offset_from(&self, origin: [u32; 3], [row, slice]: [usize; 2]) -> usize {
        let [x, y, z] = std::array::from_fn(|axis| (self.corner[axis] - origin[axis]) as usize);
        x + y * row + z * slice
    }

    pub fn texels(&self, subresource: &Subresource) -> TexelBox {
        let [block_width, block_height] = subresource.format.block();
        let texel = |[x, y, z]: [u32; 3]| {
            [x / subresource.element_bytes * block_width, y * block_height, z]
        };
        let end = std::array::from_fn(|axis| self.corner[axis] + self.size[axis]);
        TexelBox { start: texel(self.corner), end: texel(end) }
    }
}

/// The row and slice pitch of a tightly packed box of `[bytes, rows, slices]`.
pub(super) fn pitches([row_bytes, rows, _]: [u32; 3]) -> [usize; 2] {
    [row_bytes as usize, row_bytes as usize * rows as usize]
}

/// Copies a box of `[bytes, rows, slices]` between the starts of two images.
pub(super) fn copy_box(
    (dst, dst_pitch): (&mut [u8], [usize; 2]),
    (src, src_pitch): (&[u8], [usize; 2]),
    size: [u32; 3],
) {
    let [len, rows, slices] = size.map(|side| side as usize);
    for z in 0..slices {
        for y in 0..rows {
            let at = |[row, slice]: [usize; 2]| y * row + z * slice;
            dst[at(dst_pitch)..][..len].copy_from_slice(&src[at(src_pitch)..][..len]);
        }
    }
}
