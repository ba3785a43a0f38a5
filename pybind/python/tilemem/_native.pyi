"""The compiled part of tilemem. Import its names from `tilemem`."""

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
    """A buffer or a texture, described. It is checked when it is used.

    `mip_levels=0` is the full chain. `layout=None` and `flags=None` are the natural ones for the
    kind of resource. A cube is a 2D array of six layers.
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
    ) -> ResourceDesc: ...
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
    ) -> ResourceDesc: ...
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
    ) -> ResourceDesc: ...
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
    ) -> ResourceDesc: ...
    dimension: Final[Dimension]
    format: Final[Format]
    width: Final[int]
    height: Final[int]
    depth: Final[int]
    array_size: Final[int]
    depth_or_array_size: Final[int]
    mip_levels: Final[int]
    sample_count: Final[int]
    alignment: Final[int]
    layout: Final[TextureLayout | None]
    flags: Final[ResourceFlags | None]
    subresource_count: Final[int]
    def subresource_index(self, mip: int = 0, layer: int = 0, plane: int = 0) -> int:
        """`D3D12CalcSubresource`, with its arguments checked."""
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
        """`GetCopyableFootprints`."""
    def tiling(self, first: int = 0, count: int | None = None) -> Tiling:
        """`GetResourceTiling` of a reserved resource with this description."""
    def replace(self, **changes: Any) -> ResourceDesc:
        """The same with some of the constructor's arguments changed."""
    def __getnewargs__(self) -> tuple[Any, ...]: ...

@final
class TileRegion:
    """Some tiles of a resource, in order. Positions are in tiles.

    Any packed mip names the tail of its layer, in which `x` counts tiles.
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
        """A box within one mip level. In an array, depth steps through layers."""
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
        """Consecutive tile numbers, which wrap over rows, slices, mips, tails and layers."""
    tile_count: Final[int]
    count: Final[int]
    x: Final[int]
    y: Final[int]
    z: Final[int]
    subresource: Final[int]
    mip: Final[int | None]
    layer: Final[int | None]
    width: Final[int | None]
    height: Final[int | None]
    depth: Final[int | None]

@final
class TileRange:
    """What the next `count` tiles of an update are mapped to: the heap's tiles from `offset`.

    `count=None` is all the tiles if this is the only range, and otherwise one.
    """

    offset: Final[int | None]
    count: Final[int | None]
    def __new__(cls, offset: int = 0, count: int | None = None) -> Self: ...
    @staticmethod
    def reuse(offset: int, count: int | None = None) -> TileRange:
        """One tile of the heap, for all of them."""
    @staticmethod
    def null(count: int | None = None) -> TileRange:
        """They become unmapped."""
    @staticmethod
    def skip(count: int | None = None) -> TileRange:
        """They keep their mappings."""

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
    y: Final[int]
    z: Final[int]
    width: Final[int]
    height: Final[int]
    depth: Final[int]
    left: Final[int]
    top: Final[int]
    front: Final[int]
    right: Final[int]
    bottom: Final[int]
    back: Final[int]
    start: Final[tuple[int, int, int]]
    end: Final[tuple[int, int, int]]

@final
class Device:
    """Makes heaps, resources, command lists, queues and fences.

    Heaps come from the system as they are needed, or are carved from `memory` or from a simulated
    `cache`. `threads` limits the threads of a large copy. `debug` turns the debug layer on.
    `record` names a file to write the calls to, for `tilemem replay`.
    `patterns` replace the standard ones in opaque layouts. The rest stand in for other hardware.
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
    tier: Final[int]
    kernel: Final[str]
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
        """`CreateHeap`. The heap reads as zero."""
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
        """A heap over a writable buffer, which keeps its bytes."""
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
        """A resource on a heap of its own."""
    def create_placed_resource(
        self, heap: Heap, offset: int, desc: ResourceDesc, *, label: str | None = None
    ) -> Resource:
        """A resource over a range of a heap. Ranges may overlap."""
    def create_reserved_resource(self, desc: ResourceDesc, *, label: str | None = None) -> Resource:
        """A resource with addresses only: every tile is unmapped."""
    def create_command_list(self) -> CommandList: ...
    def create_queue(self) -> Queue: ...
    def create_fence(self, value: int = 0) -> Fence: ...
    def translate(self, address: int) -> tuple[Heap, int] | None:
        """The heap and offset behind a GPU virtual address."""
    def heaps(self) -> list[Heap]:
        """The live heaps, those of committed resources included."""
    def resources(self) -> list[Resource]:
        """The live resources."""
    @property
    def findings(self) -> list[Finding]:
        """All that the debug layer has found, once the work that it put off has run."""
    def statistics(self) -> Statistics: ...
    def dump(self) -> str:
        """The heaps, resources and tile mappings, as JSON."""

