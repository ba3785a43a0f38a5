"""Tile mappings, queues and fences, as Python calls them."""

import asyncio
import signal
import threading

import numpy as np
import pytest
from conftest import TILE, buffer, desc_of, vectors

import tilemem as tm

DESC = tm.ResourceDesc.texture_2d(tm.Format.R8G8B8A8_UNORM, 512, 256, mip_levels=2)


@pytest.fixture
def texture(device):
    return device.create_reserved_resource(DESC)


@pytest.fixture
def heap(device):
    return device.create_heap(16 * TILE)


def heap_tiles(texture):
    return texture.tile_mappings()[:, 1].tolist()


def region_of(start, size):
    position = dict(zip(("x", "y", "z", "subresource"), start, strict=True))
    if "box" in size:
        sides = zip(("width", "height", "depth"), size["box"], strict=True)
        return tm.TileRegion.box(**position, **dict(sides))
    return tm.TileRegion.run(size["tiles"], **position)


def update(queue, resource, heaps, op):
    count = op["num_regions"]
    starts, sizes = op["coords"] or [[0] * 4] * count, op["sizes"] or [{"tiles": 1}] * count
    regions = map(region_of, starts, sizes) if op["coords"] or op["sizes"] else None
    kinds = {
        0: tm.TileRange,
        1: lambda _, count: tm.TileRange.null(count),
        2: lambda _, count: tm.TileRange.skip(count),
        4: tm.TileRange.reuse,
    }
    defaults = {"flags": 0, "offsets": 0, "counts": None}
    columns = [op[key] or [default] * op["num_ranges"] for key, default in defaults.items()]
    ranges = (kinds[flag](offset, count) for flag, offset, count in zip(*columns, strict=True))
    queue.update_tile_mappings(resource, regions, heaps.get(op["heap"]), ranges)


def test_mappings_are_those_of_vkd3d(device):
    for case in vectors("tile_mappings"):
        resource = device.create_reserved_resource(desc_of(case))
        heaps = {at: device.create_heap(size * TILE) for at, size in enumerate(case["heap_tiles"])}
        for op in case["ops"]:
            if op["op"] == "update":
                update(device.queue, resource, heaps, op)
            else:
                dst, src = (region_of(op[side], op["size"]) for side in ("dst", "src"))
                device.queue.copy_tile_mappings(resource, dst, resource, src)
        expected = [[heaps[it[0]].id, it[1]] if it else [-1, -1] for it in case["expected"]]
        assert resource.tile_mappings(0, len(expected)).tolist() == expected


def test_the_defaults_of_an_update(device, texture, heap):
    device.queue.update_tile_mappings(texture, heap=heap)
    assert heap_tiles(texture) == list(range(10))
    with pytest.raises(tm.InvalidArgumentError):
        device.queue.update_tile_mappings(texture)
    device.queue.unmap_tiles(texture, tm.TileRegion.run(8, x=1))
    assert texture.mapped_runs() == [(0, 1, heap.id, 0), (9, 1, heap.id, 9)]
    assert texture.tile_mappings(8).tolist() == [[-1, -1], [heap.id, 9]]
    assert device.translate(texture.gpu_address + 9 * TILE + 5) == (heap, 9 * TILE + 5)
    assert device.translate(texture.gpu_address + TILE) is None


@pytest.mark.parametrize(
    ("tiles", "keywords"),
    [
        ([9, 8], {}),
        (range(9, 7, -1), {}),
        (np.arange(8, 10, dtype=np.uint8)[::-1], {}),
        (np.array([9, 8], np.uint64), {}),
        ([(1, 0), (0, 0)], {"mip": 1}),
        (np.array([[1, 0], [0, 0], [0, 0], [1, 1]], np.int16).T, {}),
    ],
)
def test_map_tiles_takes_numbers_or_coordinates(device, texture, heap, tiles, keywords):
    device.queue.map_tiles(texture, tiles, heap, [3, 15], **keywords)
    assert heap_tiles(texture) == [-1] * 8 + [15, 3]
    device.queue.map_tiles(texture, tiles, heap, np.array([-1, 0], np.int8), **keywords)
    assert heap_tiles(texture) == [-1] * 8 + [0, -1]


@pytest.mark.parametrize(
    ("tiles", "targets"),
    [
        ([0, 10], [0, 1]),
        ([0, 1], [0, 16]),
        ([0, 1], [0]),
        ([0, 1], [0, -2]),
        ([0, 2**32], [0, 1]),
        ([0.0, 1.0], [0, 1]),
        ([[0], [1]], [0, 1]),
        ([(0, 0), (4, 0)], [0, 1]),
        ([(0, 0), (1,)], [0, 1]),
        (np.array([0, 1], np.dtype("i4").newbyteorder()), [0, 1]),
    ],
)
def test_a_bad_batch_maps_nothing(device, texture, heap, tiles, targets):
    with pytest.raises(ValueError, match=r"\w"):
        device.queue.map_tiles(texture, tiles, heap, targets)
    assert texture.mapped_runs() == []


