"""Texture files and arrays. The formats' corner cases are tested in host/tests."""

import os
import struct

import numpy as np
import pytest
from conftest import noise
from PIL import Image

import tilemem as tm


def test_a_dds_file_from_pillow_loads_whatever_its_name(tmp_path):
    texels, path = noise(5, 7, 4), tmp_path / "näme with spaces.KTX2"
    Image.fromarray(texels).save(path, "DDS")
    for name in (path, str(path), os.fsencode(path)):
        texture = tm.load_texture(name)
        assert texture.desc == tm.ResourceDesc.texture_2d(tm.Format.B8G8R8A8_UNORM, 7, 5)
        assert texture.subresource(0) == texels[..., [2, 1, 0, 3]].tobytes()


def test_pillow_reads_a_saved_resource(device, tmp_path):
    texels = noise(300, 200, 4)
    resource = tm.texture_from_array(texels, mips=True).upload(device)
    tm.save_dds(resource, tmp_path / "saved.dds")
    with Image.open(tmp_path / "saved.dds") as image:
        assert np.array_equal(image, texels)


@pytest.mark.parametrize(
    ("mode", "kind", "format"),
    [
        ("RGBA", "PNG", "R8G8B8A8_UNORM"),
        ("P", "PNG", "R8G8B8A8_UNORM"),
        ("LA", "PNG", "R8G8B8A8_UNORM"),
        ("L", "PNG", "R8_UNORM"),
        ("I;16", "PNG", "R16_UNORM"),
        ("RGB", "JPEG", "R8G8B8A8_UNORM"),
        ("CMYK", "JPEG", "R8G8B8A8_UNORM"),
    ],
)
def test_images_load(tmp_path, mode, kind, format):
    path, source = tmp_path / "image", noise(9, 6, 4)
    wide = source.view(np.uint16)[..., 0]
    (Image.fromarray(wide) if mode == "I;16" else Image.fromarray(source).convert(mode)).save(
        path, kind
    )
    texture = tm.load_texture(path)
    assert texture.desc == tm.ResourceDesc.texture_2d(tm.Format[format], 6, 9)
    with Image.open(path) as image:
        assert (
            texture.subresource(0) == (image.convert("RGBA") if "A8" in format else image).tobytes()
        )
    with pytest.raises(tm.TextureFileError, match="its own input"):
        texture.bake(path)


@pytest.mark.parametrize(
    ("shape", "dtype", "volume", "format", "size"),
    [
        ((4, 6), "u1", False, "R8_UNORM", (6, 4, 1, 1)),
        ((4, 6, 2), ">u2", False, "R16G16_UNORM", (6, 4, 1, 1)),
        ((3, 4, 6, 4), "f2", False, "R16G16B16A16_FLOAT", (6, 4, 1, 3)),
        ((3, 4, 6), "i4", True, "R32_SINT", (6, 4, 3, 1)),
    ],
)
def test_arrays_choose_their_format(device, shape, dtype, volume, format, size):
    array = noise(*shape).astype(dtype)[..., ::-1]
    texture = tm.texture_from_array(array, volume=volume)
    desc = texture.desc
    assert (desc.format.name, (desc.width, desc.height, desc.depth, desc.array_size)) == (
        format,
        size,
    )
    last = array[-1] if desc.array_size > 1 else array
    assert np.array_equal(texture.upload(device).read_array(layer=desc.array_size - 1), last)


def test_mips_are_means_and_three_channels_get_alpha():
    rows = np.array([[0, 10, 100, 200, 9], [20, 30, 100, 0, 9]], np.uint8)
    layers = np.stack([rows, rows + 1])[..., np.newaxis].repeat(3, axis=3)
    texture = tm.texture_from_array(layers, mips=True)
    assert texture.desc.mip_levels == 3
    assert list(texture.subresource(mip=1, layer=1)) == [33, 33, 33, 255, 65, 65, 65, 255]


@pytest.mark.parametrize(
    ("array", "format", "cause"),
    [
        (np.zeros((2, 2)), None, "float64"),
        (np.zeros(4, np.uint8), None, "shape"),
        (np.zeros((2, 2, 5), np.uint8), None, "5 channels"),
        (np.zeros((0, 2), np.uint8), None, "height is 0"),
        (np.zeros((4, 4, 8), np.uint8), tm.Format.BC1_UNORM, "BC1_UNORM"),
    ],
)
def test_unsuitable_arrays_are_refused(array, format, cause):
    with pytest.raises(tm.InvalidArgumentError, match=cause):
        tm.texture_from_array(array, format)


def test_a_tile_is_cut_from_the_rows_and_padded_with_zeros():
    texels = noise(200, 300, 4)
    expected = np.zeros((128, 128, 4), np.uint8)
    expected[:72, :44] = texels[128:, 256:]
    assert tm.texture_from_array(texels).tile(2, 1) == expected.tobytes()


def test_upload_refuses_a_resource_of_another_shape(device):
    texture = tm.texture_from_array(noise(8, 8))
    with pytest.raises(tm.InvalidArgumentError, match="differ"):
        texture.upload(device.create_committed_resource(texture.desc.replace(width=9)))


def test_bad_files_name_their_cause(tmp_path):
    path = tmp_path / "file"
    with pytest.raises(FileNotFoundError, match="file"):
        tm.load_texture(path)
    with pytest.raises(tm.TextureFileError, match="not a regular file"):
        tm.load_texture(tmp_path)

    Image.fromarray(noise(64, 64, 3)).save(path, "PNG")
    png = path.read_bytes()
    Image.fromarray(noise(4, 4, 3)).save(path, "DDS")
    dds = path.read_bytes()
    for contents, cause in [
        (b"", "not a DDS"),
        (png[:1000], "truncated"),
        (png[:12] + bytes(100), "cannot be decoded"),
        (dds[:-1], "truncated"),
        (dds[:12] + struct.pack("<I", 1 << 30), "truncated"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(tm.TextureFileError, match=cause):
            tm.load_texture(path)


def test_a_file_that_shrinks_is_an_error(tmp_path):
    path = tmp_path / "file.dds"
    tm.texture_from_array(noise(256, 256)).save_dds(path)
    texture = tm.load_texture(path)
    os.truncate(path, 200)
    with pytest.raises(tm.TextureFileError, match="truncated while it was open"):
        texture.subresource(0)


def test_progress_ends_at_the_total_and_can_stop_the_work(tmp_path):
    texture, reports = tm.texture_from_array(noise(512, 512)), []
    with pytest.raises(ZeroDivisionError):
        texture.bake(tmp_path / "out", progress=lambda done, total: total // done)
    assert list(tmp_path.iterdir()) == []
    texture.bake(tmp_path / "out", progress=lambda *report: reports.append(report))
    assert (reports[0], reports[-1]) == ((0, 512 * 512), (512 * 512, 512 * 512))
