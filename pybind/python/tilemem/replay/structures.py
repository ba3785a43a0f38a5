"""From Direct3D's structures, as a recording spells them, to tilemem's values."""

import base64
import hashlib
import zlib
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

import tilemem as tm
from tilemem.replay.fields import Fields

T = TypeVar("T")

_RANGE_KINDS: dict[str, Callable[[int, int | None], tm.TileRange]] = {
    "NONE": tm.TileRange,
    "REUSE_SINGLE_TILE": tm.TileRange.reuse,
    "NULL": lambda _, count: tm.TileRange.null(count),
    "SKIP": lambda _, count: tm.TileRange.skip(count),
}


def resource_desc(desc: Fields) -> tm.ResourceDesc:
    """`D3D12_RESOURCE_DESC`."""
    sizes = ("Width", "Height", "DepthOrArraySize", "MipLevels", "SampleCount")
    width, height, depth_or_array_size, mip_levels, sample_count = map(desc.integer, sizes)
    return tm.ResourceDesc(
        desc.enum("Dimension", tm.Dimension),
        desc.enum("Format", tm.Format),
        width,
        height,
        depth_or_array_size,
        mip_levels,
        sample_count,
        alignment=desc.integer("Alignment", 0),
        layout=desc.enum("Layout", tm.TextureLayout) if desc.has("Layout") else None,
        flags=desc.flags("Flags", tm.ResourceFlags) if desc.has("Flags") else None,
    )


def heap_properties(op: Fields) -> dict[str, Any]:
    """`D3D12_HEAP_PROPERTIES`, as keywords."""
    return {
        "heap_type": op.enum("HeapType", tm.HeapType, tm.HeapType.DEFAULT),
        "cpu_page_property": op.enum(
            "CPUPageProperty", tm.CpuPageProperty, tm.CpuPageProperty.UNKNOWN
        ),
        "memory_pool": op.enum("MemoryPoolPreference", tm.MemoryPool, tm.MemoryPool.UNKNOWN),
    }


def region(start: Fields | None, size: Fields | None) -> tm.TileRegion:
    """A coordinate and a size. No coordinate is the origin, and no size is one tile."""
    keys = ("X", "Y", "Z", "Subresource")
    position = {key.lower(): start.integer(key) for key in keys} if start else {}
    if size is None or not size.boolean("UseBox"):
        return tm.TileRegion.run(size.integer("NumTiles") if size else 1, **position)
    sides = {key.lower(): size.integer(key) for key in ("Width", "Height", "Depth")}
    box = tm.TileRegion.box(**position, **sides)
    if box.tile_count != size.integer("NumTiles"):
        raise size.malformed("NumTiles", f"must be the {box.tile_count} tiles of the box")
    return box


def tile_region(op: Fields) -> tm.TileRegion:
    """The region of `CopyTiles`."""
    return region(op.child("pTileRegionStartCoordinate"), op.child("pTileRegionSize"))


def regions(op: Fields) -> list[tm.TileRegion] | None:
    """The regions of `UpdateTileMappings`, with its rules for null pointers."""
    count = op.integer("NumResourceRegions")
    starts = _counted(op, "pResourceRegionStartCoordinates", op.children, count)
    sizes = _counted(op, "pResourceRegionSizes", op.children, count)
    if starts is None and count != 1:
        raise op.malformed("NumResourceRegions", "must be 1 when there are no coordinates")
    if starts is None and sizes is None:
        return None
    return [
        region(starts[at] if starts else None, sizes[at] if sizes else None) for at in range(count)
    ]


def ranges(op: Fields) -> list[tm.TileRange] | None:
    """The ranges of `UpdateTileMappings`, with its rules for null pointers."""
    if op.is_null("NumRanges"):
        return None
    count = op.integer("NumRanges")
    kinds = _counted(op, "pRangeFlags", lambda key: op.choices(key, _RANGE_KINDS, "flag"), count)
    offsets = _counted(op, "pHeapRangeStartOffsets", op.integers, count)
    counts = _counted(op, "pRangeTileCounts", op.integers, count)
    needs_offsets = kinds is None or {tm.TileRange, _RANGE_KINDS["REUSE_SINGLE_TILE"]} & set(kinds)
    if offsets is None and count and needs_offsets:
        raise op.malformed("pHeapRangeStartOffsets", "is null, but a range maps tiles")
    return [
        (kinds[at] if kinds else tm.TileRange)(
            offsets[at] if offsets else 0, counts[at] if counts else None
        )
        for at in range(count)
    ]


