//! The device, and what it makes: resources, mappings, command lists, queues and fences.
#![allow(unsafe_code)]

mod access;
pub(crate) mod claim;
mod class;
mod command_list;
pub(crate) mod copy;
pub mod dma;
mod fence;
mod lanes;
mod map_count;
mod mapping;
pub mod observer;
mod queue;
mod resource;
mod statistics;
mod tables;
mod translate;

use core::mem::MaybeUninit;
use core::ptr::NonNull;

use claim::Claims;
use class::Class;
pub(crate) use command_list::{Chain, Command};
pub use command_list::{CommandList, ListId};
pub use copy::{CopyLocation, TileCopyFlags};
use dma::{CopyEngine, PageTableSink};
pub use fence::{Event, Fence, FenceId};
pub use mapping::{Mapping, MappingId, NoPointer, Readable, Writable, WriteOnly};
use observer::{Call, Observer, Report};
use queue::Scheduler;
pub use queue::{
    NULL_TILE, Queue, QueueId, TileMappingFlags, TileRange, TileRangeKind, TileUpdate,
};
use resource::ResourceRecord;
pub use resource::{Resource, ResourceId, ResourceKind};
use statistics::MapTotal;
pub use statistics::Statistics;
pub use tables::Tables;
pub use translate::TileMappings;

use crate::bytes::{BytesMut, Span};
use crate::error::{Quantity, Result, Rule};
use crate::layout::{Capabilities, ResourceDesc, TILE_SIZE};
use crate::memory::{
    Arena, Heap, HeapDesc, HeapFlags, HeapId, HeapWatcher, OnRelease, Record, RegionDesc, RegionId,
    Shared, Storage,
};
use crate::platform::Platform;
use crate::swizzle::{Engine, Pattern};
use crate::sync::{AtomicUsize, Ordering, const_fn};

/// How a device behaves. Build one with `..Options::DEFAULT`.
#[derive(Clone, Copy)]
pub struct Options<'d> {
    /// The tier, and other things that hardware differs in.
    pub capabilities: Capabilities,
    /// Patterns for textures with an opaque layout, as firmware gives to match its hardware. Each
    /// replaces the standard pattern with the same element size, samples and tile shape.
    pub patterns: &'d [Pattern],
    /// How the CPU copies: the kernel, the threads, and when to stream.
    pub engine: Engine<'d>,
    /// A DMA controller for the copies of command lists. With none, the CPU makes them all.
    pub copy_engine: Option<&'d dyn CopyEngine>,
    /// A hardware page table that is to follow the tile mappings.
    pub page_table_sink: Option<&'d dyn PageTableSink>,
    /// Hears all that the device does, as a recorder must.
    pub observer: Option<&'d dyn Observer>,
    /// Turns the debug layer on, and receives what it finds. It needs the feature `debug`.
    pub debug: Option<Report<'d>>,
}

impl Options<'_> {
    /// Tier 4, the standard patterns, and the best kernel on one thread.
    pub const DEFAULT: Self = Self {
        capabilities: Capabilities::DEFAULT,
        patterns: &[],
        engine: Engine::DEFAULT,
        copy_engine: None,
        page_table_sink: None,
        observer: None,
        debug: None,
    };
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl core::fmt::Debug for Options<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Options")
            .field("capabilities", &self.capabilities)
            .field("patterns", &self.patterns)
            .finish_non_exhaustive()
    }
}

/// `ID3D12Device`. It can be a `static`, and be shared between threads, cores and interrupt handlers.
///
/// What it makes borrows it, hence the `&'d Device<'d>` of its methods.
pub struct Device<'d> {
    pub(crate) arena: Arena<'d>,
    options: Options<'d>,
    has_observer: bool,
    claims: Claims<'d>,
    scheduler: Scheduler<'d>,
    maps: MapTotal,
    serials: AtomicUsize,
}

impl<'d> Device<'d> {
    const_fn! {
        /// A device that keeps its records in `storage`. Heaps are carved from the regions that
        /// are added to it or, if there are none, come from [`Platform::acquire`].
        ///
        /// # Panics
        /// If the debug layer is asked for, but was not compiled.
        pub fn new(platform: &'d dyn Platform, storage: &'d dyn Storage, options: Options<'d>) -> Self {
            assert!(cfg!(feature = "debug") || options.debug.is_none(), "enable the feature `debug`");
            Self {
                arena: Arena::new(platform, storage),
                options,
                has_observer: options.observer.is_some() || options.debug.is_some(),
                claims: Claims::new(),
                scheduler: Scheduler::new(),
                maps: MapTotal::new(),
                serials: AtomicUsize::new(1),
            }
        }
    }

