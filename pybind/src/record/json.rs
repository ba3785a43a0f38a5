//! Values as JSON. A line can hold all the data of a copy, so it grows without ever aborting.

use std::io::{self, Write};

use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use sha2::{Digest, Sha256};
use tilemem::Span;

use super::watch::for_each_chunk;
use crate::context::Context;
use crate::debug::Labelled;

pub trait Json {
    fn write(&self, line: &mut Line) -> io::Result<()>;
}

pub type Keys<'a> = &'a [(&'static str, &'a dyn Json)];

/// The text of an op.
#[derive(Default)]
pub struct Line<'c> {
    bytes: Vec<u8>,
    context: Option<&'c Context>,
    /// The heaps and resources that it names.
    pub(super) objects: Vec<Labelled>,
    /// Whether it names an object of another device.
    pub(super) is_foreign: bool,
}

impl<'c> Line<'c> {
    pub fn of(context: &'c Context) -> Self {
        Self { context: Some(context), ..Self::default() }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Starts an object, with at least one key.
    pub fn open(&mut self, keys: Keys) -> io::Result<()> {
        let start = self.bytes.len();
        self.more(keys).map(|()| self.bytes[start] = b'{')
    }

    /// Adds keys to the object that is open.
    pub fn more(&mut self, keys: Keys) -> io::Result<()> {
        keys.iter().try_for_each(|(key, value)| {
            write!(self, ",\"{key}\":")?;
            value.write(self)
        })
    }

    pub fn list<T: Json>(&mut self, items: impl IntoIterator<Item = T>) -> io::Result<()> {
        self.write_all(b"[")?;
        for (index, item) in items.into_iter().enumerate() {
            self.write_all(if index > 0 { b"," } else { b"" })?;
            item.write(self)?;
        }
        self.write_all(b"]")
    }

    /// Writes the name of an object that belongs to `owner`.
    pub fn name(&mut self, owner: &Context, name: impl Json) -> io::Result<()> {
        self.is_foreign |= self.context != Some(owner);
        name.write(self)
    }

    pub(super) fn take_objects(&mut self) -> impl Iterator<Item = Labelled> {
        self.objects.drain(..)
    }
}

impl Write for Line<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.try_reserve(bytes.len())?;
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

macro_rules! plain {
    ($($type:ty),*) => {$(
        impl Json for $type {
            fn write(&self, line: &mut Line) -> io::Result<()> {
                Ok(serde_json::to_writer(line, self)?)
            }
        }
    )*};
}
plain!(bool, u8, u32, u64, usize, str, String);

impl<T: Json + ?Sized> Json for &T {
    fn write(&self, line: &mut Line) -> io::Result<()> {
        T::write(self, line)
    }
}

impl<T: Json> Json for Option<T> {
    fn write(&self, line: &mut Line) -> io::Result<()> {
        match self {
            Some(value) => value.write(line),
            None => line.write_all(b"null"),
        }
    }
}

impl<T: Json> Json for [T] {
    fn write(&self, line: &mut Line) -> io::Result<()> {
        line.list(self)
    }
}

pub struct Object<'a>(pub Keys<'a>);

impl Json for Object<'_> {
    fn write(&self, line: &mut Line) -> io::Result<()> {
        line.open(self.0)?;
        line.write_all(b"}")
    }
}

/// Bytes, as zlib in base64.
pub struct Data<'a>(pub Span<'a>);

impl Json for Data<'_> {
    fn write(&self, line: &mut Line) -> io::Result<()> {
        line.write_all(b"\"")?;
        let mut zlib = ZlibEncoder::new(EncoderWriter::new(line, &STANDARD), Compression::fast());
        for_each_chunk(self.0, |_, chunk| zlib.write_all(chunk))?;
        zlib.finish()?.finish()?.write_all(b"\"")
    }
}

/// The SHA-256 of bytes.
pub struct Hash<'a>(pub Span<'a>);

impl Json for Hash<'_> {
    fn write(&self, line: &mut Line) -> io::Result<()> {
        let mut digest = Sha256::new();
        for_each_chunk(self.0, |_, chunk| digest.write_all(chunk))?;
        write!(line, "\"{:x}\"", digest.finalize())
    }
}
