"""Takes the camera over each layer in turn, with a streamer feeding it and a checker behind it."""

import time
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import tilemem as tm
from tilemem.cli.stream.camera import Camera, Triple, View
from tilemem.cli.stream.checker import Checker


class Stop(NamedTuple):
    """The end of a frame."""

    layer: int
    view: View | None
    """None for the frame that loads the tail."""


class Report(NamedTuple):
    """What a tour came to."""

    verified: bool
    mismatches: int
    first_mismatch: str | None
    bytes_compared: int
    tiles_loaded: int
    tiles_read_back: int
    hits: int
    evictions: int
    frames: int
    budget_bytes: int
    pool_bytes: int
    peak_resident_bytes: int
    staging_bytes: int
    seconds: float
    load_gb_per_s: float
    overall_gb_per_s: float
    kernel: str


class Tour:
    """Iterating over it does the work. Only one layer is in the pool at a time, with its tail."""

    def __init__(self, source: tm.Texture, budget: int) -> None:
        desc = source.desc
        if desc.dimension == tm.Dimension.TEXTURE1D:
            # Direct3D cannot reserve these, but it can a 2D texture of one row.
            desc = desc.replace(dimension=tm.Dimension.TEXTURE2D)
        self.source, self.source_bytes, self.budget = source, source.packed_bytes, budget
        self.device = tm.Device()
        self.texture = self.device.create_reserved_resource(desc)
        self.tiling = tiling = self.texture.tiling(count=desc.mip_levels)

        least = tiling.tail_tiles + tiling.standard_mips
        if budget < least * tm.TILE_SIZE:
            raise tm.InvalidArgumentError(
                f"a budget of {budget} bytes is too small: this texture needs {least * 64}KiB, "
                "for its tail and one tile of each larger mip"
            )
        pool_tiles = min(budget // tm.TILE_SIZE, tiling.total_tiles // desc.array_size)
        self.streamer = tm.Streamer(self.device, pool_tiles * tm.TILE_SIZE)
        grids: list[Triple] = [grid[:3] for grid in tiling.subresources[: tiling.standard_mips]]
        # What the camera leaves of the pool holds the tiles that it saw last.
        self.camera = Camera(grids, (pool_tiles - tiling.tail_tiles) * 3 // 4)
        self.checker = Checker(self.device, self.texture, source, self.camera.window[0])
        self._load_seconds = self._check_seconds = 0.0
        self._peak_tiles = 0

    def __iter__(self) -> Iterator[Stop]:
        desc = self.source.desc
        for layer in range(desc.array_size):
            self.streamer.add(self.texture, self.source, layers=(layer, layer + 1))
            self._load([])
            start = time.perf_counter()
            for mip in range(self.tiling.standard_mips, desc.mip_levels):
                self.checker.check_packed_mip(layer * desc.mip_levels + mip)
            self._check_seconds += time.perf_counter() - start
            yield Stop(layer, None)

            before: dict[int, View] = {}
            for view in chain(self.camera.zoom(), self.camera.pan()):
                self._load([view.region(layer)])
                start, views = time.perf_counter(), self.camera.with_parents(view)
                for seen in views:
                    self.checker.check_view(seen, layer, before.get(seen.mip))
                before = {seen.mip: seen for seen in views}
                self._check_seconds += time.perf_counter() - start
                yield Stop(layer, view)
            self.checker.finish_layer()
            self.streamer.remove(self.texture)

    def _load(self, regions: list[tm.TileRegion]) -> None:
        """Runs frames until the regions are resident, or nothing more will load."""
        start = time.perf_counter()
        while True:
            self.streamer.request(self.texture, regions)
            update = self.streamer.update()
            if not (update.deferred and update.loaded):
                break
        self._load_seconds += time.perf_counter() - start
        self._peak_tiles = max(self._peak_tiles, self.streamer.counts.resident_tiles)

    def report(self) -> Report:
        """The figures so far."""
        checker, counts, pool_bytes = self.checker, self.streamer.counts, self.streamer.pool.size
        seconds = self._load_seconds + self._check_seconds
        return Report(
            verified=checker.mismatches == 0 and checker.bytes_compared == self.source_bytes,
            mismatches=checker.mismatches,
            first_mismatch=checker.first_mismatch,
            bytes_compared=checker.bytes_compared,
            tiles_loaded=counts.loads,
            tiles_read_back=checker.tiles_read_back,
            hits=counts.hits,
            evictions=counts.evictions,
            frames=self.streamer.frame - 1,
            budget_bytes=self.budget,
            pool_bytes=pool_bytes,
            peak_resident_bytes=self._peak_tiles * tm.TILE_SIZE,
            staging_bytes=self.device.statistics().used_bytes - pool_bytes,
            seconds=seconds,
            load_gb_per_s=counts.loads * tm.TILE_SIZE / self._load_seconds / 1e9,
            overall_gb_per_s=checker.bytes_compared / seconds / 1e9,
            kernel=self.device.kernel,
        )