def test_a_held_list_sees_what_is_written_after_execute(device):
    upload, target, fence = buffer(device, 4, "UPLOAD"), buffer(device, 4), device.create_fence()
    (commands := device.create_command_list()).copy_resource(target, upload)
    mapping, queue = upload.map(), device.create_queue()
    queue.wait(fence, 1)
    queue.execute([commands, commands])
    queue.signal(fence, 2)
    del commands, upload
    mapping[:] = b"late"
    assert (queue.poll(), target.read()) == (False, bytes(4))
    assert "held" in repr(queue)
    fence.signal(1)
    assert (queue.poll(), target.read(), fence.completed_value) == (True, b"late", 2)


def test_one_call_copies_raise_on_a_held_queue_unless_given_a_timeout(device):
    target, fence = buffer(device, 4), device.create_fence()
    device.queue.wait(fence, 1)
    with pytest.raises(tm.InvalidCallError, match="timeout="):
        target.write(b"lost")
    for wait in (target.read, device.queue.wait_idle, lambda timeout: fence.wait(1, timeout)):
        with pytest.raises(TimeoutError):
            wait(timeout=0.01)
        for timeout in (-1, float("nan")):
            with pytest.raises(tm.InvalidArgumentError):
                wait(timeout=timeout)
    threading.Timer(0.01, fence.signal, [1]).start()
    assert target.read(timeout=60) == bytes(4)


def test_ctrl_c_interrupts_a_wait(device):
    fence = device.create_fence()
    device.queue.wait(fence, 1)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    for wait in (device.queue.wait_idle, lambda timeout: fence.wait(1, timeout)):
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            threading.Timer(0.02, signal.raise_signal, [signal.SIGINT]).start()
            wait(timeout=60)
    signal.signal(signal.SIGINT, previous)
    fence.signal(1)
    assert device.queue.poll()


def test_a_late_error_is_raised_once_and_the_signal_still_fires():
    device = tm.Device(tier=1)
    hole, fence = device.create_reserved_resource(DESC), device.create_fence()
    commands = device.create_command_list()
    commands.copy_tiles(hole, tm.TileRegion.run(1), buffer(device, TILE))
    device.queue.wait(fence, 1)
    device.queue.execute(commands)
    device.queue.signal(fence, 2)
    fence.signal(1)
    assert fence.completed_value == 2
    with pytest.raises(tm.Error, match="tier 1"):
        device.queue.wait_idle()
    device.queue.wait_idle()


def test_a_late_error_stops_no_other_work_and_is_raised_once():
    device = tm.Device(tier=1)
    hole = device.create_reserved_resource(tm.ResourceDesc.buffer(TILE))
    source, first, last = (buffer(device, 4) for _ in range(3))
    source.write(b"abcd")
    lists = [device.create_command_list() for _ in range(3)]
    for commands, target in zip(lists, (first, hole, last), strict=True):
        commands.copy_buffer_region(target, 0, source, 0, 4)
    with pytest.raises(tm.InvalidCallError, match="not mapped"):
        device.queue.execute(lists)
    assert first.read() == last.read() == b"abcd"

    device.queue.execute(lists[1])
    with pytest.raises(tm.InvalidCallError, match="not mapped"):
        last.write(b"efgh")
    assert last.read() == b"efgh"


def test_a_queued_wait_counts_signals_from_its_submission(device):
    gate, fence, done = (device.create_fence() for _ in range(3))
    device.queue.wait(gate, 1)
    device.queue.wait(fence, 8)
    device.queue.signal(done, 1)
    fence.signal(8)
    fence.signal(0)
    gate.signal(1)
    assert done.completed_value == 1


def test_dropping_a_fence_releases_the_work_behind_it(device):
    queue, fence, commands = (
        device.create_queue(),
        device.create_fence(),
        device.create_command_list(),
    )
    source, target = buffer(device, 4), buffer(device, 4)
    source.write(b"abcd")
    commands.copy_resource(target, source)
    queue.wait(fence, 1)
    queue.execute(commands)
    del queue, commands, source
    assert (target.read(), device.statistics().resources) == (bytes(4), 2)
    del fence
    assert (target.read(), device.statistics().resources) == (b"abcd", 1)


def test_one_fence_releases_each_of_many_queues_in_turn(device):
    fence, queues = device.create_fence(), [device.create_queue() for _ in range(1000)]
    for value, queue in enumerate(queues, 1):
        queue.wait(fence, value)
    fence.signal(600)
    assert [queue.poll() for queue in queues] == [True] * 600 + [False] * 400


@pytest.mark.parametrize("debug", [False, True])
def test_a_fence_can_be_awaited(debug):
    device = tm.Device(debug=debug)
    gate, done = device.create_fence(), device.create_fence()
    device.queue.wait(gate, 1)
    device.queue.signal(done, 5)

    async def main():
        await done.reached(0)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(done.reached(5), 0.01)
        threading.Timer(0.02, gate.signal, [1]).start()
        await asyncio.wait_for(asyncio.gather(done.reached(5), done.reached(2)), 60)

    asyncio.run(main())
    assert done.completed_value == 5
