"""Runs recorded calls through the public API. `docs/recordings.md` describes the files."""

import json
import os
from pathlib import Path
from typing import Any

import tilemem as tm
from tilemem.replay import structures
from tilemem.replay.fields import Fields, MalformedRecordingError, MismatchError
from tilemem.replay.player import Player
from tilemem.replay.tilings import check_tiling

__all__ = ["MalformedRecordingError", "MismatchError", "replay_file"]

VERSION = 1
_DEVICE_SWITCHES = (
    "debug",
    "standard_swizzle",
    "gpu_upload_heaps",
    "extended_tiled_msaa",
    "unrestricted_pitch",
)


def replay_file(path: str | os.PathLike[str], **device_options: Any) -> int:
    """Replays a recording, or checks a table of tilings, and returns how many steps it has.

    Raises `MismatchError` at the first result that differs. The options are those of `Device`.
    """
    try:
        document = Fields(json.loads(Path(path).read_bytes()), "the file")
    except (ValueError, RecursionError) as error:
        raise MalformedRecordingError(f"not a JSON object: {error}") from None
    if (version := document.integer("version", VERSION)) > VERSION:
        raise MalformedRecordingError(f"format version {version} needs a newer tilemem")
    recorded = document.optional_child("device")
    try:
        options = _options(recorded) if recorded else {}
        device = tm.Device(**options | device_options)
    except tm.InvalidArgumentError as error:
        if recorded is None:
            raise
        raise document.malformed("device", f"is wrong: {error}") from None

    if "cases" in document:
        steps = document.steps("cases", "case", "name")
        for case in steps:
            check_tiling(device, case)
    else:
        steps, player = document.steps("ops", "op", "op"), Player(device)
        if recorded and (memory := recorded.optional_child("memory")):
            player.lend(memory.text("id"), options["memory"])
        for op in steps:
            player.play(op)
    return len(steps)


def _options(device: Fields) -> dict[str, Any]:
    memory = device.optional_child("memory")
    return {name: device.boolean(name) for name in _DEVICE_SWITCHES} | {
        "tier": device.integer("tier"),
        "memory": memory and structures.callers_memory(memory),
        "patterns": [
            tm.Pattern(it.text("bits"), it.integer("element_bytes"), tile=it.integers("tile"))
            for it in device.children("patterns") or []
        ],
    }
