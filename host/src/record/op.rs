//! Every op of a recording. The recorder writes these, and the player reads them.
//!
//! Fields are named as their keys, most of which are Direct3D's arguments. A pointer is read with
//! `Option::deserialize`, which makes its key required although it may be null. Results come last,
//! so that the recorder can add them to an op that it has already written.
#![allow(non_snake_case)]

use serde::{Deserialize, Serialize};
use serde_with_macros::skip_serializing_none;
use tilemem::{HeapFlags, TileCopyFlags, TileMappingFlags};

use super::bytes::{Data, HashedSpan};
use super::structures::{
    Bool, ByteRange, Coordinate, Desc, Edges, FlagNames, HeapTypeName, LentMemory, Location,
    MemoryPoolName, PageName, RangeFlag, RegionSize, Run, present,
};

/// What a recording calls an object.
pub type Name = String;

#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    CreateHeap {
        SizeInBytes: Option<u64>,
        #[serde(default)]
        HeapType: HeapTypeName,
        #[serde(default)]
        CPUPageProperty: PageName,
        #[serde(default)]
        MemoryPoolPreference: MemoryPoolName,
        #[serde(default)]
        HeapFlags: FlagNames<HeapFlags>,
        #[serde(default)]
        Alignment: u32,
        over: Option<LentMemory>,
        adopted_as: Option<PageName>,
        label: Option<String>,
        id: Option<Name>,
    },
    CreateCommittedResource {
        pDesc: Desc,
        #[serde(default)]
        HeapType: HeapTypeName,
        #[serde(default)]
        CPUPageProperty: PageName,
        #[serde(default)]
        MemoryPoolPreference: MemoryPoolName,
        #[serde(default)]
        HeapFlags: FlagNames<HeapFlags>,
        #[serde(default)]
        Alignment: u32,
        label: Option<String>,
        id: Option<Name>,
        heap: Option<Name>,
    },
    CreateBuffer {
        id: Name,
        HeapType: HeapTypeName,
        Width: u64,
        data: Option<Data>,
        seed: Option<u64>,
    },
    CreatePlacedResource {
        pHeap: Name,
        HeapOffset: u64,
        pDesc: Desc,
        label: Option<String>,
        id: Option<Name>,
    },
    CreateReservedResource {
        pDesc: Desc,
        label: Option<String>,
        id: Option<Name>,
    },
    CreateCommandList {
        id: Name,
    },
    CreateQueue {
        id: Option<Name>,
    },
    CreateFence {
        InitialValue: u64,
        id: Option<Name>,
    },
    SetLabel {
        id: Name,
        label: Option<String>,
    },
    Release {
        id: Name,
    },
    GetStatistics {
        used_bytes: Option<u64>,
        heaps: Option<u64>,
        resources: Option<u64>,
    },
    GetFindings {},

    CopyTiles {
        list: Option<Name>,
        pTiledResource: Name,
        pTileRegionStartCoordinate: Coordinate,
        pTileRegionSize: RegionSize,
        pBuffer: Name,
        BufferStartOffsetInBytes: u64,
        Flags: FlagNames<TileCopyFlags>,
    },
    CopyTextureRegion {
        list: Option<Name>,
        pDst: Location,
        DstX: u32,
        DstY: u32,
        DstZ: u32,
        pSrc: Location,
        #[serialize_always]
        #[serde(deserialize_with = "Option::deserialize")]
        pSrcBox: Option<Edges>,
    },
    CopyBufferRegion {
        list: Option<Name>,
        pDstBuffer: Name,
        DstOffset: u64,
        pSrcBuffer: Name,
        SrcOffset: u64,
        NumBytes: u64,
    },
    CopyResource {
        list: Option<Name>,
        pDstResource: Name,
        pSrcResource: Name,
    },
    Close {
        list: Name,
    },
    Reset {
        list: Name,
    },

    Execute {
        queue: Option<Name>,
        list: Name,
    },
    UpdateTileMappings(TileUpdate),
    MapTiles {
        queue: Option<Name>,
        pResource: Name,
        tiles: Vec<u32>,
        pHeap: Name,
        heap_tiles: Vec<u32>,
    },
    CopyTileMappings {
        queue: Option<Name>,
        pDstResource: Name,
        pDstRegionStartCoordinate: Coordinate,
        pSrcResource: Name,
        pSrcRegionStartCoordinate: Coordinate,
        pRegionSize: RegionSize,
        #[serde(default)]
        Flags: FlagNames<TileMappingFlags>,
    },
    Signal {
        queue: Option<Name>,
        pFence: Name,
        Value: u64,
    },
    Wait {
        queue: Name,
        pFence: Name,
        Value: u64,
    },
    Poll {
        queue: Option<Name>,
        idle: Option<Bool>,
    },
    GetCompletedValue {
        pFence: Name,
        Value: Option<u64>,
    },
    GetTileMappings {
        pResource: Name,
        first: u32,
        end: u32,
        runs: Option<Vec<Run>>,
    },
    Translate {
        #[serialize_always]
        #[serde(deserialize_with = "Option::deserialize")]
        pResource: Option<Name>,
        offset: u64,
        #[serde(default, deserialize_with = "present")]
        pHeap: Option<Option<Name>>,
        HeapOffset: Option<u64>,
    },

    Map {
        pResource: Name,
        Subresource: u32,
        #[serialize_always]
        #[serde(deserialize_with = "Option::deserialize")]
        pReadRange: Option<ByteRange>,
        #[serde(default, deserialize_with = "present")]
        ppData: Option<Option<serde_json::Value>>,
        id: Option<Name>,
    },
    Unmap {
        memory: Option<Name>,
        pResource: Option<Name>,
        Subresource: Option<u32>,
        #[serialize_always]
        #[serde(deserialize_with = "Option::deserialize")]
        pWrittenRange: Option<ByteRange>,
    },
    View {
        memory: Name,
        id: Option<Name>,
    },
    Clean(CacheWork),
    Invalidate(CacheWork),
    CpuWrite(CpuAccess),
    CpuRead(CpuAccess),
    Check {
        memory: Option<Name>,
        buffer: Option<Name>,
        spans: Vec<HashedSpan>,
    },

    WriteTiles(Transfer),
    ReadTiles(Transfer),
    WriteBytes(Transfer),
    ReadBytes(Transfer),
    Write(Transfer),
    Read(Transfer),
    WriteToSubresource(Transfer),
    ReadFromSubresource(Transfer),
}