@final
class Heap:
    """Memory for placed resources and for tiles. Whatever uses it keeps it alive."""

    id: Final[int]
    label: Final[str | None]
    size: Final[int]
    tile_count: Final[int]
    heap_type: Final[HeapType]
    cpu_page_property: Final[CpuPageProperty]
    flags: Final[HeapFlags]
    alignment: Final[int]
    bus_address: Final[int]

@final
class Resource:
    """A buffer or a texture.

    The methods that take `timeout` ignore the heap's type, and come after the work on
    `device.queue`. If a wait holds that queue they raise, unless given a timeout in seconds.
    Data is tightly packed unless pitches are given. A read returns `out`, or else new bytes.
    """

    id: Final[int]
    label: Final[str | None]
    desc: Final[ResourceDesc]
    kind: Final[ResourceKind]
    gpu_address: Final[int]
    map_count: Final[int]
    def placement(self) -> tuple[Heap, int]:
        """Its heap and its offset there. A reserved resource has none."""
    def bus_address(self) -> int:
        """The address of its first byte for other bus masters."""
    def segments(self, range: _Range = None, *, timeout: float | None = None) -> list[Segment]:
        """The scatter-gather list of a range of its memory, as a DMA engine needs it."""
    def _repr_svg_(self) -> str | None: ...
    def tiling(self, first: int = 0, count: int | None = None) -> Tiling:
        """`GetResourceTiling`."""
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
        """`Map`. A range is `(begin, end)`, and None is everything.

        A read range that is left out is empty on write-combined memory, and everything elsewhere.
        """
    def write_tiles(self, region: TileRegion, data: _Data, *, timeout: float | None = None) -> None:
        """`CopyTiles` straight from `data`, which has 64 KB for each tile."""
    @overload
    def read_tiles(
        self, region: TileRegion, out: None = None, *, timeout: float | None = None
    ) -> bytes:
        """`CopyTiles` straight to memory. Gaps of edge tiles are zero, or untouched in `out`."""
    @overload
    def read_tiles(
        self, region: TileRegion, out: _Out, *, timeout: float | None = None
    ) -> _Out: ...
    def write_bytes(self, offset: int, data: _Data, *, timeout: float | None = None) -> None:
        """Stores `data` in a buffer."""
    def read_bytes(self, offset: int, size: int, *, timeout: float | None = None) -> bytes:
        """Loads bytes from a buffer."""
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
        """Stores a subresource, or a box of it. A texel's samples are adjacent."""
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
        """Loads a subresource, or a box of it."""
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
    ) -> _Out: ...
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
        """`WriteToSubresource`: at once, and only on a texture that the CPU can reach."""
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
        """`ReadFromSubresource`: at once, and only on a texture that the CPU can reach."""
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
    ) -> _Out: ...

