//! Heaps: `ID3D12Heap` and its description.

use core::fmt;

use super::arena::{Block, Source};
use super::{Arena, Reach, Record, RegionId, Shared, Table};
use crate::bytes::Span;
use crate::debug::Shadow;
use crate::error::{Quantity, Result, Rule};
use crate::layout::{
    Capabilities, MAX_RESOURCE_SIZE, MSAA_ALIGNMENT, ResourceFlags, ResourceLayout, TILE_SIZE,
    TextureLayout,
};
use crate::platform::CpuPage;

/// `D3D12_HEAP_TYPE`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum HeapType {
    /// Only copies reach it.
    #[default]
    Default,
    /// Write-combined buffers that the CPU fills and copies read.
    Upload,
    /// Cached buffers that copies fill and the CPU reads.
    Readback,
    /// Write-combined memory for any resource.
    GpuUpload,
    /// Memory of a stated kind, for any resource.
    Custom(CpuPage, MemoryPool),
}

impl HeapType {
    /// How the CPU reaches a heap of this type.
    #[inline]
    pub const fn cpu_page(self) -> CpuPage {
        match self {
            Self::Default => CpuPage::NotAvailable,
            Self::Upload | Self::GpuUpload => CpuPage::WriteCombine,
            Self::Readback => CpuPage::WriteBack,
            Self::Custom(page, _) => page,
        }
    }
}

/// `D3D12_MEMORY_POOL`. Only the creation rules depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryPool {
    /// System memory.
    L0 = 1,
    /// Video memory.
    L1 = 2,
}

bitflags::bitflags! {
    /// `D3D12_HEAP_FLAGS`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct HeapFlags: u16 {
        /// Only the creation rules depend on it.
        const SHARED = 0x1;
        /// No buffers.
        const DENY_BUFFERS = 0x4;
        /// For committed resources only.
        const ALLOW_DISPLAY = 0x8;
        /// Row-major textures need it.
        const SHARED_CROSS_ADAPTER = 0x20;
        /// No render targets or depth buffers.
        const DENY_RT_DS_TEXTURES = 0x40;
        /// No other textures.
        const DENY_NON_RT_DS_TEXTURES = 0x80;
        /// Accepted; heaps are always resident.
        const CREATE_NOT_RESIDENT = 0x800;
        /// Accepted; heaps are always zeroed.
        const CREATE_NOT_ZEROED = 0x1000;
        /// No textures.
        const ALLOW_ONLY_BUFFERS = 0xC0;
        /// No buffers, render targets or depth buffers.
        const ALLOW_ONLY_NON_RT_DS_TEXTURES = 0x44;
        /// Only render targets and depth buffers.
        const ALLOW_ONLY_RT_DS_TEXTURES = 0x84;
    }
}

/// `D3D12_HEAP_DESC` without the size. A [`HeapType`] converts to one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct HeapDesc {
    /// The kind of memory.
    pub heap_type: HeapType,
    /// What it may hold.
    pub flags: HeapFlags,
    /// 64 KB, 4 MB for multisampled textures, or 0 for 64 KB. It limits what can be placed in the
    /// heap; the heap's address is aligned to a cache line.
    pub alignment: u32,
    /// The region to carve it from, or `None` for any that suits its type.
    pub region: Option<RegionId>,
}

impl From<HeapType> for HeapDesc {
    fn from(heap_type: HeapType) -> Self {
        Self { heap_type, ..Self::default() }
    }
}

impl HeapDesc {
    /// Checks the description, and fills in its alignment.
    pub(crate) fn resolve(mut self, size: u64, capabilities: &Capabilities) -> Result<Self> {
        Quantity::HeapSize.within(size, 1, MAX_RESOURCE_SIZE)?;
        if self.alignment == 0 {
            self.alignment = TILE_SIZE as u32;
        }
        let alignment = u64::from(self.alignment);
        if alignment != MSAA_ALIGNMENT {
            Quantity::HeapAlignment.exactly(alignment, TILE_SIZE)?;
        }
        let shared = self.flags.intersects(HeapFlags::SHARED | HeapFlags::SHARED_CROSS_ADAPTER);
        let visible = self.heap_type.cpu_page() != CpuPage::NotAvailable;
        Rule::SharedHeapIsVisible.broken_if(shared && visible)?;
        match self.heap_type {
            HeapType::Custom(CpuPage::WriteBack, MemoryPool::L1) => Err(Rule::WriteBackL1.into()),
            HeapType::GpuUpload | HeapType::Custom(CpuPage::WriteCombine, MemoryPool::L1) => {
                Rule::GpuUploadUnsupported.broken_if(!capabilities.gpu_upload_heaps).map(|()| self)
            }
            _ => Ok(self),
        }
    }

