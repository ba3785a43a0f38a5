//! Buffers and textures: `ID3D12Resource`.
#![allow(unsafe_code)]

use core::fmt;
use core::mem::ManuallyDrop;

use super::claim::{COMPARE_CODE, CompareCode, Obstacle};
use super::class::TexelFacts;
use super::copy::Granted;
use super::dma::Announcer;
use super::map_count::MapState;
use super::observer::Notice;
use super::{Class, Device};
use crate::bytes::Span;
use crate::error::{Result, Rule};
use crate::layout::{ResourceDesc, ResourceLayout};
use crate::memory::{
    Attachment, Gate, GpuRange, Heap, HeapType, Indexed, Reach, Reader, Record, Shared, Table,
};
use crate::page_table::PageTable;
use crate::platform::{BusAddress, CpuPage};
use crate::swizzle::Memory;

/// Where a resource's memory comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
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
    pub texel_facts: TexelFacts<'d>,
    /// Whether the platform may have cache work to do for it.
    pub is_cached: bool,
    #[cfg_attr(not(feature = "debug"), allow(dead_code))]
    pub attachment: Attachment<'d, { 10 + 16 / size_of::<usize>() }>,
    id: ResourceId,
}

impl Record for ResourceRecord<'_> {
    const TABLE: Table = Table::Resources;
}

// SAFETY: only resources are kept in `Table::Resources`.
unsafe impl Indexed for ResourceRecord<'_> {}

impl Drop for ResourceRecord<'_> {
    fn drop(&mut self) {
        let (device, id) = (self.device, self.id);
        if let Backing::Tiles(sparse) = &mut self.backing {
            (sparse.code.clear)(sparse, device, id, &self.layout);
        }
        device.notify(|| Notice::ResourceGone(id));
    }
}

pub(crate) enum Backing<'d> {
    Heap(HeapRange<'d>),
    Tiles(Sparse<'d>),
}

/// The addresses of a reserved resource.
pub(crate) struct Sparse<'d> {
    pub gpu_range: GpuRange,
    /// Emptied by `clear`, which leaves nothing to drop.
    table: ManuallyDrop<Gate<PageTable<'d>>>,
    code: &'static PagedCode,
}

/// The code for reserved resources that other code calls. It is reached through them, so firmware
/// that has none does not link it.
pub(crate) struct PagedCode {
    pub compare: &'static CompareCode,
    pub check_mappings: fn(&Granted, usize) -> Result,
    clear: for<'d> fn(&mut Sparse<'d>, &'d Device<'d>, ResourceId, &ResourceLayout),
}

static PAGED_CODE: PagedCode = PagedCode {
    compare: &COMPARE_CODE,
    check_mappings: |granted, end| granted.check_mappings(end),
    clear: |sparse, device, id, layout| sparse.clear(device, id, layout),
};

impl<'d> Sparse<'d> {
    fn clear(&mut self, device: &'d Device<'d>, id: ResourceId, layout: &ResourceLayout) {
        let announcer = Announcer::new(device, id);
        let listener = announcer.as_ref().map(Announcer::listener);
        self.table.get_mut().clear(layout.total_tiles(), listener);
        device.arena.addresses.free(&self.gpu_range, &device.arena);
    }
}

/// The memory of a committed or placed resource.
pub(crate) struct HeapRange<'d> {
    pub heap: Heap<'d>,
    pub memory: Span<'d>,
    pub maps: MapState,
    pub(super) class: &'static Class,
    /// Whether the heap's type lets the CPU reach it. Kept so that Map need not work it out.
    pub is_visible: bool,
    kind: ResourceKind,
}

