//! Why a call was refused.
//!
//! The words live in `Display` alone, so firmware that never prints an error does not link them.

use crate::swizzle::PatternError;
use crate::{Format, Table};

/// The result of a call that changes nothing when it fails.
pub type Result<T = ()> = core::result::Result<T, Error>;

/// Why a call was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message is its variant's documentation")]
// A tag of one word keeps the fields aligned, and the code that passes an error on short.
#[repr(u32)]
pub enum Error {
    #[error("{what} is {value}, but can be at most {limit}")]
    TooLarge { what: Quantity, value: u64, limit: u64 },
    #[error("{what} is {value}, but must be at least {limit}")]
    TooSmall { what: Quantity, value: u64, limit: u64 },
    #[error("{what} is {value}, but must be below {count}")]
    NoSuch { what: Quantity, value: u64, count: u64 },
    #[error("{what} is {value}, but must be a multiple of {unit}")]
    Misaligned { what: Quantity, value: u64, unit: u64 },
    #[error("{what} is {value}, but must be {expected}")]
    Mismatch { what: Quantity, value: u64, expected: u64 },
    #[error("{0}")]
    Rule(Rule),
    #[error("bad pattern: {0}")]
    Pattern(PatternError),
    #[error("{0:?} cannot be reserved or have a 64 KB layout")]
    FormatCannotBeTiled(Format),
    #[error("{src:?} cannot be copied to {dst:?}: they are not of one family, nor a BC pair")]
    IncompatibleFormats { dst: Format, src: Format },
    #[error("tile {0} is not mapped, which tier 1 does not allow")]
    UnmappedTile(u32),
    #[error("the tail of packed mips at tile {0} is only partly mapped")]
    PartlyMappedTail(u32),
    #[error("no room for a heap of {size} bytes{}", LargestFree(*.largest_free))]
    OutOfMemory { size: u64, largest_free: Option<u64> },
    #[error("the {0:?} table is full")]
    TableFull(Table),
    #[error("the platform has no CPU address range of {0} bytes left")]
    NoAddressRange(u64),
    #[error("this memory or page table is in use, and this caller cannot wait for it")]
    Busy,
    #[error("the wait ran out of time")]
    TimedOut,
    #[error("the copy engine failed with status {0:#x}")]
    TransferFailed(u32),
    #[error("the command list is closed; reset it to record again")]
    ListClosed,
    #[error("the command list is open; close or execute it before a reset")]
    ListOpen,
    #[error("a frame that uses the texture has not finished")]
    TextureInUse,
    #[error("this process was forked while another thread was in a call of the device")]
    Forked,
}

struct LargestFree(Option<u64>);

impl core::fmt::Display for LargestFree {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        self.0.map_or(Ok(()), |bytes| write!(f, "; the largest free block that suits has {bytes}"))
    }
}

impl Error {
    /// The `HRESULT` of a bad argument.
    pub const E_INVALIDARG: u32 = 0x8007_0057;
    /// The `HRESULT` of a full table or region.
    pub const E_OUTOFMEMORY: u32 = 0x8007_000E;
    /// The `HRESULT` of a command list in the wrong state.
    pub const E_FAIL: u32 = 0x8000_4005;
    /// The `HRESULT` of a command that failed as it ran.
    pub const DXGI_ERROR_INVALID_CALL: u32 = 0x887A_0001;
    /// The `HRESULT` of [`Error::Busy`].
    pub const DXGI_ERROR_WAS_STILL_DRAWING: u32 = 0x887A_000A;
    /// The `HRESULT` of [`Error::Forked`].
    pub const DXGI_ERROR_DEVICE_REMOVED: u32 = 0x887A_0005;
    /// The `HRESULT` of [`Error::TimedOut`].
    pub const DXGI_ERROR_WAIT_TIMEOUT: u32 = 0x887A_0027;

    /// Whether this is a way in which a copy fails as it runs. From a call of a queue, such an
    /// error is about earlier work, and the call itself has done its job.
    pub const fn is_late(&self) -> bool {
        matches!(self, Self::UnmappedTile(_) | Self::PartlyMappedTail(_) | Self::TransferFailed(_))
    }

