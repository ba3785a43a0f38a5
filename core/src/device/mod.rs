//! The device, and what it makes: resources, mappings, command lists, queues and fences.

mod access;
mod class;
mod command_list;
pub(crate) mod copy;
mod fence;
mod mapping;
mod queue;
mod resource;
mod tables;
mod translate;

use class::Class;
pub(crate) use command_list::Chain;
pub use command_list::CommandList;
pub use copy::{CopyLocation, TileCopyFlags};
pub use fence::{Event, Fence};
pub use mapping::{Mapping, NoPointer, Readable, Writable, WriteOnly};
use queue::Scheduler;
pub use queue::{NULL_TILE, Queue, TileMappingFlags, TileRange, TileRangeKind, TileUpdate};
pub(crate) use resource::ResourceRecord;
pub use resource::{Resource, ResourceId, ResourceKind};
pub use tables::Tables;
pub use translate::{GpuAddress, TileMappings};
#[cfg(feature = "debug")]
pub(crate) use {command_list::Command, queue::Work};

use crate::bytes::{BytesMut, Span};
use crate::debug;
use crate::error::{Quantity, Result, Rule};
use crate::layout::{Capabilities, ResourceDesc};
use crate::memory::{
    Arena, Heap, HeapDesc, HeapFlags, OnRelease, Record, RegionId, Shared, Storage, Table,
};
use crate::platform::{CpuPage, Platform};
use crate::swizzle::{Engine, Pattern};
use crate::sync::const_fn;

/// How a device behaves.
#[derive(Clone, Copy)]
pub struct Options<'d> {
    /// The tier, and other things that hardware differs in.
    pub capabilities: Capabilities,
    /// Patterns for textures with an opaque layout, as firmware gives to match its hardware. Each
    /// replaces the standard pattern with the same element size, samples and tile shape.
    pub patterns: &'d [Pattern],
    /// The kernel, the threads, and when to stream.
    pub engine: Engine<'d>,
    /// Turns the [debug layer](crate::debug) on, and receives its findings.
    #[cfg(feature = "debug")]
    pub debug: Option<debug::Report<'d>>,
}

impl Options<'_> {
    /// Tier 4, the standard patterns, and the best kernel on one thread.
    pub const DEFAULT: Self = Self {
        capabilities: Capabilities::DEFAULT,
        patterns: &[],
        engine: Engine::DEFAULT,
        #[cfg(feature = "debug")]
        debug: None,
    };
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// What a device is using.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Bytes in heaps, those of committed resources included.
    pub used_bytes: u64,
    /// Bytes that the regions have left, or `None` if the platform supplies memory.
    pub free_bytes: Option<u64>,
    /// The largest heap that a region has room for.
    pub largest_free_block: Option<u64>,
    /// Heaps, those of committed resources included.
    pub heaps: u32,
    /// Resources.
    pub resources: u32,
    /// Page-table nodes that are in use, or set aside for queued calls.
    pub page_table_nodes: u32,
    /// Maps that have had no Unmap yet.
    pub live_maps: u64,
    /// Bytes of all table slots that are in use.
    pub bookkeeping_bytes: u64,
}

/// `ID3D12Device`. It can be a `static`, and be shared between threads and cores.
///
/// What it makes borrows it, hence the `&'d Device<'d>` of its methods.
pub struct Device<'d> {
    pub(crate) arena: Arena<'d>,
    options: Options<'d>,
    scheduler: Scheduler<'d>,
}

impl<'d> Device<'d> {
    const_fn! {
        /// A device that keeps its records in `storage`. Heaps are carved from the regions that
        /// are added to it or, if there are none, come from [`Platform::acquire`].
        pub fn new(platform: &'d dyn Platform, storage: &'d dyn Storage, options: Options<'d>) -> Self {
            Self { arena: Arena::new(platform, storage), options, scheduler: Scheduler::new() }
        }
    }

