//! Between Direct3D's structures and the core's.

use std::ops::Bound;

use tilemem::{
    Dimension, Footprint, Format, HeapDesc, HeapFlags, HeapType, ResourceDesc, ResourceFlags,
    TexelBox, TextureLayout, TileCoordinate, TileRegion, TileRegionSize,
};
use tilemem_host::device::HeapProperties;

use crate::com::In;
use crate::error::{Error, Result, require};
use crate::sys::*;

/// The two qualities, -1 and -2, that ask for a standard pattern of samples.
const STANDARD_PATTERNS: u32 = u32::MAX - 1;

pub fn format(number: DXGI_FORMAT) -> Result<Format> {
    Format::from_number(number as u32).ok_or(Error::Invalid("the format is not a DXGI_FORMAT"))
}

/// One of the core's sets of flags, whose `from_bits` is given.
pub fn flags<Bits: TryFrom<u32>, F>(bits: u32, from_bits: fn(Bits) -> Option<F>) -> Result<F> {
    bits.try_into().ok().and_then(from_bits).ok_or(Error::Invalid("a flag is unknown"))
}

pub fn check_node_mask(mask: u32) -> Result {
    require(mask <= 1, "a node mask must be 0 or 1, as the device has one node")
}

macro_rules! same_fields {
    ($from:ident => $to:ident { $($rest:tt)* }) => {
        impl From<$from> for $to {
            #[rustfmt::skip]
            fn from(desc: $from) -> Self {
                let $from { Dimension, Alignment, Width, Height, DepthOrArraySize, MipLevels, Format, SampleDesc, Layout, Flags, .. } = desc;
                Self { Dimension, Alignment, Width, Height, DepthOrArraySize, MipLevels, Format, SampleDesc, Layout, Flags, $($rest)* }
            }
        }
    };
}
same_fields!(D3D12_RESOURCE_DESC => D3D12_RESOURCE_DESC1 { ..Self::default() });
same_fields!(D3D12_RESOURCE_DESC1 => D3D12_RESOURCE_DESC {});

/// `casts` are the other formats that views of the resource may have.
pub fn resource_desc(desc: &D3D12_RESOURCE_DESC1, casts: &[DXGI_FORMAT]) -> Result<ResourceDesc> {
    let dimension = match desc.Dimension {
        D3D12_RESOURCE_DIMENSION_BUFFER => Dimension::Buffer,
        D3D12_RESOURCE_DIMENSION_TEXTURE1D => Dimension::Texture1D,
        D3D12_RESOURCE_DIMENSION_TEXTURE2D => Dimension::Texture2D,
        D3D12_RESOURCE_DIMENSION_TEXTURE3D => Dimension::Texture3D,
        _ => return Err(Error::Invalid("the dimension is unknown")),
    };
    let layout = match desc.Layout {
        D3D12_TEXTURE_LAYOUT_UNKNOWN => TextureLayout::Unknown,
        D3D12_TEXTURE_LAYOUT_ROW_MAJOR => TextureLayout::RowMajor,
        D3D12_TEXTURE_LAYOUT_64KB_UNDEFINED_SWIZZLE => TextureLayout::UndefinedSwizzle64Kb,
        D3D12_TEXTURE_LAYOUT_64KB_STANDARD_SWIZZLE => TextureLayout::StandardSwizzle64Kb,
        _ => return Err(Error::Invalid("the layout is unknown")),
    };
    let DXGI_SAMPLE_DESC { Count, Quality } = desc.SampleDesc;
    require(Quality == 0 || Count > 1 && Quality >= STANDARD_PATTERNS, "the quality must be 0")?;

    let (own, mut flags) = (format(desc.Format)?, flags(desc.Flags, ResourceFlags::from_bits)?);
    for &cast in casts {
        let cast = format(cast)?;
        let fits = cast.family() == own.family()
            || own.bytes_per_block().is_some_and(|bytes| cast.bytes_per_block() == Some(bytes));
        require(fits, "a castable format needs elements of the same size")?;
        // Shaders write a BC texture through such a format, and not through its own.
        if own.is_compressed() && !cast.is_compressed() {
            flags.remove(ResourceFlags::ALLOW_UNORDERED_ACCESS);
        }
    }
    Ok(ResourceDesc {
        dimension,
        format: own,
        width: desc.Width,
        height: desc.Height,
        depth_or_array_size: desc.DepthOrArraySize.into(),
        mip_levels: desc.MipLevels.into(),
        sample_count: Count,
        alignment: desc.Alignment.try_into().unwrap_or(u32::MAX),
        layout: Some(layout),
        flags: Some(flags),
    })
}

