"""The compiled part of tilemem. Import its names from `tilemem`."""

# Edit the types here. `make stub` copies the docstrings from the `///` comments in pybind/src.

import sys
from collections.abc import Callable, Coroutine, Iterable, Sequence
from os import PathLike
from types import EllipsisType
from typing import IO, Any, Final, Self, TypeAlias, TypeVar, final, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from typing_extensions import Buffer

from tilemem._debug import Finding
from tilemem._enums import (
    CpuPageProperty,
    Dimension,
    Format,
    HeapFlags,
    HeapType,
    MemoryPool,
    ResourceFlags,
    ResourceKind,
    TextureLayout,
    TileCopyFlags,
    TileMappingFlags,
)
from tilemem._records import (
    AllocationInfo,
    CacheCounts,
    CopyableFootprints,
    Footprint,
    FormatInfo,
    Plan,
    Segment,
    Statistics,
    StreamerCounts,
    StreamerUpdate,
    SubresourceInfo,
    Tiling,
)
from tilemem._surfaces import Block, LayoutInfo, SurfaceSubresource

__all__ = [
    "TILE_SIZE",
    "VERSION",
    "Box",
    "CommandList",
    "Device",
    "Fence",
    "Heap",
    "Mapping",
    "Pattern",
    "Queue",
    "Residency",
    "Resource",
    "ResourceDesc",
    "SimulatedCache",
    "Streamer",
    "SurfaceLayout",
    "Texture",
    "TextureFormat",
    "TileRange",
    "TileRegion",
    "allocation_info",
    "format_info",
    "kernels",
    "layouts",
    "open_texture",
    "parse_texture",
    "replay_file",
    "save_dds",
    "swizzle",
    "tile_shape",
    "unswizzle",
    "write_file",
]

# The last two can declare the buffer protocol only from Python 3.12.
_Data: TypeAlias = Buffer | NDArray[Any] | Mapping
_Out = TypeVar("_Out", bound=_Data)
_Range: TypeAlias = tuple[int, int] | None
_Axes: TypeAlias = Sequence[int]
_Regions: TypeAlias = TileRegion | Iterable[TileRegion] | None
_Path: TypeAlias = str | PathLike[str]
_Progress: TypeAlias = Callable[[int, int], object] | None
_Source: TypeAlias = Texture | Callable[[int, tuple[int, int, int] | None], _Data]
_Location: TypeAlias = Resource | tuple[Resource, int] | tuple[Resource, Footprint]

TILE_SIZE: Final[int]
VERSION: Final[str]

@final
class ResourceDesc:
    """Describes a buffer or a texture. The description is checked when it is used.

    `mip_levels=0` is the full mip chain. `layout=None` and `flags=None` choose the usual ones for
    the kind of resource. A cube is a 2D array of six layers.
    """

    def __new__(
        cls,
        dimension: Dimension,
        format: Format,
        width: int,
        height: int = 1,
        depth_or_array_size: int = 1,
        mip_levels: int = 1,
        sample_count: int = 1,
        alignment: int = 0,
        layout: TextureLayout | None = None,
        flags: ResourceFlags | None = None,
    ) -> Self: ...
    @staticmethod
    def buffer(
        size: int,
        *,
        alignment: int = 0,
        layout: TextureLayout | None = None,
        flags: ResourceFlags | None = None,
    ) -> ResourceDesc:
        """Describes a buffer of `size` bytes."""
    @staticmethod
    def texture_1d(
        format: Format,
        width: int,
        *,
        array_size: int = 1,
        mip_levels: int = 1,
        alignment: int = 0,
        layout: TextureLayout | None = None,
        flags: ResourceFlags | None = None,
    ) -> ResourceDesc:
        """Describes a 1D texture, or an array of them. `mip_levels=0` is the full mip chain."""
    @staticmethod
    def texture_2d(
        format: Format,
        width: int,
        height: int,
        *,
        array_size: int = 1,
        mip_levels: int = 1,
        sample_count: int = 1,
        alignment: int = 0,
        layout: TextureLayout | None = None,
        flags: ResourceFlags | None = None,
    ) -> ResourceDesc:
        """Describes a 2D texture, or an array of them. `mip_levels=0` is the full mip chain."""
    @staticmethod
    def texture_3d(
        format: Format,
        width: int,
        height: int,
        depth: int,
        *,
        mip_levels: int = 1,
        alignment: int = 0,
        layout: TextureLayout | None = None,
        flags: ResourceFlags | None = None,
    ) -> ResourceDesc:
        """Describes a volume texture. `mip_levels=0` is the full mip chain."""
    dimension: Final[Dimension]
    """Whether it is a buffer, or a 1D, 2D or 3D texture."""
    format: Final[Format]
    """The format of the texels."""
    width: Final[int]
    """The width of mip 0 in texels, or the size of a buffer in bytes."""
    height: Final[int]
    """The height of mip 0 in texels."""
    depth: Final[int]
    """The depth of mip 0 in texels: 1 unless it is a volume."""
    array_size: Final[int]
    """The number of array layers: 1 for a volume."""
    depth_or_array_size: Final[int]
    """The depth of a volume, or the number of array layers of any other texture."""
    mip_levels: Final[int]
    """The number of mip levels. 0 asks for the full chain."""
    sample_count: Final[int]
    """The number of samples in a texel."""
    alignment: Final[int]
    """The placement alignment in bytes. 0 asks for the default."""
    layout: Final[TextureLayout | None]
    """How the texels are arranged in memory. None asks for the usual layout."""
    flags: Final[ResourceFlags | None]
    """The uses that the resource allows. None asks for the usual flags."""
    subresource_count: Final[int]
    """The number of subresources: mip levels times array layers times planes."""
    def subresource_index(self, mip: int = 0, layer: int = 0, plane: int = 0) -> int:
        """`D3D12CalcSubresource`: the index of a mip, layer and plane, each of which must exist."""
    def subresource_info(
        self,
        subresource: int = 0,
        *,
        mip: int | None = None,
        layer: int | None = None,
        plane: int | None = None,
    ) -> SubresourceInfo:
        """The format and size of a subresource."""
    def copyable_footprints(
        self, first: int = 0, count: int | None = None, base_offset: int = 0
    ) -> CopyableFootprints:
        """`GetCopyableFootprints`: how the subresources lie in a buffer for a copy."""
    def tiling(self, first: int = 0, count: int | None = None) -> Tiling:
        """`GetResourceTiling`: the tiles of a reserved resource with this description."""
    def replace(self, **changes: Any) -> ResourceDesc:
        """A copy of the description with some of the constructor's arguments changed."""
    def __getnewargs__(self) -> tuple[Any, ...]: ...

