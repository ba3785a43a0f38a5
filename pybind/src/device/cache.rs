//! `SimulatedCache`.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tilemem_host::device::Simulation;

use crate::convert::{Buffer, U32, U64, call_python};
use crate::error::{Error, Result};

/// Memory behind a data cache that another bus master cannot see, for `Device(cache=...)`.
///
/// The sizes are in bytes. `seed` picks the lines that are evicted and refilled; None is no lines.
#[pyclass(module = "tilemem", frozen)]
pub struct SimulatedCache {
    pub simulation: Arc<Simulation>,
    /// Of all its memory.
    len: usize,
}

#[pymethods]
impl SimulatedCache {
    #[new]
    #[pyo3(signature = (write_back, write_combine=U32(0), *, line=U32(64), seed=Some(U64(0))))]
    #[pyo3(text_signature = "(write_back, write_combine=0, *, line=64, seed=0)")]
    fn new(write_back: U32, write_combine: U32, line: U32, seed: Option<U64>) -> Result<Self> {
        let [write_back, write_combine, line] =
            [write_back, write_combine, line].map(|size| size.0 as usize);
        // SAFETY: its memory is never a reference. A device on the cache keeps the GIL; without
        // one, a race can spoil only simulated bytes.
        let simulation =
            unsafe { Simulation::new(write_back, write_combine, line, seed.map(|seed| seed.0)) }?;
        Ok(Self { simulation: Arc::new(simulation), len: write_back + write_combine })
    }

    /// Reads as another bus master would: past the cache.
    fn bus_read<'py>(
        &self,
        py: Python<'py>,
        address: U64,
        size: U32,
    ) -> Result<Bound<'py, PyBytes>> {
        // One byte more than there is keeps a size that is too large wrong, but small.
        let size = (size.0 as usize).min(self.len + 1);
        let read = |out: &mut [u8]| {
            Ok(self.simulation.cache().bus_read(address.0, out).map_err(Error::from)?)
        };
        Ok(PyBytes::new_with(py, size, read)?)
    }

    /// Writes as another bus master would: the cache does not notice.
    fn bus_write(&self, address: U64, data: &Bound<'_, PyAny>) -> Result {
        Ok(self.simulation.cache().bus_write(address.0, &Buffer::get(data)?.gather()?)?)
    }

    /// Returns the counts of cache maintenance asked for since the last call.
    fn take_counts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let counts = self.simulation.cache().take_counts();
        call_python(
            py,
            "_records",
            "CacheCounts",
            (counts.cleaned_lines, counts.invalidated_lines, counts.barriers),
        )
    }
}
