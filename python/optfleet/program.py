"""Descriptions of programs. They hold no connection, so they pickle and any fleet takes them."""

import functools
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from optfleet.errors import UsageError

Path = str | os.PathLike[str]

_BITCODE_MARKS = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_FILE_NAME = re.compile(r"\S{1,4096}\.(c|cc|cpp|cxx|ll|bc)")
_SUFFIXES = {"c": ".c", "c++": ".cpp"}


def _is_file_name(content: Any) -> bool:
    """Tells ["main.c", "util.c"] from a (name, content) pair."""
    return isinstance(content, os.PathLike) or (
        isinstance(content, str) and _FILE_NAME.fullmatch(content) is not None
    )


def _read_input(given: Any) -> tuple[str, bytes | None]:
    path, content = given if isinstance(given, tuple | list) and len(given) == 2 else (given, None)
    if isinstance(given, tuple | list) and (path is given or _is_file_name(content)):
        raise UsageError(
            "to link several files use optfleet.Program(*paths), and to sample from them "
            f"benchmarks=; got {given!r:.100}"
        )
    if not isinstance(path, str | os.PathLike) or not isinstance(content, str | bytes | None):
        raise UsageError(
            "a program is a path, a URI or an optfleet.Program, and a Program's input is a path "
            f"or a (name, content) pair; not {given!r:.100}"
        )
    path = os.fsdecode(path)
    if "\n" in path or "\0" in path:
        raise UsageError(
            f"{path!r:.60} is no path; for text in memory use Program.from_ir or from_source"
        )
    return path, content.encode(errors="replace") if isinstance(content, str) else content


@dataclass(frozen=True, init=False, repr=False)
class Program:
    """Inputs that are compiled and linked into one module. Making one reads no file.

    Args:
        *inputs: Paths, URIs such as "builtin-v0/sort", or (file name, content) pairs.
        cflags: Flags for clang.
        name: What results and logs call the program. Default: the inputs' names, joined by "+".

    Example:
        ```python
        optfleet.Program("main.c", "util.c", cflags=["-Iinclude"], name="app")
        ```
    """

    inputs: tuple[tuple[str, bytes | None], ...]
    cflags: tuple[str, ...]
    name: str

    def __init__(
        self,
        *inputs: Path | tuple[str, str | bytes | None],
        cflags: Iterable[Path] = (),
        name: str | None = None,
    ) -> None:
        if isinstance(cflags, str):
            raise UsageError(f"cflags is a list of flags, such as {cflags.split()!r}")
        if not inputs:
            raise UsageError("a program needs at least one input")
        read = tuple(map(_read_input, inputs))
        object.__setattr__(self, "inputs", read)
        object.__setattr__(self, "cflags", tuple(map(os.fsdecode, cflags)))
        object.__setattr__(self, "name", name or "+".join(path for path, _ in read))

    @classmethod
    def from_ir(cls, ir: str | bytes, *, name: str | None = None) -> "Program":
        """A module in memory, as text or bitcode."""
        is_bitcode = isinstance(ir, bytes) and ir.startswith(_BITCODE_MARKS)
        return cls(("memory.bc" if is_bitcode else "memory.ll", ir), name=name)

    @classmethod
    def from_source(
        cls,
        text: str | bytes,
        language: str = "c",
        *,
        cflags: Iterable[str] = (),
        name: str | None = None,
    ) -> "Program":
        """Source text in memory, in "c" or "c++"."""
        if language not in _SUFFIXES:
            raise UsageError(f"language must be 'c' or 'c++', not {language!r}")
        return cls(("memory" + _SUFFIXES[language], text), cflags=cflags, name=name)

    def to_dict(self) -> dict[str, Any]:
        """Built-in types only, for a checkpoint."""
        return {"inputs": self.inputs, "cflags": self.cflags, "name": self.name}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Program":
        """Undoes `to_dict()`."""
        return cls(*saved["inputs"], cflags=saved["cflags"], name=saved["name"])

    def __repr__(self) -> str:
        return f"<Program {self.name}>"


Benchmark = Path | Program


# A vector environment names the same programs at every reset.
_named = functools.lru_cache(4096)(Program)


def as_program(benchmark: Benchmark) -> Program:
    """Returns a path or URI as a Program, and a Program as it is."""
    if isinstance(benchmark, str):
        return _named(benchmark)
    return benchmark if isinstance(benchmark, Program) else Program(benchmark)
