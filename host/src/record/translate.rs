//! From what the observer hears to the ops of a recording.
#![allow(non_snake_case)]

use std::io;

use tilemem::observer::{Call, Mapped, Outcome, Portion};
use tilemem::{
    CopyLocation, FenceId, HeapId, ListId, Pitch, Queue, QueueId, Resource, ResourceId, Span,
    TILE_SIZE, TileRange,
};

use super::bytes::{Data, Shared};
use super::op::{CacheWork, CpuAccess, Name, Op, TileUpdate, Transfer};
use super::structures::{
    Bool, FlagNames, HeapNames, LentMemory, Location, PageName, RangeFlag, RegionSize,
};

/// What a recording calls an object. An id can be reused, but only after its `release`.
pub trait Named {
    fn name(&self) -> Name;

    fn some_name(&self) -> Option<Name> {
        Some(self.name())
    }
}

macro_rules! named {
    ($($type:ty: $kind:literal,)*) => {$(
        impl Named for $type {
            fn name(&self) -> Name {
                format!(concat!($kind, "{}"), self.0)
            }
        }
    )*};
}
named!(HeapId: "heap", ResourceId: "resource", ListId: "list", QueueId: "queue", FenceId: "fence",);

impl Named for Mapped<'_, '_> {
    fn name(&self) -> Name {
        format!("{}{}", if self.is_view { "view" } else { "mapping" }, self.id.0)
    }
}

/// What a recording calls the caller's memory under a heap.
pub fn memory_under(heap: HeapId) -> Name {
    format!("{}_memory", heap.name())
}

