"""The debug layer's findings."""

import sys
import warnings
from types import FrameType
from typing import NamedTuple


class Finding(NamedTuple):
    """One case of misuse."""

    id: str
    """Its kind, such as "never-written". These names never change."""
    label: str | None
    byte_range: tuple[int, int] | None
    tile: int | None
    fix: str
    message: str

    def __str__(self) -> str:
        return self.message


class DebugWarning(UserWarning):
    """A finding of the debug layer."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding


def warn(finding: Finding) -> None:
    """Warns at the nearest line that is not tilemem's own."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "tilemem":
        frame, level = frame.f_back, level + 1
    warnings.warn(DebugWarning(finding), stacklevel=level)


def recording_stopped(reason: str) -> None:
    """Says that `Device(record=...)` can write no more."""
    warnings.warn(f"the recording has stopped: {reason}", RuntimeWarning, stacklevel=2)
