"""`Device(record=path)`: what it writes replays, and a replay notices when it is wrong."""

import json
import os
import re
import threading

import numpy as np
import pytest
from conftest import ROOT, TILE, buffer, noise, run_python

import tilemem as tm
from tilemem.replay import MalformedRecordingError, MismatchError, replay_file

FIXTURE = ROOT / "testdata/version_1/every_op.json"
TO_TILES = tm.TileCopyFlags.LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE
CPU_HEAP = {
    "heap_type": tm.HeapType.CUSTOM,
    "cpu_page_property": tm.CpuPageProperty.WRITE_BACK,
    "memory_pool": tm.MemoryPool.L0,
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "calls.json"


def ops_of(path):
    return json.loads(path.read_text())["ops"]


def ramp(size, step=1):
    return (np.arange(size) // 64 * step).astype(np.uint8)


def make_every_call(device):
    queue, fence, other = device.queue, device.create_fence(1), device.create_queue()
    desc = tm.ResourceDesc.texture_2d(tm.Format.R8G8B8A8_UNORM, 200, 256, mip_levels=2)
    texture = device.create_reserved_resource(desc, label='tèrrain "1"')
    heap, own = device.create_heap(8 * TILE), ramp(TILE, 3)
    over = device.create_heap_over(own, flags=tm.HeapFlags.ALLOW_ONLY_BUFFERS)
    placed = device.create_placed_resource(over, 0, tm.ResourceDesc.buffer(TILE))
    upload, readback = buffer(device, TILE, "UPLOAD"), buffer(device, TILE, "READBACK")
    first, second = tm.TileRegion.run(1), tm.TileRegion.box(x=1)

    queue.update_tile_mappings(texture, heap=heap)
    queue.update_tile_mappings(texture, [first, second], heap, [tm.TileRange(7), tm.TileRange(6)])
    queue.map_tiles(texture, [2, 3], heap, [5, -1])
    queue.copy_tile_mappings(texture, tm.TileRegion.box(x=1, y=1), texture, tm.TileRegion.box(y=1))
    texture.tile_mappings(1, 2)
    device.translate(texture.gpu_address + TILE + 5)
    with pytest.raises(tm.InvalidArgumentError):
        texture.map()

    commands = device.create_command_list()
    commands.copy_tiles(texture, first, upload, 0, TO_TILES)
    commands.copy_resource(readback, placed)
    commands.copy_buffer_region(readback, 8, upload, 64, 512)
    footprint = tm.Footprint(1024, desc.format, 4, 4, 1, 256)
    commands.copy_texture_region((readback, footprint), texture, src_box=tm.Box(width=4, height=4))
    commands.close()
    view, result = np.asarray(upload.map()), readback.map()
    other.wait(fence, 2)
    other.execute(commands)
    other.signal(fence, 3)
    view[:] = ramp(TILE, 5)
    own[100:200] = 9
    fence.signal(2)
    fence.wait(3)
    assert fence.completed_value == 3
    commands.reset()
    result.invalidate((0, 64))
    assert result[8:12] == bytes([5] * 4)
    result.unmap((0, 0))
    with upload.map() as mapping:
        mapping[3] = 7
        mapping.clean()

    texture.write_tiles(second, ramp(TILE, 7))
    texture.read_tiles(second, out=ramp(TILE, 11))
    texture.write(ramp(1024), box=tm.Box(width=16, height=16))
    texture.read(box=tm.Box(width=8, height=2), row_pitch=64)
    placed.write_bytes(5, b"abc")
    placed.read_bytes(0, 256)
    visible = device.create_committed_resource(desc, **CPU_HEAP)
    visible.write_to_subresource(ramp(256), 1, tm.Box(width=8, height=8))
    visible.read_from_subresource(1)
    del visible
    device.statistics()
    return device.findings


@pytest.mark.filterwarnings("ignore::tilemem.DebugWarning")
def test_every_op_is_recorded_and_replays(path):
    make_every_call(tm.Device(record=path, debug=True))
    source = (ROOT / "host/src/record/op.rs").read_text().partition("pub enum Op")[2]
    variants = re.findall(r"^    ([A-Z]\w+)", source.partition("\n}")[0], re.MULTILINE)
    known = {re.sub(r"(?<=.)(?=[A-Z])", "_", variant).lower() for variant in variants}
    only_replayed = {"create_buffer", "get_findings", "get_tile_mappings", "translate"}
    assert {op["op"] for op in ops_of(path)} == known - only_replayed
    assert replay_file(path) == len(ops_of(path))
    manual = (ROOT / "docs/recordings.md").read_text()
    assert [name for name in known if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("memory", [None, 3], ids=["host", "memory"])
def test_a_recording_replays(path, memory):
    make_every_call(tm.Device(record=path, memory=memory and noise(40 * TILE)[memory:]))
    assert replay_file(path) > 50


@pytest.mark.filterwarnings("ignore::tilemem.DebugWarning")
@pytest.mark.parametrize("old", sorted(FIXTURE.parent.glob("*.json")), ids=lambda path: path.stem)
def test_a_file_of_version_1_replays_into_one_of_version_2(path, old):
    assert replay_file(old, record=path) == len(ops_of(old))
    assert json.loads(path.read_text())["version"] == 2
    assert replay_file(path) > 0


def test_a_replay_notices_each_write_that_is_lost(path):
    document = json.loads(FIXTURE.read_text())
    ops = document["ops"]
    writes = [op for op in ops if "write" in op["op"] or op["op"] in ("execute", "map_tiles")]
    assert len(writes) >= 10
    for lost in writes:
        path.write_text(json.dumps(document | {"ops": [op for op in ops if op is not lost]}))
        with pytest.raises(MismatchError):
            replay_file(path)


def test_any_key_of_the_wrong_type_is_named(path):
    document = json.loads(FIXTURE.read_text())
    for index, op in {op["op"]: (at, op) for at, op in enumerate(document["ops"])}.values():
        for key in op.keys() - {"SizeInBytes", "Alignment", "ppData"}:
            ops = [*document["ops"][:index], op | {key: 0.5}]
            path.write_text(json.dumps(document | {"ops": ops}))
            with pytest.raises(MalformedRecordingError, match=f"op {index}.*key '{key}"):
                replay_file(path)


@pytest.mark.parametrize("path_of_gpu", sorted((ROOT / "testdata/recordings").glob("[b-m]*.json")))
def test_a_replay_can_itself_be_recorded(path, path_of_gpu):
    steps = replay_file(path_of_gpu, record=path)
    assert replay_file(path) > steps


def test_a_view_that_outlives_its_unmap_is_followed(path):
    target = buffer(tm.Device(record=path), 64, "UPLOAD")
    with target.map() as mapping:
        view = np.asarray(mapping)
    view[10:12] = 1
    del view
    assert target.read()[9:13] == b"\0\1\1\0"
    [write] = [op for op in ops_of(path) if op["op"] == "cpu_write"]
    assert (write["offset"], write["size"]) == (10, 2)
    replay_file(path)


def test_a_read_into_a_mapping_is_a_write_to_it(path):
    device = tm.Device(record=path)
    source, target = buffer(device, 64), buffer(device, 64, "UPLOAD")
    source.write(noise(64))
    with target.map() as mapping:
        source.read(out=mapping)
        target.write_bytes(1, memoryview(mapping)[:32])
    target.read()
    replay_file(path)


def test_failures_have_their_hresult_and_releases_make_room(path):
    device = tm.Device(record=path, memory=bytearray(3 * TILE))
    heap = device.create_heap(2 * TILE)
    with pytest.raises(MemoryError):
        device.create_heap(2 * TILE)
    with pytest.raises(RuntimeError):
        device.create_command_list().reset()
    with pytest.raises(ValueError, match="device"):
        device.queue.signal(tm.Device().create_fence(), 1)
    del heap
    device.create_heap(2 * TILE)
    results = [op["result"] for op in ops_of(path) if "result" in op]
    assert results == ["E_OUTOFMEMORY", "E_FAIL"]
    replay_file(path)


def test_the_devices_options_are_replayed(path):
    pattern = tm.Pattern.morton_2d(4, 128)
    device = tm.Device(record=path, tier=1, patterns=[pattern])
    heap = device.create_heap(TILE)
    desc = tm.ResourceDesc.texture_2d(tm.Format.R32_UINT, 256, 128)
    texture = device.create_reserved_resource(desc)
    device.queue.update_tile_mappings(texture, tm.TileRegion.run(1), heap)
    texture.write_tiles(tm.TileRegion.run(1), data := noise(TILE))
    alias = device.create_placed_resource(heap, 0, tm.ResourceDesc.buffer(TILE))
    assert alias.read() == tm.swizzle(data, pattern, (128, 128))
    with pytest.raises(tm.Error):
        texture.read()
    replay_file(path)


def test_calls_of_several_threads_replay_in_their_order(path):
    device = tm.Device(record=path)
    shared = buffer(device, 1 << 20)

    def work(value):
        for _ in range(5):
            shared.write(bytes([value]) * (1 << 20))
            shared.read()
            buffer(device, 64, "UPLOAD").map()[0] = value

    threads = [threading.Thread(target=work, args=(value,)) for value in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert replay_file(path) > 100


def test_the_file_is_whole_when_the_process_is_killed(path):
    script = f"""
        device = tm.Device(record={str(path)!r})
        device.create_committed_resource(tm.ResourceDesc.buffer(4)).write(b"last")
        os.kill(os.getpid(), 9)
    """
    assert run_python(script, check=False).returncode != 0
    assert ops_of(path)[-1]["op"] == "write_bytes"
    replay_file(path)


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
def test_a_full_disk_ends_the_recording_and_not_the_device(path):
    script = f"""
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
        device = tm.Device(record={str(path)!r})
        target = device.create_committed_resource(tm.ResourceDesc.buffer(9000))
        target.write(data := os.urandom(9000))
        assert target.read() == data
    """
    assert "the recording has stopped" in run_python(script).stderr
    assert replay_file(path) == 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_leaves_the_file_alone(path):
    script = f"""
        device = tm.Device(record={str(path)!r})
        if not os.fork():
            device.create_heap(tm.TILE_SIZE)
            os._exit(0)
        os.wait()
    """
    run_python(script)
    assert ops_of(path) == []


def test_a_texture_upload_is_recorded_and_what_cannot_be_is_refused(path):
    device = tm.Device(record=path)
    tm.texture_from_array(noise(20, 30, 4)).upload(device).read()
    replay_file(path)
    with pytest.raises(tm.InvalidArgumentError, match="cannot be recorded"):
        tm.Device(record=path, cache=tm.SimulatedCache(64))
    with pytest.raises(FileNotFoundError, match="absent"):
        tm.Device(record=path.parent / "absent/calls.json")


def test_a_streamer_is_recorded(path):
    device, image = tm.Device(record=path), noise(300, 500, 4)
    source = tm.texture_from_array(image)
    texture, streamer = device.create_reserved_resource(source.desc), tm.Streamer(device, 32 * TILE)
    streamer.add(texture, source)
    while streamer.request(texture):
        streamer.update()
    assert np.array_equal(texture.read_array(), image)
    replay_file(path)


def test_a_box_of_a_large_image_is_recorded_without_the_rest(path):
    desc = tm.ResourceDesc.texture_3d(tm.Format.R8_UINT, 8, 8, 8)
    volume = tm.Device(record=path).create_committed_resource(desc)
    volume.write(
        noise(4, 100, 300),
        box=tm.Box(width=5, height=3, depth=2),
        row_pitch=300,
        depth_pitch=30_000,
    )
    volume.read()
    assert [op["size"] for op in ops_of(path) if op["op"] == "write"] == [30]
    replay_file(path)


def test_a_device_that_is_refused_leaves_the_old_file(path):
    path.write_text("precious")
    for options in ({"memory": bytearray(1)}, {"tier": 9}, {"colour": "red"}):
        with pytest.raises((tm.Error, TypeError)):
            tm.Device(record=path, **options)
    assert path.read_text() == "precious"


def test_two_devices_cannot_record_to_one_file(path):
    first = tm.Device(record=path)
    first.create_heap(TILE)
    before = path.read_text()
    with pytest.raises(OSError, match="another device is recording"):
        tm.Device(record=path)
    assert path.read_text() == before
    del first
    tm.Device(record=path)
    assert ops_of(path) == []


def test_memory_that_no_call_uses_is_not_compared(path):
    device = tm.Device(record=path)
    used, unused = (buffer(device, 64, "UPLOAD") for _ in range(2))
    views = [np.asarray(it.map()) for it in (used, unused)]
    for view in views:
        view[5] = 1
    assert used.read()[5] == 1
    assert [op["offset"] for op in ops_of(path) if op["op"] == "cpu_write"] == [5]
    replay_file(path)
