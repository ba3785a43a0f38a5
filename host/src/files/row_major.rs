//! Subresources that are stored row after row, as in DDS and KTX2.

use std::cell::RefCell;
use std::sync::Arc;

use tilemem::{Format, Subresource, TILE_SIZE};

use super::area::{Area, copy_box, pitches};
use super::format::Repack;
use super::input::Input;
use super::output::Output;
use super::{FileError, Progress, Result, Shape, TextureFormat};

/// Rows are read this much at a time on their way into tiles, so that they stay in the cache.
const SCRATCH_BYTES: usize = 128 << 10;

thread_local! {
    static SCRATCH: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Fills a buffer with a tightly packed box.
pub(super) type ReadBand<'a> = &'a (dyn Fn(&Area, &mut [u8]) -> Result<(), FileError> + Sync);

/// Where texels start, what lies between them, and how they differ from the texture's.
#[derive(Clone)]
pub(super) struct Storage {
    pub start: u64,
    pub row_alignment: u32,
    /// Further copies of each layer's last mip.
    pub surplus_mips: u32,
    /// For each plane, what makes its elements out of the stored texels.
    repacks: [Option<Arc<Repack>>; 2],
}

impl Storage {
    /// Nothing between the texels, and each plane by itself.
    pub fn tight(start: u64, repack: Option<Repack>) -> Self {
        Self { start, row_alignment: 1, surplus_mips: 0, repacks: [repack.map(Arc::new), None] }
    }

    /// The same with depth and stencil in one texel, as files have them, if the format has both.
    pub fn with_shared_stencil(self, format: TextureFormat, stencil_is_first: bool) -> Self {
        let (texel_bytes, depth, stencil): (_, &[u32], _) = match format.dxgi().map(Format::family)
        {
            Some(Format::R24G8_TYPELESS) if stencil_is_first => (4, &[1, 2, 3], 0),
            Some(Format::R24G8_TYPELESS) => (4, &[0, 1, 2], 3),
            Some(Format::R32G8X24_TYPELESS) => (8, &[0, 1, 2, 3], 4),
            _ => return self,
        };
        let planes =
            [Repack::of_bytes(texel_bytes, depth, 4), Repack::of_bytes(texel_bytes, &[stencil], 1)];
        Self { repacks: planes.map(|plane| Some(Arc::new(plane))), ..self }
    }

    /// A subresource that starts at `offset`.
    pub fn place(&self, subresource: &Subresource, offset: u64) -> Placement {
        let repack = self.repacks.get(subresource.plane as usize).cloned().flatten();
        let row_bytes = subresource.row_bytes() as usize;
        let row_bytes = repack.as_ref().map_or(row_bytes, |it| it.stored(row_bytes)) as u32;
        let row_pitch = row_bytes.next_multiple_of(self.row_alignment);
        Placement { offset, pitch: pitches([row_pitch, subresource.elements[1], 1]), repack }
    }

    /// The bytes that a subresource takes.
    pub fn len(&self, subresource: &Subresource) -> u64 {
        self.place(subresource, 0).pitch[1] as u64 * u64::from(subresource.elements[2])
    }

    /// The placements, by subresource index, of data in the order of a DDS file: layer by layer,
    /// each with all its mips or planes. Also returns where they end.
    pub fn by_layer(&self, shape: &Shape) -> (Vec<Placement>, u64) {
        let subresources: Vec<_> = shape.subresources().collect();
        let mut order: Vec<_> = subresources.iter().enumerate().collect();
        order.sort_by_key(|(_, subresource)| subresource.layer);
        let (mut offsets, mut end) = (vec![0; order.len()], self.start);
        for (index, subresource) in order {
            if subresource.plane > 0 && self.repacks[1].is_some() {
                offsets[index] = offsets[index - shape.plane_subresources() as usize];
                continue;
            }
            let is_last = subresource.mip + 1 == shape.desc().mip_levels;
            let copies = 1 + if is_last { self.surplus_mips } else { 0 };
            offsets[index] = end;
            end += self.len(subresource) * u64::from(copies);
        }
        (subresources.iter().zip(offsets).map(|(it, offset)| self.place(it, offset)).collect(), end)
    }
}

/// Where a subresource starts, and how its rows and slices are spaced.
#[derive(Clone)]
pub(super) struct Placement {
    pub offset: u64,
    pub pitch: [usize; 2],
    pub repack: Option<Arc<Repack>>,
}

impl Placement {
    pub fn offset_of(&self, area: &Area) -> u64 {
        let ([x, y, z], [row, slice]) = (area.corner.map(u64::from), self.pitch);
        let x = self.repack.as_ref().map_or(x, |repack| repack.stored(x as usize) as u64);
        self.offset + x + y * row as u64 + z * slice as u64
    }

    /// The input from a box's first byte on, if it is in memory and needs no converting.
    pub fn borrow<'a>(&self, input: &'a Input, area: &Area) -> Option<&'a [u8]> {
        input.memory().filter(|_| self.repack.is_none())?.get(self.offset_of(area) as usize..)
    }

    /// Reads a box to the start of an image with the pitches `to`.
    pub fn read(&self, input: &Input, area: &Area, out: &mut [u8], to: [usize; 2]) -> Result {
        let ([len, rows, slices], from) = (area.size.map(|side| side as usize), self.pitch);
        // Rows that follow each other on both sides are one read.
        let is_one_run = [from[0], to[0]] == [len; 2] && self.repack.is_none();
        let (len, rows) = if is_one_run { (len * rows, 1) } else { (len, rows) };
        let (start, mut stored) = (self.offset_of(area), Vec::new());
        for z in 0..slices {
            for y in 0..rows {
                let at = |[row, slice]: [usize; 2]| y * row + z * slice;
                let (offset, out) = (start + at(from) as u64, &mut out[at(to)..][..len]);
                if let Some(repack) = &self.repack {
                    stored.resize(repack.stored(len), 0);
                    input.read_at(offset, &mut stored)?;
                    repack.apply(&stored, out);
                } else {
                    input.read_at(offset, out)?;
                }
            }
        }
        Ok(())
    }

    /// Reads a box that starts at the corner of a tile and stays in its row of tiles, into tiles of
    /// `[bytes, rows, slices]`.
    pub fn read_tiles(&self, input: &Input, area: &Area, tile: [u32; 3], out: &mut [u8]) -> Result {
        let ([tile_row, tile_slice], row_bytes) = (pitches(tile), area.size[0] as usize);
        let band_rows = (SCRATCH_BYTES / row_bytes).clamp(1, area.size[1] as usize);
        SCRATCH.with_borrow_mut(|scratch| {
            for (_, band) in area.cells([1 << 30, band_rows as u32, 1]) {
                let (rows, pitch) = match self.borrow(input, &band) {
                    Some(rows) => (rows, self.pitch[0]),
                    None => {
                        scratch.resize(band.bytes().max(scratch.len()), 0);
                        self.read(input, &band, scratch, band.tight())?;
                        (&scratch[..], row_bytes)
                    }
                };
                let start = band.offset_from(area.corner, [tile_row, tile_slice]);
                let lefts = (0..row_bytes).step_by(tile_row);
                for (out, left) in out.chunks_mut(TILE_SIZE as usize).zip(lefts) {
                    let size = [(row_bytes - left).min(tile_row) as u32, band.size[1], 1];
                    copy_box((&mut out[start..], [tile_row, 0]), (&rows[left..], [pitch, 0]), size);
                }
            }
            Ok(())
        })
    }
}

