"""A camera that zooms into a texture, and then pans over all of it. Triples are x, y and z."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import tilemem as tm

Triple = tuple[int, ...]

SCREEN = (32, 18, 2)
"""The most tiles that the camera sees at a time."""


class View(NamedTuple):
    """A box of tiles in one mip."""

    mip: int
    start: Triple
    end: Triple

    def region(self, layer: int) -> tm.TileRegion:
        """The same tiles, in a layer."""
        x, y, z = self.start
        width, height, depth = (b - a for a, b in zip(self.start, self.end, strict=True))
        size = {"width": width, "height": height, "depth": depth}
        return tm.TileRegion.box(x=x, y=y, z=z, **size, mip=self.mip, layer=layer)


class Camera:
    """Sees as much as fits in `room` tiles, together with the parents that it needs."""

    def __init__(self, grids: list[Triple], room: int) -> None:
        self.grids = grids
        self.window = [1, 1, 1]
        for _, axis in product(range(max(SCREEN)), range(3) if grids else ()):
            wider = [side + (at == axis) for at, side in enumerate(self.window)]
            # Half the texture at most, so that there is somewhere to pan to.
            is_modest = wider[axis] <= min(SCREEN[axis], (grids[0][axis] + 1) // 2)
            if is_modest and self._most_tiles(wider) <= room:
                self.window = wider

    def zoom(self) -> Iterator[View]:
        """From the coarsest mip to the finest, towards the middle."""
        for mip, grid in reversed(list(enumerate(self.grids))):
            start = [
                max(tiles - side, 0) // 2 for tiles, side in zip(grid, self.window, strict=True)
            ]
            yield self._view(mip, tuple(start))

    def pan(self) -> Iterator[View]:
        """Down and up over mip 0, so that new tiles come as rows, which files read fastest."""
        if not self.grids:
            return
        steps = (self.window[0], (self.window[1] + 1) // 2, self.window[2])
        xs, ys, zs = (
            [*range(0, tiles - side, step), tiles - side]
            for tiles, side, step in zip(self.grids[0], self.window, steps, strict=True)
        )
        for z, x in product(zs, xs):
            yield from (self._view(0, (x, y, z)) for y in ys)
            ys.reverse()

    def with_parents(self, view: View) -> list[View]:
        """The view, and the tiles that cover it in each coarser mip."""
        views = [view]
        for mip, grid in list(enumerate(self.grids))[view.mip + 1 :]:
            _, start, end = views[-1]
            start = tuple(min(at // 2, tiles - 1) for at, tiles in zip(start, grid, strict=True))
            end = tuple(min((at + 1) // 2, tiles) for at, tiles in zip(end, grid, strict=True))
            views.append(View(mip, start, end))
        return views

    def _view(self, mip: int, start: Triple) -> View:
        axes = zip(start, self.window, self.grids[mip], strict=True)
        return View(mip, start, tuple(min(at + side, tiles) for at, side, tiles in axes))

    def _most_tiles(self, window: list[int]) -> int:
        """Wherever the window lies. It can straddle tiles in every coarser mip."""
        total = 0
        for grid in self.grids:
            total += math.prod(map(min, window, grid))
            window = [side // 2 + 1 for side in window]
        return total
