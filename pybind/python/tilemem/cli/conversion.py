"""What `bake` and `unbake` share."""

import argparse
import signal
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
    # As Ctrl-C does, so that the unfinished file is removed.
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_bar(arguments.command) as progress:
            write(texture, arguments.output, progress=progress)
    finally:
        signal.signal(signal.SIGTERM, handler)
    print(f"wrote {str(arguments.output)!r}, {show_size(arguments.output.stat().st_size)}")
    return 0