/// Writes every subresource where its placement says, which must pad no rows.
pub(super) fn write(
    shape: &Shape,
    read: ReadBand,
    placements: &[Placement],
    output: &Output,
    progress: Progress,
) -> Result<(), FileError> {
    let write_band = |band: Area, buffer: &mut Vec<u8>| {
        let placement = &placements[band.subresource as usize];
        buffer.resize(band.bytes(), 0);
        read(&band, buffer)?;
        let mut done = buffer.len();
        if let Some(depth) = &placement.repack {
            let subresource = band.subresource + shape.plane_subresources();
            let stencil =
                Area { subresource, size: [band.size[0] / 4, band.size[1], band.size[2]], ..band };
            let mut plane = std::mem::replace(buffer, vec![0; depth.stored(band.bytes())]);
            depth.put_back(&plane, buffer);
            plane.truncate(stencil.bytes());
            read(&stencil, &mut plane)?;
            done += plane.len();
            if let Some(stencil) = &placements[subresource as usize].repack {
                stencil.put_back(&plane, buffer);
            }
        }
        for (slice, z) in buffer.chunks(buffer.len() / band.size[2] as usize).zip(0..) {
            output.write_at(placement.offset_of(&band) + z * placement.pitch[1] as u64, slice)?;
        }
        Ok(done)
    };
    // Stencil is written with its depth.
    let is_stencil = |band: &Area| {
        shape.desc().format.has_stencil() && band.subresource >= shape.plane_subresources()
    };
    let bands = Area::bands(shape).filter(|band| !is_stencil(band));
    output.run(shape.packed_bytes(), bands, write_band, progress)
}
