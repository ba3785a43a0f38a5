"""Copies the docstrings of the compiled module into its stub, where editors look for them.

The texts are written as `///` comments in pybind/src. The stub's types are written by hand, as
PyO3's stub generator can neither express overloads nor add imports for custom annotations.
"""

import argparse
import ast
import difflib
import itertools
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from tilemem import _native

STUB = Path(__file__).parent / "python/tilemem/_native.pyi"


def is_constant(node: ast.stmt) -> bool:
    """Whether the statement is a docstring or `...`."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def docstring(text: str, indent: int) -> bytes:
    """The text as a string literal on a new line."""
    text = text.replace("\\", "\\\\").replace('"""', '\\"""')
    ending = "\n" if "\n" in text or text.endswith('"') else ""
    return textwrap.indent(f'\n"""{text}{ending}"""', " " * indent).encode()


def with_docstrings(stub: bytes) -> bytes:
    """The stub, in which each public name has the docstring that it has at run time."""
    line_starts = [0, 0, *itertools.accumulate(map(len, stub.splitlines(keepends=True)))]

    def before(node: ast.stmt) -> int:
        first_line = min(it.lineno for it in [node, *getattr(node, "decorator_list", [])])
        return len(stub[: line_starts[first_line] + node.col_offset].rstrip())

    def after(node: ast.stmt) -> int:
        return line_starts[node.end_lineno or 0] + (node.end_col_offset or 0)

    def edits(body: list[ast.stmt], owner: object) -> Iterator[tuple[int, int, bytes]]:
        for node, following in zip(body, [*body[1:], None], strict=True):
            # The docstring of an attribute follows it, and any other opens the body.
            match node:
                case ast.AnnAssign(target=ast.Name(id=name)) if owner is not _native:
                    start, old, indent = after(node), following, node.col_offset
                case ast.ClassDef(name=name) | ast.FunctionDef(name=name):
                    start, old, indent = before(node.body[0]), node.body[0], node.col_offset + 4
                case _:
                    continue
            if name.startswith("_"):
                continue
            item = getattr(owner, name)
            if not item.__doc__:
                sys.exit(f"{item!r} needs a /// comment in pybind/src")
            end = after(old) if old and is_constant(old) else start
            yield start, end, docstring(item.__doc__, indent)
            if isinstance(node, ast.ClassDef):
                yield from edits(node.body, item)

    for start, end, text in reversed(list(edits(ast.parse(stub).body, _native))):
        stub = stub[:start] + text + stub[end:]
    ruff = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(STUB)]
    return subprocess.check_output(ruff, input=stub)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the stub would change")
    check = parser.parse_args().check
    old = STUB.read_text("utf-8").encode()  # With "\n" line ends, whatever the checkout has.
    new = with_docstrings(old)
    if not check:
        STUB.write_bytes(new)
    elif new != old:
        stale, current = (it.decode().splitlines(keepends=True) for it in (old, new))
        sys.stdout.writelines(difflib.unified_diff(stale, current, STUB.name, "pybind/src"))
        sys.exit(f"{STUB.name} is out of date: edit the texts in pybind/src, then `make stub`")


if __name__ == "__main__":
    main()