impl HeapRange<'_> {
    /// What a claim on `part` of the memory has to cover.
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
        let memory = heap.0.memory().clipped(offset as usize, layout.stored_bytes() as usize);
        let (maps, page) = (MapState::new(), heap.0.page());
        let is_visible = heap.desc().heap_type.cpu_page() != CpuPage::NotAvailable;
        let range = HeapRange { heap, memory, maps, class, is_visible, kind };
        Self::new(device, class, layout, page, Backing::Heap(range))
            .inspect(|it| device.maps.admit(it))
    }

    pub(super) fn reserved(
        device: &'d Device<'d>,
        class: &Class,
        layout: &ResourceLayout,
    ) -> Result<Self> {
        let table =
            ManuallyDrop::new(Gate::new(PageTable::new(&device.arena.pools, layout.total_tiles())));
        let sparse = Sparse { gpu_range: GpuRange::new(), table, code: &PAGED_CODE };
        // Any of its tiles may come to be mapped to cached memory.
        Self::new(device, class, layout, CpuPage::WriteBack, Backing::Tiles(sparse))
    }

    fn new(
        device: &'d Device<'d>,
        class: &Class,
        layout: &ResourceLayout,
        page: CpuPage,
        backing: Backing<'d>,
    ) -> Result<Self> {
        let mut record =
            device.arena.pools.reservation(Table::Resources).own_with(|| ResourceRecord {
                device,
                layout: *layout,
                backing,
                texel_facts: (class.texel_facts)(&device.options, layout),
                is_cached: device.arena.needs_cache_work(page),
                attachment: Attachment::new(),
                id: ResourceId(0),
            })?;
        record.id = ResourceId(record.index());
        Ok(Self(record.share()))
    }

    /// Its name for an observer or a page-table sink.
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
    pub fn bus_address(&self) -> Result<BusAddress> {
        self.placement().and_then(|(heap, offset)| Ok(heap.dma_address()? + offset))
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

    /// The lock on its page table, if it is reserved.
    #[inline]
    pub(crate) fn gate(&self) -> Option<&Gate<PageTable<'d>>> {
        match &self.0.backing {
            Backing::Tiles(sparse) => Some(&sparse.table),
            Backing::Heap(_) => None,
        }
    }

    #[inline]
    pub(crate) fn paged_code(&self) -> Option<&'static PagedCode> {
        if let Backing::Tiles(sparse) = &self.0.backing { Some(sparse.code) } else { None }
    }

    #[inline]
    pub(crate) fn page_table(&self) -> Result<&Gate<PageTable<'d>>> {
        self.gate().ok_or(Rule::NotReserved.into())
    }

    /// Enters its page table as a reader, if it has one. False if that cannot be done now.
    #[inline]
    pub(crate) fn try_read(&self, reader: Reader) -> bool {
        self.gate().is_none_or(|gate| gate.try_read(reader, false))
    }

    /// The same for a guard that the program will hold, waiting if need be.
    #[inline]
    pub(crate) fn begin_guarded_read(&self) -> Result {
        self.0.device.insist(|| self.try_read(Reader::Guard).then_some(()).ok_or(Obstacle::Work))
    }

    /// Leaves its page table, and says whether someone waits for that.
    ///
    /// # Safety
    /// The caller has entered as `reader`, and does not use its [`memory`](Self::memory) again.
    #[inline]
    pub(crate) unsafe fn end_read(&self, reader: Reader) -> bool {
        // SAFETY: the caller's promise.
        self.gate().is_some_and(|gate| unsafe { gate.leave(Some(reader)) })
    }

    /// Its memory, and an outline of that.
    ///
    /// # Safety
    /// The caller reads its page table, if it has one, for as long as the memory is used.
    #[inline]
    pub(crate) unsafe fn memory(&self) -> (Memory<'_>, Reach) {
        match &self.0.backing {
            Backing::Heap(range) => (Memory::Flat(range.memory), range.reach(range.memory)),
            Backing::Tiles(sparse) => {
                // SAFETY: the caller's promise.
                let table = unsafe { &*sparse.table.get() };
                (Memory::Paged(table), table.reach())
            }
        }
    }
}

impl fmt::Debug for Resource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Resource({}, {:?}, {:?})", self.id().0, self.kind(), self.desc())
    }
}
