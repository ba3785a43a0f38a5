"""One method for each op of a recording."""

import ctypes
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any, cast

import numpy as np

import tilemem as tm
from tilemem.replay import structures
from tilemem.replay.fields import Fields, MalformedRecordingError, MismatchError

_RESULTS = {
    "S_OK": 0,
    "E_FAIL": 0x80004005,
    "E_INVALIDARG": 0x80070057,
    "E_OUTOFMEMORY": 0x8007000E,
    "DXGI_ERROR_INVALID_CALL": 0x887A0001,
}


class Player:
    """The objects that a recording has made so far."""

    def __init__(self, device: tm.Device) -> None:
        self._device = device
        self._heaps: dict[str, tm.Heap] = {}
        self._resources: dict[str, tm.Resource] = {}
        self._lists: dict[str, tm.CommandList] = {}
        self._queues = {"queue0": device.queue}
        self._fences: dict[str, tm.Fence] = {}
        self._mappings: dict[str, tm.Mapping] = {}
        self._views: dict[str, memoryview] = {}
        # Mappings with no id are known by their resource and subresource, the newest last.
        self._nested: dict[tuple[tm.Resource, int], list[tm.Mapping]] = {}

    def lend(self, name: str, memory: memoryview) -> None:
        """Names memory that stands for the caller's own."""
        self._views[name] = memory

    def play(self, op: Fields) -> None:
        """Runs an op, and checks that it succeeds or fails as it did."""
        method: Callable[[Fields], None] | None = getattr(self, f"_op_{op.text('op')}", None)
        if method is None:
            raise op.malformed("op", "names no known op")
        recorded = op.choice("result", _RESULTS, "result") if "result" in op else 0
        try:
            method(op)
        except (MalformedRecordingError, MismatchError):
            raise
        except tm.Error as error:
            if error.hresult != recorded:
                raise op.mismatch("the result", f"'{error}'", op.text("result", "S_OK")) from None
        else:
            if recorded:
                raise op.mismatch("the result", "S_OK", op.text("result"))

    def _op_create_heap(self, op: Fields) -> None:
        keywords: dict[str, Any] = structures.heap_properties(op) | {
            "flags": op.flags("HeapFlags", tm.HeapFlags),
            "alignment": op.integer("Alignment", 0),
            "label": _label(op),
        }
        if over := op.optional_child("over"):
            self.lend(over.text("id"), memory := structures.callers_memory(over))
            heap = self._device.create_heap_over(memory, **keywords)
        else:
            heap = self._device.create_heap(op.integer("SizeInBytes"), **keywords)
        self._heaps[_id(op)] = heap

    def _op_create_committed_resource(self, op: Fields) -> None:
        self._resources[_id(op)] = resource = self._device.create_committed_resource(
            structures.resource_desc(op.child("pDesc")),
            heap_flags=op.flags("HeapFlags", tm.HeapFlags),
            label=_label(op),
            **structures.heap_properties(op),
        )
        if "heap" in op:
            self._heaps[op.text("heap")] = resource.placement()[0]

    def _op_create_placed_resource(self, op: Fields) -> None:
        self._resources[_id(op)] = self._device.create_placed_resource(
            self._heap(op),
            op.integer("HeapOffset"),
            structures.resource_desc(op.child("pDesc")),
            label=_label(op),
        )

    def _op_create_buffer(self, op: Fields) -> None:
        size, heap_type = op.integer("Width"), op.enum("HeapType", tm.HeapType)
        desc, name = tm.ResourceDesc.buffer(size), op.text("id")
        self._resources[name] = self._device.create_committed_resource(desc, heap_type, label=name)
        self._resources[name].write(structures.data(op, size))

    def _op_create_reserved_resource(self, op: Fields) -> None:
        desc = structures.resource_desc(op.child("pDesc"))
        self._resources[_id(op)] = self._device.create_reserved_resource(desc, label=_label(op))

    def _op_create_command_list(self, op: Fields) -> None:
        self._lists[op.text("id")] = self._device.create_command_list()

    def _op_create_queue(self, op: Fields) -> None:
        self._queues[op.text("id")] = self._device.create_queue()

    def _op_create_fence(self, op: Fields) -> None:
        self._fences[op.text("id")] = self._device.create_fence(op.integer("InitialValue"))

    def _op_release(self, op: Fields) -> None:
        tables: tuple[dict[str, Any], ...] = (
            *(self._heaps, self._resources, self._lists, self._queues),
            *(self._fences, self._mappings, self._views),
        )
        if all(table.pop(op.text("id"), None) is None for table in tables):
            raise op.malformed("id", "names no known object")

    def _op_update_tile_mappings(self, op: Fields) -> None:
        heap = None if op.is_null("pHeap") else self._heap(op)
        with self._queue(op) as queue:
            queue.update_tile_mappings(
                self._resource(op),
                structures.regions(op),
                heap,
                structures.ranges(op),
                flags=op.flags("Flags", tm.TileMappingFlags),
            )

    def _op_map_tiles(self, op: Fields) -> None:
        tiles, heap_tiles = (op.integers(key) or [] for key in ("tiles", "heap_tiles"))
        with self._queue(op) as queue:
            queue.map_tiles(self._resource(op), tiles, self._heap(op), heap_tiles)

    def _op_copy_tile_mappings(self, op: Fields) -> None:
        dst, src = (
            structures.region(op.child(f"p{side}RegionStartCoordinate"), op.child("pRegionSize"))
            for side in ("Dst", "Src")
        )
        with self._queue(op) as queue:
            queue.copy_tile_mappings(
                self._resource(op, "pDstResource"),
                dst,
                self._resource(op, "pSrcResource"),
                src,
                flags=op.flags("Flags", tm.TileMappingFlags),
            )

    def _op_copy_tiles(self, op: Fields) -> None:
        if op.is_null("Flags"):
            raise op.malformed("Flags", "must be a list")
        with self._commands(op) as commands:
            commands.copy_tiles(
                self._resource(op, "pTiledResource"),
                structures.tile_region(op),
                self._resource(op, "pBuffer"),
                op.integer("BufferStartOffsetInBytes"),
                op.flags("Flags", tm.TileCopyFlags),
            )

    def _op_copy_texture_region(self, op: Fields) -> None:
        with self._commands(op) as commands:
            commands.copy_texture_region(
                self._location(op.child("pDst")),
                self._location(op.child("pSrc")),
                dst_point=[op.integer(key) for key in ("DstX", "DstY", "DstZ")],
                src_box=structures.box(op, "pSrcBox"),
            )

    def _op_copy_buffer_region(self, op: Fields) -> None:
        with self._commands(op) as commands:
            commands.copy_buffer_region(
                self._resource(op, "pDstBuffer"),
                op.integer("DstOffset"),
                self._resource(op, "pSrcBuffer"),
                op.integer("SrcOffset"),
                op.integer("NumBytes"),
            )

    def _op_copy_resource(self, op: Fields) -> None:
        with self._commands(op) as commands:
            dst, src = (self._resource(op, key) for key in ("pDstResource", "pSrcResource"))
            commands.copy_resource(dst, src)

    def _op_close(self, op: Fields) -> None:
        self._list(op).close()

    def _op_reset(self, op: Fields) -> None:
        self._list(op).reset()

    def _op_execute(self, op: Fields) -> None:
        with self._queue(op) as queue:
            queue.execute(self._list(op))

    def _op_signal(self, op: Fields) -> None:
        if "queue" in op:
            self._named_queue(op).signal(self._fence(op), op.integer("Value"))
        else:
            self._fence(op).signal(op.integer("Value"))

    def _op_wait(self, op: Fields) -> None:
        self._named_queue(op).wait(self._fence(op), op.integer("Value"))

    def _op_poll(self, op: Fields) -> None:
        is_idle = self._named_queue(op).poll()
        if "idle" in op:
            op.expect("whether the queue is idle", is_idle, op.boolean("idle"))

    def _op_get_completed_value(self, op: Fields) -> None:
        _expect_numbers(op, Value=self._fence(op).completed_value)

    def _op_get_findings(self, op: Fields) -> None:
        _ = self._device.findings

    def _op_get_statistics(self, op: Fields) -> None:
        now = self._device.statistics()
        _expect_numbers(op, used_bytes=now.used_bytes, heaps=now.heaps, resources=now.resources)

    def _op_get_tile_mappings(self, op: Fields) -> None:
        first, end = op.integer("first"), op.integer("end")
        found = [
            (start, stop - start, heap, heap_tile + start - tile)
            for tile, count, heap, heap_tile in self._resource(op).mapped_runs()
            if (start := max(tile, first)) < (stop := min(tile + count, end))
        ]
        if op.has("runs"):
            recorded = [
                (
                    it.integer("first"),
                    it.integer("count"),
                    self._heap(it).id,
                    it.integer("heap_tile"),
                )
                for it in op.children("runs") or []
            ]
            for index, (run, wanted) in enumerate(zip_longest(found, recorded)):
                op.expect(f"run {index}", run, wanted)

    def _op_translate(self, op: Fields) -> None:
        base = 0 if op.is_null("pResource") else self._resource(op).gpu_address
        found = self._device.translate(base + op.integer("offset"))
        if "pHeap" in op:
            recorded = (self._heap(op), op.integer("HeapOffset")) if op.has("pHeap") else None
            op.expect("the heap and offset", found, recorded)

    def _op_write_tiles(self, op: Fields) -> None:
        self._resource(op).write_tiles(structures.tile_region(op), _data(op))

    def _op_read_tiles(self, op: Fields) -> None:
        _expect_hash(op, self._resource(op).read_tiles(structures.tile_region(op), _out(op)))

    def _op_write_bytes(self, op: Fields) -> None:
        self._resource(op).write_bytes(op.integer("offset"), _data(op))

    def _op_read_bytes(self, op: Fields) -> None:
        _expect_hash(op, self._resource(op).read_bytes(op.integer("offset"), op.integer("size")))

    def _op_write(self, op: Fields) -> None:
        self._resource(op).write(_data(op), **structures.texels(op))

    def _op_read(self, op: Fields) -> None:
        _expect_hash(op, self._resource(op).read(out=_out(op), **structures.texels(op)))

    def _op_write_to_subresource(self, op: Fields) -> None:
        self._resource(op).write_to_subresource(_data(op), **structures.texels(op))

    def _op_read_from_subresource(self, op: Fields) -> None:
        read = self._resource(op).read_from_subresource
        _expect_hash(op, read(out=_out(op), **structures.texels(op)))

    def _op_map(self, op: Fields) -> None:
        mapping = self._resource(op).map(
            op.integer("Subresource"),
            read_range=structures.byte_range(op, "pReadRange"),
            pointer="ppData" not in op or not op.is_null("ppData"),
        )
        if "id" in op:
            self._mappings[op.text("id")] = mapping
        else:
            self._unnamed(op, "pResource").append(mapping)

    def _op_unmap(self, op: Fields) -> None:
        self._mapping(op, "pResource").unmap(structures.byte_range(op, "pWrittenRange"))
        if "memory" not in op:
            self._unnamed(op, "pResource").pop()

    def _op_view(self, op: Fields) -> None:
        self._views[op.text("id")] = np.asarray(self._pointer(op)).data

    def _op_clean(self, op: Fields) -> None:
        self._mapping(op).clean(structures.byte_range(op, "pRange"))

    def _op_invalidate(self, op: Fields) -> None:
        self._mapping(op).invalidate(structures.byte_range(op, "pRange"))

    def _op_cpu_write(self, op: Fields) -> None:
        memory = self._memory(op)
        place = _slice(op, len(memory))
        memory[place] = _data(op)

    def _op_cpu_read(self, op: Fields) -> None:
        mapping = self._pointer(op)
        _expect_hash(op, mapping[_slice(op, len(mapping))])

    def _op_check(self, op: Fields) -> None:
        memory = self._memory(op)
        if isinstance(memory, tm.Mapping):
            # The debug layer would take a view for a write, and a slice for a read.
            array = (ctypes.c_char * len(memory)).from_address(cast(int, memory.address))
            memory = memoryview(array)
        for index, span in enumerate(op.children("spans") or []):
            what = f"the hash of span {index} (offset {span.integer('offset')})"
            op.expect(what, structures.span_hash(span, memory), span.text("sha256"))

    def _heap(self, op: Fields) -> tm.Heap:
        return op.choice("pHeap", self._heaps, "heap")

    def _fence(self, op: Fields) -> tm.Fence:
        return op.choice("pFence", self._fences, "fence")

    def _list(self, op: Fields) -> tm.CommandList:
        return op.choice("list", self._lists, "command list")

    def _named_queue(self, op: Fields) -> tm.Queue:
        return op.choice("queue", self._queues, "queue")

    def _resource(self, op: Fields, key: str = "pResource") -> tm.Resource:
        return op.choice(key, self._resources, "resource")

    def _location(self, location: Fields) -> tuple[tm.Resource, Any]:
        if footprint := location.optional_child("PlacedFootprint"):
            return self._resource(location), structures.footprint(footprint)
        return self._resource(location), location.integer("SubresourceIndex")

    def _unnamed(self, op: Fields, key: str) -> list[tm.Mapping]:
        return self._nested.setdefault((self._resource(op, key), op.integer("Subresource", 0)), [])

    def _memory(self, op: Fields) -> tm.Mapping | memoryview:
        view = self._views.get(op.text("memory")) if "memory" in op else None
        return self._pointer(op) if view is None else view

    def _pointer(self, op: Fields) -> tm.Mapping:
        if (mapping := self._mapping(op)).address is None:
            raise op.malformed("memory" if "memory" in op else "buffer", "has no pointer")
        return mapping

    def _mapping(self, op: Fields, key: str = "buffer") -> tm.Mapping:
        if "memory" in op:
            return op.choice("memory", self._mappings, "mapping")
        if mappings := self._unnamed(op, key):
            return mappings[-1]
        raise op.malformed(key, "names a resource that is not mapped")

    @contextmanager
    def _queue(self, op: Fields) -> Iterator[tm.Queue]:
        """The queue that an op names. An op that names none is finished before the next begins."""
        if "queue" in op:
            yield self._named_queue(op)
        else:
            yield self._device.queue
            self._device.queue.wait_idle(timeout=0)

    @contextmanager
    def _commands(self, op: Fields) -> Iterator[tm.CommandList]:
        """The list that a copy names, or else one that is executed at once."""
        if "list" in op:
            yield self._list(op)
        else:
            yield (commands := self._device.create_command_list())
            with self._queue(op) as queue:
                queue.execute(commands)


def _id(op: Fields) -> str:
    """A call that failed, or never returned, made nothing to name."""
    return op.text("id", "")


def _label(op: Fields) -> str:
    return op.text("label") if op.has("label") else _id(op)


def _data(op: Fields) -> bytes:
    return structures.data(op, op.integer("size"))


def _out(op: Fields) -> memoryview:
    out = structures.zeros(op, op.integer("size"))
    if op.has("data"):
        out[:] = _data(op)
    return out


def _slice(op: Fields, limit: int) -> slice:
    end = op.integer("offset") + op.integer("size")
    if end > limit:
        raise op.malformed("size", f"reaches past the buffer's {limit} bytes")
    return slice(op.integer("offset"), end)


def _expect_hash(op: Fields, data: bytes | memoryview) -> None:
    if "sha256" in op:
        op.expect("the hash of the data", hashlib.sha256(data).hexdigest(), op.text("sha256"))


def _expect_numbers(op: Fields, **found: int) -> None:
    for key, number in found.items():
        op.expect(key, number, op.integer(key, number))
