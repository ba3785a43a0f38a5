//! Python's numbers, enums and buffers, as the core's types and back.

mod arrays;
mod buffer;
mod enums;
mod geometry;
mod integers;
mod lists;
mod transfer;

pub use arrays::ArrayShape;
pub use buffer::Buffer;
pub use enums::Enum;
pub use geometry::{Position, Size, pitch};
pub use integers::{ByteRange, Integers, U32, U64};
pub use lists::{check_room, each, label, reserve};
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
pub use transfer::{Output, new_bytes, with_array, with_input};

/// Calls something in one of the package's Python modules, such as a class of `_records`.
pub fn call_python<'py>(
    py: Python<'py>,
    module: &str,
    name: &str,
    arguments: impl PyCallArgs<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    py.import(format!("tilemem.{module}"))?.call_method1(name, arguments)
}

/// An array that Python sees as a tuple.
pub fn triple<T>([x, y, z]: [T; 3]) -> (T, T, T) {
    (x, y, z)
}
