"""An episode as a benchmark, a command line and a reward, and CSV files of such states."""

import csv
import io
import sys
from collections.abc import Iterable, Iterator
from typing import IO, Any, Self

from optfleet.compat._record import Record
from optfleet.compat.util.download import download

_COLUMNS = ["benchmark", "reward", "walltime", "commandline"]
_REWARD_TOLERANCE = 1e-5
_LONGEST_FIELD = 1 << 26  # csv's own limit is passed by an episode of 10,000 actions


class CompilerEnvState(Record):
    """An episode as its benchmark, its actions as a command line, its time and its reward."""

    benchmark: str
    commandline: str
    walltime: float
    reward: float | None = None

    def _check(self) -> None:
        self.benchmark = str(self.benchmark)
        self.walltime = float(self.walltime)
        self.reward = None if self.reward is None else float(self.reward)
        if not self.walltime >= 0:
            raise ValueError(f"Walltime cannot be negative: {self.walltime}")

    @property
    def has_reward(self) -> bool:
        """Whether `reward` is set."""
        return self.reward is not None

    def __eq__(self, other: object) -> bool:
        """Wall times are ignored, and so are rewards unless both have one."""
        if not isinstance(other, CompilerEnvState):
            return False
        if (self.benchmark, self.commandline) != (other.benchmark, other.commandline):
            return False
        if self.reward is None or other.reward is None:
            return True
        return abs(self.reward - other.reward) < _REWARD_TOLERANCE


class _OwnsFile:
    f: IO[str]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.f.close()


class CompilerEnvStateWriter(_OwnsFile):
    """Writes a row for each state, after a header if `header`."""

    def __init__(self, f: IO[str], header: bool = True) -> None:
        self.f = f
        self.header = header
        self.writer = csv.writer(f, lineterminator="\n")

    def write_state(self, state: CompilerEnvState, flush: bool = False) -> None:
        """Writes one row."""
        if self.header:
            self.writer.writerow(_COLUMNS)
            self.header = False
        self.writer.writerow([getattr(state, column) for column in _COLUMNS])
        if flush:
            self.f.flush()


class CompilerEnvStateReader(_OwnsFile):
    """Iterates over the states in a file. A header is optional, and may reorder the columns."""

    def __init__(self, f: IO[str]) -> None:
        self.f = f
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_FIELD))
        self.reader = csv.reader(line.removeprefix("\ufeff") for line in f)
        self._columns: list[str] | None = None

    def __iter__(self) -> Iterator[CompilerEnvState]:
        for row in filter(any, self.reader):
            if len(row) != len(_COLUMNS):
                where = f"line {self.reader.line_num}" if self._columns else "the first row"
                raise ValueError(f"Expected 4 columns in {where} of CSV: {row!r:.200}")
            if self._columns is None:
                names = [name.strip().lower() for name in row]
                self._columns = names if set(names) == set(_COLUMNS) else _COLUMNS
                if self._columns is names:
                    continue
            fields: dict[str, Any] = dict(zip(self._columns, row, strict=True))
            fields.update(reward=fields["reward"] or None, walltime=fields["walltime"] or 0)
            yield CompilerEnvState(**fields)

    @staticmethod
    def read_paths(paths: Iterable[Any]) -> Iterator[CompilerEnvState]:
        """Reads files, "-" for standard input, and http(s) URLs that end in .csv."""
        for path in map(str, paths):
            if path == "-":
                yield from CompilerEnvStateReader(sys.stdin)
            elif path.startswith(("http://", "https://")) and path.endswith(".csv"):
                yield from CompilerEnvStateReader(io.StringIO(download(path).decode(), newline=""))
            else:
                with open(path, encoding="utf-8", newline="") as file:
                    yield from CompilerEnvStateReader(file)
