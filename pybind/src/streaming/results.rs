//! The arrays and records that `Residency` and `Streamer` return.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyByteArray, PyTuple};
use tilemem::TileCoordinate;
use tilemem::streaming::{Counts, StreamedTile, TextureId, TileTree};

use super::arguments::Object;
use crate::convert::call_python;

/// The size of `_streaming.STREAMED_TILE`: the texture's number, and five fields of 32 bits.
pub const RECORD_BYTES: usize = 28;

fn to_record(&StreamedTile { texture, at, pool_tile }: &StreamedTile) -> [u8; RECORD_BYTES] {
    let mut record = [0; RECORD_BYTES];
    let fields = [at.subresource, at.x, at.y, at.z, pool_tile].map(u32::to_ne_bytes);
    record[..8].copy_from_slice(&texture.to_bits().to_ne_bytes());
    record[8..].copy_from_slice(fields.as_flattened());
    record
}

pub fn from_record(record: &[u8; RECORD_BYTES]) -> StreamedTile {
    let texture = TextureId::from_bits(u64::from_ne_bytes(record.as_chunks().0[0]));
    let [subresource, x, y, z, pool_tile] =
        std::array::from_fn(|field| u32::from_ne_bytes(record.as_chunks().0[2 + field]));
    StreamedTile { texture, at: TileCoordinate { x, y, z, subresource }, pool_tile }
}

/// A structured array.
pub fn tile_array<'py>(py: Python<'py>, tiles: &[StreamedTile]) -> PyResult<Object<'py>> {
    static DTYPE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let records: Vec<_> = tiles.iter().map(to_record).collect();
    let dtype = DTYPE.import(py, "tilemem._streaming", "STREAMED_TILE")?;
    array(&[tiles.len() as u32], dtype, PyByteArray::new(py, records.as_flattened()))
}

/// The shape of a feedback or residency map.
pub fn map_shape(tree: &TileTree) -> Vec<u32> {
    let [across, down, deep] = tree.map_size().0;
    [deep, down, across][usize::from(!tree.is_volume())..].to_vec()
}

pub fn map_array<'py>(shape: &[u32], bytes: Bound<'py, PyByteArray>) -> PyResult<Object<'py>> {
    static DTYPE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    array(shape, DTYPE.import(bytes.py(), "tilemem._streaming", "MIP")?, bytes)
}

/// An array that takes `bytes` as its memory.
fn array<'py>(
    shape: &[u32],
    dtype: &Object<'py>,
    bytes: Bound<'py, PyByteArray>,
) -> PyResult<Object<'py>> {
    static NDARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = bytes.py();
    NDARRAY.import(py, "numpy", "ndarray")?.call1((PyTuple::new(py, shape)?, dtype, bytes))
}

pub fn counts(py: Python<'_>, counts: Counts, resident_tiles: u32) -> PyResult<Object<'_>> {
    let Counts { hits, misses, loads, evictions, failures } = counts;
    let fields = (hits, misses, loads, evictions, failures, resident_tiles);
    call_python(py, "_records", "StreamerCounts", fields)
}
