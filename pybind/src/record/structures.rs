//! tilemem's values, as a recording spells Direct3D's structures.

use std::io::Result;

use tilemem::platform::CpuPage;
use tilemem::{
    Dimension, Error, Footprint, GpuAddress, HeapDesc, HeapFlags, HeapId, HeapType, MemoryPool,
    Pattern, ResourceDesc, ResourceFlags, Span, TILE_SIZE, TexelBox, TextureLayout, TileCoordinate,
    TileCopyFlags, TileMappingFlags, TileRangeKind, TileRegionSize, TileUpdate,
};

use super::{Json, Line, Object, keys};
use crate::convert::ByteRange;
use crate::debug::Labelled;
use crate::device::{CommandList, Fence, Heap, Queue, Resource};

/// Implements [`Json`] for each type, with a function of the value and the line.
macro_rules! json {
    ($($type:ty => |$value:pat_param, $line:ident| $body:expr;)*) => {$(
        impl Json for $type {
            fn write(&self, $line: &mut Line) -> Result<()> {
                let $value = self;
                $body
            }
        }
    )*};
}

/// Implements [`Json`] for an enum, with the name of each member.
macro_rules! names {
    ($($type:ident: $($member:pat => $name:literal),+;)*) => {
        json!($($type => |value, line| match value { $($member => $name),+ }.write(line);)*);
    };
}

names! {
    Dimension:
        Self::Buffer => "BUFFER", Self::Texture1D => "TEXTURE1D",
        Self::Texture2D => "TEXTURE2D", Self::Texture3D => "TEXTURE3D";
    TextureLayout:
        Self::Unknown => "UNKNOWN", Self::RowMajor => "ROW_MAJOR",
        Self::UndefinedSwizzle64Kb => "UNDEFINED_SWIZZLE_64KB",
        Self::StandardSwizzle64Kb => "STANDARD_SWIZZLE_64KB";
    HeapType:
        Self::Default => "DEFAULT", Self::Upload => "UPLOAD", Self::Readback => "READBACK",
        Self::GpuUpload => "GPU_UPLOAD", Self::Custom(..) => "CUSTOM";
    CpuPage:
        Self::NotAvailable => "NOT_AVAILABLE", Self::WriteCombine => "WRITE_COMBINE",
        Self::WriteBack => "WRITE_BACK";
    MemoryPool: Self::L0 => "L0", Self::L1 => "L1";
    TileRangeKind:
        Self::From(_) => "NONE", Self::Reuse(_) => "REUSE_SINGLE_TILE",
        Self::Null => "NULL", Self::Skip => "SKIP";
}

