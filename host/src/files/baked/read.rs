//! Reading baked files. No byte is handed on before its checksum has been checked.

use std::cell::RefCell;

use tilemem::{Dimension, Format, ResourceDesc, TILE_SIZE, Tiles};
use zstd::zstd_safe::DCtx;

use super::{
    CHUNK, Entry, Extension, HEADER_BYTES, NEWEST_VERSION, Plan, SHAPE_WORDS, Stored, VERSION_WORD,
};
use crate::files::area::{Area, copy_box, pitches};
use crate::files::input::{Input, word};
use crate::files::texels::Texels;
use crate::files::{AlphaMode, ChannelCode, ColorSpace, Problem, Result, Shape};

thread_local! {
    /// A decompressor, and room for the frame that it is to unpack.
    static UNPACKER: RefCell<(DCtx<'static>, Vec<u8>)> = RefCell::new((DCtx::create(), vec![0; CHUNK]));
}

pub(in crate::files) struct Reader {
    input: Input,
    entries: Vec<Entry>,
    /// Each with where it starts in the file.
    chunks: Vec<(Stored, u64)>,
}

pub(in crate::files) fn open(input: Input) -> Result<(Shape, Texels)> {
    let header = input.array::<HEADER_BYTES>(0)?;
    let found = word(&header, VERSION_WORD);
    if found > NEWEST_VERSION {
        return Err(Problem::Newer { found, known: NEWEST_VERSION });
    }
    let no_texture = || Problem::damaged("the header describes no texture");
    let (mut shape, mut is_compressed) = (shape(&header).ok_or_else(no_texture)?, false);
    if found == 2 {
        let words = input.array::<{ size_of::<Extension>() }>(HEADER_BYTES as u64)?;
        let words = std::array::from_fn(|index| word(&words, index));
        is_compressed = extend(&mut shape, words).ok_or_else(no_texture)?;
    }
    let plan = Plan::new(&shape, is_compressed)?;
    input.check_holds(plan.data_start() + if is_compressed { 0 } else { plan.data_len() })?;

    let header = input.part(0, plan.data_start())?;
    let table = &header[plan.table_offset()..];
    let whole_lens = plan.entries.iter().flat_map(|entry| {
        (0..entry.len).step_by(CHUNK).map(|start| (entry.len - start).min(TILE_SIZE) as u32)
    });
    let stored = whole_lens.enumerate().map(|(at, whole)| Stored {
        checksum: word(table, at),
        // A length that is too large changes here, and so fails the comparison below.
        len: if is_compressed { word(table, plan.chunks + at).min(whole) } else { whole },
    });
    let stored: Vec<_> = stored.collect();
    if plan.header(&shape, &stored) != *header {
        return Err(Problem::damaged("the header and index do not match their checksum"));
    }

    let mut end = plan.data_start();
    let place = |chunk: Stored| {
        let start = end;
        end += u64::from(chunk.len);
        (chunk, start)
    };
    let chunks = stored.into_iter().map(place).collect();
    input.check_holds(end)?;
    if input.len > end {
        return Err(Problem::Damaged(format!("{} bytes follow its end", input.len - end)));
    }
    Ok((shape, Texels::Baked(Reader { input, entries: plan.entries, chunks })))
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

/// Adds what version 2 says to a shape, and returns whether the file is compressed.
fn extend(
    shape: &mut Shape,
    [compression, swizzle, flips, code, colours]: Extension,
) -> Option<bool> {
    shape.swizzle = str::from_utf8(&swizzle.to_le_bytes()).ok()?.parse().ok()?;
    shape.orientation.is_flipped = std::array::from_fn(|axis| flips >> axis & 1 != 0);
    shape.channel_code = ChannelCode::from_word(code);
    shape.color_space = ColorSpace::unless_usual(colours as u8, (colours >> 8) as u8);
    Some(compression != 0)
}

impl Reader {
    /// Fills `out` with whole chunks of a subresource, from its chunk `first`.
    fn read_chunks(&self, subresource: u32, first: u32, out: &mut [u8]) -> Result {
        let entry = &self.entries[subresource as usize];
        // One at a time, so that each is still in the cache when it is checked.
        for (out, number) in out.chunks_mut(CHUNK).zip(first..) {
            let (Stored { checksum, len }, offset) =
                self.chunks[(entry.first_chunk + number) as usize];
            let damaged = |cause: &str| {
                let kind = if entry.row_pitch.is_some() { "chunk" } else { "tile" };
                Problem::Damaged(format!("{kind} {number} of subresource {subresource} {cause}"))
            };
            let read = |stored: &mut [u8]| {
                self.input.read_at(offset, stored)?;
                let is_intact = crc32fast::hash(stored) == checksum;
                if is_intact { Ok(()) } else { Err(damaged("does not match its checksum")) }
            };
            match len as usize {
                0 => out.fill(0),
                len if len == out.len() => read(out)?,
                len => UNPACKER.with_borrow_mut(|(context, frame)| {
                    read(&mut frame[..len])?;
                    let is_whole = context.decompress(out, &frame[..len]) == Ok(out.len());
                    if is_whole { Ok(()) } else { Err(damaged("does not unpack")) }
                })?,
            }
        }
        Ok(())
    }

    /// Fills `out` with tiles from the one at `[x, y, z]` on.
    pub fn read_tiles(&self, subresource: u32, [x, y, z]: [u32; 3], out: &mut [u8]) -> Result {
        let Tiles([across, down, _]) =
            self.entries[subresource as usize].subresource.grid.unwrap_or_default();
        self.read_chunks(subresource, (z * down + y) * across + x, out)
    }

    /// Reads every chunk.
    pub fn verify(&self) -> Result {
        let mut chunk = vec![0; CHUNK];
        for (entry, subresource) in self.entries.iter().zip(0..) {
            for number in 0..entry.chunks() {
                let len = (entry.len - u64::from(number) * TILE_SIZE).min(TILE_SIZE);
                self.read_chunks(subresource, number, &mut chunk[..len as usize])?;
            }
        }
        Ok(())
    }

    /// Reads a box to the start of an image with the pitches `to`.
    pub fn read(&self, shape: &Shape, area: &Area, out: &mut [u8], to: [usize; 2]) -> Result {
        let entry = &self.entries[area.subresource as usize];
        let Some(row_pitch) = entry.row_pitch else {
            let read_tile =
                |position, out: &mut [u8]| self.read_tiles(area.subresource, position, out);
            return area.read_from_tiles(shape.tile_size(), (out, to), read_tile);
        };
        // As many rows as make up a few chunks are read at a time.
        let (rows, mut chunks) = ((16 * CHUNK as u32).div_ceil(row_pitch), Vec::new());
        area.cells([row_pitch, rows, 1]).try_for_each(|(_, band)| {
            let (start, from) = self.read_around(entry, row_pitch, &band, &mut chunks)?;
            copy_box(
                (&mut out[band.offset_from(area.corner, to)..], to),
                (&chunks[start..], from),
                band.size,
            );
            Ok(())
        })
    }

    /// Reads the chunks that hold some rows of a footprint, and returns where and how those lie.
    fn read_around(
        &self,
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
        self.read_chunks(band.subresource, first as u32, chunks)?;
        Ok((start % CHUNK, pitch))
    }
}
