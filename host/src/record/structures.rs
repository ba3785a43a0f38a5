//! Direct3D's structures as a recording spells them, to and from the core's values.
#![allow(non_snake_case, non_camel_case_types, clippy::upper_case_acronyms)]

use std::collections::HashMap;
use std::ops::{Bound, Range};
use std::sync::LazyLock;

use bitflags::Flags;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use tilemem::platform::CpuPage;
use tilemem::{
    Dimension, Error, Footprint, Format, HeapType, ResourceDesc, ResourceFlags, Span, TexelBox,
    TextureLayout, TileCoordinate, TileRange, TileRangeKind, TileRegion, TileRegionSize,
};

use super::op::{Name, TileUpdate};
use super::recording::{Fault, required};
use crate::device::HeapProperties;

/// For a key that means one thing when it is missing, and another when it is null.
pub fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    value: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(value).map(Some)
}

/// True or false, which C also writes as 1 and 0.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Bool(pub bool);

impl TryFrom<Value> for Bool {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let number = value.as_u64().filter(|&number| number < 2).map(|number| number == 1);
        value.as_bool().or(number).map(Self).ok_or("must be true or false")
    }
}

/// Flags, as a list of their names.
#[derive(Clone, Copy, Debug, Default)]
pub struct FlagNames<F>(pub F);

impl<F: Flags> Serialize for FlagNames<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter_names().map(|flag| flag.0))
    }
}

impl<'de, F: Flags> Deserialize<'de> for FlagNames<F> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let names = Option::<Vec<String>>::deserialize(deserializer)?.unwrap_or_default();
        names.iter().try_fold(Self(F::empty()), |flags, name| match name.as_str() {
            "NONE" | "ALLOW_ALL_BUFFERS_AND_TEXTURES" => Ok(flags),
            _ => F::from_name(name).map(|flag| Self(flags.0.union(flag))).ok_or_else(|| {
                D::Error::custom(format!("has '{name:.40}', which is no known flag"))
            }),
        })
    }
}

#[derive(Clone, Copy, Debug)]
struct FormatName(Format);

impl Serialize for FormatName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:?}", self.0))
    }
}

impl<'de> Deserialize<'de> for FormatName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        static BY_NAME: LazyLock<HashMap<String, Format>> =
            LazyLock::new(|| Format::ALL.iter().map(|&it| (format!("{it:?}"), it)).collect());
        let name = String::deserialize(deserializer)?;
        let unknown = || D::Error::custom(format!("has '{name:.40}', which is no known format"));
        BY_NAME.get(&name).copied().map(Self).ok_or_else(unknown)
    }
}

/// An enum of Direct3D's names, in the order of its numbers from `$first`.
macro_rules! numbered {
    ($($type:ident from $first:literal: $default:ident $($name:ident)*;)*) => {$(
        #[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
        pub enum $type {
            #[default]
            $default = $first,
            $($name,)*
        }

        impl $type {
            pub fn from_number(number: u32) -> Self {
                [$(Self::$name),*].into_iter().find(|&name| name as u32 == number).unwrap_or_default()
            }
        }
    )*};
}

numbered! {
    HeapTypeName from 1: DEFAULT UPLOAD READBACK CUSTOM GPU_UPLOAD;
    PageName from 0: UNKNOWN NOT_AVAILABLE WRITE_COMBINE WRITE_BACK;
    MemoryPoolName from 0: UNKNOWN L0 L1;
    DimensionName from 1: BUFFER TEXTURE1D TEXTURE2D TEXTURE3D;
    LayoutName from 0: UNKNOWN ROW_MAJOR UNDEFINED_SWIZZLE_64KB STANDARD_SWIZZLE_64KB;
}

impl PageName {
    pub fn page(self) -> Option<CpuPage> {
        let pages = [CpuPage::NotAvailable, CpuPage::WriteCombine, CpuPage::WriteBack];
        pages.into_iter().find(|&page| page as u32 == self as u32)
    }
}

