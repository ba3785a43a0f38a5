"""Mappings as Python buffers, and who keeps what alive."""

import gc
import itertools
import weakref

import numpy as np
import pytest
from conftest import TILE, buffer, noise

import tilemem as tm


@pytest.fixture
def upload(device):
    return buffer(device, 256, "UPLOAD")


def test_an_array_of_a_mapping_copies_nothing(upload):
    with upload.map() as mapping:
        array = np.asarray(mapping)
        assert (array.ctypes.data, array.shape, array.dtype) == (mapping.address, (256,), np.uint8)
        array[:] = range(256)
        assert upload.read() == bytes(range(256))
        upload.write_bytes(1, b"\xff")
        assert array[1] == 255


def test_nested_maps_share_an_address_and_are_counted(upload):
    outer, inner = upload.map(), upload.map(read_range=(8, 16))
    assert (inner.address, upload.map_count) == (outer.address, 2)
    outer.unmap()
    assert (bool(outer), bool(inner), upload.map_count) == (False, True, 1)
    del inner
    assert upload.map_count == 0


def test_a_view_outlives_the_unmap(upload):
    with upload.map() as mapping:
        view = memoryview(mapping)
        mapping.unmap(written_range=(0, 0))
    view[:3] = b"abc"
    assert (upload.map_count, upload.read_bytes(0, 3)) == (1, b"abc")
    view.release()
    assert upload.map_count == 0


@pytest.mark.parametrize("use", [tm.Mapping.unmap, tm.Mapping.clean, len, lambda it: it[0]])
def test_an_unmapped_mapping_refuses_everything(upload, use):
    with upload.map() as mapping:
        pass
    with pytest.raises(tm.InvalidCallError, match="unmapped"):
        use(mapping)
    with pytest.raises(BufferError, match="unmapped"):
        memoryview(mapping)


def test_a_bad_written_range_leaves_it_mapped(upload):
    mapping = upload.map()
    with pytest.raises(ValueError, match="257"):
        mapping.unmap((0, 257))
    mapping.unmap((999, 3))


def test_a_mapping_without_a_pointer_has_no_bytes(upload):
    with upload.map(pointer=False) as mapping:
        assert (mapping.address, upload.map_count) == (None, 1)
        with pytest.raises(BufferError, match="pointer=False"):
            memoryview(mapping)


@pytest.mark.parametrize(
    "key", [0, -1, slice(None), slice(5, 9), slice(9, 5), slice(-3, 999), slice(None, None, -3)]
)
def test_items_and_slices_are_those_of_a_bytearray(upload, key):
    model = bytearray(noise(256))
    upload.write(model)
    with upload.map() as mapping:
        assert mapping[key] == model[key]
        model[key] = mapping[key] = 7 if isinstance(key, int) else model[key][::-1]
    assert upload.read() == model


def test_bad_items_are_refused(upload):
    with upload.map() as mapping:
        for index in (256, -257, 2**200):
            with pytest.raises(IndexError):
                mapping[index]
        for key, value in [(0, 256), (0, -1), (slice(4), b"abc")]:
            with pytest.raises(tm.InvalidArgumentError):
                mapping[key] = value


@pytest.mark.parametrize(
    ("to", "source"), [(slice(1, 256), slice(255)), (slice(255), slice(1, 256))]
)
def test_a_mapping_can_be_assigned_from_itself(upload, to, source):
    model = bytearray(range(256))
    with upload.map() as mapping:
        mapping[:] = model
        mapping[to], model[to] = memoryview(mapping)[source], model[source]
        assert mapping[:] == model


def test_objects_can_be_deleted_in_any_order():
    for order in itertools.permutations(range(6)):
        memory = np.zeros(TILE, np.uint8)
        device, is_lent = tm.Device(), weakref.ref(memory)
        heap = device.create_heap_over(memory, tm.HeapType.UPLOAD)
        placed = device.create_placed_resource(heap, 0, tm.ResourceDesc.buffer(64))
        objects = [device, heap, placed, placed.map(), memory]
        objects.append(np.asarray(objects[3]))
        del device, heap, placed, memory
        for index in order:
            objects[index] = None
            if objects[5] is not None:
                objects[5][0] = index
                assert is_lent()[0] == index
        assert is_lent() is None