@final
class TileRegion:
    """Some tiles of a resource, in order. Make one with `TileRegion.box` or `TileRegion.run`.

    Positions are in tiles. Any packed mip names the mip tail of its layer, in which `x` counts
    tiles.
    """

    @staticmethod
    def box(
        *,
        x: int = 0,
        y: int = 0,
        z: int = 0,
        width: int = 1,
        height: int = 1,
        depth: int = 1,
        subresource: int = 0,
        mip: int | None = None,
        layer: int | None = None,
    ) -> TileRegion:
        """A box of tiles within one mip level. In an array, `depth` steps through layers."""
    @staticmethod
    def run(
        count: int,
        *,
        x: int = 0,
        y: int = 0,
        z: int = 0,
        subresource: int = 0,
        mip: int | None = None,
        layer: int | None = None,
    ) -> TileRegion:
        """`count` consecutive tiles, which wrap over rows, slices, mips, mip tails and layers."""
    tile_count: Final[int]
    """The number of tiles in the region."""
    count: Final[int]
    """The same as `tile_count`."""
    x: Final[int]
    """The column of the first tile."""
    y: Final[int]
    """The row of the first tile."""
    z: Final[int]
    """The slice of the first tile."""
    subresource: Final[int]
    """The subresource index that was given. It does not reflect `mip` and `layer`."""
    mip: Final[int | None]
    """The mip level that was given, or None."""
    layer: Final[int | None]
    """The array layer that was given, or None."""
    width: Final[int | None]
    """The width of a box in tiles, or None for a run."""
    height: Final[int | None]
    """The height of a box in tiles, or None for a run."""
    depth: Final[int | None]
    """The depth of a box in tiles, or None for a run."""

@final
class TileRange:
    """What the next `count` tiles of an update are mapped to: the heap's tiles from `offset`.

    `count=None` is all the tiles if this is the only range, and otherwise one.
    """

    offset: Final[int | None]
    """The first tile in the heap, or None for a `null` or `skip` range."""
    count: Final[int | None]
    """The number of tiles that was given, or None."""
    def __new__(cls, offset: int = 0, count: int | None = None) -> Self: ...
    @staticmethod
    def reuse(offset: int, count: int | None = None) -> TileRange:
        """Maps all `count` tiles to the one tile of the heap at `offset`."""
    @staticmethod
    def null(count: int | None = None) -> TileRange:
        """Unmaps `count` tiles."""
    @staticmethod
    def skip(count: int | None = None) -> TileRange:
        """Leaves the mappings of `count` tiles as they are."""

@final
class Box:
    """A box of texels, by its corner and size or by Direct3D's six edges.

    A corner that is left out is 0, and a size 1.
    """

    def __new__(
        cls,
        *,
        x: int | None = None,
        y: int | None = None,
        z: int | None = None,
        width: int | None = None,
        height: int | None = None,
        depth: int | None = None,
        left: int | None = None,
        top: int | None = None,
        front: int | None = None,
        right: int | None = None,
        bottom: int | None = None,
        back: int | None = None,
    ) -> Self: ...
    x: Final[int]
    """The first column, the same as `left`."""
    y: Final[int]
    """The first row, the same as `top`."""
    z: Final[int]
    """The first slice, the same as `front`."""
    width: Final[int]
    """The number of columns."""
    height: Final[int]
    """The number of rows."""
    depth: Final[int]
    """The number of slices."""
    left: Final[int]
    """The first column."""
    top: Final[int]
    """The first row."""
    front: Final[int]
    """The first slice."""
    right: Final[int]
    """The column after the last."""
    bottom: Final[int]
    """The row after the last."""
    back: Final[int]
    """The slice after the last."""
    start: Final[tuple[int, int, int]]
    """`(left, top, front)`: the first texel."""
    end: Final[tuple[int, int, int]]
    """`(right, bottom, back)`: one past the last texel on each axis."""

@final
class Device:
    """Makes heaps, resources, command lists, queues and fences.

    Heaps come from the system as they are needed, or are carved from the buffer `memory` or from a
    simulated `cache`. `threads` limits the threads of a large copy, and `kernel` is one of
    `kernels()`. `debug` turns the debug layer on. `record` names a file to write the calls to, for
    `tilemem replay`. `patterns` replace the standard swizzles in opaque layouts. `tier` and the
    other switches set the capabilities of the hardware that the device stands in for.
    """

    def __new__(
        cls,
        *,
        memory: _Data | None = None,
        tier: int = 4,
        threads: int | None = None,
        debug: bool = False,
        record: _Path | None = None,
        cache: SimulatedCache | None = None,
        patterns: Iterable[Pattern] | None = None,
        kernel: str | None = None,
        standard_swizzle: bool = True,
        gpu_upload_heaps: bool = True,
        extended_tiled_msaa: bool = True,
        unrestricted_pitch: bool = False,
        msaa_64kb_alignment: bool = True,
        writable_msaa: bool = True,
        partial_copies: bool = True,
        frame_buffers: bool = False,
    ) -> Self: ...
    queue: Final[Queue]
    """The queue that the device comes with. `Resource.read` and `write` come after its work."""
    tier: Final[int]
    """The tiled resources tier whose rules the device follows, from 1 to 4."""
    kernel: Final[str]
    """The name of the copy routine that the device swizzles with: one of `kernels()`."""
    def create_heap(
        self,
        size: int,
        heap_type: HeapType = HeapType.DEFAULT,
        *,
        flags: HeapFlags = HeapFlags.NONE,
        alignment: int = 0,
        cpu_page_property: CpuPageProperty = CpuPageProperty.UNKNOWN,
        memory_pool: MemoryPool = MemoryPool.UNKNOWN,
        label: str | None = None,
    ) -> Heap:
        """`CreateHeap`: a heap of `size` bytes, which read as zero at first."""
    def create_heap_over(
        self,
        memory: _Data,
        heap_type: HeapType = HeapType.DEFAULT,
        *,
        flags: HeapFlags = HeapFlags.NONE,
        alignment: int = 0,
        cpu_page_property: CpuPageProperty = CpuPageProperty.UNKNOWN,
        memory_pool: MemoryPool = MemoryPool.UNKNOWN,
        adopted_as: CpuPageProperty | None = None,
        label: str | None = None,
    ) -> Heap:
        """Makes a heap whose memory is the writable buffer `memory`. Its bytes are not cleared."""
    def create_committed_resource(
        self,
        desc: ResourceDesc,
        heap_type: HeapType = HeapType.DEFAULT,
        *,
        heap_flags: HeapFlags = HeapFlags.NONE,
        cpu_page_property: CpuPageProperty = CpuPageProperty.UNKNOWN,
        memory_pool: MemoryPool = MemoryPool.UNKNOWN,
        label: str | None = None,
    ) -> Resource:
        """`CreateCommittedResource`: a resource on a heap of its own."""
    def create_placed_resource(
        self, heap: Heap, offset: int, desc: ResourceDesc, *, label: str | None = None
    ) -> Resource:
        """`CreatePlacedResource`: a resource at a byte offset in a heap. Resources may overlap."""
    def create_reserved_resource(self, desc: ResourceDesc, *, label: str | None = None) -> Resource:
        """`CreateReservedResource`: a tiled resource with no memory yet. Every tile is unmapped."""
    def create_command_list(self) -> CommandList:
        """`CreateCommandList`: an empty list that is open for recording."""
    def create_queue(self) -> Queue:
        """`CreateCommandQueue`: another queue besides `device.queue`."""
    def create_fence(self, value: int = 0) -> Fence:
        """`CreateFence`: a fence that starts at `value`."""
    def translate(self, address: int) -> tuple[Heap, int] | None:
        """The heap and byte offset behind a GPU virtual address, or None if no memory is there."""
    def heaps(self) -> list[Heap]:
        """The live heaps, those of committed resources included."""
    def resources(self) -> list[Resource]:
        """The live resources."""
    @property
    def findings(self) -> list[Finding]:
        """What the debug layer has found. Work that the layer has put off runs first."""
    def statistics(self) -> Statistics:
        """Counts the memory and the objects that the device is using."""
    def dump(self) -> str:
        """The heaps, resources and tile mappings, as JSON."""

