"""Images, made by Pillow or byte by byte."""

import io
import struct
import zlib

import numpy as np
import pytest
from conftest import noise
from PIL import Image, ImageOps

import tilemem as tm
from tilemem.cli import main


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(width, depth, colour, row, *chunks):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, 1, depth, colour, 0, 0, 0))
    data = chunk(b"IDAT", zlib.compress(b"\0" + row))
    return b"\x89PNG\r\n\x1a\n" + header + b"".join(chunks) + data + chunk(b"IEND", b"")


def exr(channels):
    """Uncompressed scan lines, from each channel's array."""

    def attribute(name, kind, value):
        return b"%s\0%s\0" % (name, kind) + struct.pack("<I", len(value)) + value

    channels = sorted(channels.items())
    height, width = channels[0][1].shape
    window = struct.pack("<4i", 0, 0, width - 1, height - 1)
    names = [b"%s\0" % name + struct.pack("<4I", a.itemsize // 2, 0, 1, 1) for name, a in channels]
    header = b"v/1\1\2\0\0\0" + attribute(b"channels", b"chlist", b"".join(names) + b"\0")
    header += attribute(b"compression", b"compression", b"\0")
    header += attribute(b"dataWindow", b"box2i", window)
    header += attribute(b"displayWindow", b"box2i", window) + b"\0"
    rows = [b"".join(array[y].tobytes() for _, array in channels) for y in range(height)]
    rows = [struct.pack("<2I", y, len(row)) + row for y, row in enumerate(rows)]
    offsets = len(header) + 8 * height + len(rows[0]) * np.arange(height, dtype="<u8")
    return header + offsets.tobytes() + b"".join(rows)


def texels(contents):
    return np.asarray(tm.load_texture(contents))


@pytest.mark.parametrize(
    ("kind", "modes"),
    [
        ("PNG", "1 L LA I;16 P RGB RGBA"),
        ("TGA", "L LA P RGB RGBA"),
        ("BMP", "P RGB"),
        ("TIFF", "1 L LA I;16 I F RGB RGBA"),
        ("WEBP", "RGB RGBA"),
        ("DDS", "L RGB"),
    ],
)
def test_lossless_images_have_the_texels_that_were_saved(kind, modes):
    wide = {"I;16": noise(9, 12).view("u2"), "I": noise(9, 24).view("i4")}
    wide["F"] = noise(9, 6).astype("f4") / 7
    for mode in modes.split():
        image = Image.fromarray(wide.get(mode, noise(9, 6, 4)))
        image = image if mode in wide else image.convert("RGB" if mode == "P" else mode)
        image = image.quantize() if mode == "P" else image
        expected = wide.get(mode, image.convert("L" if mode in ("1", "L") else "RGBA"))
        got = texels(saved(image, kind, lossless=True, exact=True))
        assert got.dtype == np.asarray(expected).dtype, mode
        assert np.array_equal(got, expected), mode


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_is_close_to_pillows_and_a_cut_one_is_refused(mode, progressive):
    image = Image.fromarray(noise(5, 4, 3)).resize((70, 90)).convert(mode)
    file = saved(image, "JPEG", progressive=progressive)
    expected = Image.open(io.BytesIO(file)).convert("L" if mode == "L" else "RGBA")
    assert np.abs(texels(file).astype(int) - expected).max() <= 6
    for len_ in (len(file) * 3 // 4, len(file) - 30):
        with pytest.raises(tm.TextureFileError, match="JPEG"):
            tm.load_texture(file[:len_])


@pytest.mark.parametrize("depth", [1, 2, 4, 8, 16])
def test_a_grey_colour_key_works_at_every_depth(depth):
    most, size = (1 << depth) - 1, max(depth // 4, 1)
    row = ((1 << depth | most - 1) << 8 * size - 2 * depth).to_bytes(size)
    got = texels(png(2, depth, 0, row, chunk(b"tRNS", b"\0\1")))
    white = np.iinfo(got.dtype).max
    step = white // most
    assert got.tolist() == [[[step] * 3 + [0], [white - step] * 3 + [white]]]


def test_16_bit_colour_keeps_every_bit_and_its_key():
    row = struct.pack(">6H", 1000, 2000, 3000, 1000, 2000, 3001)
    got = texels(png(2, 16, 2, row, chunk(b"tRNS", row[:6])))
    assert got.tolist() == [[[1000, 2000, 3000, 0], [1000, 2000, 3001, 65535]]]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "WEBP"])
def test_exif_rotation_is_applied(kind, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    image = Image.fromarray(noise(70, 9, 3))
    stored = Image.fromarray(texels(saved(image, kind, lossless=True)))
    stored.info["exif"] = exif.tobytes()
    got = texels(saved(image, kind, lossless=True, exif=exif))
    assert np.array_equal(got, ImageOps.exif_transpose(stored))


@pytest.mark.parametrize(
    "extra",
    [
        chunk(b"zTXt", b"big\0\0" + zlib.compress(bytes(1 << 24))),
        chunk(b"iCCP", b"profile\0\0not zlib"),
        chunk(b"eXIf", b"nonsense"),
        chunk(b"tEXt", b"no separator")[:-1] + b"?",
        chunk(b"pHYs", b"short"),
        chunk(b"gAMA", bytes(99)),
        chunk(b"acTL", b"?"),
        chunk(b"prVt", bytes(1 << 20)),
    ],
    ids=lambda extra: extra[4:8].decode(),
)
def test_metadata_that_is_not_needed_refuses_nothing(extra):
    assert texels(png(2, 8, 0, b"\1\2", extra)).tolist() == [[1, 2]]


def test_hdr_and_exr_keep_their_floats():
    hdr = b"#?RADIANCE\nEXPOSURE=odd\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 1\n\x80\x40\x20\x88"
    assert texels(hdr).tolist() == [[[128, 64, 32, 1]]]

    floats = noise(3, 5, 4).astype("f4") / 7 - 9
    halves = floats.astype("f2")
    for source in (floats, halves):
        texture = tm.load_texture(exr({b"RGBA"[at : at + 1]: source[..., at] for at in range(4)}))
        assert (texture.to_linear(), texture.alpha_mode) == (source.tobytes(), "premultiplied")
    mixed = exr({b"R": halves[..., 0], b"G": floats[..., 1], b"B": floats[..., 2]})
    assert np.array_equal(
        texels(mixed), np.dstack([halves[..., 0], floats[..., 1:3], np.ones((3, 5))])
    )
    assert np.array_equal(texels(exr({b"Z": floats[..., 0]})), floats[..., 0])


def test_info_reads_only_the_header(tmp_path, capsys):
    (tmp_path / "cut").write_bytes(saved(Image.fromarray(noise(60, 70, 3)), "PNG")[:100])
    assert main(["info", str(tmp_path / "cut")]) == 0
    assert "R8G8B8A8_UNORM 70x60" in capsys.readouterr().out


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TGA", "BMP", "TIFF", "WEBP", "EXR"])
def test_a_damaged_image_is_read_or_refused_in_one_short_line(kind):
    random, source = np.random.default_rng(1), noise(12, 10, 3)
    grey = exr({b"Y": source[..., 0].astype("f4")})
    whole = grey if kind == "EXR" else saved(Image.fromarray(source), kind)
    with pytest.raises(tm.TextureFileError):
        tm.load_texture(whole[: len(whole) * 2 // 3])
    messages = []
    for _ in range(300):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[random.integers(4, min(len(whole), 250), 2)] = random.integers(0, 256, 2)
        try:
            tm.load_texture(memoryview(damaged))
        except tm.TextureFileError as error:
            messages.append(str(error))
    assert messages
    assert all(len(message) < 250 and "\n" not in message for message in messages)
