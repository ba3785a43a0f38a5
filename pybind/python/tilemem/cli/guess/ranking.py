"""How likely a layout is, judged by the picture that it gives.

A picture's roughness is about the bits that it takes to describe each texel by its neighbours. Data
that a layout takes for padding has to be described too, and counts as noise unless it is zero.
Otherwise a layout could win by showing the dump's padding and hiding its picture.
"""

import math
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilemem as tm
from tilemem.cli.dumps import Dump

# Every picture is judged by a sample of this many texels, or fewer blocks, and the best by more.
FIRST_SAMPLE, SECOND_SAMPLE = 1 << 14, 1 << 18
FINALISTS = 16
# A sample is decoded as a texture that is this many elements wide.
ACROSS = 256
# What a difference between two channels costs, and what a channel of noise does.
BITS = np.log2(1 + np.arange(256))
NOISE_BITS = 6


@dataclass
class Guess:
    """One picture, and the layouts that give it."""

    dump: Dump
    roughness: float
    others: list[Dump]

    def other_names(self) -> list[str]:
        """The names of the other layouts."""
        names = dict.fromkeys(dump.first.name for dump in self.others)
        return [name for name in names if name != self.dump.first.name]

    def as_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        first = self.dump.first
        return {
            "layout": first.name,
            "size": first.size,
            "mips": first.mip_levels,
            "layers": first.array_size,
            "options": self.dump.options,
            "roughness": self.roughness,
            "same_picture": self.other_names(),
        }


def rank(data: bytes, dumps: list[Dump], count: int) -> list[Guess]:
    """The `count` least rough pictures. Of equals, the first in `dumps` wins."""
    used = int(np.count_nonzero(np.frombuffer(data, np.uint8)))
    guesses: dict[tuple[object, ...], Guess] = {}
    for dump in dumps:
        linear = dump.unswizzle(data)
        picture = (dump.size, dump.layers, len(linear), zlib.crc32(linear))
        if picture in guesses:
            guesses[picture].others.append(dump)
        else:
            guesses[picture] = Guess(dump, _roughness(dump, linear, used, FIRST_SAMPLE), [])
    finalists = sorted(guesses.values(), key=lambda it: it.roughness)[: max(FINALISTS, count)]
    for guess in finalists:
        guess.roughness = _roughness(guess.dump, guess.dump.unswizzle(data), used, SECOND_SAMPLE)
    return sorted(finalists, key=lambda it: round(it.roughness, 9))[:count]


def _roughness(dump: Dump, linear: bytes, used: int, sample: int) -> float:
    """Bits for each byte of the dump that is not zero."""
    # Of a video frame, the luma is enough.
    layout, values = dump.first, np.frombuffer(linear, np.uint8)
    is_frame = len(dump.planes) > 1
    format = tm.TextureFormat(f"R{8 * layout.block.bytes}_UNORM") if is_frame else dump.format
    places, weights = _sample(layout, values, sample // layout.block.height)
    elements = values[: layout.linear_bytes].view(f"V{layout.block.bytes}")
    bits = _bits(elements[places], format) @ weights
    hidden = used - np.count_nonzero(values)
    return float((bits * layout.block.bytes + hidden * NOISE_BITS) / max(used, 1))


def _sample(
    layout: tm.SurfaceLayout, values: NDArray[np.uint8], count: int
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """About `count` elements, their neighbours to the right and below, and the weight of each.

    Elements that differ from a neighbour are sampled apart, as a picture may have few.
    """
    size, rng = layout.block.bytes, np.random.default_rng(0)
    word = math.gcd(size, 8)
    starts = values[: layout.linear_bytes].view(f"u{word}")[:: size // word]
    layers, places, weights = starts.reshape(layout.array_size, -1), [], []
    for mip in map(layout.subresource, range(layout.mip_levels)):
        (width, height, _), first, each = (
            mip.elements,
            mip.linear_offset // size,
            mip.linear_bytes // size,
        )
        own = layers[:, first : first + each].ravel()
        differs = np.zeros(len(own), bool)
        differs[:-1] = own[:-1] != own[1:]
        differs[:-width] |= own[:-width] != own[width:]
        share = max(count * len(own) // len(starts), 16)
        for kind, most in (np.flatnonzero(differs), share), (np.flatnonzero(~differs), share // 4):
            at = kind if len(kind) <= most else kind[rng.integers(len(kind), size=most)]
            place = at // each * layers.shape[1] + first + at % each
            right, below = at % width < width - 1, at // width % height < height - 1
            places.append([place, place + right, place + below * width])
            weights.append(np.full(len(at), len(kind) / max(len(at), 1)))
    padding = -sum(map(len, weights)) % ACROSS
    all_places = np.pad(np.concatenate(places, axis=1), [(0, 0), (0, padding)])
    return all_places, np.pad(np.concatenate(weights), (0, padding))


def _bits(elements: NDArray[np.void], format: tm.TextureFormat) -> NDArray[np.float64]:
    """The mean cost of a channel in each element of the first row. The others are neighbours."""
    (width, height), count = format.block, elements.shape[1]
    size = ACROSS * width, elements.size // ACROSS * height
    image = _levels(tm.Texture.from_linear(elements.tobytes(), format, size), format)
    blocks = image.reshape(-1, height, ACROSS, width, 4).swapaxes(1, 2)
    own, right, below = blocks.reshape(3, count, height, width, 4)
    across = np.concatenate([own[:, :, 1:], right[:, :, :1]], axis=2)
    down = np.concatenate([own[:, 1:], below[:, :1]], axis=1)
    costs = sum(BITS[np.maximum(own, it) - np.minimum(own, it)] for it in (across, down))
    bits: NDArray[np.float64] = np.reshape(costs, (count, -1)).mean(axis=1) / 2
    # Swapped channels are just as smooth, so an opaque picture wins a tie.
    bits += 1e-6 * (np.mean(own[..., 3] == 255) < 0.99)
    # An invalid ASTC block is plain magenta, which must not pass for smooth.
    if format.name.startswith("ASTC"):
        bits[(own == (255, 0, 255, 255)).all(axis=(1, 2, 3))] = NOISE_BITS
    return bits


def _levels(texture: tm.Texture, format: tm.TextureFormat) -> NDArray[np.uint8]:
    """RGBA in 256 levels. Floats are taken by their logarithm, as cutting them off hides noise."""
    if "FLOAT" not in format.name and "BC6H" not in format.name:
        return texture.decode(dtype=np.uint8)
    halves = np.fmin(np.abs(texture.decode(dtype=np.float32)), 65504).astype(np.float16)
    return np.asarray(halves.view(np.uint16) >> 7, np.uint8)
