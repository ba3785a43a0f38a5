//! Baked files: tiles in CopyTiles order, ready to be read straight into an upload buffer.
//!
//! `docs/file-formats.md` defines the format. All that is in a file but the texels and checksums
//! follows from its [`Shape`], so a reader makes the header that it expects, and compares.

mod read;
mod write;

pub(super) use read::open;
use tilemem::{Subresource, TILE_SIZE};
pub(super) use write::write;

use super::bytes::set_word;
use super::{Result, Shape};

pub(super) const MAGIC: &[u8] = b"TILEMEM\x1A";
const VERSION: u32 = 1;
/// Of tiles, of each layer's small mips, and of the file's end.
const ALIGNMENT: u64 = 4096;
/// Each of these has a checksum. A tile is one.
const CHUNK: usize = TILE_SIZE as usize;
const HEADER_BYTES: usize = 64;
const ENTRY_BYTES: usize = 32;
/// Words of the header.
const VERSION_WORD: usize = 2;
const CHECKSUM_WORD: usize = 3;
const SHAPE_WORDS: usize = 4;

/// Where a subresource lies.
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

/// The table of contents of a baked file.
pub(super) struct Index {
    entries: Vec<Entry>,
    checksums: Vec<u32>,
}

/// The entries of a texture, and how many chunks they have.
fn plan(shape: &Shape) -> Result<(Vec<Entry>, usize)> {
    let (desc, mut entries, mut end) = (shape.desc(), Vec::<Entry>::new(), 0u64);
    for (subresource, index) in shape.layout().subresources().zip(0..) {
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
    let start = (checksums_offset(&entries) as u64 + 4 * chunks as u64).next_multiple_of(ALIGNMENT);
    entries.iter_mut().for_each(|entry| entry.offset += start);
    Ok((entries, chunks))
}

fn checksums_offset(entries: &[Entry]) -> usize {
    HEADER_BYTES + ENTRY_BYTES * entries.len()
}

fn file_len(entries: &[Entry]) -> u64 {
    entries.last().map_or(0, |last| last.offset + last.len)
}

impl Index {
    /// All that comes before the texels.
    fn to_bytes(&self, shape: &Shape) -> Vec<u8> {
        let (desc, start) = (shape.desc(), self.entries[0].offset);
        let halves = |value: u64| [value as u32, (value >> 32) as u32];
        let mut words =
            vec![VERSION, 0, desc.dimension as u32, desc.format as u32, desc.width as u32];
        words.extend([desc.height, desc.depth_or_array_size, desc.mip_levels]);
        words.extend([shape.is_cube().into(), shape.alpha_mode as u32]);
        words.extend([self.entries.len() as u32, self.checksums.len() as u32]);
        words.extend(halves(start));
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
        words.extend(&self.checksums);

        let mut bytes = MAGIC.to_vec();
        bytes.extend(words.into_iter().flat_map(u32::to_le_bytes));
        bytes.resize(start as usize, 0);
        let checksum = crc32fast::hash(&bytes);
        set_word(&mut bytes, CHECKSUM_WORD, checksum);
        bytes
    }
}
