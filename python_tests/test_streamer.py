"""The streamer's binding. Its policy is tested in core/tests/streaming.rs."""

import contextlib
import gc
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import noise

import tilemem as tm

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
