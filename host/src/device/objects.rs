//! The handles, with the methods of the core's objects.

use std::ops::{Range, RangeBounds};
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{Context, Poll};
use std::time::Duration;

use tilemem::dma::Segment;
use tilemem::platform::BusAddress;
use tilemem::{
    Bytes, BytesMut, Error, Footprint, GpuAddress, HeapDesc, HeapId, HeapTile, NoPointer, Pitch,
    QueueId, Readable, ResourceDesc, ResourceId, ResourceKind, ResourceLayout, Result, RowBytes,
    Span, TexelBox, Texels, TileCoordinate, TileCopyFlags, TileMappingFlags, TileRange, TileRegion,
    TileRegionSize, TileUpdate, Writable, WriteOnly,
};

use super::{Handle, Labelled};

/// The [`Kind`](super::Kind) of each of the core's objects.
pub mod kind {
    use std::fmt::{Debug, Formatter, Result};

    use crate::device::Kind;

    macro_rules! kinds {
        ($($name:ident)*) => {$(
            #[doc = concat!("Stands for [`tilemem::", stringify!($name), "`].")]
            #[derive(Debug)]
            pub enum $name {}

            impl Kind for $name {
                type Core<'d> = tilemem::$name<'d>;

                fn describe(object: &Self::Core<'_>, f: &mut Formatter<'_>) -> Result {
                    object.fmt(f)
                }
            }
        )*};
    }
    kinds!(Heap Resource CommandList Queue Fence Event);

    /// Stands for [`tilemem::Mapping`].
    #[derive(Debug)]
    pub struct Mapping<A>(std::marker::PhantomData<A>);

    impl<A: 'static> Kind for Mapping<A> {
        type Core<'d> = tilemem::Mapping<'d, A>;

        fn describe(object: &Self::Core<'_>, f: &mut Formatter<'_>) -> Result {
            object.fmt(f)
        }
    }
}

/// `ID3D12Heap`. Clones are the same heap.
pub type Heap = Handle<kind::Heap>;
/// `ID3D12Resource`. Clones are the same resource.
pub type Resource = Handle<kind::Resource>;
/// One Map of a subresource. Dropping it is the Unmap.
pub type Mapping<A = WriteOnly> = Handle<kind::Mapping<A>>;
/// `ID3D12GraphicsCommandList`, for copies.
pub type CommandList = Handle<kind::CommandList>;
/// `ID3D12CommandQueue`. Clones are the same queue.
pub type Queue = Handle<kind::Queue>;
/// `ID3D12Fence`. Clones are the same fence.
pub type Fence = Handle<kind::Fence>;
/// Is set when its fence reaches a value. It can be waited for, or awaited.
pub type Event = Handle<kind::Event>;

/// Consecutive tiles of a resource that are mapped to consecutive tiles of a heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TileRun {
    /// The number of the first tile in the resource.
    pub first: u32,
    /// How many tiles there are.
    pub count: u32,
    /// The heap that they are mapped to.
    pub heap: HeapId,
    /// The first of them in the heap.
    pub heap_tile: u32,
}

macro_rules! shared {
    ($($type:ty),*) => {$(
        impl Clone for $type {
            fn clone(&self) -> Self {
                Self::new(self.device(), self.core().clone())
            }
        }

        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                self.core() == other.core()
            }
        }

        impl Eq for $type {}
    )*};
}
shared!(Heap, Resource, Queue, Fence);

/// Repeats methods of the core's `$type`. `properties` take no lock, and so need no gate. `calls`
/// go through it. `infallible_calls` do too, and gain a `Result` for that.
macro_rules! forward {
    ($type:ident $how:ident: $(fn $name:ident($($argument:ident: $of:ty),*) -> $result:ty;)*) => {$(
        #[doc = concat!("See [`tilemem::", stringify!($type), "::", stringify!($name), "`].")]
        #[inline]
        #[allow(clippy::needless_lifetimes, reason = "some signatures name it")]
        pub fn $name<'a>(&'a self, $($argument: $of),*) -> $result {
            forward!($how, self, self.core().$name($($argument),*))
        }
    )*};
    (properties, $this:ident, $call:expr) => { $call };
    (calls, $this:ident, $call:expr) => { $this.device().call(|| $call) };
    (infallible_calls, $this:ident, $call:expr) => { $this.device().call(|| Ok($call)) };
}

