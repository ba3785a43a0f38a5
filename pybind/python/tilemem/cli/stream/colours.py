"""Texels of any format that can be tiled, as colours to look at."""

import numpy as np
from PIL import Image

import tilemem as tm


def decode(format: tm.Format, data: bytes, size: tuple[int, int]) -> Image.Image:
    """An RGB image of tightly packed texels. Alpha is left out, unless there is nothing else."""
    rgba = tm.Texture.from_linear(data, format, size).decode(dtype=np.float32)
    colours = rgba[..., [3, 3, 3] if format == tm.Format.A8_UNORM else [0, 1, 2]]
    colours = np.where(colours > 0, colours, 0).clip(0, 1)
    if format.name.endswith(("_FLOAT", "_SHAREDEXP", "F16")):
        colours **= 1 / 2.2  # floats hold linear light
    return Image.fromarray((colours * 255).round().astype(np.uint8))
