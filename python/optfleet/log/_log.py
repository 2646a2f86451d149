"""Choosing episodes of a log, and reading them a bounded number of rows at a time.

A Log is a snapshot: its Catalog fixes the episodes and rows at one cursor, and selections share it.
It holds no connection between calls.
"""

import copy
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from optfleet import _checks, spaces
from optfleet.errors import ObservationError, UsageError
from optfleet.fleet import Fleet, default_fleet
from optfleet.log._assemble import ReadOptions, RowBuilder
from optfleet.log._catalog import Catalog, Environment, EpisodeInfo
from optfleet.log._file import reading
from optfleet.log._rows import Episode, Rows, join
from optfleet.program import Benchmark, Path, Program, as_program

Names = str | Iterable[str]
Programs = Benchmark | Iterable[Benchmark]

_CHUNK_ROWS = 8192
_HEAVY_CHUNK_ROWS = 256  # with IR or graphs


def _names(what: str, given: Names) -> tuple[str, ...]:
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise UsageError(f"{what} is a name or a list of names, not {given!r:.100}")
    return names


def _wanted(observe: Names, values: Names, inherited: bool) -> ReadOptions:
    wanted = ReadOptions(_names("observe", observe), _names("values", values), inherited)
    for name in wanted.observe:
        spaces.describe(name)
    return wanted


def _has_tag(info: EpisodeInfo, name: str, wanted: Any) -> bool:
    found = info.tags.get(name)
    choices = wanted if isinstance(wanted, list | tuple | set | frozenset | range) else (wanted,)
    if isinstance(found, np.ndarray):
        return any(np.array_equal(found, choice) for choice in choices)
    return any(not isinstance(choice, np.ndarray) and found == choice for choice in choices)


def _describe(options: Environment) -> str:
    histogram = " and a histogram" if options.action_histogram else ""
    return (
        f"{options.observation_space}{histogram}, {len(options.action_names)} actions, "
        f"mask {options.action_mask}"
    )


