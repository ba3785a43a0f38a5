"""Write a baked file, or any other texture, as a DDS, KTX2 or PNG file."""

import argparse

import tilemem as tm
from tilemem.cli.conversion import save


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    parser.add_argument("input", metavar="IN", help="a baked file, or any other texture")
    parser.add_argument(
        "-o", "--output", required=True, metavar="OUT", help="a .dds, .ktx2 or .png file to write"
    )


def run(arguments: argparse.Namespace) -> int:
    """Writes the file."""
    tm.Texture.container_for(arguments.output, "dds")
    save(tm.load_texture(arguments.input), arguments.output, "unbake", "dds")
    return 0
