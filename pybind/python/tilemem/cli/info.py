"""Show a texture's format, tile grids and tail."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tilemem as tm
from tilemem._native import open_texture
from tilemem._textures import shape_text
from tilemem.cli.terminal import counted, print_fields, show_size


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="a DDS, KTX2 or baked file, or an image"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:
    """Describes the file."""
    texture = open_texture(arguments.file, header_only=True)
    facts = {"file": str(arguments.file)} | texture_facts(texture) | _tiling_facts(texture)
    if arguments.json:
        print(json.dumps(facts, indent=2))
    else:
        _print(facts, shape_text(texture))
    return 0


def texture_facts(texture: tm.Texture) -> dict[str, Any]:
    """What the file says of its texture."""
    return {
        "container": texture.container,
        "format": texture.format.name,
        "dimension": f"TEXTURE{texture.axes}D",
        **dict(zip(("width", "height", "depth"), texture.size, strict=True)),
        "array_size": texture.array_size,
        "mip_levels": texture.mip_levels,
        "cube": texture.is_cube,
        "alpha_mode": texture.alpha_mode,
        "swizzle": texture.swizzle,
        "orientation": texture.orientation,
        "channel_code": texture.channel_code,
        "color_space": texture.color_space,
        "bytes": texture.packed_bytes,
    }


def _tiling_facts(texture: tm.Texture) -> dict[str, Any]:
    mips = [
        {"mip": mip, "texels": [max(side >> mip, 1) for side in texture.size]}
        for mip in range(texture.mip_levels)
    ]
    try:
        tiling = texture.desc.tiling(count=texture.mip_levels)
    except tm.InvalidArgumentError as error:
        return {
            "tiling": None,
            "not_tiled_because": str(error),
            "mips": [mip | {"grid": None} for mip in mips],
        }
    grids = [
        grid[:3] if grid.first_tile != tm.PACKED_TILE else None for grid in tiling.subresources
    ]
    return {
        "tiling": {
            name: value for name, value in tiling._asdict().items() if name != "subresources"
        },
        "mips": [mip | {"grid": grid} for mip, grid in zip(mips, grids, strict=True)],
    }


def _print(facts: dict[str, Any], shape: str) -> None:
    def sides(size: Sequence[int]) -> str:
        return "x".join(map(str, size[: 3 if facts["dimension"] == "TEXTURE3D" else 2]))

    fields = {
        "file": f"{facts['file']!r} ({facts['container']})",
        "texture": shape + (", cube" if facts["cube"] else ""),
        "texels": show_size(facts["bytes"]),
    }
    for name, value, usual in [
        ("alpha", facts["alpha_mode"], ["unknown"]),
        ("swizzle", facts["swizzle"], ["rgba"]),
        ("orientation", facts["orientation"], ["r", "rd", "rdi"]),
        ("channel code", facts["channel_code"], []),
        ("colours", facts["color_space"], []),
    ]:
        if value is not None and value not in usual:
            fields[name] = value
    tiling = facts["tiling"]
    if tiling is None:
        print_fields(fields | {"tiles": f"none: {facts['not_tiled_because']}"})
        return
    fields["tiles"] = f"{tiling['total_tiles']} of {sides(tiling['tile_shape'])} texels"
    for mip in facts["mips"]:
        place = f"{sides(mip['grid'])} tiles" if mip["grid"] else "in the tail"
        fields[f"mip {mip['mip']}"] = f"{sides(mip['texels']):16}{place}"
    tail = f"{counted(tiling['packed_mips'], 'mip')} in {counted(tiling['tail_tiles'], 'tile')}"
    tail += " for each layer" if facts["array_size"] > 1 else ""
    print_fields(fields | {"tail": tail if tiling["packed_mips"] else "none"})
