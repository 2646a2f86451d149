"""A program with a URI."""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import optfleet
from optfleet import _files
from optfleet.compat.datasets.uri import BenchmarkUri
from optfleet.compat.errors import BenchmarkInitError, ValidationError
from optfleet.compat.service import proto as messages
from optfleet.errors import PROGRAM_FAULTS

ValidationCallback = Callable[[Any], Iterable[ValidationError] | None]


class BenchmarkSource(NamedTuple):
    """A source file of a benchmark."""

    filename: str
    contents: bytes

    def __repr__(self) -> str:
        return str(self.filename)


@dataclasses.dataclass
class _Linked:
    """Gives a program as one module of bitcode, which only a worker can make."""

    program: optfleet.Program

    def __call__(self) -> bytes:
        env = optfleet.make(benchmark=self.program)
        try:
            env.reset()
        except PROGRAM_FAULTS as failure:
            raise BenchmarkInitError(str(failure)) from failure
        return bytes(env.observation["Bitcode"])


def uri_path(uri: str) -> str:
    """The path in the URI of a file. Any other URI stays as it is."""
    return uri.removeprefix("file://").removeprefix("benchmark://file-v0")


@functools.total_ordering
class Benchmark:
    """A program with a URI, as which it compares and hashes."""

    def __init__(
        self,
        proto: messages.Benchmark,
        validation_callbacks: Iterable[ValidationCallback] | None = None,
        sources: Iterable[BenchmarkSource] | None = None,
    ) -> None:
        self._proto = proto
        self._validation_callbacks = list(validation_callbacks or ())
        self._sources = list(sources or ())
        self._read_from: list[str] = []

    @classmethod
    def from_file(cls, uri: str | BenchmarkUri, path: str | os.PathLike[str]) -> Self:
        """Reads a file of bitcode or IR now."""
        if not os.path.isfile(path):
            raise FileNotFoundError(path)
        benchmark = cls.from_file_contents(uri, Path(path).read_bytes())
        benchmark._read_from = [os.path.abspath(path)]
        return benchmark

    @classmethod
    def from_file_contents(cls, uri: str | BenchmarkUri, data: bytes) -> Self:
        """Takes bitcode or IR."""
        return cls(messages.Benchmark(uri=str(uri), program=messages.File(contents=data)))

    @classmethod
    def from_program(cls, uri: str | BenchmarkUri, program: optfleet.Program) -> Self:
        """Takes anything that optfleet can load."""
        return cls(messages.Benchmark(uri=str(uri), program=messages.File(fetch=_Linked(program))))

    @property
    def uri(self) -> BenchmarkUri:
        """Its name."""
        return BenchmarkUri.from_string(self._proto.uri)

    @property
    def proto(self) -> messages.Benchmark:
        """The message that holds its program and how to run it."""
        return self._proto

    @property
    def program(self) -> optfleet.Program:
        """What the fleet is asked to load."""
        file, name = self._proto.program, self._proto.uri
        if self._proto.dynamic_config.build_cmd.argument:
            from optfleet.compat.envs.llvm._running import with_manifest  # which imports this

            bitcode = file.contents or _Linked(optfleet.Program(file.uri))()
            return with_manifest(bytes(bitcode), self._proto.dynamic_config, name)
        if isinstance(file.fetch, _Linked):
            linked = file.fetch.program  # a log calls it by its name
            if linked.name == name:
                return linked
            return optfleet.Program(*linked.inputs, cflags=linked.cflags, name=name)
        if file.contents:
            return optfleet.Program.from_ir(bytes(file.contents), name=name)
        if file.uri:
            return optfleet.Program(file.uri, name=name)
        raise ValueError(f'Failed to parse LLVM bitcode: "{name}" is empty')

    def _input_files(self, fleet: optfleet.Fleet) -> list[str]:
        """What no output may replace."""
        file = self._proto.program
        fetch = file.fetch
        linked = fleet._program_cache.files_of(fetch.program) if isinstance(fetch, _Linked) else []
        return [*self._read_from, *linked, uri_path(self._proto.uri), uri_path(file.uri)]

    @property
    def sources(self) -> Iterable[BenchmarkSource]:
        """The source files that were added."""
        return iter(self._sources)

    def add_source(self, source: BenchmarkSource) -> None:
        """Adds a file to `sources`."""
        self._sources.append(source)

    def write_sources_to_directory(self, directory: str | os.PathLike[str]) -> int:
        """Writes `sources`, and returns the number of files."""
        sources = dict(self.sources)
        Path(directory).mkdir(parents=True, exist_ok=True)
        for filename, contents in sources.items():
            path = Path(directory, filename)
            path.parent.mkdir(parents=True, exist_ok=True)
            _files.write(path, contents)
        return len(sources)

    def validation_callbacks(self) -> list[ValidationCallback]:
        """The checks that `validate()` makes."""
        return self._validation_callbacks

    def add_validation_callback(self, validation_callback: ValidationCallback) -> None:
        """Adds a check: a function from an environment to its errors."""
        self._validation_callbacks.append(validation_callback)

    def is_validatable(self) -> bool:
        """Whether it has any check."""
        return bool(self.validation_callbacks())

    def ivalidate(self, env: Any) -> Iterator[ValidationError]:
        """Yields the errors that its checks find in the environment's state."""
        for callback in self.validation_callbacks():
            yield from callback(env) or ()

    def validate(self, env: Any) -> list[ValidationError]:
        """The errors of `ivalidate()`, as a list."""
        return list(self.ivalidate(env))

    def __repr__(self) -> str:
        return str(self.uri)

    def __eq__(self, other: object) -> bool:
        return str(self) == str(other)

    def __lt__(self, other: object) -> bool:
        return str(self) < str(other)

    def __hash__(self) -> int:
        return hash(str(self))
