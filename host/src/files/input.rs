//! Bytes in a file or in memory, which any thread can read at an offset.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use super::{Problem, Result};
use crate::Pages;

/// A clone shares the bytes.
#[derive(Clone)]
pub(super) struct Input {
    store: Store,
    /// For a file, the length that it had when it was opened.
    pub len: u64,
}

#[derive(Clone)]
enum Store {
    File(Arc<same_file::Handle>),
    Memory(Arc<dyn Deref<Target = [u8]> + Send + Sync>),
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        // Opening a pipe would block, so its kind is checked first.
        if !path.metadata()?.is_file() {
            return Err(Problem::NotAFile);
        }
        Ok(Self::of_file(File::open(path)?)?)
    }

    pub fn of_file(file: File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self { len, store: Store::File(Arc::new(same_file::Handle::from_file(file)?)) })
    }

    pub fn of_memory(bytes: impl Deref<Target = [u8]> + Send + Sync + 'static) -> Self {
        Self { len: bytes.len() as u64, store: Store::Memory(Arc::new(bytes)) }
    }

    pub fn file(&self) -> Option<&Arc<same_file::Handle>> {
        if let Store::File(handle) = &self.store { Some(handle) } else { None }
    }

    pub fn memory(&self) -> Option<&[u8]> {
        if let Store::Memory(bytes) = &self.store { Some(bytes) } else { None }
    }

    pub fn check_holds(&self, needed: u64) -> Result {
        if needed <= self.len { Ok(()) } else { Err(Problem::Truncated { needed, len: self.len }) }
    }

    pub fn check_not_shrunk(&self) -> Result {
        self.read_at(self.len.saturating_sub(1), &mut [0][..self.len.min(1) as usize])
    }

    pub fn read_at(&self, offset: u64, out: &mut [u8]) -> Result {
        self.check_holds(offset.saturating_add(out.len() as u64))?;
        Cursor { input: self, offset }.read_exact(out).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Problem::Shrunk,
            _ => error.into(),
        })
    }

    pub fn array<const N: usize>(&self, offset: u64) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_at(offset, &mut bytes).map(|()| bytes)
    }

    /// A copy of some bytes. No memory is taken for a length that the input does not have.
    pub fn part(&self, offset: u64, len: u64) -> Result<Pages> {
        self.check_holds(offset.saturating_add(len))?;
        let mut bytes = allocate(len)?;
        self.read_at(offset, &mut bytes).map(|()| bytes)
    }

    pub fn reader(&self, offset: u64) -> Reader<'_> {
        Cursor { input: self, offset }.buffered()
    }
}

pub(super) type Reader<'a> = BufReader<Cursor<'a>>;

/// A position that is independent of any other thread's.
#[derive(Clone)]
pub(super) struct Cursor<'a> {
    input: &'a Input,
    offset: u64,
}

impl<'a> Cursor<'a> {
    pub fn buffered(self) -> Reader<'a> {
        BufReader::with_capacity(32 << 10, self)
    }
}

impl Read for Cursor<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = match &self.input.store {
            Store::Memory(bytes) => {
                (&bytes[self.offset.min(self.input.len) as usize..]).read(out)?
            }
            #[cfg(unix)]
            Store::File(file) => {
                std::os::unix::fs::FileExt::read_at(file.as_file(), out, self.offset)?
            }
            #[cfg(windows)]
            Store::File(file) => {
                std::os::windows::fs::FileExt::seek_read(file.as_file(), out, self.offset)?
            }
        };
        self.offset += len as u64;
        Ok(len)
    }
}

impl Seek for Cursor<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => self.offset.checked_add_signed(step),
            SeekFrom::End(step) => self.input.len.checked_add_signed(step),
        };
        self.offset = offset.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(self.offset)
    }
}

/// Bytes that the first thread to need them unpacks, while the others wait.
#[derive(Default)]
pub(super) struct Unpacked {
    bytes: OnceLock<Input>,
    turn: Mutex<()>,
}

impl Unpacked {
    pub fn get_or(&self, unpack: impl FnOnce() -> Result<Input>) -> Result<&Input> {
        let _turn = self.bytes.get().is_none().then(|| self.turn.lock());
        match self.bytes.get() {
            Some(bytes) => Ok(bytes),
            None => unpack().map(|bytes| self.bytes.get_or_init(|| bytes)),
        }
    }
}

/// Zeroed bytes, if the machine has room for them.
pub(super) fn allocate(len: u64) -> Result<Pages> {
    usize::try_from(len).ok().and_then(Pages::temporary).ok_or(Problem::NoMemory(len))
}

/// The little-endian word with this index.
pub(super) fn word(bytes: &[u8], index: usize) -> u32 {
    u32::from_le_bytes(bytes.as_chunks().0[index])
}