/// `D3D12_HEAP_PROPERTIES`, whose keys stand in the op itself.
pub struct HeapNames(pub HeapTypeName, pub PageName, pub MemoryPoolName);

impl HeapNames {
    pub fn of(heap_type: HeapType) -> Self {
        let HeapProperties { heap_type, cpu_page_property, memory_pool } = heap_type.into();
        Self(
            HeapTypeName::from_number(heap_type),
            PageName::from_number(cpu_page_property),
            MemoryPoolName::from_number(memory_pool),
        )
    }

    pub fn heap_type(self) -> tilemem::Result<HeapType> {
        let (heap_type, cpu_page_property) = (self.0 as u32, self.1 as u32);
        HeapProperties { heap_type, cpu_page_property, memory_pool: self.2 as u32 }.try_into()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum HResult {
    #[default]
    S_OK,
    E_FAIL,
    E_INVALIDARG,
    E_OUTOFMEMORY,
    DXGI_ERROR_INVALID_CALL,
}

impl From<Error> for HResult {
    fn from(error: Error) -> Self {
        match error.hresult() {
            Error::E_INVALIDARG => Self::E_INVALIDARG,
            Error::E_OUTOFMEMORY => Self::E_OUTOFMEMORY,
            Error::DXGI_ERROR_INVALID_CALL => Self::DXGI_ERROR_INVALID_CALL,
            _ => Self::E_FAIL,
        }
    }
}

/// `D3D12_RESOURCE_DESC`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Desc {
    Width: u64,
    Height: u32,
    DepthOrArraySize: u32,
    MipLevels: u32,
    SampleCount: u32,
    Dimension: DimensionName,
    Format: FormatName,
    #[serde(default)]
    Alignment: u32,
    Layout: Option<LayoutName>,
    Flags: Option<FlagNames<ResourceFlags>>,
}

impl From<&ResourceDesc> for Desc {
    fn from(desc: &ResourceDesc) -> Self {
        Self {
            Width: desc.width,
            Height: desc.height,
            DepthOrArraySize: desc.depth_or_array_size,
            MipLevels: desc.mip_levels,
            SampleCount: desc.sample_count,
            Dimension: DimensionName::from_number(desc.dimension as u32),
            Format: FormatName(desc.format),
            Alignment: desc.alignment,
            Layout: desc.layout.map(|layout| LayoutName::from_number(layout as u32)),
            Flags: desc.flags.map(FlagNames),
        }
    }
}

impl From<&Desc> for ResourceDesc {
    fn from(desc: &Desc) -> Self {
        Self {
            dimension: match desc.Dimension {
                DimensionName::BUFFER => Dimension::Buffer,
                DimensionName::TEXTURE1D => Dimension::Texture1D,
                DimensionName::TEXTURE2D => Dimension::Texture2D,
                DimensionName::TEXTURE3D => Dimension::Texture3D,
            },
            format: desc.Format.0,
            width: desc.Width,
            height: desc.Height,
            depth_or_array_size: desc.DepthOrArraySize,
            mip_levels: desc.MipLevels,
            sample_count: desc.SampleCount,
            alignment: desc.Alignment,
            layout: desc.Layout.map(|layout| match layout {
                LayoutName::UNKNOWN => TextureLayout::Unknown,
                LayoutName::ROW_MAJOR => TextureLayout::RowMajor,
                LayoutName::UNDEFINED_SWIZZLE_64KB => TextureLayout::UndefinedSwizzle64Kb,
                LayoutName::STANDARD_SWIZZLE_64KB => TextureLayout::StandardSwizzle64Kb,
            }),
            flags: desc.Flags.map(|flags| flags.0),
        }
    }
}

/// `D3D12_TILED_RESOURCE_COORDINATE`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Coordinate {
    X: u32,
    Y: u32,
    Z: u32,
    Subresource: u32,
}

impl From<TileCoordinate> for Coordinate {
    fn from(TileCoordinate { x, y, z, subresource }: TileCoordinate) -> Self {
        Self { X: x, Y: y, Z: z, Subresource: subresource }
    }
}

