"""One method for each op of a recording."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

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
        self._mappings: dict[tuple[tm.Resource, int], list[tm.Mapping]] = defaultdict(list)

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
        self._heaps[op.text("id")] = self._device.create_heap(
            op.integer("SizeInBytes"),
            flags=op.flags("HeapFlags", tm.HeapFlags),
            alignment=op.integer("Alignment", 0),
            label=op.text("id"),
            **structures.heap_properties(op),
        )

    def _op_create_buffer(self, op: Fields) -> None:
        size, heap_type = op.integer("Width"), op.enum("HeapType", tm.HeapType)
        desc, name = tm.ResourceDesc.buffer(size), op.text("id")
        self._resources[name] = self._device.create_committed_resource(desc, heap_type, label=name)
        self._resources[name].write(structures.data(op, size))

    def _op_create_reserved_resource(self, op: Fields) -> None:
        desc, name = structures.resource_desc(op.child("pDesc")), op.text("id")
        self._resources[name] = self._device.create_reserved_resource(desc, label=name)

    def _op_update_tile_mappings(self, op: Fields) -> None:
        heap = None if op.is_null("pHeap") else op.choice("pHeap", self._heaps, "heap")
        with self._queue(op) as queue:
            queue.update_tile_mappings(
                self._resource(op),
                structures.regions(op),
                heap,
                structures.ranges(op),
                flags=op.flags("Flags", tm.TileMappingFlags),
            )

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
                structures.region(
                    op.child("pTileRegionStartCoordinate"), op.child("pTileRegionSize")
                ),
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

    def _op_map(self, op: Fields) -> None:
        resource, subresource = self._resource(op), op.integer("Subresource")
        mapping = resource.map(
            subresource,
            read_range=structures.byte_range(op, "pReadRange"),
            pointer="ppData" not in op or not op.is_null("ppData"),
        )
        self._mappings[resource, subresource].append(mapping)

    def _op_unmap(self, op: Fields) -> None:
        self._mapping(op, "pResource").unmap(structures.byte_range(op, "pWrittenRange"))
        self._mappings[self._resource(op), op.integer("Subresource")].pop()

    def _op_cpu_write(self, op: Fields) -> None:
        mapping, offset, size = (
            self._mapping(op, "buffer"),
            op.integer("offset"),
            op.integer("size"),
        )
        if offset + size > len(mapping):
            raise op.malformed("size", f"reaches past the buffer's {len(mapping)} bytes")
        mapping[offset : offset + size] = structures.data(op, size)

    def _op_check(self, op: Fields) -> None:
        with np.asarray(self._mapping(op, "buffer")).data as memory:
            for index, span in enumerate(op.children("spans") or []):
                if (found := structures.span_hash(span, memory)) != span.text("sha256"):
                    what = f"the hash of span {index} (offset {span.integer('offset')})"
                    raise op.mismatch(what, found, span.text("sha256"))

    def _resource(self, op: Fields, key: str = "pResource") -> tm.Resource:
        return op.choice(key, self._resources, "resource")

    def _location(self, location: Fields) -> tuple[tm.Resource, Any]:
        if footprint := location.optional_child("PlacedFootprint"):
            return self._resource(location), structures.footprint(footprint)
        return self._resource(location), location.integer("SubresourceIndex")

    def _mapping(self, op: Fields, key: str) -> tm.Mapping:
        if mappings := self._mappings[self._resource(op, key), op.integer("Subresource", 0)]:
            return mappings[-1]
        raise op.malformed(key, "names a resource that is not mapped")

    @contextmanager
    def _queue(self, op: Fields) -> Iterator[tm.Queue]:
        """The queue that an op names. An op that names none is finished before the next begins."""
        if "queue" in op:
            yield op.choice("queue", self._queues, "queue")
        else:
            yield self._device.queue
            self._device.queue.wait_idle(timeout=0)

    @contextmanager
    def _commands(self, op: Fields) -> Iterator[tm.CommandList]:
        """The list that a copy names, or else one that is executed at once."""
        if "list" in op:
            yield op.choice("list", self._lists, "command list")
        else:
            yield (commands := self._device.create_command_list())
            with self._queue(op) as queue:
                queue.execute(commands)
