//! Where heaps get their memory: from the caller's regions, or failing any, from the platform.
#![allow(unsafe_code)]

use core::mem::ManuallyDrop;

use super::addresses::AddressSpace;
use super::allocator::{Allocator, Extent, Wanted};
use super::{OnRelease, Owned, Pools, Storage};
use crate::bytes::Span;
use crate::error::{Error, Quantity, Result, Rule};
use crate::platform::{BusAddress, CpuPage, Platform};
use crate::sync::{AtomicUsize, Guard, Lock, Ordering, const_fn};
use crate::units::align;

/// The most regions that a device can have.
pub const MAX_REGIONS: usize = 4;

/// Names a region of a device, for a heap that must lie in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct RegionId(u8);

/// What the memory of a region is. A [`CpuPage`] converts to one that DMA can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct RegionDesc {
    /// How the CPU reaches it.
    pub page: CpuPage,
    /// Whether other bus masters reach it, which they often do not if it is tightly coupled. If
    /// not, it holds only heaps that name it, and the CPU makes all their copies.
    pub is_dma_reachable: bool,
}

impl From<CpuPage> for RegionDesc {
    fn from(page: CpuPage) -> Self {
        Self { page, is_dma_reachable: true }
    }
}

struct Region<'d> {
    memory: Span<'d>,
    desc: RegionDesc,
    allocator: Allocator<'d>,
}

type Regions<'d> = heapless::Vec<Region<'d>, MAX_REGIONS, u8>;

/// The memory of a heap.
pub(crate) struct Block<'d> {
    pub memory: Span<'d>,
    /// What the memory really is, whatever the heap asked for.
    pub page: CpuPage,
    pub(super) origin: Origin<'d>,
}

pub(super) enum Origin<'d> {
    Region(RegionId, Owned<'d, Extent<'d>>),
    Platform,
    Caller(Option<OnRelease>),
}

/// All the memory of a device.
pub(crate) struct Arena<'d> {
    pub pools: Pools<'d>,
    pub addresses: AddressSpace<'d>,
    /// Never dropped: the records borrow the device, so the device cannot have a destructor.
    regions: ManuallyDrop<Lock<Regions<'d>>>,
    heap_bytes: AtomicUsize,
}

impl<'d> Arena<'d> {
    const_fn! {
        pub fn new(platform: &'d dyn Platform, storage: &'d dyn Storage) -> Self {
            Self {
                pools: Pools::new(platform, storage),
                addresses: AddressSpace::new(),
                regions: ManuallyDrop::new(Lock::new(heapless::Vec::new())),
                heap_bytes: AtomicUsize::new(0),
            }
        }
    }