@final
class Mapping:
    """One Map of a subresource: a writable buffer of its bytes, and a context manager that unmaps.

    `np.asarray(mapping)` and `memoryview(mapping)` copy nothing, and each keeps the resource mapped
    for as long as it lives. Reading a slice gives a copy.
    """

    is_mapped: Final[bool]
    address: Final[int | None]
    def unmap(self, written_range: _Range = None) -> None:
        """`Unmap`, saying which bytes may have changed."""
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
        """`CopyTextureRegion`.

        Each side is a texture, `(texture, subresource)` or `(buffer, footprint)`.
        """
    def copy_buffer_region(
        self, dst: Resource, dst_offset: int, src: Resource, src_offset: int, size: int
    ) -> None: ...
    def copy_resource(self, dst: Resource, src: Resource) -> None: ...
    def close(self) -> None: ...
    def reset(self) -> None:
        """Empties a closed list and opens it."""

@final
class Queue:
    """Runs command lists, mapping updates, signals and waits, in order.

    A command that fails as it runs raises from the queue's next call or wait.
    """

    def execute(self, commands: CommandList | Iterable[CommandList]) -> None: ...
    def update_tile_mappings(
        self,
        resource: Resource,
        regions: _Regions = None,
        heap: Heap | None = None,
        ranges: TileRange | Iterable[TileRange] | None = None,
        *,
        flags: TileMappingFlags = TileMappingFlags.NONE,
    ) -> None:
        """`UpdateTileMappings`. The ranges, in order, consume the tiles of the regions.

        No regions is the whole resource, and no ranges runs on from the heap's first tile.
        """
    def unmap_tiles(self, resource: Resource, regions: _Regions = None) -> None: ...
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
    def signal(self, value: int) -> None:
        """Sets the value, which may lower it, and runs the work that this releases."""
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
        """The work asked for since the last call."""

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
    def standard_2d(element_bytes: int) -> Pattern: ...
    @staticmethod
    def standard_3d(element_bytes: int) -> Pattern: ...
    @staticmethod
    def standard_msaa(element_bytes: int, samples: int) -> Pattern: ...
    @staticmethod
    def intel_tile_x(element_bytes: int) -> Pattern: ...
    @staticmethod
    def intel_tile_y(element_bytes: int) -> Pattern: ...
    @staticmethod
    def intel_tile_4(element_bytes: int) -> Pattern: ...
    @staticmethod
    def intel_tile_64(element_bytes: int) -> Pattern: ...
    @staticmethod
    def intel_tile_64_3d(element_bytes: int) -> Pattern: ...
    @staticmethod
    def nvidia_block_linear(element_bytes: int, block_height: int, block_depth: int = 1) -> Pattern:
        """With the block's height and depth in GOBs."""
    @staticmethod
    def morton_2d(element_bytes: int, side: int) -> Pattern: ...
    @staticmethod
    def morton_3d(element_bytes: int, side: int) -> Pattern: ...
    bits: Final[str]
    element_bytes: Final[int]
    samples: Final[int]
    tile: Final[tuple[int, int, int]]
    tile_bytes: Final[int]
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
) -> _Out: ...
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
    """The inverse of `swizzle`."""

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
) -> _Out: ...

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
    ) -> _Out: ...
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
        """The inverse of `swizzle`. `data` has exactly `swizzled_bytes`."""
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
    ) -> _Out: ...
    def subresource(self, mip: int = 0, layer: int = 0) -> SurfaceSubresource:
        """Where a mip of a layer lies, on both sides."""
    def address(self, position: _Axes, mip: int = 0, layer: int = 0, *, byte: int = 0) -> int:
        """Where a byte of the element at `position` lies in the swizzled surface."""
    def check_length(self, length: int) -> None:
        """Raises unless `length` is `swizzled_bytes`, and names a change that would fit it."""
    name: Final[str]
    modifier: Final[int | None]
    block: Final[Block]
    size: Final[tuple[int, int, int]]
    mip_levels: Final[int]
    array_size: Final[int]
    options: Final[dict[str, int]]
    """Those that were given."""
    pitch: Final[int | None]
    """The bytes in a row of elements on the tiled side, as DRM reports it. Consoles have none."""
    swizzled_bytes: Final[int]
    linear_bytes: Final[int]
    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, int]]: ...

