//! The keywords of `Device`, which `replay_file` takes too.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tilemem::Tier;
use tilemem_host::device::{Memory, Options};

use super::SimulatedCache;
use crate::context::threads;
use crate::convert::{Enum, U32, each};
use crate::error::{Error, Result};
use crate::loans::Loans;
use crate::swizzle::{self, Pattern};

/// Changes the options that `keywords` name.
pub fn set_options(
    options: &mut Options,
    keywords: Option<&Bound<'_, PyDict>>,
    loans: &Loans,
) -> Result {
    for (name, value) in keywords.into_iter().flatten() {
        let (py, name) = (name.py(), name.extract::<String>()?);
        set_option(options, &name, &value, loans).map_err(|error| match error {
            Error::Python(error) if error.is_instance_of::<PyTypeError>(py) => {
                PyTypeError::new_err(format!("argument '{name}': {}", error.value(py))).into()
            }
            error => error,
        })?;
    }
    if options.record.is_some() && matches!(options.memory, Memory::Simulated(_)) {
        return Err(Error::invalid("a device on a simulated cache cannot be recorded"));
    }
    Ok(())
}

fn set_option(
    options: &mut Options,
    name: &str,
    value: &Bound<'_, PyAny>,
    loans: &Loans,
) -> Result {
    let capabilities = &mut options.capabilities;
    match (name, &options.memory) {
        ("memory" | "cache" | "patterns", _) if value.is_none() => {}
        ("memory", Memory::Simulated(_)) | ("cache", Memory::Lent(_)) => {
            return Err(Error::invalid("a simulated cache brings its own memory"));
        }
        ("memory", _) => options.memory = Memory::Lent(loans.lend_to_device(value)?),
        ("cache", _) => {
            let cache = value.cast::<SimulatedCache>().map_err(PyErr::from)?;
            options.memory = Memory::Simulated(cache.get().simulation.clone());
        }
        ("patterns", _) => options.patterns = each(value, |it: &Bound<Pattern>| Ok(it.get().0))?,
        ("threads", _) => {
            options.threads = threads(value.extract::<Option<U32>>()?.map(|it| it.0))?
        }
        ("kernel", _) => options.kernel = swizzle::engine(value.extract()?)?.kernel,
        ("debug", _) => options.debug = value.extract()?,
        ("record", _) => options.record = value.extract()?,
        ("tier", _) => capabilities.tier = value.extract::<Enum<Tier>>()?.0,
        ("standard_swizzle", _) => capabilities.standard_swizzle = value.extract()?,
        ("gpu_upload_heaps", _) => capabilities.gpu_upload_heaps = value.extract()?,
        ("extended_tiled_msaa", _) => capabilities.extended_tiled_msaa = value.extract()?,
        ("unrestricted_pitch", _) => capabilities.unrestricted_pitch = value.extract()?,
        ("msaa_64kb_alignment", _) => capabilities.msaa_64kb_alignment = value.extract()?,
        ("writable_msaa", _) => capabilities.writable_msaa = value.extract()?,
        ("partial_copies", _) => capabilities.partial_copies = value.extract()?,
        ("frame_buffers", _) => capabilities.frame_buffers = value.extract()?,
        _ => return Err(PyTypeError::new_err("a Device has no such option").into()),
    }
    Ok(())
}
