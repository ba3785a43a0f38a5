//! Arguments whose size the caller chooses. They have limits, so that none can fill the machine.

use pyo3::prelude::*;
use pyo3::type_object::PyTypeCheck;
use tilemem_host::fits_in_memory;

use crate::error::{Error, Result};

/// The most items in an iterable or a sequence. Arrays have no such limit.
pub const MAX_ITEMS: usize = 1 << 22;
const MAX_LABEL_BYTES: usize = 4096;

/// One object of a class, or any number of them in something iterable.
pub fn each<'py, C: PyTypeCheck, T>(
    objects: &Bound<'py, PyAny>,
    convert: impl Fn(&Bound<'py, C>) -> Result<T>,
) -> Result<Vec<T>> {
    if let Ok(only) = objects.cast() {
        return Ok(vec![convert(only)?]);
    }
    let mut items = Vec::new();
    for object in objects.try_iter()? {
        if items.len() == MAX_ITEMS {
            return Err(too_many_items());
        }
        reserve(&mut items, 1)?;
        items.push(convert(object?.cast().map_err(PyErr::from)?)?);
    }
    Ok(items)
}

pub fn too_many_items() -> Error {
    Error::invalid(format!("an iterable may have at most {MAX_ITEMS} items"))
}

/// Refuses an allocation that would outgrow the machine.
pub fn check_room(bytes: u64) -> Result {
    if fits_in_memory(bytes) { Ok(()) } else { Err(Error::no_memory(bytes)) }
}

/// `Vec::reserve`, which gives an error where that would abort or outgrow the machine.
#[inline]
pub fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result {
    let bytes = (items.len() as u64 + more as u64).saturating_mul(size_of::<T>() as u64);
    let has_room = items.capacity() - items.len() >= more
        || fits_in_memory(bytes) && items.try_reserve(more).is_ok();
    if has_room { Ok(()) } else { Err(Error::no_memory(bytes)) }
}

/// The `label=` argument.
pub fn label(text: Option<&str>) -> Result<Option<&str>> {
    match text.map(str::len) {
        Some(len) if len > MAX_LABEL_BYTES => Err(Error::invalid(format!(
            "the label has {len} bytes, but the limit is {MAX_LABEL_BYTES}"
        ))),
        _ => Ok(text),
    }
}
