//! `Queue`.

use pyo3::PyVisit;
use pyo3::prelude::*;
use tilemem::{ResourceLayout, TileCoordinate, TileMappingFlags, TileUpdate};

use super::{CommandList, Fence, Heap, Resource};
use tilemem_host::device;

use crate::context::{BRIEF, Context, Timeout, Traversed};
use crate::convert::{Enum, Integers, U32, U64, each, reserve};
use crate::error::{Error, Result};
use crate::layout::{SubresourceArguments, TileRange, TileRegion};

/// About what a copy could move in the time that mapping a tile takes.
const BYTES_PER_MAPPING: u64 = 32;

/// Runs command lists, mapping updates, signals and waits, in order.
///
/// A command that fails as it runs raises from the queue's next call or wait.
#[pyclass(module = "tilemem", frozen, weakref)]
pub struct Queue {
    pub(super) handle: device::Queue,
    pub context: Context,
}

fn regions(
    objects: Option<&Bound<'_, PyAny>>,
    of: &Resource,
) -> Result<Option<Vec<tilemem::TileRegion>>> {
    let resolve = |region: &Bound<TileRegion>| region.get().resolve(of.handle.layout());
    objects.map(|objects| each(objects, resolve)).transpose()
}

/// From tile numbers, or from rows of x, y, and optionally z and the subresource.
fn tile_numbers(tiles: Integers, layout: &ResourceLayout, subresource: u32) -> Result<Vec<u32>> {
    let Some(columns) = tiles.columns else { return Ok(tiles.values) };
    if !(2..=4).contains(&columns) {
        return Err(Error::invalid(format!(
            "a row of tiles is x, y[, z[, subresource]], not {columns} numbers"
        )));
    }
    let coordinate = |row: &[u32]| {
        let (z, subresource) =
            (row.get(2).map_or(0, |&z| z), row.get(3).map_or(subresource, |&index| index));
        TileCoordinate { x: row[0], y: row[1], z, subresource }
    };
    let mut numbers = Vec::new();
    reserve(&mut numbers, tiles.values.len() / columns)?;
    for number in layout.tile_numbers(tiles.values.chunks_exact(columns).map(coordinate)) {
        numbers.push(number?);
    }
    Ok(numbers)
}

impl Queue {
    pub fn handle(&self) -> &device::Queue {
        &self.handle
    }

    fn update(
        &self,
        py: Python<'_>,
        resource: &Resource,
        regions: Option<&[tilemem::TileRegion]>,
        heap: Option<&Heap>,
        ranges: Option<&[tilemem::TileRange]>,
        flags: TileMappingFlags,
    ) -> Result {
        let tiles = match regions {
            Some(regions) => {
                regions.iter().fold(0u64, |tiles, region| tiles.saturating_add(region.tile_count()))
            }
            None => resource.handle.layout().stored_bytes() / tilemem::TILE_SIZE,
        };
        let work = tiles.saturating_mul(BYTES_PER_MAPPING);
        self.context.call(py, work, || {
            self.handle.update_tile_mappings(
                &resource.handle,
                regions,
                heap.map(Heap::handle),
                ranges,
                flags,
            )
        })
    }
}

#[pymethods]
#[allow(clippy::too_many_arguments)]
impl Queue {
    /// `ExecuteCommandLists`: closes one list or several, and runs them after the earlier
    /// work.
    fn execute(&self, py: Python<'_>, commands: &Bound<'_, PyAny>) -> Result {
        let lists = each(commands, |list: &Bound<CommandList>| Ok(list.clone()))?;
        lists.iter().try_for_each(|list| self.context.check_owns(&list.get().context))?;
        // A late error is about an earlier list, and so stops none of these.
        let mut late = None;
        for list in &lists {
            match list.get().execute_on(py, &self.handle) {
                Err(error) if error.is_late() => _ = late.get_or_insert(error),
                result => result?,
            }
        }
        self.context.after_call(py)?;
        late.map_or(Ok(()), |error| Err(error.into()))
    }

    /// `UpdateTileMappings`: maps the tiles of `regions`, in order, as `ranges` say.
    ///
    /// `regions=None` is the whole resource. `ranges=None` maps to consecutive tiles from the start
    /// of the heap.
    #[pyo3(signature = (resource, regions=None, heap=None, ranges=None, *, flags=Enum::default()))]
    fn update_tile_mappings(
        &self,
        py: Python<'_>,
        resource: &Resource,
        regions: Option<&Bound<'_, PyAny>>,
        heap: Option<&Heap>,
        ranges: Option<&Bound<'_, PyAny>>,
        flags: Enum<TileMappingFlags>,
    ) -> Result {
        let regions = self::regions(regions, resource)?;
        let ranges = ranges
            .map(|ranges| each(ranges, |range: &Bound<TileRange>| Ok(range.get().0)))
            .transpose()?;
        self.update(py, resource, regions.as_deref(), heap, ranges.as_deref(), flags.0)
    }

