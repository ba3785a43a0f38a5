//! Bytes that any thread can read or write at an offset.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::path::Path;

use super::{Problem, Result};

/// A file that is open for reading, and the length that it had then.
pub(super) struct Input {
    pub handle: same_file::Handle,
    pub len: u64,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        // Opening a pipe would block, so its kind is checked first.
        if !path.metadata()?.is_file() {
            return Err(Problem::NotAFile);
        }
        Self::new(File::open(path)?)
    }

    pub fn new(file: File) -> Result<Self> {
        Ok(Self { len: file.metadata()?.len(), handle: same_file::Handle::from_file(file)? })
    }

    pub fn check_holds(&self, needed: u64) -> Result {
        if needed <= self.len { Ok(()) } else { Err(Problem::Truncated { needed, len: self.len }) }
    }

    pub fn read_at(&self, offset: u64, out: &mut [u8]) -> Result {
        self.check_holds(offset.saturating_add(out.len() as u64))?;
        self.reader(offset).read_exact(out).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Problem::Shrunk,
            _ => error.into(),
        })
    }

    pub fn array<const N: usize>(&self, offset: u64) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_at(offset, &mut bytes).map(|()| bytes)
    }

    pub fn reader(&self, offset: u64) -> Cursor<'_> {
        Cursor { file: self.handle.as_file(), offset }
    }
}

/// A position in a file that is independent of any other thread's.
pub(super) struct Cursor<'a> {
    pub file: &'a File,
    pub offset: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let len = std::os::unix::fs::FileExt::read_at(self.file, out, self.offset)?;
        #[cfg(windows)]
        let len = std::os::windows::fs::FileExt::seek_read(self.file, out, self.offset)?;
        self.offset += len as u64;
        Ok(len)
    }
}

impl io::Write for Cursor<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let len = std::os::unix::fs::FileExt::write_at(self.file, bytes, self.offset)?;
        #[cfg(windows)]
        let len = std::os::windows::fs::FileExt::seek_write(self.file, bytes, self.offset)?;
        self.offset += len as u64;
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Where texels lie.
pub(super) enum Bytes {
    File(Input),
    Memory(Box<dyn Deref<Target = [u8]> + Send + Sync>),
}

impl Bytes {
    pub fn read_at(&self, offset: u64, out: &mut [u8]) -> Result {
        match self {
            Self::File(input) => input.read_at(offset, out),
            Self::Memory(bytes) => {
                out.copy_from_slice(&bytes[offset as usize..][..out.len()]);
                Ok(())
            }
        }
    }
}

/// The little-endian word with this index.
pub(super) fn word(bytes: &[u8], index: usize) -> u32 {
    u32::from_le_bytes(bytes.as_chunks().0[index])
}

pub(super) fn set_word(bytes: &mut [u8], index: usize, value: u32) {
    bytes.as_chunks_mut().0[index] = value.to_le_bytes();
}
