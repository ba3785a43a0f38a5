//! Buffers and textures: `ID3D12Resource`.

use core::fmt;

use super::mapping::MapState;
use super::{Class, Device};
use crate::bytes::Span;
use crate::error::{Result, Rule};
use crate::layout::{ResourceDesc, ResourceLayout};
use crate::memory::{Heap, HeapType, Leased, Reach, Record, Shared, Table};
use crate::page_table::PageTable;
use crate::platform::CpuPage;

/// Where a resource's memory comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ResourceKind {
    /// A heap of its own.
    Committed,
    /// A range of a heap.
    Placed,
    /// Whatever heap tiles are mapped to it.
    Reserved,
}

/// Names a resource among the live resources of its device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct ResourceId(pub u32);

pub(crate) struct ResourceRecord<'d> {
    pub device: &'d Device<'d>,
    pub layout: ResourceLayout,
    pub backing: Backing<'d>,
    #[cfg(feature = "debug")]
    pub debug: crate::debug::ResourceState,
}

impl Record for ResourceRecord<'_> {
    const TABLE: Table = Table::Resources;
}

pub(crate) enum Backing<'d> {
    Heap(HeapRange<'d>),
    Tiles(Leased<PageTable<'d>>),
}

/// The memory of a committed or placed resource.
pub(crate) struct HeapRange<'d> {
    pub heap: Heap<'d>,
    pub memory: Span<'d>,
    pub maps: MapState,
    pub(super) class: &'static Class,
    /// Whether the heap's type lets the CPU reach it. Kept so that Map need not work it out.
    pub is_visible: bool,
    /// Whether the platform has cache work to do for it, kept likewise.
    pub is_cached: bool,
    kind: ResourceKind,
}

impl HeapRange<'_> {
    /// What a lease on `part` of the memory has to cover.
    #[inline]
    pub fn reach(&self, part: Span) -> Reach {
        self.heap.0.reach(self.heap.id().0, part)
    }

    pub fn offset(&self) -> u64 {
        (self.memory.addresses().start - self.heap.0.memory().addresses().start) as u64
    }
}

/// A buffer or a texture. Clones are the same resource.
///
/// It lives until no handle, mapping, command or queued call is left that uses it.
#[derive(Clone, PartialEq, Eq)]
pub struct Resource<'d>(pub(crate) Shared<'d, ResourceRecord<'d>>);

impl<'d> Resource<'d> {
    pub(super) fn on_heap(
        device: &'d Device<'d>,
        class: &'static Class,
        layout: &ResourceLayout,
        kind: ResourceKind,
        heap: Heap<'d>,
        offset: u64,
    ) -> Result<Self> {
        let memory = heap.0.memory().part(offset, layout.stored_bytes());
        let (maps, is_cached) = (MapState::new(), device.arena.needs_cache_work(heap.0.page()));
        let is_visible = heap.desc().heap_type.cpu_page() != CpuPage::NotAvailable;
        let range = HeapRange { heap, memory, maps, class, is_visible, is_cached, kind };
        Self::new(device, *layout, Backing::Heap(range))
    }

    pub(super) fn reserved(device: &'d Device<'d>, layout: ResourceLayout) -> Result<Self> {
        let table = PageTable::new(&device.arena.pools, layout.total_tiles());
        Self::new(device, layout, Backing::Tiles(Leased::new(table)))
    }

    fn new(device: &'d Device<'d>, layout: ResourceLayout, backing: Backing<'d>) -> Result<Self> {
        device
            .arena
            .pools
            .share(ResourceRecord {
                device,
                layout,
                backing,
                #[cfg(feature = "debug")]
                debug: crate::debug::ResourceState::new(),
            })
            .map(Self)
    }

    /// Its name in debug findings.
    #[inline]
    pub fn id(&self) -> ResourceId {
        ResourceId(self.0.index())
    }

    /// `GetDesc`: its description, with the mip count, alignment, layout and flags resolved.
    #[inline]
    pub fn desc(&self) -> &ResourceDesc {
        self.0.layout.desc()
    }

    /// Its subresources and tiles. `GetResourceTiling` is [`ResourceLayout::tiling`].
    #[inline]
    pub fn layout(&self) -> &ResourceLayout {
        &self.0.layout
    }

    /// Committed, placed or reserved.
    pub fn kind(&self) -> ResourceKind {
        self.heap_range().map_or(ResourceKind::Reserved, |range| range.kind)
    }

    /// `GetHeapProperties`, and more: its heap, and its offset there.
    pub fn placement(&self) -> Result<(&Heap<'d>, u64)> {
        let range = self.heap_range().ok_or(Rule::ReservedHasNoHeap)?;
        Ok((&range.heap, range.offset()))
    }

    /// The address of its first byte for other bus masters, as for programming DMA.
    pub fn bus_address(&self) -> Result<u64> {
        self.placement().map(|(heap, offset)| heap.bus_address() + offset)
    }

    #[inline]
    pub(crate) fn heap_range(&self) -> Option<&HeapRange<'d>> {
        match &self.0.backing {
            Backing::Heap(range) => Some(range),
            Backing::Tiles(_) => None,
        }
    }

    #[inline]
    pub(crate) fn heap_type(&self) -> Option<HeapType> {
        self.heap_range().map(|range| range.heap.desc().heap_type)
    }

    #[inline]
    pub(crate) fn page_table(&self) -> Result<&Leased<PageTable<'d>>> {
        match &self.0.backing {
            Backing::Tiles(table) => Ok(table),
            Backing::Heap(_) => Err(Rule::NotReserved.into()),
        }
    }
}

impl fmt::Debug for Resource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Resource({}, {:?}, {:?})", self.id().0, self.kind(), self.desc())
    }
}
