"""Each finding has a test that triggers it, and a near miss. Any other warning fails a test."""

import json
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from conftest import ROOT, noise

import tilemem as tm
from tilemem.replay import replay_file

TILE = tm.TILE_SIZE
TO_TILES = tm.TileCopyFlags.LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE
ONE_TILE, TWO_TILES = tm.TileRegion.run(1), tm.TileRegion.run(2)


@pytest.fixture
def device():
    return tm.Device(debug=True)


@contextmanager
def finds(name, label=None, **fields):
    with pytest.warns(tm.DebugWarning) as caught:
        yield
    [warning] = caught
    finding = warning.message.finding
    assert (finding.id, finding.label) == (name, label)
    assert {field: getattr(finding, field) for field in fields} == fields
    assert finding.fix in str(warning.message)
    assert warning.filename == __file__


def buffer(device, heap_type=tm.HeapType.UPLOAD, size=2 * TILE, filled=False):
    desc = tm.ResourceDesc.buffer(size)
    made = device.create_committed_resource(desc, heap_type, label=heap_type.name.lower())
    if filled:
        made.write(noise(size))
    return made


def texture(device, heap=None, ranges=None, format=tm.Format.R32_UINT, label="texture"):
    made = device.create_reserved_resource(
        tm.ResourceDesc.texture_2d(format, 256, 128), label=label
    )
    device.queue.update_tile_mappings(made, None, heap or device.create_heap(2 * TILE), ranges)
    return made


def submit(device, command, *arguments, **keywords):
    commands = device.create_command_list()
    getattr(commands, command)(*arguments, **keywords)
    device.queue.execute(commands)


def test_write_outside_the_written_range(device):
    upload = buffer(device)
    mapping = upload.map()
    mapping[10:20] = b"0123456789"
    mapping.unmap((10, 20))

    mapping = upload.map()
    np.asarray(mapping)[100:121] = 7
    with finds("write-outside-range", "upload", byte_range=(120, 121)):
        mapping.unmap((100, 120))
    assert [finding.id for finding in device.findings] == ["write-outside-range"]


def test_nested_and_aliased_mappings_may_declare_their_writes_later(device):
    heap = device.create_heap(TILE, tm.HeapType.UPLOAD)
    a, b = (device.create_placed_resource(heap, 0, tm.ResourceDesc.buffer(TILE)) for _ in range(2))
    with a.map() as outer:
        outer[0] = 1
        a.map().unmap((0, 0))
        b.map().unmap((0, 0))
    assert device.findings == []


def test_a_copy_into_a_mapped_buffer_is_not_the_cpus_write(device):
    readback = buffer(device, tm.HeapType.READBACK)
    mapping = readback.map()
    submit(device, "copy_resource", readback, buffer(device, filled=True))
    device.queue.wait_idle()
    mapping.unmap((0, 0))
    assert device.findings == []


def test_write_through_a_view_after_unmap(device):
    upload, default = buffer(device), buffer(device, tm.HeapType.DEFAULT)
    with upload.map() as mapping:
        view = np.asarray(mapping)
        view[:] = 1
    assert view[5] == 1
    submit(device, "copy_resource", default, upload)
    device.queue.wait_idle()

    view[5] = 2
    with finds("write-after-unmap", "upload", byte_range=(5, 6)):
        submit(device, "copy_resource", default, upload)
    device.queue.wait_idle()
    view[6] = 2
    del view
    with finds("write-after-unmap", "upload", byte_range=(6, 7)):
        device.queue.wait_idle()


def test_reading_write_combined_memory(device):
    upload, readback = (
        buffer(device, filled=True),
        buffer(device, tm.HeapType.READBACK, filled=True),
    )
    readback.read()
    readback.map(read_range=None)[0:4]
    mapping = upload.map(read_range=(9, 9))
    with finds("read-of-write-combined", "upload", byte_range=(0, 4)):
        mapping[0:4]
    with finds("read-of-write-combined", "upload", byte_range=(8, 9)):
        upload.map(read_range=(8, 9))
    with finds("read-of-write-combined", "upload", byte_range=(0, 2 * TILE)):
        upload.read()


