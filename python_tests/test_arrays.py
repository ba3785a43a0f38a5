"""An array of several dimensions must be the texels that a copy takes it for."""

import numpy as np
import pytest
from conftest import TILE, buffer, noise

import tilemem as tm

F = tm.Format


def texture(device, format, width=8, height=2, **more):
    desc = tm.ResourceDesc.texture_2d(format, width, height, **more)
    return device.create_committed_resource(desc)


@pytest.mark.parametrize(
    ("format", "shape", "dtype"),
    [
        (F.R8G8B8A8_UNORM, (2, 8, 4), "u1"),
        (F.R8G8B8A8_UNORM, (1, 2, 8, 4), "u1"),
        (F.R8G8B8A8_UNORM, (2, 8), "u4"),
        (F.R8G8B8A8_UNORM, (2, 32), "u1"),
        (F.R8G8B8A8_UNORM, (16,), ">f4"),
        (F.R8_SNORM, (2, 8, 1), "i1"),
        (F.R32_FLOAT, (2, 8), "f4"),
        (F.R32_FLOAT, (2, 8), "u4"),
        (F.R32_TYPELESS, (2, 8), "f4"),
        (F.R32G32_FLOAT, (2, 8), "c8"),
        (F.R16G16_FLOAT, (2, 8, 2), "f2"),
        (F.R11G11B10_FLOAT, (2, 8), "u4"),
    ],
)
def test_an_array_of_the_texels_is_taken(device, format, shape, dtype):
    target = texture(device, format)
    data = noise(int(np.prod(shape)) * np.dtype(dtype).itemsize).view(dtype).reshape(shape)
    target.write(data)
    assert target.read(out=np.zeros_like(data)).tobytes() == data.tobytes() == target.read()


@pytest.mark.parametrize(
    ("format", "shape", "dtype", "message"),
    [
        (F.R8G8B8A8_UNORM, (8, 2, 4), "u1", r"shape \(8, 2, 4\).* needs \(2, 8, 4\)"),
        (F.R8G8B8A8_UNORM, (4, 2, 8), "u1", r"shape \(4, 2, 8\).* needs \(2, 8, 4\)"),
        (F.R8G8B8A8_UNORM, (2, 8, 3), "u1", r"needs \(2, 8, 4\)"),
        (F.R8G8B8A8_UNORM, (3, 8, 4), "u1", r"needs \(2, 8, 4\)"),
        (F.R8_UNORM, (8, 2), "u1", r"needs \(2, 8\)"),
        (F.R8_UNORM, (2, 8), "i8", "elements of 1 bytes, not 8"),
        (F.R8G8B8A8_UNORM, (2, 8), "f4", "float32, which R8G8B8A8_UNORM"),
        (F.R32_UINT, (2, 8), "f4", "float32"),
        (F.R32_FLOAT, (2, 8), "i4", "int32, which R32_FLOAT"),
        (F.R16G16_FLOAT, (2, 8), "f4", "float32"),
        (F.R32G32_FLOAT, (2, 8), "f8", "float64"),
        (F.R11G11B10_FLOAT, (2, 8), "f4", "float32"),
        (F.D24_UNORM_S8_UINT, (2, 8), "f4", "float32"),
        (F.R16_UNORM, (2, 8), ">u2", "byte order"),
        (F.R16G16_UNORM, (2, 8), [("r", ">u2"), ("g", ">u2")], "byte order"),
    ],
)
def test_any_other_array_is_refused(device, format, shape, dtype, message):
    target, array = texture(device, format), np.ones(shape, dtype)
    for call in (target.write, lambda out: target.read(out=out)):
        with pytest.raises(tm.InvalidArgumentError, match=message):
            call(array)
    assert not any(target.read())
    assert (array == np.ones(shape, dtype)).all()


def test_texels_are_refused_where_blocks_are_meant(device):
    target = texture(device, F.BC7_UNORM, 16, 8)
    with pytest.raises(tm.InvalidArgumentError, match=r"\(2, 4, 16\), counted in blocks of 4x4"):
        target.write(noise(8, 16))
    target.write(blocks := noise(2, 4, 16))
    assert np.array_equal(target.read_array(), blocks)


def test_with_a_pitch_the_rows_of_the_array_are_that_far_apart(device):
    target, image = texture(device, F.R8G8B8A8_UNORM), noise(5, 11, 4)
    target.write(image, row_pitch=44)
    assert np.array_equal(target.read_array(), image[:2, :8])
    with pytest.raises(tm.InvalidArgumentError, match="rows are not 40 bytes apart"):
        target.write(image, row_pitch=40)


def test_tiles_come_one_after_another_and_not_as_an_image(device):
    desc = tm.ResourceDesc.texture_2d(F.R8G8B8A8_UNORM, 256, 256)
    target, region = device.create_reserved_resource(desc), tm.TileRegion.box(width=2, height=2)
    for shape in [(4, 128, 128, 4), (2, 2, 128, 128, 4), (4, TILE)]:
        target.write_tiles(region, noise(*shape))
        target.read_tiles(region, noise(*shape))
    for call in (target.write_tiles, target.read_tiles):
        with pytest.raises(tm.InvalidArgumentError, match=r"needs \(4, 128, 128, 4\)"):
            call(region, noise(256, 256, 4))


def test_a_buffer_takes_the_bytes_of_any_array(device):
    vertices, target = np.ones((5, 3), np.float32), buffer(device, 60)
    target.write(vertices)
    assert target.read() == vertices.tobytes()


@pytest.mark.parametrize("convert", [np.asarray, np.array])
def test_numpy_gets_no_array_from_a_mapping_that_has_no_bytes(device, convert):
    upload = buffer(device, 64, "UPLOAD")
    with upload.map() as mapping:
        assert convert(mapping).shape == (64,)
    for empty in (mapping, upload.map(pointer=False)):
        with pytest.raises(tm.InvalidCallError):
            convert(empty)


class Tensor:
    """Has DLPack, and no buffer."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_data_can_come_and_go_through_dlpack(device):
    target, image, out = texture(device, F.R8G8B8A8_UNORM), noise(2, 8, 4), noise(2, 8, 4, seed=1)
    target.write(Tensor(image[::-1]))
    target.read(out=Tensor(out))
    assert np.array_equal(out, image[::-1])
    with pytest.raises(tm.InvalidArgumentError, match="shape"):
        target.write(Tensor(image.T))
