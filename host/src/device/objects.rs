//! The handles, with the methods of the core's objects.

use std::ops::RangeBounds;
use std::ptr::NonNull;

use tilemem::{
    Bytes, BytesMut, Footprint, GpuAddress, HeapDesc, HeapId, NoPointer, Pitch, Readable,
    ResourceDesc, ResourceId, ResourceKind, ResourceLayout, Result, RowBytes, TexelBox, Texels,
    TileCoordinate, TileCopyFlags, TileMappingFlags, TileRange, TileRegion, TileRegionSize,
    TileUpdate, Writable, WriteOnly,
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
    kinds!(Heap Resource Queue Fence);

    /// Stands for [`tilemem::CommandList`].
    #[derive(Debug)]
    pub enum CommandList {}

    impl Kind for CommandList {
        type Core<'d> = tilemem::CommandList<'d>;
    }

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

        /// `SetName`: names it in findings.
        pub fn set_label(&self, label: Option<&str>) -> Result {
            self.device().call(|| {
                self.device().0.labels.set(Labelled::$variant(self.id()), label);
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

    /// See [`tilemem::Heap::bus_address`].
    pub fn bus_address(&self) -> Result<u64> {
        self.device().call(|| Ok(self.core().bus_address().into()))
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

    /// See [`tilemem::Resource::bus_address`].
    pub fn bus_address(&self) -> Result<u64> {
        self.device().call(|| Ok(self.core().bus_address()?.into()))
    }

    /// Its heap, and its offset there.
    pub fn placement(&self) -> Result<(Heap, u64)> {
        let (heap, offset) = self.core().placement()?;
        Ok((Handle::new(self.device(), heap.clone()), offset))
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
    forward! { Queue calls:
        fn poll() -> Result<bool>;
        fn wait_idle() -> Result;
    }
    forward! { Queue infallible_calls:
        fn is_held() -> Result<bool>;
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
    }
    forward! { Fence infallible_calls:
        fn completed_value() -> Result<u64>;
        fn signal(value: u64) -> Result;
    }
}
