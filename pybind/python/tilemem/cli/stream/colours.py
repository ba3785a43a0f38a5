"""Texels of any format that can be tiled, as colours to look at."""

import re

import numpy as np
from PIL import Image

import tilemem as tm

_BC_MODES = {"4": "L", "5": "RGB", "6": "RGB"}


def decode(format: tm.Format, data: bytes, size: tuple[int, int]) -> Image.Image:
    """An RGB image of tightly packed texels. Alpha is left out, and a single channel is grey."""
    if format.info.is_compressed:
        number = format.name[2]
        is_signed = format in (tm.Format.BC5_SNORM, tm.Format.BC6H_SF16)
        variant = format.name.partition("_")[0] + "S" * is_signed
        mode = _BC_MODES.get(number, "RGBA")
        return Image.frombytes(mode, size, data, "bcn", (int(number), variant)).convert("RGB")

    layout, _, kind = format.name.partition("_")
    fields = [(name, int(bits)) for name, bits in re.findall(r"([A-Z])(\d+)", layout)]
    texels = np.frombuffer(data, np.uint8).reshape(size[1], size[0], -1)
    channels, shift = {}, 0
    for name, bits in fields:
        channels[name] = _channel(texels, shift, bits, kind)
        shift += bits
    if kind == "SHAREDEXP":
        scale = np.exp2(channels["E"] * 31 - 15)
        channels = {name: (channels[name] * scale) ** (1 / 2.2) for name in "RGB"}
    first = next(iter(channels.values()))
    planes = [channels.get(name, first * (len(channels) == 1)) for name in "RGB"]
    return Image.fromarray((np.stack(planes, -1).clip(0, 1) * 255).round().astype(np.uint8))


def _channel(texels: np.ndarray, shift: int, bits: int, kind: str) -> np.ndarray:
    """One field of every texel, scaled so that 0 to 1 is black to white."""
    if texels.shape[2] <= 4:
        word = texels.view(f"<u{texels.shape[2]}")[..., 0]
        field = word >> shift & (1 << bits) - 1
    else:
        field = texels.view(f"<u{bits // 8}")[..., shift // bits]
    if kind == "FLOAT":
        # The 10- and 11-bit floats are halves without the sign and the lowest bits.
        as_half = field.astype(np.uint16) << (15 - bits if bits < 16 else 0)
        linear = field.view(np.float32) if bits == 32 else as_half.view(np.float16)
        return np.asarray(
            np.where(linear > 0, linear, 0).clip(0, 1).astype(np.float32) ** (1 / 2.2)
        )
    if kind in ("SNORM", "SINT"):
        field = field ^ 1 << bits - 1
    return np.asarray(field / ((1 << bits) - 1))