@final
class Heap:
    """Memory for placed resources and for tiles. Whatever uses it keeps it alive."""

    id: Final[int]
    """The number that names the heap among the live heaps of its device, as in tile
    mappings.
    """
    label: Final[str | None]
    """The label that the heap was created with, or None."""
    size: Final[int]
    """The size in bytes."""
    tile_count: Final[int]
    """The number of whole 64 KB tiles that the heap holds."""
    heap_type: Final[HeapType]
    """The `HeapType` that the heap was created with."""
    cpu_page_property: Final[CpuPageProperty]
    """Whether the CPU can reach the heap's memory, and how it caches it."""
    flags: Final[HeapFlags]
    """The heap's `HeapFlags`."""
    alignment: Final[int]
    """The number of bytes that `bus_address` is a multiple of."""
    bus_address: Final[int]
    """The address of the first byte for other bus masters, such as a DMA engine."""

@final
class Resource:
    """A buffer or a texture.

    The methods that take `timeout` ignore the heap's type, and come after the work on
    `device.queue`. If a wait holds that queue they raise, unless given a timeout in seconds.
    Data is tightly packed unless pitches are given. A read returns `out`, or else new bytes.
    """

    id: Final[int]
    """The number that names the resource among the live resources of its device."""
    label: Final[str | None]
    """The label that the resource was created with, or None."""
    desc: Final[ResourceDesc]
    """The resource's description."""
    kind: Final[ResourceKind]
    """Whether the resource is committed, placed or reserved."""
    gpu_address: Final[int]
    """`GetGPUVirtualAddress`, which textures have too. `Device.translate` finds its memory."""
    map_count: Final[int]
    """How many Maps of its subresources have not been unmapped yet."""
    def placement(self) -> tuple[Heap, int]:
        """The resource's heap and its byte offset there. A reserved resource has none."""
    def bus_address(self) -> int:
        """The address of the first byte for other bus masters, such as a DMA engine."""
    def segments(self, range: _Range = None, *, timeout: float | None = None) -> list[Segment]:
        """The scatter-gather list of a range of its memory, as a DMA engine needs it."""
    def _repr_svg_(self) -> str | None: ...
    def tiling(self, first: int = 0, count: int | None = None) -> Tiling:
        """`GetResourceTiling`: how the resource is divided into tiles."""
    def tile_number(
        self,
        x: int = 0,
        y: int = 0,
        z: int = 0,
        subresource: int = 0,
        *,
        mip: int | None = None,
        layer: int | None = None,
    ) -> int:
        """The number of a tile in the whole resource."""
    def tile_mappings(
        self, first: int = 0, count: int | None = None, *, timeout: float | None = None
    ) -> NDArray[np.int32]:
        """A row for each tile: its heap's `id` and its tile there, or -1 and -1."""
    def mapped_runs(self) -> list[tuple[int, int, int, int]]:
        """The first tile, count, heap id and first heap tile of each run that is mapped now."""
    def map(
        self,
        subresource: int = 0,
        *,
        read_range: _Range | EllipsisType = ...,
        pointer: bool = True,
        mip: int | None = None,
        layer: int | None = None,
        plane: int | None = None,
    ) -> Mapping:
        """`Map`: gives the CPU access to a subresource's bytes, until the `Mapping` is unmapped.

        `read_range` is `(begin, end)`, or None for everything. If it is left out, it is empty on
        write-combined memory, and everything elsewhere.
        """
    def write_tiles(self, region: TileRegion, data: _Data, *, timeout: float | None = None) -> None:
        """`CopyTiles` straight from `data`, which has 64 KB for each tile."""
    @overload
    def read_tiles(
        self, region: TileRegion, out: None = None, *, timeout: float | None = None
    ) -> bytes:
        """`CopyTiles` straight to memory. Gaps of edge tiles are zero, or untouched in `out`."""
    @overload
    def read_tiles(self, region: TileRegion, out: _Out, *, timeout: float | None = None) -> _Out:
        """`CopyTiles` straight to memory. Gaps of edge tiles are zero, or untouched in `out`."""
    def write_bytes(self, offset: int, data: _Data, *, timeout: float | None = None) -> None:
        """Writes `data` to a buffer, at a byte offset."""
    def read_bytes(self, offset: int, size: int, *, timeout: float | None = None) -> bytes:
        """Reads `size` bytes from a buffer, at a byte offset."""
    def write(
        self,
        data: _Data,
        subresource: int = 0,
        box: Box | None = None,
        *,
        mip: int | None = None,
        layer: int | None = None,
        plane: int | None = None,
        row_pitch: int | None = None,
        depth_pitch: int | None = None,
        timeout: float | None = None,
    ) -> None:
        """Writes a subresource, or a box of it. The samples of a texel are adjacent in `data`."""
    @overload
    def read(
        self,
        subresource: int = 0,
        box: Box | None = None,
        out: None = None,
        *,
        mip: int | None = None,
        layer: int | None = None,
        plane: int | None = None,
        row_pitch: int | None = None,
        depth_pitch: int | None = None,
        timeout: float | None = None,
    ) -> bytes:
        """Reads a subresource, or a box of it, into `out` or into new bytes."""
    @overload
    def read(
        self,
        subresource: int = 0,
        box: Box | None = None,
        out: _Out = ...,
        *,
        mip: int | None = None,
        layer: int | None = None,
        plane: int | None = None,
        row_pitch: int | None = None,
        depth_pitch: int | None = None,
        timeout: float | None = None,
    ) -> _Out:
        """Reads a subresource, or a box of it, into `out` or into new bytes."""
    def read_array(
        self,
        subresource: int = 0,
        box: Box | None = None,
        *,
        mip: int | None = None,
        layer: int | None = None,
        plane: int | None = None,
        timeout: float | None = None,
    ) -> NDArray[Any]:
        """As `read`, shaped `([depth,] height, width[, samples][, channels])`.

        Blocks of a BC format come as their bytes, and channels of unequal size as one integer.
        """
    def write_to_subresource(
        self,
        data: _Data,
        subresource: int = 0,
        box: Box | None = None,
        *,
        mip: int | None = None,
        layer: int | None = None,
        plane: int | None = None,
        row_pitch: int | None = None,
        depth_pitch: int | None = None,
    ) -> None:
        """`WriteToSubresource`: writes without waiting for a queue.

        The CPU must be able to reach the texture's heap.
        """
    @overload
    def read_from_subresource(
        self,
        subresource: int = 0,
        box: Box | None = None,
        out: None = None,
        *,
        mip: int | None = None,
        layer: int | None = None,
        plane: int | None = None,
        row_pitch: int | None = None,
        depth_pitch: int | None = None,
    ) -> bytes:
        """`ReadFromSubresource`: reads without waiting for a queue.

        The CPU must be able to reach the texture's heap.
        """
    @overload
    def read_from_subresource(
        self,
        subresource: int = 0,
        box: Box | None = None,
        out: _Out = ...,
        *,
        mip: int | None = None,
        layer: int | None = None,
        plane: int | None = None,
        row_pitch: int | None = None,
        depth_pitch: int | None = None,
    ) -> _Out:
        """`ReadFromSubresource`: reads without waiting for a queue.

        The CPU must be able to reach the texture's heap.
        """

