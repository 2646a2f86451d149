"""What a log holds up to one cursor: its episodes, and where their rows are."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optfleet import _log_values
from optfleet.errors import UsageError
from optfleet.log._file import File


@dataclass(frozen=True)
class Environment:
    """The options that an episode was played with. The rest have their names in `Options`.

    Attributes:
        env_id: None unless Python made the environment.
        action_names: The flag or pipeline of each action, by index.
        pipelines: What each of those ran.
    """

    env_id: str | None
    observation_space: str | None
    action_names: tuple[str, ...] = field(repr=False)
    pipelines: tuple[str, ...] = field(repr=False)
    terminal_action: bool
    action_histogram: bool
    action_mask: str | None
    max_episode_steps: int | None
    step_timeout: float | None
    memory_mb: int | None

    @property
    def layout(self) -> tuple[Any, ...]:
        """Rows can share arrays if this is equal."""
        return self.observation_space, self.action_names, self.action_histogram, self.action_mask


@dataclass(slots=True, eq=False)
class EpisodeInfo:
    """What is known of an episode without reading its rows.

    Attributes:
        episode_id: Unique across fleets.
        benchmark: The program's name.
        environment: The options that it was played with.
        reward_space: The name of its reward, if it had one.
        parent_episode_id: The episode that it was forked from, if any.
        first_step: How many steps came before its first row, in a parent or before a checkpoint.
        time: When it began, in seconds since 1970.
        tags: What `tags=` and `tag()` gave it.
        length: The number of its own rows.
        intact: Whether this file has all of its steps so far, and its ancestors'.
    """

    episode_id: str
    benchmark: str
    environment: Environment = field(repr=False)
    reward_space: str | None
    parent_episode_id: str | None
    first_step: int
    time: float
    tags: Mapping[str, Any]
    length: int = 0
    intact: bool = False


class Place(NamedTuple):
    """An episode's links to other tables."""

    program: int
    parent: int  # 0 if it has none, or this file lacks it
    parent_steps: int


class Start(NamedTuple):
    uri: str
    state: bytes


class Action(NamedTuple):
    name: str
    pipeline: str
    position: int  # in the action space, or -1


def read_datum(value: Any) -> Any:
    """A tag or a step's value."""
    return np.frombuffer(value, "<f8").copy() if isinstance(value, bytes) else value


def _read_description(text: str | None) -> dict[str, Any]:
    """A C client may describe its environment with any text."""
    try:
        description = json.loads(text or "")
    except (ValueError, RecursionError):
        return {}
    return description if isinstance(description, dict) and "env_id" in description else {}


def _read_environment(text: str) -> Environment:
    settings = json.loads(text)
    description = _read_description(settings.get("description"))
    return Environment(
        env_id=description.get("env_id"),
        observation_space=settings.get("observation_space"),
        action_names=tuple(settings.get("actions", ())),
        pipelines=tuple(settings.get("pipelines", ())),
        terminal_action=settings.get("terminal_action", False),
        action_histogram=description.get("action_histogram", False),
        action_mask=description.get("action_mask"),
        max_episode_steps=settings.get("max_episode_steps") or None,
        step_timeout=settings.get("step_timeout_ms", 0) / 1000 or None,
        memory_mb=settings.get("memory_mb") or None,
    )


def _read_table(file: File, table: str, columns: str) -> dict[int, Any]:
    sql = f"SELECT id, {columns} FROM {table} WHERE id BETWEEN ? AND ?"
    return {row[0]: row[1:] for page in file.scan(sql, file.last_id(table)) for row in page}


