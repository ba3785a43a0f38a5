//! `Mapping`: a Map of a subresource, as a Python buffer.
//!
//! Each view that Python takes of it holds a map count of its own, so no view ever dangles.

use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use pyo3::exceptions::{PyBufferError, PyIndexError, PyOverflowError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMemoryView, PySlice, PyTuple};
use pyo3::{PyVisit, ffi};
use tilemem::platform::CpuPage;
use tilemem::{NoPointer, Readable};
use tilemem_host::device;

use super::Resource;
use crate::context::{BRIEF, Context, Timeout, Traversed, lock};
use crate::convert::{ByteRange, U64, new_bytes, with_input};
use crate::error::{Error, Result};

type View = device::Mapping<Readable>;

enum Handle {
    Bytes(View),
    NoPointer(device::Mapping<NoPointer>),
}

/// Runs `$body` on the mapping in a [`Handle`], whichever kind it is.
macro_rules! either {
    ($handle:expr, |$mapping:ident| $body:expr) => {
        match $handle {
            Handle::Bytes($mapping) => $body,
            Handle::NoPointer($mapping) => $body,
        }
    };
}

impl Handle {
    fn bytes(&self) -> Result<&View> {
        match self {
            Self::Bytes(mapping) => Ok(mapping),
            Self::NoPointer(_) => {
                Err(Error::invalid_call("the mapping was made with pointer=False"))
            }
        }
    }
}

/// One Map of a subresource: a writable buffer of its bytes, and a context manager that unmaps.
///
/// `np.asarray(mapping)` and `memoryview(mapping)` copy nothing, and each keeps the resource mapped
/// for as long as it lives. Reading a slice gives a copy.
#[pyclass(module = "tilemem", frozen, weakref)]
pub struct Mapping {
    /// A call that is under way has a clone, so its bytes stay mapped whatever other threads do.
    handle: Mutex<Option<Arc<Handle>>>,
    context: Context,
}

impl Mapping {
    pub fn new(
        py: Python<'_>,
        of: &Resource,
        index: u32,
        read_range: ByteRange,
        pointer: bool,
    ) -> Result<Self> {
        let Resource { handle: resource, context } = of;
        let page = resource.heap_desc().map(|heap| heap.heap_type.cpu_page());
        let read_range = match read_range {
            ByteRange::Default if page == Ok(CpuPage::WriteCombine) => ByteRange::Part(0, 0),
            given => given,
        };
        let handle = context.call(py, BRIEF, || match pointer {
            true => resource.map_readable(index, read_range.bounds()).map(Handle::Bytes),
            false => {
                resource.map_without_pointer(index, read_range.bounds()).map(Handle::NoPointer)
            }
        })?;
        Ok(Self { handle: Mutex::new(Some(Arc::new(handle))), context: context.clone_ref(py) })
    }

    fn handle(&self) -> Result<Arc<Handle>> {
        lock(&self.handle)
            .clone()
            .ok_or_else(|| Error::invalid_call("the mapping has been unmapped"))
    }

    /// Calls `access` with the offset and length of the bytes at `key`, unless they have a step.
    fn access<T>(
        &self,
        key: &Bound<'_, PyAny>,
        access: impl FnOnce(&View, u64, u64) -> Result<T>,
    ) -> Result<Option<T>> {
        let handle = self.handle()?;
        let view = handle.bytes()?;
        locate(key, view.len())?.map(|(offset, len)| access(view, offset, len)).transpose()
    }
}

fn locate(key: &Bound<'_, PyAny>, len: usize) -> PyResult<Option<(u64, u64)>> {
    if let Ok(slice) = key.cast::<PySlice>() {
        let slice = slice.indices(len as isize)?;
        return Ok((slice.step == 1).then_some((slice.start as u64, slice.slicelength as u64)));
    }
    let outside =
        || PyIndexError::new_err(format!("the index is outside a mapping of {len} bytes"));
    let index = match key.extract::<isize>() {
        Err(error) if error.is_instance_of::<PyOverflowError>(key.py()) => return Err(outside()),
        index => index?,
    };
    let offset = if index < 0 { index + len as isize } else { index };
    (0..len as isize).contains(&offset).then_some(Some((offset as u64, 1))).ok_or_else(outside)
}

/// A number as `bytes` of length one.
fn one_byte<'py>(value: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
    let byte = u8::try_from(value.extract::<U64>()?.0)
        .map_err(|_| Error::invalid("a byte must be from 0 to 255"))?;
    Ok(PyBytes::new(value.py(), &[byte]).into_any())
}

#[pymethods]
impl Mapping {
    /// `Unmap`: ends the CPU's access through this mapping.
    ///
    /// `written_range` is the `(begin, end)` of the bytes that may have changed, or None for all.
    #[pyo3(signature = (written_range=ByteRange::All))]
    #[pyo3(text_signature = "($self, written_range=None)")]
    fn unmap(&self, py: Python<'_>, written_range: ByteRange) -> Result {
        // The range is declared first, so that a bad one leaves the mapping as it was.
        either!(&*self.handle()?, |mapping| mapping.clean(written_range.bounds()))?;
        let handle = lock(&self.handle).take();
        if let Some(handle) = handle.and_then(Arc::into_inner) {
            either!(handle, |mapping| mapping.unmap(0..0))?;
        }
        self.context.after_call(py)
    }

