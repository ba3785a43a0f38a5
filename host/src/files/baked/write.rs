//! Writing baked files.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use tilemem::streaming::Part;
use tilemem::{TILE_SIZE, TileCoordinate};

use super::{CHUNK, Entry, Plan, Stored};
use crate::files::area::BAND_BYTES;
use crate::files::output::Output;
use crate::files::{FileError, Progress, Result, Texture};

/// Zstandard's. Higher levels bake several times as slowly, for a few percent.
const LEVEL: i32 = 6;
/// The most chunks in a job.
const JOB_CHUNKS: u32 = BAND_BYTES / CHUNK as u32;

/// Consecutive chunks of a subresource. If they are tiles, they are in one row.
struct Job {
    subresource: u32,
    first: u32,
    count: u32,
}

/// A job's chunks, and their bytes if those have yet to be written.
type Packed = (Vec<Stored>, Vec<u8>);

/// The chunks that are in the file, in order, and the finished jobs that have to wait their turn.
struct Written {
    chunks: Vec<Stored>,
    end: u64,
    /// By the number of their first chunk.
    waiting: HashMap<usize, Packed>,
}

pub(in crate::files) fn write(
    texture: &Texture,
    compress: bool,
    output: &Output,
    progress: Progress,
) -> Result<(), FileError> {
    let plan = Plan::new(texture.shape(), compress).map_err(|problem| texture.blame(problem))?;
    let written =
        Mutex::new(Written { chunks: Vec::new(), end: plan.data_start(), waiting: HashMap::new() });
    let write_job = |job: Job, buffer: &mut Vec<u8>| {
        let entry = &plan.entries[job.subresource as usize];
        let bytes = read(texture, entry, &job, buffer)?;
        let packed = if compress {
            pack(bytes).map_err(|error| output.blame(error))?
        } else {
            // Where these belong does not depend on any other job.
            output.write_at(entry.offset + u64::from(job.first) * TILE_SIZE, bytes)?;
            (bytes.chunks(CHUNK).map(Stored::of).collect(), Vec::new())
        };
        let written = &mut *written.lock().unwrap_or_else(PoisonError::into_inner);
        written.waiting.insert((entry.first_chunk + job.first) as usize, packed);
        while let Some((chunks, frames)) = written.waiting.remove(&written.chunks.len()) {
            output.write_at(written.end, &frames)?;
            written.end += frames.len() as u64;
            written.chunks.extend(chunks);
        }
        Ok(bytes.len())
    };
    let jobs =
        plan.entries.iter().zip(0..).flat_map(|(entry, subresource)| jobs(entry, subresource));
    output.run(plan.data_len(), jobs, write_job, progress)?;

    let written = written.into_inner().unwrap_or_else(PoisonError::into_inner);
    output.write_at(0, &plan.header(texture.shape(), &written.chunks))
}

impl Stored {
    fn of(bytes: &[u8]) -> Self {
        Self { checksum: crc32fast::hash(bytes), len: bytes.len() as u32 }
    }
}

/// Stores each chunk in the shortest of its three forms.
fn pack(bytes: &[u8]) -> std::io::Result<Packed> {
    let (mut compressor, mut packed) = (zstd::bulk::Compressor::new(LEVEL)?, Packed::default());
    for chunk in bytes.chunks(CHUNK) {
        let is_empty = chunk.iter().fold(0, |any, byte| any | byte) == 0;
        let frame = if is_empty { Vec::new() } else { compressor.compress(chunk)? };
        let stored = if frame.len() < chunk.len() { &frame } else { chunk };
        packed.0.push(Stored::of(stored));
        packed.1.extend_from_slice(stored);
    }
    Ok(packed)
}

fn jobs(entry: &Entry, subresource: u32) -> impl Iterator<Item = Job> + use<> {
    let chunks = entry.chunks();
    let row =
        entry.subresource.grid.filter(|_| entry.row_pitch.is_none()).map_or(chunks, |grid| grid[0]);
    (0..chunks).step_by(row as usize).flat_map(move |start| {
        let job = move |x| Job { subresource, first: start + x, count: JOB_CHUNKS.min(row - x) };
        (0..row).step_by(JOB_CHUNKS as usize).map(job)
    })
}

/// The bytes that the file has for a job.
fn read<'a>(
    texture: &Texture,
    entry: &Entry,
    job: &Job,
    buffer: &'a mut Vec<u8>,
) -> Result<&'a [u8], FileError> {
    let Job { subresource, first, count } = *job;
    let Some(pitch) = entry.row_pitch else {
        let [across, down, _] = entry.subresource.grid.unwrap_or_default().0;
        let (x, y, z) = (first % across, first / across % down, first / across / down);
        buffer.resize(count as usize * CHUNK, 0);
        texture.read_tiles(TileCoordinate { x, y, z, subresource }, buffer)?;
        return Ok(buffer);
    };

    // Chunks cut through rows, so all the rows that they touch are read.
    let ([_, height, depth], row_pitch) = (entry.subresource.elements.0, u64::from(pitch));
    let start = u64::from(first) * TILE_SIZE;
    let end = entry.len.min(start + u64::from(count) * TILE_SIZE);
    let [first_row, end_row] = [start / row_pitch, end.div_ceil(row_pitch)].map(|row| row as u32);
    buffer.clear();
    buffer.resize((end_row - first_row) as usize * pitch as usize, 0);
    let rows = first_row.min(height * depth)..end_row.min(height * depth);
    let out = &mut buffer[..rows.len() * pitch as usize];
    texture.read_part(&Part::Rows { subresource, rows, pitch }, out)?;
    Ok(&buffer[(start % row_pitch) as usize..][..(end - start) as usize])
}
