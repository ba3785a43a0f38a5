"""Time CopyTiles beside memcpy on this machine."""

import argparse
import ctypes
import functools
import json
import statistics
import timeit
from collections.abc import Callable

import tilemem as tm

FORMATS = (
    tm.Format.R8_UINT,
    tm.Format.R16_UINT,
    tm.Format.R32_UINT,
    tm.Format.R32G32_UINT,
    tm.Format.R32G32B32A32_UINT,
)
SIZES = {"1 tile": 1, "16 tiles": 16, "256 MiB": 4096}
# Long enough for the clock, and short enough that contenders meet the same conditions.
SAMPLE_SECONDS = 0.002


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    parser.add_argument("--threads", type=int, default=1, help="for large copies (default: 1)")
    parser.add_argument("--kernel", choices=tm.kernels(), help="default: the fastest")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def run(arguments: argparse.Namespace) -> int:
    """Each figure is a geometric mean over element sizes, in GB/s."""
    device = tm.Device(threads=arguments.threads, kernel=arguments.kernel)
    rows = {name: _measure(device, tiles) for name, tiles in SIZES.items()}
    if arguments.json:
        print(json.dumps({"kernel": device.kernel, "threads": arguments.threads, "gb_per_s": rows}))
        return 0
    print(f"kernel {device.kernel}, threads {arguments.threads}; GB/s and times memcpy")
    print(f"{'':10}{'memcpy':>8}{'to tiles':>16}{'from tiles':>16}")
    for name, row in rows.items():
        copies = (
            f"{row[key]:9.1f}{row[key] / row['memcpy']:6.2f}x" for key in ("to_tiles", "from_tiles")
        )
        print(f"{name:10}{row['memcpy']:8.1f}{''.join(copies)}")
    return 0


def race(*contenders: Callable[[], object], rounds: int = 5) -> list[float]:
    """Gives each contender turns in rotation, and returns its median seconds for a call."""
    timers = [timeit.Timer(contender) for contender in contenders]
    calls = [int(SAMPLE_SECONDS / max(timer.timeit(1), 1e-7)) + 1 for timer in timers]
    samples = [
        [timer.timeit(n) / n for timer, n in zip(timers, calls, strict=True)] for _ in range(rounds)
    ]
    return [statistics.median(times) for times in zip(*samples, strict=True)]


def _measure(device: tm.Device, tiles: int) -> dict[str, float]:
    size, region = tiles * tm.TILE_SIZE, tm.TileRegion.run(tiles)
    heap = device.create_heap(size, tm.HeapType.GPU_UPLOAD)
    tiled = device.create_placed_resource(heap, 0, tm.ResourceDesc.buffer(size))
    linear = device.create_committed_resource(tm.ResourceDesc.buffer(size), tm.HeapType.GPU_UPLOAD)
    times = []
    with tiled.map() as dst, linear.map() as src:
        addresses = (dst.address or 0, src.address or 0)
        ctypes.memset(addresses[1], 1, size)
        for format in FORMATS:
            texture = device.create_reserved_resource(
                tm.ResourceDesc.texture_2d(format, 16384, 16384)
            )
            device.queue.update_tile_mappings(texture, region, heap)
            contenders: list[Callable[[], object]] = [lambda: ctypes.memmove(*addresses, size)]
            for flags in (
                tm.TileCopyFlags.LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE,
                tm.TileCopyFlags.NONE,
            ):
                commands = device.create_command_list()
                commands.copy_tiles(texture, region, linear, 0, flags)
                contenders.append(functools.partial(device.queue.execute, commands))
            times.append(race(*contenders))
    speeds = [size / statistics.geometric_mean(column) / 1e9 for column in zip(*times, strict=True)]
    return dict(zip(("memcpy", "to_tiles", "from_tiles"), speeds, strict=True))
