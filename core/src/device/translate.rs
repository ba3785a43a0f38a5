//! GPU virtual addresses, and reading tile mappings back.

use core::ops::Range;

use super::{Device, Resource};
use crate::error::Result;
use crate::layout::{MAX_RESOURCE_SIZE, TILE_SIZE};
use crate::memory::{Heap, Lease, ReadGuard};
use crate::page_table::{HeapTile, PageTable};

/// `D3D12_GPU_VIRTUAL_ADDRESS`. Each resource has a window of its own, and none includes 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GpuAddress(pub u64);

/// A reserved resource's page table, held still. Changes to it wait until this is dropped.
pub struct TileMappings<'a, 'd> {
    table: ReadGuard<'a, PageTable<'d>>,
    tiles: u32,
    /// After `table`, so that it runs the work that waited once the lease is gone.
    _resume: Resume<'d>,
}

struct Resume<'d>(&'d Device<'d>);

impl Drop for Resume<'_> {
    fn drop(&mut self) {
        self.0.scheduler.note_change();
        self.0.run_released_work();
    }
}

impl TileMappings<'_, '_> {
    /// What the tile with this number is mapped to.
    #[inline]
    pub fn get(&self, tile: u32) -> Option<HeapTile> {
        if tile < self.tiles { self.table.entry(tile).target() } else { None }
    }

    /// The mapped tiles among `tiles`, in order. Unmapped stretches are skipped quickly.
    pub fn mapped(&self, tiles: Range<u32>) -> impl Iterator<Item = (u32, HeapTile)> {
        let mut rest = tiles.start..tiles.end.min(self.tiles);
        let stretches = core::iter::from_fn(move || {
            let stretch = (!rest.is_empty()).then(|| self.table.stretch(rest.clone(), false))?;
            rest.start += stretch.count;
            Some(stretch)
        });
        stretches.filter_map(|stretch| Some((stretch.tiles(), stretch.entry.target()?))).flat_map(
            |(tiles, first)| tiles.zip((first.tile..).map(move |tile| HeapTile { tile, ..first })),
        )
    }
}

impl<'d> Resource<'d> {
    /// `GetGPUVirtualAddress`, for textures too.
    pub fn gpu_address(&self) -> GpuAddress {
        GpuAddress(u64::from(self.id().0 + 1) * MAX_RESOURCE_SIZE)
    }

    /// The tile mappings of a reserved resource, as the work that has run so far left them.
    /// Gives [`Error::Busy`](crate::Error::Busy) while another thread is changing them.
    pub fn tile_mappings(&self) -> Result<TileMappings<'_, 'd>> {
        let device = self.0.device;
        device.catch_up();
        let table = Lease::new(&device.arena.leases).into_reader(self.page_table()?)?;
        Ok(TileMappings { table, tiles: self.layout().total_tiles(), _resume: Resume(device) })
    }

    /// The heap and offset behind a byte of the resource, or `None` if nothing is.
    /// For many lookups in a reserved resource, [`tile_mappings`](Self::tile_mappings) is faster.
    pub fn translate(&self, offset: u64) -> Result<Option<(Heap<'d>, u64)>> {
        if offset >= self.layout().stored_bytes() {
            return Ok(None);
        }
        if let Ok((heap, start)) = self.placement() {
            return Ok(Some((heap.clone(), start + offset)));
        }
        let mappings = self.tile_mappings()?;
        Ok(mappings.table.target((offset / TILE_SIZE) as u32).map(|(heap, tile)| {
            (Heap((*heap).clone()), u64::from(tile) * TILE_SIZE + offset % TILE_SIZE)
        }))
    }
}

impl<'d> Device<'d> {
    /// The heap and offset behind a GPU virtual address, or `None` if nothing is.
    pub fn translate(&'d self, GpuAddress(address): GpuAddress) -> Result<Option<(Heap<'d>, u64)>> {
        let index = ((address / MAX_RESOURCE_SIZE) as u32).checked_sub(1);
        let resource = index.and_then(|index| self.arena.pools.find(index)).map(Resource);
        resource.map_or(Ok(None), |resource| resource.translate(address % MAX_RESOURCE_SIZE))
    }
}