class Log:
    """The transitions that a log held when it was opened. The file is only read, and may be live.

    `tags`, `programs` and `where` are as for `select()`. `len()` is the number of transitions.

    Args:
        path: A file that a fleet's logger wrote.
        cursor: Stop at this row, and not at the end.
        fleet: Where to replay for what the log did not record. Default: the process's fleet.
        replay: If false, the need for a replay raises `ObservationError`.

    Raises:
        NotFoundError: There is no such file.
        UsageError: It is not a log, or has a newer schema.
    """

    def __init__(
        self,
        path: Path,
        *,
        tags: Mapping[str, Any] | None = None,
        programs: Programs | None = None,
        where: Callable[[EpisodeInfo], object] | None = None,
        cursor: int | None = None,
        fleet: Fleet | None = None,
        replay: bool = True,
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"a log is named by a path, not {path!r:.100}")
        self.path = os.path.abspath(os.fsdecode(path))
        cursor = None if cursor is None else _checks.whole("cursor", cursor, least=0)
        self._fleet = fleet
        self._replay = replay
        with reading(self.path) as file:
            self._catalog = catalog = Catalog(file, cursor)
        self._keys = [key for key, info in catalog.infos.items() if info.length]
        self._keys = self.select(tags=tags, programs=programs, where=where)._keys

    def select(
        self,
        *,
        tags: Mapping[str, Any] | None = None,
        programs: Programs | None = None,
        where: Callable[[EpisodeInfo], object] | None = None,
    ) -> "Log":
        """Returns a log of the episodes that meet every condition.

        Args:
            tags: The value that each tag must have. A list allows several, and None asks for no
                such tag.
            programs: One program or several, matched by name.
            where: A test of an episode's `EpisodeInfo`.
        """
        if not isinstance(tags, Mapping | None) or not (where is None or callable(where)):
            raise UsageError("tags is a dict such as {'run': 7}, and where is a function")
        keys, infos = self._keys, self._catalog.infos
        if programs is not None:
            several = isinstance(programs, Iterable) and not isinstance(programs, str | Program)
            given: Any = programs if several else [programs]
            names = {as_program(program).name for program in given}
            keys = [key for key in keys if infos[key].benchmark in names]
        for name, wanted in (tags or {}).items():
            keys = [key for key in keys if _has_tag(infos[key], name, wanted)]
        chosen = copy.copy(self)
        chosen._keys = [key for key in keys if where is None or where(infos[key])]
        return chosen

    def __len__(self) -> int:
        return sum(info.length for info in self.infos)

    def __repr__(self) -> str:
        return f"<Log {self.path}: {len(self)} transitions in {len(self._keys)} episodes>"

    @property
    def cursor(self) -> int:
        """That of the last row in view. Log(path, cursor=...) gives the same rows again."""
        return self._catalog.cursor

    @property
    def infos(self) -> list[EpisodeInfo]:
        """One for each episode that has a row, in the order in which they reached the log."""
        return [self._catalog.infos[key] for key in self._keys]

    @property
    def programs(self) -> list[str]:
        """The names of the episodes' programs, sorted."""
        return sorted({info.benchmark for info in self.infos})

    @property
    def environment(self) -> Environment:
        """The first episode's. Raises unless all have the same observations, actions and masks."""
        if not self._keys:
            raise UsageError(
                f"no transition of {self.path} is selected; check the filters, and flush the fleet"
            )
        first, *others = {id(info.environment): info.environment for info in self.infos}.values()
        for other in others:
            if other.layout != first.layout:
                raise UsageError(
                    f"{self.path} mixes environments ({_describe(first)}; {_describe(other)}); "
                    "select() those of one, or read episodes()"
                )
        return first

    def arrays(self, *, observe: Names = (), values: Names = (), inherited: bool = False) -> Rows:
        """Reads every row, episode by episode.

        Args:
            observe: Further spaces, for `Rows.observed` and `Rows.next_observed`.
            values: Names that `attach()` stored, for `Rows.values`.
            inherited: Put before a fork's rows those of its ancestors that led to it.

        Raises:
            UsageError: No episode is selected, or they differ in observations, actions or masks.
        """
        return join(list(self._read_alike(self._keys, _wanted(observe, values, inherited))))

    def batches(
        self,
        size: int = 256,
        *,
        shuffle: bool = False,
        seed: int | np.random.Generator | None = None,
        window: int = 65536,
        drop_last: bool = False,
        observe: Names = (),
        values: Names = (),
        inherited: bool = False,
    ) -> Iterator[Rows]:
        """Yields each row of `arrays()` once, in bounded memory. It takes the same keywords too.

        Args:
            size: Rows in a batch.
            shuffle: Take episodes in a random order, and mix their rows.
            seed: Of the shuffle.
            window: About how many rows are mixed at a time.
            drop_last: Leave out a last batch that is short.
        """
        size, window = _checks.whole("size", size), _checks.whole("window", window)
        rng = np.random.default_rng(seed) if shuffle else None
        keys = self._keys if rng is None else rng.permutation(self._keys).tolist()
        wanted = _wanted(observe, values, inherited)
        parts = self._read_alike(keys, wanted, window if shuffle else _CHUNK_ROWS)
        batches = _cut(parts, size, max(size, window if shuffle else 0), rng)
        return (batch for batch in batches if len(batch) == size or not drop_last)

    def episodes(
        self, *, observe: Names = (), values: Names = (), inherited: bool = False
    ) -> Iterator[Episode]:
        """Yields whole episodes, in the order of `infos`, with the keywords of `arrays()`.

        They may be of different environments.
        """
        wanted = _wanted(observe, values, inherited)
        return itertools.chain.from_iterable(
            self._read_episodes(keys, wanted) for keys in self._chunks(self._keys, wanted)
        )

    def _chunks(
        self, keys: list[int], wanted: ReadOptions, most: int = _CHUNK_ROWS
    ) -> Iterator[list[int]]:
        names = {info.environment.observation_space for info in self.infos}.union(wanted.observe)
        heavy = any(spaces.describe(name)[0].shape is None for name in names)
        most = min(most, _HEAVY_CHUNK_ROWS if heavy else _CHUNK_ROWS)
        chunk, rows = [], 0
        for key in keys:
            info = self._catalog.infos[key]
            chunk.append(key)
            rows += info.length + (info.first_step if wanted.inherited else 0)
            if rows >= most:
                yield chunk
                chunk, rows = [], 0
        if chunk:
            yield chunk

    def _read_alike(
        self, keys: list[int], wanted: ReadOptions, most: int = _CHUNK_ROWS
    ) -> Iterator[Rows]:
        _ = self.environment
        return (self._read(chunk, wanted) for chunk in self._chunks(keys, wanted, most))

    def _read(self, keys: list[int], wanted: ReadOptions) -> Rows:
        with reading(self.path) as file:
            self._catalog.check_same(file, self.path)
            return RowBuilder(file, self._catalog, keys, wanted).rows(self._fleet_for)

    def _read_episodes(self, keys: list[int], wanted: ReadOptions) -> list[Episode]:
        catalog = self._catalog
        alike: dict[Any, list[int]] = {}
        for key in keys:
            alike.setdefault(catalog.infos[key].environment.layout, []).append(key)
        found: dict[int, Episode] = {}
        with reading(self.path) as file:
            catalog.check_same(file, self.path)
            for some in alike.values():
                found |= RowBuilder(file, catalog, some, wanted).split(self._fleet_for)
        return [found[key] for key in keys]

    def _fleet_for(self, missing: str) -> Fleet:
        if not self._replay:
            raise ObservationError(
                f"{self.path} lacks {missing} for some states; open it with replay=True"
            )
        return self._fleet or default_fleet()


def _cut(
    parts: Iterator[Rows], size: int, window: int, rng: np.random.Generator | None
) -> Iterator[Rows]:
    held: list[Rows] = []
    for part in itertools.chain(parts, [None]):
        if part is not None:
            held.append(part)
        if held and (part is None or sum(map(len, held)) >= window):
            rows = join(held)
            order = np.arange(len(rows)) if rng is None else rng.permutation(len(rows))
            end = len(rows) if part is None else len(rows) // size * size
            held = [rows[order[end:]]] if end < len(rows) else []
            for at in range(0, end, size):
                yield rows[order[at : at + size]]
