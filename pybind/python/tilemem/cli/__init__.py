"""The `tilemem` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import sys
from collections.abc import Sequence

import tilemem as tm
from tilemem.cli import bake, info, replay, stream, unbake

COMMANDS = {"stream": stream, "info": info, "bake": bake, "unbake": unbake, "replay": replay}


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a subcommand. Returns 0, 1 if its check fails, or 2 if it cannot be done."""
    parser = argparse.ArgumentParser(
        prog="tilemem", description="Direct3D 12 tiled resources without a GPU."
    )
    parser.add_argument("--version", action="version", version=f"tilemem {tm.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    arguments = parser.parse_args(argv)
    try:
        status: int = COMMANDS[arguments.command].run(arguments)
    except (tm.Error, OSError, MemoryError) as error:
        print(f"tilemem: {str(error) or 'out of memory'}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return status