def _counted(
    op: Fields, key: str, read: Callable[[str], list[T] | None], count: int
) -> list[T] | None:
    items = read(key)
    if items is not None and len(items) < count:
        raise op.malformed(key, f"has {len(items)} items, but {count} are needed")
    return items


def box(op: Fields, key: str) -> tm.Box | None:
    """`D3D12_BOX`."""
    edges = ("left", "top", "front", "right", "bottom", "back")
    return (
        None if op.is_null(key) else tm.Box(**{edge: op.child(key).integer(edge) for edge in edges})
    )


def byte_range(op: Fields, key: str) -> tuple[int, int] | None:
    """`D3D12_RANGE`."""
    return (
        None if op.is_null(key) else (op.child(key).integer("Begin"), op.child(key).integer("End"))
    )


def texels(op: Fields) -> dict[str, Any]:
    """The subresource, box and pitches of `WriteToSubresource` and its like, as keywords."""
    return {
        "subresource": op.integer("Subresource"),
        "box": box(op, "pBox"),
        "row_pitch": op.optional_integer("RowPitch"),
        "depth_pitch": op.optional_integer("DepthPitch"),
    }


def callers_memory(memory: Fields) -> memoryview:
    """Zeros that lie in their tile as the caller's did, so that heaps are carved alike."""
    size = memory.integer("size")
    block = zeros(memory, size + tm.TILE_SIZE)
    start = (memory.integer("misalignment") - np.asarray(block).ctypes.data) % tm.TILE_SIZE
    return block[start : start + size]


def zeros(op: Fields, size: int) -> memoryview:
    """Memory of the size that an op asks for."""
    try:
        return np.zeros(size, np.uint8).data
    except (MemoryError, ValueError, OverflowError):
        raise op.malformed("size", "is more than this machine's memory") from None


def footprint(placed: Fields) -> tm.Footprint:
    """`D3D12_PLACED_SUBRESOURCE_FOOTPRINT`."""
    sizes = map(placed.integer, ("Width", "Height", "Depth", "RowPitch"))
    return tm.Footprint(placed.integer("Offset"), placed.enum("Format", tm.Format), *sizes)


def data(op: Fields, size: int) -> bytes:
    """The `size` bytes that an op stores: its own, or those that its seed generates."""
    if "data" not in op:
        zeros(op, size)  # Refuses a size that cannot be generated.
        return generate(op.integer("seed"), size)
    try:
        stored = zlib.decompressobj().decompress(base64.b64decode(op.text("data")), size + 1)
    except (ValueError, OverflowError, zlib.error) as error:
        raise op.malformed("data", f"is not zlib in base64: {error}") from None
    if len(stored) != size:
        raise op.malformed("data", f"does not hold {size} bytes")
    return stored


def generate(seed: int, size: int) -> bytes:
    """The first `size` bytes of splitmix64."""
    words = np.arange(1, (size + 7) // 8 + 1, dtype="<u8")
    words *= np.uint64(0x9E3779B97F4A7C15)
    words += np.uint64(seed)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        words ^= words >> np.uint64(shift)
        words *= np.uint64(factor)
    return words.view(np.uint8)[:size].tobytes()


def span_hash(span: Fields, memory: memoryview) -> str:
    """The SHA-256 of the rows of a span."""
    offset, size = span.integer("offset"), span.integer("size")
    rows, slices = span.integer("rows", 1), span.integer("slices", 1)
    row_pitch = span.integer("row_pitch") if rows > 1 else 0
    slice_pitch = span.integer("slice_pitch") if slices > 1 else 0
    end = offset + (slices - 1) * slice_pitch + (rows - 1) * row_pitch + size
    if max(end, slices * max(rows, 1) * max(size, 1)) > len(memory):
        raise span.malformed("size", f"reaches past the buffer's {len(memory)} bytes")
    digest = hashlib.sha256()
    for z in range(slices):
        for y in range(rows):
            start = offset + z * slice_pitch + y * row_pitch
            digest.update(memory[start : start + size])
    return digest.hexdigest()