    /// Makes what the CPU wrote visible to other bus masters.
    #[pyo3(signature = (range=ByteRange::All))]
    #[pyo3(text_signature = "($self, range=None)")]
    fn clean(&self, range: ByteRange) -> Result {
        Ok(either!(&*self.handle()?, |mapping| mapping.clean(range.bounds()))?)
    }

    /// Makes what other bus masters wrote visible to the CPU.
    #[pyo3(signature = (range=ByteRange::All))]
    #[pyo3(text_signature = "($self, range=None)")]
    fn invalidate(&self, range: ByteRange) -> Result {
        Ok(either!(&*self.handle()?, |mapping| mapping.invalidate(range.bounds()))?)
    }

    /// True until the mapping is unmapped.
    #[getter]
    fn is_mapped(&self) -> bool {
        lock(&self.handle).is_some()
    }

    /// The CPU address of the first byte. None after `unmap`, or with `pointer=False`.
    #[getter]
    fn address(&self) -> Option<usize> {
        Some(self.handle().ok()?.bytes().ok()?.as_ptr().expose_provenance().get())
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyTuple>) -> Result {
        let handle = lock(&self.handle).take();
        drop(handle);
        self.context.after_call(py)
    }

    fn __len__(&self) -> Result<usize> {
        Ok(either!(&*self.handle()?, |mapping| mapping.len()))
    }

    fn __bool__(&self) -> bool {
        self.is_mapped()
    }

    fn __getitem__<'py>(
        this: &Bound<'py, Self>,
        key: &Bound<'py, PyAny>,
    ) -> Result<Bound<'py, PyAny>> {
        let (py, context) = (this.py(), &this.get().context);
        let bytes = this.get().access(key, |view, offset, len| {
            new_bytes(py, len, false, |out| {
                context.copy(py, len, Timeout::NONE, || view.read(offset, out))
            })
        })?;
        Ok(match bytes {
            Some(bytes) if key.is_instance_of::<PySlice>() => bytes,
            Some(byte) => byte.get_item(0)?,
            None => PyMemoryView::from(this)?.get_item(key)?.call_method0("tobytes")?,
        })
    }

    fn __setitem__(
        this: &Bound<'_, Self>,
        key: &Bound<'_, PyAny>,
        value: &Bound<'_, PyAny>,
    ) -> Result {
        let (py, context) = (this.py(), &this.get().context);
        let stored = this.get().access(key, |view, offset, len| {
            let is_slice = key.is_instance_of::<PySlice>();
            let value = if is_slice { value.clone() } else { one_byte(value)? };
            with_input(&value, |data| {
                let given = data.len();
                if given != len {
                    return Err(Error::invalid(format!(
                        "the data has {given} bytes, but the slice has {len}"
                    )));
                }
                context.copy(py, len, Timeout::NONE, || view.write(offset, data))
            })
        })?;
        Ok(stored.map_or_else(|| PyMemoryView::from(this)?.set_item(key, value), Ok)?)
    }

    /// NumPy asks for this when it gets no buffer, and would otherwise wrap the mapping itself.
    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        this: &Bound<'py, Self>,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        this.get().handle()?.bytes()?;
        let make = if copy == Some(true) { "array" } else { "asarray" };
        Ok(this.py().import("numpy")?.call_method1(make, (PyMemoryView::from(this)?, dtype))?)
    }

    unsafe fn __getbuffer__(
        this: Bound<'_, Self>,
        buffer: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let view = this.get().handle().and_then(|handle| Ok(handle.bytes()?.view()?));
        let view = view.map_err(|error| {
            PyBufferError::new_err(PyErr::from(error).value(this.py()).to_string())
        })?;
        let (start, len) = (view.as_ptr().as_ptr().cast(), view.len() as isize);
        // SAFETY: Python passes a buffer to fill, and the view that goes into it keeps the bytes.
        unsafe {
            if ffi::PyBuffer_FillInfo(buffer, this.as_ptr(), start, len, 0, flags) != 0 {
                return Err(PyErr::fetch(this.py()));
            }
            (*buffer).internal = Box::into_raw(Box::new(view)).cast();
        }
        Ok(())
    }

    unsafe fn __releasebuffer__(&self, buffer: *mut ffi::Py_buffer) {
        // SAFETY: Python releases each buffer that `__getbuffer__` filled, once.
        drop(unsafe { Box::from_raw((*buffer).internal.cast::<View>()) });
        self.context.after_drop();
    }

    fn __repr__(&self) -> String {
        let Ok(handle) = self.handle() else { return "<Mapping, unmapped>".into() };
        let (id, len) = either!(&*handle, |mapping| (mapping.resource().id(), mapping.len()));
        format!("<Mapping of resource {}: {len} bytes>", id.0)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Traversed {
        self.context.traverse(&visit)
    }
}
