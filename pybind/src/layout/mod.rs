//! The values that describe resources and parts of them. They need no device.

mod desc;
mod region;

pub use desc::{ResourceDesc, SubresourceArguments, allocation_info, footprint, tiling};
use pyo3::prelude::*;
pub use region::{TexelBox, TileRange, TileRegion};
use tilemem::{Dimension, Format};

use crate::convert::{Enum, U32, call_python, triple};

/// The facts about a format that `Format.info` gives.
#[pyfunction]
pub fn format_info(py: Python<'_>, format: Enum<Format>) -> PyResult<Bound<'_, PyAny>> {
    let Enum(format) = format;
    let planes: Vec<_> = format
        .planes()
        .map(|plane| (Enum(plane.format), <(u32, u32)>::from(plane.subsampling)))
        .collect();
    let fields = (
        Enum(format.family()),
        <(u32, u32)>::from(format.block()),
        format.bytes_per_block(),
        format.bits_per_unit(),
        format.is_compressed(),
        format.is_video(),
        format.has_stencil(),
        format.can_be_tiled(),
        planes,
    );
    call_python(py, "_records", "FormatInfo", fields)
}

/// The size of a 64 KB tile of a format, as `Format.tile_shape` gives it.
#[pyfunction]
pub fn tile_shape(format: Enum<Format>, volume: bool, samples: U32) -> Option<(u32, u32, u32)> {
    let dimension = if volume { Dimension::Texture3D } else { Dimension::Texture2D };
    tilemem::tile_shape(format.0, dimension, samples.0).map(|shape| triple(shape.0))
}