    /// The code that Direct3D gives, or would give, for this.
    pub const fn hresult(&self) -> u32 {
        match self {
            Self::OutOfMemory { .. } | Self::TableFull(_) | Self::NoAddressRange(_) => {
                Self::E_OUTOFMEMORY
            }
            Self::ListClosed | Self::ListOpen | Self::TextureInUse => Self::E_FAIL,
            _ if self.is_late() => Self::DXGI_ERROR_INVALID_CALL,
            Self::TimedOut => Self::DXGI_ERROR_WAIT_TIMEOUT,
            Self::Busy => Self::DXGI_ERROR_WAS_STILL_DRAWING,
            Self::Forked => Self::DXGI_ERROR_DEVICE_REMOVED,
            _ => Self::E_INVALIDARG,
        }
    }
}

impl From<Rule> for Error {
    #[inline]
    fn from(rule: Rule) -> Self {
        Self::Rule(rule)
    }
}

impl From<PatternError> for Error {
    fn from(error: PatternError) -> Self {
        Self::Pattern(error)
    }
}

/// An enum in which each variant's text is both its documentation and what it displays.
macro_rules! worded {
    ($(#[$doc:meta])* $name:ident { $($variant:ident: $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = $text] $variant,)*
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.write_str(match self { $(Self::$variant => $text,)* })
            }
        }
    };
}

worded! {
    /// The number that an error is about.
    Quantity {
        Alignment: "alignment",
        ArraySize: "array size",
        BaseOffset: "base offset",
        BlockBytes: "the number of bytes in a block",
        BlockHeight: "the height of a block",
        BlockWidth: "the width of a block",
        BoxBack: "box back",
        BoxBottom: "box bottom",
        BoxFront: "box front",
        BoxLeft: "box left",
        BoxRight: "box right",
        BoxTop: "box top",
        BufferEnd: "buffer offset plus the bytes of the tiles",
        BufferSize: "buffer size",
        BusAddress: "bus address",
        ByteOfElement: "the byte of the element",
        CacheLine: "cache line size",
        ColumnHeight: "the height of a column",
        CopyDepth: "the copy's depth in elements",
        CopyHeight: "the copy's height in elements",
        CopyWidth: "the copy's width in elements",
        DataSize: "the size of the data in bytes",
        Depth: "depth",
        DestinationEnd: "destination offset plus size",
        DestinationX: "destination x",
        DestinationY: "destination y",
        DestinationZ: "destination z",
        FootprintDepth: "footprint depth",
        FootprintEnd: "the end of the footprint in its buffer",
        FootprintHeight: "footprint height",
        FootprintOffset: "footprint offset",
        FootprintWidth: "footprint width",
        HeapAddress: "the address of the heap's memory",
        HeapAlignment: "heap alignment",
        HeapEnd: "heap offset plus the resource's size",
        HeapOffset: "heap offset",
        HeapRangeEnd: "the end of a range, in tiles of the heap,",
        HeapSize: "heap size",
        HeapTile: "heap tile",
        HeapTileCount: "the number of heap tiles",
        GridTiles: "the number of tiles in a standard mip",
        Height: "height",
        Layer: "layer",
        LayerEnd: "the end of the range of layers",
        LentSlots: "the number of slots lent",
        LoadsPerFrame: "the number of loads per frame",
        Mip: "mip",
        MipLevels: "the number of mip levels",
        PinnedTiles: "the number of pool tiles that the tails would pin",
        Pitch: "pitch",
        Plane: "plane",
        PoolTiles: "the number of tiles in the pool",
        RangeEnd: "the end of the byte range",
        RangeTiles: "the number of tiles in the ranges",
        Region: "region",
        RegionDepth: "region depth in tiles",
        RegionHeight: "region height in tiles",
        RegionSize: "region size",
        RegionWidth: "region width in tiles",
        ResourceSize: "size in bytes",
        RowPitch: "row pitch",
        RunLength: "the number of tiles in the run",
        Sample: "sample",
        SampleCount: "sample count",
        SlicePitch: "slice pitch",
        SourceEnd: "source offset plus size",
        Subresource: "subresource",
        SubresourceCount: "the number of subresources",
        SwizzledSize: "the size of the swizzled buffer in bytes",
        TailTiles: "the number of tiles in a tail",
        Tile: "tile number",
        TileCount: "the number of tiles in the texture",
        TileX: "tile x",
        TileY: "tile y",
        TileZ: "tile z",
        UploadTiles: "the size of the upload buffer in tiles",
        Width: "width",
        X: "x",
        Y: "y",
        Z: "z",
    }
}