def test_changing_memory_that_work_uses(device):
    upload, default = buffer(device), buffer(device, tm.HeapType.DEFAULT)
    with upload.map() as mapping:
        submit(device, "copy_buffer_region", default, 0, upload, 0, 100)
        mapping[100] = 1
        device.queue.wait_idle()

        submit(device, "copy_buffer_region", default, 0, upload, 0, 100)
        mapping[99] = 1
        submit(device, "copy_buffer_region", default, 100, upload, 0, 100)
        with finds("changed-while-in-use", "upload", byte_range=(0, 100)):
            device.queue.wait_idle()


def test_writing_while_a_fence_holds_the_list_back_is_correct(device):
    upload, default = buffer(device), buffer(device, tm.HeapType.DEFAULT)
    fence = device.create_fence()
    with upload.map() as mapping:
        for frame in (1, 2):
            device.queue.wait(fence, frame)
            submit(device, "copy_resource", default, upload)
            mapping[0] = frame
            fence.signal(frame)
            if frame == 1:
                assert default.read_bytes(0, 1) == b"\1"
        mapping[0] = 3
        with finds("changed-while-in-use", "upload"):
            device.queue.wait_idle()


def test_mapping_a_readback_buffer_before_its_fence(device):
    readback, fence = buffer(device, tm.HeapType.READBACK), device.create_fence()
    submit(device, "copy_buffer_region", readback, 64, buffer(device, filled=True), 0, 64)
    device.queue.signal(fence, 1)
    readback.map(read_range=(0, 64))
    with finds("read-before-fence", "readback", byte_range=(64, 128)):
        early = readback.map()
    assert early[64:128] == bytes(64)
    fence.wait(1)
    assert readback.map()[64:128] == noise(2 * TILE)[:64].tobytes()


def test_reading_what_nothing_has_written(device):
    tiled = texture(device)
    tiled.write_tiles(ONE_TILE, noise(TILE))
    tiled.read_tiles(ONE_TILE)
    with finds("never-written", "texture", tile=1):
        tiled.read_tiles(TWO_TILES)
    device.queue.unmap_tiles(tiled)
    tiled.read_tiles(TWO_TILES)

    submit(device, "copy_tiles", tiled, ONE_TILE, buffer(device), 0, TO_TILES)
    with finds("never-written", "upload"):
        device.queue.wait_idle()


def test_memory_that_others_can_write_counts_as_written(device):
    texture(device, device.create_heap_over(bytearray(2 * TILE))).read()
    heap = device.create_heap(2 * TILE)
    assert heap.bus_address
    texture(device, heap).read()


def test_reading_through_an_alias(device):
    heap = device.create_heap(2 * TILE)
    texture(device, heap).write(noise(2 * TILE))
    texture(device, heap, format=tm.Format.R32_FLOAT).read()
    with finds("alias-not-inherited", "other", tile=0):
        texture(device, heap, format=tm.Format.R8G8B8A8_UNORM, label="other").read()

    window = device.create_placed_resource(heap, 0, tm.ResourceDesc.buffer(TILE), label="window")
    with finds("alias-not-inherited", "window"):
        window.read()
    layout = tm.TextureLayout.STANDARD_SWIZZLE_64KB
    standard = tm.ResourceDesc.texture_2d(tm.Format.R32_UINT, 128, 128, layout=layout)
    device.create_placed_resource(heap, 0, standard).write(noise(TILE))
    window.read()


def test_one_copy_writing_a_heap_tile_twice(device):
    tiled = texture(device, ranges=tm.TileRange.reuse(0))
    tiled.write_tiles(ONE_TILE, noise(TILE))
    tiled.write_tiles(tm.TileRegion.run(1, x=1), noise(TILE))
    tiled.read()
    with finds("tile-written-twice", "texture", tile=1):
        tiled.write(noise(2 * TILE))


def test_a_copy_overlapping_its_source_through_mappings(device):
    heap = device.create_heap(4 * TILE)
    source = texture(device, heap, label="source")
    source.write(noise(2 * TILE))
    submit(device, "copy_resource", texture(device, heap, tm.TileRange(2)), source)
    device.queue.wait_idle()
    submit(device, "copy_resource", texture(device, heap, tm.TileRange(1)), source)
    with finds("overlap-through-mappings", "source", tile=1):
        device.queue.wait_idle()


