//! `Mapping`: a Map of a subresource, as a Python buffer.
//!
//! Each view that Python takes of it holds a map count of its own, so no view ever dangles.

use std::ffi::c_int;
use std::sync::Mutex;

use pyo3::exceptions::{PyBufferError, PyIndexError, PyOverflowError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMemoryView, PySlice, PyTuple};
use tilemem::platform::CpuPage;
use tilemem::{NoPointer, Readable, Span};

use super::Resource;
use crate::context::{Context, lock};
use crate::convert::{ByteRange, U64, new_bytes, with_input};
use crate::error::{Error, Result};
use crate::record::{Data, Hash, Name, record};

type View = tilemem::Mapping<'static, Readable>;

/// A name comes before its mapping, whose bytes it watches.
enum State {
    Bytes(Name, View),
    NoPointer(Name, tilemem::Mapping<'static, NoPointer>),
    Unmapped,
}

/// Runs `$body` on the mapping in a [`State`], whichever kind it is.
macro_rules! with_mapping {
    ($state:expr, |$name:pat_param, $mapping:ident| $body:expr) => {
        match $state {
            State::Bytes($name, $mapping) => Ok($body),
            State::NoPointer($name, $mapping) => Ok($body),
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
        let (name, bounds) = (Name::new(context.recorder(), "mapping"), read_range.bounds());
        let state = if pointer {
            let view = record!(
                *context,
                "map" {id: name, pResource: of, Subresource: index, pReadRange: read_range},
                resource.map_readable(index, bounds)
            )?;
            // SAFETY: the name is dropped before the mapping.
            State::Bytes(unsafe { name.watching(bytes_of(&view), false) }, view)
        } else {
            let mapping = record!(
                *context,
                "map" {
                    id: name, pResource: of, Subresource: index, pReadRange: read_range,
                    ppData: None::<bool>
                },
                resource.map_without_pointer(index, bounds)
            )?;
            State::NoPointer(name.made(), mapping)
        };
        context.after_call(py)?;
        Ok(Self { state: Mutex::new(state), context: context.clone() })
    }

    /// Another count on its bytes, and what a recording calls the mapping.
    fn view(&self) -> Result<(View, Option<String>)> {
        match &*lock(&self.state) {
            State::Bytes(name, mapping) => Ok((mapping.view(), name.text())),
            State::NoPointer(..) => {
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
        access: impl FnOnce(&View, &Option<String>, u64, u64) -> Result<T>,
    ) -> Result<Option<T>> {
        let (view, name) = self.view()?;
        let result = locate(key, view.len()).map_err(Error::from).and_then(|range| {
            range.map(|(offset, len)| access(&view, &name, offset, len)).transpose()
        });
        // What was written is for the mapping's own Unmap to declare, if that is still to come.
        if !matches!(*lock(&self.state), State::Unmapped) {
            view.unmap(0..0)?;
        }
        result
    }
}

fn bytes_of(view: &View) -> Span<'_> {
    // SAFETY: they stay mapped while the view is borrowed.
    unsafe { Span::new(view.as_ptr(), view.len()) }
}

/// What a `Py_buffer` holds. The name comes first, as in [`State`].
struct Export {
    _name: Name,
    _view: View,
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
    #[pyo3(signature = (written_range=ByteRange::All))]
    #[pyo3(text_signature = "($self, written_range=None)")]
    fn unmap(&self, py: Python<'_>, written_range: ByteRange) -> Result {
        let mut state = lock(&self.state);
        with_mapping!(&*state, |name, mapping| record!(
            self.context,
            "unmap" {memory: name, pWrittenRange: written_range},
            mapping.clean(written_range.bounds())
        )?)?;
        let mapping = std::mem::replace(&mut *state, State::Unmapped);
        drop(state);
        with_mapping!(mapping, |name, mapping| {
            drop(name);
            mapping.unmap(0..0)?
        })?;
        Ok(self.context.after_call(py)?)
    }

    #[pyo3(signature = (range=ByteRange::All))]
    #[pyo3(text_signature = "($self, range=None)")]
    fn clean(&self, range: ByteRange) -> Result {
        with_mapping!(&*lock(&self.state), |name, mapping| record!(
            self.context,
            "clean" {memory: name, pRange: range},
            mapping.clean(range.bounds())
        )?)
    }

    #[pyo3(signature = (range=ByteRange::All))]
    #[pyo3(text_signature = "($self, range=None)")]
    fn invalidate(&self, range: ByteRange) -> Result {
        with_mapping!(&*lock(&self.state), |name, mapping| record!(
            self.context,
            "invalidate" {memory: name, pRange: range},
            mapping.invalidate(range.bounds())
        )?)
    }

    #[getter]
    fn is_mapped(&self) -> bool {
        !matches!(*lock(&self.state), State::Unmapped)
    }

    #[getter]
    fn address(&self) -> Option<usize> {
        match &*lock(&self.state) {
            State::Bytes(_, mapping) => Some(mapping.as_ptr().expose_provenance().get()),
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
        with_mapping!(&*lock(&self.state), |_, mapping| mapping.len())
    }

    fn __bool__(&self) -> bool {
        self.is_mapped()
    }

    fn __getitem__<'py>(
        this: &Bound<'py, Self>,
        key: &Bound<'py, PyAny>,
    ) -> Result<Bound<'py, PyAny>> {
        let (py, context) = (this.py(), &this.get().context);
        let bytes = this.get().access(key, |view, name, offset, len| {
            new_bytes(py, len, false, |out| {
                context.call(py, len, || {
                    record!(
                        *context,
                        "cpu_read" {memory: name, offset: offset, size: len},
                        view.read(offset, out),
                        |_| {sha256: Hash(out.span())}
                    )
                })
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
        let stored = this.get().access(key, |view, name, offset, len| {
            let is_slice = key.is_instance_of::<PySlice>();
            let value = if is_slice { value.clone() } else { one_byte(value)? };
            with_input(&value, |data| {
                let given = data.len();
                if given != len {
                    return Err(Error::invalid(format!(
                        "the data has {given} bytes, but the slice has {len}"
                    )));
                }
                context.call(py, len, || {
                    record!(
                        *context,
                        "cpu_write" {
                            memory: name, offset: offset, size: len, data: Data(data.span())
                        },
                        view.write(offset, data)
                    )
                })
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
        this.get().view()?.0.unmap(0..0)?;
        let make = if copy == Some(true) { "array" } else { "asarray" };
        Ok(this.py().import("numpy")?.call_method1(make, (PyMemoryView::from(this)?, dtype))?)
    }

    unsafe fn __getbuffer__(
        this: Bound<'_, Self>,
        buffer: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let context = &this.get().context;
        let (view, mapping) = this.get().view().map_err(|error| {
            PyBufferError::new_err(PyErr::from(error).value(this.py()).to_string())
        })?;
        let (start, len) = (view.as_ptr().as_ptr().cast(), view.len() as isize);
        let name = Name::new(context.recorder(), "view");
        record!(*context, "view" {id: name, memory: mapping}, Ok(())).map_err(Error::Core)?;
        // SAFETY: the name is dropped before the view.
        let name = unsafe { name.watching(bytes_of(&view), false) };
        let export = Export { _name: name, _view: view };
        // SAFETY: Python passes a view to fill. It keeps this object, and so the context, alive,
        // and the map count that goes into it keeps the bytes mapped.
        unsafe {
            if ffi::PyBuffer_FillInfo(buffer, this.as_ptr(), start, len, 0, flags) != 0 {
                return Err(PyErr::fetch(this.py()));
            }
            (*buffer).internal = Box::into_raw(Box::new(export)).cast();
        }
        Ok(())
    }

    unsafe fn __releasebuffer__(&self, buffer: *mut ffi::Py_buffer) {
        // SAFETY: Python releases each view that `__getbuffer__` filled, once.
        drop(unsafe { Box::from_raw((*buffer).internal.cast::<Export>()) });
        self.context.after_drop();
    }

    fn __repr__(&self) -> String {
        let describe =
            |len, id: tilemem::ResourceId| format!("<Mapping of resource {}: {len} bytes>", id.0);
        with_mapping!(&*lock(&self.state), |_, mapping| describe(
            mapping.len(),
            mapping.resource().id()
        ))
        .unwrap_or_else(|_: Error| "<Mapping, unmapped>".into())
    }
}
