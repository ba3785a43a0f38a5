//! `SimulatedCache`.

use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tilemem::platform;
use tilemem_host::Pages;

use crate::convert::{Buffer, U32, U64, call_python};
use crate::error::{Error, Result};

/// Memory behind a data cache that another bus master cannot see.
#[pyclass(module = "tilemem", frozen)]
pub struct SimulatedCache {
    cache: platform::SimulatedCache<'static>,
    /// After the cache, which borrows it.
    backing: Pages,
    is_claimed: AtomicBool,
}

impl SimulatedCache {
    /// The platform, for the one device that may have its memory.
    pub fn claim(&self) -> Result<&platform::SimulatedCache<'static>> {
        match self.is_claimed.swap(true, Ordering::Relaxed) {
            false => Ok(&self.cache),
            true => Err(Error::invalid("the cache already belongs to a device")),
        }
    }
}

#[pymethods]
impl SimulatedCache {
    #[new]
    #[pyo3(signature = (write_back, write_combine=U32(0), *, line=U32(64), seed=Some(U64(0))))]
    #[pyo3(text_signature = "(write_back, write_combine=0, *, line=64, seed=0)")]
    fn new(write_back: U32, write_combine: U32, line: U32, seed: Option<U64>) -> Result<Self> {
        let [write_back, write_combine, line] =
            [write_back, write_combine, line].map(|size| size.0 as usize);
        let len = platform::SimulatedCache::backing_size(write_back, write_combine, line);
        let backing = Pages::new(len).ok_or_else(|| Error::no_memory(len as u64))?;
        // SAFETY: the pages do not move, outlive the cache, and are never a reference again. A
        // device on the cache keeps the GIL; without one, a race can spoil only simulated bytes.
        let cache = unsafe {
            let memory = std::slice::from_raw_parts_mut(backing.span().start().as_ptr(), len);
            platform::SimulatedCache::new(
                memory,
                write_back,
                write_combine,
                line,
                seed.map(|seed| seed.0),
            )
        }?;
        Ok(Self { cache, backing, is_claimed: AtomicBool::new(false) })
    }

    fn bus_read<'py>(
        &self,
        py: Python<'py>,
        address: U64,
        size: U32,
    ) -> Result<Bound<'py, PyBytes>> {
        // One byte more than there is keeps a size that is too large wrong, but small.
        let size = (size.0 as usize).min(self.backing.span().len() + 1);
        let read = |out: &mut [u8]| Ok(self.cache.bus_read(address.0, out).map_err(Error::from)?);
        Ok(PyBytes::new_with(py, size, read)?)
    }

    fn bus_write(&self, address: U64, data: &Bound<'_, PyAny>) -> Result {
        Ok(self.cache.bus_write(address.0, &Buffer::get(data)?.gather()?)?)
    }

    fn take_counts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let counts = self.cache.take_counts();
        call_python(
            py,
            "_records",
            "CacheCounts",
            (counts.cleaned_lines, counts.invalidated_lines, counts.barriers),
        )
    }
}
