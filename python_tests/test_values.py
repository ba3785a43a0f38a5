"""Formats, descriptions and patterns: against other implementations, and as Python values."""

import hashlib
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import TILE, buffer, desc_of, noise, run_python, vectors

import tilemem as tm

TILES = {case["name"]: case for case in vectors("swizzle_tiles")}


def test_formats_are_those_of_dxgi():
    cases = vectors("formats")
    names = {case["id"]: case["name"] for case in cases}
    assert {int(format): format.name for format in tm.Format} == names
    for case in cases:
        format = tm.Format(case["id"])
        keys = (
            "family",
            "block",
            "bytes_per_block",
            "bits_per_unit",
            "compressed",
            "video",
            "stencil",
        )
        assert format.info[:7] == tuple(map((case | {"block": tuple(case["block"])}).get, keys))
        assert case["tiled"] in (format.info.can_be_tiled, None)
        if "planes" in case:
            assert format.info.planes == [
                (it["format"], (*it["subsample"],)) for it in case["planes"]
            ]
        if case["tiled"] and case.get("tile_2d"):
            assert format.tile_shape() == tuple(case["tile_2d"])
            assert format.tile_shape(volume=True) == tuple(case["tile_3d"])
            for samples, shape in case.get("tile_msaa", {}).items():
                assert format.tile_shape(samples=int(samples)) == tuple(shape)


def test_footprints_are_those_of_direct3d():
    for case in vectors("footprints"):
        found = desc_of(case).copyable_footprints(case["first"], case["count"], case["base_offset"])
        assert found == (case["total_bytes"], list(map(tuple, case["layouts"])))
    assert tm.Footprint._fields == (
        *("offset", "format", "width", "height", "depth", "row_pitch", "num_rows", "row_size"),
    )


def xorshift(state, size):
    """The stream is linear, so each half comes from the one before by a matrix over GF(2)."""

    def apply(columns, words):
        result = np.zeros_like(words)
        for bit, column in enumerate(columns):
            result ^= (words >> bit & 1) * column
        return result

    step = np.uint32(1) << np.arange(32, dtype=np.uint32)
    step ^= step << 13
    step ^= step >> 17
    step ^= step << 5
    words = apply(step, np.array([state], np.uint32))
    while words.nbytes < size:
        words, step = np.concatenate([words, apply(step, words)]), apply(step, step)
    return words.astype("<u4").tobytes()[:size]


def pattern_of(case):
    return tm.Pattern(case["bits"], case["element_bytes"], tile=case["tile"])


@pytest.mark.parametrize("name", ["swizzle_tiles", "swizzle_surfaces"])
def test_every_kernel_gives_the_recorded_bytes(name):
    for case in vectors(name):
        pattern = pattern_of(TILES[case.get("pattern") or case["name"]])
        size = case.get("size", pattern.tile)
        linear = xorshift(case["seed"], np.prod(size) * pattern.element_bytes * pattern.samples)
        for kernel in tm.kernels():
            tiled = tm.swizzle(linear, pattern, size, kernel=kernel)
            assert hashlib.sha256(tiled).hexdigest() == case["sha256"], (case, kernel)
            assert tm.unswizzle(tiled, pattern, size, kernel=kernel) == linear
        assert pattern.swizzled_size(size) == len(tiled)
        for *position, sample, offset in case.get("spots", []):
            assert pattern.address(position, sample=sample) == offset


@pytest.mark.parametrize(
    ("name", "pattern"),
    {
        "std_2d_4": tm.Pattern.standard_2d(4),
        "std_3d_4": tm.Pattern.standard_3d(4),
        "std_msaa8_4": tm.Pattern.standard_msaa(4, 8),
        "intel_tilex_4": tm.Pattern.intel_tile_x(4),
        "intel_tiley_4": tm.Pattern.intel_tile_y(4),
        "intel_tile4_4": tm.Pattern.intel_tile_4(4),
        "intel_tile64_2d_4": tm.Pattern.intel_tile_64(4),
        "intel_tile64_3d_4": tm.Pattern.intel_tile_64_3d(4),
        "nv_block_h16_4": tm.Pattern.nvidia_block_linear(4, 16),
        "morton_2d_4": tm.Pattern.morton_2d(4, TILES["morton_2d_4"]["tile"][0]),
    }.items(),
)
def test_named_patterns_are_the_recorded_ones(name, pattern):
    assert pattern == pattern_of(TILES[name]) == tm.Pattern(" ".join(TILES[name]["bits"]), 4)


def test_a_swizzle_can_work_in_place_or_on_a_box():
    pattern, data = tm.Pattern.standard_2d(1), noise(256, 256)
    expected = tm.swizzle(data, pattern, (256, 256))
    box = tm.Box(x=3, y=9, width=20, height=2)
    assert tm.unswizzle(expected, pattern, (256, 256), box=box) == data[9:11, 3:23].tobytes()
    assert tm.swizzle(data, pattern, (256, 256), data).tobytes() == expected


