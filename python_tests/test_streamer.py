"""The streamer's binding. Its policy is tested in core/tests/streaming.rs."""

import contextlib
import gc
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import noise

import tilemem as tm
from tilemem.replay import replay_file

SOURCE = tm.texture_from_array(noise(512, 512, 4), mips=True)


def tile(x, y=0):
    return tm.TileRegion.box(x=x, y=y)


def from_callable(subresource, at):
    return SOURCE.subresource(subresource) if at is None else SOURCE.tile(*at, subresource)


def streaming(device, source, tiles=32, **settings):
    texture = device.create_reserved_resource(SOURCE.desc)
    streamer = tm.Streamer(device, tiles * tm.TILE_SIZE, **settings)
    streamer.add(texture, source)
    return streamer, texture


@pytest.mark.parametrize("source", [SOURCE, from_callable])
def test_everything_that_is_requested_arrives(source):
    streamer, texture = streaming(tm.Device(debug=True), source)
    assert streamer.request(texture) == 22
    assert streamer.update() == tm.StreamerUpdate(frame=1, loaded=22, evicted=0, deferred=0)
    for index in range(SOURCE.desc.subresource_count):
        assert texture.read(index) == SOURCE.subresource(index)
    assert streamer.request(texture, [tile(0), tile(1)]) == 0
    assert streamer.counts == tm.StreamerCounts(2, 22, 22, 0, 0, resident_tiles=22)


def test_the_residency_map_has_rows_of_tiles(device):
    streamer, texture = streaming(device, SOURCE)
    streamer.request(texture, tile(3, 1))
    streamer.update()
    expected = [[2, 2, 1, 1], [2, 2, 1, 0], [2, 2, 2, 2], [2, 2, 2, 2]]
    assert np.array_equal(streamer.residency_map(texture), expected)


def test_a_callable_gives_a_wide_tail_once(device):
    wide, calls = tm.texture_from_array(noise(100, 4096, 4)), []
    texture = device.create_reserved_resource(wide.desc)
    streamer = tm.Streamer(device, device.create_heap(4 << 20))
    streamer.add(texture, lambda *part: calls.append(part) or wide.subresource(0))
    streamer.update()
    assert (calls, texture.read()) == ([(0, None)], wide.subresource(0))


@pytest.mark.parametrize(
    ("failure", "error", "cause"),
    [
        (lambda streamer: 1 / 0, ZeroDivisionError, "division"),
        (lambda streamer: b"short", tm.InvalidArgumentError, "gave 5 bytes"),
        (lambda streamer: None, TypeError, "bytes-like"),
        (lambda streamer: streamer.update(), tm.InvalidCallError, "calling it"),
    ],
)
def test_a_failing_source_is_raised_after_the_rest_has_loaded(device, failure, error, cause):
    def source(subresource, at):
        is_broken = (subresource, at) == (0, (1, 0, 0))
        return failure(streamer) if is_broken else from_callable(subresource, at)

    streamer, texture = streaming(device, source)
    streamer.request(texture, tm.TileRegion.run(3))
    with pytest.raises(error, match=cause):
        streamer.update()
    assert list(streamer.residency_map(texture)[0]) == [0, 1, 0, 1]
    assert texture.read_tiles(tile(2)) == SOURCE.tile(2)
    assert streamer.counts.failures == 1


def test_ctrl_c_in_a_source_ends_the_calls(device):
    calls = []

    def source(subresource, at):
        calls.append(subresource)
        if subresource == 0:
            raise KeyboardInterrupt
        return from_callable(subresource, at)

    streamer, texture = streaming(device, source)
    streamer.request(texture)
    with pytest.raises(KeyboardInterrupt):
        streamer.update()
    assert calls.count(0) == 1


def test_a_fence_keeps_tiles_and_textures_in_place(device):
    fence = device.create_fence()
    streamer, texture = streaming(device, SOURCE, 4, frame_fence=fence)
    for x in (0, 1):
        streamer.request(texture, tile(x))
        update = streamer.update()
    assert update.deferred == 1
    with pytest.raises(tm.InvalidCallError, match="not finished"):
        streamer.remove(texture)
    fence.signal(update.frame)
    streamer.remove(texture)
    assert (texture.mapped_runs(), streamer.counts.resident_tiles) == ([], 0)


