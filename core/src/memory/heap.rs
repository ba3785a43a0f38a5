//! Heaps: `ID3D12Heap`.
#![allow(unsafe_code)]

use core::fmt;

use super::arena::{Block, Origin};
use super::{
    AddressOwner, Arena, Attachment, GpuAddress, GpuRange, HeapDesc, IfObserved, Indexed, Owned,
    Reach, Record, Shared, Table,
};
use crate::bytes::Span;
use crate::error::{Error, Quantity, Result};
use crate::layout::TILE_SIZE;
use crate::platform::{BusAddress, CpuPage};

/// Tells the owner of a heap's memory that the heap is gone.
#[derive(Clone, Copy, Debug)]
pub struct OnRelease {
    /// Called once with `context`, on any thread. It must not call the device.
    pub call: unsafe fn(usize),
    /// Whatever `call` needs.
    pub context: usize,
}

/// Hears what happens to a heap outside the device's calls.
pub(crate) trait HeapWatcher<'d>: Sync {
    fn exposed(&'d self, heap: HeapId);
    /// Calls `erase`, which zeroes a new heap's memory.
    fn erasing(&'d self, memory: Span, erase: &dyn Fn());
    fn gone(&'d self, heap: HeapId);
}

pub(crate) struct HeapRecord<'d> {
    pub arena: &'d Arena<'d>,
    pub desc: HeapDesc,
    #[cfg_attr(not(feature = "debug"), allow(dead_code))]
    pub attachment: Attachment<'d, 14>,
    watcher: IfObserved<Option<(&'d dyn HeapWatcher<'d>, HeapId)>>,
    gpu_range: GpuRange,
    block: Block<'d>,
    next_dead: Option<Owned<'d, Self>>,
}

/// Heaps whose last reference has gone at a time when no destructor may run, as that calls an
/// observer or the memory's owner, who may panic or use the device. They go when this is dropped.
pub(crate) struct DeadHeaps<'d>(Option<Owned<'d, HeapRecord<'d>>>);

impl<'d> DeadHeaps<'d> {
    pub const NONE: Self = Self(None);

    pub fn push(&mut self, mut heap: Owned<'d, HeapRecord<'d>>) {
        heap.next_dead = self.0.take();
        self.0 = Some(heap);
    }
}

impl Drop for DeadHeaps<'_> {
    fn drop(&mut self) {
        while let Some(mut heap) = self.0.take() {
            self.0 = heap.next_dead.take();
        }
    }
}

impl Record for HeapRecord<'_> {
    const TABLE: Table = Table::Heaps;
}

// SAFETY: only heaps are kept in `Table::Heaps`.
unsafe impl Indexed for HeapRecord<'_> {}

impl Drop for HeapRecord<'_> {
    fn drop(&mut self) {
        /// Frees the memory even if the watcher panics.
        struct Freeing<'a, 'd>(&'a mut HeapRecord<'d>);

        impl Drop for Freeing<'_, '_> {
            #[inline(always)]
            fn drop(&mut self) {
                let HeapRecord { arena, gpu_range, block, .. } = self.0;
                arena.addresses.free(gpu_range, arena);
                arena.count_heap_bytes(-(block.memory.len() as isize));
                arena.free(block);
            }
        }

        let heap = Freeing(self);
        if let Some(&Some((watcher, id))) = heap.0.watcher.get() {
            watcher.gone(id);
        }
    }
}

impl<'d> HeapRecord<'d> {
    #[inline]
    pub fn memory(&self) -> Span<'d> {
        self.block.memory
    }

    #[inline]
    pub fn is_committed(&self) -> bool {
        self.block.is_committed
    }

    /// What the memory really is.
    #[inline]
    pub fn page(&self) -> CpuPage {
        self.block.page
    }

    #[inline]
    pub fn is_over_callers_memory(&self) -> bool {
        matches!(self.block.origin, Origin::Caller(_))
    }

    /// Where `memory`, a part of the heap with this index, lies among all memory.
    #[inline]
    pub fn reach(&self, index: u32, memory: Span) -> Reach {
        match self.is_over_callers_memory() {
            // The caller's memory may be under other heaps too.
            true => Reach::anywhere(memory.addresses()),
            false if self.is_committed() => Reach::in_committed_heap(memory.addresses()),
            false => Reach::in_heap(index, memory.addresses()),
        }
    }
}

/// Names a heap among the live heaps of its device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct HeapId(pub u32);

/// Memory for placed resources and for tiles. Clones are the same heap.
///
/// It lives until no handle, placed resource, mapped tile or queued call is left that uses it.
#[derive(Clone, PartialEq, Eq)]
pub struct Heap<'d>(pub(crate) Shared<'d, HeapRecord<'d>>);