impl From<Coordinate> for TileCoordinate {
    fn from(at: Coordinate) -> Self {
        Self { x: at.X, y: at.Y, z: at.Z, subresource: at.Subresource }
    }
}

/// `D3D12_TILE_REGION_SIZE`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "RegionFields", into = "RegionFields")]
pub struct RegionSize(pub TileRegionSize);

impl RegionSize {
    pub fn from(self, start: Coordinate) -> TileRegion {
        TileRegion { start: start.into(), size: self.0 }
    }

    fn tile_count(self) -> u64 {
        self.from(Coordinate::default()).tile_count()
    }
}

#[derive(Default, Serialize, Deserialize)]
struct RegionFields {
    NumTiles: u64,
    UseBox: Bool,
    #[serde(default)]
    Width: u32,
    #[serde(default)]
    Height: u32,
    #[serde(default)]
    Depth: u32,
}

impl From<RegionSize> for RegionFields {
    fn from(size: RegionSize) -> Self {
        let NumTiles = size.tile_count();
        match size.0 {
            TileRegionSize::Run(_) => Self { NumTiles, ..Self::default() },
            TileRegionSize::Box([Width, Height, Depth]) => {
                Self { NumTiles, UseBox: Bool(true), Width, Height, Depth }
            }
        }
    }
}

impl TryFrom<RegionFields> for RegionSize {
    type Error = String;

    fn try_from(fields: RegionFields) -> Result<Self, String> {
        let RegionFields { NumTiles, UseBox, Width, Height, Depth } = fields;
        let size = Self(match UseBox.0 {
            true => TileRegionSize::Box([Width, Height, Depth]),
            false => TileRegionSize::Run(NumTiles.try_into().unwrap_or(u32::MAX)),
        });
        match size.tile_count() {
            count if count == NumTiles => Ok(size),
            count => Err(format!("has {NumTiles} for 'NumTiles', but a region of {count} tiles")),
        }
    }
}

/// `D3D12_TILE_RANGE_FLAGS`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum RangeFlag {
    NONE,
    REUSE_SINGLE_TILE,
    NULL,
    SKIP,
}

impl RangeFlag {
    /// With the range's offset in the heap.
    pub fn of(kind: TileRangeKind) -> (Self, u32) {
        match kind {
            TileRangeKind::From(offset) => (Self::NONE, offset),
            TileRangeKind::Reuse(offset) => (Self::REUSE_SINGLE_TILE, offset),
            TileRangeKind::Null => (Self::NULL, 0),
            TileRangeKind::Skip => (Self::SKIP, 0),
        }
    }
}

/// Direct3D's rules for null pointers.
impl TileUpdate {
    pub fn regions(&self) -> Result<Option<Vec<TileRegion>>, Fault> {
        let count = self.NumResourceRegions;
        let starts = counted(
            "pResourceRegionStartCoordinates",
            &self.pResourceRegionStartCoordinates,
            count,
        )?;
        let sizes = counted("pResourceRegionSizes", &self.pResourceRegionSizes, count)?;
        if starts.is_none() && count != 1 {
            let problem = "must be 1 when there are no coordinates";
            return Err(Fault::key("NumResourceRegions", problem));
        }
        let region = |at: usize| {
            let size = sizes.map_or(RegionSize(TileRegionSize::Run(1)), |sizes| sizes[at]);
            size.from(starts.map_or_else(Coordinate::default, |starts| starts[at]))
        };
        Ok((starts.is_some() || sizes.is_some()).then(|| (0..count as usize).map(region).collect()))
    }

