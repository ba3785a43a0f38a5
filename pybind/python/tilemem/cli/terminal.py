"""Sizes and counts as text, and progress bars."""

import argparse
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import TextIO

_PREFIXES = ["", "K", "M", "G", "T"]


def parse_size(text: str) -> int:
    """Bytes, from text such as 4MiB. As in Direct3D, K, KB and KiB are all 1024."""
    match = re.fullmatch(r"(\d{1,20}(?:\.\d+)?) *(?:([KMGT])I?)?B?", text.strip().upper())
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 512KiB or 4MiB")
    return int(Decimal(match[1]) * (1 << 10 * _PREFIXES.index(match[2] or "")))


def show_size(size: int) -> str:
    """Bytes, in the largest unit that they fill."""
    power = min(max(size.bit_length() - 1, 0) // 10, len(_PREFIXES) - 1)
    number = f"{size / (1 << 10 * power):.2f}".rstrip("0").rstrip(".")
    return f"{number} {_PREFIXES[power]}iB" if power else counted(size, "byte")


def counted(count: int, noun: str) -> str:
    """A number of things, such as 1 frame or 2 frames."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def print_fields(fields: dict[str, str]) -> None:
    """Prints names and values in two columns."""
    width = max(map(len, fields)) + 2
    for name, value in fields.items():
        print(f"{name:{width}}{value}")


def print_line(line: str, file: TextIO | None = None) -> None:
    """Prints a line, over the progress bar if one is showing."""
    if sys.stderr.isatty():
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)
    print(line, file=file)


def print_error(error: Exception, about: Path | None = None) -> None:
    """Prints an error's cause on one line, with the file that it is about."""
    cause = str(error) or "out of memory"
    if isinstance(error, OSError) and error.filename is not None:
        cause = f"{error.filename!r}: {error.strerror}"
    if about is not None and about.name not in cause:
        cause = f"{str(about)!r}: {cause}"
    print_line(f"tilemem: {cause}", sys.stderr)


@contextmanager
def progress_bar(title: str, unit: str = "B") -> Iterator[Callable[[int, int], None]]:
    """Gives a function of the units done and in all. Long work shows them, on a terminal only."""
    if not sys.stderr.isatty():
        # Loading tqdm takes as long as baking 150 MB.
        yield lambda done, total: None
        return
    from tqdm import tqdm

    with tqdm(desc=title, unit=unit, unit_scale=unit == "B", delay=0.2, leave=False) as bar:

        def report(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield report