    #[inline]
    pub fn platform(&self) -> &'d dyn Platform {
        self.pools.platform
    }

    #[inline]
    fn regions(&self) -> Guard<'_, Regions<'d>> {
        self.regions.lock(self.platform())
    }

    /// # Safety
    /// The memory is writable, and nothing else uses it in a way that races with the device.
    pub unsafe fn add_region(&'d self, memory: Span<'d>, desc: RegionDesc) -> Result<RegionId> {
        let line = self.platform().cache_line();
        let skip = memory.addresses().start.wrapping_neg() & (line - 1);
        Quantity::RegionSize.at_least(memory.len() as u64, (skip + line) as u64)?;
        let memory = memory.slice(skip..skip + ((memory.len() - skip) & !(line - 1)));
        let allocator = Allocator::new(memory.len(), self.pools.own(Extent::default())?);
        let mut regions = self.regions();
        regions.push(Region { memory, desc, allocator }).map_err(|_| Rule::TooManyRegions)?;
        Ok(RegionId(regions.len() as u8 - 1))
    }

    /// The free bytes of all regions, and the longest stretch of them. `None` with no regions.
    pub fn free_space(&self) -> Option<(usize, usize)> {
        let regions = self.regions();
        let allocators = || regions.iter().map(|region| &region.allocator);
        let largest = allocators().map(Allocator::largest_free).max()?;
        Some((allocators().map(Allocator::free_bytes).sum(), largest))
    }

    /// The bytes of all live heaps.
    pub fn heap_bytes(&self) -> usize {
        self.heap_bytes.load(Ordering::Relaxed)
    }

    pub(super) fn count_heap_bytes(&self, change: isize) {
        self.heap_bytes.fetch_add(change as usize, Ordering::Relaxed);
    }

    #[inline]
    pub fn bus_address(&self, memory: Span) -> BusAddress {
        BusAddress(self.platform().bus_address(memory.start()))
    }

    /// The bus address of some of a heap's memory, if other bus masters can reach it.
    pub fn dma_address(&self, memory: Span) -> Result<BusAddress> {
        let start = memory.addresses().start;
        let is_closed = |region: &Region| {
            !region.desc.is_dma_reachable && region.memory.addresses().contains(&start)
        };
        let is_out_of_reach = self.regions().iter().any(is_closed);
        Rule::OutOfDmaReach.broken_if(is_out_of_reach).map(|()| self.bus_address(memory))
    }

    /// `size` bytes that suit `page`, at a multiple of `alignment` on the bus. They must be
    /// [erased](Self::erase) before they are used.
    pub fn allocate(
        &'d self,
        size: u64,
        alignment: u32,
        page: CpuPage,
        only: Option<RegionId>,
    ) -> Result<Block<'d>> {
        let out_of_memory = |largest_free| Error::OutOfMemory { size, largest_free };
        let regions = self.regions().len() as u8;
        if let Some(RegionId(index)) = only {
            Quantity::Region.below(index, regions)?;
        } else if regions == 0 {
            return self.acquire(size, alignment).ok_or(out_of_memory(None));
        }

        let len = align(size, self.platform().cache_line() as u64);
        let len = usize::try_from(len).unwrap_or(usize::MAX);
        // The kind of memory that was asked for, and then any other that the CPU can use as well.
        let mut largest_free = 0;
        for kind in [page, CpuPage::WriteBack, CpuPage::WriteCombine] {
            for id in (0..regions).map(RegionId) {
                let Some((memory, desc, free)) = self.describe(id) else { continue };
                if desc.page != kind || !only.map_or(desc.is_dma_reachable, |only| only == id) {
                    continue;
                }
                largest_free = free.max(largest_free);
                let base = self.bus_address(memory).0 as usize;
                let wanted = Wanted { len, base, alignment: alignment as usize };
                if let Some(extent) =
                    (free >= len).then(|| self.carve(id, &wanted)).transpose()?.flatten()
                {
                    let memory = memory.slice(extent.start..extent.start + size as usize);
                    return Ok(Block { memory, page: kind, origin: Origin::Region(id, extent) });
                }
            }
        }
        Err(out_of_memory(Some(largest_free as u64)))
    }

    /// A region's memory, its kind, and its longest free stretch.
    fn describe(&self, RegionId(index): RegionId) -> Option<(Span<'d>, RegionDesc, usize)> {
        let regions = self.regions();
        let region = regions.get(usize::from(index))?;
        Some((region.memory, region.desc, region.allocator.largest_free()))
    }

    fn carve(&'d self, id: RegionId, wanted: &Wanted) -> Result<Option<Owned<'d, Extent<'d>>>> {
        let mut extent = self.pools.own(Extent::default())?;
        let may_skip = wanted.alignment > self.platform().cache_line();
        let skipped = may_skip.then(|| self.pools.own(Extent::default())).transpose()?;
        let padding = (self.regions().get_mut(usize::from(id.0)))
            .and_then(|region| region.allocator.allocate(wanted, &mut extent));
        if let (Some(padding @ 1..), Some(mut skipped)) = (padding, skipped) {
            (skipped.start, skipped.len) = (extent.start - padding, padding);
            self.give_back(id, skipped);
        }
        Ok(padding.map(|_| extent))
    }

    fn give_back(&self, RegionId(index): RegionId, extent: Owned<'d, Extent<'d>>) {
        if let Some(region) = self.regions().get_mut(usize::from(index)) {
            region.allocator.free(extent);
        }
    }

    /// Zeros from the platform, if it has any.
    #[inline]
    pub fn acquire(&self, size: u64, alignment: u32) -> Option<Block<'d>> {
        let len = isize::try_from(size).ok()? as usize;
        // SAFETY: the platform promises these bytes until `free` releases them.
        let memory = unsafe { Span::new(self.platform().acquire(len, alignment as usize)?, len) };
        Some(Block { memory, page: CpuPage::WriteBack, origin: Origin::Platform })
    }

    /// Zeroes a block that has just been allocated. The platform's memory is zero already.
    pub fn erase(&self, block: &Block) {
        if !matches!(block.origin, Origin::Region(..)) {
            return;
        }
        if self.needs_cache_work(block.page) {
            // Stale lines could otherwise hide that another bus master had written here.
            self.platform().clean_and_invalidate(block.memory);
        }
        // SAFETY: the block has just been carved, so nothing else knows of it.
        unsafe { block.memory.zero() };
        self.publish(block);
    }

    /// Shows a new heap's bytes to other bus masters, and leaves no dirty line to overwrite theirs.
    pub(super) fn publish(&self, block: &Block) {
        if self.needs_cache_work(block.page) {
            self.platform().clean(block.memory);
        }
        self.platform().store_barrier();
    }

    #[inline]
    pub fn needs_cache_work(&self, page: CpuPage) -> bool {
        page != CpuPage::WriteCombine && !self.platform().is_coherent()
    }

    /// Gives back memory that is not used again.
    pub fn free(&self, block: &mut Block<'d>) {
        match core::mem::replace(&mut block.origin, Origin::Caller(None)) {
            Origin::Region(id, extent) => self.give_back(id, extent),
            // SAFETY: the memory came from `acquire`, and its only user is gone.
            Origin::Platform => unsafe { self.platform().release(block.memory) },
            // SAFETY: whoever made the heap promised that this call is sound, once.
            Origin::Caller(Some(OnRelease { call, context })) => unsafe { call(context) },
            Origin::Caller(None) => {}
        }
    }
}
