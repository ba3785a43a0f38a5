"""The one-call copies, with every kind of Python buffer at the other end."""

import array
import ctypes
import mmap

import numpy as np
import pytest
from conftest import TILE, buffer, noise

import tilemem as tm

RGBA = tm.Format.R8G8B8A8_UNORM


def texture(device, format=RGBA, width=128, height=128, **keywords):
    desc = tm.ResourceDesc.texture_2d(format, width, height, **keywords)
    return device.create_committed_resource(desc)


def mapped(device, desc):
    resource = device.create_reserved_resource(desc)
    heap = device.create_heap(resource.tiling().total_tiles * TILE)
    device.queue.update_tile_mappings(resource, heap=heap)
    return resource


def test_the_example_of_the_design():
    four_tiles = noise(4 * TILE).tobytes()
    # fmt: off
    device = tm.Device()
    desc = tm.ResourceDesc.texture_2d(tm.Format.BC7_UNORM, 16384, 16384, mip_levels=0)
    texture = device.create_reserved_resource(desc)
    heap = device.create_heap(256 * tm.TILE_SIZE)
    upload = device.create_committed_resource(tm.ResourceDesc.buffer(4 * tm.TILE_SIZE), tm.HeapType.UPLOAD)  # noqa: E501

    with upload.map(read_range=(0, 0)) as mapping:
        mapping[:] = four_tiles

    region = tm.TileRegion.box(x=3, y=5, width=2, height=2)
    device.queue.update_tile_mappings(texture, [region], heap, [tm.TileRange(offset=0, count=4)])

    commands = device.create_command_list()
    commands.copy_tiles(texture, region, upload, 0, tm.TileCopyFlags.LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE)  # noqa: E501
    device.queue.execute(commands)
    device.queue.wait_idle()

    assert texture.read_tiles(region) == four_tiles
    # fmt: on


# Each makes a writable buffer of one tile's bytes.
BUFFERS = {
    "bytearray": lambda: bytearray(noise(TILE)),
    "array": lambda: array.array("I", noise(TILE).tobytes()),
    "ctypes": lambda: (ctypes.c_uint32 * 128 * 128).from_buffer_copy(noise(TILE)),
    "mmap": lambda: mmap.mmap(-1, TILE),
    "unaligned": lambda: noise(TILE + 1)[1:],
    "cropped": lambda: noise(200, 200, 4)[3:131, 5:133],
    "flipped": lambda: noise(128, 128, 4)[::-1],
    "bgr": lambda: noise(128, 128, 4)[..., ::-1],
    "transposed": lambda: noise(128, 512).view(np.uint32).T,
    "stepped": lambda: memoryview(noise(2 * TILE))[::-2],
}


@pytest.mark.parametrize("make", BUFFERS.values(), ids=BUFFERS)
def test_any_buffer_goes_in_and_out_in_c_order(device, make):
    data, region = make(), tm.TileRegion.run(1)
    expected, pattern = memoryview(data).tobytes(), tm.Pattern.standard_2d(4)
    image, linear = texture(device), buffer(device, TILE)
    tiled = mapped(device, image.desc.replace(layout=None))
    image.write(data)
    linear.write(data)
    tiled.write_tiles(region, data)
    assert image.read() == linear.read() == tiled.read() == expected
    assert tm.swizzle(data, pattern, (128, 128)) == tm.swizzle(expected, pattern, (128, 128))

    other = noise(TILE, seed=1).tobytes()
    for resource in (image, linear, tiled):
        resource.write(other)
    for read in (
        image.read,
        linear.read,
        lambda out: tiled.read_tiles(region, out),
        lambda out: tm.unswizzle(tm.swizzle(other, pattern, (128, 128)), pattern, (128, 128), out),
    ):
        assert read(out=(out := make())) is out
        assert memoryview(out).tobytes() == other


def test_a_strided_out_keeps_what_lies_around_it(device):
    canvas = np.full((10, 10, 4), 7, np.uint8)
    texture(device).read(box=tm.Box(width=4, height=3), out=canvas[2:5, 1:5])
    assert not canvas[2:5, 1:5].any()
    assert (canvas == 7).sum() == 400 - 48


def test_the_devices_own_memory_can_be_either_end(device):
    heap, data = device.create_heap(TILE, tm.HeapType.GPU_UPLOAD), noise(TILE).tobytes()
    layout, pattern = tm.TextureLayout.STANDARD_SWIZZLE_64KB, tm.Pattern.standard_2d(4)
    desc = tm.ResourceDesc.texture_2d(RGBA, 128, 128, layout=layout)
    image = device.create_placed_resource(heap, 0, desc)
    with device.create_placed_resource(heap, 0, tm.ResourceDesc.buffer(TILE)).map() as mapping:
        mapping[:] = data
        image.write(mapping)
        assert mapping[:] == tm.swizzle(data, pattern, (128, 128))
        image.read(out=mapping)
        assert mapping[:] == data


