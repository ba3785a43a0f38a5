"""Draws what a shader would see of the first layer, beside the residency of each mip.

Every texel comes from the reserved texture, so the picture shows what really is in the pool.
"""

from io import BytesIO
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import tilemem as tm
from tilemem import _describe
from tilemem._native import write_file
from tilemem.cli.stream.camera import View
from tilemem.cli.stream.colours import decode
from tilemem.cli.stream.tour import Stop, Tour

_SIZE = (1144, 640)
_MARGIN = 16
_TOP = 40
_SCREEN = 560
_LARGEST_MIP = 336
_SMALLEST_MIP = 112
_MOST_FRAMES = 60
_FRAME_MS = 250
_PAPER, _EMPTY, _LINE, _INK, _CAMERA = "#14171c", "#232830", "#3a414d", "#dde2ea", "#ffd23f"

Rect = tuple[float, float, float, float]


class Picture:
    """Watches a tour. A GIF gets frames from all of it, and a PNG one from the pan."""

    def __init__(self, tour: Tour, path: Path, input_path: Path | None) -> None:
        self._kind = path.suffix.lower().removeprefix(".")
        if self._kind not in ("png", "gif"):
            raise tm.InvalidArgumentError(f"{str(path)!r}: a picture is a .png or a .gif")
        if input_path and path.exists() and path.samefile(input_path):
            raise tm.InvalidArgumentError(f"{str(path)!r}: the picture would replace the texture")
        if not path.resolve().parent.is_dir() or (path.exists() and not path.is_file()):
            raise tm.InvalidArgumentError(f"{str(path)!r}: no file can be written there")
        self._tour, self._path = tour, path.resolve()
        self._font = ImageFont.load_default(14)
        self._frames: list[Image.Image] = []

        zooms, pans = 1 + len(tour.camera.grids), sum(1 for _ in tour.camera.pan())
        self._stops_seen = 0
        # A layer that fits the pool is drawn when all of it has loaded.
        fits = (
            tour.streamer.pool.tile_count * tour.source.desc.array_size == tour.tiling.total_tiles
        )
        self._wanted = {zooms + (pans - 1 if fits else (pans - 1) * 2 // 5)}
        if self._kind == "gif":
            self._wanted = {*range(zooms), *range(zooms, zooms + pans, pans // _MOST_FRAMES + 1)}

    def watch(self, stop: Stop) -> None:
        """Draws this stop, if it is one for the picture."""
        if self._stops_seen in self._wanted:
            frame = self._draw(stop.view)
            is_gif = self._kind == "gif"
            self._frames.append(
                frame.quantize(method=Image.Quantize.FASTOCTREE) if is_gif else frame
            )
        self._stops_seen += 1

    def save(self) -> None:
        """Writes the file, which appears whole or not at all."""
        first, *rest = self._frames
        draft = BytesIO()
        first.save(
            draft, self._kind, save_all=bool(rest), append_images=rest, duration=_FRAME_MS, loop=0
        )
        write_file(self._path, draft.getbuffer())

    def _draw(self, view: View | None) -> Image.Image:
        tour, canvas = self._tour, Image.new("RGB", _SIZE, _PAPER)
        min_mips = tour.streamer.residency_map(tour.texture)
        depth = self._depth(view)
        if min_mips.ndim == 3:
            min_mips = min_mips[
                min(
                    int(depth * tour.source.desc.depth) // tour.tiling.tile_shape[2],
                    len(min_mips) - 1,
                )
            ]
        self._draw_screen(canvas, view, min_mips, depth)
        self._draw_mips(canvas, view, depth)

        counts, pen = tour.streamer.counts, ImageDraw.Draw(canvas)
        caption = (
            f"{_describe.texture_shape(tour.source.desc)}    frame {tour.streamer.frame - 1}    "
            f"{counts.resident_tiles} of {tour.streamer.pool.tile_count} pool tiles in use    "
            f"{counts.loads} loads, {counts.hits} hits, {counts.evictions} evictions"
        )
        pen.text((_MARGIN, _TOP + _SCREEN + 12), caption, _INK, self._font)
        return canvas

    def _draw_screen(
        self, canvas: Image.Image, view: View | None, min_mips: np.ndarray, depth: float
    ) -> None:
        """The camera's tiles and their surroundings, each part in its finest resident mip."""
        desc, (tile_width, tile_height, _) = self._tour.source.desc, self._tour.tiling.tile_shape
        asked = self._rect(view) if view else (0, 0, 1, 1)
        side = 2 * max((asked[2] - asked[0]) * desc.width, (asked[3] - asked[1]) * desc.height)
        width, height = min(side / desc.width, 1), min(side / desc.height, 1)
        left = min(max((asked[0] + asked[2] - width) / 2, 0), 1 - width)
        top = min(max((asked[1] + asked[3] - height) / 2, 0), 1 - height)
        shown = (left, top, left + width, top + height)
        size = _fitted(width * desc.width, height * desc.height, _SCREEN)

        # The finest resident mip under each pixel, and no finer than the camera asks for.
        columns = (
            np.linspace(shown[0], shown[2], size[0], endpoint=False) * desc.width // tile_width
        )
        rows = np.linspace(shown[1], shown[3], size[1], endpoint=False) * desc.height // tile_height
        cells = np.ix_(
            rows.astype(int).clip(max=len(min_mips) - 1),
            columns.astype(int).clip(max=min_mips.shape[1] - 1),
        )
        mips = min_mips[cells].clip(min=view.mip if view else 0)
        screen = Image.new("RGB", size, _EMPTY)
        for mip in np.unique(mips[mips < desc.mip_levels]):
            screen.paste(
                self._sample(int(mip), shown, depth, size), mask=Image.fromarray(mips == mip)
            )
        if view:
            ImageDraw.Draw(screen).rectangle(
                _in_pixels(asked, shown, size), outline=_CAMERA, width=2
            )
        canvas.paste(screen, (_MARGIN, _TOP))
        title = "As sampled: sharp where the camera asks, coarser mips around it"
        ImageDraw.Draw(canvas).text((_MARGIN, _TOP - 24), title, _INK, self._font)

    def _draw_mips(self, canvas: Image.Image, view: View | None, depth: float) -> None:
        """Each standard mip with only its resident tiles lit, and then the tail."""
        tour, pen = self._tour, ImageDraw.Draw(canvas)
        desc, tiling = tour.source.desc, tour.tiling
        needed = {seen.mip: seen for seen in tour.camera.with_parents(view)} if view else {}
        left = _SCREEN + 3 * _MARGIN
        x, y, row_height = left, _TOP, 0
        for mip in range(min(tiling.standard_mips + 1, desc.mip_levels)):
            size = _fitted(desc.width, desc.height, max(_LARGEST_MIP >> mip, _SMALLEST_MIP))
            if x + size[0] > _SIZE[0] - _MARGIN:
                x, y, row_height = left, y + row_height + 32, 0
            is_tail = mip == tiling.standard_mips
            panel = self._sample(mip, (0, 0, 1, 1), depth, size)
            title = (
                "tail"
                if is_tail
                else f"mip {mip}: {self._mark_tiles(panel, mip, depth, needed.get(mip))}"
            )
            canvas.paste(panel, (x, y))
            pen.text((x, y - 22), title, _INK, self._font)
            x, row_height = x + max(size[0], _SMALLEST_MIP) + _MARGIN, max(row_height, size[1])

    def _mark_tiles(self, panel: Image.Image, mip: int, depth: float, needed: View | None) -> str:
        """Blanks the absent tiles of one slice of a mip, and says how many are resident."""
        tour, pen, whole = self._tour, ImageDraw.Draw(panel), (0, 0, 1, 1)
        across, down, deep, first = tour.tiling.subresources[mip]
        heaps = tour.texture.tile_mappings(first, across * down * deep)[:, 0]
        is_resident = (heaps >= 0).reshape(deep, down, across)
        z = self._slice(mip, depth) // tour.tiling.tile_shape[2]
        outline = _LINE if panel.width >= 6 * across else None
        for y, x in product(range(down), range(across)):
            cell = _in_pixels(
                self._rect(View(mip, (x, y, z), (x + 1, y + 1, z + 1))), whole, panel.size
            )
            pen.rectangle(cell, None if is_resident[z, y, x] else _EMPTY, outline)
        if needed:
            pen.rectangle(
                _in_pixels(self._rect(needed), whole, panel.size), outline=_CAMERA, width=2
            )
        return f"{is_resident.sum()}/{is_resident.size}"

    def _sample(self, mip: int, shown: Rect, depth: float, size: tuple[int, int]) -> Image.Image:
        """A part of a mip, with 2x2 samples to a pixel. Only the blocks under those are decoded."""
        texture, z = self._tour.texture, self._slice(mip, depth)
        info = texture.desc.subresource_info(mip)
        block = info.format.info.block
        (columns, xs), (rows, ys) = (
            _sampled_blocks(shown[axis::2], info.texels[axis], block[axis], 2 * size[axis])
            for axis in (0, 1)
        )
        width = info.elements[0] * block[0]
        boxes = (tm.Box(y=row * block[1], z=z, width=width, height=block[1]) for row in rows)
        blocks = [
            np.frombuffer(texture.read(mip, box), f"V{info.element_bytes}")[columns]
            for box in boxes
        ]
        image = decode(
            info.format, np.stack(blocks).tobytes(), (len(columns) * block[0], len(rows) * block[1])
        )
        return Image.fromarray(np.asarray(image).take(ys, axis=0).take(xs, axis=1)).reduce(2)

    def _rect(self, view: View) -> Rect:
        """Where a view lies, with the whole texture running from 0 to 1."""
        (width, height, _), tile = self._texels(view.mip), self._tour.tiling.tile_shape
        left, right = (min(x * tile[0] / width, 1) for x in (view.start[0], view.end[0]))
        top, bottom = (min(y * tile[1] / height, 1) for y in (view.start[1], view.end[1]))
        return left, top, right, bottom

    def _depth(self, view: View | None) -> float:
        """How far through a volume the picture is taken: the camera's first slice."""
        return (
            view.start[2] * self._tour.tiling.tile_shape[2] / self._texels(view.mip)[2]
            if view
            else 0
        )

    def _slice(self, mip: int, depth: float) -> int:
        slices = self._texels(mip)[2]
        return min(round(depth * slices), slices - 1)

    def _texels(self, mip: int) -> tuple[int, int, int]:
        return self._tour.texture.desc.subresource_info(mip).texels


def _sampled_blocks(
    span: tuple[float, ...], texels: int, block: int, samples: int
) -> tuple[np.ndarray, np.ndarray]:
    """On one axis: the blocks that samples fall in, and each sample's texel among just those."""
    positions = (np.linspace(span[0], span[1], samples, endpoint=False) * texels).astype(int)
    blocks, indices = np.unique(positions // block, return_inverse=True)
    return blocks, indices * block + positions % block


def _fitted(width: float, height: float, side: int) -> tuple[int, int]:
    scale = side / max(width, height)
    return max(round(width * scale), 4), max(round(height * scale), 4)


def _in_pixels(rect: Rect, shown: Rect, size: tuple[int, int]) -> Rect:
    """A rectangle in an image of `size` that shows `shown`."""
    left, right = (round((x - shown[0]) / (shown[2] - shown[0]) * size[0]) for x in rect[::2])
    top, bottom = (round((y - shown[1]) / (shown[3] - shown[1]) * size[1]) for y in rect[1::2])
    return left, top, max(right - 1, left), max(bottom - 1, top)