def test_any_number_of_textures_share_a_pool(device):
    streamer = tm.Streamer(device, 100 * tm.TILE_SIZE)
    sources = [tm.texture_from_array(noise(4, 4, seed=seed)) for seed in range(100)]
    textures = [device.create_reserved_resource(source.desc) for source in sources]
    for texture, source in zip(textures, sources, strict=True):
        streamer.add(texture, source)
    streamer.update()
    assert [texture.read() for texture in textures] == [each.subresource(0) for each in sources]


def test_misuse_is_refused(device):
    streamer, texture = streaming(device, SOURCE)
    other = device.create_reserved_resource(SOURCE.desc.replace(width=256))
    foreign = tm.Device().create_reserved_resource(SOURCE.desc)
    for call, cause in [
        (lambda: tm.Streamer(device, 16), "holds no tile"),
        (lambda: tm.Streamer(device, 1 << 20, loads_per_frame=0), "loads per frame"),
        (lambda: streamer.add(texture, SOURCE), "already"),
        (lambda: streamer.add(other, SOURCE), "differ"),
        (lambda: streamer.add(other, from_callable, layers=(1, 1)), "layer"),
        (lambda: streamer.request(other), "never added"),
        (lambda: streamer.request(foreign), "another device"),
        (lambda: streamer.request(texture, tile(4)), "tile x"),
    ]:
        with pytest.raises(tm.InvalidArgumentError, match=cause):
            call()


