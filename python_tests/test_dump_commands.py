"""`tilemem unswizzle`, `swizzle`, `layouts` and `guess`."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, noise
from PIL import Image

import tilemem as tm
from tilemem.cli import main

REAL = sorted(ROOT.parent.glob("shared/textures/*_*.*"))
SAND = "BROADCOM_SAND128_COL_HEIGHT(2200)"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        assert main(shlex.split(line)) == status, capsys.readouterr().err
        return capsys.readouterr()[status != 0]

    return run


def picture(width, height):
    y, x = np.mgrid[:height, :width]
    waves = [
        128 + 100 * np.sin(x / a + y / b + x * y / 9000) for a, b in [(9, 31), (23, 7), (40, 13)]
    ]
    return np.dstack([*waves, np.full_like(x, 255)]).astype(np.uint8)


def survivors(path, capsys):
    """The layouts that can hold a texture, or else its first image, each of which must keep it."""
    texture, count = tm.load_texture(path).applied(), 0
    linear = texture.to_linear()
    names = [it.name for it in tm.layouts() if "pipes" not in it.name or "pipes=4" in it.name]
    for name in [*names, SAND]:
        for first_only in [], ["--mips", "1", "--layers", "1"]:
            if main(["swizzle", str(path), "--layout", name, "-o", "dump", *first_only]) != 0:
                continue
            how = shlex.split(capsys.readouterr().out.partition("to read it:")[2])
            assert main(["unswizzle", "dump", *how, "-o", "back.ktx2"]) == 0
            back = tm.load_texture("back.ktx2")
            assert (back.format, back.size) == (texture.format, texture.size)
            kept = back.to_linear()
            assert kept == (linear[: len(kept)] if first_only else linear), name
            assert first_only or back.is_cube == texture.is_cube
            count += 1
            break
    return count


def test_a_texture_survives_every_layout_that_can_hold_it(capsys):
    size = tm.SurfaceLayout("linear", "RGBA8", (64, 64), 0, 6).linear_bytes
    texture = tm.Texture.from_linear(
        noise(size), "RGBA8", (64, 64), mip_levels=7, array_size=6, cube=True
    )
    texture.save("cube.dds")
    assert survivors("cube.dds", capsys) > 50


@pytest.mark.parametrize(
    "path", [it for it in REAL if it.stat().st_size < 600_000], ids=lambda it: it.name
)
def test_a_real_texture_does(path, capsys):
    assert survivors(path, capsys) >= 5


def test_a_framebuffer_with_a_pitch_and_a_header_becomes_a_png(run):
    image = picture(100, 37)
    layout = tm.SurfaceLayout("Y_TILED", tm.Block(4), (100, 37), pitch=640)
    bgrx = image[..., [2, 1, 0, 3]] * np.uint8([1, 1, 1, 0])
    Path("dump").write_bytes(bytes(256) + layout.swizzle(bgrx) + b"more")
    how = "unswizzle dump --layout 0x0100000000000002 --format XRGB8888 --size 100x37 -o a.png"
    assert "last 4 bytes" in run(f"{how} --pitch 640 --offset 0x100")
    assert np.array_equal(Image.open("a.png").convert("RGBA"), image)

    Path("dump").write_bytes(layout.swizzle(bgrx))
    assert all(part in run(how, 2) for part in ("40960", "32768", "pitch=640"))
    assert "but the file has 40960" in run(f"{how} --offset 50000", 2)


@pytest.mark.parametrize(
    ("name", "pitch", "chroma_offset"),
    [
        ("MTK_16L_32S_TILE", 208, 208 * 96),
        ("SAMSUNG_64_32_TILE", 256, 256 * 96),
        ("BROADCOM_SAND128_COL_HEIGHT(120)", 200, 128 * 80),
    ],
)
def test_an_nv12_frame_becomes_one_picture(run, name, pitch, chroma_offset):
    luma, chroma = noise(70, 200), noise(35, 100, 2, seed=1)
    planes = [
        tm.SurfaceLayout(name, tm.Block(1), (200, 70), pitch=pitch, plane=0),
        tm.SurfaceLayout(name, tm.Block(2), (100, 35), pitch=pitch, plane=1),
    ]
    dump = np.zeros(chroma_offset + planes[1].swizzled_bytes, np.uint8)
    planes[0].swizzle(luma, dump)
    planes[1].swizzle(chroma, dump[chroma_offset:])
    dump.tofile("dump")
    run(f"unswizzle dump --layout '{name}' --format NV12 --size 200x70 -o a.png")
    frame = tm.Texture.from_linear(luma.tobytes() + chroma.tobytes(), "NV12", (200, 70))
    assert np.array_equal(Image.open("a.png").convert("RGBA"), frame.decode())


def test_no_command_replaces_its_input(run):
    Image.fromarray(picture(64, 64)).save("a.png")
    before = Path("a.png").read_bytes()
    run("swizzle a.png --layout ps4 -o a.png", 2)
    run("unswizzle a.png --layout linear --format R8_UNORM --size 4x4 --offset 0 -o a.png", 2)
    assert Path("a.png").read_bytes() == before


def test_layouts_lists_names_and_options(run):
    text = run("layouts")
    assert all(word in text for word in ("wii_u", "0x0810000000000001", "--block-height 1|2|4"))
    assert [it["name"] for it in json.loads(run("layouts --json"))] == [
        it.name for it in tm.layouts()
    ]


@pytest.mark.parametrize(
    ("name", "size", "settings", "hint"),
    [
        ("switch", (256, 128), {"mip_levels": 4, "block_height": 4}, ""),
        ("wii_u", (150, 90), {"array_size": 3, "swizzle": 768}, "--size 150x90"),
        ("ARM_16X16_BLOCK_U_INTERLEAVED", (150, 90), {"pitch": 704}, "--size 150x90"),
    ],
)
def test_guess_ranks_the_right_picture_first(run, name, size, settings, hint):
    layout = tm.SurfaceLayout(name, "RGBA8", size, **settings)
    mips = [picture(*layout.subresource(mip).texels[:2]) for mip in range(layout.mip_levels)]
    linear = b"".join(mip.tobytes() for mip in mips) * layout.array_size
    Path("dump").write_bytes(layout.swizzle(linear))
    best = run(f"guess dump --format RGBA8 {hint} --sheet sheet.png").splitlines()[1]
    run(f"unswizzle dump {best[best.index('--') :]} -o back.dds")
    assert tm.load_texture("back.dds").to_linear() == linear
    assert tm.load_texture("sheet.png").size[0] > 320


def test_guess_says_when_nothing_fits(run):
    Path("dump").write_bytes(bytes(1001))
    assert "1001 bytes" in run("guess dump --format BC7 --size 64x64", 2)
