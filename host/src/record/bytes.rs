//! Bytes in a recording: stored, generated from a seed, or only hashed.

use std::io::{self, Read, Write};
use std::ptr::NonNull;

use base64::engine::general_purpose::STANDARD;
use base64::read::DecoderReader;
use base64::write::EncoderWriter;
use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tilemem::Span;

use super::recording::{Fault, required};
use crate::Pages;

/// The bytes that are looked at in one piece.
pub const CHUNK: usize = 4096;

/// Memory that the program may also be using, and which so never becomes a reference.
#[derive(Clone, Copy)]
pub struct Shared<'a>(Span<'a>);

impl<'a> Shared<'a> {
    /// # Safety
    /// The bytes are initialised. A race for them can spoil only the bytes that are copied.
    pub unsafe fn new(memory: Span<'a>) -> Self {
        Self(memory)
    }

    pub fn span(self) -> Span<'a> {
        self.0
    }

    /// `None` if it reaches past the end.
    pub fn part(self, offset: u64, len: u64) -> Option<Self> {
        // SAFETY: the part lies within the span.
        let part = || unsafe { Span::new(self.0.start().add(offset as usize), len as usize) };
        (offset.checked_add(len)? <= self.0.len() as u64).then(|| Self(part()))
    }

    /// Shows `visit` a copy of each piece, with its offset.
    pub fn for_each_chunk(self, mut visit: impl FnMut(usize, &[u8])) {
        let mut copy = [0; CHUNK];
        for offset in (0..self.0.len()).step_by(CHUNK) {
            let copy = &mut copy[..CHUNK.min(self.0.len() - offset)];
            let to = NonNull::from(&mut *copy).cast();
            // SAFETY: the piece lies in the span, and the copy is on the stack.
            unsafe { self.0.start().add(offset).copy_to_nonoverlapping(to, copy.len()) };
            visit(offset, copy);
        }
    }

    pub fn sha256(self) -> String {
        let mut digest = Sha256::new();
        self.for_each_chunk(|_, chunk| digest.update(chunk));
        format!("{:x}", digest.finalize())
    }
}

impl<'a> From<&'a [u8]> for Shared<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        // SAFETY: the bytes are borrowed for as long as the span, which is only read.
        Self(unsafe { Span::new(NonNull::from(bytes).cast(), bytes.len()) })
    }
}

/// Text that can be as large as a copy, and so fails where a `Vec` would abort.
#[derive(Default)]
pub struct Text(pub Vec<u8>);

impl Write for Text {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.try_reserve(bytes.len())?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Bytes, as zlib in base64.
#[derive(Debug, Serialize, Deserialize)]
pub struct Data(String);

impl Data {
    /// The parts, one after another.
    pub fn new<'a>(parts: impl IntoIterator<Item = Shared<'a>>) -> io::Result<Self> {
        let base64 = EncoderWriter::new(Text::default(), &STANDARD);
        let (mut zlib, mut result) = (ZlibEncoder::new(base64, Compression::fast()), Ok(()));
        for part in parts {
            part.for_each_chunk(|_, chunk| {
                if result.is_ok() {
                    result = zlib.write_all(chunk);
                }
            });
        }
        result?;
        String::from_utf8(zlib.finish()?.finish()?.0).map(Self).map_err(io::Error::other)
    }
}

/// Zeros of the size that an op asks for.
pub fn zeros(size: u64) -> Result<Pages, Fault> {
    let pages = size.try_into().ok().and_then(Pages::temporary);
    pages.ok_or_else(|| Fault::key("size", "is more than this machine's memory"))
}

/// The `size` bytes that an op stores: its own, or those that its seed generates.
pub fn stored(data: &Option<Data>, seed: Option<u64>, size: u64) -> Result<Pages, Fault> {
    let mut bytes = zeros(size)?;
    let Some(Data(text)) = data else {
        splitmix64(required("seed", seed)?, &mut bytes);
        return Ok(bytes);
    };
    let text: Vec<u8> = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let mut zlib = ZlibDecoder::new(DecoderReader::new(&text[..], &STANDARD));
    match zlib.read_exact(&mut bytes).and_then(|()| zlib.read(&mut [0])) {
        Ok(0) => Ok(bytes),
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => {
            Err(Fault::key("data", format!("is not zlib in base64: {error}")))
        }
        _ => Err(Fault::key("data", format!("does not hold {size} bytes"))),
    }
}

fn splitmix64(mut state: u64, out: &mut [u8]) {
    for chunk in out.chunks_mut(8) {
        state = state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mut word = (state ^ state >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        word = (word ^ word >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        chunk.copy_from_slice(&(word ^ word >> 31).to_le_bytes()[..chunk.len()]);
    }
}

/// Rows of memory, and the hash that they should have.
#[serde_with_macros::skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct HashedSpan {
    pub offset: u64,
    size: u64,
    rows: Option<u64>,
    row_pitch: Option<u64>,
    slices: Option<u64>,
    slice_pitch: Option<u64>,
    pub sha256: Option<String>,
}

impl HashedSpan {
    pub fn new(offset: usize, bytes: &[u8]) -> Self {
        let sha256 = Some(Shared::from(bytes).sha256());
        Self { offset: offset as u64, size: bytes.len() as u64, sha256, ..Self::default() }
    }

    /// The hash that its rows have in `memory`. `key` is its own, for messages.
    pub fn hash_in(&self, memory: Shared, key: &str) -> Result<String, Fault> {
        let [rows, slices] = [self.rows, self.slices].map(|count| count.unwrap_or(1));
        let pitch = |count, name, pitch| match count {
            0 | 1 => Ok(0),
            _ => required(&format!("{key}.{name}"), pitch),
        };
        let row_pitch = pitch(rows, "row_pitch", self.row_pitch)?;
        let slice_pitch = pitch(slices, "slice_pitch", self.slice_pitch)?;
        let len = memory.0.len() as u64;
        let too_far = || Fault::past_the_end(&format!("{key}.size"), len);
        // Rows that overlap could otherwise take for ever.
        if slices.saturating_mul(rows.max(1)).saturating_mul(self.size.max(1)) > len {
            return Err(too_far());
        }
        let mut digest = Sha256::new();
        for (z, y) in (0..slices).flat_map(|z| (0..rows).map(move |y| (z, y))) {
            let steps = [z.saturating_mul(slice_pitch), y.saturating_mul(row_pitch)];
            let offset = steps.into_iter().fold(self.offset, u64::saturating_add);
            let row = memory.part(offset, self.size).ok_or_else(too_far)?;
            row.for_each_chunk(|_, chunk| digest.update(chunk));
        }
        Ok(format!("{:x}", digest.finalize()))
    }
}
