//! `D3D12_HEAP_PROPERTIES`, which can say things that a [`HeapType`] cannot.

use tilemem::platform::CpuPage;
use tilemem::{Error, HeapType, MemoryPool, Result, Rule};

const CUSTOM: u32 = 4;
const NAMED_TYPES: [(u32, HeapType); 4] = [
    (1, HeapType::Default),
    (2, HeapType::Upload),
    (3, HeapType::Readback),
    (5, HeapType::GpuUpload),
];

/// A heap's type in Direct3D's numbers, in which 0 is `UNKNOWN`. It converts to a [`HeapType`] if
/// a custom heap has a page property and a pool, and any other heap has neither.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HeapProperties {
    /// `D3D12_HEAP_TYPE`.
    pub heap_type: u32,
    /// `D3D12_CPU_PAGE_PROPERTY`.
    pub cpu_page_property: u32,
    /// `D3D12_MEMORY_POOL`.
    pub memory_pool: u32,
}

impl TryFrom<HeapProperties> for HeapType {
    type Error = Error;

    fn try_from(properties: HeapProperties) -> Result<Self> {
        let pages = [CpuPage::NotAvailable, CpuPage::WriteCombine, CpuPage::WriteBack];
        let custom = pages
            .into_iter()
            .flat_map(|page| [MemoryPool::L0, MemoryPool::L1].map(|pool| Self::Custom(page, pool)));
        let mut all = NAMED_TYPES.into_iter().map(|named| named.1).chain(custom);
        let broken = match properties.heap_type {
            1..=5 => Rule::CustomHeapProperties,
            _ => Rule::UnknownHeapType,
        };
        all.find(|&heap_type| properties == heap_type.into()).ok_or(broken.into())
    }
}

impl From<HeapType> for HeapProperties {
    fn from(heap_type: HeapType) -> Self {
        let (cpu_page_property, memory_pool) = match heap_type {
            HeapType::Custom(page, pool) => (page as u32, pool as u32),
            _ => (0, 0),
        };
        let named = NAMED_TYPES.iter().find(|named| named.1 == heap_type);
        Self { heap_type: named.map_or(CUSTOM, |named| named.0), cpu_page_property, memory_pool }
    }
}
