"""The steps of some episodes, and the path of actions from a program's start to each."""

from collections.abc import Iterable
from typing import NamedTuple

from optfleet.errors import ObservationError
from optfleet.log._catalog import Catalog
from optfleet.log._file import File


class Step(NamedTuple):
    state: bytes
    action: int  # a key of Catalog.actions
    next_state: bytes
    cursor: int = 0  # 0 for an action that was not logged as a step
    step: int = 0
    instructions: int = 0
    reward: float | None = None
    terminated: int = 0
    truncated: int = 0
    outcome: int = 0
    vector: int | None = None
    next_vector: int | None = None


_STEPS = """
    SELECT state, action, next_state, id, step, instructions, reward, terminated, truncated,
        outcome, vector, next_vector
    FROM Steps WHERE id IN (SELECT value FROM json_each(?))"""

_PREFIXES = """
    SELECT episode, action, next_state FROM Prefixes
    WHERE episode IN (SELECT value FROM json_each(?)) ORDER BY episode, position"""


class ActionPaths:
    def __init__(self, file: File, catalog: Catalog, keys: list[int]) -> None:
        self._file = file
        self._catalog = catalog
        self._keys = keys
        self.own: dict[int, list[Step]] = {}
        self._prefixes: dict[int, list[tuple[int, bytes]]] = {}
        self._before: dict[int, list[Step] | None] = {}
        self._read_steps(keys)

    def _read_steps(self, keys: Iterable[int]) -> None:
        cursors = {key: self._catalog.cursors(key) for key in keys if key not in self.own}
        rows = self._file.find(_STEPS, (one for some in cursors.values() for one in some))
        found = {row[3]: Step._make(row) for row in rows}
        self.own.update({key: [found[one] for one in some] for key, some in cursors.items()})

    def _read_ancestors(self) -> None:
        """Only on demand: most rows need none, and a search's episodes have many."""
        for key in self._keys:
            while key and key not in self._prefixes:
                self._prefixes[key] = []
                key = self._catalog.places[key].parent
        self._read_steps(self._prefixes)
        for key, action, state in self._file.find(_PREFIXES, self._prefixes):
            self._prefixes[key].append((action, state))

    def _lineage(self, key: int) -> list[int]:
        """Oldest first. An intact episode's has no cycle."""
        keys = [key]
        while parent := self._catalog.places[keys[-1]].parent:
            keys.append(parent)
        return keys[::-1]

    def _trace(self, key: int) -> list[Step] | None:
        catalog = self._catalog
        if not catalog.infos[key].intact:
            return None
        if not self._prefixes:
            self._read_ancestors()
        start = catalog.programs[catalog.places[key].program].state
        path: list[Step] = []
        for member in self._lineage(key):
            place = catalog.places[member]
            path += [
                step for step in self.own.get(place.parent, ()) if step.step < place.parent_steps
            ]
            for action, state in self._prefixes[member]:
                path.append(Step(path[-1].next_state if path else start, action, state))
            # A client leaves out a prefix that is too long for a message.
            if (path[-1].next_state if path else start) != self.own[member][0].state:
                return None
        return path

    def known_before(self, key: int) -> list[Step] | None:
        """Everything that led to the episode's first row, or None if the log lacks some."""
        if key not in self._before:
            self._before[key] = self._trace(key)
        return self._before[key]

    def before(self, key: int) -> list[Step]:
        path = self.known_before(key)
        if path is None:
            name = self._catalog.infos[key].episode_id
            raise ObservationError(
                f"this log lacks some of the steps that led to episode {name}; merge it with the "
                "log that has them, or select(where=lambda episode: episode.intact)"
            )
        return path

    def inherited(self, key: int) -> list[Step]:
        """The ancestors' rows that lead, without a gap, to the episode's first."""
        path = self.before(key)
        first = len(path)
        while first and path[first - 1].cursor:
            first -= 1
        return path[first:]

    def failures(self, key: int) -> list[tuple[bytes, int]]:
        """The (state, action index) of failed steps that a checkpoint did not replay."""
        return self._catalog.failures.get(self._lineage(key)[0], [])