@final
class Mapping:
    """One Map of a subresource: a writable buffer of its bytes, and a context manager that unmaps.

    `np.asarray(mapping)` and `memoryview(mapping)` copy nothing, and each keeps the resource mapped
    for as long as it lives. Reading a slice gives a copy.
    """

    is_mapped: Final[bool]
    """True until the mapping is unmapped."""
    address: Final[int | None]
    """The CPU address of the first byte. None after `unmap`, or with `pointer=False`."""
    def unmap(self, written_range: _Range = None) -> None:
        """`Unmap`: ends the CPU's access through this mapping.

        `written_range` is the `(begin, end)` of the bytes that may have changed, or None for all.
        """
    def clean(self, range: _Range = None) -> None:
        """Makes what the CPU wrote visible to other bus masters."""
    def invalidate(self, range: _Range = None) -> None:
        """Makes what other bus masters wrote visible to the CPU."""
    def __enter__(self) -> Self: ...
    def __exit__(self, *_exception: object) -> None: ...
    def __len__(self) -> int: ...
    def __bool__(self) -> bool: ...
    @overload
    def __getitem__(self, key: int, /) -> int: ...
    @overload
    def __getitem__(self, key: slice, /) -> bytes: ...
    def __setitem__(self, key: int | slice, value: int | _Data, /) -> None: ...
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]: ...
    if sys.version_info >= (3, 12):
        def __buffer__(self, flags: int, /) -> memoryview: ...
        def __release_buffer__(self, buffer: memoryview, /) -> None: ...

@final
class CommandList:
    """Copies that are checked when recorded, and run when a queue executes them.

    Executing a list closes it. It can be executed again, and keeps its resources alive.
    """

    def copy_tiles(
        self,
        resource: Resource,
        region: TileRegion,
        buffer: Resource,
        offset: int = 0,
        flags: TileCopyFlags = TileCopyFlags.NONE,
    ) -> None:
        """`CopyTiles`. The buffer holds the tiles one after another, each row-major."""
    def copy_texture_region(
        self,
        dst: _Location,
        src: _Location,
        *,
        dst_point: _Axes = ...,
        src_box: Box | None = None,
    ) -> None:
        """`CopyTextureRegion`: copies `src`, or `src_box` of it, to `dst_point` in `dst`.

        Each side is a texture, `(texture, subresource)` or `(buffer, footprint)`.
        """
    def copy_buffer_region(
        self, dst: Resource, dst_offset: int, src: Resource, src_offset: int, size: int
    ) -> None:
        """`CopyBufferRegion`: copies `size` bytes. Within one buffer, the ranges must not
        overlap.
        """
    def copy_resource(self, dst: Resource, src: Resource) -> None:
        """`CopyResource`: copies every subresource, between resources of equal size."""
    def close(self) -> None:
        """`Close`: ends recording. Executing the list closes it too."""
    def reset(self) -> None:
        """`Reset`: empties a closed list, and opens it for recording."""