impl Quantity {
    #[inline]
    pub(crate) fn at_most(self, value: impl Into<u64>, limit: impl Into<u64>) -> Result {
        let (what, value, limit) = (self, value.into(), limit.into());
        if value <= limit { Ok(()) } else { Err(Error::TooLarge { what, value, limit }) }
    }

    #[inline]
    pub(crate) fn at_least(self, value: impl Into<u64>, limit: u64) -> Result {
        let (what, value) = (self, value.into());
        if value >= limit { Ok(()) } else { Err(Error::TooSmall { what, value, limit }) }
    }

    #[inline]
    pub(crate) fn within(self, value: impl Into<u64> + Copy, least: u64, most: u64) -> Result {
        self.at_least(value, least)?;
        self.at_most(value, most)
    }

    #[inline]
    pub(crate) fn below(self, value: impl Into<u64>, count: impl Into<u64>) -> Result {
        let (what, value, count) = (self, value.into(), count.into());
        if value < count { Ok(()) } else { Err(Error::NoSuch { what, value, count }) }
    }

    #[inline]
    pub(crate) fn exactly(self, value: impl Into<u64>, expected: impl Into<u64>) -> Result {
        let (what, value, expected) = (self, value.into(), expected.into());
        if value == expected { Ok(()) } else { Err(Error::Mismatch { what, value, expected }) }
    }

    /// `unit` is a power of two.
    #[inline]
    pub(crate) fn aligned(self, value: impl Into<u64>, unit: u32) -> Result {
        let (what, value, unit) = (self, value.into(), unit.into());
        if value & (unit - 1) == 0 { Ok(()) } else { Err(Error::Misaligned { what, value, unit }) }
    }

    pub(crate) fn multiple_of(self, value: impl Into<u64>, unit: u16) -> Result {
        let (what, value) = (self, value.into());
        // In digits of 16 bits, as dividing 64 bits would link a kilobyte into 32-bit firmware.
        let digits = [48, 32, 16, 0].map(|shift| u32::from((value >> shift) as u16));
        match digits.into_iter().fold(0, |rest, digit| (rest << 16 | digit) % u32::from(unit)) {
            0 => Ok(()),
            _ => Err(Error::Misaligned { what, value, unit: unit.into() }),
        }
    }
}

