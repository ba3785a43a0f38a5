"""Textures from files and from arrays. NumPy is loaded only when it is needed."""

import os
from typing import IO, TYPE_CHECKING

from tilemem._enums import Format
from tilemem._native import Texture, open_texture, parse_texture

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
_LONGEST_NAME = 4096


def load_texture(path: _Path | bytearray | memoryview | IO[bytes]) -> Texture:
    """Opens a DDS, KTX2 or baked file, or a PNG, JPEG, TGA, BMP, TIFF, WebP, HDR or EXR image.

    `path` is the file's name, its contents, or a binary file object. Its kind is known by its
    contents. A named DDS, KTX2 or baked file stays on disk, and is read as texels are asked for.
    """
    if isinstance(path, str | os.PathLike) or (isinstance(path, bytes) and _is_name(path)):
        return open_texture(os.fsdecode(path))
    return parse_texture(path.read() if hasattr(path, "read") else path)


def texture_from_array(
    array: "ArrayLike",
    format: Format | None = None,
    *,
    mips: bool = False,
    volume: bool = False,
    alpha: str | None = None,
) -> Texture:
    """A texture with a copy of an array's texels.

    The array is (rows, columns), (rows, columns, channels) or (layers, rows, columns, channels);
    for a `volume`, (slices, rows, columns) with or without channels. Three channels get an opaque
    fourth. `format` defaults to the one that the type and channels suggest. `mips` adds a full
    chain, as `Texture.with_mips` does. `alpha` is "straight", "premultiplied" or "data". It is
    taken as straight, but has to be given for mips of an array that could as well be premultiplied.
    """
    from tilemem._texture_arrays import check_alpha_is_clear, from_array

    texture = from_array(array, format, volume=volume)
    if alpha is not None:
        texture = texture.with_alpha(alpha)
    elif mips:
        check_alpha_is_clear(array, texture)
    return texture.with_mips() if mips else texture


def describe(texture: Texture) -> str:
    """A texture's `repr`."""
    return f"<Texture {texture.container}: {shape_text(texture)}>"


def shape_text(texture: Texture) -> str:
    """A texture's format and size, and whatever it has several of."""
    counts = {"layers": texture.array_size, "mips": texture.mip_levels}
    several = "".join(f", {count} {name}" for name, count in counts.items() if count > 1)
    return f"{texture.format} {'x'.join(map(str, texture.size[: texture.axes]))}{several}"


def _is_name(name: bytes) -> bool:
    """No name has a zero byte, and every kind of file but HDR has one in its header."""
    is_hdr = name.startswith((b"#?RADIANCE", b"#?RGBE"))
    return 0 < len(name) < _LONGEST_NAME and b"\0" not in name and not is_hdr
