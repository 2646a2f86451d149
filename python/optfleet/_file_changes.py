"""Tells whether the files behind a program have changed since they were read."""

import os
import time
from collections.abc import Callable

from optfleet import _core
from optfleet.program import Program

# A file may be written twice within one tick of its file system's clock.
_TICK_NS = 20_000_000

_Signature = tuple[int, int, int, int] | None


def _signature(path: str) -> _Signature:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


class FileSnapshot:
    """The user's own files that a program was read from, headers included, as they were then."""

    def __init__(self) -> None:
        self.files: dict[str, _Signature] = {}
        self._written_meanwhile = False

    def is_current(self) -> bool:
        for path, signature in self.files.items():
            if _signature(path) != signature:
                return False
        return not self._written_meanwhile

    def compile(
        self, program: Program, llvm_major: int, check: Callable[[], object]
    ) -> _core.Source:
        """Takes the snapshot even if it fails. `check` raises to stop the compiler."""
        start_ns = time.time_ns()
        inputs = tuple((os.fsencode(path), content) for path, content in program.inputs)
        name = os.fsencode(program.name)
        paths: list[str] = []
        folders: list[str] = []
        with open(os.memfd_create("optfleet-headers"), "rb") as listing:
            where = f"/proc/{os.getpid()}/fd/{listing.fileno()}"
            flags = (*program.cflags, "-Xclang", "-header-include-file", "-Xclang", where)
            try:
                return _core.Source(inputs, flags, name, llvm_major, check, paths, folders)
            finally:
                headers = os.fsdecode(listing.read()).splitlines()
                for folder in set(folders):
                    paths += filter(os.path.exists, (os.path.join(folder, one) for one in headers))
                self.files = {path: _signature(path) for path in paths}
                recent = range(start_ns - _TICK_NS, time.time_ns() + _TICK_NS)
                self._written_meanwhile = any(
                    one and one[0] in recent for one in self.files.values()
                )
