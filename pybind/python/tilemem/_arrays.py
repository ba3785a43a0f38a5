"""NumPy arrays for results. Imported on first use, so that `import tilemem` loads no NumPy."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilemem._enums import Dimension, Format
from tilemem._native import ResourceDesc

_NUMPY_KIND = {"FLOAT": "f", "SINT": "i", "SNORM": "i"}


def element_type(format: Format) -> tuple[np.dtype[Any], int]:
    """The type and number of an element's channels, in the order that they are stored.

    Channels of unequal size make one integer, and a block of several texels is its bytes.
    """
    size = format.info.bytes_per_block or 6  # 420_OPAQUE: four luma and two chroma samples
    if format.info.block != (1, 1):
        return np.dtype(np.uint8), size
    channels, _, kind = format.name.partition("_")
    bits = [int(count) for count in re.findall(r"[RGBADX](\d+)", channels)]
    if bits and set(bits) == {8 * size // len(bits)} and bits[0] % 8 == 0:
        return np.dtype(f"<{_NUMPY_KIND.get(kind, 'u')}{bits[0] // 8}"), len(bits)
    return np.dtype(f"<u{size}"), 1


def empty(desc: ResourceDesc, subresource: int, size: list[int]) -> NDArray[Any]:
    """An array for a box of `size` bytes, rows and slices."""
    row_bytes, rows, slices = size
    if desc.dimension == Dimension.BUFFER:
        return np.empty(row_bytes, np.uint8)
    info = desc.subresource_info(subresource)
    dtype, channels = element_type(info.format)
    axes = desc.dimension - Dimension.BUFFER
    shape = [slices, rows, row_bytes // info.element_bytes][-axes:]
    return np.empty(shape + [count for count in (desc.sample_count, channels) if count > 1], dtype)


def mapping_table(first: int, count: int, runs: list[tuple[int, ...]]) -> NDArray[np.int32]:
    """A heap id and a heap tile for each of `count` tiles, from their runs."""
    table = np.full((count, 2), -1, np.int32)
    starts, lengths, heaps, heap_tiles = np.array(runs, np.int64).reshape(-1, 4).T
    steps = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
    rows = np.repeat(starts - first, lengths) + steps
    table[rows, 0] = np.repeat(heaps, lengths)
    table[rows, 1] = np.repeat(heap_tiles, lengths) + steps
    return table