/// For the memory that a call names: its data, the result of a read, or a heap's.
pub fn shared(memory: Span<'_>) -> Shared<'_> {
    // SAFETY: the device has been given it to read, or has just filled it.
    unsafe { Shared::new(memory) }
}

/// The op of a call that is about to be made, unless it is one that a replay can do without.
pub fn op(call: &Call) -> io::Result<Option<Op>> {
    let (label, id) = (None, None);
    let queue_name = |queue: &Queue| queue.id().some_name();
    Ok(Some(match *call {
        Call::CreateHeap { size, desc, over } => {
            let HeapNames(HeapType, CPUPageProperty, MemoryPoolPreference) =
                HeapNames::of(desc.heap_type);
            Op::CreateHeap {
                SizeInBytes: Some(size),
                HeapType,
                CPUPageProperty,
                MemoryPoolPreference,
                HeapFlags: FlagNames(desc.flags),
                Alignment: desc.alignment,
                adopted_as: desc.adopted_as.map(|page| PageName::from_number(page as u32)),
                over: over.map(|memory| {
                    LentMemory::new(Name::new(), memory, TILE_SIZE.max(desc.alignment.into()))
                }),
                label,
                id,
            }
        }
        Call::CreateCommittedResource { desc, heap } => {
            let HeapNames(HeapType, CPUPageProperty, MemoryPoolPreference) =
                HeapNames::of(heap.heap_type);
            Op::CreateCommittedResource {
                pDesc: desc.into(),
                HeapType,
                CPUPageProperty,
                MemoryPoolPreference,
                HeapFlags: FlagNames(heap.flags),
                Alignment: heap.alignment,
                label,
                id,
                heap: None,
            }
        }
        Call::CreatePlacedResource { heap, offset, desc } => Op::CreatePlacedResource {
            pHeap: heap.id().name(),
            HeapOffset: offset,
            pDesc: desc.into(),
            label,
            id,
        },
        Call::CreateReservedResource { desc } => {
            Op::CreateReservedResource { pDesc: desc.into(), label, id }
        }
        Call::CreateCommandList { list } => Op::CreateCommandList { id: list.name() },
        Call::CreateQueue => Op::CreateQueue { id },
        Call::CreateFence { value } => Op::CreateFence { InitialValue: value, id },
        Call::ReleaseFence { fence } => Op::Release { id: fence.name() },
        Call::Statistics => Op::GetStatistics { used_bytes: None, heaps: None, resources: None },

        Call::CopyTiles { list, tiled, region, buffer, offset, flags } => Op::CopyTiles {
            list: list.some_name(),
            pTiledResource: tiled.id().name(),
            pTileRegionStartCoordinate: region.start.into(),
            pTileRegionSize: RegionSize(region.size),
            pBuffer: buffer.id().name(),
            BufferStartOffsetInBytes: offset,
            Flags: FlagNames(flags),
        },
        Call::CopyTextureRegion { list, dst, dst_point, src, src_box } => {
            let [DstX, DstY, DstZ] = dst_point.0;
            let (pDst, pSrc, pSrcBox) = (location(dst), location(src), src_box.map(Into::into));
            Op::CopyTextureRegion { list: list.some_name(), pDst, DstX, DstY, DstZ, pSrc, pSrcBox }
        }
        Call::CopyBufferRegion { list, dst, dst_offset, src, src_offset, len } => {
            Op::CopyBufferRegion {
                list: list.some_name(),
                pDstBuffer: dst.id().name(),
                DstOffset: dst_offset,
                pSrcBuffer: src.id().name(),
                SrcOffset: src_offset,
                NumBytes: len,
            }
        }
        Call::CopyResource { list, dst, src } => Op::CopyResource {
            list: list.some_name(),
            pDstResource: dst.id().name(),
            pSrcResource: src.id().name(),
        },
        Call::Close { list } => Op::Close { list: list.name() },
        Call::Reset { list } => Op::Reset { list: list.name() },

        Call::Execute { queue, list } => {
            Op::Execute { queue: queue_name(queue), list: list.name() }
        }
        Call::UpdateTileMappings { queue, resource, update } => {
            Op::UpdateTileMappings(tile_update(queue, resource, update))
        }
        Call::MapTiles { queue, resource, tiles, heap, heap_tiles } => Op::MapTiles {
            queue: queue_name(queue),
            pResource: resource.id().name(),
            tiles: tiles.into(),
            pHeap: heap.id().name(),
            heap_tiles: heap_tiles.into(),
        },
        Call::CopyTileMappings { queue, dst, dst_start, src, src_start, size, flags } => {
            Op::CopyTileMappings {
                queue: queue_name(queue),
                pDstResource: dst.id().name(),
                pDstRegionStartCoordinate: dst_start.into(),
                pSrcResource: src.id().name(),
                pSrcRegionStartCoordinate: src_start.into(),
                pRegionSize: RegionSize(size),
                Flags: FlagNames(flags),
            }
        }
        Call::Signal { queue, fence, value } => Op::Signal {
            queue: queue.and_then(queue_name),
            pFence: fence.id().name(),
            Value: value,
        },
        Call::Wait { queue, fence, value } => {
            Op::Wait { queue: queue.id().name(), pFence: fence.id().name(), Value: value }
        }
        Call::Poll { queue } => Op::Poll { queue: queue.and_then(queue_name), idle: None },
        Call::CompletedValue { fence } => {
            Op::GetCompletedValue { pFence: fence.id().name(), Value: None }
        }

        Call::Map { resource, subresource, ref read_range, is_range_null, has_pointer } => {
            Op::Map {
                pResource: resource.id().name(),
                Subresource: subresource,
                pReadRange: byte_range(read_range).filter(|_| !is_range_null),
                ppData: (!has_pointer).then_some(None),
                id,
            }
        }
        Call::View { mapping } => Op::View { memory: mapping.name(), id },
        Call::Clean { mapping, ref range } => Op::Clean(CacheWork {
            memory: mapping.some_name(),
            buffer: None,
            pRange: byte_range(range),
        }),
        Call::Invalidate { mapping, ref range } => Op::Invalidate(CacheWork {
            memory: mapping.some_name(),
            buffer: None,
            pRange: byte_range(range),
        }),
        Call::Unmap { mapping } => Op::Unmap {
            memory: mapping.some_name(),
            pResource: None,
            Subresource: None,
            pWrittenRange: byte_range(&(0..0)),
        },
        Call::WriteMapping { mapping, offset, data } => {
            let (memory, size, data) =
                (mapping.some_name(), data.len() as u64, Some(Data::new([shared(data)])?));
            Op::CpuWrite(CpuAccess { memory, offset, size, data, ..<_>::default() })
        }
        Call::ReadMapping { mapping, offset, out } => {
            let (memory, size) = (mapping.some_name(), out.len() as u64);
            Op::CpuRead(CpuAccess { memory, offset, size, ..<_>::default() })
        }

        Call::Write { resource, portion, data } => {
            let copy = match packed_rows(resource, portion, data) {
                Some((size, rows)) => Transfer {
                    RowPitch: None,
                    DepthPitch: None,
                    size,
                    data: Some(Data::new(rows)?),
                    ..transfer(resource, portion, data, false)?
                },
                None => transfer(resource, portion, data, true)?,
            };
            match portion {
                Portion::Bytes { .. } => Op::WriteBytes(copy),
                Portion::Tiles(_) => Op::WriteTiles(copy),
                Portion::Texels { is_strict: false, .. } => Op::Write(copy),
                Portion::Texels { is_strict: true, .. } => Op::WriteToSubresource(copy),
            }
        }
        Call::Read { resource, portion, out } => {
            let copy = transfer(resource, portion, out, leaves_bytes(resource, portion, out))?;
            match portion {
                Portion::Bytes { .. } => Op::ReadBytes(copy),
                Portion::Tiles(_) => Op::ReadTiles(copy),
                Portion::Texels { is_strict: false, .. } => Op::Read(copy),
                Portion::Texels { is_strict: true, .. } => Op::ReadFromSubresource(copy),
            }
        }
        // A GPU address means nothing in a replay, and translating one changes nothing.
        _ => return Ok(None),
    }))
}

/// Adds what a call that succeeded has made or found to its op.
pub fn add_results(op: &mut Op, call: &Call, outcome: &Outcome) {
    match (op, *outcome) {
        (Op::CreateHeap { id, over, .. }, Outcome::Heap(heap)) => {
            *id = heap.id().some_name();
            over.iter_mut().for_each(|over| over.id = memory_under(heap.id()));
        }
        (Op::CreateCommittedResource { id, heap, .. }, Outcome::Resource(resource)) => {
            *id = resource.id().some_name();
            *heap = resource.placement().ok().map(|placement| placement.0.id().name());
        }
        (
            Op::CreatePlacedResource { id, .. } | Op::CreateReservedResource { id, .. },
            Outcome::Resource(resource),
        ) => *id = resource.id().some_name(),
        (Op::CreateQueue { id }, Outcome::Queue(queue)) => *id = queue.id().some_name(),
        (Op::CreateFence { id, .. }, Outcome::Fence(fence)) => *id = fence.id().some_name(),
        (Op::Map { id, .. } | Op::View { id, .. }, Outcome::Mapping(mapping)) => {
            *id = mapping.some_name()
        }
        (Op::Poll { idle, .. }, Outcome::IsIdle(is_idle)) => *idle = Some(Bool(is_idle)),
        (Op::GetCompletedValue { Value, .. }, Outcome::Value(value)) => *Value = Some(value),
        (Op::GetStatistics { used_bytes, heaps, resources }, Outcome::Statistics(found)) => {
            *used_bytes = Some(found.used_bytes);
            (*heaps, *resources) = (Some(found.heaps.into()), Some(found.resources.into()));
        }
        (
            Op::CpuRead(CpuAccess { sha256, .. })
            | Op::ReadBytes(Transfer { sha256, .. })
            | Op::ReadTiles(Transfer { sha256, .. })
            | Op::Read(Transfer { sha256, .. })
            | Op::ReadFromSubresource(Transfer { sha256, .. }),
            Outcome::Done,
        ) if let Call::Read { out, .. } | Call::ReadMapping { out, .. } = *call => {
            *sha256 = Some(shared(out).sha256());
        }
        _ => {}
    }
}

fn byte_range(range: &std::ops::Range<u64>) -> Option<super::structures::ByteRange> {
    Some(range.into())
}

fn location(location: CopyLocation) -> Location {
    let (resource, SubresourceIndex, PlacedFootprint) = match location {
        CopyLocation::Subresource(resource, index) => (resource, Some(index), None),
        CopyLocation::Footprint(resource, placed) => (resource, None, Some(placed.into())),
    };
    Location { pResource: resource.id().name(), SubresourceIndex, PlacedFootprint }
}

fn tile_update(queue: &Queue, resource: &Resource, update: &tilemem::TileUpdate) -> TileUpdate {
    fn each<T, U>(items: Option<&[T]>, field: impl Fn(&T) -> U) -> Option<Vec<U>> {
        items.map(|items| items.iter().map(field).collect())
    }
    let &tilemem::TileUpdate { regions, heap, ranges, flags } = update;
    // With no count, the only range takes every tile, and one of several takes one tile.
    let counted = ranges.filter(|ranges| !matches!(ranges, [TileRange { count: None, .. }]));
    TileUpdate {
        queue: queue.id().some_name(),
        pResource: resource.id().name(),
        NumResourceRegions: regions.map_or(1, |regions| regions.len() as u64),
        pResourceRegionStartCoordinates: each(regions, |region| region.start.into()),
        pResourceRegionSizes: each(regions, |region| RegionSize(region.size)),
        pHeap: heap.map(|heap| heap.id().name()),
        NumRanges: ranges.map(|ranges| ranges.len() as u64),
        pRangeFlags: each(ranges, |range| RangeFlag::of(range.kind).0),
        pHeapRangeStartOffsets: each(ranges, |range| RangeFlag::of(range.kind).1),
        pRangeTileCounts: each(counted, |range| range.count.unwrap_or(1)),
        Flags: FlagNames(flags),
    }
}

fn transfer(
    resource: &Resource,
    portion: Portion,
    buffer: Span,
    has_data: bool,
) -> io::Result<Transfer> {
    let data = has_data.then(|| Data::new([shared(buffer)])).transpose()?;
    let copy = Transfer {
        pResource: resource.id().name(),
        size: buffer.len() as u64,
        data,
        ..<_>::default()
    };
    Ok(match portion {
        Portion::Bytes { offset } => Transfer { offset: Some(offset), ..copy },
        Portion::Tiles(region) => Transfer {
            pTileRegionStartCoordinate: Some(region.start.into()),
            pTileRegionSize: Some(RegionSize(region.size)),
            ..copy
        },
        Portion::Texels { subresource, area, pitch, .. } => Transfer {
            Subresource: Some(subresource),
            pBox: area.map(Into::into),
            RowPitch: pitch.row,
            DepthPitch: pitch.slice,
            ..copy
        },
    })
}

/// The rows that a valid write with a pitch takes, and their bytes in all. They may be a small box
/// of a large image, which need not be recorded whole.
fn packed_rows<'a>(
    resource: &Resource,
    portion: Portion,
    data: Span<'a>,
) -> Option<(u64, impl Iterator<Item = Shared<'a>> + use<'a>)> {
    let Portion::Texels { subresource, area, pitch, .. } = portion else { return None };
    let size = resource.measure(subresource, area).ok()?;
    let ([row_pitch, slice_pitch], needed) = pitch.measure(size).ok()?;
    let [row_bytes, rows, slices] = size.map(u64::from);
    let row =
        move |at| shared(data).part(at / rows * slice_pitch + at % rows * row_pitch, row_bytes);
    (pitch != Pitch::TIGHT && (1..=data.len() as u64).contains(&needed))
        .then(|| (size.count(), (0..rows * slices).filter_map(row)))
}

/// Whether a read will leave some of `out` as it was, which its hash then includes.
fn leaves_bytes(resource: &Resource, portion: Portion, out: Span) -> bool {
    let len = out.len() as u64;
    match portion {
        Portion::Bytes { .. } => false,
        Portion::Tiles(region) => {
            resource.layout().has_edge_tiles(&region).is_ok_and(|has_edges| {
                has_edges || len > region.tile_count().saturating_mul(TILE_SIZE)
            })
        }
        Portion::Texels { subresource, area, pitch, .. } => resource
            .measure(subresource, area)
            .is_ok_and(|size| pitch != Pitch::TIGHT || len > size.count()),
    }
}