def test_mip_and_layer_name_a_subresource(device):
    desc = tm.ResourceDesc.texture_2d(RGBA, 256, 256, array_size=3, mip_levels=2)
    image, data = mapped(device, desc), noise(TILE).tobytes()
    image.write(data, mip=1, layer=2)
    assert [image.read(index) == data for index in range(6)] == [False] * 5 + [True]
    assert image.read_tiles(tm.TileRegion.box(mip=1, layer=2)) == data
    assert image.tile_number(mip=1, layer=2) == 14
    for keywords in ({"mip": 2}, {"layer": 3}, {"plane": 1}, {"subresource": 1, "mip": 0}):
        with pytest.raises(tm.InvalidArgumentError):
            image.read(**keywords)


def test_boxes_and_pitches(device):
    image, data = texture(device), noise(128, 128, 4)
    image.write(data)
    box = tm.Box(x=3, y=5, width=2, height=3)
    assert np.array_equal(image.read_array(box=box), data[5:8, 3:5])
    rows = [row.tobytes() for row in data[5:8, 3:5]]
    assert image.read(box=box, row_pitch=10) == b"\0\0".join(rows)
    assert image.read(box=box, row_pitch=10, out=bytearray(b"." * 29)) == b"..".join(rows) + b"."
    linear = buffer(device, 8)
    linear.write(b"abc", box=tm.Box(x=2, width=3))
    assert linear.read() == b"\0\0abc\0\0\0"


def test_the_gaps_of_an_edge_tile_are_zero_or_untouched(device):
    image = mapped(device, tm.ResourceDesc.texture_2d(RGBA, 130, 128))
    image.write(np.full((128, 130, 4), 1, np.uint8))
    edge = tm.TileRegion.box(x=1)
    assert image.read_tiles(edge) == (b"\1" * 8 + bytes(504)) * 128
    assert image.read_tiles(edge, bytearray(b"." * TILE)) == (b"\1" * 8 + b"." * 504) * 128


@pytest.mark.parametrize(
    ("desc", "shape", "dtype"),
    [
        (tm.ResourceDesc.buffer(12), (12,), "u1"),
        (tm.ResourceDesc.texture_1d(tm.Format.R16G16_SINT, 5), (5, 2), "i2"),
        (tm.ResourceDesc.texture_2d(tm.Format.R8_SNORM, 5, 3), (3, 5), "i1"),
        (tm.ResourceDesc.texture_2d(tm.Format.B8G8R8X8_UNORM_SRGB, 5, 3), (3, 5, 4), "u1"),
        (tm.ResourceDesc.texture_2d(tm.Format.R32G32B32_FLOAT, 5, 3), (3, 5, 3), "f4"),
        (tm.ResourceDesc.texture_2d(tm.Format.R11G11B10_FLOAT, 5, 3), (3, 5), "u4"),
        (tm.ResourceDesc.texture_2d(tm.Format.BC1_UNORM, 16, 8), (2, 4, 8), "u1"),
        (tm.ResourceDesc.texture_2d(RGBA, 5, 3, sample_count=2), (3, 5, 2, 4), "u1"),
        (tm.ResourceDesc.texture_3d(tm.Format.R16G16B16A16_FLOAT, 5, 3, 2), (2, 3, 5, 4), "f2"),
    ],
    ids=repr,
)
def test_read_array_has_the_formats_shape_and_type(device, desc, shape, dtype):
    resource = device.create_committed_resource(desc)
    resource.write(data := noise(len(resource.read())))
    result = resource.read_array()
    assert (result.shape, result.dtype, result.tobytes()) == (shape, dtype, data.tobytes())


def test_read_array_fits_every_plane_of_every_format(device):
    planes = 0
    for format in tm.Format:
        try:
            image = texture(device, format, 16, 8)
        except tm.InvalidArgumentError:
            continue
        for index in range(image.desc.subresource_count):
            image.write(noise(len(image.read(index))), index)
            assert image.read_array(index).tobytes() == image.read(index), format
            planes += 1
    assert planes > 110


def test_a_buffer_of_the_wrong_size_or_kind_changes_nothing(device):
    for resource in (texture(device), buffer(device, TILE)):
        for size in (TILE - 1, TILE + 1):
            with pytest.raises(tm.InvalidArgumentError, match=str(size)):
                resource.write(b"\1" * size)
        with pytest.raises(TypeError):
            resource.write("text")
        for out in (bytes(TILE), bytearray(TILE - 1)):
            with pytest.raises(tm.InvalidArgumentError):
                resource.read(out=out)
        assert resource.read() == bytes(TILE)


def test_only_the_direct3d_calls_need_memory_that_the_cpu_can_reach(device):
    hidden = texture(device)
    visible = device.create_committed_resource(hidden.desc, tm.HeapType.GPU_UPLOAD)
    visible.write_to_subresource(data := noise(TILE).tobytes())
    assert visible.read_from_subresource() == data
    with pytest.raises(tm.InvalidArgumentError):
        hidden.write_to_subresource(data)
    with pytest.raises(tm.InvalidArgumentError):
        hidden.read_from_subresource()
