"""The arrays of `Residency` and `Streamer`. Imported on first use, like NumPy."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilemem._errors import InvalidArgumentError
from tilemem._records import StreamerUpdate

_FIELDS = ("texture", "subresource", "x", "y", "z", "pool_tile")

MIP = np.dtype(np.uint8)
STREAMED_TILE = np.dtype({"names": _FIELDS, "formats": [np.int64] + 5 * [np.uint32]})


def record_bytes(tiles: ArrayLike) -> bytes:
    """Entries of a plan: an array of them, one alone, or a list of them or of their tuples."""
    given = np.asarray(tiles)
    if given.dtype == STREAMED_TILE or given.size == 0:
        return given.tobytes()
    if set(_FIELDS) <= set(given.dtype.names or ()):
        columns = [given[field] for field in _FIELDS]
    elif given.dtype.kind in "iu" and given.shape[-1:] == (len(_FIELDS),):
        columns = [given[..., at] for at in range(len(_FIELDS))]
    else:
        raise InvalidArgumentError(f"loads are entries of a plan, with {', '.join(_FIELDS)}")
    records = np.empty(columns[0].shape, STREAMED_TILE)
    for field, column in zip(_FIELDS, columns, strict=True):
        records[field] = column
        if not np.array_equal(records[field], column):
            raise InvalidArgumentError(f"the {field} of a load is out of range")
    return records.tobytes()


def streamer_update(
    counts: tuple[int, int, int, int],
    lists: tuple[NDArray[np.void], NDArray[np.void]],
    pending: int,
) -> StreamerUpdate:
    """An update with the attributes that are not part of its tuple."""
    update = StreamerUpdate(*counts)
    (update.loads, update.evictions), update.pending = lists, pending
    return update