@final
class Queue:
    """Runs command lists, mapping updates, signals and waits, in order.

    A command that fails as it runs raises from the queue's next call or wait.
    """

    def execute(self, commands: CommandList | Iterable[CommandList]) -> None:
        """`ExecuteCommandLists`: closes one list or several, and runs them after the earlier
        work.
        """
    def update_tile_mappings(
        self,
        resource: Resource,
        regions: _Regions = None,
        heap: Heap | None = None,
        ranges: TileRange | Iterable[TileRange] | None = None,
        *,
        flags: TileMappingFlags = TileMappingFlags.NONE,
    ) -> None:
        """`UpdateTileMappings`: maps the tiles of `regions`, in order, as `ranges` say.

        `regions=None` is the whole resource. `ranges=None` maps to consecutive tiles from the start
        of the heap.
        """
    def unmap_tiles(self, resource: Resource, regions: _Regions = None) -> None:
        """Unmaps the tiles of `regions`, or by default every tile of the resource."""
    def map_tiles(
        self,
        resource: Resource,
        tiles: ArrayLike,
        heap: Heap,
        heap_tiles: ArrayLike,
        *,
        subresource: int = 0,
        mip: int | None = None,
        layer: int | None = None,
    ) -> None:
        """Maps many scattered tiles in one call. A heap tile of -1 unmaps.

        `tiles` holds tile numbers, or rows of `x, y[, z[, subresource]]`.
        """
    def copy_tile_mappings(
        self,
        dst: Resource,
        dst_region: TileRegion,
        src: Resource,
        src_region: TileRegion,
        *,
        flags: TileMappingFlags = TileMappingFlags.NONE,
    ) -> None:
        """`CopyTileMappings`, between regions of the same size, which may overlap."""
    def signal(self, fence: Fence, value: int) -> None:
        """Sets the fence once the work before it is done."""
    def wait(self, fence: Fence, value: int) -> None:
        """Holds later work back, but not the caller, until the fence is at least `value`."""
    def poll(self) -> bool:
        """Whether all the queue's work is done."""
    def wait_idle(self, timeout: float | None = None) -> None:
        """Blocks until all the queue's work is done, or raises `WaitTimeoutError`."""

@final
class Fence:
    """A 64-bit value that the CPU and queues set and wait for."""

    completed_value: Final[int]
    """`GetCompletedValue`: the value that the fence has now."""
    def signal(self, value: int) -> None:
        """Sets the value from the CPU, even to a lower one, and runs the work that waited for
        it.
        """
    def reached(self, value: int) -> Coroutine[Any, Any, None]:
        """`wait` for asyncio: `await fence.reached(value)`. Signals count from this call on."""
    def wait(self, value: int, timeout: float | None = None) -> None:
        """Blocks until the value has been at least `value`, or raises `WaitTimeoutError`."""

@final
class SimulatedCache:
    """Memory behind a data cache that another bus master cannot see, for `Device(cache=...)`.

    The sizes are in bytes. `seed` picks the lines that are evicted and refilled; None is no lines.
    """

    def __new__(
        cls, write_back: int, write_combine: int = 0, *, line: int = 64, seed: int | None = 0
    ) -> Self: ...
    def bus_read(self, address: int, size: int) -> bytes:
        """Reads as another bus master would: past the cache."""
    def bus_write(self, address: int, data: _Data) -> None:
        """Writes as another bus master would: the cache does not notice."""
    def take_counts(self) -> CacheCounts:
        """Returns the counts of cache maintenance asked for since the last call."""

@final
class Pattern:
    """How the bytes of a tile are arranged: what goes into each bit of the offset, bit 0 first.

    `X` is the column in elements, `y` the row, `z` the slice, `s` the sample, and `^` is XOR, as in
    `"X0 y0 X1^y1 y1"`. `x` is the column in bytes, and a pattern that names it lists every bit.
    `tile` is needed when XOR terms fit several shapes, and to confirm that `x` splits an element.
    """

    def __new__(
        cls, bits: str | Sequence[str], element_bytes: int, *, tile: _Axes | None = None
    ) -> Self: ...
    @staticmethod
    def infer(address: Callable[..., int], element_bytes: int, size: _Axes) -> Pattern:
        """The pattern of a function from `x, y`, or `x, y, z`, to an element's byte offset.

        `size` is one tile, or an image that is an odd number of tiles wide. Every element is
        checked, and if there is no pattern the error says why.
        """
    @staticmethod
    def standard_2d(element_bytes: int) -> Pattern:
        """Direct3D's 64 KB standard swizzle for 2D textures."""
    @staticmethod
    def standard_3d(element_bytes: int) -> Pattern:
        """Direct3D's 64 KB standard swizzle for volumes."""
    @staticmethod
    def standard_msaa(element_bytes: int, samples: int) -> Pattern:
        """The vendors' extension of the standard swizzle to 2, 4, 8 or 16 samples."""
    @staticmethod
    def intel_tile_x(element_bytes: int) -> Pattern:
        """Intel TileX: a 4 KB tile of 512 bytes by 8 rows."""
    @staticmethod
    def intel_tile_y(element_bytes: int) -> Pattern:
        """Intel TileY: a 4 KB tile of 128 bytes by 32 rows."""
    @staticmethod
    def intel_tile_4(element_bytes: int) -> Pattern:
        """Intel Tile4: a 4 KB tile of 128 bytes by 32 rows."""
    @staticmethod
    def intel_tile_64(element_bytes: int) -> Pattern:
        """Intel Tile64 for 2D textures: a 64 KB tile."""
    @staticmethod
    def intel_tile_64_3d(element_bytes: int) -> Pattern:
        """Intel Tile64 for volumes: a 64 KB tile."""
    @staticmethod
    def nvidia_block_linear(element_bytes: int, block_height: int, block_depth: int = 1) -> Pattern:
        """NVIDIA's block linear layout, which the Nintendo Switch uses.

        `block_height` and `block_depth` count GOBs (groups of 64 bytes by 8 rows), from 1 to 32.
        """
    @staticmethod
    def morton_2d(element_bytes: int, side: int) -> Pattern:
        """Morton order (Z-order) in a square of `side` by `side` elements."""
    @staticmethod
    def morton_3d(element_bytes: int, side: int) -> Pattern:
        """Morton order (Z-order) in a cube with edges of `side` elements."""
    bits: Final[str]
    """The pattern as text, in the notation that the constructor takes."""
    element_bytes: Final[int]
    """The bytes in an element, which is a texel or a block of a compressed format."""
    samples: Final[int]
    """The number of samples in a texel."""
    tile: Final[tuple[int, int, int]]
    """The width, height and depth of a tile, in elements."""
    tile_bytes: Final[int]
    """The size of a tile in bytes."""
    def swizzled_size(self, size: _Axes) -> int:
        """The bytes of an image of `size` elements, padded to whole tiles."""
    def address(self, position: _Axes, size: _Axes | None = None, *, sample: int = 0) -> int:
        """Where an element starts in a swizzled image of `size`, by default one tile."""
    def __getnewargs_ex__(self) -> tuple[tuple[str, int], dict[str, Any]]: ...

