"""The texture that is streamed when none is given: a map, with detail at every scale."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import tilemem as tm

_SIDE = 2048
_COLOURS_BY_HEIGHT = {
    0.00: (12, 40, 86),
    0.30: (30, 92, 150),
    0.41: (112, 184, 204),
    0.42: (226, 212, 160),
    0.46: (118, 168, 88),
    0.62: (52, 112, 66),
    0.76: (134, 116, 92),
    0.86: (170, 164, 158),
    0.92: (250, 250, 252),
}
_SEA_LEVEL = 0.415


def landscape() -> tm.Texture:
    """Shaded relief with contour lines and a full chain of mips. It is the same every time."""
    heights = _heights()
    levels = (heights * 255).astype(np.uint8)
    ramp = np.linspace(0, 1, 256)
    channels = zip(*_COLOURS_BY_HEIGHT.values(), strict=True)
    palette = np.stack([np.interp(ramp, list(_COLOURS_BY_HEIGHT), tones) for tones in channels], 1)

    land = np.maximum(heights, _SEA_LEVEL)
    light = 1 + 28 * (land - np.roll(land, (1, 1), (0, 1)))
    bands = levels // 12
    light[(bands != np.roll(bands, 1, 0)) | (bands != np.roll(bands, 1, 1))] *= 0.72
    colours = palette.astype(np.float32).take(levels, axis=0) * light[..., np.newaxis]
    return tm.texture_from_array(colours.clip(0, 255).astype(np.uint8), mips=True)


def _heights() -> NDArray[np.float32]:
    """Fractal noise from 0 to 1: each octave doubles the size, and adds finer bumps."""
    random = np.random.default_rng(12)
    heights: NDArray[np.float32] = random.random((8, 8), np.float32)
    while (side := 2 * len(heights)) <= _SIDE:
        doubled = np.asarray(
            Image.fromarray(heights).resize((side, side), Image.Resampling.BICUBIC)
        )
        heights = doubled + random.random((side, side), np.float32) * (8 / side) ** 1.15
    heights -= heights.min()
    heights /= heights.max()
    return heights
