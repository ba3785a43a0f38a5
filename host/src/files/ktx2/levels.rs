//! Supercompressed levels. Each is one stream, so it is unpacked whole when it is first read.

use std::io::{self, Read, Write};

use ktx2::{LevelIndex, SupercompressionScheme};

use crate::files::input::{Input, Unpacked};
use crate::files::row_major::Placement;
use crate::files::{Problem, Result};

/// Larger levels are unpacked to a temporary file.
const IN_MEMORY: u64 = 16 << 20;
/// Zstandard's best is 128 KiB from 4 bytes, and zlib's is less.
const BEST_RATIO: u64 = 1 << 15;

pub(in crate::files) struct Levels {
    input: Input,
    is_zlib: bool,
    levels: Vec<(LevelIndex, Unpacked)>,
    /// By subresource, within its unpacked level.
    placements: Vec<Placement>,
}

impl Levels {
    pub(super) fn new(
        input: Input,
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
        let levels = levels.into_iter().map(|level| (level, Unpacked::default())).collect();
        Ok(Self { input, is_zlib, levels, placements })
    }

    pub fn rows(&self, subresource: u32) -> Result<(&Input, &Placement)> {
        let mip = subresource as usize % self.levels.len();
        Ok((
            self.levels[mip].1.get_or(|| self.unpack(mip))?,
            &self.placements[subresource as usize],
        ))
    }

    fn unpack(&self, mip: usize) -> Result<Input> {
        if self.levels[mip].0.uncompressed_byte_length <= IN_MEMORY {
            let mut bytes = Vec::new();
            self.unpack_to(mip, &mut |part| Ok(bytes.write_all(part)?))?;
            return Ok(Input::of_memory(bytes));
        }
        let blame =
            |error: io::Error| Problem::TemporaryFolder { folder: std::env::temp_dir(), error };
        let mut file = tempfile::tempfile().map_err(blame)?;
        self.unpack_to(mip, &mut |part| file.write_all(part).map_err(blame))?;
        Input::of_file(file).map_err(blame)
    }

    fn unpack_to(&self, mip: usize, write: &mut dyn FnMut(&[u8]) -> Result) -> Result {
        let LevelIndex { byte_offset, byte_length, uncompressed_byte_length: len } =
            self.levels[mip].0;
        self.input.check_not_shrunk()?;
        let packed = self.input.reader(byte_offset).take(byte_length);
        let (scheme, mut stream): (_, Box<dyn Read>) = match self.is_zlib {
            true => ("zlib", Box::new(flate2::bufread::ZlibDecoder::new(packed))),
            false => ("Zstandard", Box::new(zstd::Decoder::with_buffer(packed)?)),
        };
        let damaged = |cause: &dyn std::fmt::Display| {
            Problem::Damaged(format!("the {scheme} data of level {mip} does not unpack: {cause}"))
        };
        let (mut buffer, mut done) = (vec![0; 1 << 18], 0);
        loop {
            let read = stream.read(&mut buffer).map_err(|error| damaged(&error))?;
            done += read as u64;
            match read {
                _ if done > len => return Err(damaged(&"it is too long")),
                0 if done < len => return Err(damaged(&"it is too short")),
                0 => return Ok(()),
                _ => write(&buffer[..read])?,
            }
        }
    }
}
