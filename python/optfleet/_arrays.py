"""Helpers for NumPy arrays."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_HEAD = struct.Struct("<24sII")
_DTYPES = {width: np.dtype(f"<i{width}") for width in (1, 2, 4, 8)}


def objects(items: Sequence[Any]) -> NDArray[np.object_]:
    """An array with one dimension, whatever the items are."""
    return np.fromiter(items, object, len(items))


def read(blob: bytes) -> dict[str, Any]:
    """The named arrays that a graph or LexedIr travels as (common/env/arrays.h).

    Numbers are read-only arrays that borrow from `blob`, and texts are lists.
    """
    arrays: dict[str, Any] = {}
    at = 0
    while at < len(blob):
        padded, width, size = _HEAD.unpack_from(blob, at)
        name = padded.rstrip(b"\0").decode()
        at += _HEAD.size
        if width:
            arrays[name] = np.frombuffer(blob, _DTYPES[width], size // width, at)
        else:
            arrays[name] = blob[at : at + size].decode(errors="replace").split("\0")[:-1]
        at += size
    return arrays
