"""Textures from NumPy arrays, and as arrays."""

import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tilemem._arrays import element_type
from tilemem._enums import Format
from tilemem._errors import Error, InvalidArgumentError
from tilemem._native import ResourceDesc, Texture

_KINDS = {
    "uint8": "UNORM",
    "uint16": "UNORM",
    "uint32": "UINT",
    "int8": "SNORM",
    "int16": "SNORM",
    "int32": "SINT",
    "float16": "FLOAT",
    "float32": "FLOAT",
}
# The types of a decoded channel, by their size.
_SAMPLES = {1: "uint8", 2: "uint16", 4: "float32"}
_THUMBNAIL_SIDE = 512


def from_array(array: ArrayLike, format: Format | None, *, volume: bool) -> Texture:
    """See `texture_from_array`."""
    texels = _with_four_axes(np.asarray(array), volume)
    if texels.dtype.name not in _KINDS:
        raise InvalidArgumentError(f"no format holds {texels.dtype}; use {', '.join(_KINDS)}")
    texels = texels.astype(texels.dtype.newbyteorder("<"), copy=False)
    count, height, width, channels = texels.shape
    if format is None:
        if not 1 <= channels <= 4:
            raise InvalidArgumentError(
                f"the last axis has {channels} channels, but can have 1 to 4"
            )
        letters = "RGBA"[: 4 if channels == 3 else channels]
        names = "".join(f"{name}{8 * texels.itemsize}" for name in letters)
        format = Format[f"{names}_{_KINDS[texels.dtype.name]}"]
    format = Format(format)

    dtype, stored_channels = element_type(format)
    if (channels, stored_channels, dtype.itemsize) == (3, 4, texels.itemsize):
        opaque = np.array(1 if dtype.kind == "f" else np.iinfo(dtype).max, dtype).view(texels.dtype)
        texels = np.pad(texels, [(0, 0), (0, 0), (0, 0), (0, 1)], constant_values=opaque)
    size = texels.shape[3] * texels.itemsize
    if _texel_bytes(format) != size:
        raise InvalidArgumentError(f"{format.name} does not have texels of {size} bytes")
    if volume:
        return Texture(ResourceDesc.texture_3d(format, width, height, count), texels)
    return Texture(ResourceDesc.texture_2d(format, width, height, array_size=count), texels)


def check_alpha_is_clear(array: ArrayLike, texture: Texture) -> None:
    """Unlike a file, an array does not say whether it is premultiplied, and a wrong guess gives
    mips dark or bright fringes. One colour that exceeds its alpha shows that it is not."""
    texels, name = _with_four_axes(np.asarray(array), texture.is_volume), texture.format.name
    if texels.shape[3] != 4 or not re.search(r"A(8|16|32)_(UNORM|FLOAT)", name):
        return
    alpha = texels[..., 3]
    if alpha.min() < alpha.max() and all((texels[..., at] <= alpha).all() for at in range(3)):
        raise InvalidArgumentError(
            "no colour of the array exceeds its alpha, so it may be premultiplied; for mips, pass "
            'alpha="straight", "premultiplied" or "data"'
        )


def sample_bytes(dtype: DTypeLike) -> int:
    """The size of a type that textures can be decoded to."""
    wanted = np.dtype(dtype)
    if wanted.name not in _SAMPLES.values():
        raise InvalidArgumentError(f"dtype is {wanted}, but can be {', '.join(_SAMPLES.values())}")
    return wanted.itemsize


def picture(texels: bytearray, sample_bytes: int, shape: list[int]) -> NDArray[Any]:
    """Decoded RGBA texels as an array."""
    return np.frombuffer(texels, _SAMPLES[sample_bytes]).reshape(*shape, 4)


def top_mip(texture: Texture, dtype: DTypeLike | None, copy: bool | None) -> NDArray[Any]:
    """Mip 0 of every layer, shaped as `texture_from_array` takes it."""
    if copy is False:
        raise InvalidArgumentError("a texture's texels cannot be viewed without a copy")
    format = texture.format.dxgi
    if format is None or _texel_bytes(format) is None:
        layers = [texture.decode(layer=layer) for layer in range(texture.array_size)]
    else:
        stored, channels = element_type(format)
        shape = [*texture.size[: texture.axes][::-1], *[channels] * (channels > 1)]
        layers = [
            np.frombuffer(texture.subresource(layer=layer), stored).reshape(shape)
            for layer in range(texture.array_size)
        ]
    return np.array(layers if len(layers) > 1 else layers[0], dtype)


def thumbnail(texture: Texture) -> bytes | None:
    """A small PNG of the first layer or slice, or None if the texture cannot be decoded."""
    excess = (max(texture.size[:2]) - 1) // _THUMBNAIL_SIDE
    try:
        texels = texture.decode(min(excess.bit_length(), texture.mip_levels - 1), dtype=np.uint8)
    except Error:
        return None
    texels = texels[0] if texture.is_volume else texels
    if texture.alpha_mode == "custom":
        texels[..., 3] = 255
    step = -(-max(texels.shape[:2]) // _THUMBNAIL_SIDE)
    return from_array(texels[::step, ::step], None, volume=False).encode("png")


def _texel_bytes(format: Format) -> int | None:
    info = Format(format).info
    return info.bytes_per_block if info.block == (1, 1) else None


def _with_four_axes(texels: NDArray[Any], volume: bool) -> NDArray[Any]:
    """As layers or slices, rows, columns and channels."""
    if texels.ndim not in ((3, 4) if volume else (2, 3, 4)):
        kind = "a volume" if volume else "a texture"
        raise InvalidArgumentError(f"an array of shape {texels.shape} cannot be {kind}")
    if texels.ndim == 2 + volume:
        texels = texels[..., np.newaxis]
    return texels if texels.ndim == 4 else texels[np.newaxis]
