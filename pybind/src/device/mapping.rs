//! `Mapping`: a Map of a subresource, as a Python buffer.
//!
//! Each view that Python takes of it holds a map count of its own, so no view ever dangles.

use std::ffi::c_int;
use std::sync::Mutex;

use pyo3::exceptions::{PyBufferError, PyIndexError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyMemoryView, PySlice, PyTuple};
use tilemem::platform::CpuPage;
use tilemem::{NoPointer, Readable};

use super::Resource;
use crate::context::{BRIEF, Context, lock};
use crate::convert::{ByteRange, new_bytes, with_input};
use crate::error::{Error, Result};

type View = tilemem::Mapping<'static, Readable>;

enum State {
    Bytes(View),
    NoPointer(tilemem::Mapping<'static, NoPointer>),
    Unmapped,
}

/// Runs `$body` on the mapping in a [`State`], whichever kind it is.
macro_rules! with_mapping {
    ($state:expr, |$mapping:ident| $body:expr) => {
        match $state {
            State::Bytes($mapping) => Ok($body),
            State::NoPointer($mapping) => Ok($body),
            State::Unmapped => Err(Error::invalid_call(UNMAPPED)),
        }
    };
}

const UNMAPPED: &str = "the mapping has been unmapped";

/// One Map of a subresource: a writable buffer of its bytes, and a context manager that unmaps.
#[pyclass(module = "tilemem", frozen, weakref)]
pub struct Mapping {
    state: Mutex<State>,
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
        let Resource { resource, context } = of;
        let page = resource.placement().map(|(heap, _)| heap.desc().heap_type.cpu_page());
        let read_range = match read_range {
            ByteRange::Default if page == Ok(CpuPage::WriteCombine) => ByteRange::Part(0, 0),
            given => given,
        };
        let state = context.call(py, BRIEF, || match pointer {
            true => resource.map_readable(index, read_range.bounds()).map(State::Bytes),
            false => resource.map_without_pointer(index, read_range.bounds()).map(State::NoPointer),
        })?;
        Ok(Self { state: Mutex::new(state), context: context.clone() })
    }

    fn view(&self) -> Result<View> {
        match &*lock(&self.state) {
            State::Bytes(mapping) => Ok(mapping.view()),
            State::NoPointer(_) => {
                Err(Error::invalid_call("the mapping was made with pointer=False"))
            }
            State::Unmapped => Err(Error::invalid_call(UNMAPPED)),
        }
    }

    /// Calls `access` with the offset and length of the bytes at `key`, unless they have a step.
    /// The bytes stay mapped meanwhile, whatever other threads do.
    fn access<T>(
        &self,
        key: &Bound<'_, PyAny>,
        access: impl FnOnce(&View, u64, u64) -> Result<T>,
    ) -> Result<Option<T>> {
        let view = self.view()?;
        let result = locate(key, view.len())
            .map_err(Error::from)
            .and_then(|range| range.map(|(offset, len)| access(&view, offset, len)).transpose());
        // What was written is for the mapping's own Unmap to declare, if that is still to come.
        if !matches!(*lock(&self.state), State::Unmapped) {
            view.unmap(0..0)?;
        }
        result
    }
}

fn locate(key: &Bound<'_, PyAny>, len: usize) -> PyResult<Option<(u64, u64)>> {
    if let Ok(slice) = key.cast::<PySlice>() {
        let slice = slice.indices(len as isize)?;
        return Ok((slice.step == 1).then_some((slice.start as u64, slice.slicelength as u64)));
    }
    let index: i128 = key.extract()?;
    let offset = if index < 0 { index + len as i128 } else { index };
    let outside =
        || PyIndexError::new_err(format!("index {index} is outside a mapping of {len} bytes"));
    (0..len as i128).contains(&offset).then_some(Some((offset as u64, 1))).ok_or_else(outside)
}

