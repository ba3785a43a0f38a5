//! Reading baked files. No byte is handed on before its checksum has been checked.

use tilemem::{Dimension, Format, ResourceDesc, TILE_SIZE};

use super::{
    CHUNK, Entry, HEADER_BYTES, Index, SHAPE_WORDS, VERSION, VERSION_WORD, checksums_offset,
    file_len, plan,
};
use crate::files::area::{Area, copy_box, pitches};
use crate::files::bytes::{Bytes, Input, word};
use crate::files::texture::Arrangement;
use crate::files::{AlphaMode, Problem, Result, Shape};

pub(in crate::files) fn open(input: &Input) -> Result<(Shape, Arrangement)> {
    let header = input.array::<HEADER_BYTES>(0)?;
    let found = word(&header, VERSION_WORD);
    if found > VERSION {
        return Err(Problem::Newer { found, known: VERSION });
    }
    let shape =
        shape(&header).ok_or_else(|| Problem::damaged("the header describes no texture"))?;
    let (entries, chunks) = plan(&shape)?;
    let len = file_len(&entries);
    input.check_holds(len)?;

    let mut stored = vec![0; entries[0].offset as usize];
    input.read_at(0, &mut stored)?;
    let table = &stored[checksums_offset(&entries)..];
    let index = Index { entries, checksums: (0..chunks).map(|at| word(table, at)).collect() };
    if index.to_bytes(&shape) != stored {
        return Err(Problem::damaged("the header and index do not match their checksum"));
    }
    if input.len > len {
        return Err(Problem::Damaged(format!("{} bytes follow its end", input.len - len)));
    }
    Ok((shape, Arrangement::Baked(index)))
}

fn shape(header: &[u8]) -> Option<Shape> {
    let [dimension, format, width, height, depth_or_array_size, mip_levels, cube, alpha] =
        std::array::from_fn(|index| word(header, SHAPE_WORDS + index));
    let dimensions = [Dimension::Texture1D, Dimension::Texture2D, Dimension::Texture3D];
    let desc = ResourceDesc {
        dimension: dimensions.into_iter().find(|&known| known as u32 == dimension)?,
        depth_or_array_size,
        mip_levels,
        ..ResourceDesc::texture_2d(Format::from_number(format)?, width, height)
    };
    let mut shape = Shape::new(&desc).ok()?.with_cube(cube != 0).ok()?;
    shape.alpha_mode = AlphaMode::from_number(alpha);
    Some(shape)
}

impl Index {
    /// Fills `out` with whole chunks of a subresource, from its chunk `first`.
    pub fn read_chunks(
        &self,
        bytes: &Bytes,
        subresource: u32,
        first: u32,
        out: &mut [u8],
    ) -> Result {
        let entry = &self.entries[subresource as usize];
        bytes.read_at(entry.offset + u64::from(first) * TILE_SIZE, out)?;
        for (chunk, number) in out.chunks(CHUNK).zip(first..) {
            if crc32fast::hash(chunk) != self.checksums[(entry.first_chunk + number) as usize] {
                let kind = if entry.row_pitch.is_some() { "chunk" } else { "tile" };
                let cause = format!(
                    "{kind} {number} of subresource {subresource} does not match its checksum"
                );
                return Err(Problem::Damaged(cause));
            }
        }
        Ok(())
    }

    /// Reads a box to the start of an image with the pitches `to`.
    pub fn read(
        &self,
        bytes: &Bytes,
        shape: &Shape,
        area: &Area,
        out: &mut [u8],
        to: [usize; 2],
    ) -> Result {
        let entry = &self.entries[area.subresource as usize];
        let mut chunks = Vec::new();
        if let Some(row_pitch) = entry.row_pitch {
            // As many rows as make up a few chunks are read at a time.
            let rows = (16 * CHUNK as u32).div_ceil(row_pitch);
            return area.cells([row_pitch, rows, 1]).try_for_each(|(_, band)| {
                let (start, from) =
                    self.read_around(bytes, entry, row_pitch, &band, &mut chunks)?;
                copy_box(
                    (&mut out[band.offset_from(area.corner, to)..], to),
                    (&chunks[start..], from),
                    band.size,
                );
                Ok(())
            });
        }

        let (tilemem::Tiles([across, down, _]), tile) =
            (entry.subresource.grid.unwrap_or_default(), shape.tile_size());
        chunks.resize(CHUNK, 0);
        area.cells(tile).try_for_each(|([x, y, z], part)| {
            self.read_chunks(bytes, area.subresource, (z * down + y) * across + x, &mut chunks)?;
            let start = part.offset_from([x * tile[0], y * tile[1], z * tile[2]], pitches(tile));
            copy_box(
                (&mut out[part.offset_from(area.corner, to)..], to),
                (&chunks[start..], pitches(tile)),
                part.size,
            );
            Ok(())
        })
    }

    /// Reads the chunks that hold some rows of a footprint, and returns where and how those lie.
    fn read_around(
        &self,
        bytes: &Bytes,
        entry: &Entry,
        row_pitch: u32,
        band: &Area,
        chunks: &mut Vec<u8>,
    ) -> Result<(usize, [usize; 2])> {
        let pitch = pitches([row_pitch, entry.subresource.elements[1], 1]);
        let start = band.offset_from([0; 3], pitch);
        let end = start + (band.size[1] as usize - 1) * pitch[0] + band.size[0] as usize;
        let first = start / CHUNK;
        chunks.resize(end.next_multiple_of(CHUNK).min(entry.len as usize) - first * CHUNK, 0);
        self.read_chunks(bytes, band.subresource, first as u32, chunks)?;
        Ok((start % CHUNK, pitch))
    }
}
