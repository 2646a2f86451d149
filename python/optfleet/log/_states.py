"""What is known of each state in some episodes: from the log where it can, or else by replay."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from optfleet import _core, _log_values
from optfleet.fleet import Fleet
from optfleet.log._action_paths import ActionPaths, Step
from optfleet.log._catalog import Catalog, Environment
from optfleet.log._file import File
from optfleet.log._replay import Route, Waypoint, replay
from optfleet.program import Program

_VECTORS = """
    SELECT v.id, s.name, v.data FROM Vectors v CROSS JOIN Spaces s ON s.id = v.space
    WHERE v.id IN (SELECT value FROM json_each(?))"""

_SOURCES = """
    SELECT s.name, f.data FROM Sources s CROSS JOIN Files f ON f.id = s.file
    WHERE s.program = ? ORDER BY s.position"""

_VALUES = """
    SELECT s.id, n.value FROM Steps s
    CROSS JOIN Notes n ON n.episode = s.episode AND n.step = s.step AND n.name = ?2
    WHERE s.id IN (SELECT value FROM json_each(?1))"""


def _read_vector(data: bytes) -> Any:
    return np.frombuffer(data, f"<i{data[0]}", offset=1).astype(np.int64)


# From what the log stores to what the binding gives, by optfleet_kind_t. Other kinds are replayed.
_DECODERS: dict[int, Callable[[Any], Any]] = {
    1: lambda value: value if isinstance(value, int) else int(_read_vector(value)[0]),
    2: lambda value: zlib.decompress(value).decode(errors="replace"),
    3: zlib.decompress,
    4: _read_vector,
}
# A log stores a view's source, and so does the binding give it.
_SOURCES_OF_VIEWS = {name: source for name, _, _, source, _ in _core.SPACES}
_BASELINES = {name for name, *_, is_baseline in _core.SPACES if is_baseline}
_KINDS = {row[0]: row[1] for row in _core.SPACES}


def _decoder(space: str) -> Callable[[Any], Any] | None:
    return _DECODERS.get(_KINDS.get(space.partition("?")[0], 0))


def source_of(space: str) -> str:
    return _SOURCES_OF_VIEWS.get(space, space)


def read_values(file: File, name: str, steps: list[Step]) -> list[Any]:
    """What was attached to each step under that name, or None."""
    found = dict(file.find(_VALUES, {step.cursor for step in steps}, name))
    return [found.get(step.cursor) for step in steps]


class States:
    """Numbers the distinct states. Programs count, as a baseline is not a fact about a state."""

    def __init__(
        self, file: File, catalog: Catalog, paths: ActionPaths, episodes: dict[int, list[Step]]
    ) -> None:
        self._file = file
        self._catalog = catalog
        self._paths = paths
        self._episodes = episodes
        self.steps = [step for steps in episodes.values() for step in steps]
        self._numbers: dict[tuple[int, bytes], int] = {}
        number = self._numbers.setdefault
        self.before: list[int] = []
        self.after: list[int] = []
        for key, steps in episodes.items():
            program = catalog.places[key].program
            for step in steps:
                self.before.append(number((program, step.state), len(self._numbers)))
                self.after.append(number((program, step.next_state), len(self._numbers)))
        self.ids = [state for _, state in self._numbers]
        self.state_values: list[dict[str, Any]] = [{} for _ in self.ids]  # by space

    def load(self, names: list[str], fleet: Callable[[str], Fleet]) -> None:
        """Fills `state_values` for each of `names`, which are spaces or _log_values.MASK."""
        names = list(dict.fromkeys(map(source_of, names)))
        self._read_vectors(names)
        for name in names:
            if name == _log_values.MASK:
                self._read_masks()
            else:
                self._read_recorded(name)
        missing = {
            number: lacking
            for number, state_values in enumerate(self.state_values)
            if (lacking := [name for name in names if name not in state_values])
        }
        if missing:
            self._replay(fleet(next(iter(missing.values()))[0]), missing)

    def _read_vectors(self, names: list[str]) -> None:
        vectors = {}
        for step, before, after in zip(self.steps, self.before, self.after, strict=True):
            if step.vector:
                vectors[before] = step.vector
            if step.next_vector:
                vectors[after] = step.next_vector
        decoders = {name: decode for name in names if (decode := _decoder(name))}
        rows = self._file.find(_VECTORS, set(vectors.values())) if decoders else []
        found = {key: (name, data) for key, name, data in rows}
        for number, key in vectors.items():
            name, data = found.get(key, ("", b""))
            if name in decoders:
                self.state_values[number][name] = decoders[name](data)

    def _read_masks(self) -> None:
        for name, numbers in ((_log_values.MASK, self.before), (_log_values.NEXT_MASK, self.after)):
            for number, text in zip(
                numbers, read_values(self._file, name, self.steps), strict=True
            ):
                if text is not None:
                    self.state_values[number][_log_values.MASK] = bytes.fromhex(text)

    def _read_recorded(self, name: str) -> None:
        decode = _decoder(name)
        space = self._file.query("SELECT id FROM Spaces WHERE name = ?", name)
        if decode is None or not space:
            return
        sql = "SELECT value FROM Recorded WHERE state = ? AND space = ? AND value IS NOT NULL"
        states = self.ids
        if name.partition("?")[0] in _BASELINES:  # stored under the starting state
            states = [self._catalog.programs[program].state for program, _ in self._numbers]
        for state, state_values in zip(states, self.state_values, strict=True):
            if name not in state_values:
                for (value,) in self._file.query(sql, state, *space[0]):
                    state_values[name] = decode(value)

    def _replay(self, fleet: Fleet, missing: dict[int, list[str]]) -> None:
        catalog = self._catalog
        programs: dict[int, Program] = {}
        routes: dict[Environment, list[Route]] = {}
        for key in self._episodes:
            program = catalog.places[key].program
            if waypoints := self._plan(key, missing):
                if program not in programs:
                    uri = catalog.programs[program].uri
                    programs[program] = Program(
                        *self._file.query(_SOURCES, program) or [uri], name=uri
                    )
                route = Route(programs[program], waypoints)
                routes.setdefault(catalog.infos[key].environment, []).append(route)
        for environment, some in routes.items():
            replay(fleet, environment, some)

    def _plan(self, key: int, missing: dict[int, list[str]]) -> list[Waypoint]:
        """Takes what this episode passes out of `missing`. Steps without effect are left out."""
        program = self._catalog.places[key].program
        reached = [(program, step.state) for step in self._episodes[key]]
        reached.append((program, self._episodes[key][-1].next_state))
        if not any(self._numbers[one] in missing for one in reached):
            return []
        start = self._catalog.programs[program].state
        path = self._paths.before(key) + self._paths.own[key]
        waypoints, pipelines = [], []
        for step in (Step(start, 0, start), *path):
            if step.state != step.next_state:
                pipelines.append(self._catalog.actions[step.action].pipeline)
            number = self._numbers.get((program, step.next_state), -1)
            if number in missing:
                waypoints.append(
                    Waypoint(
                        pipelines, step.next_state, missing.pop(number), self.state_values[number]
                    )
                )
                pipelines = []
        return waypoints