impl<'d> Heap<'d> {
    pub(crate) fn allocate(
        arena: &'d Arena<'d>,
        size: u64,
        mut desc: HeapDesc,
        is_committed: bool,
        watcher: Option<&'d dyn HeapWatcher<'d>>,
    ) -> Result<Self> {
        let (page, line) = (desc.heap_type.cpu_page(), arena.platform().cache_line() as u32);
        let mut may_settle_for_less = desc.alignment == 0 && !is_committed;
        if desc.alignment == 0 {
            desc.alignment = if is_committed { line } else { TILE_SIZE as u32 };
        }
        let block = loop {
            match arena.allocate(size, desc.alignment, page, desc.region) {
                Err(Error::OutOfMemory { .. }) if may_settle_for_less => {
                    (desc.alignment, may_settle_for_less) = (line, false);
                }
                block => break block?,
            }
        };
        match watcher {
            Some(watcher) => watcher.erasing(block.memory, &|| arena.erase(&block)),
            None => arena.erase(&block),
        }
        Self::new(arena, desc, Block { is_committed, ..block }, None, watcher)
    }

    /// If this fails, `on_release` is not called.
    pub(crate) fn adopt(
        arena: &'d Arena<'d>,
        memory: Span<'d>,
        mut desc: HeapDesc,
        on_release: Option<OnRelease>,
        watcher: Option<&'d dyn HeapWatcher<'d>>,
    ) -> Result<Self> {
        let (platform, BusAddress(address)) = (arena.platform(), arena.bus_address(memory));
        if !platform.is_coherent() {
            Quantity::HeapAddress.aligned(address, platform.cache_line() as u32)?;
            Quantity::HeapSize.aligned(memory.len() as u64, platform.cache_line() as u32)?;
        }
        if desc.alignment == 0 {
            desc.alignment = 1 << (address | TILE_SIZE).trailing_zeros();
        }
        Quantity::HeapAddress.aligned(address, desc.alignment)?;
        let page = desc.adopted_as.unwrap_or(CpuPage::WriteBack);
        let block = Block::new(memory, page, Origin::Caller(None));
        arena.publish(&block);
        Self::new(arena, desc, block, on_release, watcher)
    }

    fn new(
        arena: &'d Arena<'d>,
        desc: HeapDesc,
        block: Block<'d>,
        on_release: Option<OnRelease>,
        watcher: Option<&'d dyn HeapWatcher<'d>>,
    ) -> Result<Self> {
        arena.count_heap_bytes(block.memory.len() as isize);
        let mut record = arena.pools.own(HeapRecord {
            arena,
            desc,
            attachment: Attachment::new(),
            watcher: IfObserved::new(None),
            gpu_range: GpuRange::new(),
            next_dead: None,
            block,
        })?;
        // Only now that nothing can fail is anyone to hear of the heap's end.
        if on_release.is_some() {
            record.block.origin = Origin::Caller(on_release);
        }
        record.watcher = IfObserved::new(watcher.zip(Some(HeapId(record.index()))));
        Ok(Self(record.share()))
    }

    /// Its name in page-table entries.
    #[inline]
    pub fn id(&self) -> HeapId {
        HeapId(self.0.index())
    }

    /// Its size in bytes.
    #[inline]
    pub fn size(&self) -> u64 {
        self.0.memory().len() as u64
    }

    /// The whole tiles that it holds.
    #[inline]
    pub fn tile_count(&self) -> u32 {
        (self.size() / TILE_SIZE) as u32
    }

    /// Its description, with the alignment that it really has.
    #[inline]
    pub fn desc(&self) -> &HeapDesc {
        &self.0.desc
    }

    /// The address of its first byte for other bus masters. The rest follow contiguously.
    pub fn bus_address(&self) -> BusAddress {
        if let Some(&Some((watcher, id))) = self.0.watcher.get() {
            watcher.exposed(id);
        }
        self.0.arena.bus_address(self.0.memory())
    }

    /// As [`bus_address`](Self::bus_address), if DMA can reach it.
    pub(crate) fn dma_address(&self) -> Result<BusAddress> {
        self.0.arena.dma_address(self.0.memory()).map(|_| self.bus_address())
    }

    /// The GPU virtual address of its first byte, or [`GpuAddress::NULL`] if the 48 bits of
    /// address space have no room left for it.
    pub fn gpu_address(&self) -> GpuAddress {
        let HeapRecord { arena, gpu_range, desc, .. } = &*self.0;
        let owner = AddressOwner::Heap(self.id().0);
        arena.addresses.assign(gpu_range, self.size(), desc.alignment, owner, arena)
    }

    /// How far into the heap a GPU address is, if it lies in it.
    pub(crate) fn offset_of(&self, address: GpuAddress) -> Option<u64> {
        self.0.gpu_range.offset_of(address, self.size())
    }
}

impl fmt::Debug for Heap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Heap({}, {} bytes, {:?})", self.id().0, self.size(), self.desc().heap_type)
    }
}
