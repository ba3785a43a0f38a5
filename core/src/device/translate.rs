//! GPU virtual addresses, and reading tile mappings back.
#![allow(unsafe_code)]

use core::ops::Range;

use super::observer::Call;
use super::resource::Backing;
use super::{Device, Resource, ResourceId};
use crate::error::Result;
use crate::layout::TILE_SIZE;
use crate::memory::{AddressOwner, GpuAddress, Heap, HeapId, Reader};
use crate::page_table::{HeapTile, PageTable};

/// A reserved resource's page table, held still. Changes to it wait until this is dropped.
pub struct TileMappings<'a, 'd> {
    resource: &'a Resource<'d>,
    table: *const PageTable<'d>,
    tiles: u32,
}

// SAFETY: it stands for a shared reference to the page table.
unsafe impl Send for TileMappings<'_, '_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for TileMappings<'_, '_> {}

impl<'d> TileMappings<'_, 'd> {
    /// What the tile with this number is mapped to.
    #[inline]
    pub fn get(&self, tile: u32) -> Option<HeapTile> {
        if tile < self.tiles { self.table().entry(tile).target() } else { None }
    }

    /// The mapped tiles among `tiles`, in order. Unmapped stretches are skipped quickly.
    pub fn mapped(&self, tiles: Range<u32>) -> impl Iterator<Item = (u32, HeapTile)> {
        let stretches = self.table().stretches(tiles.start..tiles.end.min(self.tiles));
        stretches.filter_map(|stretch| Some((stretch.tiles(), stretch.entry.target()?))).flat_map(
            |(tiles, first)| tiles.zip((first.tile..).map(move |tile| HeapTile { tile, ..first })),
        )
    }

    /// The heap and offset behind a byte of the resource.
    #[inline]
    pub(super) fn target(&self, offset: u64) -> Option<(Heap<'d>, u64)> {
        self.table().target(offset)
    }

    #[inline]
    pub(super) fn table(&self) -> &PageTable<'d> {
        // SAFETY: the guard reads the table for as long as it exists.
        unsafe { &*self.table }
    }
}

impl Drop for TileMappings<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the guard has entered the table, and is not used again.
        if unsafe { self.resource.end_read(Reader::Guard) } {
            self.resource.0.device.unblock_outside_a_call();
        }
    }
}

impl core::fmt::Debug for TileMappings<'_, '_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "TileMappings(resource {})", self.resource.id().0)
    }
}

impl<'d> Resource<'d> {
    /// `GetGPUVirtualAddress`, for textures too. On a heap, it is the heap's address plus the
    /// offset there. It is [`GpuAddress::NULL`] if the 48 bits of address space have no room left.
    pub fn gpu_address(&self) -> GpuAddress {
        match &self.0.backing {
            Backing::Heap(range) => match range.heap.gpu_address() {
                GpuAddress::NULL => GpuAddress::NULL,
                GpuAddress(start) => GpuAddress(start + range.offset()),
            },
            Backing::Tiles(sparse) => {
                let (arena, owner) = (&self.0.device.arena, AddressOwner::Resource(self.id().0));
                let size = self.layout().stored_bytes();
                arena.addresses.assign(&sparse.gpu_range, size, TILE_SIZE as u32, owner, arena)
            }
        }
    }

    /// The tile mappings of a reserved resource, as the work that has run so far left them.
    pub fn tile_mappings(&self) -> Result<TileMappings<'_, 'd>> {
        self.0.device.catch_up_outside_a_call();
        self.hold_mappings()
    }

    #[inline]
    fn hold_mappings(&self) -> Result<TileMappings<'_, 'd>> {
        let table = self.page_table()?.get();
        self.begin_guarded_read()?;
        Ok(TileMappings { resource: self, table, tiles: self.layout().total_tiles() })
    }

    /// The heap and offset behind a byte of the resource, or `None` if nothing is.
    /// For many lookups in a reserved resource, [`tile_mappings`](Self::tile_mappings) is faster.
    pub fn translate(&self, offset: u64) -> Result<Option<(Heap<'d>, u64)>> {
        match self.placement() {
            _ if offset >= self.layout().stored_bytes() => Ok(None),
            Ok((heap, start)) => Ok(Some((heap.clone(), start + offset))),
            Err(_) => Ok(self.tile_mappings()?.target(offset)),
        }
    }
}

impl<'d> Device<'d> {
    /// The heap and offset behind a GPU virtual address, or `None` if nothing is.
    pub fn translate(&'d self, address: GpuAddress) -> Result<Option<(Heap<'d>, u64)>> {
        self.observe(|| Call::Translate { address }, || self.look_up(address))
    }

    /// The owner is asked again, as it may have gone and left its id to another.
    #[inline]
    fn look_up(&'d self, address: GpuAddress) -> Result<Option<(Heap<'d>, u64)>> {
        self.catch_up();
        match self.arena.addresses.owner(address, &self.arena) {
            Some(AddressOwner::Heap(id)) => Ok(self
                .heap(HeapId(id))
                .and_then(|heap| heap.offset_of(address).map(|at| (heap, at)))),
            Some(AddressOwner::Resource(id)) => {
                let Some(resource) = self.resource(ResourceId(id)) else { return Ok(None) };
                let Backing::Tiles(sparse) = &resource.0.backing else { return Ok(None) };
                match sparse.gpu_range.offset_of(address, resource.layout().stored_bytes()) {
                    Some(offset) => Ok(resource.hold_mappings()?.target(offset)),
                    None => Ok(None),
                }
            }
            None => Ok(None),
        }
    }
}
