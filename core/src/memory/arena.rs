//! Where heaps get their memory: from the caller's regions, or failing any, from the platform.
#![allow(unsafe_code)]

use core::mem::ManuallyDrop;

use super::allocator::{Allocator, Extent};
use super::lease::Leases;
use super::{OnRelease, Owned, Pools, Storage};
use crate::bytes::Span;
use crate::error::{Error, Quantity, Result, Rule};
use crate::platform::{CpuPage, Platform};
use crate::sync::{Lock, const_fn};
use crate::units::align;

/// The most regions that a device can have.
pub const MAX_REGIONS: usize = 4;

/// Names a region of a device, for a heap that must lie in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegionId(u8);

struct Region<'d> {
    memory: Span<'d>,
    page: CpuPage,
    allocator: Allocator<'d>,
}

/// The memory of a heap.
pub(crate) struct Block<'d> {
    pub memory: Span<'d>,
    /// What the memory really is, which may be better than what the heap asked for.
    pub page: CpuPage,
    pub(super) source: Source<'d>,
}

pub(super) enum Source<'d> {
    Region(RegionId, Owned<'d, Extent<'d>>),
    Platform,
    Caller(Option<OnRelease>),
}

/// All the memory of a device.
pub(crate) struct Arena<'d> {
    pub platform: &'d dyn Platform,
    pub pools: Pools<'d>,
    pub leases: Leases,
    /// Never dropped: the records borrow the device, so the device cannot have a destructor.
    regions: ManuallyDrop<Lock<heapless::Vec<Region<'d>, MAX_REGIONS, u8>>>,
}

impl<'d> Arena<'d> {
    const_fn! {
        pub fn new(platform: &'d dyn Platform, storage: &'d dyn Storage) -> Self {
            let regions = ManuallyDrop::new(Lock::new(heapless::Vec::new()));
            Self { platform, pools: Pools::new(storage), leases: Leases::new(), regions }
        }
    }

    /// The arena has sole use of `memory` from now on.
    pub fn add_region(&'d self, memory: Span<'d>, page: CpuPage) -> Result<RegionId> {
        let line = self.platform.cache_line();
        let skip = memory.addresses().start.wrapping_neg() & (line - 1);
        Quantity::RegionSize.at_least(memory.len() as u64, (skip + line) as u64)?;
        let memory = memory.part(skip as u64, ((memory.len() - skip) & !(line - 1)) as u64);
        let allocator = Allocator::new(memory.len(), self.pools.own(Extent::default())?);
        let mut regions = self.regions.lock();
        regions.push(Region { memory, page, allocator }).map_err(|_| Rule::TooManyRegions)?;
        Ok(RegionId(regions.len() as u8 - 1))
    }

    /// The free bytes of all regions, and the longest stretch of them. `None` with no regions.
    pub fn free_space(&self) -> Option<(usize, usize)> {
        let regions = self.regions.lock();
        let allocators = || regions.iter().map(|region| &region.allocator);
        let largest = allocators().map(Allocator::largest_free).max()?;
        Some((allocators().map(Allocator::free_bytes).sum(), largest))
    }

    /// `size` bytes of zeros that suit `page`.
    pub(super) fn allocate(
        &'d self,
        size: u64,
        page: CpuPage,
        only: Option<RegionId>,
    ) -> Result<Block<'d>> {
        let out_of_memory = |largest_free| Error::OutOfMemory { size, largest_free };
        let len = align(size, self.platform.cache_line() as u64);
        let len = usize::try_from(len).unwrap_or(usize::MAX);
        let mut regions = self.regions.lock();
        if let Some(RegionId(index)) = only {
            Quantity::Region.below(index, regions.len() as u8)?;
        } else if regions.is_empty() {
            drop(regions);
            return self.acquire(size, page).ok_or(out_of_memory(None));
        }

        // The kind of memory that was asked for, and then any other that the CPU can use as well.
        let mut largest_free = 0;
        for kind in [page, CpuPage::WriteBack, CpuPage::WriteCombine] {
            for (id, region) in (0..).map(RegionId).zip(regions.iter_mut()) {
                if region.page != kind || only.is_some_and(|only| only != id) {
                    continue;
                }
                largest_free = region.allocator.largest_free().max(largest_free);
                if largest_free >= len {
                    let mut extent = self.pools.own(Extent::default())?;
                    region.allocator.allocate(len, &mut extent);
                    let memory = region.memory.part(extent.start as u64, size);
                    drop(regions);
                    let block = Block { memory, page: kind, source: Source::Region(id, extent) };
                    self.erase(&block);
                    return Ok(block);
                }
            }
        }
        Err(out_of_memory(Some(largest_free as u64)))
    }

    /// Zeros for the debug layer, which takes from the regions only as a last resort.
    #[cfg(feature = "debug")]
    pub fn allocate_anywhere(&'d self, size: u64) -> Result<Block<'d>> {
        let page = CpuPage::NotAvailable;
        self.acquire(size, page).map_or_else(|| self.allocate(size, page, None), Ok)
    }

    #[inline]
    fn acquire(&self, size: u64, page: CpuPage) -> Option<Block<'d>> {
        let len = isize::try_from(size).ok()? as usize;
        // SAFETY: the platform promises these bytes until `free` releases them.
        let memory = unsafe { Span::new(self.platform.acquire(len)?, len) };
        Some(Block { memory, page, source: Source::Platform })
    }

    fn erase(&self, block: &Block) {
        if self.needs_cache_work(block.page) {
            // Stale lines could otherwise hide that another bus master had written here.
            self.platform.clean_and_invalidate(block.memory);
        }
        block.memory.zero();
        self.publish(block);
    }

    /// Shows a new heap's bytes to other bus masters, and leaves no dirty line to overwrite theirs.
    pub(super) fn publish(&self, block: &Block) {
        if self.needs_cache_work(block.page) {
            self.platform.clean(block.memory);
        }
        self.platform.store_barrier();
    }

    #[inline]
    pub fn needs_cache_work(&self, page: CpuPage) -> bool {
        page != CpuPage::WriteCombine && !self.platform.is_coherent()
    }

    /// Gives back the memory of a heap that is gone.
    pub(crate) fn free(&self, block: &mut Block<'d>) {
        match core::mem::replace(&mut block.source, Source::Caller(None)) {
            Source::Region(RegionId(index), extent) => {
                self.regions.lock()[usize::from(index)].allocator.free(extent);
            }
            // SAFETY: the memory came from `acquire`, and its only heap is gone.
            Source::Platform => unsafe { self.platform.release(block.memory) },
            // SAFETY: whoever made the heap promised that this call is sound, once.
            Source::Caller(Some(OnRelease { call, context })) => unsafe { call(context) },
            Source::Caller(None) => {}
        }
    }
}