@overload
def swizzle(
    data: _Data,
    pattern: Pattern,
    size: _Axes,
    out: None = None,
    *,
    box: Box | None = None,
    row_pitch: int | None = None,
    depth_pitch: int | None = None,
    threads: int | None = None,
    kernel: str | None = None,
) -> bytes:
    """Rearranges a linear image of `size` elements, or only `box` of it, into tiles.

    Padding is zero in new bytes, and untouched in `out`. The pitches describe the linear side.
    """

@overload
def swizzle(
    data: _Data,
    pattern: Pattern,
    size: _Axes,
    out: _Out,
    *,
    box: Box | None = None,
    row_pitch: int | None = None,
    depth_pitch: int | None = None,
    threads: int | None = None,
    kernel: str | None = None,
) -> _Out:
    """Rearranges a linear image of `size` elements, or only `box` of it, into tiles.

    Padding is zero in new bytes, and untouched in `out`. The pitches describe the linear side.
    """

@overload
def unswizzle(
    data: _Data,
    pattern: Pattern,
    size: _Axes,
    out: None = None,
    *,
    box: Box | None = None,
    row_pitch: int | None = None,
    depth_pitch: int | None = None,
    threads: int | None = None,
    kernel: str | None = None,
) -> bytes:
    """Rearranges a tiled image of `size` elements, or only `box` of it, into linear rows.

    It is the inverse of `swizzle`. The pitches describe the linear side.
    """

@overload
def unswizzle(
    data: _Data,
    pattern: Pattern,
    size: _Axes,
    out: _Out,
    *,
    box: Box | None = None,
    row_pitch: int | None = None,
    depth_pitch: int | None = None,
    threads: int | None = None,
    kernel: str | None = None,
) -> _Out:
    """Rearranges a tiled image of `size` elements, or only `box` of it, into linear rows.

    It is the inverse of `swizzle`. The pitches describe the linear side.
    """

@final
class SurfaceLayout:
    """Where every byte of a console's or a Linux driver's surface lies.

    `layout` is a name that `layouts()` lists, or a DRM modifier. `size` is in texels, and
    `mip_levels=0` is a full chain. The linear form is tightly packed: layer by layer, each with its
    mips from the largest.
    """

    def __new__(
        cls,
        layout: str | int,
        format: Block | TextureFormat | Format | str,
        size: _Axes,
        mip_levels: int = 1,
        array_size: int = 1,
        **options: int | None,
    ) -> Self: ...
    @overload
    def swizzle(
        self,
        data: _Data,
        out: None = None,
        *,
        mip: int | None = None,
        layer: int | None = None,
        box: Box | None = None,
        row_pitch: int | None = None,
        depth_pitch: int | None = None,
        threads: int | None = None,
        kernel: str | None = None,
    ) -> bytes:
        """Rearranges the linear form, or only `box` of one `mip` and `layer`.

        The rest is zero in new bytes, and untouched in `out`. The pitches describe the linear side.
        """
    @overload
    def swizzle(
        self,
        data: _Data,
        out: _Out,
        *,
        mip: int | None = None,
        layer: int | None = None,
        box: Box | None = None,
        row_pitch: int | None = None,
        depth_pitch: int | None = None,
        threads: int | None = None,
        kernel: str | None = None,
    ) -> _Out:
        """Rearranges the linear form, or only `box` of one `mip` and `layer`.

        The rest is zero in new bytes, and untouched in `out`. The pitches describe the linear side.
        """
    @overload
    def unswizzle(
        self,
        data: _Data,
        out: None = None,
        *,
        mip: int | None = None,
        layer: int | None = None,
        box: Box | None = None,
        row_pitch: int | None = None,
        depth_pitch: int | None = None,
        threads: int | None = None,
        kernel: str | None = None,
    ) -> bytes:
        """Rearranges the swizzled surface, or `box` of one `mip` and `layer`, into linear rows.

        It is the inverse of `swizzle`. `data` has exactly `swizzled_bytes`.
        """
    @overload
    def unswizzle(
        self,
        data: _Data,
        out: _Out,
        *,
        mip: int | None = None,
        layer: int | None = None,
        box: Box | None = None,
        row_pitch: int | None = None,
        depth_pitch: int | None = None,
        threads: int | None = None,
        kernel: str | None = None,
    ) -> _Out:
        """Rearranges the swizzled surface, or `box` of one `mip` and `layer`, into linear rows.

        It is the inverse of `swizzle`. `data` has exactly `swizzled_bytes`.
        """
    def subresource(self, mip: int = 0, layer: int = 0) -> SurfaceSubresource:
        """Where a mip of a layer lies, in the swizzled surface and in the linear form."""
    def address(self, position: _Axes, mip: int = 0, layer: int = 0, *, byte: int = 0) -> int:
        """Where a byte of the element at `position` lies in the swizzled surface."""
    def check_length(self, length: int) -> None:
        """Raises unless `length` is `swizzled_bytes`, and names a change that would fit it."""
    name: Final[str]
    """The name of the layout."""
    modifier: Final[int | None]
    """The layout's DRM format modifier, or None if it has none."""
    block: Final[Block]
    """The size of one element of the format, in bytes and in texels."""
    size: Final[tuple[int, int, int]]
    """The width, height and depth of mip 0, in texels."""
    mip_levels: Final[int]
    """The number of mip levels."""
    array_size: Final[int]
    """The number of array layers."""
    options: Final[dict[str, int]]
    """The layout's options that were given to the constructor, by name."""
    pitch: Final[int | None]
    """The bytes in a row of elements on the tiled side, as DRM reports it. None for
    consoles.
    """
    swizzled_bytes: Final[int]
    """The size of the swizzled surface in bytes, with its padding."""
    linear_bytes: Final[int]
    """The size of the tightly packed linear form in bytes."""
    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, int]]: ...

def layouts() -> list[LayoutInfo]:
    """Every layout that `SurfaceLayout` knows."""

def allocation_info(*descs: ResourceDesc) -> AllocationInfo:
    """`GetResourceAllocationInfo`: room for these resources, placed one after another."""

def kernels() -> list[str]:
    """The names of the copy routines that this CPU can run, from slowest to fastest.

    The `kernel` arguments take one of them.
    """