macro_rules! labelled {
    ($variant:ident) => {
        /// What [`set_label`](Self::set_label) gave it.
        pub fn label(&self) -> Result<Option<String>> {
            self.device().call(|| Ok(self.device().0.labels.get(Labelled::$variant(self.id()))))
        }

        /// `SetName`: names it in findings and recordings.
        pub fn set_label(&self, label: Option<&str>) -> Result {
            self.device().call(|| {
                self.device().0.labels.set(Labelled::$variant(self.id()), label);
                if let Some(recorder) = &self.device().0.recorder {
                    recorder.set_label(&self.id(), label);
                }
                Ok(())
            })
        }
    };
}

impl Heap {
    labelled!(Heap);
    forward! { Heap properties:
        fn id() -> HeapId;
        fn size() -> u64;
        fn tile_count() -> u32;
        fn desc() -> &'a HeapDesc;
    }

    forward! { Heap infallible_calls:
        fn bus_address() -> Result<BusAddress>;
    }
}

impl Resource {
    labelled!(Resource);
    forward! { Resource properties:
        fn id() -> ResourceId;
        fn desc() -> &'a ResourceDesc;
        fn layout() -> &'a ResourceLayout;
        fn kind() -> ResourceKind;
        fn map_count() -> u32;
        fn measure(subresource: u32, area: Option<TexelBox>) -> Result<RowBytes>;
    }
    forward! { Resource infallible_calls:
        fn gpu_address() -> Result<GpuAddress>;
    }
    forward! { Resource calls:
        fn bus_address() -> Result<BusAddress>;
        fn write_tiles(region: &TileRegion, data: impl Into<Bytes<'a>>) -> Result;
        fn read_tiles(region: &TileRegion, out: impl Into<BytesMut<'a>>) -> Result;
        fn write_bytes(offset: u64, data: impl Into<Bytes<'a>>) -> Result;
        fn read_bytes(offset: u64, out: impl Into<BytesMut<'a>>) -> Result;
        fn write(
            subresource: u32, area: Option<TexelBox>, data: impl Into<Bytes<'a>>, pitch: Pitch
        ) -> Result;
        fn read(
            subresource: u32, area: Option<TexelBox>, out: impl Into<BytesMut<'a>>, pitch: Pitch
        ) -> Result;
        fn write_to_subresource(
            subresource: u32, area: Option<TexelBox>, data: impl Into<Bytes<'a>>, pitch: Pitch
        ) -> Result;
        fn read_from_subresource(
            subresource: u32, area: Option<TexelBox>, out: impl Into<BytesMut<'a>>, pitch: Pitch
        ) -> Result;
    }

    /// See [`tilemem::Resource::segments`].
    pub fn segments(&self, range: impl RangeBounds<u64>) -> Result<Vec<Segment>> {
        self.with(|_, resource| {
            let mut segments = Vec::new();
            resource.segments(range)?.try_for_each(|segment| push(&mut segments, segment))?;
            Ok(segments)
        })
    }

    /// The mapped tiles among `tiles` of a reserved resource, in order.
    pub fn mapped_runs(&self, tiles: Range<u32>) -> Result<Vec<TileRun>> {
        self.with(|_, resource| {
            let mut runs: Vec<TileRun> = Vec::new();
            for (first, HeapTile { heap, tile: heap_tile }) in
                resource.tile_mappings()?.mapped(tiles)
            {
                let next =
                    |run: &TileRun| (run.first + run.count, run.heap, run.heap_tile + run.count);
                match runs.last_mut() {
                    Some(run) if next(run) == (first, heap, heap_tile) => run.count += 1,
                    _ => push(&mut runs, TileRun { first, count: 1, heap, heap_tile })?,
                }
            }
            Ok(runs)
        })
    }

    /// See [`tilemem::Resource::translate`].
    pub fn translate(&self, offset: u64) -> Result<Option<(Heap, u64)>> {
        self.with(|scope, it| Ok(it.translate(offset)?.map(|(heap, at)| (scope.own(heap), at))))
    }

    /// Its heap, and its offset there.
    pub fn placement(&self) -> Result<(Heap, u64)> {
        self.with(|scope, it| it.placement().map(|(heap, at)| (scope.own(heap.clone()), at)))
    }

    /// The description of its heap, unless it is reserved.
    #[inline]
    pub fn heap_desc(&self) -> Result<&HeapDesc> {
        Ok(self.core().placement()?.0.desc())
    }

    /// See [`tilemem::Resource::map`].
    #[inline]
    pub fn map(&self, subresource: u32) -> Result<Mapping> {
        self.with(|scope, resource| Ok(scope.own(resource.map(subresource)?)))
    }

    /// See [`tilemem::Resource::map_readable`].
    #[inline]
    pub fn map_readable(
        &self,
        subresource: u32,
        read_range: impl RangeBounds<u64>,
    ) -> Result<Mapping<Readable>> {
        self.with(|scope, resource| Ok(scope.own(resource.map_readable(subresource, read_range)?)))
    }

    /// See [`tilemem::Resource::map_without_pointer`].
    pub fn map_without_pointer(
        &self,
        subresource: u32,
        read_range: impl RangeBounds<u64>,
    ) -> Result<Mapping<NoPointer>> {
        self.with(|scope, it| Ok(scope.own(it.map_without_pointer(subresource, read_range)?)))
    }
}

/// `Vec::push`, which gives an error where that would abort.
fn push<T>(items: &mut Vec<T>, item: T) -> Result {
    let size = 2 * size_of_val(&items[..]) as u64;
    items.try_reserve(1).map_err(|_| Error::OutOfMemory { size, largest_free: None })?;
    items.push(item);
    Ok(())
}

#[allow(clippy::len_without_is_empty, reason = "no subresource is empty")]
impl<A: 'static> Mapping<A> {
    forward! { Mapping properties:
        fn len() -> usize;
    }
    forward! { Mapping calls:
        fn clean(range: impl RangeBounds<u64>) -> Result;
        fn invalidate(range: impl RangeBounds<u64>) -> Result;
    }

    /// The resource that is mapped.
    pub fn resource(&self) -> Resource {
        Handle::new(self.device(), self.core().resource().clone())
    }

    /// See [`tilemem::Mapping::unmap`].
    #[inline]
    pub fn unmap(self, written_range: impl RangeBounds<u64>) -> Result {
        self.consume(|mapping| mapping.unmap(written_range))
    }
}

impl<A: Writable + 'static> Mapping<A> {
    forward! { Mapping properties:
        fn as_ptr() -> NonNull<u8>;
    }
    forward! { Mapping calls:
        fn write(offset: u64, data: impl Into<Bytes<'a>>) -> Result;
    }

    /// The bytes of the subresource, without a reference to them.
    pub fn span(&self) -> Span<'_> {
        // SAFETY: they stay mapped while the mapping is borrowed.
        unsafe { Span::new(self.as_ptr(), self.len()) }
    }

    /// See [`tilemem::Mapping::view`].
    pub fn view(&self) -> Result<Self> {
        self.with(|scope, mapping| Ok(scope.own(mapping.view())))
    }
}

impl Mapping<Readable> {
    forward! { Mapping calls:
        fn read(offset: u64, out: impl Into<BytesMut<'a>>) -> Result;
    }
}

/// `D3D12_TEXTURE_COPY_LOCATION`.
#[derive(Clone, Copy, Debug)]
pub enum CopyLocation<'a> {
    /// A subresource of a texture.
    Subresource(&'a Resource, u32),
    /// An image in a buffer.
    Footprint(&'a Resource, Footprint),
}

impl<'a> CopyLocation<'a> {
    fn core(self) -> tilemem::CopyLocation<'a, 'static> {
        match self {
            Self::Subresource(of, index) => tilemem::CopyLocation::Subresource(of.core(), index),
            Self::Footprint(of, placed) => tilemem::CopyLocation::Footprint(of.core(), placed),
        }
    }
}

impl CommandList {
    forward! { CommandList properties:
        fn len() -> usize;
        fn is_empty() -> bool;
        fn bytes() -> u64;
    }

    /// See [`tilemem::CommandList::copy_tiles`].
    #[inline]
    pub fn copy_tiles(
        &mut self,
        tiled: &Resource,
        region: &TileRegion,
        buffer: &Resource,
        offset: u64,
        flags: TileCopyFlags,
    ) -> Result {
        self.call_mut(|list| list.copy_tiles(tiled.core(), region, buffer.core(), offset, flags))
    }

    /// See [`tilemem::CommandList::copy_texture_region`].
    pub fn copy_texture_region(
        &mut self,
        dst: CopyLocation,
        dst_point: impl Into<Texels>,
        src: CopyLocation,
        src_box: Option<TexelBox>,
    ) -> Result {
        self.call_mut(|list| list.copy_texture_region(dst.core(), dst_point, src.core(), src_box))
    }

    /// See [`tilemem::CommandList::copy_buffer_region`].
    pub fn copy_buffer_region(
        &mut self,
        dst: &Resource,
        dst_offset: u64,
        src: &Resource,
        src_offset: u64,
        len: u64,
    ) -> Result {
        self.call_mut(|list| {
            list.copy_buffer_region(dst.core(), dst_offset, src.core(), src_offset, len)
        })
    }

    /// See [`tilemem::CommandList::copy_resource`].
    pub fn copy_resource(&mut self, dst: &Resource, src: &Resource) -> Result {
        self.call_mut(|list| list.copy_resource(dst.core(), src.core()))
    }

    /// See [`tilemem::CommandList::close`].
    pub fn close(&mut self) -> Result {
        self.call_mut(|list| list.close())
    }

    /// See [`tilemem::CommandList::reset`].
    pub fn reset(&mut self) -> Result {
        self.call_mut(|list| list.reset())
    }
}

impl Queue {
    forward! { Queue properties:
        fn id() -> QueueId;
    }
    forward! { Queue calls:
        fn poll() -> Result<bool>;
        fn wait_idle() -> Result;
        fn wait_idle_timeout(timeout: Duration) -> Result;
    }
    forward! { Queue infallible_calls:
        fn is_held() -> Result<bool>;
        fn report_if_held() -> Result;
    }

    /// See [`tilemem::Queue::execute`].
    #[inline]
    pub fn execute(&self, list: &CommandList) -> Result {
        self.device().call(|| self.core().execute(list.core()))
    }

    /// See [`tilemem::Queue::signal`].
    pub fn signal(&self, fence: &Fence, value: u64) -> Result {
        self.device().call(|| self.core().signal(fence.core(), value))
    }

    /// See [`tilemem::Queue::wait`].
    pub fn wait(&self, fence: &Fence, value: u64) -> Result {
        self.device().call(|| self.core().wait(fence.core(), value))
    }

    /// `UpdateTileMappings`. The arguments are the fields of a [`TileUpdate`].
    pub fn update_tile_mappings(
        &self,
        resource: &Resource,
        regions: Option<&[TileRegion]>,
        heap: Option<&Heap>,
        ranges: Option<&[TileRange]>,
        flags: TileMappingFlags,
    ) -> Result {
        let update = TileUpdate { regions, heap: heap.map(Handle::core), ranges, flags };
        self.device().call(|| self.core().update_tile_mappings(resource.core(), &update))
    }

    /// See [`tilemem::Queue::map_tiles`].
    pub fn map_tiles(
        &self,
        resource: &Resource,
        tiles: &[u32],
        heap: &Heap,
        heap_tiles: &[u32],
    ) -> Result {
        self.device()
            .call(|| self.core().map_tiles(resource.core(), tiles, heap.core(), heap_tiles))
    }

    /// See [`tilemem::Queue::copy_tile_mappings`].
    pub fn copy_tile_mappings(
        &self,
        dst: &Resource,
        dst_start: TileCoordinate,
        src: &Resource,
        src_start: TileCoordinate,
        size: TileRegionSize,
        flags: TileMappingFlags,
    ) -> Result {
        self.device().call(|| {
            self.core().copy_tile_mappings(
                dst.core(),
                dst_start,
                src.core(),
                src_start,
                size,
                flags,
            )
        })
    }
}

impl Fence {
    forward! { Fence calls:
        fn wait(value: u64) -> Result;
        fn wait_timeout(value: u64, timeout: Duration) -> Result;
    }
    forward! { Fence infallible_calls:
        fn completed_value() -> Result<u64>;
        fn signal(value: u64) -> Result;
    }

    /// See [`tilemem::Fence::event`].
    pub fn event(&self, value: u64) -> Result<Event> {
        self.with(|scope, fence| Ok(scope.own(fence.event(value)?)))
    }
}

impl Event {
    /// See [`tilemem::Event::is_set`].
    pub fn is_set(&mut self) -> Result<bool> {
        self.call_mut(|event| Ok(event.is_set()))
    }

    /// See [`tilemem::Event::wait`].
    pub fn wait(&mut self, timeout: Option<Duration>) -> Result {
        self.call_mut(|event| event.wait(timeout))
    }
}

impl Future for Event {
    type Output = Result;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result> {
        self.get_mut().call_mut(|event| Ok(Pin::new(event).poll(context)))?
    }
}
