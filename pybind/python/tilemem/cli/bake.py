"""Write textures as tiles in CopyTiles order, ready for streaming."""

import argparse
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from pathlib import Path

import tilemem as tm
from tilemem.cli.conversion import interruptible, save, written
from tilemem.cli.terminal import counted, print_error, print_line, progress_bar

# The files that are taken from a folder.
SUFFIXES = {".dds", ".ktx2", ".png", ".jpg", ".jpeg", ".tga", ".bmp", ".tif", ".tiff", ".webp"}
SUFFIXES |= {".hdr", ".exr"}
# Each file in hand may have its image and its mips in memory.
MOST_FILES_AT_ONCE = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    parser.epilog = "Block compression, such as BC7, stays with texconv and toktx: run them first."
    parser.add_argument("inputs", nargs="+", metavar="IN", help="textures, images, or folders")
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="OUT",
        help="the .tiles file to write or, for several inputs, the folder",
    )
    for flag, text in {
        "--mips": "generate the mips that an input lacks",
        "--srgb": "mark the colours as sRGB, so that mips are filtered in linear light",
        "--compress": "pack each tile by itself with Zstandard",
    }.items():
        parser.add_argument(flag, action="store_true", help=text)
    parser.add_argument(
        "--alpha",
        choices=["straight", "premultiplied", "data"],
        help="what alpha is, if not what the file says; only straight alpha weights mips",
    )


def run(arguments: argparse.Namespace) -> int:
    """Writes the baked files."""
    first, output = Path(arguments.inputs[0]), arguments.output
    is_folder = output.endswith(("/", os.sep)) or Path(output).is_dir()
    if is_folder or len(arguments.inputs) > 1 or first.is_dir():
        return _bake_all(list(_jobs(arguments.inputs, Path(output))), arguments)
    tm.Texture.container_for(output, "baked")
    save(_prepared(first, arguments), output, "bake", "baked", compress=arguments.compress)
    return 0


def _prepared(path: Path, arguments: argparse.Namespace) -> tm.Texture:
    texture = tm.load_texture(path)
    texture = texture.as_srgb() if arguments.srgb else texture
    texture = texture.with_alpha(arguments.alpha) if arguments.alpha else texture
    return texture.with_mips() if arguments.mips else texture


def _jobs(inputs: list[str], folder: Path) -> Iterator[tuple[Path, Path]]:
    """Each input file with its output. A folder's tree is repeated in the output."""
    if folder.suffix.lower() == ".tiles" and not folder.is_dir():
        raise tm.InvalidArgumentError(f"several inputs need a folder, not {str(folder)!r}")
    for path in map(Path, inputs):
        if not path.is_dir():
            yield path, folder / f"{path.stem}.tiles"
            continue
        files = sorted(_textures_in(path))
        if not files:
            raise tm.InvalidArgumentError(f"{str(path)!r} holds no textures or images")
        yield from ((file, folder / file.relative_to(path).with_suffix(".tiles")) for file in files)


def _textures_in(folder: Path) -> Iterator[Path]:
    """Without hidden files, such as the `._name.png` that macOS leaves beside an image."""
    for path in folder.iterdir():
        if path.name.startswith("."):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _textures_in(path)
        elif path.suffix.lower() in SUFFIXES:
            yield path


def _bake_all(jobs: list[tuple[Path, Path]], arguments: argparse.Namespace) -> int:
    """Goes on after a bad file, and fails at the end."""
    stop = threading.Event()
    inputs = {os.path.realpath(source) for source, _ in jobs}
    # Some file systems ignore case.
    first_source = {str(output).casefold(): source for source, output in reversed(jobs)}

    def check_stop(*_: int) -> None:
        if stop.is_set():
            raise KeyboardInterrupt

    def bake(source: Path, output: Path) -> str:
        rival = first_source[str(output).casefold()]
        if rival != source or os.path.realpath(output) in inputs:
            owner = f"the output of {str(rival)!r}" if rival != source else "an input"
            raise tm.InvalidArgumentError(f"{str(source)!r}: {str(output)!r} is already {owner}")
        with _prepared(source, arguments) as texture:
            output.parent.mkdir(parents=True, exist_ok=True)
            texture.bake(output, compress=arguments.compress, progress=check_stop)
        return written(output)

    failures = 0
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_FILES_AT_ONCE))
    with interruptible(), progress_bar("bake", unit="file") as progress:
        try:
            work: dict[Future[str], Path] = {pool.submit(bake, *job): job[0] for job in jobs}
            for done, future in enumerate(as_completed(work), 1):
                try:
                    line = future.result()
                except (tm.Error, OSError, MemoryError) as error:
                    failures += 1
                    print_error(error, about=work[future])
                else:
                    print_line(line)
                progress(done, len(jobs))
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
    if failures:
        raise tm.Error(f"{failures} of {counted(len(jobs), 'file')} could not be baked")
    return 0
