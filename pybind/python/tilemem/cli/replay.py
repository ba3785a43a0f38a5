"""Run recorded Direct3D 12 calls, and compare the results with the recorded ones."""

import argparse
import sys
from pathlib import Path

import tilemem as tm
from tilemem.replay import MalformedRecordingError, MismatchError, replay_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="a recording, or a table of tilings"
    )
    parser.add_argument("--debug", action="store_true", help="turn the debug layer on")


def run(arguments: argparse.Namespace) -> int:
    """Replays every file, whatever became of the one before."""
    statuses = [_replay(path, arguments.debug) for path in arguments.files]
    passed = statuses.count(0)
    print(f"{passed} passed, {len(statuses) - passed} failed")
    return max(statuses)


def _replay(path: Path, debug: bool) -> int:
    try:
        steps = replay_file(path, debug=True) if debug else replay_file(path)
    except MismatchError as error:
        print(f"{path}: {error}")
        return 1
    except (MalformedRecordingError, tm.OutOfMemoryError) as error:
        print(f"tilemem: {str(path)!r}: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"tilemem: {str(path)!r}: {error.strerror or error}", file=sys.stderr)
        return 2
    print(f"{path}: ok, {steps} steps")
    return 0
