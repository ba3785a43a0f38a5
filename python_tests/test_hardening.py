"""No sequence of calls crashes, hangs or panics, and no request takes the machine down."""

import contextlib
import ctypes
import faulthandler
import inspect
import itertools
import os
import sys
import warnings

import numpy as np
import pytest
from conftest import TILE, buffer, run_python
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tilemem as tm
from tilemem.replay import replay_file

# `PanicException` is none of these.
REFUSALS = (tm.Error, TypeError, ValueError, BufferError, IndexError, OverflowError)
NUMBERS = [-1, -(2**63), 2**31, 2**32 - 1, 2**32, 2**63, 2**64 - 1, 2**64, 2**200]
JUNK = [None, ..., "text", "\ud800", 1.5, object(), (), [None], {}, range(2**62), (1, 2**64)]
RGBA = tm.Format.R8G8B8A8_UNORM
DESCS = [
    tm.ResourceDesc.buffer(TILE),
    tm.ResourceDesc.texture_2d(RGBA, 128, 128),
    tm.ResourceDesc.texture_2d(tm.Format.BC1_UNORM, 600, 300, array_size=2, mip_levels=0),
    tm.ResourceDesc.texture_3d(RGBA, 40, 33, 17),
    tm.ResourceDesc.texture_2d(tm.Format.NV12, 16, 16),
    tm.ResourceDesc.buffer(2**63),
]
VALUES = [
    *DESCS,
    tm.TileRegion.run(1),
    tm.TileRegion.box(),
    tm.TileRegion.run(2, x=1),
    tm.TileRegion.box(width=2**32 - 1, height=2**32 - 1, depth=2**32 - 1),
    tm.TileRange(),
    tm.TileRange.null(),
    tm.TileRange.reuse(2**32 - 1, 1),
    tm.Box(width=128, height=128),
    tm.Box(left=9, right=2),
    tm.Pattern.standard_2d(4),
]
# What suits a parameter: the objects of a class, or these values.
SUITS = {
    "resource dst src buffer": tm.Resource,
    "heap": tm.Heap,
    "fence": tm.Fence,
    "commands": tm.CommandList,
    "desc": tm.ResourceDesc,
    "region regions dst_region src_region": tm.TileRegion,
    "ranges": tm.TileRange,
    "box src_box": tm.Box,
    "pattern": tm.Pattern,
    "data out memory": (bytes, bytearray, memoryview, np.ndarray, ctypes.Array, tm.Mapping),
    "tiles heap_tiles": [[0], [0, 1], [-1], [[0, 0]]],
    "range read_range written_range": [None, (0, 0), (3, 99), (0, TILE + 1)],
    "size": [4, TILE, 2 * TILE, (128, 128)],
    "heap_type": list(tm.HeapType),
    "label": ["label"],
}
SUITS = {name: suits for names, suits in SUITS.items() for name in names.split()}


