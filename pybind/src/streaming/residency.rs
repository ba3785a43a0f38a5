//! `Residency`.

use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use tilemem::streaming::Pace;
use tilemem_host::streaming::{self, Plan};

use super::arguments::{self, Object, streamed_tiles, texture_id, with_feedback};
use super::results::{self, map_array, map_shape, tile_array};
use crate::context::lock;
use crate::convert::{Buffer, U32, U64, call_python};
use crate::error::Result;

/// Decides which tiles are resident in a pool, and where. It has no device and holds no texels.
///
/// The `frames_in_flight` frames before an update may still be running. A tile that one of their
/// residency maps showed keeps its place in the pool.
#[pyclass(module = "tilemem", frozen, weakref)]
pub struct Residency {
    /// No Python code runs while this is locked.
    policy: Mutex<streaming::Residency>,
    /// The number of tiles that the pool holds.
    #[pyo3(get)]
    pool_tiles: u32,
}

#[pymethods]
impl Residency {
    #[new]
    #[pyo3(signature = (pool_tiles, frames_in_flight=U32(2), loads_per_frame=U32(256)))]
    #[pyo3(text_signature = "(pool_tiles, frames_in_flight=2, loads_per_frame=256)")]
    fn new(pool_tiles: U32, frames_in_flight: U32, loads_per_frame: U32) -> Result<Self> {
        let pace =
            Pace { frames_in_flight: frames_in_flight.0, loads_per_frame: loads_per_frame.0 };
        let policy = Mutex::new(streaming::Residency::new(pool_tiles.0, pace)?);
        Ok(Self { policy, pool_tiles: pool_tiles.0 })
    }

    /// The frame that requests now belong to. The first is 1.
    #[getter]
    fn frame(&self) -> u64 {
        lock(&self.policy).frame()
    }

    /// The hits, misses, loads, evictions and failures so far, and the tiles now resident.
    #[getter]
    fn counts<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let (counts, resident_tiles) = {
            let residency = &lock(&self.policy);
            (residency.counts(), residency.resident_tiles())
        };
        results::counts(py, counts, resident_tiles)
    }

    /// Adds a texture, or its layers from begin to end. Its number is never used again.
    ///
    /// The tiling is `desc.tiling()`, or what a real GPU reported. The next plan has its tails.
    #[pyo3(signature = (tiling, *, layers=None))]
    fn add(&self, tiling: &Object, layers: Option<(U32, U32)>) -> Result<u64> {
        let tree = arguments::tree(tiling)?;
        let layers = layers.map_or(tree.layers(), |(start, end)| start.0..end.0);
        Ok(lock(&self.policy).add(tree.with_layers(layers)?)?.to_bits())
    }

    /// Forgets a texture. No plan evicts its tiles. Loads under way must still be reported.
    fn remove(&self, texture: U64) -> Result {
        Ok(lock(&self.policy).remove(texture_id(texture))?)
    }

    /// Asks for tiles in this frame, or for all, and returns how many are not resident.
    ///
    /// An array has tile numbers, or rows of x, y and optionally z and the subresource. Any place
    /// in a packed mip means the tail.
    #[pyo3(signature = (texture, regions=None))]
    fn request(&self, texture: U64, regions: Option<&Object>) -> Result<u64> {
        let id = texture_id(texture);
        let tree = lock(&self.policy).tree(id)?.clone();
        let regions = arguments::regions(regions, &tree)?;
        Ok(lock(&self.policy).request_regions(id, &regions)?)
    }

    /// Asks for the mip that a uint8 map names over each tile of mip 0; 255 is "not sampled".
    ///
    /// Returns how many tiles it found missing. It does not look below a tile that is absent.
    #[pyo3(signature = (texture, min_mips, layer=U32(0)))]
    #[pyo3(text_signature = "($self, texture, min_mips, layer=0)")]
    fn request_feedback(&self, texture: U64, min_mips: &Object, layer: U32) -> Result<u64> {
        let (id, min_mips) = (texture_id(texture), Buffer::get(min_mips)?);
        let mut residency = lock(&self.policy);
        let tree = residency.tree(id)?.clone();
        with_feedback(&min_mips, &tree, |entries| residency.request_feedback(id, layer.0, entries))
    }

    /// Ends the frame, and plans loads for what it asked for, coarse mips first.
    fn update<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let Plan { frame, evictions, loads, deferred } = lock(&self.policy).update();
        let fields = (frame, tile_array(py, &loads)?, tile_array(py, &evictions)?, deferred);
        call_python(py, "_records", "Plan", fields)
    }

    /// Reports entries of `plan.loads` whose texels every later frame will see, in any order.
    fn loaded(&self, loads: &Object) -> Result {
        let loads = streamed_tiles(loads)?;
        Ok(lock(&self.policy).loaded(&loads)?)
    }

    /// Reports entries of `plan.loads` that will not arrive, and frees their places.
    fn failed(&self, loads: &Object) -> Result {
        let loads = streamed_tiles(loads)?;
        Ok(lock(&self.policy).failed(&loads)?)
    }

    /// For each tile of mip 0, the finest resident mip there, or the mip count if none is.
    #[pyo3(signature = (texture, layer=U32(0)))]
    #[pyo3(text_signature = "($self, texture, layer=0)")]
    fn residency_map<'py>(&self, py: Python<'py>, texture: U64, layer: U32) -> Result<Object<'py>> {
        let (shape, bytes) = {
            let (residency, id) = (&lock(&self.policy), texture_id(texture));
            let bytes = PyByteArray::new(py, residency.residency_map(id, layer.0)?);
            (map_shape(residency.tree(id)?), bytes)
        };
        Ok(map_array(&shape, bytes)?)
    }

    fn __repr__(&self) -> String {
        format!("<Residency: a pool of {} tiles>", self.pool_tiles)
    }
}
