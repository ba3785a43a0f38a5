//! Where heaps get their memory: from the caller's regions, or failing any, from the platform.
#![allow(unsafe_code)]

use core::mem::ManuallyDrop;

use super::addresses::AddressSpace;
use super::allocator::{Allocator, Extent, Search};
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
    /// It was taken for one resource, so tiles are hardly ever mapped to it.
    pub(super) is_committed: bool,
    pub(super) origin: Origin<'d>,
}

impl<'d> Block<'d> {
    pub(super) fn new(memory: Span<'d>, page: CpuPage, origin: Origin<'d>) -> Self {
        Self { memory, page, is_committed: false, origin }
    }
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
        let memory = memory.clipped(skip, (memory.len() - skip) & !(line - 1));
        let allocator = Allocator::new(self.extent(memory.len())?);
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
        let regions = self.regions().len() as u8;
        if let Some(RegionId(index)) = only {
            Quantity::Region.below(index, regions)?;
        } else if regions == 0 {
            return self
                .acquire(size, alignment)
                .ok_or(Error::OutOfMemory { size, largest_free: None });
        }

        let line = self.platform().cache_line();
        let len = usize::try_from(align(size, line as u64)).unwrap_or(usize::MAX);
        let mut extent = self.extent(len)?;
        // The bytes that are skipped for the alignment stay free, as an extent of their own.
        let mut gap = if alignment as usize > line { Some(self.extent(len)?) } else { None };
        let mut largest_free = 0;
        // The kind of memory that was asked for, and then any other that the CPU can use as well.
        for &kind in &[page, CpuPage::WriteBack, CpuPage::WriteCombine] {
            for id in (0..regions).map(RegionId) {
                let Some((memory, desc)) = self.region(id) else { break };
                if desc.page != kind || !only.map_or(desc.is_dma_reachable, |only| only == id) {
                    continue;
                }
                let base = self.bus_address(memory).0 as usize;
                let mut search =
                    Search { len, base, alignment: alignment as usize, from: 0, changes: 0 };
                let mut regions = self.regions_after(id, |free| free.step_to_room(&mut search));
                let Some(Region { allocator, .. }) = regions.get_mut(usize::from(id.0)) else {
                    break;
                };
                let Some((start, _spare)) = allocator.allocate(&search, &mut gap) else {
                    largest_free = allocator.largest_free().max(largest_free);
                    continue;
                };
                drop(regions);
                extent.move_to(start, len);
                let memory = memory.clipped(start, size as usize);
                return Ok(Block::new(memory, kind, Origin::Region(id, extent)));
            }
        }
        Err(Error::OutOfMemory { size, largest_free: Some(largest_free as u64) })
    }

    fn extent(&'d self, len: usize) -> Result<Owned<'d, Extent<'d>>> {
        self.pools.own(Extent::at(0, len))
    }

    fn region(&self, RegionId(index): RegionId) -> Option<(Span<'d>, RegionDesc)> {
        self.regions().get(usize::from(index)).map(|region| (region.memory, region.desc))
    }

    /// The regions, locked since the last step of one's allocator.
    fn regions_after(
        &self,
        RegionId(index): RegionId,
        mut step: impl FnMut(&mut Allocator<'d>) -> bool,
    ) -> Guard<'_, Regions<'d>> {
        self.regions.lock_after(self.platform(), |regions| {
            regions.get_mut(usize::from(index)).is_none_or(|region| step(&mut region.allocator))
        })
    }

    fn give_back(&self, id: RegionId, extent: Owned<'d, Extent<'d>>) {
        let mut regions = self.regions_after(id, |free| free.step_to_place(&extent));
        let _spare = regions.get_mut(usize::from(id.0)).map(|region| region.allocator.free(extent));
        drop(regions);
    }

    /// Zeros from the platform, if it has any.
    #[inline]
    pub fn acquire(&self, size: u64, alignment: u32) -> Option<Block<'d>> {
        let len = isize::try_from(size).ok()? as usize;
        // SAFETY: the platform promises these bytes until `free` releases them.
        let memory = unsafe { Span::new(self.platform().acquire(len, alignment as usize)?, len) };
        Some(Block::new(memory, CpuPage::WriteBack, Origin::Platform))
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
