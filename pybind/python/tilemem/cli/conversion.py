"""What the commands that write a texture share."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import tilemem as tm
from tilemem.cli.terminal import progress_bar, show_size


def save(
    texture: tm.Texture,
    path: str,
    title: str,
    default: str | None = None,
    *,
    compress: bool = False,
    inputs: Sequence[str | PathLike[str]] = (),
) -> None:
    """Writes the container that the name's extension chooses, or `default` if it has none."""
    container = tm.Texture.container_for(path, default)
    with interruptible(), progress_bar(title) as progress:
        texture.save(path, container, compress=compress, progress=progress, inputs=inputs)
    print(written(path))


def written(path: str | Path) -> str:
    """The line that reports a new file."""
    return f"wrote {str(path)!r}, {show_size(Path(path).stat().st_size)}"


@contextmanager
def interruptible() -> Iterator[None]:
    """Makes a hang-up or a request to end act as Ctrl-C does, so that nothing is left half done."""
    endings = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    # Under `nohup`, a hang-up stays ignored.
    endings = [number for number in endings if signal.getsignal(number) == signal.SIG_DFL]
    for number in endings:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in endings:
            signal.signal(number, signal.SIG_DFL)
