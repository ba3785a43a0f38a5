"""Times the Python interface beside Rust, NumPy and mmap, on one thread, and prints ratios."""

import ctypes
import mmap
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilemem as tm
from tilemem.cli.bench import FORMATS, race

Array = NDArray[np.uint8]
Turn = Callable[[], object]

RUST = ctypes.CDLL(str(next(Path("target/release").glob("*rust_timings.[sd][oly]*"))))
RUST.time_copy.restype = ctypes.c_double


def show(name: str, figure: str, target: str = "", is_met: bool = True) -> None:
    verdict = f"target {target} {'met' if is_met else 'MISSED'}" if target else ""
    print(f"{name:<52} {figure:<44} {verdict}")


def numpy_turns(pattern: tm.Pattern, dst: Array, src: Array, to_tiles: bool) -> list[Turn]:
    """NumPy's two best ways: `take` of 16-byte items, and a transpose of bit-sized axes."""
    bits = pattern.bits.split()[4:][::-1]
    linear_bits = sorted(bits, key=lambda bit: (bit[0], int(bit[1:])), reverse=True)
    to, source = (bits, linear_bits) if to_tiles else (linear_bits, bits)
    axes = [0] + [source.index(bit) + 1 for bit in to]
    cells, out = (array.view(np.complex128).reshape(-1, 4096) for array in (src, dst))
    shape = (-1,) + (2,) * 12
    index = np.arange(4096).reshape(shape).transpose(axes).ravel()
    return [
        partial(np.take, cells, index, 1, out, "clip"),
        partial(np.copyto, out.reshape(shape), cells.reshape(shape).transpose(axes)),
    ]


def copy_cells(tiles: int) -> Iterator[dict[str, float]]:
    """For each element size and direction: the seconds of each contender."""
    device, size, region = tm.Device(threads=1), tiles * tm.TILE_SIZE, tm.TileRegion.run(tiles)
    desc = tm.ResourceDesc.buffer(max(size, 2 << 20))
    buffers = (device.create_committed_resource(desc, tm.HeapType.READBACK) for _ in range(2))
    src, dst = (np.asarray(buffer.map())[:size] for buffer in buffers)
    src[:] = np.frombuffer(np.random.default_rng(0).bytes(size), np.uint8)
    for bits, format in enumerate(FORMATS):
        pattern = tm.Pattern.standard_2d(1 << bits)
        shape = (pattern.tile[0], pattern.tile[1] * tiles)
        for to_tiles in (True, False):
            tiled, linear = (dst, src) if to_tiles else (src, dst)
            texture = device.create_reserved_resource(
                tm.ResourceDesc.texture_2d(format, 16384, 16384)
            )
            device.queue.update_tile_mappings(texture, region, device.create_heap_over(tiled))
            convert: Any = tm.swizzle if to_tiles else tm.unswizzle
            turns: list[Turn] = [
                partial(convert, src, pattern, shape, dst, threads=1),
                partial(texture.write_tiles if to_tiles else texture.read_tiles, region, linear),
                *numpy_turns(pattern, dst, src, to_tiles),
            ]
            results = set()
            for turn in turns:
                dst[-tm.TILE_SIZE :] = 0
                turn()
                results.add(dst[-tm.TILE_SIZE :].tobytes())
            assert len(results) == 1, "the contenders disagree"

            pointers = (ctypes.c_void_p(tiled.ctypes.data), ctypes.c_void_p(linear.ctypes.data))
            rust = partial(RUST.time_copy, *pointers, 1 << bits, tiles, to_tiles)
            rounds = [
                [
                    *race(*turns, partial(np.copyto, dst, src), rounds=1),
                    *(rust(on_device, 1 + 2048 // tiles) for on_device in (False, True)),
                ]
                for _ in range(3)
            ]
            names = ("free", "device", "take", "transpose", "memcpy", "rust free", "rust device")
            yield dict(zip(names, np.median(rounds, axis=0), strict=True))


def against_numpy(row: list[dict[str, float]], way: str) -> float:
    return geometric_mean(min(cell["take"], cell["transpose"]) / cell[way] for cell in row)


def copies() -> None:
    sizes = {"16 tiles": 16, "256 tiles": 256, "128 MiB": 2048}
    cells = {name: list(copy_cells(tiles)) for name, tiles in sizes.items()}
    cells["all sizes"] = [cell for row in cells.values() for cell in row]
    for way, title in (("free", "swizzle, unswizzle"), ("device", "write_tiles, read_tiles")):
        for name, row in cells.items():
            rust = geometric_mean(cell[f"rust {way}"] / cell[way] for cell in row)
            numpy = against_numpy(row, way)
            target = "0.9x and 3x" if name == "all sizes" else ""
            show(
                f"{title}, {name}",
                f"{rust:.2f}x Rust, {numpy:.2f}x NumPy",
                target,
                rust >= 0.9 and numpy >= 3,
            )
    for name, row in cells.items():
        show(f"A plain copy, {name}", f"{against_numpy(row, 'memcpy'):.2f}x NumPy")


def maps() -> None:
    upload = tm.Device().create_committed_resource(tm.ResourceDesc.buffer(4096), tm.HeapType.UPLOAD)
    memory = mmap.mmap(-1, 4096)

    def ours() -> None:
        with upload.map():
            pass

    def theirs() -> None:
        with memoryview(memory):
            pass

    mapped, viewed, empty = race(ours, theirs, lambda: None, rounds=15)
    ratio = (mapped - empty) / (viewed - empty)
    show(
        "with resource.map(): pass",
        f"{(mapped - empty) * 1e9:.0f} ns, {ratio:.2f}x a memoryview's time",
        "2x",
        ratio <= 2,
    )


def mappings() -> None:
    device, count, random = tm.Device(), 10_000, np.random.default_rng(0)
    texture = device.create_reserved_resource(tm.ResourceDesc.texture_2d(FORMATS[4], 16384, 16384))
    heap = device.create_heap(count * tm.TILE_SIZE)
    numbers, targets = random.permutation(65536)[:count], random.permutation(count)
    for name, tiles in (
        ("numbers", numbers),
        ("x and y", np.stack([numbers % 256, numbers // 256], 1)),
    ):
        [seconds] = race(partial(device.queue.map_tiles, texture, tiles, heap, targets), rounds=15)
        assert (texture.tile_mappings()[numbers, 1] == targets).all()
        per_tile = seconds / count * 1e9
        show(
            f"map_tiles, 10,000 scattered, as {name}",
            f"{per_tile:.1f} ns a tile",
            "10 ns",
            per_tile <= 10,
        )


def allocating() -> None:
    pattern = tm.Pattern.standard_2d(4)
    for name, side in (("1 MiB", 512), ("64 MiB", 4096)):
        image = np.ones((side, side, 4), np.uint8)
        swizzle = partial(tm.swizzle, pattern=pattern, size=(side, side), threads=1)
        ours, flipped, copy = race(
            partial(swizzle, image), partial(swizzle, image[::-1]), image.copy
        )
        show(
            f"swizzle into new bytes, {name}",
            f"{copy / ours:.2f}x ndarray.copy; flipped {copy / flipped:.2f}x",
        )


def start_up() -> None:
    commands = ([sys.executable, "-c", code] for code in ("import tilemem", "pass"))
    with_import, without = race(
        *(partial(subprocess.run, command, check=True) for command in commands), rounds=15
    )
    show("import tilemem", f"{(with_import - without) * 1e3:.1f} ms")


if __name__ == "__main__":
    for group in (copies, maps, mappings, allocating, start_up):
        if group.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            group()
