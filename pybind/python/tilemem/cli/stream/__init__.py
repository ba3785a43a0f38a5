"""Stream a texture through a small pool of tiles, and compare all of it with the source."""

import argparse
import json
import sys
from pathlib import Path

import tilemem as tm
from tilemem import _describe
from tilemem.cli.info import texture_facts
from tilemem.cli.stream.landscape import landscape
from tilemem.cli.stream.picture import Picture
from tilemem.cli.stream.tour import Report, Tour
from tilemem.cli.terminal import counted, parse_size, print_fields, progress_bar, show_size


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        metavar="FILE",
        help="a DDS, KTX2, baked, PNG or JPEG file (default: a generated map)",
    )
    parser.add_argument(
        "--budget",
        type=parse_size,
        default="4MiB",
        metavar="SIZE",
        help="the most memory for the pool of tiles (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--picture",
        type=Path,
        metavar="OUT",
        help="draw the view beside the residency of each mip: a .png, or an animated .gif",
    )


def run(arguments: argparse.Namespace) -> int:
    """Streams the texture, and reports."""
    source = landscape() if arguments.file is None else tm.load_texture(arguments.file)
    tour = Tour(source, arguments.budget)
    picture = arguments.picture and Picture(tour, arguments.picture, arguments.file)
    with progress_bar("stream") as progress:
        for stop in tour:
            progress(tour.checker.bytes_compared, tour.source_bytes)
            if picture:
                picture.watch(stop)
    if picture:
        picture.save()

    report = tour.report()
    if arguments.json:
        name = arguments.file and str(arguments.file)
        facts = {"file": name, "texture": texture_facts(source), **report._asdict()}
        print(json.dumps(facts, indent=2))
    else:
        _print(report, source)
    if not report.verified:
        print(
            f"tilemem: {report.first_mismatch or 'some texels were not reached'}", file=sys.stderr
        )
    return 0 if report.verified else 1


def _print(report: Report, source: tm.Texture) -> None:
    verdict = "all equal to the source" if report.verified else f"{report.mismatches} MISMATCHES"
    print_fields(
        {
            "texture": f"{_describe.texture_shape(source.desc)}, {show_size(source.packed_bytes)}",
            "tiles moved": f"{report.tiles_loaded} in and {report.tiles_read_back} out, over "
            f"{counted(report.frames, 'frame')}, with {counted(report.hits, 'hit')} and "
            f"{counted(report.evictions, 'eviction')}",
            "bytes compared": f"{report.bytes_compared}, {verdict}",
            "peak memory": f"{show_size(report.peak_resident_bytes)} of tiles in a budget of "
            f"{show_size(report.budget_bytes)}, and {show_size(report.staging_bytes)} of staging",
            "speed": f"{report.load_gb_per_s:.2f} GB/s loading, "
            f"{report.overall_gb_per_s:.2f} GB/s with the comparison",
            "kernel": report.kernel,
        }
    )
