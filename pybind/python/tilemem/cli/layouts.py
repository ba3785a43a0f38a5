"""List the layouts that swizzle and unswizzle know, and their options."""

import argparse
import itertools
import json

import tilemem as tm
from tilemem.cli.dumps import all_options, flag
from tilemem.cli.terminal import print_fields


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    about = "list every one of AMD's, and not one of each mode"
    parser.add_argument("--all", action="store_true", help=about)
    parser.add_argument("--json", action="store_true", help="print all of them as JSON")


def run(arguments: argparse.Namespace) -> int:
    """Prints the layouts, and then what the options mean."""
    layouts = tm.layouts()
    if arguments.json:
        options = ([option._asdict() for option in layout.options] for layout in layouts)
        print(json.dumps([it._asdict() | {"options": next(options)} for it in layouts]))
        return 0
    if not arguments.all:
        modes = itertools.groupby(layouts, lambda layout: layout.name.split()[:3])
        layouts = [next(same) for _, same in modes]
    for about, family in itertools.groupby(layouts, lambda layout: layout.about):
        print(about)
        for layout in family:
            modifier = "" if layout.modifier is None else f"{layout.modifier:#018x}"
            flags = " ".join(flag(option.name) for option in layout.options)
            print(f"    {layout.name:44}{modifier:20}{flags}".rstrip())
    print()
    print_fields(
        {
            f"{flag(name)} {'|'.join(map(str, option.values)) or 'N'}": option.about
            for name, option in all_options().items()
        }
    )
    return 0
