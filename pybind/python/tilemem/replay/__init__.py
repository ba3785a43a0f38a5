"""Runs recorded calls through the public API. `docs/recordings.md` describes the files."""

import json
import os
from pathlib import Path
from typing import Any

import tilemem as tm
from tilemem.replay.fields import Fields, MalformedRecordingError, MismatchError
from tilemem.replay.player import Player
from tilemem.replay.tilings import check_tiling

__all__ = ["MalformedRecordingError", "MismatchError", "replay_file"]

VERSION = 1
_DEVICE_SWITCHES = (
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
    device = tm.Device(**_recorded_options(document) | device_options)

    if "cases" in document:
        steps = document.steps("cases", "case", "name")
        for case in steps:
            check_tiling(device, case)
    else:
        steps, player = document.steps("ops", "op", "op"), Player(device)
        for op in steps:
            player.play(op)
    return len(steps)


def _recorded_options(document: Fields) -> dict[str, Any]:
    if (recorded := document.optional_child("device")) is None:
        return {}
    options: dict[str, Any] = {name: recorded.boolean(name) for name in _DEVICE_SWITCHES}
    try:
        patterns = [
            tm.Pattern(entry.text("bits"), entry.integer("element_bytes"))
            for entry in recorded.children("patterns") or []
        ]
    except tm.InvalidArgumentError as error:
        raise recorded.malformed("patterns", f"is wrong: {error}") from None
    return options | {"tier": recorded.integer("tier"), "patterns": patterns}
