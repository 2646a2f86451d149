"""The messages from which scripts make a Benchmark. They are plain objects here."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any, Self


class File:
    """Bitcode: `contents`, or else a file:/// `uri`. `fetch` gives the contents at first use."""

    def __init__(
        self, *, contents: bytes = b"", uri: str = "", fetch: Callable[[], bytes] | None = None
    ) -> None:
        self.uri = uri
        self.fetch = fetch
        self._contents = contents

    @property
    def contents(self) -> bytes:
        """The bitcode, fetched if need be."""
        if self.fetch is not None and not self._contents:
            self._contents = self.fetch()
        return self._contents

    @contents.setter
    def contents(self, contents: bytes) -> None:
        self.fetch = None
        self._contents = contents


class _Message:
    """The methods of a protocol buffer by which scripts fill one in."""

    def MergeFrom(self, other: Self) -> None:
        for name, value in vars(copy.deepcopy(other)).items():
            own = getattr(self, name)
            if isinstance(own, _Message):
                own.MergeFrom(value)
            elif isinstance(own, list):
                own.extend(value)
            elif isinstance(own, dict):
                own.update(value)
            elif value:
                setattr(self, name, value)

    def CopyFrom(self, other: Self) -> None:
        vars(self).update(vars(copy.deepcopy(other)))


@dataclasses.dataclass(kw_only=True)
class Command(_Message):
    """A command, with its variables, its time limit and its files."""

    argument: list[str] = dataclasses.field(default_factory=list)
    env: dict[str, str] = dataclasses.field(default_factory=dict)
    timeout_seconds: int = 0
    infile: list[str] = dataclasses.field(default_factory=list)
    outfile: list[str] = dataclasses.field(default_factory=list)


class _Commands(list[Command]):
    def add(self, **fields: Any) -> Command:
        self.append(Command(**fields))
        return self[-1]


@dataclasses.dataclass(kw_only=True)
class BenchmarkDynamicConfig(_Message):
    """How to build and run a benchmark."""

    build_cmd: Command = dataclasses.field(default_factory=Command)
    run_cmd: Command = dataclasses.field(default_factory=Command)
    pre_run_cmd: list[Command] = dataclasses.field(default_factory=_Commands)
    post_run_cmd: list[Command] = dataclasses.field(default_factory=_Commands)


class Benchmark:
    """A URI, a program, and how to run it."""

    def __init__(
        self,
        *,
        uri: str = "",
        program: File | None = None,
        dynamic_config: BenchmarkDynamicConfig | None = None,
    ) -> None:
        self.dynamic_config = dynamic_config or BenchmarkDynamicConfig()
        self.uri = uri
        self.program = program or File()
