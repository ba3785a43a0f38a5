"""The `tilemem` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import errno
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import tilemem as tm
from tilemem.cli.terminal import print_error

COMMANDS = [
    "stream",
    "info",
    "bake",
    "unbake",
    "unswizzle",
    "swizzle",
    "guess",
    "layouts",
    "replay",
    "bench",
]


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a subcommand. Returns 0, 1 if its check fails, or 2 if it cannot be done."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows cannot encode every file name.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(
        prog="tilemem", description="Direct3D 12 tiled resources without a GPU."
    )
    parser.add_argument("--version", action="version", version=f"tilemem {tm.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    first_word = (sys.argv[1:] if argv is None else argv)[:1]
    # Only the chosen command is loaded, so that none waits for another's dependencies.
    names = [name for name in first_word if name in COMMANDS] or COMMANDS
    modules = {name: import_module(f"tilemem.cli.{name}") for name in names}
    for name, module in modules.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    arguments = parser.parse_args(argv)
    try:
        status: int = modules[arguments.command].run(arguments)
        sys.stdout.flush()
    except (tm.Error, OSError, MemoryError) as error:
        if not _is_closed_pipe(error):
            print_error(error)
            return 2
        # The reader has had enough, as `head` does. Python would try to flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    return status


def _is_closed_pipe(error: Exception) -> bool:
    if os.name == "nt" and isinstance(error, OSError):
        # Windows calls writing to one an invalid argument.
        return error.errno in (errno.EPIPE, errno.EINVAL) and error.filename is None
    return isinstance(error, BrokenPipeError)
