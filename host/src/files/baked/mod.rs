//! Baked files: tiles in CopyTiles order, ready to be read straight into an upload buffer.
//!
//! `docs/file-formats.md` defines the format. All that is in a file but the texels and the table of
//! chunks follows from its [`Shape`], so a reader makes the header that it expects, and compares.

mod read;
mod write;

pub(super) use read::{Reader, open};
use tilemem::{Subresource, TILE_SIZE};
pub(super) use write::write;

use super::input::word;
use super::{Result, Shape};

pub(super) const MAGIC: &[u8] = b"TILEMEM\x1A";
const NEWEST_VERSION: u32 = 2;
/// Of tiles, of each layer's small mips, and of the file's end.
const ALIGNMENT: u64 = 4096;
/// Each of these has a checksum, and is compressed by itself. A tile is one.
const CHUNK: usize = TILE_SIZE as usize;
/// The header of version 1, and the words that version 2 adds to it.
const HEADER_BYTES: usize = 64;
type Extension = [u32; 5];
const ENTRY_BYTES: usize = 32;
/// Words of the header.
const VERSION_WORD: usize = 2;
const CHECKSUM_WORD: usize = 3;
const SHAPE_WORDS: usize = 4;

/// Where a subresource lies, or would lie without compression.
#[derive(Clone, Copy)]
struct Entry {
    offset: u64,
    /// Up to the next subresource, so that checksums cover the padding too.
    len: u64,
    first_chunk: u32,
    /// `None` for tiles.
    row_pitch: Option<u32>,
    subresource: Subresource,
}

impl Entry {
    fn chunks(&self) -> u32 {
        self.len.div_ceil(TILE_SIZE) as u32
    }
}

/// What the file has for a chunk.
#[derive(Clone, Copy, Default)]
struct Stored {
    checksum: u32,
    /// The chunk's own length if it is stored as it is, 0 if it is all zeros, and otherwise that of
    /// its Zstandard frame.
    len: u32,
}

/// The arrangement of a baked file, as far as its shape decides that.
struct Plan {
    entries: Vec<Entry>,
    chunks: usize,
    is_compressed: bool,
    /// `None` if version 1 can say everything.
    extension: Option<Extension>,
}

impl Plan {
    fn new(shape: &Shape, is_compressed: bool) -> Result<Self> {
        let (desc, mut entries, mut end) = (shape.resource_desc()?, Vec::<Entry>::new(), 0u64);
        for (subresource, index) in shape.subresources().zip(0..) {
            let follows_small_mip =
                subresource.mip > 0 && entries.last().is_some_and(|it| it.row_pitch.is_some());
            let offset = end.next_multiple_of(if follows_small_mip { 512 } else { ALIGNMENT });
            let (len, row_pitch) = match shape.grid(&subresource) {
                Some(_) => (subresource.stored_bytes, None),
                None => {
                    let mut footprints = desc.copyable_footprints(index, Some(1), 0)?;
                    (footprints.total_bytes(), footprints.next().map(|it| it.footprint.row_pitch))
                }
            };
            entries.push(Entry { offset, len, first_chunk: 0, row_pitch, subresource });
            end = offset + len;
        }

        end = end.next_multiple_of(ALIGNMENT);
        for entry in entries.iter_mut().rev() {
            entry.len = std::mem::replace(&mut end, entry.offset) - entry.offset;
        }
        let mut chunks = 0;
        for entry in &mut entries {
            entry.first_chunk = chunks as u32;
            chunks += entry.len.div_ceil(TILE_SIZE) as usize;
        }
        let extended = extension(shape, is_compressed);
        let is_needed = extended != extension(&Shape::new(desc)?, false);
        let mut plan =
            Self { entries, chunks, is_compressed, extension: is_needed.then_some(extended) };
        let table_bytes = chunks as u64 * if is_compressed { 8 } else { 4 };
        let start = (plan.table_offset() as u64 + table_bytes).next_multiple_of(ALIGNMENT);
        plan.entries.iter_mut().for_each(|entry| entry.offset += start);
        Ok(plan)
    }

    /// Where the checksums start. In a compressed file, the chunks' lengths follow them.
    fn table_offset(&self) -> usize {
        let extension_bytes = self.extension.map_or(0, |words| size_of_val(&words));
        HEADER_BYTES + extension_bytes + ENTRY_BYTES * self.entries.len()
    }

    fn data_start(&self) -> u64 {
        self.entries[0].offset
    }

    /// The bytes of all chunks before compression.
    fn data_len(&self) -> u64 {
        self.entries.iter().map(|entry| entry.len).sum()
    }

    /// All that comes before the texels.
    fn header(&self, shape: &Shape, chunks: &[Stored]) -> Vec<u8> {
        let (desc, version) = (shape.desc(), 1 + u32::from(self.extension.is_some()));
        let halves = |value: u64| [value as u32, (value >> 32) as u32];
        let mut words = vec![word(MAGIC, 0), word(MAGIC, 1), version, 0];
        words.extend([desc.dimension as u32, desc.format as u32, desc.width as u32]);
        words.extend([desc.height, desc.depth_or_array_size, desc.mip_levels]);
        words.extend([shape.is_cube().into(), shape.alpha_mode as u32]);
        words.extend([self.entries.len() as u32, chunks.len() as u32]);
        words.extend(halves(self.data_start()));
        words.extend(self.extension.iter().flatten());
        for entry in &self.entries {
            let grid = shape.grid(&entry.subresource).unwrap_or_default();
            words.extend([halves(entry.offset), halves(entry.len)].as_flattened());
            words.extend([
                entry.first_chunk,
                entry.row_pitch.unwrap_or(0),
                grid[0] | grid[1] << 16,
                grid[2],
            ]);
        }
        words.extend(chunks.iter().map(|chunk| chunk.checksum));
        words.extend(chunks.iter().filter(|_| self.is_compressed).map(|chunk| chunk.len));

        let mut bytes: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).collect();
        bytes.resize(self.data_start() as usize, 0);
        bytes.as_chunks_mut().0[CHECKSUM_WORD] = crc32fast::hash(&bytes).to_le_bytes();
        bytes
    }
}

fn extension(shape: &Shape, is_compressed: bool) -> Extension {
    [
        is_compressed.into(),
        u32::from_le_bytes(shape.swizzle.0),
        shape.orientation.is_flipped.iter().rfold(0, |bits, &it| bits << 1 | u32::from(it)),
        shape.channel_code.map_or(0, |code| code.word()),
        shape.color_space.map_or(0, |it| u32::from_le_bytes([it.primaries, it.transfer, 0, 0])),
    ]
}
