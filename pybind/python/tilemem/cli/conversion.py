"""What `bake` and `unbake` share."""

import argparse
from collections.abc import Callable
from pathlib import Path

import tilemem as tm
from tilemem.cli.terminal import progress_bar, show_size


def add_paths(parser: argparse.ArgumentParser, input_help: str, output_help: str) -> None:
    """Declares IN and OUT."""
    parser.add_argument("input", type=Path, metavar="IN", help=input_help)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=output_help)


def convert(arguments: argparse.Namespace, write: Callable[..., None]) -> int:
    """Opens IN, and writes it to OUT with a method of `Texture`."""
    texture = tm.load_texture(arguments.input)
    with progress_bar(arguments.command) as progress:
        write(texture, arguments.output, progress=progress)
    print(f"wrote {str(arguments.output)!r}, {show_size(arguments.output.stat().st_size)}")
    return 0
