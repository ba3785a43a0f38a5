"""How likely a layout is, judged by the picture that it gives.

A picture's roughness is about the bits that it takes to describe each texel by its neighbours. Data
that a layout takes for padding has to be described too, and counts as noise unless it is zero.
Otherwise a layout could win by showing the dump's padding and hiding its picture.
"""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilemem as tm
from tilemem.cli.dumps import Dump

# Every picture is judged by some rows with about this many texels, and the best again by more.
FIRST_SAMPLE, SECOND_SAMPLE = 1 << 16, 1 << 21
FINALISTS = 24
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
    used = np.count_nonzero(np.frombuffer(data, np.uint8))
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
    """Bits for each channel, over as many elements as the dump has bytes that are not zero."""
    # Of a video frame, the luma is enough.
    format = dump.format if len(dump.planes) == 1 else tm.TextureFormat(_luma_format(dump))
    layout, values = dump.first, np.frombuffer(linear, np.uint8)
    block = layout.block
    texels = layout.linear_bytes // block.bytes * block.width * block.height
    # An odd step meets the edges of tiles as often as any other row.
    step = texels // sample | 1
    layers = values[: layout.linear_bytes].reshape(layout.array_size, -1)
    bits = 0.0
    for mip in map(layout.subresource, range(layout.mip_levels)):
        width, height, _ = mip.elements
        rows = layers[:, mip.linear_offset : mip.linear_offset + mip.linear_bytes]
        rows = rows.reshape(-1, width * block.bytes)
        chosen = np.arange(0, len(rows), step)
        below = chosen + (chosen % height < height - 1)
        pairs = rows[np.stack([chosen, below], axis=1)]
        bits += _bits(pairs, format, block) * len(rows) / len(chosen)
    hidden = used - np.count_nonzero(values)
    per_texel = block.bytes / (block.width * block.height)
    return float((bits * per_texel + hidden * NOISE_BITS) / max(used, 1))


def _luma_format(dump: Dump) -> str:
    return f"R{8 * dump.first.block.bytes}_UNORM"


def _bits(pairs: NDArray[np.uint8], format: tm.TextureFormat, block: tm.Block) -> float:
    """For the first of each pair of rows of elements: the sum of its texels' mean cost."""
    width = pairs.shape[2] // block.bytes * block.width
    # A texture has a limit on its height.
    most = 8192 // (2 * block.height)
    total = 0.0
    for part in np.split(pairs, range(most, len(pairs), most)):
        texture = tm.Texture.from_linear(
            part.ravel(), format, (width, 2 * len(part) * block.height)
        )
        image = texture.decode(dtype=np.uint8).reshape(len(part), 2 * block.height, width, 4)
        own, below = image[:, : block.height], image[:, 1 : block.height + 1]
        for a, b in (own[:, :, 1:], own[:, :, :-1]), (own, below):
            differences = np.maximum(a, b) - np.minimum(a, b)
            total += np.bincount(differences.ravel(), minlength=256) @ BITS / 6
        # Swapped channels are just as smooth, so the more opaque picture wins a tie.
        total += (255 - own[..., 3]).sum() * 1e-7
    return total
