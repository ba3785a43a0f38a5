//! Subresources that are stored row after row, as in DDS and KTX2.

use tilemem::{Format, Subresource, TILE_SIZE};

use super::area::{Area, copy_box, pitches};
use super::bytes::Bytes;
use super::stencil::{Field, StencilOrder};
use super::{Result, Shape};

/// Rows are read this much at a time on their way into tiles, so that they stay in the cache.
const SCRATCH_BYTES: usize = 128 << 10;

/// Where a subresource starts, and how its rows and slices are spaced.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    pub offset: u64,
    pub pitch: [usize; 2],
    pub field: Option<Field>,
}

impl Placement {
    /// A subresource of a texture with this format, at the spacing's start.
    pub fn new(format: Format, subresource: &Subresource, spacing: Spacing) -> Self {
        let field = Field::of(format, subresource, spacing.stencil);
        let row_bytes = subresource.row_bytes() as usize;
        let row_bytes = field.map_or(row_bytes, |field| field.stored(row_bytes)) as u32;
        let row_pitch = row_bytes.next_multiple_of(spacing.row_alignment);
        let pitch = pitches([row_pitch, subresource.elements[1], 1]);
        Self { offset: spacing.start, pitch, field }
    }

    /// The bytes that the subresource takes.
    pub fn len(&self, subresource: &Subresource) -> u64 {
        self.pitch[1] as u64 * u64::from(subresource.elements[2])
    }

    /// The placements, by subresource index, of data in the order of a DDS file: layer by layer,
    /// each with all its mips or planes. Also returns where they end.
    pub fn by_layer(shape: &Shape, spacing: Spacing) -> (Vec<Self>, u64) {
        let mut order: Vec<_> = shape.layout().subresources().enumerate().collect();
        order.sort_by_key(|(_, subresource)| subresource.layer);
        let mut placements = vec![Self { offset: 0, pitch: [0; 2], field: None }; order.len()];
        let (plane_len, mut end) = (shape.plane_subresources() as usize, spacing.start);
        for (index, subresource) in order {
            let mut placement =
                Self::new(shape.desc().format, &subresource, Spacing { start: end, ..spacing });
            if placement.field.is_some() && subresource.plane > 0 {
                placement.offset = placements[index - plane_len].offset;
            } else {
                let is_last = subresource.mip + 1 == shape.desc().mip_levels;
                let copies = 1 + if is_last { spacing.surplus_mips } else { 0 };
                end += placement.len(&subresource) * u64::from(copies);
            }
            placements[index] = placement;
        }
        (placements, end)
    }

    pub fn offset_of(&self, area: &Area) -> u64 {
        let ([x, y, z], [row, slice]) = (area.corner.map(u64::from), self.pitch);
        let x = self.field.map_or(x, |field| field.stored(x as usize) as u64);
        self.offset + x + y * row as u64 + z * slice as u64
    }

    /// Reads a box to the start of an image with the pitches `to`.
    pub fn read(&self, bytes: &Bytes, area: &Area, out: &mut [u8], to: [usize; 2]) -> Result {
        let ([len, rows, slices], from) = (area.size.map(|side| side as usize), self.pitch);
        // Rows that follow each other on both sides are one read.
        let (len, rows) = if [from[0], to[0]] == [len; 2] && self.field.is_none() {
            (len * rows, 1)
        } else {
            (len, rows)
        };
        let (start, mut texels) = (self.offset_of(area), Vec::new());
        for z in 0..slices {
            for y in 0..rows {
                let at = |[row, slice]: [usize; 2]| y * row + z * slice;
                let (offset, out) = (start + at(from) as u64, &mut out[at(to)..][..len]);
                if let Some(field) = self.field {
                    texels.resize(field.stored(len), 0);
                    bytes.read_at(offset, &mut texels)?;
                    field.extract(&texels, out);
                } else {
                    bytes.read_at(offset, out)?;
                }
            }
        }
        Ok(())
    }

    /// Reads a box that starts at the corner of a tile and stays in its row of tiles, into tiles of
    /// `[bytes, rows, slices]`.
    pub fn read_tiles(&self, bytes: &Bytes, area: &Area, tile: [u32; 3], out: &mut [u8]) -> Result {
        let ([tile_row, tile_slice], row_bytes) = (pitches(tile), area.size[0] as usize);
        let band_rows = (SCRATCH_BYTES / row_bytes).clamp(1, area.size[1] as usize);
        let mut scratch = Vec::new();
        for (_, band) in area.cells([1 << 30, band_rows as u32, 1]) {
            let (rows, pitch) = match bytes {
                Bytes::Memory(memory) => (&memory[self.offset_of(&band) as usize..], self.pitch[0]),
                Bytes::File(_) => {
                    scratch.resize(band.bytes(), 0);
                    self.read(bytes, &band, &mut scratch, band.tight())?;
                    (&scratch[..], row_bytes)
                }
            };
            let start = band.offset_from(area.corner, [tile_row, tile_slice]);
            for (out, left) in
                out.chunks_mut(TILE_SIZE as usize).zip((0..row_bytes).step_by(tile_row))
            {
                let size = [(row_bytes - left).min(tile_row) as u32, band.size[1], 1];
                copy_box((&mut out[start..], [tile_row, 0]), (&rows[left..], [pitch, 0]), size);
            }
        }
        Ok(())
    }
}

/// Where texels start, and what lies between them.
#[derive(Clone, Copy)]
pub(super) struct Spacing {
    pub start: u64,
    pub row_alignment: u32,
    /// Further copies of each layer's last mip.
    pub surplus_mips: u32,
    pub stencil: StencilOrder,
}

impl Spacing {
    pub const fn tight(start: u64) -> Self {
        Self { start, row_alignment: 1, surplus_mips: 0, stencil: StencilOrder::AfterDepth }
    }
}
