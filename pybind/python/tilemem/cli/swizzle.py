"""Turn a texture into a raw dump for a console or a Linux driver."""

import argparse
from pathlib import Path

import tilemem as tm
from tilemem._native import write_file
from tilemem.cli import dumps
from tilemem.cli.conversion import interruptible, written


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    parser.add_argument("input", type=Path, metavar="IN", help="a DDS, KTX2, PNG or JPEG file")
    dumps.add_layout(parser)
    about = "repack the texels without loss, as XRGB8888 for one (default: as they are)"
    parser.add_argument("--format", help=about)
    for name in "mips", "layers":
        about = f"take only the first N {name} (default: all)"
        parser.add_argument(f"--{name}", type=dumps.parse_number, metavar="N", help=about)
    parser.add_argument("-o", "--output", required=True, metavar="OUT", help="the dump to write")


def run(arguments: argparse.Namespace) -> int:
    """Writes the dump, and says how to read it."""
    texture = tm.load_texture(arguments.input).applied()
    format = tm.TextureFormat(arguments.format or texture.format)
    mips, layers = arguments.mips or texture.mip_levels, arguments.layers or texture.array_size
    if mips > texture.mip_levels or layers > texture.array_size:
        raise tm.InvalidArgumentError(
            f"{mips} mips and {layers} layers are asked for, "
            f"but the texture has {texture.mip_levels} and {texture.array_size}"
        )
    try:
        dump = dumps.Dump.from_arguments(arguments, format, texture.size, mips, layers)
    except tm.InvalidArgumentError as error:
        if str(error).endswith(("cover mips", "cover layers")):
            raise tm.InvalidArgumentError(f"{error}; --mips 1 --layers 1 takes one image") from None
        raise

    linear = texture.to_linear(format)
    if (mips, layers) != (texture.mip_levels, texture.array_size):
        step, kept = len(linear) // texture.array_size, dump.first.linear_bytes // layers
        linear = b"".join(linear[layer * step : layer * step + kept] for layer in range(layers))
    with interruptible():
        write_file(arguments.output, dump.swizzle(linear), inputs=[arguments.input])
    print(written(arguments.output))
    cube = " --cube" if texture.is_cube and layers % 6 == 0 else ""
    print(f"to read it: {dump.arguments()}{cube}")
    return 0
