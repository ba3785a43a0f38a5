"""Find the layout of a raw dump: try those that fit its length, and rank the pictures."""

import argparse
import json

import tilemem as tm
from tilemem._native import write_file
from tilemem.cli import dumps
from tilemem.cli.conversion import written
from tilemem.cli.guess.candidates import candidates
from tilemem.cli.guess.ranking import rank
from tilemem.cli.guess.sheet import draw
from tilemem.cli.terminal import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    dumps.add_input(parser)
    dumps.add_shape(parser, required=False, default="any that fits")
    about = "how many pictures to list (default: 8)"
    parser.add_argument("--top", type=int, choices=range(1, 33), default=8, metavar="N", help=about)
    parser.add_argument("-o", "--sheet", metavar="OUT", help="draw them in one labelled PNG")
    parser.add_argument("--json", action="store_true", help="print them as JSON")


def run(arguments: argparse.Namespace) -> int:
    """Prints the best first, each as the arguments that `tilemem unswizzle` needs."""
    if arguments.sheet is not None and tm.Texture.container_for(arguments.sheet) != "png":
        raise tm.InvalidArgumentError(f"the sheet is a PNG file, not {arguments.sheet!r}")
    format, offset = tm.TextureFormat(arguments.format), arguments.offset or 0
    length = dumps.bytes_from(arguments.dump, offset)
    fitting = list(candidates(length, format, arguments.size, arguments.mips, arguments.layers))
    if not fitting:
        advice = "check --format, --size and --offset" if arguments.size else "try it with --size"
        raise tm.InvalidArgumentError(f"no layout of {format} has exactly {length} bytes; {advice}")
    data = dumps.read(arguments.dump, offset, length)
    best = rank(data, fitting, arguments.top)

    if arguments.sheet is not None:
        write_file(arguments.sheet, draw(data, best), inputs=[arguments.dump])
    skip = f" --offset {offset}" if offset else ""
    if arguments.json:
        print(json.dumps([guess.as_json() for guess in best]))
        return 0
    print(f"{counted(len(fitting), 'layout')} fit {length} bytes; the least rough is the likeliest")
    for number, guess in enumerate(best, 1):
        print(f"{number:2}. {guess.roughness:6.3f}  {guess.dump.arguments()}{skip}")
        if others := guess.other_names():
            more = f" and {len(others) - 4} more" if len(others) > 4 else ""
            print(f"{'':12}the same picture: {', '.join(others[:4])}{more}")
    if arguments.sheet is not None:
        print(written(arguments.sheet))
    return 0