class Program:
    """Calls any public method of any object that it has, mostly with arguments that suit."""

    def __init__(self, random, avoid=None, **options):
        self.random, self.avoid, self.objects = random, avoid, []
        for device in (tm.Device(**options), tm.Device())[: random.choice([1, 1, 2])]:
            heap = device.create_heap(2 * TILE, tm.HeapType.GPU_UPLOAD)
            placed = [device.create_placed_resource(heap, 0, desc) for desc in DESCS[:2]]
            reserved = [
                device.create_reserved_resource(desc) for desc in DESCS[: 2 + device.tier // 4]
            ]
            self.objects += [device, device.queue, heap, device.create_heap(4 * TILE)]
            self.objects += [*placed, *reserved, buffer(device, TILE), placed[0].map()]
            self.objects += [device.create_command_list(), device.create_fence()]
        self.objects += [bytes(TILE), bytearray(random.randbytes(TILE)), (ctypes.c_char * TILE)()]

    def argument(self, name):
        choice, odds = self.random.choice, self.random.random()
        if name == "timeout":
            return 0
        if odds < 0.1:
            return choice(choice([NUMBERS, JUNK, VALUES, self.objects or JUNK]))
        suits = SUITS.get(name, [0, 0, 0, 1, 2, 4, 256, TILE])
        if not isinstance(suits, list):
            suits = [it for it in self.objects + VALUES if isinstance(it, suits)]
        return choice(suits or JUNK)

    def call(self, owner):
        names = [name for name in dir(owner) if name[0] != "_" and name != self.avoid]
        if owner is None:
            member = self.random.choice([tm.swizzle, tm.unswizzle, tm.Box, tm.TileRange])
        else:
            member = getattr(owner, self.random.choice(names))
        if not callable(member):
            return member
        arguments = {
            name: self.argument(name)
            for name, it in inspect.signature(member).parameters.items()
            if it.default is it.empty or name in ("timeout", "heap") or self.random.random() < 0.15
        }
        # Sizes that a machine might grant would make the test as large as the machine.
        if isinstance(size := arguments.get("size"), int) and 2**31 <= size <= 2**32:
            return None
        return member(**arguments)

    def step(self):
        random = self.random
        target = random.choice(self.objects + VALUES[:6] + [None])
        action = random.random()
        if action < 0.04 and self.objects:
            del self.objects[random.randrange(len(self.objects))]
        elif isinstance(target, tm.Mapping) and action < 0.6:
            view = np.asarray(memoryview(target))
            view[random.randrange(len(view))] = random.randrange(256)
            self.objects.append(view[:: random.choice([1, 1, -1])])
            target[random.choice([0, slice(None), slice(3, 9, 2)])] = self.argument("data")
        elif isinstance(target, np.ndarray):
            target[:9] = random.randrange(256)
        elif isinstance(target, bytearray):
            target[:] = bytes(random.choice([TILE, TILE, 3]))
        elif target is None or type(target).__module__ == "tilemem":
            repr(target)
            if type(result := self.call(target)).__module__ == "tilemem":
                self.objects.append(result)

    def run(self):
        for _ in range(150):
            with contextlib.suppress(*REFUSALS):
                self.step()


@pytest.fixture
def watchdog():
    faulthandler.dump_traceback_later(300, exit=True, file=sys.__stderr__)
    yield
    faulthandler.cancel_dump_traceback_later()


seeded = settings(
    max_examples=int(os.environ.get("TILEMEM_EXAMPLES", 100)),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
randoms = st.randoms(use_true_random=True)


@seeded
@given(randoms, st.integers(1, 4), st.booleans(), st.sampled_from(["host", "memory", "cache"]))
def test_no_sequence_of_calls_crashes(watchdog, random, tier, debug, kind):
    memory = bytearray(16 * TILE) if kind == "memory" else None
    cache = tm.SimulatedCache(16 * TILE) if kind == "cache" else None
    with warnings.catch_warnings(action="ignore"):
        Program(random, tier=tier, debug=debug, memory=memory, cache=cache).run()
    if memory:
        memory.clear()  # Nothing still holds it.


@seeded
@given(randoms, st.integers(1, 4), st.booleans(), st.booleans())
def test_any_sequence_of_calls_replays(watchdog, tmp_path, random, tier, debug, is_lent):
    path, memory = tmp_path / "calls.json", bytearray(10 * TILE) if is_lent else None
    with warnings.catch_warnings(action="ignore"):
        # A replay cannot follow two heaps over the same memory.
        Program(
            random, "create_heap_over", record=path, tier=tier, debug=debug, memory=memory
        ).run()
        assert replay_file(path) > 0


def test_a_buffer_cannot_be_resized_under_a_call(device):
    data = bytearray(4)

    class Shrinks:
        def __index__(self):
            data.clear()
            return 0

    with pytest.raises(tm.InvalidArgumentError):
        buffer(device, 4).write(data, Shrinks())


def test_a_mapping_survives_an_unmap_in_the_middle_of_a_store(device):
    mapping = buffer(device, 1 << 20, "UPLOAD").map()

    class Unmaps:
        def __index__(self):
            mapping.unmap()
            return 5

    mapping[Unmaps()] = 1
    assert device.statistics().heaps == 0


def test_a_lent_buffers_finaliser_can_call_the_device(device):
    made = []

    class Memory(bytearray):
        def __del__(self):
            made.append(device.create_heap_over(bytearray(TILE)))

    device.create_heap_over(Memory(TILE))
    assert device.heaps() == made != []


def test_objects_of_another_device_are_refused(device):
    other = tm.Device()
    mine, theirs = (it.create_reserved_resource(DESCS[0]) for it in (device, other))
    heap, region, queue = other.create_heap(TILE), tm.TileRegion.run(1), device.queue
    for call in (
        lambda: device.create_placed_resource(heap, 0, DESCS[0]),
        lambda: queue.update_tile_mappings(mine, heap=heap),
        lambda: queue.unmap_tiles(theirs),
        lambda: queue.map_tiles(mine, [0], heap, [0]),
        lambda: queue.copy_tile_mappings(mine, region, theirs, region),
        lambda: queue.execute(other.create_command_list()),
        lambda: queue.signal(other.create_fence(), 1),
        lambda: queue.wait(other.create_fence(), 1),
        lambda: device.create_command_list().copy_resource(mine, theirs),
    ):
        with pytest.raises(tm.InvalidArgumentError, match="device"):
            call()


def test_an_endless_argument_is_refused(device):
    resource, heap = device.create_reserved_resource(DESCS[0]), device.create_heap(TILE)
    for call in (
        lambda: device.queue.execute(itertools.repeat(device.create_command_list())),
        lambda: device.queue.map_tiles(resource, range(2**31), heap, [0]),
        lambda: device.queue.map_tiles(resource, [range(2**31)], heap, [0]),
        lambda: tm.Pattern(itertools.repeat("x0"), 1),
        lambda: device.create_heap(TILE, label="x" * 5000),
    ):
        with pytest.raises(tm.InvalidArgumentError, match=r"at most|limit"):
            call()


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")
@pytest.mark.parametrize("size", [2**30, 2**46], ids=["ulimit", "machine"])
def test_requests_beyond_the_memory_are_refused(size):
    run_python(f"""
        import itertools, resource, numpy as np
        size, device = {size}, tm.Device()
        heap, tiles = device.create_heap(tm.TILE_SIZE), min(size >> 16, 2**24)
        sparse = device.create_reserved_resource(tm.ResourceDesc.buffer(tiles << 16))
        endless = np.broadcast_to(np.uint8(0), size)
        calls = [
            lambda: device.create_heap(size),
            lambda: device.create_committed_resource(sparse.desc),
            lambda: sparse.read(),
            lambda: sparse.read_array(),
            lambda: sparse.read_tiles(tm.TileRegion.run(tiles)),
            lambda: sparse.write(endless),
            lambda: device.queue.map_tiles(sparse, endless, heap, endless),
            lambda: tm.swizzle(b"1", tm.Pattern.standard_2d(1), (1, 1, tiles), box=tm.Box()),
        ]
        if size < 2**32:
            pages = int(open("/proc/self/statm").read().split()[0])
            limit = pages * resource.getpagesize() + (48 << 20)
            resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
            huge = tm.ResourceDesc.texture_2d(tm.Format.R32_UINT, 16384, 16384, array_size=2048)
            huge, kept = device.create_reserved_resource(huge), []
            calls += [
                lambda: tm.SimulatedCache(size),
                lambda: huge.tile_mappings(),
                lambda: device.queue.unmap_tiles(sparse, itertools.repeat(tm.TileRegion.run(1))),
                lambda: device.queue.update_tile_mappings(huge, None, heap, tm.TileRange.reuse(0)),
            ]
        for index, call in enumerate(calls):
            try:
                call()
            except (MemoryError, tm.InvalidArgumentError):
                continue
            sys.exit(f"call {{index}} was not refused")
        assert sparse.read_bytes(0, 4) == bytes(4)
    """)


@pytest.mark.parametrize("debug", [False, True])
def test_the_interpreter_can_exit_with_work_pending(debug):
    done = run_python(f"""
        import threading, warnings
        warnings.simplefilter("ignore")
        device = tm.Device(debug={debug})
        heap, desc = device.create_heap_over(bytearray(2**22)), tm.ResourceDesc.buffer(2**22)
        placed, fence = device.create_placed_resource(heap, 0, desc), device.create_fence()
        upload = device.create_committed_resource(desc, tm.HeapType.UPLOAD)
        view, queue = memoryview(upload.map()), device.create_queue()
        commands = device.create_command_list()
        for _ in range(100_000):
            commands.copy_buffer_region(placed, 0, upload, 0, 1)
        queue.wait(fence, 1)
        queue.execute(commands)

        def copy():
            while True:
                placed.write(view)

        for work in (copy, lambda: fence.wait(1)):
            threading.Thread(target=work, daemon=True).start()
        cycle = [view, queue, placed]
        cycle.append(cycle)
    """)
    assert done.stderr == ""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_an_empty_device_is_small():
    script = """
        pages = lambda: int(open("/proc/self/statm").read().split()[0])
        before, devices = pages(), [tm.Device() for _ in range(100)]
        print((pages() - before) * os.sysconf("SC_PAGE_SIZE") // 100)
    """
    assert int(run_python(script).stdout) < 1 << 20


def test_a_hundred_thousand_resources_can_be_alive(device):
    resources = [buffer(device, 8) for _ in range(100_000)]
    for index in (0, 50_000, 99_999):
        resources[index].write(index.to_bytes(8))
    assert int.from_bytes(resources[50_000].read()) == 50_000
    assert device.statistics().resources == 100_000
    resources.clear()
    assert device.statistics().used_bytes == 0


def test_a_long_chain_of_lent_mappings_is_freed_in_a_short_stack():
    run_python("""
        import threading

        def work():
            memory, desc = first, tm.ResourceDesc.buffer(tm.TILE_SIZE)
            for _ in range(2000):
                heap = device.create_heap_over(memory, tm.HeapType.UPLOAD)
                memory = device.create_placed_resource(heap, 0, desc).map()

        first, device = bytearray(tm.TILE_SIZE), tm.Device()
        threading.stack_size(256 << 10)
        (thread := threading.Thread(target=work)).start()
        thread.join()
        first.clear()
    """)
