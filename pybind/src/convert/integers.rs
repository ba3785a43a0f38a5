//! Integers that are out of range get the package's own error, with their value and the limit.

use std::ops::Bound as End;

use pyo3::buffer::ElementType;
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyEllipsis;

use super::Buffer;
use super::lists::{MAX_ITEMS, reserve, too_many_items};
use crate::error::{Error, Result};

macro_rules! unsigned {
    ($name:ident, $type:ty) => {
        #[derive(Clone, Copy)]
        pub struct $name(pub $type);

        impl FromPyObject<'_, '_> for $name {
            type Error = PyErr;

            #[inline]
            fn extract(number: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
                number
                    .extract()
                    .map(Self)
                    .map_err(|error| out_of_range(number, error, <$type>::MAX.into()))
            }
        }
    };
}
unsigned!(U32, u32);
unsigned!(U64, u64);

#[cold]
fn out_of_range(number: Borrowed<'_, '_, PyAny>, error: PyErr, limit: u64) -> PyErr {
    if error.is_instance_of::<PyTypeError>(number.py()) {
        return Error::wrong_type(&number, "an integer").into();
    } else if !error.is_instance_of::<PyOverflowError>(number.py()) {
        return error;
    }
    let number = number.str().map_or("the number".into(), |text| text.to_string());
    Error::invalid(format!("{number} is out of range: it must be from 0 to {limit}")).into()
}

/// `(begin, end)`, `None` for everything, or `...` for the default.
#[derive(Clone, Copy)]
pub enum ByteRange {
    Default,
    All,
    Part(u64, u64),
}

impl ByteRange {
    pub fn bounds(self) -> (End<u64>, End<u64>) {
        match self {
            Self::Default | Self::All => (End::Unbounded, End::Unbounded),
            Self::Part(begin, end) => (End::Included(begin), End::Excluded(end)),
        }
    }
}

impl FromPyObject<'_, '_> for ByteRange {
    type Error = PyErr;

    fn extract(range: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if range.is_none() {
            Ok(Self::All)
        } else if range.is_instance_of::<PyEllipsis>() {
            Ok(Self::Default)
        } else {
            let [U64(begin), U64(end)] = range.extract()?;
            Ok(Self::Part(begin, end))
        }
    }
}

/// An array of integers, or a sequence that NumPy can make one of. -1 becomes `u32::MAX`.
pub struct Integers {
    pub values: Vec<u32>,
    /// The length of a row, if it has two dimensions.
    pub columns: Option<usize>,
}

impl Integers {
    pub fn extract(array: &Bound<'_, PyAny>) -> Result<Self> {
        let convert = || {
            // A `range` is small whatever its length, and NumPy would make a list of it.
            let is_long = |items: &Bound<PyAny>| items.len().is_ok_and(|len| len > MAX_ITEMS);
            if is_long(array) || array.get_item(0).is_ok_and(|row| is_long(&row)) {
                return Err(too_many_items());
            }
            Buffer::get(&array.py().import("numpy")?.call_method1("asarray", (array,))?)
        };
        let buffer = Buffer::get(array).or_else(|_| convert())?;
        let columns = match *buffer.shape() {
            [] | [_] => None,
            [_, columns] => Some(columns as usize),
            _ => return Err(Error::invalid("an array of tiles has one or two dimensions")),
        };
        let is_native = !matches!(buffer.format().to_bytes(), [b'>' | b'!', ..]);
        let values = match ElementType::from_format(buffer.format()) {
            _ if buffer.len() == 0 => Vec::new(),
            ElementType::SignedInteger { bytes: 1 } => narrow(&buffer, i8::from_ne_bytes)?,
            ElementType::UnsignedInteger { bytes: 1 } => narrow(&buffer, u8::from_ne_bytes)?,
            ElementType::SignedInteger { bytes: 2 } if is_native => {
                narrow(&buffer, i16::from_ne_bytes)?
            }
            ElementType::UnsignedInteger { bytes: 2 } if is_native => {
                narrow(&buffer, u16::from_ne_bytes)?
            }
            ElementType::SignedInteger { bytes: 4 } if is_native => {
                narrow(&buffer, i32::from_ne_bytes)?
            }
            ElementType::UnsignedInteger { bytes: 4 } if is_native => {
                narrow(&buffer, u32::from_ne_bytes)?
            }
            ElementType::SignedInteger { bytes: 8 } if is_native => {
                narrow(&buffer, i64::from_ne_bytes)?
            }
            ElementType::UnsignedInteger { bytes: 8 } if is_native => {
                narrow(&buffer, |bytes| u64::from_ne_bytes(bytes).min(i64::MAX as u64) as i64)?
            }
            _ => {
                return Err(Error::invalid(
                    "an array of tiles holds integers in native byte order",
                ));
            }
        };
        Ok(Self { values, columns })
    }
}

fn narrow<const N: usize, T: Into<i64>>(
    buffer: &Buffer,
    decode: impl Fn([u8; N]) -> T,
) -> Result<Vec<u32>> {
    let (mut values, mut stray_bits) = (Vec::new(), 0);
    reserve(&mut values, buffer.len() / N)?;
    let copy = (!buffer.is_contiguous()).then(|| buffer.gather()).transpose()?;
    let span = copy.as_ref().map_or(buffer.span(), |copy| copy.span());
    values.extend((0..span.len() / N).map(|index| {
        // SAFETY: the item lies in the span, and any bytes are an integer.
        let value: i64 = decode(unsafe { span.start().cast::<[u8; N]>().add(index).read() }).into();
        // Zero exactly from -1 to 2^32 - 1, and free of branches so that the loop vectorises.
        stray_bits |= (value as u64 >> 32) & if value == -1 { 0 } else { u64::MAX };
        value as u32
    }));
    if stray_bits == 0 {
        Ok(values)
    } else {
        Err(Error::invalid("a tile in the array is below -1, or above 32 bits"))
    }
}
