"""Times the residency policy from Python, with 1,000 textures of 16384x16384 RGBA8 texels.

Contenders take turns, and each figure is the median of its turns.
"""

import itertools
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from textures import race, row

import tilemem as tm

DESC = tm.ResourceDesc.texture_2d(tm.Format.R8G8B8A8_UNORM, 16384, 16384, mip_levels=0)
SIDE, TEXTURES, SEEN, LOADS, POOL_TILES, FRAMES = 128, 1000, 100, 256, 16384, 32

Scene = Callable[[int], np.ndarray]
"""Gives a texture's feedback at a step of the camera's path."""


def patch(step: int) -> np.ndarray:
    """A window of 6x6 tiles is sampled at mip 0, and the rest not at all."""
    feedback = np.full((SIDE, SIDE), 255, np.uint8)
    feedback[60:66, 2 * step : 2 * step + 6] = 0
    return feedback


def terrain(step: int) -> np.ndarray:
    """Every entry is sampled, at a mip that rises with the distance from the camera."""
    y, x = np.ogrid[:SIDE, :SIDE]
    return np.log2(np.hypot(x - 2 * step, y - 64).clip(1)).astype(np.uint8)


def frames(name: str, scene: Scene) -> None:
    """A frame is its feedback, the update and the report, with a pool that is full."""
    residency = tm.Residency(POOL_TILES, frames_in_flight=2, loads_per_frame=LOADS)
    tiling = DESC.tiling()
    seen = [residency.add(tiling) for _ in range(TEXTURES)][:: TEXTURES // SEEN]
    # Each texture has maps of its own. The camera goes to and fro, and is elsewhere on each.
    steps = [*range(SIDE // 2 - 3), *range(SIDE // 2 - 3, 0, -1)]
    views = [scene(step) for step in steps]
    maps, out = [views[0].copy() for _ in seen], np.empty((SIDE, SIDE), np.uint8)
    clock = itertools.count()
    samples: dict[str, list[float]] = {"ours": [], "numpy": []}

    def frame() -> int:
        now = next(clock)
        for at, feedback in enumerate(maps):
            feedback[:] = views[(now // 2 + at) % len(views)]
        start = time.perf_counter()
        for feedback in maps:
            np.minimum(feedback, out, out=out)
        middle = time.perf_counter()
        for texture, feedback in zip(seen, maps, strict=True):
            residency.request_feedback(texture, feedback)
        plan = residency.update()
        residency.loaded(plan.loads)
        samples["ours"].append(time.perf_counter() - middle)
        samples["numpy"].append(middle - start)
        return len(plan.loads)

    while residency.counts.evictions < POOL_TILES:
        frame()
    loads = np.median([frame() for _ in range(FRAMES)])
    ours, numpy = (np.median(seconds[-FRAMES:]) for seconds in samples.values())
    figure = (
        f"{ours * 1e6:.0f} us with {loads:.0f} loads, {ours / numpy:.2f}x the time of np.minimum"
    )
    row(f"Residency frame: {name}", figure, "5x", ours <= 5 * numpy and loads == LOADS)


def residency_maps() -> None:
    """Against a NumPy copy of the result."""
    residency, device = tm.Residency(1024), tm.Device()
    number = residency.add(DESC.tiling())
    residency.request_feedback(number, terrain(20))
    residency.loaded(residency.update().loads)
    streamer, texture = tm.Streamer(device, 1 << 20), device.create_reserved_resource(DESC)
    streamer.add(texture, lambda *_: b"")
    calls = range(2000)

    def copies(result: np.ndarray) -> None:
        for _ in calls:
            result.copy()

    def of_residency() -> None:
        for _ in calls:
            residency.residency_map(number)

    def of_streamer() -> None:
        for _ in calls:
            streamer.residency_map(texture)

    # glibc copies ten times slower between some addresses, so the best of several counts.
    results = [residency.residency_map(number) for _ in range(4)]
    peers = {f"copy {at}": partial(copies, result) for at, result in enumerate(results)}
    seconds = race({**peers, "Residency": of_residency, "Streamer": of_streamer})
    copy = min(seconds.pop(name) for name in peers)
    for name, ours in seconds.items():
        figure = f"{ours / len(calls) * 1e9:.0f} ns, {ours / copy:.2f}x the time of a NumPy copy"
        row(f"{name}.residency_map", figure, "2x", ours <= 2 * copy)


if __name__ == "__main__":
    residency_maps()
    frames("a patch of each texture", patch)
    frames("all of each texture", terrain)
