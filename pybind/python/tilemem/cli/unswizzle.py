"""Turn a raw dump from a console or a Linux driver into DDS, KTX2 or PNG."""

import argparse

import tilemem as tm
from tilemem.cli import dumps
from tilemem.cli.conversion import save


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    dumps.add_input(parser)
    dumps.add_layout(parser)
    dumps.add_shape(parser, required=True, default="1")
    parser.add_argument("--cube", action="store_true", help="the layers are the faces of cubes")
    about = "a .dds, .ktx2 or .png file"
    parser.add_argument("-o", "--output", required=True, metavar="OUT", help=about)


def run(arguments: argparse.Namespace) -> int:
    """Writes the texture."""
    tm.Texture.container_for(arguments.output, "dds")
    format, size = tm.TextureFormat(arguments.format), arguments.size
    mips, layers = dumps.counts(arguments, layers=6 if arguments.cube else 1)
    dump = dumps.Dump.from_arguments(arguments, format, size, mips, layers)

    length = dumps.bytes_from(arguments.dump, arguments.offset or 0)
    if length < dump.length:
        dump.check_length(length)
    try:
        dump.check_length(length)
    except tm.InvalidArgumentError as error:
        if arguments.offset is None:
            advice = "If the file has other data too, give --offset, even if that is 0"
            raise tm.InvalidArgumentError(f"{error}. {advice}") from None
        print(f"left the last {length - dump.length} bytes unread: {error}")

    linear = dump.unswizzle(dumps.read(arguments.dump, arguments.offset or 0, dump.length))
    texture = tm.Texture.from_linear(
        linear,
        format,
        size,
        mip_levels=dump.first.mip_levels,
        array_size=layers,
        cube=arguments.cube,
    )
    save(texture, arguments.output, "unswizzle", "dds", inputs=[arguments.dump])
    return 0