json! {
    HeapFlags => |flags, line| line.list(flags.iter_names().map(|flag| flag.0));
    ResourceFlags => |flags, line| line.list(flags.iter_names().map(|flag| flag.0));
    TileCopyFlags => |flags, line| line.list(flags.iter_names().map(|flag| flag.0));
    TileMappingFlags => |flags, line| line.list(flags.iter_names().map(|flag| flag.0));

    Labelled => |object, line| {
        line.objects.push(*object);
        object.to_string().write(line)
    };
    tilemem::Heap<'_> => |heap, line| Labelled::Heap(heap.id()).write(line);
    tilemem::Resource<'_> => |resource, line| Labelled::Resource(resource.id()).write(line);
    Heap => |heap, line| line.name(&heap.context, &heap.heap);
    Resource => |resource, line| line.name(&resource.context, &resource.resource);
    CommandList => |list, line| line.name(&list.context, &list.name);
    Fence => |fence, line| line.name(&fence.context, &fence.name);
    Queue => |queue, line| match queue.queue == queue.context.queue {
        true => Queue::FIRST.write(line),
        false => queue.name.write(line),
    };

    Error => |error, line| match error.hresult() {
        Error::E_INVALIDARG => "E_INVALIDARG",
        Error::E_OUTOFMEMORY => "E_OUTOFMEMORY",
        0x887A_0001 => "DXGI_ERROR_INVALID_CALL",
        _ => "E_FAIL",
    }.write(line);

    Pattern => |pattern, line| Object(keys!(
        bits: pattern.to_string(),
        element_bytes: pattern.element_bytes(),
        tile: &pattern.tile()[..],
    )).write(line);

    ResourceDesc => |desc, line| Object(keys!(
        Dimension: desc.dimension,
        Format: format!("{:?}", desc.format),
        Width: desc.width,
        Height: desc.height,
        DepthOrArraySize: desc.depth_or_array_size,
        MipLevels: desc.mip_levels,
        SampleCount: desc.sample_count,
        Alignment: desc.alignment,
        Layout: desc.layout,
        Flags: desc.flags,
    )).write(line);

    // Its keys go beside those of its op, as do those of an update.
    HeapDesc => |desc, line| {
        desc.heap_type.write(line)?;
        if let HeapType::Custom(page, pool) = desc.heap_type {
            line.more(keys!(CPUPageProperty: page, MemoryPoolPreference: pool))?;
        }
        line.more(keys!(HeapFlags: desc.flags, Alignment: desc.alignment))
    };
    TileUpdate<'_, '_> => |TileUpdate { regions, ranges, flags, .. }, line| {
        regions.map_or(1, <[_]>::len).write(line)?;
        let offset = |kind| match kind {
            TileRangeKind::From(offset) | TileRangeKind::Reuse(offset) => offset,
            TileRangeKind::Null | TileRangeKind::Skip => 0,
        };
        let counted = ranges.filter(|ranges| !matches!(ranges, [only] if only.count.is_none()));
        line.more(keys!(
            pResourceRegionStartCoordinates: Each(*regions, |region| region.start),
            pResourceRegionSizes: Each(*regions, |region| region.size),
            NumRanges: ranges.map(<[_]>::len),
            pRangeFlags: Each(*ranges, |range| range.kind),
            pHeapRangeStartOffsets: Each(*ranges, |range| offset(range.kind)),
            pRangeTileCounts: Each(counted, |range| range.count.unwrap_or(1)),
            Flags: flags,
        ))
    };

    TileCoordinate => |at, line| {
        Object(keys!(X: at.x, Y: at.y, Z: at.z, Subresource: at.subresource)).write(line)
    };
    TileRegionSize => |size, line| match *size {
        Self::Run(count) => Object(keys!(NumTiles: count, UseBox: false)).write(line),
        Self::Box([width, height, depth]) => Object(keys!(
            NumTiles: (u64::from(width) * u64::from(height)).saturating_mul(depth.into()),
            UseBox: true,
            Width: width,
            Height: height,
            Depth: depth,
        )).write(line),
    };
    TexelBox => |TexelBox { start: [left, top, front], end: [right, bottom, back] }, line| {
        Object(keys!(left: left, top: top, front: front, right: right, bottom: bottom, back: back))
            .write(line)
    };
    Footprint => |Footprint { offset, format, texels: [width, height, depth], row_pitch }, line| {
        Object(keys!(
            Offset: offset,
            Format: format!("{format:?}"),
            Width: width,
            Height: height,
            Depth: depth,
            RowPitch: row_pitch,
        )).write(line)
    };
    ByteRange => |range, line| match range {
        Self::Part(begin, end) => Object(keys!(Begin: begin, End: end)).write(line),
        Self::Default | Self::All => None::<bool>.write(line),
    };

    Over<'_> => |Over(name, memory), line| {
        let misalignment = memory.addresses().start as u64 % TILE_SIZE;
        Object(keys!(id: name, size: memory.len(), misalignment: misalignment)).write(line)
    };
    Runs<'_> => |Runs(runs), line| line.list(runs.iter().map(|&run| Run(run)));
    Run => |Run((first, count, heap, start)), line| {
        let heap = Labelled::Heap(HeapId(*heap));
        Object(keys!(first: first, count: count, pHeap: heap, heap_tile: start)).write(line)
    };
    Translated => |Translated(device, GpuAddress(address)), line| {
        let before = device.resources().filter(|resource| resource.gpu_address().0 <= *address);
        let resource = before.max_by_key(|resource| resource.gpu_address().0);
        resource.write(line)?;
        line.more(keys!(offset: address - resource.map_or(0, |found| found.gpu_address().0)))
    };
}

/// The caller's memory, and where in a tile its address falls.
pub struct Over<'a>(pub &'a dyn Json, pub Span<'a>);

/// The first tile, count, heap and first heap tile of each run of mappings.
pub struct Runs<'a>(pub &'a [(u32, u32, u32, u32)]);
struct Run((u32, u32, u32, u32));

/// A GPU address, as a resource and an offset: in a replay the resource may lie elsewhere.
pub struct Translated(pub &'static tilemem::Device<'static>, pub GpuAddress);

/// One field of each item, or null.
struct Each<'a, T, F: Fn(&T) -> J, J>(Option<&'a [T]>, F);

impl<T, F: Fn(&T) -> J, J: Json> Json for Each<'_, T, F, J> {
    fn write(&self, line: &mut Line) -> Result<()> {
        match self.0 {
            Some(items) => line.list(items.iter().map(&self.1)),
            None => None::<bool>.write(line),
        }
    }
}
