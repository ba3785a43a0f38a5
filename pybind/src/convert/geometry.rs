//! Sizes, positions and pitches as arguments.

use pyo3::prelude::*;
use tilemem::Pitch;

use super::{U32, U64};
use crate::error::Error;

/// Two or three numbers, of which the third is `DEPTH` if it is left out.
pub struct Axes<const DEPTH: u32>(pub [u32; 3]);

impl<const DEPTH: u32> FromPyObject<'_, '_> for Axes<DEPTH> {
    type Error = PyErr;

    fn extract(axes: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match axes.len()? {
            2 => axes.extract().map(|[U32(x), U32(y)]: [U32; 2]| Self([x, y, DEPTH])),
            3 => axes.extract().map(|axes: [U32; 3]| Self(axes.map(|axis| axis.0))),
            count => {
                Err(Error::invalid(format!("a size or position has 2 or 3 numbers, not {count}"))
                    .into())
            }
        }
    }
}

pub type Size = Axes<1>;
pub type Position = Axes<0>;

impl<const DEPTH: u32> Axes<DEPTH> {
    pub const ORIGIN: Self = Self([0; 3]);
}

/// The `row_pitch=` and `depth_pitch=` arguments.
pub fn pitch(row: Option<U64>, slice: Option<U64>) -> Pitch {
    Pitch { row: row.map(|row| row.0), slice: slice.map(|slice| slice.0) }
}
