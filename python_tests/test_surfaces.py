"""`SurfaceLayout`, and patterns of the user's own."""

import hashlib
import pickle

import numpy as np
import pytest
from conftest import noise, vectors

import tilemem as tm


def xorshift(state, length):
    words = np.empty(-(-length // 4), "<u4")
    for at in range(len(words)):
        state ^= state << 13 & 0xFFFFFFFF
        state ^= state >> 17
        state ^= state << 5 & 0xFFFFFFFF
        words[at] = state
    return words.tobytes()[:length]


# The core's tests run them all. The smallest of each layout shows that Python passes them on.
CASES = vectors("console_surfaces") + vectors("drm_surfaces")
SMALLEST = {
    (case["layout"][:24], *case["options"]): case
    for case in sorted(CASES, key=lambda case: -case["swizzled_bytes"])
    if case["swizzled_bytes"] < 300_000
}


@pytest.mark.parametrize("case", SMALLEST.values(), ids=lambda case: case["layout"])
def test_vectors_by_name_and_by_number(case):
    width, height, size = case["block"]
    shape = tm.Block(size, width, height), case["size"]
    counts = {key: case[key] for key in ("mip_levels", "array_size") if key in case}
    layout = tm.SurfaceLayout(case["layout"], *shape, **counts, **case["options"])
    if "modifier" in case:
        assert layout == tm.SurfaceLayout(int(case["modifier"], 16), *shape, **case["options"])
    linear = layout.unswizzle(xorshift(case["seed"], case["swizzled_bytes"]))
    assert hashlib.sha256(linear).hexdigest() == case["sha256"]
    assert layout.unswizzle(layout.swizzle(linear)) == linear
    assert pickle.loads(pickle.dumps(layout)) == layout == eval(repr(layout), vars(tm))


def test_one_subresource_and_a_box():
    layout = tm.SurfaceLayout("switch", "astc_5x5", (123, 77), mip_levels=0, array_size=2)
    assert (layout.mip_levels, layout.block, layout.pitch) == (7, (16, 5, 5), None)
    linear = noise(layout.linear_bytes)
    dump = bytearray(layout.swizzle(linear))
    mip = layout.subresource(mip=1, layer=1)
    assert (mip.texels, mip.elements) == ((61, 38, 1), (13, 8, 1))
    blocks = linear[mip.linear_offset :][: mip.linear_bytes].reshape(8, 13, 16)
    assert layout.unswizzle(dump, mip=1, layer=1) == blocks.tobytes()
    assert dump[layout.address((12, 7), 1, 1, byte=3)] == blocks[7, 12, 3]

    corner = tm.Box(x=55, y=30, width=6, height=8)
    assert layout.unswizzle(dump, mip=1, layer=1, box=corner) == blocks[6:, 11:].tobytes()
    assert layout.swizzle(bytes(64), dump, mip=1, layer=1, box=corner) is dump
    blocks[6:, 11:] = 0
    assert layout.unswizzle(dump) == linear.tobytes()


def test_pitch_is_the_tiled_sides_and_row_pitch_the_linear_sides():
    assert tm.SurfaceLayout("X_TILED", tm.Block(4), (130, 9)).pitch == 1024
    layout = tm.SurfaceLayout("X_TILED", tm.Format.R8G8B8A8_UNORM, (130, 9), pitch=1536)
    wide = noise(9, 140, 4)
    dump = layout.swizzle(wide, row_pitch=560)
    assert len(dump) == 1536 * 16
    assert np.array_equal(layout.unswizzle(dump, np.empty((9, 130, 4), np.uint8)), wide[:, :130])
    with pytest.raises(tm.InvalidArgumentError, match="shape"):
        layout.swizzle(noise(130, 9, 4))


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        (("swich", tm.Block(4), (8, 8)), {}, "'swich'"),
        ((0x0800000000000001, tm.Block(4), (8, 8)), {}, "AFBC"),
        (("switch", tm.Format.NV12, (8, 8)), {}, "planes"),
        (("switch", tm.Block(4), (8, 8)), {"blockheight": 2}, "only .*block_height"),
        (("switch", tm.Block(4), (8, 8)), {"block_height": 3}, "block_height is 3"),
        (("switch", tm.Block(0), (8, 8)), {}, "bytes in a block is 0"),
    ],
)
def test_a_bad_layout_is_refused_with_its_cause(arguments, options, words):
    with pytest.raises(tm.InvalidArgumentError, match=words):
        tm.SurfaceLayout(*arguments, **options)


def test_a_wrong_length_is_refused_before_a_result_is_made():
    layout = tm.SurfaceLayout("switch", "BC7", (65536, 65536), array_size=64)
    for copy in layout.swizzle, layout.unswizzle:
        with pytest.raises(tm.InvalidArgumentError, match=f"has 5 bytes.* {layout.linear_bytes}"):
            copy(bytes(5))


def test_morton_order_in_bytes_is_refused_and_in_elements_is_morton_order():
    with pytest.raises(tm.InvalidArgumentError, match=r"splits.*\[2, 8, 1\].*X0 y0"):
        tm.Pattern("x0 y0 x1 y1 x2 y2", 4)
    assert tm.Pattern("X0 y0 X1 y1 X2 y2", 4) == tm.Pattern.morton_2d(4, 8)


def test_a_pattern_is_inferred_from_a_function():
    arm = tm.SurfaceLayout("ARM_16X16_BLOCK_U_INTERLEAVED", tm.Block(2), (48, 40))
    found = tm.Pattern.infer(lambda x, y: arm.address((x, y)), 2, (48, 40))
    assert found == tm.Pattern("X0^y0 y0 X1^y1 y1 X2^y2 y2 X3^y3 y3", 2)
    cube = tm.Pattern.morton_3d(1, 4)
    assert tm.Pattern.infer(lambda x, y, z: cube.address((x, y, z)), 1, (4, 4, 4)) == cube
    with pytest.raises(tm.InvalidArgumentError, match="not XORs"):
        tm.Pattern.infer(lambda x, y: y * 4 + (x + y) % 4, 1, (4, 4))
    with pytest.raises(ZeroDivisionError):
        tm.Pattern.infer(lambda x, y: x // (2 - y), 1, (4, 4))


def test_a_transposed_array_is_not_swizzled():
    with pytest.raises(tm.InvalidArgumentError, match="shape"):
        tm.swizzle(noise(32, 16, 4), tm.Pattern.morton_2d(4, 8), (32, 16))