    /// Whether a resource can be placed or committed in such a heap.
    pub(crate) fn check_holds(&self, layout: &ResourceLayout) -> Result {
        let is_buffer = layout.desc().is_buffer();
        if matches!(self.heap_type, HeapType::Upload | HeapType::Readback) {
            Rule::TextureOnStagingHeap.broken_if(!is_buffer)?;
            let written =
                ResourceFlags::ALLOW_RENDER_TARGET | ResourceFlags::ALLOW_UNORDERED_ACCESS;
            Rule::WritableOnStagingHeap.broken_if(layout.flags().intersects(written))?;
        }
        let row_major = !is_buffer && layout.texture_layout() == TextureLayout::RowMajor;
        Rule::RowMajorHeap
            .broken_if(row_major && !self.flags.contains(HeapFlags::SHARED_CROSS_ADAPTER))?;
        self.check_allows(layout)
    }

    /// Whether the heap's flags let it back a resource.
    pub(crate) fn check_allows(&self, layout: &ResourceLayout) -> Result {
        let target = ResourceFlags::ALLOW_RENDER_TARGET | ResourceFlags::ALLOW_DEPTH_STENCIL;
        let denial = match (layout.desc().is_buffer(), layout.flags().intersects(target)) {
            (true, _) => HeapFlags::DENY_BUFFERS,
            (false, true) => HeapFlags::DENY_RT_DS_TEXTURES,
            (false, false) => HeapFlags::DENY_NON_RT_DS_TEXTURES,
        };
        Rule::HeapDeniesResource.broken_if(self.flags.contains(denial))
    }
}

/// Tells the owner of a heap's memory that the heap is gone.
#[derive(Clone, Copy, Debug)]
pub struct OnRelease {
    /// Called once with `context`, on any thread. It must not call the device.
    pub call: unsafe fn(usize),
    /// Whatever `call` needs.
    pub context: usize,
}

pub(crate) struct HeapRecord<'d> {
    pub arena: &'d Arena<'d>,
    pub desc: HeapDesc,
    pub shadow: Shadow<'d>,
    /// It was made for one resource, so tiles are hardly ever mapped to it.
    is_committed: bool,
    block: Block<'d>,
}

impl Record for HeapRecord<'_> {
    const TABLE: Table = Table::Heaps;
}

impl Drop for HeapRecord<'_> {
    fn drop(&mut self) {
        self.shadow.end(self.arena);
        self.arena.free(&mut self.block);
    }
}

impl<'d> HeapRecord<'d> {
    #[inline]
    pub fn memory(&self) -> Span<'d> {
        self.block.memory
    }

    /// What the memory really is.
    #[inline]
    pub fn page(&self) -> CpuPage {
        self.block.page
    }

    #[inline]
    pub fn is_over_callers_memory(&self) -> bool {
        matches!(self.block.source, Source::Caller(_))
    }

    /// What a lease on `memory`, a part of the heap with this index, has to cover.
    #[inline]
    pub fn reach(&self, index: u32, memory: Span) -> Reach {
        match self.is_over_callers_memory() {
            // The caller's memory may be under other heaps too.
            true => Reach::anywhere(memory.addresses()),
            false if self.is_committed => Reach::in_committed_heap(memory.addresses()),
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
        desc: HeapDesc,
        is_committed: bool,
    ) -> Result<Self> {
        let block = arena.allocate(size, desc.heap_type.cpu_page(), desc.region)?;
        let record = HeapRecord { arena, desc, shadow: Shadow::new(), is_committed, block };
        arena.pools.share(record).map(Self)
    }

    /// If this fails, `on_release` is not called.
    pub(crate) fn adopt(
        arena: &'d Arena<'d>,
        memory: Span<'d>,
        desc: HeapDesc,
        on_release: Option<OnRelease>,
    ) -> Result<Self> {
        if !arena.platform.is_coherent() {
            let line = arena.platform.cache_line() as u32;
            Quantity::HeapAddress.aligned(memory.addresses().start as u64, line)?;
            Quantity::HeapSize.aligned(memory.len() as u64, line)?;
        }
        let block = Block { memory, page: desc.heap_type.cpu_page(), source: Source::Caller(None) };
        let record = HeapRecord { arena, desc, shadow: Shadow::new(), is_committed: false, block };
        let mut record = arena.pools.own(record)?;
        record.block.source = Source::Caller(on_release);
        arena.publish(&record.block);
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

    /// Its description, with the alignment filled in.
    #[inline]
    pub fn desc(&self) -> &HeapDesc {
        &self.0.desc
    }

    /// The address of its first byte for other bus masters. The rest follow contiguously.
    pub fn bus_address(&self) -> u64 {
        self.0.shadow.expose();
        self.0.arena.platform.bus_address(self.0.memory().start())
    }
}

impl fmt::Debug for Heap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Heap({}, {} bytes, {:?})", self.id().0, self.size(), self.desc().heap_type)
    }
}
