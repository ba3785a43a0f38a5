"""The best guesses side by side, each with its label."""

import io
import textwrap

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

import tilemem as tm
from tilemem.cli.guess.ranking import Guess

_SIDE, _MARGIN, _LABEL, _COLUMNS = 320, 16, 76, 4
# Shrinking hides a scramble within small tiles, so this many texels of the middle are enlarged.
_DETAIL = 32
_PAPER, _INK = (32, 34, 38), (235, 235, 235)


def draw(data: bytes, guesses: list[Guess]) -> bytes:
    """A PNG file."""
    pictures = [_picture(data, guess) for guess in guesses]
    small = [ImageOps.contain(picture, (_SIDE, _SIDE)) for picture in pictures]
    cell = _SIDE + _MARGIN, max(_SIDE // 3, *(it.height for it in small)) + _LABEL + _MARGIN
    columns, rows = min(len(guesses), _COLUMNS), -(-len(guesses) // _COLUMNS)
    sheet = Image.new("RGB", (columns * cell[0] + _MARGIN, rows * cell[1] + _MARGIN), _PAPER)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    for index, (guess, picture) in enumerate(zip(guesses, pictures, strict=True)):
        x, y = _MARGIN + index % _COLUMNS * cell[0], _MARGIN + index // _COLUMNS * cell[1]
        words = textwrap.wrap(guess.dump.arguments(), 46, break_on_hyphens=False)
        title = f"{index + 1}.  roughness {guess.roughness:.3f}"
        pen.text((x, y), "\n".join([title, *words]), _INK, font)
        sheet.paste(small[index], (x, y + _LABEL))
        left, top = (max(side - _DETAIL, 0) // 2 for side in picture.size)
        detail = picture.crop((left, top, left + _DETAIL, top + _DETAIL))
        detail = ImageOps.expand(ImageOps.scale(detail, 3, Image.Resampling.NEAREST), 1, _INK)
        sheet.paste(detail, (x + _SIDE - detail.width, y + _LABEL))
    file = io.BytesIO()
    sheet.save(file, "PNG")
    return file.getvalue()


def _picture(data: bytes, guess: Guess) -> Image.Image:
    """The first mip of the first layer, or a volume's middle slice, without its alpha."""
    dump = guess.dump
    mips = dump.first.mip_levels
    texture = tm.Texture.from_linear(
        dump.unswizzle(data), dump.format, dump.size, mip_levels=mips, array_size=dump.layers
    )
    texels = texture.decode(dtype=np.uint8)
    return Image.fromarray(texels[len(texels) // 2] if texels.ndim == 4 else texels).convert("RGB")
