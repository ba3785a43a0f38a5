//! Any object with the buffer protocol or DLPack, as raw memory. Python may change the bytes at any time, so
//! they never become a Rust reference.
//!
//! PyO3's own type refuses exporters that give no strides, such as `ctypes` arrays.

use std::ffi::CStr;
use std::ptr::NonNull;

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use tilemem::Span;
use tilemem_host::Pages;

use super::ArrayShape;
use crate::error::{Error, Result};

/// While it exists, the exporter can neither free nor resize the memory.
pub struct Buffer(Box<ffi::Py_buffer>);

// SAFETY: the view is only read, and is released with the thread attached to Python.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn get(object: &Bound<'_, PyAny>) -> Result<Self> {
        let mut view = Box::new(ffi::Py_buffer::new());
        // SAFETY: the object is alive, and the view is boxed so that it never moves.
        if unsafe { ffi::PyObject_GetBuffer(object.as_ptr(), &mut *view, ffi::PyBUF_RECORDS_RO) }
            != 0
        {
            return Self::through_dlpack(object, PyErr::fetch(object.py()));
        }
        let buffer = Self(view);
        if buffer.type_codes().any(|code| code == b'O') {
            return Err(Error::invalid("the buffer holds Python objects, not plain data"));
        }
        Ok(buffer)
    }

    /// Tensors have no buffer of their own, but NumPy can view their memory.
    #[cold]
    fn through_dlpack(object: &Bound<'_, PyAny>, no_buffer: PyErr) -> Result<Self> {
        let py = object.py();
        if !no_buffer.is_instance_of::<PyTypeError>(py) || !object.hasattr("__dlpack__")? {
            return Err(no_buffer.into());
        }
        Self::get(&py.import("numpy")?.call_method1("from_dlpack", (object,))?)
    }

    pub fn get_writable(object: &Bound<'_, PyAny>) -> Result<Self> {
        let buffer = Self::get(object)?;
        if buffer.0.readonly == 0 {
            Ok(buffer)
        } else {
            Err(Error::invalid("the buffer is read-only"))
        }
    }

    /// Memory that a device or a heap keeps.
    pub fn get_lendable(object: &Bound<'_, PyAny>) -> Result<Self> {
        let buffer = Self::get_writable(object)?;
        if buffer.is_contiguous() {
            Ok(buffer)
        } else {
            Err(Error::invalid("the memory is not contiguous"))
        }
    }

    /// The object that it holds a reference to.
    pub fn exporter(&self) -> Option<&Py<PyAny>> {
        // SAFETY: an optional `Py` has the layout of a pointer to an object, and this one is owned.
        unsafe { &*std::ptr::from_ref(&self.0.obj).cast::<Option<Py<PyAny>>>() }.as_ref()
    }

    /// The bytes of all its items.
    pub fn len(&self) -> usize {
        self.0.len as usize
    }

    pub fn format(&self) -> &CStr {
        // SAFETY: the format is null, or a C string that lives as long as the view.
        if self.0.format.is_null() { c"B" } else { unsafe { CStr::from_ptr(self.0.format) } }
    }

    /// The format without the names of fields, which stand between colons.
    pub fn type_codes(&self) -> impl Iterator<Item = u8> {
        self.format().to_bytes().split(|&byte| byte == b':').step_by(2).flatten().copied()
    }

    pub fn item_bytes(&self) -> u64 {
        self.0.itemsize as u64
    }

    /// Refuses an array that is not the texels of `shape`. `None` stands for raw bytes.
    #[inline]
    pub fn check_shape(&self, shape: impl FnOnce() -> Result<Option<ArrayShape>>) -> Result {
        if self.0.ndim < 2 { Ok(()) } else { shape()?.map_or(Ok(()), |shape| shape.check(self)) }
    }

    pub fn shape(&self) -> &[isize] {
        self.per_dimension(self.0.shape)
    }

    pub fn is_contiguous(&self) -> bool {
        self.runs().0 == 0
    }

    /// Its memory if it is contiguous, and otherwise nothing.
    pub fn span(&self) -> Span<'_> {
        let start = NonNull::new(self.0.buf.cast()).unwrap_or(NonNull::dangling());
        // SAFETY: a contiguous buffer is `len` bytes from its start, for as long as the view is held.
        unsafe { Span::new(start, if self.is_contiguous() { self.len() } else { 0 }) }
    }

    /// A copy of its items, in C order.
    pub fn gather(&self) -> Result<Pages> {
        let copy =
            Pages::temporary(self.len()).ok_or_else(|| Error::no_memory(self.len() as u64))?;
        // SAFETY: each run is in the buffer, and its twin is in the copy, which is fresh.
        self.for_each_run(copy.span(), &|run, twin, len| unsafe {
            run.copy_to_nonoverlapping(twin, len)
        });
        Ok(copy)
    }

    /// The inverse of [`gather`](Self::gather), for a buffer that is writable.
    pub fn scatter(&self, copy: &Pages) {
        // SAFETY: as in `gather`.
        self.for_each_run(copy.span(), &|run, twin, len| unsafe {
            run.copy_from_nonoverlapping(twin, len)
        });
    }

    fn per_dimension(&self, values: *mut isize) -> &[isize] {
        if values.is_null() {
            return &[];
        }
        // SAFETY: the array has one value for each dimension, and lives as long as the view.
        unsafe { std::slice::from_raw_parts(values, self.0.ndim as usize) }
    }

    /// How many outer dimensions have gaps or go backwards, and the contiguous bytes inside those.
    fn runs(&self) -> (usize, usize) {
        let (shape, strides) = (self.shape(), self.per_dimension(self.0.strides));
        if strides.is_empty() || self.len() == 0 {
            return (0, self.len());
        }
        let (mut outer, mut run) = (shape.len(), self.0.itemsize);
        while outer > 0 && (strides[outer - 1] == run || shape[outer - 1] == 1) {
            outer -= 1;
            run *= shape[outer];
        }
        (outer, run as usize)
    }

    /// Calls `visit` with each contiguous run, its place in `packed`, and its length.
    fn for_each_run(&self, packed: Span, visit: &impl Fn(*mut u8, *mut u8, usize)) {
        fn walk(shape: &[isize], strides: &[isize], at: *mut u8, visit: &mut impl FnMut(*mut u8)) {
            match shape {
                [] => visit(at),
                [count] => {
                    (0..*count).for_each(|index| visit(at.wrapping_offset(index * strides[0])))
                }
                [count, inner @ ..] => (0..*count).for_each(|index| {
                    walk(inner, &strides[1..], at.wrapping_offset(index * strides[0]), visit)
                }),
            }
        }
        assert_eq!(packed.len(), self.len());
        let ((outer, len), mut twin) = (self.runs(), packed.start().as_ptr());
        walk(
            &self.shape()[..outer],
            self.per_dimension(self.0.strides),
            self.0.buf.cast(),
            &mut |run| {
                if len > 0 {
                    visit(run, twin, len);
                }
                twin = twin.wrapping_add(len);
            },
        );
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the view was filled by `PyObject_GetBuffer`. If Python has gone, so has the memory.
        Python::try_attach(|_| unsafe { ffi::PyBuffer_Release(&mut *self.0) });
    }
}
