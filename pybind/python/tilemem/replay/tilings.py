"""Recorded answers of `GetResourceTiling`, checked as far as Direct3D fixes them."""

import tilemem as tm
from tilemem.replay.fields import Fields
from tilemem.replay.structures import resource_desc

_GRID = ("WidthInTiles", "HeightInTiles", "DepthInTiles", "StartTileIndexInOverallResource")
_PACKING = (
    "NumStandardMips",
    "NumPackedMips",
    "NumTilesForPackedMips",
    "StartTileIndexInOverallResource",
)
_SHAPE = ("WidthInTexels", "HeightInTexels", "DepthInTexels")


def check_tiling(device: tm.Device, case: Fields) -> None:
    """Which mips smaller than a tile are packed, and in how many tiles, is each vendor's choice."""

    def numbers(fields: Fields, keys: tuple[str, ...]) -> tuple[int, ...]:
        return tuple(map(fields.integer, keys))

    first = case.integer("FirstSubresourceTilingToGet")
    try:
        resource = device.create_reserved_resource(resource_desc(case.child("pDesc")))
        tiling = resource.tiling(first, case.integer("NumSubresourceTilingsIn"))
    except tm.InvalidArgumentError as error:
        raise case.mismatch("the result", f"'{error}'", "S_OK") from None

    shape = numbers(case.child("pStandardTileShapeForNonPackedMips"), _SHAPE)
    case.expect("the tile shape", tiling.tile_shape, shape)
    case.expect(
        "the subresource count", len(tiling.subresources), case.integer("NumSubresourceTilingsOut")
    )
    is_vendors_choice = case.boolean("vendor_choice")
    if not is_vendors_choice:
        packing = (tiling.standard_mips, tiling.packed_mips, tiling.tail_tiles, tiling.tail_start)
        case.expect(
            "the packed mip description", packing, numbers(case.child("pPackedMipDesc"), _PACKING)
        )
        case.expect(
            "the number of tiles", tiling.total_tiles, case.integer("pNumTilesForEntireResource")
        )

    recorded = case.children("pSubresourceTilingsForNonPackedMips") or []
    for index, (found, grid) in enumerate(zip(tiling.subresources, recorded, strict=False), first):
        layer, mip = divmod(index, resource.desc.mip_levels)
        if mip < case.integer("guaranteed_standard_mips"):
            # Where a later layer starts depends on the size of the tails before it.
            fixed = 3 if is_vendors_choice and layer else 4
            case.expect(
                f"the tiling of subresource {index}", found[:fixed], numbers(grid, _GRID)[:fixed]
            )
