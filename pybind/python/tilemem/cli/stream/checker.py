"""Reads resident tiles back, as a program on a GPU would have to, and compares them."""

import numpy as np

import tilemem as tm
from tilemem.cli.stream.camera import Triple, View


class Checker:
    """Compares a reserved texture with its source, and keeps count of what it has covered."""

    def __init__(
        self, device: tm.Device, texture: tm.Resource, source: tm.Texture, row: int
    ) -> None:
        """`row` is the most tiles across that a view has."""
        self.bytes_compared = 0
        """Each byte of the source counts once, however often it is compared."""
        self.tiles_read_back = 0
        self.mismatches = 0
        self.first_mismatch: str | None = None
        self._device, self._texture, self._source = device, texture, source
        self._tile_shape = texture.tiling(count=0).tile_shape
        self._compared: set[tuple[int, ...]] = set()
        self._readback = device.create_committed_resource(
            tm.ResourceDesc.buffer(row * tm.TILE_SIZE), tm.HeapType.READBACK
        )

    def check_packed_mip(self, subresource: int) -> None:
        """Packed mips are out of CopyTiles' reach, so they come back by a texture copy."""
        expected = self._source.subresource(subresource)
        self.bytes_compared += len(expected)
        if self._texture.read(subresource) != expected:
            self._note_mismatch(f"packed subresource {subresource}")

    def check_view(self, view: View, layer: int, before: View | None) -> None:
        """Compares the tiles that have come into view since `before`, which is of the same mip."""
        for z in range(view.start[2], view.end[2]):
            for y in range(view.start[1], view.end[1]):
                left, right = view.start[0], view.end[0]
                runs = [(left, right)]
                if (
                    before
                    and before.start[1] <= y < before.end[1]
                    and before.start[2] <= z < before.end[2]
                ):
                    runs = [(left, min(right, before.start[0])), (max(left, before.end[0]), right)]
                for start, end in runs:
                    if start < end:
                        self._check_row(View(view.mip, (start, y, z), (end, y + 1, z + 1)), layer)

    def _check_row(self, row: View, layer: int) -> None:
        info = self._source.desc.subresource_info(mip=row.mip, layer=layer)
        block = (*info.format.info.block, 1)
        tile = [texels // side for texels, side in zip(self._tile_shape, block, strict=True)]
        start = [at * side for at, side in zip(row.start, tile, strict=True)]
        end = [
            min(at * side, edge)
            for at, side, edge in zip(row.end, tile, info.elements, strict=True)
        ]
        texels = self._source.subresource(info.subresource, _box(start, end, block))
        expected = np.frombuffer(texels, np.uint8).reshape(end[2] - start[2], end[1] - start[1], -1)

        count, row_bytes = row.end[0] - row.start[0], tile[0] * info.element_bytes
        commands = self._device.create_command_list()
        to_buffer = tm.TileCopyFlags.SWIZZLED_TILED_RESOURCE_TO_LINEAR_BUFFER
        commands.copy_tiles(self._texture, row.region(layer), self._readback, 0, to_buffer)
        self._device.queue.execute(commands)
        self._device.queue.wait_idle()
        self.tiles_read_back += count

        with self._readback.map(read_range=(0, count * tm.TILE_SIZE)) as mapping:
            tiles = np.asarray(mapping).reshape(-1, tile[2], tile[1], row_bytes)
            for index in range(count):
                wanted = expected[:, :, index * row_bytes : (index + 1) * row_bytes]
                slices, rows, size = wanted.shape
                position = (row.start[0] + index, *row.start[1:])
                if not np.array_equal(tiles[index, :slices, :rows, :size], wanted):
                    self._note_mismatch(f"tile {position} of subresource {info.subresource}")
                if (info.subresource, *position) not in self._compared:
                    self._compared.add((info.subresource, *position))
                    self.bytes_compared += wanted.size

    def finish_layer(self) -> None:
        """Forgets which tiles it has compared, as no view comes back to them."""
        self._compared.clear()

    def _note_mismatch(self, what: str) -> None:
        self.mismatches += 1
        self.first_mismatch = self.first_mismatch or f"{what} differs from the source"


def _box(start: list[int], end: list[int], block: Triple) -> tm.Box:
    """From corners in elements."""
    left, top, front = (at * side for at, side in zip(start, block, strict=True))
    right, bottom, back = (at * side for at, side in zip(end, block, strict=True))
    return tm.Box(left=left, top=top, front=front, right=right, bottom=bottom, back=back)
