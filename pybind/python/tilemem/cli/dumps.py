"""What the commands for raw dumps share: their arguments, and a dump's planes."""

import argparse
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import tilemem as tm

Size = tuple[int, ...]


def parse_dimensions(text: str) -> Size:
    """A size in texels, from text such as 1920x1080 or 64x64x16."""
    if not re.fullmatch(r"\d{1,9}([xX]\d{1,9}){1,2}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 1920x1080 or 64x64x16")
    return tuple(map(int, text.lower().split("x")))


def parse_number(text: str) -> int:
    """A number in decimal, or after 0x in hexadecimal."""
    if not re.fullmatch(r"\d{1,18}|0[xX][\da-fA-F]{1,15}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number such as 4096 or 0x1000")
    return int(text, 16 if "x" in text.lower() else 10)


@cache
def all_options() -> dict[str, tm.LayoutOption]:
    """The options of all layouts, by name."""
    return {option.name: option for layout in tm.layouts() for option in layout.options}


def flag(option: str) -> str:
    """How an option is spelled on the command line."""
    return "--" + option.replace("_", "-")


def add_layout(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    """Declares --layout and the options of every layout."""
    about = "a name that `tilemem layouts` lists, or a DRM modifier as a number"
    parser.add_argument("--layout", required=required, metavar="NAME", help=about)
    group = parser.add_argument_group("options of some layouts")
    for name, option in all_options().items():
        # An option that is on or off needs no value.
        is_switch = option.values == (0, 1)
        spellings = dict.fromkeys([flag(name), f"--{name}"])
        nargs = "?" if is_switch else None
        const = 1 if is_switch else None
        group.add_argument(
            *spellings, type=parse_number, metavar="N", nargs=nargs, const=const, help=option.about
        )
    about = "where the second plane of NV12 starts, from the first (default: straight after it)"
    group.add_argument("--chroma-offset", type=parse_number, metavar="N", help=about)


def add_shape(parser: argparse.ArgumentParser, *, required: bool, default: str) -> None:
    """Declares --size, --mips and --layers."""
    parser.add_argument(
        "--size", type=parse_dimensions, required=required, metavar="WxH[xD]", help="in texels"
    )
    about = f"the number of mips, or 0 for a full chain (default: {default})"
    parser.add_argument("--mips", type=parse_number, metavar="N", help=about)
    about = f"the number of layers; a cube has 6 (default: {default})"
    parser.add_argument("--layers", type=parse_number, metavar="N", help=about)


def counts(arguments: argparse.Namespace, layers: int = 1) -> tuple[int, int]:
    """--mips and --layers, with their defaults."""
    mips = 1 if arguments.mips is None else arguments.mips
    return mips, layers if arguments.layers is None else arguments.layers


def add_input(parser: argparse.ArgumentParser) -> None:
    """Declares DUMP, --format and --offset."""
    parser.add_argument("dump", type=Path, metavar="DUMP", help="the raw bytes")
    about = "such as BC7, ASTC_6x6, R8G8B8A8_UNORM, XRGB8888 or NV12"
    parser.add_argument("--format", required=True, help=about)
    about = "where the surface starts in a file that has other data too"
    parser.add_argument("--offset", type=parse_number, metavar="N", help=about)


def bytes_from(path: Path, offset: int) -> int:
    """How many bytes a file has from an offset on."""
    with path.open("rb") as file:
        length = file.seek(0, 2)
    if offset > length:
        raise tm.InvalidArgumentError(f"--offset is {offset}, but the file has {length} bytes")
    return length - offset


def read(path: Path, offset: int, length: int) -> bytes:
    """Part of a file."""
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(length)


@dataclass
class Dump:
    """A surface of any format: one layout, or for video one for each plane."""

    name: str
    format: tm.TextureFormat
    size: Size
    mips: int = 1
    layers: int = 1
    options: Mapping[str, int] = field(default_factory=dict)
    chroma_offset: int | None = None

    def __post_init__(self) -> None:
        if self.format.bytes_per_block is None:
            self.planes = self._video_planes()
        elif self.chroma_offset is not None:
            raise tm.InvalidArgumentError(f"{self.format} has no plane for --chroma-offset")
        else:
            self.planes = [(0, self._layout(self.format, self.size, self.options))]
        self.first = self.planes[0][1]
        self.length = max(offset + plane.swizzled_bytes for offset, plane in self.planes)
        # A whole SAND frame also has the unused end of its last column.
        width, height = _sand_columns(self.first)
        row_bytes = self.first.subresource().elements[0] * self.first.block.bytes
        self.padded_length = -(-row_bytes // width) * width * height if width else self.length

    @classmethod
    def from_arguments(
        cls,
        arguments: argparse.Namespace,
        format: tm.TextureFormat,
        size: Size,
        mips: int,
        layers: int,
    ) -> "Dump":
        """With the layout and the options that `add_layout` declared."""
        given = {name: getattr(arguments, name) for name in all_options()}
        options = {name: value for name, value in given.items() if value is not None}
        return cls(arguments.layout, format, size, mips, layers, options, arguments.chroma_offset)

    def fits(self, length: int) -> bool:
        """Whether a dump of this surface can have exactly that length."""
        return length in (self.length, self.padded_length)

    def check_length(self, length: int) -> None:
        """Raises unless it fits, with the likely cause if there is one."""
        if self.fits(length):
            return
        if len(self.planes) == 1:
            self.first.check_length(length)
        raise tm.InvalidArgumentError(
            f"the swizzled data has {length} bytes, but this frame has {self.length}"
        )

    def unswizzle(self, data: bytes) -> bytes:
        """The linear form, plane by plane."""
        view = memoryview(data)
        return b"".join(
            plane.unswizzle(view[offset : offset + plane.swizzled_bytes])
            for offset, plane in self.planes
        )

    def swizzle(self, linear: bytes) -> bytearray:
        """The inverse, with zeros for padding."""
        is_frame = len(self.planes) > 1
        data = bytearray(max(self.length, self.padded_length if is_frame else 0))
        rest = memoryview(linear)
        for offset, plane in self.planes:
            plane.swizzle(rest[: plane.linear_bytes], memoryview(data)[offset:])
            rest = rest[plane.linear_bytes :]
        return data

    def arguments(self) -> str:
        """What tells `tilemem unswizzle` about this surface."""
        size = self.size if self.first.size[2] > 1 else self.size[:2]
        words = ["--layout", self.first.name, "--format", self.format.name]
        words += ["--size", "x".join(map(str, size))]
        counts = {"mips": self.first.mip_levels, "layers": self.layers}
        numbers = {name: count for name, count in counts.items() if count > 1} | dict(self.options)
        if self.chroma_offset is not None:
            numbers["chroma_offset"] = self.chroma_offset
        for name, value in numbers.items():
            words += [flag(name), str(value)]
        return shlex.join(words)

    def _layout(
        self, format: tm.TextureFormat | tm.Block, size: Size, options: Mapping[str, int]
    ) -> tm.SurfaceLayout:
        return tm.SurfaceLayout(self.name, format, size, self.mips, self.layers, **options)

    def _video_planes(self) -> list[tuple[int, tm.SurfaceLayout]]:
        info = self.format.dxgi.info if self.format.dxgi else None
        if info is None or not info.is_video or len(info.planes) != 2:
            raise tm.InvalidArgumentError(f"{self.format} has planes, but not those of NV12")
        if "plane" in self.options:
            raise tm.InvalidArgumentError("--plane is for one plane, as R8_UNORM or R8G8_UNORM")
        if self.mips != 1 or self.layers != 1 or self.size[2:] not in [(), (1,)]:
            raise tm.InvalidArgumentError("a video frame has one mip, one layer and no depth")
        sample = info.bits_per_unit // 8
        luma = self._layout(tm.Block(sample), self.size, self.options)
        options = dict(self.options) | ({"pitch": luma.pitch} if luma.pitch else {})
        across, down = info.planes[1][1]
        width, height = -(-self.size[0] // across), -(-self.size[1] // down)
        # Vivante's tiles of chroma are as many bytes wide as those of luma.
        texel = sample if luma.name == "VIVANTE_TILED" else 2 * sample
        chroma = self._layout(tm.Block(texel), (width * 2 * sample // texel, height), options)

        # SAND's planes share their columns, of which luma has the first two thirds.
        column, rows = _sand_columns(luma)
        least = column * self.size[1] if column else luma.swizzled_bytes
        offset = max(least, column * (rows * down // (down + 1)))
        offset = offset if self.chroma_offset is None else self.chroma_offset
        if offset < least or (column and offset + column * height > column * rows):
            raise tm.InvalidArgumentError(f"the chroma plane at {offset} would overlap the luma")
        return [(0, luma), (offset, chroma)]


def _sand_columns(layout: tm.SurfaceLayout) -> tuple[int, int]:
    """The bytes across a column and its rows, or zeros for a layout that is not SAND."""
    match = re.fullmatch(r"BROADCOM_SAND(\d+)(?:_COL_HEIGHT\((\d+)\))?", layout.name)
    return (int(match[1]), int(match[2] or layout.pitch or 0)) if match else (0, 0)
