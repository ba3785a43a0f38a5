"""Textures from files and from arrays. NumPy and Pillow are loaded only when they are needed."""

import os
from typing import TYPE_CHECKING

from tilemem._enums import Format
from tilemem._native import Texture, open_texture

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def load_texture(path: str | bytes | os.PathLike[str] | os.PathLike[bytes]) -> Texture:
    """Opens a DDS, KTX2, baked, PNG or JPEG file, which is known by its contents.

    The first three stay on disk, and their texels are read as they are asked for.
    """
    name = os.fsdecode(path)
    texture = open_texture(name)
    if texture is None:
        from tilemem._images import load_image

        return load_image(name)
    return texture


def texture_from_array(
    array: "ArrayLike", format: Format | None = None, *, mips: bool = False, volume: bool = False
) -> Texture:
    """A texture with a copy of an array's texels.

    The array is (rows, columns), (rows, columns, channels) or (layers, rows, columns, channels);
    for a `volume`, (slices, rows, columns) with or without channels. Three channels get an opaque
    fourth. `format` defaults to the one that the type and channels suggest. `mips` adds a full
    chain, in which each texel is the mean of those under it.
    """
    from tilemem._images import from_array

    return from_array(array, format, mips=mips, volume=volume)