    /// The options that it was made with.
    pub fn options(&self) -> &Options<'d> {
        &self.options
    }

    /// Lends the device memory for heaps. `desc` says what the memory really is, and can be just a
    /// [`CpuPage`](crate::platform::CpuPage).
    ///
    /// A heap goes to a region of its own kind if one has room, and otherwise to any that the CPU
    /// can reach. Only whole cache lines of `memory` are used.
    pub fn add_region(
        &'d self,
        memory: &'d mut [u8],
        desc: impl Into<RegionDesc>,
    ) -> Result<RegionId> {
        // SAFETY: the memory is borrowed exclusively for as long as the device is.
        unsafe { self.add_raw_region(BytesMut::from(memory).0, desc) }
    }

    /// As [`add_region`](Self::add_region), for memory that start-up code has not zeroed.
    pub fn add_uninit_region(
        &'d self,
        memory: &'d mut [MaybeUninit<u8>],
        desc: impl Into<RegionDesc>,
    ) -> Result<RegionId> {
        let len = memory.len();
        // SAFETY: as in `add_region`.
        unsafe { self.add_raw_region(Span::new(NonNull::from(memory).cast(), len), desc) }
    }

    /// As [`add_region`](Self::add_region), for memory that is known by its address.
    ///
    /// # Safety
    /// The memory is readable and writable. Whatever else uses it does not race with the device.
    /// It need not be initialised, as each heap is zeroed when it is made.
    pub unsafe fn add_raw_region(
        &'d self,
        memory: Span<'d>,
        desc: impl Into<RegionDesc>,
    ) -> Result<RegionId> {
        // SAFETY: the caller's promise.
        unsafe { self.arena.add_region(memory, desc.into()) }
    }

    /// `CreateHeap`. The heap reads as zero.
    pub fn create_heap(&'d self, size: u64, desc: impl Into<HeapDesc>) -> Result<Heap<'d>> {
        let desc = desc.into();
        self.observe(
            || Call::CreateHeap { size, desc, over: None },
            || {
                self.check_heap(size, &desc, false)?;
                Heap::allocate(&self.arena, size, desc, false, self.heap_watcher())
            },
        )
    }

    /// A heap over memory that the caller already has, and which keeps its bytes. It counts as
    /// cached unless [`HeapDesc::adopted_as`] says otherwise. On a platform that is not coherent,
    /// it must be whole cache lines.
    pub fn create_heap_over(
        &'d self,
        memory: &'d mut [u8],
        desc: impl Into<HeapDesc>,
    ) -> Result<Heap<'d>> {
        // SAFETY: the memory is borrowed exclusively for as long as the device is.
        unsafe { self.create_raw_heap(BytesMut::from(memory).0, desc, None) }
    }

    /// As [`create_heap_over`](Self::create_heap_over), for memory that is known by its address.
    ///
    /// # Safety
    /// The memory is initialised, readable and writable until the heap is gone, and whatever else
    /// uses it does not race with the device. If this succeeds, `on_release` is called then.
    pub unsafe fn create_raw_heap(
        &'d self,
        memory: Span<'d>,
        desc: impl Into<HeapDesc>,
        on_release: Option<OnRelease>,
    ) -> Result<Heap<'d>> {
        let (size, desc) = (memory.len() as u64, desc.into());
        self.observe(
            || Call::CreateHeap { size, desc, over: Some(memory) },
            || {
                self.check_heap(size, &desc, true)?;
                Heap::adopt(&self.arena, memory, desc, on_release, self.heap_watcher())
            },
        )
    }

    /// `CreateCommittedResource`: a resource on a heap of its own, which takes only the bytes
    /// that the resource stores, rounded up to a cache line. It is aligned to a line, or to what
    /// either description asks for.
    #[inline(always)]
    pub fn create_committed_resource(
        &'d self,
        desc: &ResourceDesc,
        heap: impl Into<HeapDesc>,
    ) -> Result<Resource<'d>> {
        let (class, heap) = (Class::of(desc), heap.into());
        self.observe(
            || Call::CreateCommittedResource { desc, heap },
            || self.commit(class, desc, heap),
        )
    }

    /// `CreatePlacedResource`: a resource over a range of a heap. Ranges may overlap.
    #[inline(always)]
    pub fn create_placed_resource(
        &'d self,
        heap: &Heap<'d>,
        offset: u64,
        desc: &ResourceDesc,
    ) -> Result<Resource<'d>> {
        let class = Class::of(desc);
        self.check_owns(&heap.0)?;
        self.observe(
            || Call::CreatePlacedResource { heap, offset, desc },
            || self.place(class, desc, heap, offset),
        )
    }

    /// `CreateReservedResource`: addresses only, with every tile unmapped. Its cost does not
    /// depend on its size.
    #[inline(always)]
    pub fn create_reserved_resource(&'d self, desc: &ResourceDesc) -> Result<Resource<'d>> {
        let class = Class::of(desc);
        self.observe(|| Call::CreateReservedResource { desc }, || self.reserve(class, desc))
    }

    /// The live heaps, those of committed resources included.
    pub fn heaps(&'d self) -> impl Iterator<Item = Heap<'d>> {
        self.arena.pools.all().map(Heap)
    }

    /// The live heap with this id.
    pub fn heap(&'d self, id: HeapId) -> Option<Heap<'d>> {
        self.arena.pools.find(id.0).map(Heap)
    }

    /// The live resources.
    pub fn resources(&'d self) -> impl Iterator<Item = Resource<'d>> {
        self.arena.pools.all().map(Resource)
    }

    /// The live resource with this id.
    pub fn resource(&'d self, id: ResourceId) -> Option<Resource<'d>> {
        self.arena.pools.find(id.0).map(Resource)
    }

    #[inline]
    pub(crate) fn platform(&self) -> &'d dyn Platform {
        self.arena.platform()
    }

    /// A new number for an observer to know a list or a mapping by, or 0 if there is none.
    #[inline(always)]
    fn serial(&self) -> u64 {
        if self.is_observed() { self.serials.fetch_add(1, Ordering::Relaxed) as u64 } else { 0 }
    }

    #[inline(always)]
    fn heap_watcher(&'d self) -> Option<&'d dyn HeapWatcher<'d>> {
        if self.is_observed() { Some(self) } else { None }
    }

    fn check_heap(&self, size: u64, desc: &HeapDesc, is_over_callers_memory: bool) -> Result {
        Rule::DisplayHeap.broken_if(desc.flags.contains(HeapFlags::ALLOW_DISPLAY))?;
        desc.check(size, is_over_callers_memory, &self.options.capabilities)
    }

    fn commit(
        &'d self,
        class: &'static Class,
        desc: &ResourceDesc,
        mut heap: HeapDesc,
    ) -> Result<Resource<'d>> {
        let mut room = MaybeUninit::uninit();
        let layout = (class.layout)(&self.options, desc, false, &mut room)?;
        heap.check(layout.stored_bytes(), false, &self.options.capabilities)?;
        heap.check_holds(layout)?;
        heap.alignment = heap.alignment.max(desc.alignment);
        let heap =
            Heap::allocate(&self.arena, layout.stored_bytes(), heap, true, self.heap_watcher())?;
        Resource::on_heap(self, class, layout, ResourceKind::Committed, heap, 0)
    }

    fn place(
        &'d self,
        class: &'static Class,
        desc: &ResourceDesc,
        heap: &Heap<'d>,
        offset: u64,
    ) -> Result<Resource<'d>> {
        let mut room = MaybeUninit::uninit();
        let layout = (class.layout)(&self.options, desc, false, &mut room)?;
        heap.desc().check_holds(layout)?;
        let alignment = layout.desc().alignment;
        // Every heap of Direct3D's has 64 KB, so one with less is not refused what that would hold.
        if u64::from(alignment) > TILE_SIZE {
            Quantity::HeapAlignment.at_least(heap.desc().alignment, alignment.into())?;
        }
        Quantity::HeapOffset.aligned(offset, alignment)?;
        Quantity::HeapEnd.at_most(offset.saturating_add(layout.stored_bytes()), heap.size())?;
        Resource::on_heap(self, class, layout, ResourceKind::Placed, heap.clone(), offset)
    }

    fn reserve(&'d self, class: &Class, desc: &ResourceDesc) -> Result<Resource<'d>> {
        Resource::reserved(
            self,
            class,
            (class.layout)(&self.options, desc, true, &mut MaybeUninit::uninit())?,
        )
    }

    #[inline]
    fn check_owns<T: Record>(&self, record: &Shared<'d, T>) -> Result {
        Rule::ForeignObject.broken_if(!core::ptr::eq(record.pools(), &self.arena.pools))
    }
}

impl core::fmt::Debug for Device<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Device").field("options", &self.options).finish_non_exhaustive()
    }
}
