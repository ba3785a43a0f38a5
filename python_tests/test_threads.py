"""Threads and forks. `make test-free-threaded` runs these without a GIL too."""

import contextlib
import os
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import TILE, buffer, noise, run_python

import tilemem as tm

IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


def together(*jobs):
    """Runs the jobs on threads that start at once, and switch as often as they can."""
    start, interval = threading.Barrier(len(jobs)), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(len(jobs)) as pool:
            list(pool.map(lambda job: (start.wait(), job()), jobs))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.skipif(not IS_FREE_THREADED, reason="needs free-threaded Python")
def test_importing_tilemem_leaves_the_gil_off():
    assert not sys._is_gil_enabled()


@pytest.mark.skipif(IS_FREE_THREADED, reason="needs a GIL")
def test_only_long_copies_let_other_threads_run():
    script = """
        import threading, time
        device, turns = tm.Device(threads=1), [0]
        descs = map(tm.ResourceDesc.buffer, (2**16, 2**24))
        small, large = map(device.create_committed_resource, descs)
        fence, data = device.create_fence(), bytes(2**24)

        def take_turns():
            while True:
                turns[0] += 1
                time.sleep(0.0001)

        sys.setswitchinterval(1000)
        threading.Thread(target=take_turns, daemon=True).start()
        before = turns[0]
        for value in range(2000):
            small.write(small.read())
            device.queue.signal(fence, value)
        assert turns[0] == before
        while turns[0] == before:
            large.write(data)
    """
    run_python(script)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_threaded_copies_work_after_a_fork():
    run_python("""
        desc = tm.ResourceDesc.texture_2d(tm.Format.R32_UINT, 2048, 2048)
        texture, data = tm.Device(threads=4).create_committed_resource(desc), os.urandom(2**24)
        texture.write(data)
        if not os.fork():
            texture.write(data[::-1])
            os._exit(texture.read() != data[::-1])
        assert os.wait()[1] == 0 and texture.read() == data
    """)


def test_threads_give_the_bytes_of_one_thread():
    data, pattern, size = noise(2050, 2050, 4), tm.Pattern.standard_2d(4), (2050, 2050)
    assert tm.swizzle(data, pattern, size, threads=4) == tm.swizzle(data, pattern, size, threads=1)
    with pytest.raises(tm.InvalidArgumentError, match="threads"):
        tm.Device(threads=0)


def test_a_read_never_sees_half_of_a_write(device):
    target = buffer(device, 1 << 20)

    def write(value):
        return lambda: [target.write(bytes([value]) * (1 << 20)) for _ in range(100)]

    def read():
        for _ in range(100):
            data = target.read()
            assert data.count(data[0]) == len(data)

    together(write(1), write(2), read, read)


def test_threads_can_map_view_and_unmap_the_same_objects(device):
    target = buffer(device, 1 << 20, "UPLOAD")
    shared = [target.map()]

    def remap():
        for _ in range(3000):
            shared[0], old = target.map(), shared[0]
            with contextlib.suppress(tm.InvalidCallError):
                old.unmap()

    def use():
        for index in range(3000):
            with (
                contextlib.suppress(tm.InvalidCallError, BufferError),
                memoryview(shared[0]) as view,
            ):
                view[index] = 1
                shared[0][index] = 1

    together(remap, remap, use, use)
    shared.clear()
    assert target.map_count == 0


@pytest.mark.parametrize("debug", [False, True])
def test_threads_can_share_a_device(debug):
    device = tm.Device(debug=debug)
    fence, region = device.create_fence(), tm.TileRegion.run(1)

    def work(turn):
        queue, own = device.create_queue(), device.create_fence()
        for step in range(turn, 400, 4):
            data = bytes([step % 256]) * TILE
            tiled = device.create_reserved_resource(tm.ResourceDesc.buffer(TILE))
            upload, commands = buffer(device, TILE, "UPLOAD"), device.create_command_list()
            upload.write(data)
            commands.copy_resource(tiled, upload)
            queue.wait(fence, step)
            queue.update_tile_mappings(tiled, region, device.create_heap_over(bytearray(TILE)))
            queue.execute(commands)
            queue.signal(fence, step + 1)
            queue.signal(own, step + 1)
            own.wait(step + 1, timeout=60)
            assert tiled.read_tiles(region) == data
            device.statistics()

    together(*(lambda turn=turn: work(turn) for turn in range(4)))
    assert (fence.completed_value, device.statistics().heaps) == (400, 0)


def test_threads_can_share_a_command_list(device):
    source, target = buffer(device, 1 << 20), buffer(device, 1 << 20)
    commands, data = device.create_command_list(), noise(1 << 20).tobytes()
    source.write(data)

    def use():
        for _ in range(100):
            with contextlib.suppress(tm.InvalidCallError):
                commands.copy_resource(target, source)
            device.queue.execute(commands)
            with contextlib.suppress(tm.InvalidCallError):
                commands.reset()

    together(use, use, use)
    assert target.read() == data


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_that_is_forked_during_a_copy_works_or_raises():
    run_python("""
        import signal, threading, time
        device, idle = tm.Device(), tm.Device()
        dst, src = (device.create_committed_resource(tm.ResourceDesc.buffer(2**25)) for _ in "ab")
        commands = device.create_command_list()
        commands.copy_resource(dst, src)

        def copy():
            while True:
                device.queue.execute(commands)

        threading.Thread(target=copy, daemon=True).start()
        outcomes = set()
        for _ in range(10):
            time.sleep(0.01)
            if not os.fork():
                signal.alarm(20)
                idle.create_heap(tm.TILE_SIZE)
                try:
                    commands.reset()
                    dst.read_bytes(0, 4)
                except tm.InvalidCallError as error:
                    del commands, dst, src, device
                    os._exit(7 if "forked" in str(error) else 1)
                os._exit(0)
            outcomes.add(os.waitstatus_to_exitcode(os.wait()[1]))
        assert outcomes - {0} == {7}, outcomes
    """)


def test_a_timeout_covers_the_wait_for_another_threads_copy():
    device = tm.Device(threads=1)
    target, data, stop = buffer(device, 1 << 26), bytes(1 << 26), threading.Event()

    def write():
        while not stop.is_set():
            target.write(data)

    def read():
        try:
            with pytest.raises(tm.WaitTimeoutError, match="another thread's copy"):
                all(target.read_bytes(0, 4, timeout=0) for _ in range(10**7))
            assert target.read_bytes(0, 4) == bytes(4)
        finally:
            stop.set()

    together(write, read)


def test_readers_hold_up_no_write_to_other_tiles_of_their_heap(device):
    heap, stop = device.create_heap(257 * TILE), threading.Event()
    large, small = (
        device.create_reserved_resource(tm.ResourceDesc.buffer(n * TILE)) for n in (256, 1)
    )
    device.queue.update_tile_mappings(
        large, None, heap, [tm.TileRange(0, 128), tm.TileRange(129, 128)]
    )
    device.queue.map_tiles(small, [0], heap, [128])

    def read():
        while not stop.is_set():
            large.read()

    def write():
        try:
            for _ in range(20_000):
                small.write_bytes(0, b"abcd", timeout=0)
        finally:
            stop.set()

    together(read, read, write)
    assert small.read_bytes(0, 4) == b"abcd"
