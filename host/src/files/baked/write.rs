//! Writing baked files.

use std::sync::atomic::{AtomicU32, Ordering};

use tilemem::streaming::Part;
use tilemem::{TILE_SIZE, TileCoordinate};

use super::{CHUNK, Entry, Index, file_len, plan};
use crate::files::area::BAND_BYTES;
use crate::files::output::Output;
use crate::files::{FileError, Progress, Result, Texture};

/// The most chunks in a job.
const JOB_CHUNKS: u32 = BAND_BYTES / CHUNK as u32;

/// Consecutive chunks of a subresource. If they are tiles, they are in one row.
struct Job {
    subresource: u32,
    first: u32,
    count: u32,
}

pub(in crate::files) fn write(
    texture: &Texture,
    output: Output,
    progress: Progress,
) -> Result<(), FileError> {
    let (entries, chunks) = plan(texture.shape())?;
    let checksums: Vec<_> = (0..chunks).map(|_| AtomicU32::new(0)).collect();
    let write_job = |job: Job, buffer: &mut Vec<u8>| {
        let entry = &entries[job.subresource as usize];
        let bytes = read(texture, entry, &job, buffer)?;
        for (chunk, checksum) in
            bytes.chunks(CHUNK).zip(&checksums[(entry.first_chunk + job.first) as usize..])
        {
            checksum.store(crc32fast::hash(chunk), Ordering::Relaxed);
        }
        output.write_at(entry.offset + u64::from(job.first) * TILE_SIZE, bytes)?;
        Ok(bytes.len())
    };
    let jobs = entries.iter().zip(0..).flat_map(|(entry, subresource)| jobs(entry, subresource));
    output.run(file_len(&entries) - entries[0].offset, jobs, write_job, progress)?;

    let checksums = checksums.into_iter().map(AtomicU32::into_inner).collect();
    output.write_at(0, &Index { entries, checksums }.to_bytes(texture.shape()))?;
    output.finish()
}

fn jobs(entry: &Entry, subresource: u32) -> impl Iterator<Item = Job> + use<> {
    let chunks = entry.len.div_ceil(TILE_SIZE) as u32;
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