    pub fn ranges(&self) -> Result<Option<Vec<TileRange>>, Fault> {
        let Some(count) = self.NumRanges else { return Ok(None) };
        let flags = counted("pRangeFlags", &self.pRangeFlags, count)?;
        let offsets = counted("pHeapRangeStartOffsets", &self.pHeapRangeStartOffsets, count)?;
        let counts = counted("pRangeTileCounts", &self.pRangeTileCounts, count)?;
        let range = |at: u64| {
            let at = at as usize;
            let offset = || required("pHeapRangeStartOffsets", offsets).map(|offsets| offsets[at]);
            let kind = match flags.map_or(RangeFlag::NONE, |flags| flags[at]) {
                RangeFlag::NONE => TileRangeKind::From(offset()?),
                RangeFlag::REUSE_SINGLE_TILE => TileRangeKind::Reuse(offset()?),
                RangeFlag::NULL => TileRangeKind::Null,
                RangeFlag::SKIP => TileRangeKind::Skip,
            };
            Ok(TileRange { kind, count: counts.map(|counts| counts[at]) })
        };
        (0..count).map(range).collect::<Result<_, _>>().map(Some)
    }
}

fn counted<'a, T>(
    key: &str,
    items: &'a Option<Vec<T>>,
    count: u64,
) -> Result<Option<&'a [T]>, Fault> {
    match items.as_deref() {
        Some(items) if (items.len() as u64) < count => {
            Err(Fault::key(key, format!("has {} items, but {count} are needed", items.len())))
        }
        items => Ok(items),
    }
}

/// `D3D12_BOX`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Edges {
    left: u32,
    top: u32,
    front: u32,
    right: u32,
    bottom: u32,
    back: u32,
}

impl From<TexelBox> for Edges {
    fn from(area: TexelBox) -> Self {
        let ([left, top, front], [right, bottom, back]) = (area.start, area.end);
        Self { left, top, front, right, bottom, back }
    }
}

impl From<Edges> for TexelBox {
    fn from(Edges { left, top, front, right, bottom, back }: Edges) -> Self {
        Self { start: [left, top, front], end: [right, bottom, back] }
    }
}

/// `D3D12_RANGE`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ByteRange {
    Begin: u64,
    End: u64,
}

impl ByteRange {
    /// A null pointer is everything.
    pub fn bounds(range: Option<Self>) -> (Bound<u64>, Bound<u64>) {
        range.map_or((Bound::Unbounded, Bound::Unbounded), |range| {
            (Bound::Included(range.Begin), Bound::Excluded(range.End))
        })
    }
}

impl From<&Range<u64>> for ByteRange {
    fn from(range: &Range<u64>) -> Self {
        Self { Begin: range.start, End: range.end }
    }
}

/// `D3D12_TEXTURE_COPY_LOCATION`.
#[serde_with_macros::skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct Location {
    pub pResource: Name,
    pub SubresourceIndex: Option<u32>,
    pub PlacedFootprint: Option<PlacedFootprint>,
}

/// `D3D12_PLACED_SUBRESOURCE_FOOTPRINT`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PlacedFootprint {
    Offset: u64,
    Format: FormatName,
    Width: u32,
    Height: u32,
    Depth: u32,
    RowPitch: u32,
}

impl From<Footprint> for PlacedFootprint {
    fn from(Footprint { offset, format, texels, row_pitch }: Footprint) -> Self {
        let [Width, Height, Depth] = texels;
        Self {
            Offset: offset,
            Format: FormatName(format),
            Width,
            Height,
            Depth,
            RowPitch: row_pitch,
        }
    }
}

impl From<PlacedFootprint> for Footprint {
    fn from(placed: PlacedFootprint) -> Self {
        let texels = [placed.Width, placed.Height, placed.Depth];
        Self { offset: placed.Offset, format: placed.Format.0, texels, row_pitch: placed.RowPitch }
    }
}

/// The caller's memory, under a device or a heap.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LentMemory {
    pub id: Name,
    pub size: u64,
    /// Its address modulo the alignment that matters, so that a replay carves it alike.
    pub misalignment: u64,
}

impl LentMemory {
    pub fn new(id: Name, memory: Span, alignment: u64) -> Self {
        let misalignment = memory.addresses().start as u64 % alignment;
        Self { id, size: memory.len() as u64, misalignment }
    }
}

/// Consecutive tiles that are mapped to consecutive tiles of a heap.
#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    pub first: u32,
    pub count: u32,
    pub pHeap: Name,
    pub heap_tile: u32,
}