VALUES = [
    tm.ResourceDesc.buffer(2**40),
    tm.ResourceDesc.texture_1d(tm.Format.R8_UINT, 9, array_size=2),
    tm.ResourceDesc.texture_2d(
        tm.Format.BC7_UNORM, 8, 4, mip_levels=0, layout=tm.TextureLayout.UNKNOWN, alignment=4096
    ),
    tm.ResourceDesc.texture_2d(tm.Format.R8_UINT, 8, 4, flags=tm.ResourceFlags.NONE),
    tm.ResourceDesc.texture_3d(tm.Format.R8_UINT, 8, 4, 2, flags=tm.ResourceFlags(5)),
    tm.TileRegion.box(x=1, width=2, mip=1),
    tm.TileRegion.run(2, subresource=3),
    tm.TileRange(3),
    tm.TileRange.reuse(3, 2),
    tm.TileRange.null(2),
    tm.TileRange.skip(2),
    tm.Box(x=1, y=2, width=3),
    pattern_of(TILES["amd_gfx10_r_x_4"]),
    tm.Pattern.morton_3d(2, 8),
]


@pytest.mark.parametrize("value", VALUES, ids=repr)
def test_values_compare_hash_pickle_and_print_as_source(value):
    for twin in (pickle.loads(pickle.dumps(value)), eval(repr(value), vars(tm).copy())):
        assert (twin, hash(twin)) == (value, hash(value))
    assert VALUES.count(value) == 1


def test_objects_say_what_they_are(device):
    desc = tm.ResourceDesc.texture_2d(tm.Format.BC1_UNORM, 512, 256, mip_levels=3)
    texture = device.create_reserved_resource(desc, label="grass")
    upload = buffer(device, 16, "UPLOAD")
    assert [repr(it) for it in (texture, device.create_heap(TILE), upload.map(), device)] == [
        "<Resource 0 'grass': reserved BC1_UNORM 512x256, 3 mips>",
        "<Heap 1: DEFAULT, 65536 bytes>",
        "<Mapping of resource 1: 16 bytes>",
        f"<Device tier 4: 2 resources, {TILE + upload.placement()[0].size} bytes in 2 heaps>",
    ]
    assert set(device.resources()) == {texture, upload}
    assert texture != tm.Device().create_reserved_resource(desc)


def test_errors_are_one_family_with_direct3ds_codes(device):
    for call, builtin, hresult in [
        (lambda: device.create_heap(0), ValueError, 0x80070057),
        (lambda: device.create_heap(-1), ValueError, 0x80070057),
        (lambda: tm.Device(memory=bytearray(TILE)).create_heap(2 * TILE), MemoryError, 0x8007000E),
        (device.create_command_list().reset, RuntimeError, 0x80004005),
        (lambda: device.create_fence().wait(1, timeout=0), TimeoutError, 0x887A0027),
    ]:
        with pytest.raises(builtin) as raised:
            call()
        error = pickle.loads(pickle.dumps(raised.value))
        assert isinstance(error, tm.Error)
        assert (error.hresult, str(error)) == (hresult, str(raised.value))


def test_the_library_loads_none_of_its_optional_weight():
    script = """
        tm.Device().create_committed_resource(tm.ResourceDesc.buffer(4)).read()
        print(*{"numpy", "PIL", "tqdm", "argparse", "tilemem.cli"} & set(sys.modules))
    """
    assert run_python(script).stdout.strip() == ""


@pytest.mark.parametrize(
    ("make", "fields"),
    [
        (tm.Box, {"x": 1, "y": 2, "z": 3, "width": 4, "height": 5, "depth": 6}),
        (tm.Box, {"left": 1, "top": 2, "front": 3, "right": 4, "bottom": 6, "back": 8}),
        (tm.TileRegion.box, {"x": 1, "y": 2, "z": 3, "width": 4, "height": 5, "depth": 6}),
        (tm.TileRegion.run, {"count": 7, "mip": 2, "layer": 3}),
        (tm.TileRegion.run, {"count": 7, "subresource": 4}),
        (tm.TileRange, {"offset": 3, "count": None}),
        (tm.TileRange.reuse, {"offset": 3, "count": 2}),
    ],
)
def test_fields_can_be_read_back(make, fields):
    assert {name: getattr(make(**fields), name) for name in fields} == fields


def test_an_error_in_an_argument_names_it():
    resource = tm.Device().create_committed_resource(tm.ResourceDesc.buffer(4))
    with pytest.raises(tm.InvalidArgumentError, match=r"^argument 'mip': -1 is out of range"):
        resource.read(mip=-1)
    with pytest.raises(TypeError, match=r"^argument 'format': expected a Format, not str"):
        tm.ResourceDesc.texture_2d("R8_UNORM", 4, 4)
    with pytest.raises(TypeError, match=r"^argument 'debug'"):
        tm.Device(debug="yes")


def test_a_notebook_shows_a_reserved_resource_as_its_tiles():
    device = tm.Device()
    desc = tm.ResourceDesc.texture_2d(tm.Format.R32_UINT, 512, 256, array_size=2, mip_levels=0)
    texture = device.create_reserved_resource(desc, label="<a & b>")
    device.queue.map_tiles(texture, [0, 5, 12], device.create_heap(tm.TILE_SIZE), [0, 0, 0])
    picture = ElementTree.fromstring(texture._repr_svg_())
    fills = [box.get("fill") for box in picture.iter() if box.get("width") == "19"]
    assert len(fills) == texture.tiling().total_tiles
    assert [at for at, fill in enumerate(fills) if fill == fills[0]] == [0, 5, 12]
    assert device.create_committed_resource(desc)._repr_svg_() is None
