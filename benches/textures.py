"""Times baking and streaming a 16384x16384 RGBA8 texture, which takes 1 GiB.

It needs Linux, and 3 GiB in the temporary folder. Contenders take turns, and each figure is the
median of its turns. All files are in the page cache.
"""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import tilemem as tm

DESC = tm.ResourceDesc.texture_2d(tm.Format.R8G8B8A8_UNORM, 16384, 16384)
SIZE, POOL, ROW_TILES, ROUNDS = 1 << 30, 64 << 20, 128, 7
LOAD_TARGETS = {"memory": 0.85, "a baked file": 0.6, "a DDS file": 0.45}
TILEMEM = [sys.executable, "-m", "tilemem"]

Work = Callable[[], object]


def race(contenders: dict[str, Work], after_each: Work = lambda: None) -> dict[str, float]:
    """Each contender's median seconds, after a turn to warm up."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(1 + ROUNDS):
        for name, work in contenders.items():
            start = time.perf_counter()
            work()
            samples[name].append(time.perf_counter() - start)
            after_each()
    return {name: statistics.median(seconds[1:]) for name, seconds in samples.items()}


def private_mib(*arguments: str | Path) -> float:
    """The most anonymous memory that a `tilemem` command has, looked at every millisecond."""
    peak = 0
    with subprocess.Popen([*TILEMEM, *arguments], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"RssAnon:\s*(\d+)", status))])
            time.sleep(0.001)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return peak / 1024


def row(name: str, figure: str, target: str = "", is_met: bool = True) -> None:
    """Prints a line of the table."""
    verdict = target and f"target {target} {'met' if is_met else 'MISSED'}"
    print(f"{name:<44} {figure:<58} {verdict}".rstrip())


def bake(dds: Path, out: Path) -> None:
    """Against `cp`. The command's time includes starting Python."""

    def command(*words: str | Path) -> Work:
        return lambda: subprocess.run(words, check=True, capture_output=True)

    contenders = {
        "cp": command("cp", "--reflink=never", dds, out),
        "Texture.bake": lambda: tm.load_texture(dds).bake(out),
        "tilemem bake": command(*TILEMEM, "bake", dds, "-o", out),
    }
    seconds = race(contenders, after_each=out.unlink)
    cp = seconds.pop("cp")
    for name, ours in seconds.items():
        figure = f"{ours:.3f} s, {ours / cp:.2f}x the time of cp"
        row(f"Bake a 1 GiB DDS: {name}", figure, "1.5x", ours <= 1.5 * cp)
    memory = private_mib("bake", dds, "-o", out)
    row("Private memory of tilemem bake", f"{memory:.0f} MiB", "128 MiB", memory <= 128)


def stream(texels: np.ndarray, sources: dict[str, tm.Texture]) -> None:
    """Against `write_tiles` of the same bytes from memory, a whole pool at a time."""

    def write_tiles(threads: int | None) -> Work:
        device = tm.Device(threads=threads)
        texture, heap = device.create_reserved_resource(DESC), device.create_heap(POOL)

        def work() -> None:
            for number, data in enumerate(texels.reshape(-1, POOL)):
                region = tm.TileRegion.run(heap.tile_count, y=number * heap.tile_count // ROW_TILES)
                device.queue.update_tile_mappings(texture, region, heap)
                texture.write_tiles(region, data)

        return work

    def load(source: tm.Texture, read_threads: int = 0) -> Work:
        device = tm.Device(threads=1)
        texture = device.create_reserved_resource(DESC)
        streamer = tm.Streamer(device, POOL, read_threads=read_threads)
        streamer.add(texture, source)

        def work() -> None:
            for y in range(0, ROW_TILES, 2):
                streamer.request(texture, tm.TileRegion.run(2 * ROW_TILES, y=y))
                while streamer.update().pending:
                    pass
            assert streamer.counts.loads % ROW_TILES**2 == 0
            assert texture.read_tiles(tm.TileRegion.box(x=5, y=y)) == source.tile(5, y)

        return work

    loads = {name: load(source) for name, source in sources.items()}
    files = [name for name in sources if name != "memory"]
    loads |= {f"{name}, read_threads=1": load(sources[name], 1) for name in files}
    seconds = race({"one thread": write_tiles(1), "all threads": write_tiles(None), **loads})
    for name in ("one thread", "all threads"):
        row(f"write_tiles, {name}", f"{SIZE / seconds[name] / 1e9:.1f} GB/s")
    for name in loads:
        ratio, threaded = (seconds[peer] / seconds[name] for peer in ("one thread", "all threads"))
        figure = (
            f"{SIZE / seconds[name] / 1e9:.1f} GB/s, {ratio:.2f}x one thread, {threaded:.2f}x all"
        )
        target = LOAD_TARGETS.get(name, 0)
        row(f"Streamer loads from {name}", figure, f"{target}x" if target else "", ratio >= target)


def slow_source() -> None:
    """The longest `update` while 256 tiles come from a source that takes 2 ms for each."""

    def source(*_: object) -> bytes:
        time.sleep(0.002)
        return bytes(tm.TILE_SIZE)

    for read_threads in (0, 8):
        device = tm.Device()
        texture = device.create_reserved_resource(DESC)
        streamer = tm.Streamer(device, POOL, read_threads=read_threads)
        streamer.add(texture, source)
        streamer.request(texture, tm.TileRegion.run(256))
        updates = []
        while streamer.counts.loads < 256:
            start = time.perf_counter()
            streamer.update()
            updates.append(time.perf_counter() - start)
            time.sleep(0.004)
        figure = f"{max(updates) * 1e3:.1f} ms in the longest of {len(updates)} updates"
        row(f"2 ms of latency, read_threads={read_threads}", figure)


def main() -> None:
    """Makes the files, and prints the table."""
    texels = np.random.default_rng(0).integers(0, 1 << 63, SIZE // 8).view(np.uint8)
    slow_source()
    in_memory = tm.Texture(DESC, texels)
    with TemporaryDirectory() as folder:
        dds, baked = Path(folder, "texture.dds"), Path(folder, "texture.tiles")
        in_memory.save_dds(dds)
        os.sync()
        bake(dds, baked)
        os.sync()
        on_disk = {"a baked file": tm.load_texture(baked), "a DDS file": tm.load_texture(dds)}
        stream(texels, {"memory": in_memory, **on_disk})
        extra = private_mib("stream", dds, "--budget", str(POOL)) - (POOL >> 20)
        row("Private memory of tilemem stream", f"pool + {extra:.0f} MiB", "64 MiB", extra <= 64)


if __name__ == "__main__":
    main()
