"""Textures from NumPy arrays, and from PNG and JPEG files."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilemem._enums import Format
from tilemem._errors import InvalidArgumentError, TextureFileError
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


def load_image(name: str) -> Texture:
    """Grey becomes R8 or R16, and everything else R8G8B8A8."""
    # Not `Image.open`, whose limit on size is below Direct3D's.
    from PIL.JpegImagePlugin import JpegImageFile
    from PIL.PngImagePlugin import PngImageFile

    with Path(name).open("rb") as file:
        decoder = {b"\x89PN": PngImageFile, b"\xff\xd8\xff": JpegImageFile}.get(file.read(3))
        if decoder is None:
            raise TextureFileError(f"{name!r}: not a DDS, KTX2, baked, PNG or JPEG file")
        file.seek(0)
        try:
            image = decoder(file)
            ResourceDesc.texture_2d(Format.R8_UNORM, *image.size).subresource_info()
            is_grey = image.mode in ("L", "I;16") and not image.has_transparency_data
            texels = np.asarray(image if is_grey or image.mode == "RGBA" else image.convert("RGBA"))
        except InvalidArgumentError as error:
            raise TextureFileError(f"{name!r}: {error}") from error
        except (OSError, SyntaxError, ValueError) as error:
            raise TextureFileError(f"{name!r}: cannot be decoded: {error}") from error
    return from_array(texels, None, mips=False, volume=False, origin=name)


def from_array(
    array: ArrayLike, format: Format | None, *, mips: bool, volume: bool, origin: str | None = None
) -> Texture:
    """See `texture_from_array`."""
    texels = _with_four_axes(np.asarray(array), volume)
    if texels.dtype.name not in _KINDS:
        raise InvalidArgumentError(f"no format holds {texels.dtype}; use {', '.join(_KINDS)}")
    texels = texels.astype(texels.dtype.newbyteorder("<"), copy=False)
    if texels.shape[3] == 3 and (format is None or _texel_bytes(format) != 3 * texels.itemsize):
        opaque = 1 if texels.dtype.kind == "f" else np.iinfo(texels.dtype).max
        texels = np.pad(texels, [(0, 0), (0, 0), (0, 0), (0, 1)], constant_values=opaque)

    count, height, width, channels = texels.shape
    if format is None:
        if not 1 <= channels <= 4:
            raise InvalidArgumentError(
                f"the last axis has {channels} channels, but can have 1 to 4"
            )
        names = "".join(f"{name}{8 * texels.itemsize}" for name in "RGBA"[:channels])
        format = Format[f"{names}_{_KINDS[texels.dtype.name]}"]
    if _texel_bytes(format) != channels * texels.itemsize:
        size = channels * texels.itemsize
        raise InvalidArgumentError(f"{Format(format).name} does not have texels of {size} bytes")

    desc = ResourceDesc.texture_2d(format, width, height, array_size=count)
    if volume:
        desc = ResourceDesc.texture_3d(format, width, height, count)
    if not mips:
        return Texture(desc, texels, origin=origin)
    desc = desc.replace(mip_levels=0)
    chain = [texels]
    for _ in range(1, desc.subresource_count // desc.array_size):
        chain.append(_halved(chain[-1], (0, 1, 2) if volume else (1, 2)))
    layers = [mip.reshape(desc.array_size, -1) for mip in chain]
    return Texture(desc, np.concatenate(layers, axis=1), origin=origin)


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


def _halved(texels: NDArray[Any], axes: tuple[int, ...]) -> NDArray[Any]:
    mean: NDArray[Any] = texels
    for axis in (axis for axis in axes if texels.shape[axis] > 1):
        pairs = np.moveaxis(mean, axis, 0)[: texels.shape[axis] // 2 * 2]
        total = np.add(pairs[::2], pairs[1::2], dtype=np.result_type(texels, np.float32))
        mean = np.moveaxis(total / 2, 0, axis)
    return (mean if texels.dtype.kind == "f" else mean.round()).astype(texels.dtype)
