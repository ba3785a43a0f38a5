"""Time CopyTiles, or a layout or pattern of your own, beside memcpy on this machine."""

import argparse
import ctypes
import functools
import json
import statistics
from collections.abc import Callable

import tilemem as tm
from tilemem._benchmark import race
from tilemem.cli import dumps

FORMATS = (
    tm.Format.R8_UINT,
    tm.Format.R16_UINT,
    tm.Format.R32_UINT,
    tm.Format.R32G32_UINT,
    tm.Format.R32G32B32A32_UINT,
)
SIZES = {"1 tile": 1, "16 tiles": 16, "256 MiB": 4096}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    dumps.add_layout(parser, required=False)
    parser.add_argument("--pattern", help="in place of a layout, such as 'X0 y0 X1 y1'")
    parser.add_argument("--format", help="for a layout or pattern (default: R8G8B8A8_UNORM)")
    dumps.add_shape(parser, required=False, default="1")
    parser.add_argument("--threads", type=int, default=1, help="for large copies (default: 1)")
    parser.add_argument("--kernel", choices=tm.kernels(), help="default: the fastest")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def run(arguments: argparse.Namespace) -> int:
    """Prints GB/s. For CopyTiles, each figure is a geometric mean over element sizes."""
    device = tm.Device(threads=arguments.threads, kernel=arguments.kernel)
    case = arguments.layout, arguments.pattern, arguments.format, arguments.size
    if any(value is not None for value in case):
        rows = {"your case": _measure_case(arguments)._asdict()}
    else:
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


def _measure_case(arguments: argparse.Namespace) -> tm.Speeds:
    if arguments.size is None or (arguments.layout is None) == (arguments.pattern is None):
        raise tm.InvalidArgumentError("a case needs --size, and either --layout or --pattern")
    format, size = tm.TextureFormat(arguments.format or "R8G8B8A8_UNORM"), arguments.size
    measure = functools.partial(tm.benchmark, threads=arguments.threads, kernel=arguments.kernel)
    if arguments.layout is not None:
        return measure(
            dumps.Dump.from_arguments(arguments, format, size, *dumps.counts(arguments)).first
        )
    if dumps.counts(arguments) != (1, 1):
        raise tm.InvalidArgumentError("--mips and --layers are for a layout, not a pattern")
    element = tm.SurfaceLayout("linear", format, size).block
    return measure(tm.Pattern(arguments.pattern, element.bytes), format, size)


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
