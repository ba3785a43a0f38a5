"""Timing a swizzle beside a plain copy."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from tilemem import _native
from tilemem._enums import Format
from tilemem._errors import InvalidArgumentError
from tilemem._native import Pattern, SurfaceLayout, TextureFormat
from tilemem._surfaces import Block

# Long enough for the clock, and short enough that contenders meet the same conditions.
SAMPLE_SECONDS = 0.002


class Speeds(NamedTuple):
    """GB/s of texels, padding not counted."""

    memcpy: float
    to_tiles: float
    from_tiles: float


def benchmark(
    layout: SurfaceLayout | Pattern | str | int,
    format: Block | TextureFormat | Format | str | None = None,
    size: Sequence[int] | None = None,
    *,
    threads: int = 1,
    kernel: str | None = None,
) -> Speeds:
    """Times both directions of one case, in turns with a plain copy of as many bytes.

    A `SurfaceLayout` stands alone. A layout's name or modifier needs a format and a size in texels.
    A `Pattern` needs a size, which counts elements if there is no format.
    """
    import numpy as np

    copies: list[Callable[..., object]]
    if isinstance(layout, Pattern) and size is not None:
        rows = SurfaceLayout(
            "linear", Block(layout.element_bytes) if format is None else format, size
        )
        if rows.block.bytes != layout.element_bytes:
            raise InvalidArgumentError(
                f"the format has {rows.block.bytes} bytes, and the pattern {layout.element_bytes}"
            )
        elements = rows.subresource().elements
        lengths = rows.linear_bytes * layout.samples, layout.swizzled_size(elements)
        functions = _native.swizzle, _native.unswizzle
        copies = [partial(function, pattern=layout, size=elements) for function in functions]
    else:
        if isinstance(layout, str | int) and format is not None and size is not None:
            layout = SurfaceLayout(layout, format, size)
        elif not isinstance(layout, SurfaceLayout) or format is not None or size is not None:
            raise InvalidArgumentError(
                "give a SurfaceLayout alone, a name with a format and a size, "
                "or a Pattern with a size"
            )
        lengths = layout.linear_bytes, layout.swizzled_bytes
        copies = [layout.swizzle, layout.unswizzle]

    # Both sides start on a cache line, as a GPU's memory does.
    buffers = [np.ones(length + 64, np.uint8) for length in lengths]
    linear, tiled = (buffer[-buffer.ctypes.data % 64 :][: len(buffer) - 64] for buffer in buffers)
    times = race(
        partial(np.copyto, tiled[: len(linear)], linear),
        partial(copies[0], linear, out=tiled, threads=threads, kernel=kernel),
        partial(copies[1], tiled, out=linear, threads=threads, kernel=kernel),
        rounds=11,
    )
    return Speeds(*(len(linear) / seconds / 1e9 for seconds in times))


def race(*contenders: Callable[[], object], rounds: int = 5) -> list[float]:
    """Gives each contender turns in rotation, and returns its median seconds for a call."""
    import statistics
    import timeit

    timers = [timeit.Timer(contender) for contender in contenders]
    calls = [int(SAMPLE_SECONDS / max(timer.timeit(1), 1e-7)) + 1 for timer in timers]
    samples = [
        [timer.timeit(n) / n for timer, n in zip(timers, calls, strict=True)] for _ in range(rounds)
    ]
    return [statistics.median(times) for times in zip(*samples, strict=True)]
