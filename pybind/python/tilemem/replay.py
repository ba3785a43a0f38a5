"""Makes recorded calls again. `docs/recordings.md` describes the files."""

from tilemem._errors import MalformedRecordingError, MismatchError
from tilemem._native import replay_file

__all__ = ["MalformedRecordingError", "MismatchError", "replay_file"]
