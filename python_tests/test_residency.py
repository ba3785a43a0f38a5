"""The binding of `Residency`. Its policy is tested in core/tests/streaming_residency.rs."""

import numpy as np
import pytest

import tilemem as tm

DESC = tm.ResourceDesc.texture_2d(tm.Format.R8G8B8A8_UNORM, 512, 256, mip_levels=0)
TAIL, PARENT, TILE = (2, 0, 0), (1, 1, 0), (0, 3, 1)


def places(tiles):
    return tiles[["subresource", "x", "y"]].tolist()


def policy(tiling=None):
    residency = tm.Residency(pool_tiles=8)
    return residency, residency.add(tiling or DESC.tiling())


def test_feedback_becomes_a_plan_and_then_a_map():
    residency, texture = policy()
    feedback = np.full((2, 4), 255, np.uint8)
    feedback[1, 3] = 0
    residency.request_feedback(texture, np.asfortranarray(feedback))
    plan = residency.update()
    assert plan.loads.dtype.names == ("texture", "subresource", "x", "y", "z", "pool_tile")
    assert (plan.frame, places(plan.loads), len(plan.evictions)) == (1, [TAIL, PARENT, TILE], 0)

    before = residency.residency_map(texture)
    residency.loaded(plan.loads[::-1])
    assert residency.residency_map(texture).tolist() == [[2, 2, 1, 1], [2, 2, 1, 0]]
    assert (before == 10).all()


@pytest.mark.parametrize(
    "tiles",
    [
        tm.TileRegion.box(x=3, y=1),
        [tm.TileRegion.run(1, x=3, y=1), tm.TileRegion.box(mip=7)],
        np.array([[3, 1]], np.int16),
        [(3, 1, 0, 0), (5, 5, 0, 9)],
        np.array([7]),
    ],
)
def test_requests_are_regions_or_arrays(tiles):
    residency, texture = policy()
    residency.request(texture, tiles)
    assert places(residency.update().loads) == [TAIL, PARENT, TILE]


@pytest.mark.parametrize(
    "report",
    [
        lambda loads: loads[0],
        lambda loads: [loads[0]],
        lambda loads: loads[:1].tolist(),
        lambda loads: loads[loads["subresource"] == 2][list(reversed(loads.dtype.names))],
    ],
)
def test_loads_are_reported_as_numpy_hands_them_out(report):
    residency, texture = policy()
    residency.request(texture, tm.TileRegion.box())
    loads = residency.update().loads
    residency.failed([])
    residency.loaded(report(loads))
    assert (residency.residency_map(texture) == 2).all()


def test_a_gpu_may_pack_other_mips_than_we_do():
    packed = tm.SubresourceTiling(0, 0, 0, tm.PACKED_TILE)
    layers = [[tm.SubresourceTiling(4, 2, 1, first)] + 9 * [packed] for first in (0, 11)]
    residency, texture = policy(tm.Tiling(22, (128, 128, 1), 1, 9, 3, 8, layers[0] + layers[1]))
    residency.request(texture, tm.TileRegion.box(x=1, layer=1))
    loads = residency.update().loads
    assert places(loads) == [(mip, x, 0) for mip in (1, 11) for x in range(3)] + [(10, 1, 0)]
    residency.loaded(loads[1:])
    assert (residency.residency_map(texture) == 10).all()
    assert residency.residency_map(texture, layer=1)[0].tolist() == [1, 0, 1, 1]


def test_the_number_of_a_removed_texture_is_not_used_again():
    residency, old = policy()
    loads = residency.update().loads
    residency.remove(old)
    new = residency.add(DESC.tiling())
    residency.loaded(loads)
    assert (residency.residency_map(new) == 10).all()
    assert residency.update().loads["texture"].tolist() == [new] != [old]


def test_misuse_is_refused_and_asks_for_nothing():
    residency, texture = policy()
    loads = residency.update().loads
    for call, cause in [
        (lambda: tm.Residency(0), "tiles in the pool"),
        (lambda: residency.add(tm.ResourceDesc.buffer(1).tiling()), "must be a texture"),
        (lambda: residency.add(DESC.tiling(count=1)), "subresources"),
        (lambda: residency.add(DESC.tiling()._replace(total_tiles=12)), "tiles in the texture"),
        (lambda: residency.request(texture + 1), "never added"),
        (lambda: residency.request(texture, [(0, 0), (4, 0)]), "tile x"),
        (lambda: residency.request_feedback(texture, np.zeros((4, 2), np.uint8)), "shape"),
        (lambda: residency.request_feedback(texture, bytes(7)), "shape"),
        (lambda: residency.request_feedback(texture, np.zeros((2, 4), np.int8)), "uint8"),
        (lambda: residency.request_feedback(texture, bytes(8), layer=1), "layer"),
        (lambda: residency.loaded(np.concatenate([loads, loads])), "reported already"),
        (lambda: residency.loaded([0]), "entries of a plan"),
        (lambda: residency.loaded([(0, 2, 1 << 32, 0, 0, 0)]), "out of range"),
    ]:
        with pytest.raises(tm.InvalidArgumentError, match=cause):
            call()
    assert (len(residency.update().loads), residency.counts.loads) == (0, 0)
