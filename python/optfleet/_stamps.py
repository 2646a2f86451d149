"""Tells whether the files behind a program have changed since they were read."""

import contextlib
import itertools
import os
import shlex
import time
import tomllib
from collections.abc import Iterator
from urllib.parse import unquote_plus

from optfleet.program import Program

# A file may be written twice within one tick of its file system's clock.
_TICK_NS = 20_000_000

_Stamp = tuple[int, int, int, int] | None


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def _members(manifest: str) -> list[str]:
    """The files that a manifest names. Its faults are for the library to report."""
    try:
        with open(manifest, encoding="utf-8-sig") as file:
            table = tomllib.loads(file.read())
        inputs = table.get("inputs", ())
        inputs = inputs.values() if isinstance(inputs, dict) else inputs
        names = [*table.get("sources", ()), *inputs, table.get("stdin")]
        return [os.path.join(os.path.dirname(manifest), name) for name in names if name]
    except (OSError, ValueError, TypeError):
        return []


def _with_responses(words: list[str]) -> list[str]:
    """Adds the name and the words of each @FILE, at any depth."""
    seen = set()
    for word in words:  # which grows meanwhile
        if word.startswith("@") and word not in seen:
            seen.add(word)
            with contextlib.suppress(OSError, ValueError), open(word[1:], "rb") as file:
                words += [word[1:], *shlex.split(os.fsdecode(file.read()))]
    return words


def _named_files(name: str) -> list[str]:
    """What may be a file in a path or URI: the words of a command, or both sides of a "#"."""
    command = name.removeprefix("benchmark://")
    if not command.startswith("clang-v0/"):
        return [name.removeprefix("file://"), *name.split("#", 1)]
    try:
        words = shlex.split(command if " " in command else unquote_plus(command))
    except ValueError:
        return []
    words = _with_responses(words)
    return [word for before, word in itertools.pairwise(words) if before != "-o"]


def files_of(program: Program) -> list[str]:
    """Those that it names, and that its manifest does. Only a compiler could tell its headers."""
    paths = [path for name, text in program.inputs if text is None for path in _named_files(name)]
    paths = list(filter(os.path.exists, paths))  # the others are URIs, or will fail
    return paths + [member for path in paths if path.endswith(".toml") for member in _members(path)]


class Stamps:
    def __init__(self) -> None:
        self._stamps: list[tuple[str, _Stamp]] = []
        self._doubtful = False

    def hold(self) -> bool:
        for path, stamp in self._stamps:
            if _stamp(path) != stamp:
                return False
        return not self._doubtful

    @contextlib.contextmanager
    def watch(self, program: Program) -> Iterator[tuple[str, ...]]:
        """Surrounds the reading of a program, and gives flags that make clang list its headers."""
        start_ns = time.time_ns()
        paths = files_of(program)
        in_memory = [path for path, text in program.inputs if text is not None]
        compiles = any(not path.endswith((".ll", ".bc")) for path in paths + in_memory)
        with open(os.memfd_create("optfleet-headers"), "rb") as listing:
            where = f"/proc/{os.getpid()}/fd/{listing.fileno()}"
            yield ("-Xclang", "-header-include-file", "-Xclang", where) if compiles else ()
            headers = os.fsdecode(listing.read()).splitlines()
        manifests = [path for path in paths if path.endswith(".toml")]
        for folder in {"", *map(os.path.dirname, manifests)}:  # where clang may have run
            paths += filter(os.path.exists, (os.path.join(folder, name) for name in headers))
        self._stamps = [(path, _stamp(path)) for path in dict.fromkeys(paths)]
        recent = range(start_ns - _TICK_NS, time.time_ns() + _TICK_NS)
        self._doubtful = any(stamp and stamp[0] in recent for _, stamp in self._stamps)
