"""A reserved resource's tiles as an SVG picture, which is how a notebook shows it."""

from collections.abc import Iterator
from html import escape
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tilemem._enums import Dimension, ResourceKind
from tilemem._native import Resource

_WIDTH, _LINE, _GAP = 720, 18, 12
_MOST_TILES = 40_000
_BUFFER_COLUMNS = 32
_UNMAPPED = "#e3e6ea"
_HEAP_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")


class _Grid(NamedTuple):
    title: str
    first: int
    tiles: int
    columns: int

    @property
    def rows(self) -> int:
        return -(-self.tiles // self.columns)


def svg(resource: Resource) -> str | None:
    """A grid for each mip, with a colour for each heap. Other kinds of resource have no picture."""
    if resource.kind != ResourceKind.RESERVED:
        return None
    total, runs = resource.tiling(0, 0).total_tiles, resource.mapped_runs()
    heaps = np.full(min(total, _MOST_TILES), -1)
    for first, count, heap, _ in runs:
        heaps[first : first + count] = heap
    ids = sorted({run[2] for run in runs})
    colours = {heap: _HEAP_COLOURS[at % len(_HEAP_COLOURS)] for at, heap in enumerate(ids)}

    grids = list(_grids(resource, len(heaps)))
    cell = max(2, min(20, 384 // max(max(grid.columns, grid.rows) for grid in grids)))
    caption = f"{sum(run[1] for run in runs)} of {total} tiles are mapped"
    if total > len(heaps):
        caption += f"; the first {len(heaps)} are shown"
    parts = [_text(0, 0, f"{resource!r}"), _text(0, _LINE, caption)]
    for at, heap in enumerate(ids[: len(_HEAP_COLOURS)]):
        parts += [_box(at * 100, 2 * _LINE + 3, 10, 10, colours[heap])]
        parts += [_text(at * 100 + 14, 2 * _LINE, f"heap {heap}")]

    x, y, bottom = 0, 3 * _LINE + 4, 0
    for grid in grids:
        width = max(grid.columns * cell, 7 * len(grid.title))
        if x and x + width > _WIDTH:
            x, y = 0, bottom + _GAP
        parts.append(_text(x, y, grid.title))
        tiles = heaps[grid.first : grid.first + grid.tiles].tolist()
        parts += _cells(x, y + _LINE, cell, grid.columns, [colours.get(it) for it in tiles])
        x, bottom = x + width + _GAP, max(bottom, y + _LINE + grid.rows * cell)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH + 16}" height="{bottom + 16}" '
        f'font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>'
        f'<g transform="translate(8 8)">{"".join(parts)}</g></svg>'
    )


def _grids(resource: Resource, end: int) -> Iterator[_Grid]:
    """The grids of the tiles before `end`. A volume's slices stand one below another."""
    desc = resource.desc
    if desc.dimension == Dimension.BUFFER:
        yield _Grid("tiles", 0, end, min(end, _BUFFER_COLUMNS * max(1, round(end**0.5 / 32))))
        return
    tiling = resource.tiling(0, desc.mip_levels)
    layer_grids = [
        _Grid(f"mip {mip}", first, width * height * depth, width)
        for mip, (width, height, depth, first) in enumerate(tiling.subresources)
        if mip < tiling.standard_mips
    ]
    if tiling.tail_tiles:
        layer_grids.append(_Grid("packed", tiling.tail_start, tiling.tail_tiles, 1))
    for layer, start in enumerate(range(0, end, tiling.total_tiles // desc.array_size)):
        prefix = f"layer {layer}, " if desc.array_size > 1 else ""
        for title, first, count, columns in layer_grids:
            if start + first < end:
                yield _Grid(prefix + title, start + first, min(count, end - start - first), columns)


def _cells(x: int, y: int, cell: int, columns: int, colours: list[str | None]) -> Iterator[str]:
    """Large cells are drawn one by one with a gap, and small ones as runs of one colour."""
    gap = 1 if cell >= 6 else 0
    for row, start in enumerate(range(0, len(colours), columns)):
        tiles = enumerate(colours[start : start + columns])
        for _, run in groupby(tiles, lambda tile: tile if gap else tile[1]):
            (column, colour), *rest = run
            width = (1 + len(rest)) * cell - gap
            yield _box(x + column * cell, y + row * cell, width, cell - gap, colour or _UNMAPPED)


def _box(x: int, y: int, width: int, height: int, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{colour}"/>'


def _text(x: int, y: int, text: str) -> str:
    return f'<text x="{x}" y="{y + 12}" fill="#222">{escape(text)}</text>'
