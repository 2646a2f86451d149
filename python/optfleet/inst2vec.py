"""Inst2vec's vocabulary and vectors. They need `optfleet datasets install inst2vec`."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from optfleet import _core

WIDTH = 200
UNKNOWN = 8564  # the index of every statement that the vocabulary lacks, and the last one


def vectors() -> NDArray[np.float32]:
    """Returns the read-only table of vectors, with a row for each index."""
    return np.frombuffer(_core.inst2vec_vectors(), np.float32).reshape(-1, WIDTH)


def encode(statements: str | Iterable[str], *, exact: bool = False) -> NDArray[np.int64]:
    """The index of each preprocessed statement, or of each line of a text.

    Unless `exact`, one also matches an entry that differs only in what LLVM has changed since.
    """
    if not isinstance(statements, str):
        statements = "".join(f"{statement}\n" for statement in statements)
    return _core.inst2vec_encode(statements, exact)


def embed(statements: str | Iterable[str]) -> NDArray[np.float32]:
    """Returns the vector of each preprocessed statement, or of each line of a text."""
    return vectors().take(encode(statements), axis=0)