#[pymethods]
impl Mapping {
    #[pyo3(signature = (written_range=ByteRange::All))]
    #[pyo3(text_signature = "($self, written_range=None)")]
    fn unmap(&self, py: Python<'_>, written_range: ByteRange) -> Result {
        let mut state = lock(&self.state);
        with_mapping!(&*state, |mapping| mapping.clean(written_range.bounds())?)?;
        let mapping = std::mem::replace(&mut *state, State::Unmapped);
        drop(state);
        with_mapping!(mapping, |mapping| mapping.unmap(0..0)?)?;
        Ok(self.context.after_call(py)?)
    }

    #[pyo3(signature = (range=ByteRange::All))]
    #[pyo3(text_signature = "($self, range=None)")]
    fn clean(&self, range: ByteRange) -> Result {
        with_mapping!(&*lock(&self.state), |mapping| mapping.clean(range.bounds())?)
    }

    #[pyo3(signature = (range=ByteRange::All))]
    #[pyo3(text_signature = "($self, range=None)")]
    fn invalidate(&self, range: ByteRange) -> Result {
        with_mapping!(&*lock(&self.state), |mapping| mapping.invalidate(range.bounds())?)
    }

    #[getter]
    fn is_mapped(&self) -> bool {
        !matches!(*lock(&self.state), State::Unmapped)
    }

    #[getter]
    fn address(&self) -> Option<usize> {
        match &*lock(&self.state) {
            State::Bytes(mapping) => Some(mapping.as_ptr().expose_provenance().get()),
            _ => None,
        }
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyTuple>) -> Result {
        let state = std::mem::replace(&mut *lock(&self.state), State::Unmapped);
        drop(state);
        Ok(self.context.after_call(py)?)
    }

    fn __len__(&self) -> Result<usize> {
        with_mapping!(&*lock(&self.state), |mapping| mapping.len())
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
            new_bytes(py, len, false, |out| context.call(py, len, || view.read(offset, out)))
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
            if !key.is_instance_of::<PySlice>() {
                let byte: u8 = value.extract()?;
                return context.call(py, BRIEF, || view.write(offset, &[byte]));
            }
            with_input(value, |data| match data.len() {
                given if given == len => context.call(py, len, || view.write(offset, data)),
                given => Err(Error::invalid(format!(
                    "the data has {given} bytes, but the slice has {len}"
                ))),
            })
        })?;
        Ok(stored.map_or_else(|| PyMemoryView::from(this)?.set_item(key, value), Ok)?)
    }

    unsafe fn __getbuffer__(
        this: Bound<'_, Self>,
        buffer: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let view = this.get().view().map_err(|error| {
            PyBufferError::new_err(PyErr::from(error).value(this.py()).to_string())
        })?;
        let (start, len) = (view.as_ptr().as_ptr().cast(), view.len() as isize);
        // SAFETY: Python passes a view to fill. It keeps this object, and so the context, alive,
        // and the map count that goes into it keeps the bytes mapped.
        unsafe {
            if ffi::PyBuffer_FillInfo(buffer, this.as_ptr(), start, len, 0, flags) != 0 {
                return Err(PyErr::fetch(this.py()));
            }
            (*buffer).internal = Box::into_raw(Box::new(view)).cast();
        }
        Ok(())
    }

    unsafe fn __releasebuffer__(&self, buffer: *mut ffi::Py_buffer) {
        // SAFETY: Python releases each view that `__getbuffer__` filled, once.
        drop(unsafe { Box::from_raw((*buffer).internal.cast::<View>()) });
    }

    fn __repr__(&self) -> String {
        let describe =
            |len, id: tilemem::ResourceId| format!("<Mapping of resource {}: {len} bytes>", id.0);
        with_mapping!(&*lock(&self.state), |mapping| describe(
            mapping.len(),
            mapping.resource().id()
        ))
        .unwrap_or_else(|_: Error| "<Mapping, unmapped>".into())
    }
}