    /// Unmaps the tiles of `regions`, or by default every tile of the resource.
    #[pyo3(signature = (resource, regions=None))]
    fn unmap_tiles(
        &self,
        py: Python<'_>,
        resource: &Resource,
        regions: Option<&Bound<'_, PyAny>>,
    ) -> Result {
        let regions = self::regions(regions, resource)?;
        let TileUpdate { regions, ranges, flags, .. } = TileUpdate::unmap(regions.as_deref());
        self.update(py, resource, regions, None, ranges, flags)
    }

    /// Maps many scattered tiles in one call. A heap tile of -1 unmaps.
    ///
    /// `tiles` holds tile numbers, or rows of `x, y[, z[, subresource]]`.
    #[pyo3(signature = (resource, tiles, heap, heap_tiles, *, subresource=U32(0), mip=None, layer=None))]
    #[pyo3(
        text_signature = "($self, resource, tiles, heap, heap_tiles, *, subresource=0, mip=None, layer=None)"
    )]
    fn map_tiles(
        &self,
        resource: &Resource,
        tiles: &Bound<'_, PyAny>,
        heap: &Heap,
        heap_tiles: &Bound<'_, PyAny>,
        subresource: U32,
        mip: Option<U32>,
        layer: Option<U32>,
    ) -> Result {
        let (py, layout) = (tiles.py(), resource.handle.layout());
        let subresource = SubresourceArguments(subresource, [mip, layer, None]).index(layout)?;
        let tiles = Integers::extract(tiles)?;
        if tiles.columns.is_none() && subresource != 0 {
            return Err(Error::invalid(
                "tile numbers count through the whole resource; give coordinates to use a subresource",
            ));
        }
        let (tiles, heap_tiles) =
            (tile_numbers(tiles, layout, subresource)?, Integers::extract(heap_tiles)?.values);
        let work = tiles.len() as u64 * BYTES_PER_MAPPING;
        self.context.call(py, work, || {
            self.handle.map_tiles(&resource.handle, &tiles, heap.handle(), &heap_tiles)
        })
    }

    /// `CopyTileMappings`, between regions of the same size, which may overlap.
    #[pyo3(signature = (dst, dst_region, src, src_region, *, flags=Enum::default()))]
    fn copy_tile_mappings(
        &self,
        py: Python<'_>,
        dst: &Resource,
        dst_region: &TileRegion,
        src: &Resource,
        src_region: &TileRegion,
        flags: Enum<TileMappingFlags>,
    ) -> Result {
        let (target, source) = (&dst.handle, &src.handle);
        let (to, from) =
            (dst_region.resolve(target.layout())?, src_region.resolve(source.layout())?);
        if to.size != from.size {
            return Err(Error::invalid(format!(
                "the regions differ in size: {:?} and {:?}",
                to.size, from.size
            )));
        }
        let work = to.tile_count().saturating_mul(BYTES_PER_MAPPING);
        self.context.call(py, work, || {
            self.handle.copy_tile_mappings(target, to.start, source, from.start, to.size, flags.0)
        })
    }

    /// Sets the fence once the work before it is done.
    fn signal(&self, py: Python<'_>, fence: &Fence, value: U64) -> Result {
        self.context
            .call(py, self.context.released_work(), || self.handle.signal(&fence.handle, value.0))
    }

    /// Holds later work back, but not the caller, until the fence is at least `value`.
    fn wait(&self, py: Python<'_>, fence: &Fence, value: U64) -> Result {
        self.context.note_wait(&self.handle);
        self.context.call(py, BRIEF, || self.handle.wait(&fence.handle, value.0))
    }

    /// Whether all the queue's work is done.
    fn poll(&self, py: Python<'_>) -> Result<bool> {
        self.context.call(py, BRIEF, || self.handle.poll())
    }

    /// Blocks until all the queue's work is done, or raises `WaitTimeoutError`.
    #[pyo3(signature = (timeout=None))]
    fn wait_idle(&self, py: Python<'_>, timeout: Option<f64>) -> Result {
        let wait = |slice| self.handle.wait_idle_timeout(slice);
        self.context.wait(py, Timeout::new(timeout)?, wait, || Ok("the queue to finish".into()))
    }

    fn __repr__(&self) -> String {
        format!(
            "<{:?}{}>",
            self.handle,
            if self.handle.is_held() == Ok(true) { ", held by a wait" } else { "" }
        )
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Traversed {
        self.context.traverse(&visit)
    }
}
