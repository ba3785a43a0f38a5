"""`tilemem stream`, `bake`, `unbake` and `info`."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import NO_SUCH_FILE, noise
from PIL import Image

import tilemem as tm
from tilemem.cli import main
from tilemem.cli.stream.colours import decode

# Files from real tools, which are not ours to distribute.
SAMPLE_FOLDER = os.environ.get("TILEMEM_TEXTURES")
SAMPLES = [
    path
    for path in (sorted(Path(SAMPLE_FOLDER).iterdir()) if SAMPLE_FOLDER else [])
    if path.suffix in (".dds", ".ktx2")
]
D, F = tm.ResourceDesc, tm.Format


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        """The JSON or text that a command prints or, if it fails, its one line of error."""
        assert main([str(argument) for argument in arguments]) == status
        out, err = capsys.readouterr()
        assert len(err.splitlines()) == (status != 0)
        return err if status else json.loads(out) if "--json" in arguments else out

    return run


@pytest.fixture
def dds(tmp_path):
    def dds(desc):
        size = sum(desc.subresource_info(at).packed_bytes for at in range(desc.subresource_count))
        tm.Texture(desc, noise(size)).save_dds(tmp_path / "in.dds")
        return tmp_path / "in.dds"

    return dds


def texels(path):
    texture = tm.load_texture(path)
    return b"".join(map(texture.subresource, range(texture.desc.subresource_count)))


def test_the_generated_texture_streams_within_the_budget(run):
    report = run("stream", "--json")
    assert report["verified"]
    assert report["bytes_compared"] == report["texture"]["bytes"] > 5 * report["budget_bytes"]
    assert (
        report["peak_resident_bytes"] <= report["pool_bytes"] <= report["budget_bytes"] == 4 << 20
    )
    assert min(report["evictions"], report["hits"]) > 0


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_sample_files_stream_and_survive_baking(run, tmp_path, path):
    baked, unbaked = tmp_path / "baked", tmp_path / "unbaked.dds"
    run("bake", path, "-o", baked)
    run("unbake", baked, "-o", unbaked)
    original = texels(path)
    assert texels(unbaked) == original
    if path.suffix == ".dds":
        assert path.read_bytes().endswith(original)
    for file in (path, baked):
        assert run("stream", file, "--budget", "1MiB", "--json")["bytes_compared"] == len(original)
    before, after = (
        run("info", file, "--json") | {"file": 0, "container": 0} for file in (path, unbaked)
    )
    assert before == after


@pytest.mark.parametrize(
    ("desc", "least"),
    [
        (D.texture_2d(F.BC7_UNORM, 1030, 515, mip_levels=0), "192KiB"),
        (D.texture_2d(F.R8_UNORM, 16, 16, array_size=300, mip_levels=0), "64KiB"),
        (D.texture_2d(F.R16_FLOAT, 700, 300, array_size=3), "64KiB"),
        (D.texture_2d(F.R32_UINT, 4096, 17, mip_levels=0), "384KiB"),
        (D.texture_3d(F.R32_UINT, 70, 65, 33, mip_levels=0), "192KiB"),
        (D.texture_1d(F.R32_UINT, 100, array_size=2, mip_levels=0), "64KiB"),
    ],
)
def test_the_least_budget_works_and_one_byte_less_is_explained(run, dds, tmp_path, desc, least):
    path, picture = dds(desc), tmp_path / "view.png"
    assert "all equal" in run("stream", path, "--budget", least, "--picture", picture)
    one_less = (int(least.removesuffix("KiB")) << 10) - 1
    assert f"needs {least}" in run("stream", path, "--budget", one_less, status=2)


@pytest.mark.parametrize("seed", range(25))
def test_any_shape_is_covered_at_any_budget(run, dds, seed):
    choose = random.Random(seed).randint
    desc = D.texture_2d(
        F.R32G32B32A32_UINT, choose(60, 700), choose(60, 500), mip_levels=choose(0, 4)
    )
    if seed % 3 == 0:
        desc = D.texture_3d(desc.format, *(choose(16, 90) for _ in "xyz"), mip_levels=choose(0, 3))
    tiling = desc.tiling()
    tiles = tiling.tail_tiles + tiling.standard_mips + choose(0, 60)
    assert run("stream", dds(desc), "--budget", tiles * tm.TILE_SIZE, "--json")["verified"]


@pytest.mark.parametrize(
    ("at", "named"),
    [((299 * 300 + 299) * 4, "tile (2, 2, 0) of subresource 0"), (-1, "subresource 8")],
)
def test_one_wrong_byte_is_a_mismatch(run, dds, monkeypatch, at, named):
    path = dds(D.texture_2d(F.R8G8B8A8_UNORM, 300, 300, mip_levels=0))
    spoilt, add = bytearray(texels(path)), tm.Streamer.add
    spoilt[at] ^= 1

    def add_spoilt(streamer, texture, source, **keywords):
        add(streamer, texture, tm.Texture(source.desc, spoilt), **keywords)

    monkeypatch.setattr(tm.Streamer, "add", add_spoilt)
    assert f"{named} differs" in run("stream", path, status=1)


def test_pictures_show_what_is_in_the_pool(run, tmp_path):
    path = tmp_path / "red.dds"
    tm.texture_from_array(np.full((1024, 1024, 3), (250, 0, 0), np.uint8), mips=True).save_dds(path)
    red_pixels = []
    for budget in ("512KiB", "8MiB"):
        run("stream", path, "--budget", budget, "--picture", tmp_path / "view.PNG")
        with Image.open(tmp_path / "view.PNG") as image:
            red_pixels.append((np.asarray(image) == (250, 0, 0)).all(axis=2).sum())
    assert 300_000 < red_pixels[0] < red_pixels[1]
    run("stream", path, "--picture", tmp_path / "tour.gif")
    with Image.open(tmp_path / "tour.gif") as image:
        assert image.n_frames > 5


def test_every_format_that_tiles_can_be_drawn():
    for format in (format for format in F if format.info.can_be_tiled and format != F.UNKNOWN):
        size = 16 // np.prod(format.info.block) * format.info.bytes_per_block
        assert decode(format, noise(size).tobytes(), (4, 4)).size == (4, 4)
    for format, data, colour in [
        (F.B8G8R8A8_UNORM, b"\1\2\3\4", (3, 2, 1)),
        (F.B5G6R5_UNORM, b"\0\xf8", (255, 0, 0)),
        (F.R11G11B10_FLOAT, (15 << 17).to_bytes(4, "little"), (0, 255, 0)),
        (F.R16_UNORM, b"\xff\xff", (255, 255, 255)),
    ]:
        assert decode(format, data, (1, 1)).getpixel((0, 0)) == colour


def test_info_gives_the_grid_and_the_tail(run, dds):
    path = dds(D.texture_2d(F.BC1_UNORM, 2048, 1024, mip_levels=0))
    facts = run("info", path, "--json")
    assert [mip["grid"] for mip in facts["mips"][:4]] == [[4, 4, 1], [2, 2, 1], [1, 1, 1], None]
    assert (facts["format"], facts["tiling"]["packed_mips"]) == ("BC1_UNORM", 9)
    assert "4x4 tiles" in run("info", path)

    path = dds(D.texture_2d(F.R32G32B32_FLOAT, 8, 8))
    assert "cannot be reserved" in run("info", path)
    assert "cannot be reserved" in run("stream", path, status=2)


def test_a_reader_that_has_gone_is_no_error_to_report(dds):
    command = [sys.executable, "-m", "tilemem", "info", dds(D.texture_2d(F.R8_UNORM, 8, 8))]
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_bad_input_gets_one_line_and_leaves_no_output(run, dds, tmp_path):
    good, bad, out = (
        dds(D.texture_2d(F.R8_UNORM, 512, 512)),
        tmp_path / ("bad name" if os.name == "nt" else "bad\nname"),
        tmp_path / "out",
    )
    run("bake", good, "-o", bad)
    baked = bad.read_bytes()
    for contents, cause in [
        (b"plain text", "not a DDS"),
        (good.read_bytes()[:-1], "truncated"),
        (baked[:-9] + b"different", "tile 3 of subresource 0 does not match its checksum"),
        (baked[:8] + b"\x07" + baked[9:], "version 7, which is newer"),
    ]:
        bad.write_bytes(contents)
        assert cause in run("stream", bad, status=2)
        assert cause in run("unbake", bad, "-o", out, status=2)
    assert run("info", out, status=2) == f"tilemem: {str(out)!r}: {NO_SUCH_FILE}\n"
    assert repr(str(out / "deeper")) in run("bake", good, "-o", out / "deeper", status=2)
    assert "its own input" in run("bake", good, "-o", good, status=2)
    assert ".png or a .gif" in run("stream", good, "--picture", out, status=2)
    assert sorted(tmp_path.iterdir()) == [bad, good]


def test_16_bit_png_and_24_bit_dds_stream(run, tmp_path):
    Image.fromarray(noise(300, 600).view(np.uint16)).save(tmp_path / "a.png")
    Image.fromarray(noise(300, 301, 3)).save(tmp_path / "a.dds")
    for name in ("a.png", "a.dds"):
        assert run("stream", tmp_path / name, "--json")["verified"]


def test_info_shows_what_changes_the_meaning_of_texels(run, dds):
    path = dds(D.texture_2d(F.BC3_UNORM, 4, 4))
    path.write_bytes(path.read_bytes().replace(b"DXT5", b"RXGB"))
    assert "swizzle       agb1\nchannel code  RXGB" in run("info", path)


def test_a_folder_is_baked_past_its_bad_files(tmp_path, capsys):
    source, out = tmp_path / "in", tmp_path / "out"
    (source / "deep").mkdir(parents=True)
    for name in ("a.png", "a.tga", "deep/b.PNG"):
        Image.fromarray(np.array([[0, 255]], np.uint8)).save(source / name)
    for name in ("0 bad.png", "notes.txt", "._a.png"):
        (source / name).write_text("not an image")
    assert main(["bake", str(source), "-o", str(out), "--mips", "--srgb", "--compress"]) == 2
    errors = capsys.readouterr().err.splitlines()
    assert sorted("0 bad.png" in line for line in errors[:2]) == [False, True]
    assert errors[2:] == ["tilemem: 2 of 4 files could not be baked"]
    assert sorted(out.rglob("*.*")) == [out / "a.tiles", out / "deep/b.tiles"]
    assert list(tm.load_texture(out / "deep/b.tiles").subresource(1)) == [188, 188, 188, 255]
