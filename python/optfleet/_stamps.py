"""Tells whether files have changed since they were read."""

import os
import time
from collections.abc import Iterable

# A file may be written twice within one tick of its file system's clock.
_TICK_NS = 20_000_000

_Stamp = tuple[int, int, int, int] | None


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


class Stamps:
    """Made before the files are read."""

    def __init__(self, paths: Iterable[str]) -> None:
        names = [path.removeprefix("file://") for path in paths]
        newest_ns = max((stamp[0] for stamp in map(_stamp, names) if stamp), default=0)
        age_ns = time.time_ns() - newest_ns
        if 0 <= age_ns < _TICK_NS:
            time.sleep((_TICK_NS - age_ns) / 1e9)
        self._stamps = [(name, _stamp(name)) for name in names]

    def hold(self) -> bool:
        return all(_stamp(name) == stamp for name, stamp in self._stamps)