def test_a_device_carves_its_heaps_from_the_callers_memory():
    memory = bytearray(b"\xff" * 4 * TILE)
    device = tm.Device(memory=memory)
    target = buffer(device, 100, "UPLOAD")
    assert target.read() == bytes(100)
    target.write_bytes(0, b"inside")
    assert b"inside" in memory
    with pytest.raises(MemoryError):
        device.create_heap(4 * TILE)
    with pytest.raises(BufferError):
        memory.clear()
    del device, target
    gc.collect()
    memory.clear()


@pytest.mark.parametrize("holder", ["tile", "view", "list"])
def test_a_heaps_buffer_is_released_with_its_last_user(device, holder):
    memory = bytearray(b"k" * TILE)
    heap = device.create_heap_over(memory, tm.HeapType["DEFAULT" if holder == "tile" else "UPLOAD"])
    desc = tm.ResourceDesc.buffer(TILE)
    placed = device.create_placed_resource(heap, 0, desc)
    assert placed.read() == b"k" * TILE
    if holder == "tile":
        device.queue.update_tile_mappings(tiled := device.create_reserved_resource(desc), heap=heap)
        release = lambda: device.queue.unmap_tiles(tiled)  # noqa: E731
    elif holder == "view":
        with placed.map() as mapping:
            release = memoryview(mapping).release
    else:
        (commands := device.create_command_list()).copy_resource(buffer(device, TILE), placed)
        commands.close()
        release = commands.reset
    del heap, placed
    with pytest.raises(BufferError):
        memory.clear()
    release()
    memory.clear()


@pytest.mark.parametrize(
    ("memory", "cause"),
    [
        (bytes(TILE), "read-only"),
        (np.zeros(2 * TILE, np.uint8)[::2], "contiguous"),
        (np.zeros(TILE, object), "Python objects"),
    ],
    ids=["bytes", "strided", "objects"],
)
def test_memory_that_cannot_be_lent_is_refused(device, memory, cause):
    for lend in (device.create_heap_over, lambda memory: tm.Device(memory=memory)):
        with pytest.raises(tm.InvalidArgumentError, match=cause):
            lend(memory)


def test_a_new_heap_never_shows_old_bytes():
    for device in (tm.Device(), tm.Device(memory=bytearray(2 * TILE))):
        for _ in range(3):
            target = buffer(device, TILE)
            assert target.read() == bytes(TILE)
            target.write(noise(TILE))
            del target


class TestSimulatedCache:
    @pytest.fixture
    def cache(self):
        return tm.SimulatedCache(TILE, TILE, line=32, seed=None)

    def test_another_master_sees_writes_once_the_last_view_dies(self, cache):
        target = buffer(tm.Device(cache=cache), 64, "READBACK")
        with target.map() as mapping:
            view = np.asarray(mapping)
        view[:2] = 5
        assert cache.bus_read(target.bus_address(), 2) == b"\0\0"
        del view
        assert cache.bus_read(target.bus_address(), 2) == b"\5\5"

    def test_a_live_mapping_is_cleaned_and_invalidated_by_hand(self, cache):
        target = buffer(tm.Device(cache=cache), 64, "READBACK")
        mapping, address = target.map(), target.bus_address()
        cache.bus_write(address + 32, np.array([1, 0, 2], np.uint8)[::2])
        mapping[0] = 9
        assert (mapping[32:34], cache.bus_read(address, 1)) == (b"\0\0", b"\0")
        mapping.invalidate((32, 34))
        mapping.clean((0, 1))
        assert (mapping[32:34], cache.bus_read(address, 1)) == (b"\1\2", b"\t")

    @pytest.mark.parametrize(
        ("keywords", "lines"),
        [
            ({}, 8),
            ({"read_range": None}, 8),
            ({"read_range": (0, 0)}, 0),
            ({"read_range": (31, 33)}, 2),
        ],
    )
    def test_the_read_range_picks_the_lines(self, cache, keywords, lines):
        target = buffer(tm.Device(cache=cache), 256, "READBACK")
        cache.take_counts()
        mapping = target.map(**keywords)
        assert cache.take_counts().invalidated_lines == lines
        mapping.unmap((0, 33))
        assert cache.take_counts().cleaned_lines == 2

    def test_misuse_is_refused(self, cache):
        tm.Device(cache=cache)
        for misuse in (
            lambda: tm.Device(cache=cache),
            lambda: tm.SimulatedCache(64, line=48),
            lambda: cache.bus_read(0, 2**32 - 1),
            lambda: cache.bus_write(2**64 - 1, b"ab"),
        ):
            with pytest.raises(tm.InvalidArgumentError):
                misuse()
