"""Texture files and arrays. The formats' corner cases are tested in host/tests."""

import gc
import io
import os
import pickle
import struct
import weakref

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
    tm.save_dds(resource, stream := io.BytesIO())
    assert stream.getvalue() == (tmp_path / "saved.dds").read_bytes()
    with Image.open(tmp_path / "saved.dds") as image:
        assert np.array_equal(image, texels)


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
        (np.zeros((2, 2), np.float32), tm.Format.R32_UINT, "float32"),
        (np.zeros((2, 2), np.int32), tm.Format.R32_FLOAT, "int32"),
        (np.zeros((2, 2, 3), np.uint8), tm.Format.R10G10B10A2_UNORM, "3 bytes"),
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


def test_an_array_for_a_description_must_have_its_shape():
    desc = tm.ResourceDesc.texture_2d(tm.Format.R8G8B8A8_UNORM, 6, 4)
    with pytest.raises(tm.InvalidArgumentError, match=r"\(6, 4, 4\).*\(4, 6, 4\)"):
        tm.Texture(desc, noise(6, 4, 4))


def test_mips_of_an_array_that_may_be_premultiplied_need_to_be_told():
    sprite = np.array([[[200, 0, 0, 254], [0, 0, 0, 0]]], np.uint8)
    with pytest.raises(tm.InvalidArgumentError, match="premultiplied"):
        tm.texture_from_array(sprite, mips=True)
    for alpha, red in [("straight", 200), ("premultiplied", 100), ("data", 100)]:
        texture = tm.texture_from_array(sprite, mips=True, alpha=alpha)
        assert list(texture.subresource(1)) == [red, 0, 0, 127]
    sprite[0, 1, 1] = 255
    assert list(tm.texture_from_array(sprite, mips=True).subresource(1)) == [200, 0, 0, 127]


@pytest.mark.parametrize("format", ["BC1", "BC2", "BC3", "BC4", "BC5", "BC7", "B5G6R5", "BGRA8"])
def test_decoding_agrees_with_pillow(format):
    format = tm.TextureFormat(format)
    data = noise(20 * 12 // np.prod(format.block), format.bytes_per_block) | 1
    texture = tm.Texture.from_linear(data.ravel(), format, (20, 12))
    with Image.open(io.BytesIO(texture.encode("dds"))) as image:
        assert np.abs(texture.decode().astype(int) - image.convert("RGBA")).max() <= 1
    with Image.open(io.BytesIO(texture.encode("png"))) as image:
        assert np.array_equal(texture.decode(), image.convert("RGBA"))


def test_a_texture_that_direct3d_lacks_says_so(device):
    texture = tm.Texture.from_linear(noise(2 * 16), "astc_6x5", (7, 5))
    assert (texture.format.block, texture.format.dxgi) == ((6, 5), None)
    assert repr(texture) == "<Texture memory: ASTC_6x5_UNORM 7x5>"
    with pytest.raises(tm.InvalidArgumentError, match="ASTC_6x5_UNORM"):
        texture.upload(device)
    assert pickle.loads(pickle.dumps(texture)).to_linear() == noise(32).tobytes()


def test_files_can_be_contents_or_objects(tmp_path):
    texels = noise(2, 5, 7, 4)
    texture, stream = tm.texture_from_array(texels, mips=True), io.BytesIO()
    texture.save(stream, "ktx2")
    with (tmp_path / "named.dds").open("wb") as file:
        texture.save(file)
    assert (tmp_path / "named.dds").read_bytes() == texture.encode("dds")
    stream.seek(0)
    for source in (
        stream,
        texture.encode("baked", compress=True),
        bytearray(texture.encode("dds")),
    ):
        assert np.array_equal(tm.load_texture(source), texels)
    assert np.array_equal(tm.load_texture(texture.encode("png")), np.vstack(texels))
    assert pickle.loads(pickle.dumps(texture)).to_linear() == texture.to_linear()


def test_a_closed_texture_cannot_be_read(tmp_path):
    tm.texture_from_array(noise(4, 4)).save(tmp_path / "a.dds")
    with tm.load_texture(tmp_path / "a.dds") as texture:
        assert not texture.closed
    assert (texture.closed, texture.size) == (True, (4, 4, 1))
    with pytest.raises(tm.InvalidCallError, match="closed"):
        texture.subresource(0)


def test_a_notebook_gets_a_small_picture():
    texture = tm.texture_from_array(np.full((600, 1500, 3), (1, 2, 3), np.uint8))
    with Image.open(io.BytesIO(texture._repr_png_())) as image:
        assert (image.size, image.getpixel((0, 0))) == ((500, 200), (1, 2, 3, 255))


def test_a_callable_bakes_and_its_errors_come_through(tmp_path):
    texture = tm.texture_from_array(noise(300, 200, 4), mips=True)

    def source(subresource, tile):
        return texture.tile(*tile, subresource) if tile else texture.subresource(subresource)

    assert tm.Texture(texture.desc, source).encode("baked") == texture.encode("baked")
    with pytest.raises(ZeroDivisionError):
        tm.Texture(texture.desc, lambda *_: 1 // 0).bake(tmp_path / "out")
    assert list(tmp_path.iterdir()) == []

    source.cycle = tm.Texture(texture.desc, source)
    alive = weakref.ref(source.cycle)
    del source
    gc.collect()
    assert alive() is None