/// `UpdateTileMappings`.
#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct TileUpdate {
    pub queue: Option<Name>,
    pub pResource: Name,
    pub NumResourceRegions: u64,
    #[serialize_always]
    #[serde(deserialize_with = "Option::deserialize")]
    pub pResourceRegionStartCoordinates: Option<Vec<Coordinate>>,
    #[serialize_always]
    #[serde(deserialize_with = "Option::deserialize")]
    pub pResourceRegionSizes: Option<Vec<RegionSize>>,
    #[serialize_always]
    #[serde(deserialize_with = "Option::deserialize")]
    pub pHeap: Option<Name>,
    #[serialize_always]
    #[serde(deserialize_with = "Option::deserialize")]
    pub NumRanges: Option<u64>,
    #[serialize_always]
    pub pRangeFlags: Option<Vec<RangeFlag>>,
    #[serialize_always]
    pub pHeapRangeStartOffsets: Option<Vec<u32>>,
    #[serialize_always]
    pub pRangeTileCounts: Option<Vec<u32>>,
    #[serde(default)]
    pub Flags: FlagNames<TileMappingFlags>,
}

/// `clean` and `invalidate`.
#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct CacheWork {
    pub memory: Option<Name>,
    pub buffer: Option<Name>,
    #[serialize_always]
    #[serde(deserialize_with = "Option::deserialize")]
    pub pRange: Option<ByteRange>,
}

/// A write or a read of mapped or lent memory.
#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CpuAccess {
    pub memory: Option<Name>,
    pub buffer: Option<Name>,
    pub offset: u64,
    pub size: u64,
    pub data: Option<Data>,
    pub seed: Option<u64>,
    pub sha256: Option<String>,
}

/// A copy between a resource and `size` bytes of the caller's. Its op says which keys it needs.
#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Transfer {
    pub pResource: Name,
    pub offset: Option<u64>,
    pub pTileRegionStartCoordinate: Option<Coordinate>,
    pub pTileRegionSize: Option<RegionSize>,
    pub Subresource: Option<u32>,
    pub pBox: Option<Edges>,
    pub RowPitch: Option<u64>,
    pub DepthPitch: Option<u64>,
    pub size: u64,
    pub data: Option<Data>,
    pub seed: Option<u64>,
    pub sha256: Option<String>,
}