pub fn heap_type(properties: &D3D12_HEAP_PROPERTIES) -> Result<HeapType> {
    check_node_mask(properties.CreationNodeMask | properties.VisibleNodeMask)?;
    Ok(HeapType::try_from(HeapProperties {
        heap_type: properties.Type as u32,
        cpu_page_property: properties.CPUPageProperty as u32,
        memory_pool: properties.MemoryPoolPreference as u32,
    })?)
}

pub fn heap_desc(
    properties: &D3D12_HEAP_PROPERTIES,
    bits: D3D12_HEAP_FLAGS,
    alignment: u64,
) -> Result<HeapDesc> {
    let (flags, alignment) = (flags(bits, HeapFlags::from_bits)?, alignment as u32);
    Ok(HeapDesc { flags, alignment, ..heap_type(properties)?.into() })
}

pub fn heap_properties(heap_type: HeapType) -> D3D12_HEAP_PROPERTIES {
    let properties = HeapProperties::from(heap_type);
    D3D12_HEAP_PROPERTIES {
        Type: properties.heap_type as _,
        CPUPageProperty: properties.cpu_page_property as _,
        MemoryPoolPreference: properties.memory_pool as _,
        CreationNodeMask: 1,
        VisibleNodeMask: 1,
    }
}

/// A null range is everything.
#[inline]
pub fn byte_range(range: In<D3D12_RANGE>) -> (Bound<u64>, Bound<u64>) {
    match range.optional() {
        Some(range) => (Bound::Included(range.Begin as u64), Bound::Excluded(range.End as u64)),
        None => (Bound::Unbounded, Bound::Unbounded),
    }
}

pub fn texel_box(area: In<D3D12_BOX>) -> Option<TexelBox> {
    area.optional().map(|area| TexelBox {
        start: [area.left, area.top, area.front],
        end: [area.right, area.bottom, area.back],
    })
}

pub fn tile_coordinate(at: &D3D12_TILED_RESOURCE_COORDINATE) -> TileCoordinate {
    TileCoordinate { x: at.X, y: at.Y, z: at.Z, subresource: at.Subresource }
}

#[inline]
pub fn tile_region(start: TileCoordinate, size: &D3D12_TILE_REGION_SIZE) -> Result<TileRegion> {
    let region = TileRegion {
        start,
        size: match size.UseBox {
            0 => TileRegionSize::Run(size.NumTiles),
            _ => TileRegionSize::Box([size.Width, size.Height.into(), size.Depth.into()]),
        },
    };
    let agree = region.tile_count() == u64::from(size.NumTiles);
    require(agree, "NumTiles must be the box's width times its height and depth").map(|()| region)
}

pub fn footprint(placed: &D3D12_PLACED_SUBRESOURCE_FOOTPRINT) -> Result<Footprint> {
    let D3D12_SUBRESOURCE_FOOTPRINT { Format, Width, Height, Depth, RowPitch } = placed.Footprint;
    let (offset, texels) = (placed.Offset, [Width, Height, Depth]);
    Ok(Footprint { offset, format: format(Format)?, texels, row_pitch: RowPitch })
}

pub fn placed_footprint(footprint: Footprint) -> D3D12_PLACED_SUBRESOURCE_FOOTPRINT {
    let Footprint { offset, format, texels: [Width, Height, Depth], row_pitch: RowPitch } =
        footprint;
    let Footprint =
        D3D12_SUBRESOURCE_FOOTPRINT { Format: format as _, Width, Height, Depth, RowPitch };
    D3D12_PLACED_SUBRESOURCE_FOOTPRINT { Offset: offset, Footprint }
}