def test_a_broken_no_hazard_promise(device):
    tiled, upload = texture(device), buffer(device, filled=True)
    promise, second = TO_TILES | tm.TileCopyFlags.NO_HAZARD, tm.TileRegion.run(1, x=1)
    unmap = {"ranges": tm.TileRange.null(), "flags": tm.TileMappingFlags.NO_HAZARD}
    submit(device, "copy_tiles", tiled, ONE_TILE, upload, 0, promise)
    device.queue.update_tile_mappings(tiled, second, **unmap)
    submit(device, "copy_tiles", tiled, second, upload, 0, promise)
    with finds("broken-no-hazard", "texture", tile=0):
        submit(device, "copy_tiles", tiled, ONE_TILE, upload, 0, promise)
    with finds("broken-no-hazard", "texture", tile=1):
        device.queue.update_tile_mappings(tiled, second, **unmap)
    device.queue.wait_idle()
    submit(device, "copy_tiles", tiled, ONE_TILE, upload, 0, promise)


@pytest.mark.parametrize("is_coherent", [True, False])
def test_placed_resources_sharing_a_cache_line(is_coherent):
    device = tm.Device(debug=True, cache=None if is_coherent else tm.SimulatedCache(TILE, line=64))
    heap = device.create_heap(256, tm.HeapType.READBACK)
    desc = tm.ResourceDesc.buffer(40, flags=tm.ResourceFlags.USE_TIGHT_ALIGNMENT)
    kept = [device.create_placed_resource(heap, offset, desc) for offset in (0, 128)]
    if is_coherent:
        kept.append(device.create_placed_resource(heap, 40, desc))
    else:
        with finds("shared-cache-line", "third", byte_range=(0, 24)):
            device.create_placed_resource(heap, 40, desc, label="third")


def test_a_wait_on_a_fence_that_is_gone(device):
    fence = device.create_fence()
    device.queue.wait(fence, 1)
    with pytest.raises(tm.WaitTimeoutError):
        device.queue.wait_idle(timeout=0.01)
    del fence
    with finds("wait-never-satisfied"):
        device.queue.wait_idle(timeout=0.01)


def test_blocking_for_ever_is_reported_unless_another_thread_could_signal(device):
    fence = device.create_fence()
    device.queue.wait(fence, 1)
    (timer := threading.Timer(0.02, fence.signal, [1])).start()
    device.queue.wait_idle()
    timer.join()

    device.queue.wait(fence, 2)
    with pytest.raises(tm.DebugWarning, match="wait for 2 on a fence at 1"):
        device.queue.wait_idle()


def test_a_signal_that_is_lowered_still_releases_work_that_was_put_off(device):
    fence = device.create_fence()
    device.queue.wait(fence, 1)
    fence.signal(1)
    fence.signal(0)
    assert device.queue.poll()


def test_nothing_is_found_or_put_off_without_the_layer():
    device = tm.Device()
    readback = buffer(device, tm.HeapType.READBACK)
    submit(device, "copy_resource", readback, buffer(device, filled=True))
    assert readback.map()[:] == noise(2 * TILE).tobytes()
    assert device.findings == []


def test_the_recordings_run_clean():
    for path in (ROOT / "testdata/recordings").glob("*.json"):
        assert replay_file(path, debug=True) > 0


def test_the_dump_shows_heaps_resources_and_mappings(device):
    heap = device.create_heap(4 * TILE, label='pool "é"\n')
    tiled, upload = texture(device, heap, tm.TileRange(2)), buffer(device)
    with upload.map():
        state = json.loads(device.dump())
    assert state["heaps"][0]["label"] == 'pool "é"\n'
    assert state["resources"][tiled.id]["mappings"] == [
        {"first_tile": 0, "count": 2, "heap": heap.id, "first_heap_tile": 2}
    ]
    assert state["resources"][upload.id]["map_count"] == state["statistics"]["live_maps"] == 1
    assert state["statistics"]["used_bytes"] == 6 * TILE