def test_threads_take_turns(device):
    streamer, texture = streaming(device, from_callable, 6)

    def frame(number):
        streamer.request(texture, tile(number % 4, number // 4 % 4))
        return streamer.update().frame

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(frame, range(64))) == list(range(1, 65))


def test_a_cycle_through_the_source_is_collected(device):
    class Owner:
        def __init__(self):
            self.streamer, _ = streaming(device, self.load)

        def load(self, subresource, at):
            return from_callable(subresource, at)

    owner = weakref.ref(Owner())
    gc.collect()
    assert (owner(), device.statistics().used_bytes) == (None, 0)


def test_a_source_outlives_collections_during_another_threads_updates(device):
    def failing(subresource, at):
        raise KeyError(at)

    streamer, texture = streaming(device, failing)
    source, is_done = weakref.ref(failing), False
    del failing

    def frames():
        while not is_done:
            streamer.request(texture)
            with contextlib.suppress(KeyError):
                streamer.update()

    ballast = [[] for _ in range(100_000)]  # makes a collection last
    with ThreadPoolExecutor(1) as pool:
        updates = pool.submit(frames)
        for _ in range(40):
            time.sleep(0)
            gc.collect()
        is_done = True
        updates.result()
    del ballast
    assert source() is not None


def settle(streamer):
    """Updates until no thread is reading, and returns the errors that were raised."""
    errors, deadline = [], time.monotonic() + 60
    while time.monotonic() < deadline:
        try:
            if not streamer.update().pending:
                return errors
        except KeyError as error:
            errors.append(error)
        time.sleep(0.001)
    pytest.fail("the reads never ended")


def test_an_update_lists_what_it_loaded_and_evicted(device):
    texture = device.create_reserved_resource(SOURCE.desc)
    streamer = tm.Streamer(device, 4 * tm.TILE_SIZE)
    number = streamer.add(texture, SOURCE)
    streamer.request(texture, np.array([[3, 1]]))
    first = streamer.update()
    assert first.loads.tolist() == [
        (number, 3, 0, 0, 0, 0),
        (number, 2, 0, 0, 0, 1),
        (number, 1, 1, 0, 0, 2),
        (number, 0, 3, 1, 0, 3),
    ]
    feedback = np.full((4, 4), 255, np.uint8)
    feedback[0, 2] = 0
    streamer.request_feedback(texture, feedback)
    second = streamer.update()
    assert second.evictions.tolist() == first.loads[3:].tolist()
    assert second.loads.tolist() == [(number, 0, 2, 0, 0, 3)]
    assert tuple(second) == (2, 1, 1, 0)


@pytest.mark.parametrize(
    "desc",
    [
        tm.ResourceDesc.texture_2d(tm.Format.BC1_UNORM, 1030, 517, mip_levels=0),
        tm.ResourceDesc.texture_2d(tm.Format.R8G8_UNORM, 700, 300, mip_levels=0, array_size=2),
        tm.ResourceDesc.texture_3d(tm.Format.R32_UINT, 70, 65, 40, mip_levels=0),
    ],
)
@pytest.mark.parametrize(("suffix", "threads"), [(None, 0), ("dds", 0), ("dds", 3), ("tiles", 3)])
def test_edges_and_tails_arrive_from_memory_files_and_threads(desc, suffix, threads, tmp_path):
    device = tm.Device(debug=True)
    texture = device.create_reserved_resource(desc)
    parts = [texture.desc.subresource_info(at) for at in range(texture.desc.subresource_count)]
    source = original = tm.Texture(desc, noise(sum(part.packed_bytes for part in parts)))
    if suffix:
        path = tmp_path / f"texture.{suffix}"
        (original.save_dds if suffix == "dds" else original.bake)(path)
        source = tm.load_texture(path)
    streamer = tm.Streamer(device, 64 * tm.TILE_SIZE, read_threads=threads)
    streamer.add(texture, source)
    streamer.request(texture)
    assert settle(streamer) == []
    for part in parts:
        assert texture.read(part.subresource) == original.subresource(part.subresource)


def test_an_update_does_not_wait_for_a_source_on_threads(device):
    may_return, together = threading.Event(), threading.Barrier(3)

    def source(subresource, at):
        if not may_return.is_set():
            together.wait(60)
            may_return.wait(60)
        if (subresource, at) == (0, (1, 0, 0)):
            raise KeyError(at)
        return from_callable(subresource, at)

    streamer, texture = streaming(device, source, read_threads=2)
    streamer.request(texture, tm.TileRegion.run(3))
    update = streamer.update()
    assert (update.loaded, update.pending) == (0, 7)
    together.wait(60)  # two threads are in the source
    assert streamer.update().loaded == 0
    assert (streamer.residency_map(texture) == 10).all()

    may_return.set()
    assert len(settle(streamer)) == 1
    assert list(streamer.residency_map(texture)[0]) == [0, 1, 0, 1]
    assert texture.read_tiles(tile(2)) == SOURCE.tile(2)


def test_a_texture_can_be_replaced_while_it_is_being_read(device):
    may_return = threading.Event()

    def source(subresource, at):
        may_return.wait(60)
        return bytes(len(from_callable(subresource, at)))

    streamer, texture = streaming(device, source, 22, read_threads=2)
    streamer.request(texture)
    streamer.update()
    streamer.remove(texture)
    streamer.add(texture, from_callable)
    streamer.request(texture)
    streamer.update()
    may_return.set()
    settle(streamer)
    assert [texture.read(at) for at in range(10)] == [SOURCE.subresource(at) for at in range(10)]


def test_python_exits_while_threads_are_reading():
    program = """
import time, tilemem as tm
device = tm.Device()
desc = tm.ResourceDesc.texture_2d(tm.Format.R8_UNORM, 4096, 4096)
texture = device.create_reserved_resource(desc)
streamer = tm.Streamer(device, 16 << 20, read_threads=4)
streamer.add(texture, lambda *part: time.sleep(0.001) or bytes(tm.TILE_SIZE))
streamer.request(texture)
assert streamer.update().pending == 256
time.sleep(0.005)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_source_that_gives_a_transposed_tile_is_refused(device):
    streamer, texture = streaming(
        device, lambda *part: noise(4, 128, 128) if part[1] else from_callable(*part)
    )
    streamer.request(texture, tile(0))
    with pytest.raises(tm.InvalidArgumentError, match="shape"):
        streamer.update()


@pytest.mark.parametrize("source", [SOURCE, from_callable])
def test_loads_and_evictions_are_recorded_with_their_texels(source, tmp_path):
    streamer, texture = streaming(tm.Device(record=tmp_path / "calls.json"), source, 4)
    for x in range(4):
        streamer.request(texture, tile(x))
        streamer.update()
        assert texture.read_tiles(tile(x)) == SOURCE.tile(x)
    assert texture.read(4) == SOURCE.subresource(4)
    replay_file(tmp_path / "calls.json")