    /// The options that it was made with.
    pub fn options(&self) -> &Options<'d> {
        &self.options
    }

    /// Lends the device memory for heaps, which the CPU reaches as `page` says.
    ///
    /// A heap goes to a region of its own kind if one has room, and otherwise to any that the CPU
    /// can reach. Only whole cache lines of `memory` are used.
    pub fn add_region(&'d self, memory: &'d mut [u8], page: CpuPage) -> Result<RegionId> {
        self.arena.add_region(BytesMut::from(memory).0, page)
    }

    /// As [`add_region`](Self::add_region), for memory that is known by its address.
    ///
    /// # Safety
    /// The memory is readable and writable. Whatever else uses it does not race with the device.
    #[allow(unsafe_code)]
    pub unsafe fn add_raw_region(&'d self, memory: Span<'d>, page: CpuPage) -> Result<RegionId> {
        self.arena.add_region(memory, page)
    }

    /// `CreateHeap`. The heap reads as zero.
    pub fn create_heap(&'d self, size: u64, desc: impl Into<HeapDesc>) -> Result<Heap<'d>> {
        self.watched(Heap::allocate(&self.arena, size, self.heap_desc(size, desc.into())?, false))
    }

    /// A heap over memory that the caller already has, and which keeps its bytes. On a platform
    /// that is not coherent, it must be whole cache lines.
    pub fn create_heap_over(
        &'d self,
        memory: &'d mut [u8],
        desc: impl Into<HeapDesc>,
    ) -> Result<Heap<'d>> {
        let desc = self.heap_desc(memory.len() as u64, desc.into())?;
        self.watched(Heap::adopt(&self.arena, BytesMut::from(memory).0, desc, None))
    }

    /// As [`create_heap_over`](Self::create_heap_over), for memory that is known by its address.
    ///
    /// # Safety
    /// The memory is initialised, readable and writable until the heap is gone, and whatever else
    /// uses it does not race with the device. If this succeeds, `on_release` is called then.
    #[allow(unsafe_code)]
    pub unsafe fn create_raw_heap(
        &'d self,
        memory: Span<'d>,
        desc: impl Into<HeapDesc>,
        on_release: Option<OnRelease>,
    ) -> Result<Heap<'d>> {
        let desc = self.heap_desc(memory.len() as u64, desc.into())?;
        self.watched(Heap::adopt(&self.arena, memory, desc, on_release))
    }

    /// `CreateCommittedResource`: a resource on a heap of its own, which takes only the bytes
    /// that the resource stores, rounded up to a cache line.
    #[inline(always)]
    pub fn create_committed_resource(
        &'d self,
        desc: &ResourceDesc,
        heap: impl Into<HeapDesc>,
    ) -> Result<Resource<'d>> {
        self.commit(Class::of(desc), desc, heap.into())
    }

    /// `CreatePlacedResource`: a resource over a range of a heap. Ranges may overlap.
    #[inline(always)]
    pub fn create_placed_resource(
        &'d self,
        heap: &Heap<'d>,
        offset: u64,
        desc: &ResourceDesc,
    ) -> Result<Resource<'d>> {
        self.place(Class::of(desc), desc, heap, offset)
    }

    /// `CreateReservedResource`: addresses only, with every tile unmapped. Its cost does not
    /// depend on its size.
    pub fn create_reserved_resource(&'d self, desc: &ResourceDesc) -> Result<Resource<'d>> {
        Resource::reserved(self, (Class::of(desc).layout)(&self.options, desc, true)?)
    }

    /// The live heaps, those of committed resources included.
    pub fn heaps(&'d self) -> impl Iterator<Item = Heap<'d>> {
        self.arena.pools.all().map(Heap)
    }

    /// The live heap with this id.
    pub fn heap(&'d self, id: crate::HeapId) -> Option<Heap<'d>> {
        self.arena.pools.find(id.0).map(Heap)
    }

    /// The live resources.
    pub fn resources(&'d self) -> impl Iterator<Item = Resource<'d>> {
        self.arena.pools.all().map(Resource)
    }

    /// Counts what is in use, in time proportional to the number of objects.
    pub fn statistics(&'d self) -> Statistics {
        let taken = |table| self.arena.pools.taken(table);
        let free = self.arena.free_space();
        let bytes = |table: Table| u64::from(taken(table)) * table.slot_size() as u64;
        Statistics {
            used_bytes: self.heaps().map(|heap| heap.size()).sum(),
            free_bytes: free.map(|(total, _)| total as u64),
            largest_free_block: free.map(|(_, largest)| largest as u64),
            heaps: taken(Table::Heaps),
            resources: taken(Table::Resources),
            page_table_nodes: taken(Table::PageNodes),
            live_maps: self.resources().map(|resource| u64::from(resource.map_count())).sum(),
            bookkeeping_bytes: Table::ALL.into_iter().map(bytes).sum(),
        }
    }

    #[inline(always)]
    fn watched(&self, heap: Result<Heap<'d>>) -> Result<Heap<'d>> {
        heap.inspect(|heap| debug::heap_created(self, heap))
    }

    fn heap_desc(&self, size: u64, desc: HeapDesc) -> Result<HeapDesc> {
        Rule::DisplayHeap.broken_if(desc.flags.contains(HeapFlags::ALLOW_DISPLAY))?;
        desc.resolve(size, &self.options.capabilities)
    }

    fn commit(
        &'d self,
        class: &'static Class,
        desc: &ResourceDesc,
        heap: HeapDesc,
    ) -> Result<Resource<'d>> {
        let layout = &(class.layout)(&self.options, desc, false)?;
        let heap = heap.resolve(layout.stored_bytes(), &self.options.capabilities)?;
        heap.check_holds(layout)?;
        let heap = self.watched(Heap::allocate(&self.arena, layout.stored_bytes(), heap, true))?;
        Resource::on_heap(self, class, layout, ResourceKind::Committed, heap, 0)
    }

    fn place(
        &'d self,
        class: &'static Class,
        desc: &ResourceDesc,
        heap: &Heap<'d>,
        offset: u64,
    ) -> Result<Resource<'d>> {
        self.check_owns(&heap.0)?;
        let layout = &(class.layout)(&self.options, desc, false)?;
        heap.desc().check_holds(layout)?;
        let alignment = layout.desc().alignment;
        Quantity::HeapAlignment.at_least(heap.desc().alignment, alignment.into())?;
        Quantity::HeapOffset.aligned(offset, alignment)?;
        Quantity::HeapEnd.at_most(offset.saturating_add(layout.stored_bytes()), heap.size())?;
        Resource::on_heap(self, class, layout, ResourceKind::Placed, heap.clone(), offset)
            .inspect(debug::resource_placed)
    }

    #[inline]
    fn check_owns<T: Record>(&self, record: &Shared<'d, T>) -> Result {
        Rule::ForeignObject.broken_if(!core::ptr::eq(record.pools(), &self.arena.pools))
    }
}
