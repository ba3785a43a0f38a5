"""Write a baked file, or any other texture, as a DDS file with the same texels."""

import argparse

import tilemem as tm
from tilemem.cli.conversion import add_paths, convert


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    add_paths(parser, "a baked file, or any other texture", "the DDS file to write")


def run(arguments: argparse.Namespace) -> int:
    """Writes the DDS file."""
    return convert(arguments, tm.Texture.save_dds)
