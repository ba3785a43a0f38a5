"""Write a texture as tiles in CopyTiles order, ready for streaming."""

import argparse

import tilemem as tm
from tilemem.cli.conversion import add_paths, convert


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    add_paths(parser, "a DDS, KTX2, PNG or JPEG file", "the baked file to write")


def run(arguments: argparse.Namespace) -> int:
    """Writes the baked file."""
    return convert(arguments, tm.Texture.bake)
