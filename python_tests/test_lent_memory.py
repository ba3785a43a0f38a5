"""Buffers that are lent to a device stay for as long as it uses them, and no longer."""

import ctypes
import gc
import weakref

import numpy as np
import pytest
from conftest import TILE, buffer

import tilemem as tm


class Bytes(bytearray):
    pass


class Array(np.ndarray):
    pass


class Chars(ctypes.c_char * (2 * TILE)):
    pass


MEMORIES = {
    "bytearray": lambda: Bytes(2 * TILE),
    "numpy": lambda: Array(2 * TILE, "u1"),
    "ctypes": Chars,
}
DESC = tm.ResourceDesc.buffer(TILE)


def placed(device, memory):
    heap = device.create_heap_over(memory, tm.HeapType.UPLOAD)
    return device.create_placed_resource(heap, 0, DESC)


def tiled(device, memory):
    resource = device.create_reserved_resource(DESC)
    device.queue.update_tile_mappings(resource, heap=device.create_heap_over(memory))
    return resource


USERS = {
    "heap": lambda device, memory: device.create_heap_over(memory),
    "resource": placed,
    "mapping": lambda device, memory: placed(device, memory).map(),
    "own device": lambda _, memory: tm.Device(memory=memory),
    "own device's buffer": lambda _, memory: buffer(tm.Device(memory=memory), 64),
    "own device's tiles": lambda _, memory: tiled(tm.Device(), memory),
}


@pytest.mark.parametrize("make", MEMORIES.values(), ids=MEMORIES)
@pytest.mark.parametrize("use", USERS.values(), ids=USERS)
def test_a_cycle_through_a_lent_buffer_is_collected(device, make, use):
    memory = make()
    user = memory.user = use(device, memory)
    is_alive = weakref.ref(memory)
    del memory
    gc.collect()
    assert is_alive().user is user
    del user
    gc.collect()
    assert (is_alive(), device.statistics().heaps) == (None, 0)


@pytest.mark.parametrize("make", MEMORIES.values(), ids=MEMORIES)
def test_a_buffer_in_a_cycle_stays_whole_while_tiles_or_commands_use_it(device, make):
    first, second = make(), make()
    resource, commands = device.create_reserved_resource(DESC), device.create_command_list()
    first.user, second.user = device.create_heap_over(first), placed(device, second)
    device.queue.update_tile_mappings(resource, heap=first.user)
    second.user.write_bytes(0, b"kept")
    commands.copy_resource(resource, second.user)
    alive = [weakref.ref(first), weakref.ref(second)]
    del first, second
    gc.collect()
    device.queue.execute(commands)
    assert resource.read_bytes(0, 4) == b"kept"
    assert all(memory().user for memory in alive)


@pytest.mark.parametrize(("page", "cleaned"), [(None, 1), (tm.CpuPageProperty.WRITE_COMBINE, 0)])
def test_a_heap_over_memory_is_cached_unless_the_caller_says_otherwise(page, cleaned):
    cache = tm.SimulatedCache(2 * TILE, seed=None)
    device = tm.Device(cache=cache)
    memory = buffer(device, TILE, "READBACK").map()
    heap = device.create_heap_over(memory, tm.HeapType.UPLOAD, adopted_as=page)
    mapping = device.create_placed_resource(heap, 0, DESC).map()
    cache.take_counts()
    mapping[:5] = b"hello"
    mapping.unmap((0, 5))
    assert cache.take_counts().cleaned_lines == cleaned


def test_segments_are_the_bus_addresses_of_a_range(device):
    heap = device.create_heap(4 * TILE)
    resource = device.create_reserved_resource(tm.ResourceDesc.buffer(4 * TILE))
    device.queue.map_tiles(resource, [0, 1, 3], heap, [2, 3, 0])
    assert resource.segments((5, 3 * TILE + 9)) == [
        tm.Segment(5, 2 * TILE - 5, heap.bus_address + 2 * TILE + 5),
        tm.Segment(2 * TILE, TILE, None),
        tm.Segment(3 * TILE, 9, heap.bus_address),
    ]