def layouts() -> list[LayoutInfo]:
    """Every layout that `SurfaceLayout` knows."""

def allocation_info(*descs: ResourceDesc) -> AllocationInfo:
    """`GetResourceAllocationInfo`: room for these resources, placed one after another."""

def kernels() -> list[str]:
    """The kernels that this CPU can run, from slowest to fastest."""

def format_info(format: Format) -> FormatInfo: ...
def tile_shape(format: Format, volume: bool, samples: int) -> tuple[int, int, int] | None: ...

@final
class TextureFormat:
    """A DXGI format, or one that Direct3D lacks, such as ASTC, ETC or 24-bit RGB.

    It is made from a `Format`, which it then equals, or from a name in any case: DXGI's, Vulkan's,
    DRM's, or a short one such as "BC7", "RGBA8_SRGB", "ASTC_6x6" or "ETC1".
    """

    def __new__(cls, format: TextureFormat | Format | str) -> Self: ...
    @staticmethod
    def all() -> list[TextureFormat]:
        """Every format."""
    name: Final[str]
    dxgi: Final[Format | None]
    block: Final[tuple[int, int]]
    """Width and height in texels."""
    bytes_per_block: Final[int | None]
    """None for a planar format."""
    is_compressed: Final[bool]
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
    """Suits a committed, placed or reserved resource alike. Raises for ASTC and ETC."""
    format: Final[TextureFormat]
    size: Final[tuple[int, int, int]]
    """Width, height and depth of mip 0."""
    axes: Final[int]
    """1, 2 or 3."""
    mip_levels: Final[int]
    array_size: Final[int]
    """A cube is six layers."""
    is_cube: Final[bool]
    is_volume: Final[bool]
    alpha_mode: Final[str]
    """ "unknown", "straight", "premultiplied", "opaque" or "custom"."""
    swizzle: Final[str]
    """Where red, green, blue and alpha come from, as in KTX2: usually "rgba"."""
    orientation: Final[str]
    """Which way the stored axes run, as in KTX2: usually "rd", for right and down."""
    channel_code: Final[str | None]
    """A DDS code such as "RXGB", for BC3 blocks that hold something other than RGBA."""
    color_space: Final[str | None]
    """A KTX2 file's primaries and transfer function, unless they are sRGB's or linear."""
    container: Final[str]
    """ "dds", "ktx2", "baked", "image", "memory" or "function"."""
    packed_bytes: Final[int]
    """The size of all its subresources."""
    closed: Final[bool]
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
        """Saves it as a baked file."""
    def save_dds(self, path: _Path | IO[bytes], *, progress: _Progress = None) -> None:
        """Saves it as a DDS file."""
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

def open_texture(path: _Path, *, header_only: bool = False) -> Texture: ...
def parse_texture(contents: _Data) -> Texture: ...
def write_file(path: _Path, data: _Data, *, inputs: Sequence[_Path] = ()) -> None: ...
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
    """Decides which tiles have the places of a pool, with no device and no memory of its own.

    The `frames_in_flight` frames before an update may still be running. A tile that one of their
    residency maps showed keeps its place.
    """

    def __new__(
        cls, pool_tiles: int, frames_in_flight: int = 2, loads_per_frame: int = 256
    ) -> Self: ...
    pool_tiles: Final[int]
    frame: Final[int]
    """The frame that requests now belong to. The first is 1."""
    counts: Final[StreamerCounts]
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
    frame: Final[int]
    """The frame that requests now belong to. The first is 1."""
    counts: Final[StreamerCounts]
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
        """As `Residency.request`."""
    def request_feedback(self, texture: Resource, min_mips: _Data, layer: int = 0) -> int:
        """As `Residency.request_feedback`."""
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