class Catalog:
    """Tables only grow, and a row is committed with or after what it refers to.

    So reading the last ids first, and each table before those that it refers to, gives a consistent
    picture without holding a transaction. Keys are the ids of the table Episodes.
    """

    def __init__(self, file: File, cursor: int | None) -> None:
        last = file.last_id("Steps")
        if cursor is not None and cursor > last:
            raise UsageError(f"the log ends at cursor {last}, before {cursor}; name the right one")
        self.cursor = last if cursor is None else cursor
        self._mark = self._read_mark(file)
        last_episode = file.last_id("Episodes")
        self.programs = {
            key: Start(*row) for key, row in _read_table(file, "Programs", "uri, state").items()
        }
        actions = _read_table(file, "Actions", "name, pipeline, number - 1")
        self.actions = {key: Action(*row) for key, row in actions.items()}
        self.infos: dict[int, EpisodeInfo] = {}
        self.places: dict[int, Place] = {}
        self.failures: dict[int, list[tuple[bytes, int]]] = {}  # before a checkpoint
        self._read_episodes(file, last_episode)
        self._read_tags(file, last_episode)
        self._read_steps(file, last_episode)

    def cursors(self, key: int) -> list[int]:
        """Those of an episode's own rows, in order."""
        found: list[int] = self._cursors[self._bounds[key] : self._bounds[key + 1]].tolist()
        return found

    def check_same(self, file: File, path: str) -> None:
        if self._read_mark(file) != self._mark:
            raise UsageError(f"{path} is no longer the log that was opened; open it again")

    def _read_mark(self, file: File) -> list[Any]:
        return file.query(
            "SELECT episode_id, step, next_state_id FROM Transitions WHERE cursor = ?", self.cursor
        )

    def _read_episodes(self, file: File, last: int) -> None:
        settings = _read_table(file, "Environments", "settings")
        environments = {key: _read_environment(text) for key, (text,) in settings.items()}
        unknown = _read_environment("{}")
        sql = """
            SELECT e.id, c.name || '-' || e.number, e.program, e.environment, e.reward_space,
                c.name || '-' || e.parent_number, e.first_step, e.time, p.id, e.parent_steps
            FROM Episodes e CROSS JOIN Clients c ON c.id = e.client
            LEFT JOIN Episodes p ON p.client = e.client AND p.number = e.parent_number
            WHERE e.id BETWEEN ? AND ?"""
        for page in file.scan(sql, last):
            for key, name, program, options, reward, parent, first, time, above, steps in page:
                uri, environment = self.programs[program].uri, environments.get(options, unknown)
                self.infos[key] = EpisodeInfo(
                    name, uri, environment, reward, parent, first, time, {}
                )
                self.places[key] = Place(program, above if above and above <= last else 0, steps)

    def _read_tags(self, file: File, last: int) -> None:
        sql = """
            SELECT e.id, n.name, n.value FROM Episodes e
            CROSS JOIN Notes n ON n.episode = e.id AND n.step = -1 WHERE e.id BETWEEN ? AND ?"""
        for page in file.scan(sql, last):
            for key, name, value in page:
                if name == _log_values.FAILURES:
                    pairs = json.loads(value)
                    self.failures[key] = [(bytes.fromhex(state), at) for state, at in pairs]
                elif name != _log_values.RESET:
                    info = self.infos[key]
                    info.tags = {**info.tags, name: read_datum(value)}

    def _read_steps(self, file: File, last_episode: int) -> None:
        sql = "SELECT id, episode, step FROM Steps WHERE id BETWEEN ? AND ?"
        pages = [np.array(page, np.int64).reshape(-1, 3) for page in file.scan(sql, self.cursor)]
        cursors, keys, steps = np.concatenate([np.empty((0, 3), np.int64), *pages]).T
        pages.clear()
        order = np.lexsort((steps, keys))
        self._cursors: NDArray[np.int64] = cursors[order]
        self._bounds = np.searchsorted(keys[order], np.arange(last_episode + 2))
        bounds, steps = self._bounds.tolist(), steps[order]
        for key, info in self.infos.items():
            info.length = bounds[key + 1] - bounds[key]
            last = steps[bounds[key + 1] - 1] if info.length else info.first_step - 1
            info.intact = bool(last == info.first_step + info.length - 1)
        self._pass_damage_on()

    def _pass_damage_on(self) -> None:
        """A fork has a higher number than its parent, though in a merged log maybe a lower id."""
        forks = [key for key, info in self.infos.items() if info.parent_episode_id]
        for key in sorted(
            forks, key=lambda key: int(self.infos[key].episode_id.rpartition("-")[2])
        ):
            place = self.places[key]
            parent = self.infos.get(place.parent)
            self.infos[key].intact &= (
                parent is not None
                and parent.intact
                and parent.first_step + parent.length >= place.parent_steps
            )
