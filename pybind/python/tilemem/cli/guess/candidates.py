"""The surfaces that have exactly the length of a dump."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import tilemem as tm
from tilemem.cli.dumps import Dump, Size

# Without a size, no side is taken to be more than this many times the other.
MAX_ASPECT = 4


def candidates(
    length: int, format: tm.TextureFormat, size: Size | None, mips: int | None, layers: int | None
) -> Iterator[Dump]:
    """Every layout with every value of its options. Whatever else is None is searched for too."""
    # What is wrong whatever the layout is reported, and not taken for a layout that does not fit.
    Dump("linear", format, size or (1 << 15, 1 << 15), mips or 1, layers or 1)
    for tried in [size] if size else _likely_sizes(length, format):
        chain = max(tried).bit_length()
        for layout in tm.layouts():
            for options in _settings(layout):
                for count in range(1, chain + 1) if mips is None else [mips]:
                    try:
                        dump = Dump(layout.name, format, tried, count, layers or 1, options)
                    except tm.InvalidArgumentError:
                        if layout.name.startswith("BROADCOM_SAND") and count == 1:
                            yield from _sand(layout.name, length, format, tried)
                        break
                    if dump.fits(length):
                        yield dump
                    elif dump.length < length:
                        yield from _larger(dump, length, size is not None, layers is None)


def _likely_sizes(length: int, format: tm.TextureFormat) -> list[Size]:
    """Sizes that fill the dump as one image, and powers of two that can with mips or as a cube."""
    block_width, block_height = format.block
    texel_bytes = Dump("linear", format, (240, 240)).length / 240**2
    texels = round(length / texel_bytes)
    widths = range(8 * block_width, math.isqrt(texels * MAX_ASPECT) + 1, 8 * block_width)
    whole = [(width, texels // width) for width in widths if texels % (width * block_height) == 0]
    powers = itertools.product([1 << bit for bit in range(2, 15)], repeat=2)
    rounded = [size for size in powers if texels / 16 < math.prod(size) <= texels]
    return [size for size in dict.fromkeys(rounded + whole) if max(size) <= MAX_ASPECT * min(size)]


def _settings(layout: tm.LayoutInfo) -> Iterator[dict[str, int]]:
    """Every combination of options, the defaults first."""
    values = {option.name: option.values for option in layout.options if option.name != "plane"}
    if "swizzle" in values:
        values["swizzle"] = tuple(range(256, 2048, 256))
    for chosen in itertools.product(*([None, *each] for each in values.values())):
        yield {name: value for name, value in zip(values, chosen, strict=True) if value is not None}


def _larger(dump: Dump, length: int, knows_size: bool, may_add_layers: bool) -> Iterator[Dump]:
    """The same with a wider pitch or with more layers, where that gives `length`."""
    changes: list[tuple[int, dict[str, int]]] = []
    if knows_size and dump.first.pitch:
        changes.append((dump.layers, {"pitch": dump.first.pitch * length // dump.length}))
    if may_add_layers:
        # Padding can make a layer of an array larger or smaller than one alone.
        most = length // dump.first.linear_bytes
        near = length // dump.length
        counts = {*range(2, min(most, 16) + 1), *range(max(near * 7 // 8, 2), near + 2)}
        counts = counts if knows_size else {6} if dump.size[0] == dump.size[1] else set()
        changes += [(count, {}) for count in sorted(counts)]
    for layers, options in changes:
        try:
            other = replace(dump, layers=layers, options={**dump.options, **options})
        except tm.InvalidArgumentError:
            if options:
                continue
            return
        if other.fits(length):
            yield other


def _sand(name: str, length: int, format: tm.TextureFormat, size: Size) -> Iterator[Dump]:
    """SAND with the height of column that `length` implies."""
    width = int(name.removeprefix("BROADCOM_SAND"))
    columns = -(-size[0] * (format.bytes_per_block or 1) // width)
    # The last column is whole, or ends with the image.
    heights = {length // width // columns, (length // width - size[1]) // max(columns - 1, 1)}
    for height in sorted(heights):
        try:
            dump = Dump(f"{name}_COL_HEIGHT({height})", format, size)
        except tm.InvalidArgumentError:
            continue
        if dump.fits(length):
            yield dump
