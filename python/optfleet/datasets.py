"""Lists of programs: published ones, generated ones and the user's own."""

import operator
import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

from optfleet import _checks, _core
from optfleet.errors import UsageError
from optfleet.program import Path

__all__ = [
    "Dataset",
    "Info",
    "available",
    "describe",
    "folder",
    "from_command",
    "install",
    "load",
    "remove",
]


@dataclass(frozen=True)
class Info:
    """What is known of a dataset, as `optfleet datasets describe --json` prints it.

    Attributes:
        name: What `load()` takes.
        kind: "bundled", "generator", "built", "published", "data", "folder" or "compile_commands".
        description: One line about its programs.
        license: That of its programs.
        count: How many programs it has, or 0 if that is not yet known.
        installed: Whether it is on this host.
        folder: Where its files are, if it has any here.
        borrowed: Whether that folder is CompilerGym's, which is only read.
        runnable: Whether its programs have manifests.
        deprecated: Whether a newer version replaces it.
    """

    name: str
    kind: str
    description: str
    license: str
    count: int
    installed: bool
    folder: str | None
    borrowed: bool
    runnable: bool
    deprecated: bool


class _Listing:
    """A dataset's programs, found once. It pickles as its name, and is found again."""

    def __init__(self, name: str, expected: int | None = None) -> None:
        self.core = _open(name)
        self.count = self.core.list()
        self.name = Info(*self.core.info()).name
        if expected not in (None, self.count):
            raise UsageError(
                f"{name} had {expected} programs when it was pickled and has {self.count} here; "
                "load it again, or pickle list(dataset)"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return _Listing, (self.name, self.count)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(Sequence[str]):
    """Paths or URIs, in a fixed order. Give one to `benchmarks=`.

    Slices, shuffles and splits are views: they take no memory, even of a generator's 2**32 seeds.
    """

    _base: "Dataset | _Listing"
    _positions: range
    _seed: int | None = None  # if set, the positions are in a shuffle of the base

    @property
    def name(self) -> str:
        """The dataset's name, or the absolute path of a user's own."""
        return self._base.name

    def __len__(self) -> int:
        return len(self._positions)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...
    def __getitem__(self, index: int | slice) -> "str | Dataset":
        if isinstance(index, slice):
            return replace(self, _positions=self._positions[index])
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"{self!r} has no index {index}")
        position = self._positions[index]
        if isinstance(self._base, _Listing):
            return self._base.core.program(position)
        if self._seed is not None:
            position = _core.dataset_shuffle(len(self._base), self._seed, position)
        return self._base[position]

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<Dataset {self.name}: {len(self)} programs>"

    def shuffled(self, seed: int = 0) -> "Dataset":
        """The same programs in an order that depends only on the seed and their number."""
        if not hasattr(seed, "__index__") or not 0 <= seed < 2**64:
            raise UsageError(f"a seed is an integer from 0 to 2**64 - 1, not {seed!r}")
        return Dataset(self, range(len(self)), operator.index(seed))

    def choose(self, count: int, seed: int = 0) -> "Dataset":
        """`count` different programs: those of `optfleet datasets programs --sample`."""
        if not hasattr(count, "__index__") or not 0 <= count <= len(self):
            raise UsageError(f"cannot choose {count!r} of {self!r}; give 0 to {len(self)}")
        return self.shuffled(seed)[:count]

    def split(self, test: float = 0.2, seed: int = 0) -> "tuple[Dataset, Dataset]":
        """Splits the programs at random, with none on both sides.

        Args:
            test: The share of test programs, or as an int their number.
            seed: Equal seeds give equal splits.

        Returns:
            The training programs and the test programs.
        """
        count = _checks.test_count(test, len(self), repr(self))
        shuffled = self.shuffled(seed)
        return shuffled[count:], shuffled[:count]


def _open(name: Path) -> "_core.Dataset":
    if not isinstance(name, str | os.PathLike):
        raise UsageError(f"a dataset is a name, a folder or a compile_commands.json, not {name!r}")
    return _core.Dataset(os.fsencode(name))


def load(name: Path) -> Dataset:
    """Opens a dataset. A published one is downloaded at its first use.

    Args:
        name: A name from `available()`, a folder, or a `compile_commands.json`.

    Raises:
        NotFoundError: There is no such dataset.
    """
    info = Info(*_open(name).info())
    own = info.kind in ("folder", "compile_commands")
    listing = _Listing(os.path.abspath(name) if own else info.name)  # which survives a chdir()
    return Dataset(listing, range(listing.count))


def available(*, deprecated: bool = False) -> list[Info]:
    """The datasets that have a name, installed or not."""
    infos = (Info(*_open(name).info()) for name in _core.DATASETS)
    return [info for info in infos if deprecated or info.installed or not info.deprecated]


def describe(name: Path) -> Info:
    """Describes a dataset without installing it. One that is here has its programs counted."""
    core = _open(name)
    if Info(*core.info()).installed:
        core.list()
    return Info(*core.info())


def install(
    name: str,
    source: Path | Iterable[Path] = (),
    *,
    mirror: str | None = None,
    quiet: bool = False,
) -> Info:
    """Downloads or builds a dataset, unless it is here already.

    Args:
        name: A name from `available()`.
        source: Archives, or folders that hold them. With any, nothing is downloaded.
        mirror: A URL under which the archives lie by name. Default: `$OPTFLEET_MIRROR`.
        quiet: Print no progress.
    """
    sources = [source] if isinstance(source, str | os.PathLike) else source
    _open(name).install(tuple(map(os.fsencode, sources)), mirror, quiet)
    return describe(name)


def remove(name: str) -> None:
    """Deletes what install() made."""
    _open(name).remove()


def folder(name: str) -> str:
    """Where an installed dataset is. For "inst2vec" it first checks the files' hashes."""
    return _core.dataset_folder(name)


def from_command(command: str | Iterable[Path]) -> str:
    """The URI of the program that a gcc or clang command compiles. The command is not run."""
    words = shlex.split(command) if isinstance(command, str) else command
    return _core.command_uri(tuple(map(os.fsencode, words)))
