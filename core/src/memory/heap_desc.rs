//! What the caller asks of a heap: `D3D12_HEAP_DESC`, and its rules.

use super::RegionId;
use crate::error::{Quantity, Result, Rule};
use crate::layout::{Capabilities, Dimension, MAX_RESOURCE_SIZE, ResourceFlags, ResourceLayout};
use crate::platform::CpuPage;

/// `D3D12_HEAP_TYPE`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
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
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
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
        /// For a committed 2D texture on a default heap only.
        const ALLOW_DISPLAY = 0x8;
        /// With `SHARED`: for cross-adapter resources, and no others.
        const SHARED_CROSS_ADAPTER = 0x20;
        /// No render targets or depth buffers.
        const DENY_RT_DS_TEXTURES = 0x40;
        /// No other textures.
        const DENY_NON_RT_DS_TEXTURES = 0x80;
        /// Accepted; nothing is protected.
        const HARDWARE_PROTECTED = 0x100;
        /// For a heap that the CPU can reach. Nothing is watched.
        const ALLOW_WRITE_WATCH = 0x200;
        /// Accepted; there are no shaders.
        const ALLOW_SHADER_ATOMICS = 0x400;
        /// Accepted; heaps are always resident.
        const CREATE_NOT_RESIDENT = 0x800;
        /// Accepted; heaps are always zeroed.
        const CREATE_NOT_ZEROED = 0x1000;
        /// Accepted; it is a hint for capture tools.
        const TOOLS_USE_MANUAL_WRITE_TRACKING = 0x2000;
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
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct HeapDesc {
    /// The kind of memory.
    pub heap_type: HeapType,
    /// What it may hold.
    pub flags: HeapFlags,
    /// What its bus address is a multiple of: any power of two. Multisampled textures need 4 MB.
    ///
    /// 0 asks for Direct3D's 64 KB where that can be had, and otherwise for a cache line, which is
    /// also all that a committed resource takes unasked. [`Heap::desc`](crate::Heap::desc) says
    /// what a heap has got.
    pub alignment: u32,
    /// The region to carve it from, or `None` for any that suits its type and that DMA can reach.
    pub region: Option<RegionId>,
    /// What the caller's memory really is, for a heap over that. `None` is cached, which is safe
    /// for any memory. The heap's type says nothing about it.
    pub adopted_as: Option<CpuPage>,
}

impl From<HeapType> for HeapDesc {
    fn from(heap_type: HeapType) -> Self {
        Self { heap_type, ..Self::default() }
    }
}

impl HeapDesc {
    pub(crate) fn check(
        &self,
        size: u64,
        is_over_callers_memory: bool,
        capabilities: &Capabilities,
    ) -> Result {
        Quantity::HeapSize.within(size, 1, MAX_RESOURCE_SIZE)?;
        Rule::HeapAlignment.broken_if(self.alignment & self.alignment.wrapping_sub(1) != 0)?;
        let shared = self.flags.intersects(HeapFlags::SHARED | HeapFlags::SHARED_CROSS_ADAPTER);
        let visible = self.heap_type.cpu_page() != CpuPage::NotAvailable;
        // `OpenExistingHeapFromAddress` makes the only shared heap that can be mapped.
        let is_opened = is_over_callers_memory && matches!(self.heap_type, HeapType::Custom(..));
        Rule::SharedHeapIsVisible.broken_if(shared && visible && !is_opened)?;
        if self.flags.contains(HeapFlags::SHARED_CROSS_ADAPTER) {
            let told = HeapFlags::SHARED | HeapFlags::DENY_BUFFERS | HeapFlags::ALLOW_ONLY_BUFFERS;
            Rule::CrossAdapterHeap.broken_if(
                self.flags & told != HeapFlags::SHARED
                    || matches!(self.heap_type, HeapType::Custom(_, MemoryPool::L1)),
            )?;
        }
        let watched = self.flags.contains(HeapFlags::ALLOW_WRITE_WATCH);
        Rule::WriteWatchHeap.broken_if(watched && !visible)?;
        match self.heap_type {
            HeapType::Custom(CpuPage::WriteBack, MemoryPool::L1) => Err(Rule::WriteBackL1.into()),
            HeapType::GpuUpload | HeapType::Custom(CpuPage::WriteCombine, MemoryPool::L1) => {
                Rule::GpuUploadUnsupported.broken_if(!capabilities.gpu_upload_heaps)
            }
            _ => Ok(()),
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
        Rule::CrossAdapterMismatch.broken_if(
            layout.flags().contains(ResourceFlags::ALLOW_CROSS_ADAPTER)
                != self.flags.contains(HeapFlags::SHARED_CROSS_ADAPTER),
        )?;
        if self.flags.contains(HeapFlags::ALLOW_DISPLAY) {
            Rule::DisplayHeap
                .broken_if(self.heap_type != HeapType::Default || !can_be_shown(layout))?;
        }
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

/// Whether a display could scan the resource out. Two layers are a stereo pair.
fn can_be_shown(layout: &ResourceLayout) -> bool {
    let excluded = ResourceFlags::ALLOW_DEPTH_STENCIL | ResourceFlags::ALLOW_CROSS_ADAPTER;
    let desc = layout.desc();
    desc.dimension == Dimension::Texture2D
        && matches!((desc.depth_or_array_size, desc.mip_levels, desc.sample_count), (1 | 2, 1, 1))
        && !layout.texture_layout().is_64kb()
        && !layout.flags().intersects(excluded)
}