def format_info(format: Format) -> FormatInfo:
    """The facts about a format that `Format.info` gives."""

def tile_shape(format: Format, volume: bool, samples: int) -> tuple[int, int, int] | None:
    """The size of a 64 KB tile of a format, as `Format.tile_shape` gives it."""

@final
class TextureFormat:
    """A DXGI format, or one that Direct3D lacks, such as ASTC, ETC or 24-bit RGB.

    It is made from a `Format`, which it then equals, or from a name in any case: DXGI's, Vulkan's,
    DRM's, or a short one such as "BC7", "RGBA8_SRGB", "ASTC_6x6" or "ETC1".
    """

    def __new__(cls, format: TextureFormat | Format | str) -> Self: ...
    @staticmethod
    def all() -> list[TextureFormat]:
        """Lists every format that a `Texture` can have."""
    name: Final[str]
    """The format's name, which the constructor takes."""
    dxgi: Final[Format | None]
    """The same format as a `Format`, or None if Direct3D lacks it."""
    block: Final[tuple[int, int]]
    """The width and height of a block, in texels."""
    bytes_per_block: Final[int | None]
    """The size of a block in bytes, or None for a planar format."""
    is_compressed: Final[bool]
    """Whether the format is block-compressed, as BC, ETC and ASTC are."""
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

@final
class Texture:
    """A texture in a file or in the host's memory. `load_texture` opens one.

    To make one, give `data` tightly packed: layer by layer, each with all its mips. It is copied.
    Or give a callable, which is asked for texels whenever they are read: it gets a subresource
    index and a tile's (x, y, z), and returns the tile's 64 KB as CopyTiles takes them. Given None
    for the tile, it returns a packed mip.

    `np.asarray(texture)` gives mip 0 as it is stored, or decoded if it is stored in blocks or
    planes. Pickling copies the texels.
    """

    def __new__(
        cls,
        desc: ResourceDesc,
        data: _Data | Callable[[int, tuple[int, int, int] | None], _Data],
        *,
        cube: bool = False,
    ) -> Self: ...
    @staticmethod
    def from_linear(
        data: _Data,
        format: TextureFormat | Format | str,
        size: Sequence[int],
        *,
        mip_levels: int = 1,
        array_size: int = 1,
        cube: bool = False,
    ) -> Texture:
        """A texture of any format, from tightly packed data and (width, height[, depth]).

        Uncompressed texels that DXGI lacks, such as 24-bit RGB, are widened to a format it has.
        """
    @staticmethod
    def container_for(path: _Path, default: str | None = None) -> str:
        """The container that `save` would write to this name. `default` is for no extension."""
    desc: Final[ResourceDesc]
    """Describes a committed, placed or reserved resource that can hold the texture.

    Raises for ASTC and ETC, which Direct3D lacks.
    """
    format: Final[TextureFormat]
    """The format in which the texels are stored."""
    size: Final[tuple[int, int, int]]
    """The width, height and depth of mip 0, in texels."""
    axes: Final[int]
    """The number of dimensions: 1, 2 or 3."""
    mip_levels: Final[int]
    """The number of mip levels."""
    array_size: Final[int]
    """The number of array layers. A cube is six layers."""
    is_cube: Final[bool]
    """Whether the layers are the faces of cube maps."""
    is_volume: Final[bool]
    """Whether it is a 3D texture."""
    alpha_mode: Final[str]
    """What alpha means: "unknown", "straight", "premultiplied", "opaque" or "custom"."""
    swizzle: Final[str]
    """Where red, green, blue and alpha come from, as in KTX2: usually "rgba"."""
    orientation: Final[str]
    """Which way the stored axes run, as in KTX2: usually "rd", for right and down."""
    channel_code: Final[str | None]
    """A DDS code such as "RXGB", for BC3 blocks that hold something other than RGBA."""
    color_space: Final[str | None]
    """A KTX2 file's primaries and transfer function, unless they are sRGB's or linear."""
    container: Final[str]
    """Where the texels come from: "dds", "ktx2", "baked", "image", "memory" or "function"."""
    packed_bytes: Final[int]
    """The size in bytes of all the subresources, tightly packed."""
    closed: Final[bool]
    """Whether the texture has been closed."""
    def subresource(
        self,
        index: int = 0,
        box: Box | None = None,
        *,
        mip: int | None = None,
        layer: int | None = None,
        plane: int | None = None,
    ) -> bytes:
        """Reads a subresource, or a box of it, tightly packed."""
    def tile(
        self,
        x: int = 0,
        y: int = 0,
        z: int = 0,
        subresource: int = 0,
        *,
        mip: int | None = None,
        layer: int | None = None,
    ) -> bytes:
        """Reads a tile as CopyTiles takes it. What lies beyond the texture's edge is zero."""
    def to_linear(self, format: TextureFormat | Format | str | None = None) -> bytes:
        """All texels, as `from_linear` takes them. Another `format` must lose no bit."""
    def decode(
        self, mip: int = 0, layer: int = 0, *, dtype: DTypeLike | None = None
    ) -> NDArray[Any]:
        """An RGBA picture of any format, with the orientation and swizzle applied.

        Its shape is (rows, columns, 4), with slices first for a volume. `dtype` is uint8, uint16
        or float32, by default the smallest that keeps the format's precision.
        """
    def with_alpha(self, meaning: str) -> Texture:
        """The same texels, with alpha that is "straight", "premultiplied", "opaque" or "data"."""
    def with_mips(self) -> Texture:
        """The texture with a full chain, in which a new texel is the mean of the area it covers.

        sRGB is filtered in linear light. Colours are weighted by alpha if `alpha_mode` is
        "straight" or "unknown".
        """
    def as_srgb(self) -> Texture:
        """The same texels, in the format that says that their colours are sRGB-encoded."""
    def applied(self) -> Texture:
        """The texture with its orientation and swizzle applied to its texels, without loss."""
    def upload(self, target: Device | Resource, *, timeout: float | None = None) -> Resource:
        """Writes every subresource to a resource, or to a new committed one on a device."""
    def save(
        self,
        file: _Path | IO[bytes],
        container: str | None = None,
        *,
        compress: bool = False,
        progress: _Progress = None,
        inputs: Sequence[_Path] = (),
    ) -> None:
        """Writes a .dds, .ktx2, .png or .tiles file, which appears whole or not at all.

        `container` is "dds", "ktx2", "png" or "baked", for a file with no extension. `compress`
        packs each tile of a baked file. `progress` gets the bytes done and in all, and may raise.
        Neither the texture's own file nor any of `inputs` is ever replaced.
        """
    def bake(
        self, path: _Path | IO[bytes], *, compress: bool = False, progress: _Progress = None
    ) -> None:
        """Saves the texture as a baked (.tiles) file. The arguments are those of `save`."""
    def save_dds(self, path: _Path | IO[bytes], *, progress: _Progress = None) -> None:
        """Saves the texture as a DDS file. The arguments are those of `save`."""
    def encode(self, container: str, *, compress: bool = False) -> bytes:
        """The contents of the file that `save` would write."""
    def close(self) -> None:
        """Lets go of its file and its texels. A streamer that has it can still read it."""
    def __enter__(self) -> Self: ...
    def __exit__(self, *_exception: object) -> None: ...
    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[Any]: ...
    def _repr_png_(self) -> bytes | None: ...

