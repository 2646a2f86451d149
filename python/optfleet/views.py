"""From the value that the library gives for a space to the one that Python users get."""

import atexit
import functools
import json
import os
import shutil
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optfleet import _arrays, _core, _programl, graph, inst2vec

AUTOPHASE_NAMES = tuple(_core.space_entries("Autophase"))
INSTCOUNT_NAMES = tuple(_core.space_entries("InstCount"))
TOKEN_KINDS = tuple(_core.space_entries("LexedIr"))  # by token_id; "" where there is none

_KINDS = np.array(TOKEN_KINDS, object)
_CATEGORIES = np.array(_core.lexed_categories(), object)
_HAS_VALUE = _CATEGORIES == "strval"


class LexedToken(NamedTuple):
    """An item of a LexedIrTuple observation."""

    ID: int
    kind: str
    category: str
    value: str


def densities(counts: NDArray[np.int64]) -> NDArray[np.float32]:
    """InstCountNorm, of one InstCount or of a row for each of several."""
    shares: NDArray[np.float32] = (counts[..., 1:] / np.maximum(counts[..., :1], 1)).astype("f4")
    return shares


def _named(names: tuple[str, ...], suffix: str) -> Callable[[Any], dict[str, Any]]:
    keys = [name + suffix for name in names]
    return lambda vector: dict(zip(keys, vector.tolist(), strict=True))


_named_densities = _named(INSTCOUNT_NAMES[1:], "Density")


def _tokens(blob: bytes) -> dict[str, NDArray[Any]]:
    arrays = _arrays.read(blob)
    ids = arrays["token_id"].astype(np.int64)
    known = np.where(ids < len(_KINDS), ids, TOKEN_KINDS.index("kw_other"))  # from a newer worker
    values = np.full(len(ids), "", object)
    values[_HAS_VALUE[known]] = np.array(arrays["token_value"], object)
    return {
        "token_id": ids,
        "token_kind": _KINDS[known],
        "token_category": _CATEGORIES[known],
        "token_value": values,
    }


def _token_tuples(blob: bytes) -> list[LexedToken]:
    with _programl.collector_paused():
        return list(map(LexedToken, *(column.tolist() for column in _tokens(blob).values())))


@functools.cache
def _folder_of(pid: int) -> str:
    folder = tempfile.mkdtemp(prefix="optfleet-")

    @atexit.register
    def remove() -> None:
        if os.getpid() == pid:  # a forked child leaves its parent's files alone
            shutil.rmtree(folder, ignore_errors=True)

    return folder


def _bitcode_file(bitcode: bytes) -> str:
    descriptor, path = tempfile.mkstemp(".bc", "module-", _folder_of(os.getpid()))
    with open(descriptor, "wb") as file:
        file.write(bitcode)
    return path


VIEWS: dict[str, Callable[[Any], Any]] = {
    "AutophaseDict": _named(AUTOPHASE_NAMES, ""),
    "InstCountDict": _named(INSTCOUNT_NAMES, "Count"),
    "InstCountNorm": densities,
    "InstCountNormDict": lambda counts: _named_densities(densities(counts)),
    "BitcodeFile": _bitcode_file,
    "CpuInfo": json.loads,
    "Programl": _programl.as_networkx,
    "ProgramlJson": _programl.as_json,
    "ProgramlArrays": graph._read,
    "Inst2vecPreprocessedText": lambda text: text.split("\n")[:-1],
    "Inst2vecEmbeddingIndices": inst2vec.encode,
    "Inst2vec": inst2vec.embed,
    "LexedIr": _tokens,
    "LexedIrTuple": _token_tuples,
}


def present(space: str, value: Any) -> Any:
    """`value` is the binding's, for a request that named `space`."""
    view = VIEWS.get(space)
    return value if view is None else view(value)
