//! What an observer is told.

use core::ops::Range;

use crate::bytes::Span;
use crate::device::copy::Granted;
use crate::device::{
    Chain, Command, CopyLocation, Fence, FenceId, ListId, MappingId, Queue, QueueId, Resource,
    ResourceId, Statistics, TileCopyFlags, TileMappingFlags, TileUpdate,
};
use crate::error::Error;
use crate::layout::{ResourceDesc, TexelBox, TileCoordinate, TileRegion, TileRegionSize};
use crate::memory::{GpuAddress, Heap, HeapDesc, HeapId};
use crate::swizzle::Pitch;
use crate::units::Texels;

/// A call, with the arguments of the method of the same name. A blocking wait is heard as the
/// polls that it makes. Byte ranges of a mapping count from the start of its subresource.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is documented at its method")]
#[rustfmt::skip]
pub enum Call<'a, 'd> {
    /// `over` is the caller's memory, if the heap is made of that.
    CreateHeap { size: u64, desc: HeapDesc, over: Option<Span<'a>> },
    CreateCommittedResource { desc: &'a ResourceDesc, heap: HeapDesc },
    CreatePlacedResource { heap: &'a Heap<'d>, offset: u64, desc: &'a ResourceDesc },
    CreateReservedResource { desc: &'a ResourceDesc },
    CreateCommandList { list: ListId },
    CreateQueue,
    CreateFence { value: u64 },

    CopyTiles { list: ListId, tiled: &'a Resource<'d>, region: &'a TileRegion, buffer: &'a Resource<'d>, offset: u64, flags: TileCopyFlags },
    CopyTextureRegion { list: ListId, dst: CopyLocation<'a, 'd>, dst_point: Texels, src: CopyLocation<'a, 'd>, src_box: Option<TexelBox> },
    CopyBufferRegion { list: ListId, dst: &'a Resource<'d>, dst_offset: u64, src: &'a Resource<'d>, src_offset: u64, len: u64 },
    CopyResource { list: ListId, dst: &'a Resource<'d>, src: &'a Resource<'d> },
    Close { list: ListId },
    Reset { list: ListId },

    Execute { queue: &'a Queue<'d>, list: ListId },
    UpdateTileMappings { queue: &'a Queue<'d>, resource: &'a Resource<'d>, update: &'a TileUpdate<'a, 'd> },
    MapTiles { queue: &'a Queue<'d>, resource: &'a Resource<'d>, tiles: &'a [u32], heap: &'a Heap<'d>, heap_tiles: &'a [u32] },
    CopyTileMappings { queue: &'a Queue<'d>, dst: &'a Resource<'d>, dst_start: TileCoordinate, src: &'a Resource<'d>, src_start: TileCoordinate, size: TileRegionSize, flags: TileMappingFlags },
    /// With no queue, the CPU signals.
    Signal { queue: Option<&'a Queue<'d>>, fence: &'a Fence<'d>, value: u64 },
    Wait { queue: &'a Queue<'d>, fence: &'a Fence<'d>, value: u64 },
    /// With no queue, [`Device::poll`](crate::Device::poll), which reading tile mappings or an event may also do.
    Poll { queue: Option<&'a Queue<'d>> },
    CompletedValue { fence: &'a Fence<'d> },
    /// The program's last handle of the fence is dropped.
    ReleaseFence { fence: FenceId },
    Translate { address: GpuAddress },
    Statistics,

    /// A null read range, `..`, is given as all of the subresource.
    Map { resource: &'a Resource<'d>, subresource: u32, read_range: Range<u64>, is_range_null: bool, has_pointer: bool },
    /// Its outcome is the view.
    View { mapping: Mapped<'a, 'd> },
    /// An Unmap with a written range is heard as this, and then as `Unmap`.
    Clean { mapping: Mapped<'a, 'd>, range: Range<u64> },
    Invalidate { mapping: Mapped<'a, 'd>, range: Range<u64> },
    /// The bytes stay mapped until `after` has returned.
    Unmap { mapping: Mapped<'a, 'd> },
    WriteMapping { mapping: Mapped<'a, 'd>, offset: u64, data: Span<'a> },
    ReadMapping { mapping: Mapped<'a, 'd>, offset: u64, out: Span<'a> },

    /// One of the resource's `write` methods.
    Write { resource: &'a Resource<'d>, portion: Portion, data: Span<'a> },
    /// One of the resource's `read` methods. `out` may be uninitialised where the read fills it.
    Read { resource: &'a Resource<'d>, portion: Portion, out: Span<'a> },
}

/// What a copy to or from the caller's memory names in the resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are the methods' arguments")]
pub enum Portion {
    /// For `write_bytes` and `read_bytes`.
    Bytes { offset: u64 },
    /// For `write_tiles` and `read_tiles`.
    Tiles(TileRegion),
    /// For `write` and `read`, or if `is_strict`, for the two that keep Direct3D's rules.
    Texels { subresource: u32, area: Option<TexelBox>, pitch: Pitch, is_strict: bool },
}

/// A [`Mapping`](crate::Mapping), whatever its kind.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Mapped<'a, 'd> {
    /// Tells it from the other mappings of the device.
    pub id: MappingId,
    /// The resource that is mapped.
    pub resource: &'a Resource<'d>,
    /// The subresource, at the addresses that the program uses.
    pub bytes: Span<'a>,
    /// Where the subresource starts in the resource.
    pub offset: u64,
    /// Whether it came from [`Mapping::view`](crate::Mapping::view).
    pub is_view: bool,
}

/// How a call ended.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the others are what the call returns")]
pub enum Outcome<'a, 'd> {
    /// It succeeded, and returns nothing.
    Done,
    Failed(Error),
    /// A panic is unwinding through it.
    Panicked,
    Heap(&'a Heap<'d>),
    Resource(&'a Resource<'d>),
    Queue(&'a Queue<'d>),
    Fence(&'a Fence<'d>),
    Mapping(Mapped<'a, 'd>),
    Value(u64),
    IsIdle(bool),
    Translation(Option<(&'a Heap<'d>, u64)>),
    Statistics(&'a Statistics),
}

/// Something that is not a call. The id of an object that is gone may be reused afterwards.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Notice<'a, 'd> {
    /// Nothing uses the heap any more. Its memory is still there.
    HeapGone(HeapId),
    /// Nothing uses the resource any more.
    ResourceGone(ResourceId),
    /// The queue has no handle and no work left.
    QueueGone(QueueId),
    /// The command list is dropped.
    ListGone(ListId),
    /// Others may write the heap from now on, as its bus address has been handed out.
    HeapExposed(HeapId),
    /// A queue waited for `target` on a fence at `value` that nothing can signal any more, and
    /// now goes on.
    #[allow(missing_docs)]
    WaitAbandoned { target: u64, value: u64 },
    /// The device is about to read or write heap memory at these addresses of the CPU's, or the
    /// debug layer to look at it.
    Touching(Span<'a>),
    /// It has written them.
    Written(Span<'a>),
    /// A step of the device's own work, which only the debug layer can look into.
    Work(Milestone<'a, 'd>),
}

/// See [`Notice::Work`].
#[derive(Clone, Copy)]
pub struct Milestone<'a, 'd>(
    #[allow(dead_code, reason = "the debug layer is optional")] pub(crate) Stage<'a, 'd>,
);

/// Calls its argument with some ranges of tile numbers.
pub(crate) type EachTileRange<'a> = &'a dyn Fn(&mut dyn FnMut(Range<u32>));

#[derive(Clone, Copy)]
#[allow(dead_code, reason = "the debug layer is optional")]
pub(crate) enum Stage<'a, 'd> {
    /// A queue is about to take these commands.
    Submitting(&'a Chain<'d>),
    /// No wait holds the command back any more, and it has been put off.
    Released(&'a Command<'d>),
    /// The queue has come to the command, and will run it or skip it.
    Reached(&'a Command<'d>),
    /// A copy has its claim, and has passed its checks.
    CopyStarts(&'a Granted<'a, 'd>),
    CopyEnded(&'a Granted<'a, 'd>),
    /// The mappings of these tiles are to change, with the promise that no work uses them.
    RemapWithoutHazard(&'a Resource<'d>, EachTileRange<'a>),
    /// The program says that nothing will signal a fence at `value`, on which a queue waits.
    Stuck {
        target: u64,
        value: u64,
    },
    /// The program says that nothing should be alive any more.
    Shutdown,
}

impl core::fmt::Debug for Milestone<'_, '_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str("Milestone")
    }
}
