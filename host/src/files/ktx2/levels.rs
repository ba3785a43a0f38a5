//! Supercompressed levels. Each is one stream, so it is unpacked whole when it is first read.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::{Mutex, OnceLock};

use ktx2::{LevelIndex, SupercompressionScheme};
use ruzstd::decoding::StreamingDecoder;

use crate::files::bytes::{Bytes, Input};
use crate::files::row_major::Placement;
use crate::files::{Problem, Result};

/// Larger levels are unpacked to a temporary file.
const IN_MEMORY: u64 = 16 << 20;
/// Zstandard's best is 128 KiB from 4 bytes, and zlib's is less.
const BEST_RATIO: u64 = 1 << 15;

pub(in crate::files) struct Levels {
    is_zlib: bool,
    levels: Vec<(LevelIndex, OnceLock<Bytes>)>,
    /// By subresource, within its unpacked level.
    placements: Vec<Placement>,
    /// Keeps two threads from unpacking the same level.
    unpacking: Mutex<()>,
}

impl Levels {
    pub(super) fn new(
        scheme: SupercompressionScheme,
        levels: Vec<LevelIndex>,
        placements: Vec<Placement>,
    ) -> Result<Self> {
        let is_zlib = scheme == SupercompressionScheme::ZLIB;
        if !is_zlib && scheme != SupercompressionScheme::Zstandard {
            return Err(Problem::Unsupported(format!(
                "supercompression scheme {}",
                scheme.value()
            )));
        }
        for (mip, level) in levels.iter().enumerate() {
            let (packed, unpacked) = (level.byte_length, level.uncompressed_byte_length);
            if unpacked / BEST_RATIO > packed {
                let cause =
                    format!("the {packed} bytes of level {mip} cannot unpack to {unpacked}");
                return Err(Problem::Damaged(cause));
            }
        }
        let levels = levels.into_iter().map(|level| (level, OnceLock::new())).collect();
        Ok(Self { is_zlib, levels, placements, unpacking: Mutex::new(()) })
    }

    pub fn rows_of(&self, input: &Input, subresource: u32) -> Result<(&Bytes, Placement)> {
        let mip = subresource as usize % self.levels.len();
        let (cell, placement) = (&self.levels[mip].1, self.placements[subresource as usize]);
        let _turn = cell.get().is_none().then(|| self.unpacking.lock());
        match cell.get() {
            Some(bytes) => Ok((bytes, placement)),
            None => self.unpack(input, mip).map(|bytes| (cell.get_or_init(|| bytes), placement)),
        }
    }

    fn unpack(&self, input: &Input, mip: usize) -> Result<Bytes> {
        if self.levels[mip].0.uncompressed_byte_length <= IN_MEMORY {
            let mut bytes = Vec::new();
            return self.unpack_to(input, mip, &mut bytes).map(|()| Bytes::Memory(Box::new(bytes)));
        }
        let mut file = tempfile::tempfile()?;
        self.unpack_to(input, mip, &mut file)?;
        Ok(Bytes::File(Input::new(file)?))
    }

    fn unpack_to(&self, input: &Input, mip: usize, out: &mut dyn Write) -> Result {
        let LevelIndex { byte_offset, byte_length, uncompressed_byte_length: len } =
            self.levels[mip].0;
        input.array::<1>((byte_offset + byte_length).saturating_sub(1))?;
        let scheme = if self.is_zlib { "zlib" } else { "Zstandard" };
        let damaged = |cause: &dyn std::fmt::Display| {
            Problem::Damaged(format!("the {scheme} data of level {mip} does not unpack: {cause}"))
        };
        let (mut buffer, mut done) = (vec![0; 1 << 18], 0);
        let mut drain = |stream: &mut dyn Read| loop {
            let read = stream.read(&mut buffer).map_err(|error| damaged(&error))?;
            done += read as u64;
            match read {
                0 => return Ok::<_, Problem>(()),
                _ if done > len => return Err(damaged(&"it is too long")),
                _ => out.write_all(&buffer[..read])?,
            }
        };

        let mut packed = BufReader::new(input.reader(byte_offset).take(byte_length));
        if self.is_zlib {
            drain(&mut flate2::bufread::ZlibDecoder::new(&mut packed))?;
        }
        while !self.is_zlib && has_more(&mut packed)? {
            let mut frame = StreamingDecoder::new(&mut packed).map_err(|error| damaged(&error))?;
            drain(&mut frame)?;
            let stored = frame.decoder.get_checksum_from_data();
            if stored.is_some() && stored != frame.decoder.get_calculated_checksum() {
                return Err(damaged(&"its checksum is wrong"));
            }
        }
        if done == len { Ok(()) } else { Err(damaged(&"it is too short")) }
    }
}

fn has_more(stream: &mut impl BufRead) -> io::Result<bool> {
    Ok(!stream.fill_buf()?.is_empty())
}
