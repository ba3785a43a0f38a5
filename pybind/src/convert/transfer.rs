//! The two ends of a copy that Python supplies: its data, and where it wants the result.
//!
//! Both are used in place, unless they are strided or share memory with the other end.

use std::ptr::NonNull;

use pyo3::ffi;
use pyo3::prelude::*;
use tilemem::{Bytes, BytesMut, Rule, Span};
use tilemem_host::advise_huge_pages;

use super::{ArrayShape, Buffer, check_room};
use crate::error::{Error, Result};

const OVERLAPS: tilemem::Error = tilemem::Error::Rule(Rule::CallerMemoryOverlaps);

/// Calls `read` with the bytes of `data`, and again with a copy if it says that they overlap.
pub fn with_input<T>(data: &Bound<'_, PyAny>, read: impl Fn(Input) -> Result<T>) -> Result<T> {
    with_array(data, || Ok(None), read)
}

/// As [`with_input`], for data that must have `shape` if it is an array of several dimensions.
pub fn with_array<T>(
    data: &Bound<'_, PyAny>,
    shape: impl FnOnce() -> Result<Option<ArrayShape>>,
    read: impl Fn(Input) -> Result<T>,
) -> Result<T> {
    let buffer = Buffer::get(data)?;
    buffer.check_shape(shape)?;
    if buffer.is_contiguous() {
        match read(Input(buffer.span())) {
            Err(Error::Core(OVERLAPS)) => {}
            result => return result,
        }
    }
    read(Input(buffer.gather()?.span()))
}

/// Memory of Python's that a copy may read.
#[derive(Clone, Copy)]
pub struct Input<'a>(Span<'a>);

/// Memory of Python's that a copy may write.
#[derive(Clone, Copy)]
pub struct Target<'a>(Span<'a>);

impl<'a> Input<'a> {
    pub fn span(&self) -> Span<'a> {
        self.0
    }

    pub fn len(&self) -> u64 {
        self.0.len() as u64
    }

    /// For copies that do not check this themselves.
    pub fn check_apart_from(&self, target: Target) -> Result {
        let (a, b) = (self.0.addresses(), target.0.addresses());
        if a.start.max(b.start) < a.end.min(b.end) { Err(OVERLAPS.into()) } else { Ok(()) }
    }
}

impl<'a> Target<'a> {
    pub fn span(&self) -> Span<'a> {
        self.0
    }

    /// Its first `len` bytes.
    pub fn first(self, len: u64) -> Result<Self> {
        let (what, value) = (tilemem::Quantity::DataSize, self.0.len() as u64);
        if value < len {
            return Err(tilemem::Error::TooSmall { what, value, limit: len }.into());
        }
        // SAFETY: a part of the same memory.
        Ok(Self(unsafe { Span::new(self.0.start(), len as usize) }))
    }
}

impl<'a> From<Input<'a>> for Bytes<'a> {
    fn from(input: Input<'a>) -> Self {
        // SAFETY: the buffer is held. Another Python thread can still write it, which as with any
        // buffer spoils the bytes that are copied and nothing else: no copy depends on their values.
        unsafe { Self::from_span(input.0) }
    }
}

impl<'a> From<Target<'a>> for BytesMut<'a> {
    fn from(target: Target<'a>) -> Self {
        // SAFETY: as for an input, and the memory is writable.
        unsafe { Self::from_span(target.0) }
    }
}

/// Where a result goes: the caller's `out`, or else new `bytes`.
pub struct Output<'a, 'py> {
    pub out: Option<&'a Bound<'py, PyAny>>,
    pub len: u64,
    /// Whether the copy skips some bytes, which in new `bytes` must then be zero.
    pub has_gaps: bool,
}

impl<'py> Output<'_, 'py> {
    /// Calls `write` with the memory, and returns the object that it belongs to.
    pub fn fill(
        self,
        py: Python<'py>,
        write: impl Fn(Target) -> Result,
    ) -> Result<Bound<'py, PyAny>> {
        self.fill_array(py, || Ok(None), write)
    }

    /// As [`fill`](Self::fill), for an `out` that must have `shape` if it has several dimensions.
    pub fn fill_array(
        self,
        py: Python<'py>,
        shape: impl FnOnce() -> Result<Option<ArrayShape>>,
        write: impl Fn(Target) -> Result,
    ) -> Result<Bound<'py, PyAny>> {
        let Some(out) = self.out else { return new_bytes(py, self.len, self.has_gaps, write) };
        let buffer = Buffer::get_writable(out)?;
        buffer.check_shape(shape)?;
        if buffer.is_contiguous() {
            match write(Target(buffer.span())) {
                Err(Error::Core(OVERLAPS)) => {}
                result => return result.map(|()| out.clone()),
            }
        }
        let copy = buffer.gather()?;
        write(Target(copy.span()))?;
        buffer.scatter(&copy);
        Ok(out.clone())
    }
}

/// New `bytes`, of which `write` fills all unless they are `zeroed`.
pub fn new_bytes<'py>(
    py: Python<'py>,
    len: u64,
    zeroed: bool,
    write: impl FnOnce(Target) -> Result,
) -> Result<Bound<'py, PyAny>> {
    check_room(len)?;
    let size = isize::try_from(len).map_err(|_| Error::no_memory(len))?;
    // SAFETY: nobody else sees new bytes until they are returned, so they can still be written.
    unsafe {
        let bytes = Bound::from_owned_ptr_or_err(
            py,
            ffi::PyBytes_FromStringAndSize(std::ptr::null(), size),
        )
        .map_err(|_| Error::no_memory(len))?;
        let span = Span::new(
            NonNull::new_unchecked(ffi::PyBytes_AsString(bytes.as_ptr()).cast()),
            size as usize,
        );
        advise_huge_pages(span);
        if zeroed {
            span.start().write_bytes(0, span.len());
        }
        write(Target(span)).map(|()| bytes)
    }
}