worded! {
    /// A rule that is not about a number.
    Rule {
        AlreadyStreamed: "the streamer already has this texture",
        ArrayWithSmallMips: "an array with mips that do not fill whole tiles needs tier 4 and the undefined swizzle",
        BoxInTail: "a region in the packed mips must be a run, not a box",
        BufferFlags: "a buffer cannot allow depth-stencil or simultaneous access",
        BufferLayout: "a buffer's layout must be row-major",
        BufferShape: "a buffer has format UNKNOWN, and height, depth, mips and samples of 1",
        CacheInUse: "the cache already belongs to a device",
        CacheLine: "a cache line is a power of two",
        CallerMemoryOverlaps: "the data lies in the memory that the copy reads or writes",
        Compressed1D: "a 1D texture cannot have a BC format",
        CopyDirection: "CopyTiles was given both direction flags",
        CopyOverlaps: "the source and destination overlap in one resource",
        CopyResourceShape: "CopyResource needs equal dimension, size, mips, layers and samples",
        CopyTilesOnPackedMips: "CopyTiles cannot reach packed mips; use a texture copy for those",
        CrossAdapterHeap: "a cross-adapter heap must also be SHARED, have no DENY flag, and not be in memory pool L1",
        CrossAdapterMismatch: "a cross-adapter resource, as a row-major texture is, needs a cross-adapter heap, which holds nothing else",
        CrossAdapterShape: "a cross-adapter resource is not reserved, and is a buffer or a 2D colour texture with one mip, layer and sample",
        CustomHeapProperties: "a custom heap needs a CPU page property and a memory pool, and no other heap takes them",
        DepthStencilFlag: "a depth-stencil texture needs a depth format, and cannot be 3D, a render target, or allow unordered or simultaneous access",
        DevicePattern: "a device's patterns need 64 KB tiles of a standard shape, all arranged alike",
        DisplayHeap: "ALLOW_DISPLAY is for a committed 2D colour texture on a default heap, with one mip and sample and at most two layers",
        FootprintFormat: "a footprint needs the format of a single plane",
        ForeignObject: "the object belongs to another device",
        FrameBuffersUnsupported: "a row-major texture must be cross-adapter, as this device has no frame buffers",
        GpuUploadUnsupported: "this device has no GPU upload heaps",
        HeapAlignment: "a heap's alignment must be a power of two",
        HeapDeniesResource: "the heap's flags deny this kind of resource",
        MapMippedVolume: "an opaque 3D texture with several mips cannot be mapped",
        MapOpaque: "a texture with an opaque layout can be mapped only without a pointer",
        MapReserved: "a reserved resource cannot be mapped, whatever backs it",
        MsaaFlags: "a multisampled texture must be a render target or depth-stencil, without simultaneous access",
        MsaaFormat: "a multisampled texture cannot have a BC, packed or video format",
        MsaaShape: "a multisampled texture must be 2D with one mip",
        NoClock: "a wait with a timeout needs a platform that tells the time",
        NoHeap: "mapping tiles needs a heap; to unmap them, give null ranges",
        NotBuffer: "this argument must be a buffer",
        NotContiguous: "a reserved resource is not contiguous on the bus; take its segments",
        NotCpuVisible: "the CPU cannot reach the resource's heap",
        NotLoading: "the tile is not being loaded: no plan listed it, or it has been reported already",
        NotReserved: "only a reserved resource has tile mappings",
        NotSmall: "the smaller alignment needs a small texture of unknown layout that is no render target",
        NotStreamed: "the texture was removed from the streamer, or never added",
        NotTexture: "this argument must be a texture",
        NotTiled: "only buffers and textures with a 64 KB layout have tiles",
        OpaqueByteRange: "a texture with an opaque layout has no byte ranges; name all of it or nothing",
        OutOfDmaReach: "the memory is in a region that DMA cannot reach",
        PlanarVideoShape: "a planar video texture must be 2D with one mip",
        ReadbackAsSource: "a buffer on a readback heap cannot be the source of a copy",
        ReservedHasNoHeap: "a reserved resource has no heap of its own",
        ReservedTextureLayout: "a reserved texture needs one of the two 64 KB layouts",
        RowMajorTexture: "a row-major texture is 2D, with one mip, layer and sample, and no depth or video format",
        SampleCount: "the sample count must be a power of two",
        SharedHeapIsVisible: "a heap that the CPU can reach cannot be shared",
        StandardSwizzleUnsupported: "this device has no standard swizzle",
        StandardSwizzleUse: "the standard swizzle excludes multisampling and depth-stencil",
        StorageInUse: "the tables are in use by another device",
        StreamerFull: "the streamer's table of textures is full",
        SubresourceAccess: "WriteToSubresource and ReadFromSubresource exclude multisampling, depth-stencil and elements that are not a power of two",
        TextureFlags: "a texture cannot be an acceleration structure, and only a depth buffer or a video reference can deny shader resources",
        TextureOnStagingHeap: "upload and readback heaps hold only buffers",
        TextureWithoutFormat: "a texture cannot have format UNKNOWN",
        TightAlignmentGiven: "with tight alignment, the alignment must be 0",
        TightAlignmentWithTiles: "tight alignment excludes the 64 KB layouts",
        Tiled1D: "a 1D texture cannot be reserved or have a 64 KB layout",
        TiledMsaaUnsupported: "this device tiles only 4 samples, of at most 8 bytes",
        TooManyRegions: "a device has at most 4 regions",
        UnknownHeapType: "the heap type is not a valid HeapType",
        UploadAsDestination: "a buffer on an upload heap cannot be the destination of a copy",
        VolumeBelowTier3: "a tiled 3D texture needs tier 3",
        WholeSubresourceOnly: "this device copies depth-stencil and multisampled textures only as whole subresources",
        WritableFormat: "a texture with a BC, packed or depth format cannot be a render target or allow unordered access",
        WritableMsaaUnsupported: "this device has no unordered access to multisampled textures",
        WritableOnStagingHeap: "a buffer on an upload or readback heap cannot be a render target or allow unordered access",
        WriteBackL1: "a write-back heap cannot be in memory pool L1",
        WriteWatchHeap: "ALLOW_WRITE_WATCH needs a heap that the CPU can reach",
    }
}

impl Rule {
    #[inline]
    pub(crate) fn broken_if(self, broken: bool) -> Result {
        if broken { Err(Error::Rule(self)) } else { Ok(()) }
    }
}