def open_texture(path: _Path, *, header_only: bool = False) -> Texture:
    """Opens a texture file for `load_texture`. `header_only` puts off decoding an image."""

def parse_texture(contents: _Data) -> Texture:
    """Opens a copy of a texture file's contents for `load_texture`."""

def write_file(path: _Path, data: _Data, *, inputs: Sequence[_Path] = ()) -> None:
    """Writes `data` as a file that appears whole or not at all, and replaces none of `inputs`."""

def save_dds(
    resource: Resource,
    path: _Path | IO[bytes],
    *,
    cube: bool = False,
    progress: _Progress = None,
    timeout: float | None = None,
) -> None:
    """Writes a texture resource as a DDS file, which appears whole or not at all."""

@final
class Residency:
    """Decides which tiles are resident in a pool, and where. It has no device and holds no texels.

    The `frames_in_flight` frames before an update may still be running. A tile that one of their
    residency maps showed keeps its place in the pool.
    """

    def __new__(
        cls, pool_tiles: int, frames_in_flight: int = 2, loads_per_frame: int = 256
    ) -> Self: ...
    pool_tiles: Final[int]
    """The number of tiles that the pool holds."""
    frame: Final[int]
    """The frame that requests now belong to. The first is 1."""
    counts: Final[StreamerCounts]
    """The hits, misses, loads, evictions and failures so far, and the tiles now resident."""
    def add(self, tiling: Tiling, *, layers: tuple[int, int] | None = None) -> int:
        """Adds a texture, or its layers from begin to end. Its number is never used again.

        The tiling is `desc.tiling()`, or what a real GPU reported. The next plan has its tails.
        """
    def remove(self, texture: int) -> None:
        """Forgets a texture. No plan evicts its tiles. Loads under way must still be reported."""
    def request(self, texture: int, regions: _Regions | ArrayLike = None) -> int:
        """Asks for tiles in this frame, or for all, and returns how many are not resident.

        An array has tile numbers, or rows of x, y and optionally z and the subresource. Any place
        in a packed mip means the tail.
        """
    def request_feedback(self, texture: int, min_mips: _Data, layer: int = 0) -> int:
        """Asks for the mip that a uint8 map names over each tile of mip 0; 255 is "not sampled".

        Returns how many tiles it found missing. It does not look below a tile that is absent.
        """
    def update(self) -> Plan:
        """Ends the frame, and plans loads for what it asked for, coarse mips first."""
    def loaded(self, loads: ArrayLike) -> None:
        """Reports entries of `plan.loads` whose texels every later frame will see, in any order."""
    def failed(self, loads: ArrayLike) -> None:
        """Reports entries of `plan.loads` that will not arrive, and frees their places."""
    def residency_map(self, texture: int, layer: int = 0) -> NDArray[np.uint8]:
        """For each tile of mip 0, the finest resident mip there, or the mip count if none is."""

@final
class Streamer:
    """Keeps the tiles that are asked for resident, out of one pool that textures share.

    `pool` is a heap, or the size in bytes of a new one. Its work goes to `queue`, by default
    `device.queue`. With a `frame_fence`, the tiles that were resident in frame n keep their memory
    until the fence is at least n. With `read_threads`, files and callables are read on up to that
    many threads, and their tiles arrive in later updates.
    """

    def __new__(
        cls,
        device: Device,
        pool: Heap | int,
        *,
        loads_per_frame: int = 256,
        upload_tiles: int | None = None,
        queue: Queue | None = None,
        frame_fence: Fence | None = None,
        read_threads: int = 0,
    ) -> Self: ...
    pool: Final[Heap]
    """The heap that holds the resident tiles."""
    frame: Final[int]
    """The frame that requests now belong to. The first is 1."""
    counts: Final[StreamerCounts]
    """The hits, misses, loads, evictions and failures so far, and the tiles now resident."""
    def add(
        self, texture: Resource, source: _Source, *, layers: tuple[int, int] | None = None
    ) -> int:
        """Takes over the mappings of a reserved texture, or of its layers from begin to end.

        A callable source is given a subresource index and a tile's (x, y, z), and returns the
        tile's 64 KB as CopyTiles takes them. Given None for the tile, it returns a packed mip.
        Returns the number that the texture has in an update's `loads` and `evictions`.
        """
    def remove(self, texture: Resource) -> None:
        """Unmaps a texture and frees its tiles of the pool, once all earlier frames finish."""
    def request(self, texture: Resource, regions: _Regions | ArrayLike = None) -> int:
        """Asks for tiles in this frame, or for all, and returns how many are not resident.

        `regions` is as in `Residency.request`.
        """
    def request_feedback(self, texture: Resource, min_mips: _Data, layer: int = 0) -> int:
        """Asks for tiles by a map of the sampled mips, as `Residency.request_feedback` does."""
    def update(self) -> StreamerUpdate:
        """Ends the frame, and loads what it asked for, coarse mips first. It never waits.

        If a source fails, that tile stays unmapped, the others load, and then its error is raised.
        """
    def residency_map(self, texture: Resource, layer: int = 0) -> NDArray[np.uint8]:
        """For each tile of mip 0, the finest resident mip there, or the mip count if none is."""

def replay_file(path: str | PathLike[str], **device_options: Any) -> int:
    """Replays a recording, or checks a table of tilings, and returns how many steps it has.

    Raises `MismatchError` at the first result that differs. The options are those of `Device`.
    """
