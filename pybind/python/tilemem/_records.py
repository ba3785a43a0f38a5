"""The answers of queries."""

from typing import TYPE_CHECKING, NamedTuple

from tilemem._enums import Format

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

PACKED_TILE = 0xFFFFFFFF
"""The `first_tile` of a subresource that is packed."""


class FormatInfo(NamedTuple):
    """What the DXGI table says of a format."""

    family: Format
    block: tuple[int, int]
    bytes_per_block: int | None
    """None for planar formats."""
    bits_per_unit: int
    is_compressed: bool
    is_video: bool
    has_stencil: bool
    can_be_tiled: bool
    planes: list[tuple[Format, tuple[int, int]]]
    """Each plane's format and subsampling."""


class SubresourceInfo(NamedTuple):
    """The size of one subresource. An element is a texel, or a block of a BC format."""

    subresource: int
    mip: int
    layer: int
    plane: int
    format: Format
    texels: tuple[int, int, int]
    elements: tuple[int, int, int]
    element_bytes: int
    packed_bytes: int


class Footprint(NamedTuple):
    """An image in a buffer. Copies ignore the last two fields."""

    offset: int
    format: Format
    width: int
    height: int
    depth: int
    row_pitch: int
    num_rows: int = 0
    row_size: int = 0


class CopyableFootprints(NamedTuple):
    """The answer of `GetCopyableFootprints`."""

    total_bytes: int
    layouts: list[Footprint]


class AllocationInfo(NamedTuple):
    """The answer of `GetResourceAllocationInfo`."""

    size: int
    alignment: int


class SubresourceTiling(NamedTuple):
    """A subresource's size in tiles; zeros and `PACKED_TILE` if it is packed."""

    width: int
    height: int
    depth: int
    first_tile: int


class Tiling(NamedTuple):
    """The answer of `GetResourceTiling`. Each layer has its standard mips, and then its tail."""

    total_tiles: int
    tile_shape: tuple[int, int, int]
    standard_mips: int
    packed_mips: int
    tail_tiles: int
    tail_start: int
    subresources: list[SubresourceTiling]


class Segment(NamedTuple):
    """Bytes of a resource that are contiguous on the bus."""

    offset: int
    size: int
    bus_address: int | None
    """None for tiles that are not mapped."""


class Statistics(NamedTuple):
    """What a device is using."""

    used_bytes: int
    free_bytes: int | None
    """This and the next are None unless the device was given its memory."""
    largest_free_block: int | None
    peak_bytes: int | None
    """The most that heaps have taken from the system; None if the device was given its memory."""
    heaps: int
    resources: int
    page_table_nodes: int
    live_maps: int
    bookkeeping_bytes: int


class CacheCounts(NamedTuple):
    """The work that a simulated cache was asked for."""

    cleaned_lines: int
    invalidated_lines: int
    barriers: int


class Plan(NamedTuple):
    """What one `Residency.update` wants done: first the evictions, then the loads.

    Both are arrays with the fields `texture`, `subresource`, `x`, `y`, `z` and `pool_tile`. A
    tail's tiles have its first packed subresource, and count up in `x`.
    """

    frame: int
    """The frame that it ended."""
    loads: "NDArray[np.void]"
    """Parents come before their children. Report each to `loaded` or `failed`."""
    evictions: "NDArray[np.void]"
    """No frame that is still running can sample these."""
    deferred: int
    """Tiles that were left out for want of time, room or a parent. Ask for them again."""


class _UpdateCounts(NamedTuple):
    frame: int
    """The frame that it ended."""
    loaded: int
    evicted: int
    deferred: int
    """Tiles that stay absent for want of time, room or a parent. Ask for them again."""


class StreamerUpdate(_UpdateCounts):
    """What one `Streamer.update` did. As a tuple it is `frame, loaded, evicted, deferred`."""

    loads: "NDArray[np.void]"
    """The tiles that it loaded, as in a `Plan`."""
    evictions: "NDArray[np.void]"
    pending: int
    """Tiles that are still being read on a thread."""


class StreamerCounts(NamedTuple):
    """What a `Residency` or a `Streamer` has done since it was made, counted in tiles."""

    hits: int
    misses: int
    loads: int
    evictions: int
    failures: int
    """Tiles whose load failed. A streamer counts a tail as one."""
    resident_tiles: int
