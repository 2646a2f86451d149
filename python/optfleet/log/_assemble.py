"""Turns the steps of episodes that share a layout into arrays."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from numpy.typing import NDArray

from optfleet import _log_values, runtime, spaces
from optfleet._arrays import objects
from optfleet.fleet import Fleet
from optfleet.log import _history
from optfleet.log._action_paths import ActionPaths, Step
from optfleet.log._catalog import Catalog, read_datum
from optfleet.log._file import File
from optfleet.log._history import History, Pair
from optfleet.log._rows import Episode, Rows, value_column
from optfleet.log._states import States, read_values, source_of

_OUTCOMES = dict(enumerate(("PASS", *runtime.FAILURES)))


class ReadOptions(NamedTuple):
    observe: tuple[str, ...]
    values: tuple[str, ...]
    inherited: bool


class RowBuilder:
    def __init__(self, file: File, catalog: Catalog, keys: list[int], wanted: ReadOptions) -> None:
        self._file = file
        self._catalog = catalog
        self._wanted = wanted
        self._options = catalog.infos[keys[0]].environment
        self._paths = paths = ActionPaths(file, catalog, keys)
        self._episodes = {
            key: paths.inherited(key) + paths.own[key] if wanted.inherited else paths.own[key]
            for key in keys
        }
        self._states = States(file, catalog, paths, self._episodes)

    def rows(self, fleet: Callable[[str], Fleet]) -> Rows:
        """`fleet` is called, with the name of what is missing, only if a replay is needed."""
        options, wanted, states = self._options, self._wanted, self._states
        mask = _log_values.MASK if options.action_mask == "effective" else None
        names = dict.fromkeys((options.observation_space, mask, *wanted.observe))
        states.load([name for name in names if name], fleet)
        observations, masks = self._observations(), self._masks()
        observed = {name: self._observe(name) for name in wanted.observe}
        values = {name: read_values(self._file, name, states.steps) for name in wanted.values}
        return Rows(
            observations=observations[0],
            next_observations=observations[1],
            action_masks=masks[0],
            next_action_masks=masks[1],
            values={
                name: value_column([*map(read_datum, found)]) for name, found in values.items()
            },
            observed={name: pair[0] for name, pair in observed.items()},
            next_observed={name: pair[1] for name, pair in observed.items()},
            **self._step_columns(),
            **self._episode_columns(),
        )

    def split(self, fleet: Callable[[str], Fleet]) -> dict[int, Episode]:
        rows, at, episodes = self.rows(fleet), 0, {}
        actions = self._catalog.actions
        for key, steps in self._episodes.items():
            prefix = None
            if self._paths.known_before(key) is not None:
                passed = [actions[step.action] for step in self._earlier(key) if not step.outcome]
                prefix = tuple(action.name for action in passed if action.pipeline)
            own = rows[at : at + len(steps)]
            episodes[key] = Episode(**vars(own), info=self._catalog.infos[key], prefix=prefix)
            at += len(steps)
        return episodes

    def _step_columns(self) -> dict[str, Any]:
        columns = zip(*self._states.steps, strict=True)
        _, keys, _, cursors, steps, sizes, rewards, terminated, truncated, outcomes, *_ = columns
        actions = [self._catalog.actions[key] for key in keys]
        gains = np.array(rewards, np.float64)
        ids = self._spread(objects([state.hex() for state in self._states.ids]))
        return {
            "actions": np.array([action.position for action in actions], np.int64),
            "action_names": objects([action.name for action in actions]),
            "rewards": np.where(np.isnan(gains), 0.0, gains),
            "has_reward": ~np.isnan(gains),
            "terminated": np.array(terminated, np.bool_),
            "truncated": np.array(truncated, np.bool_),
            "steps": np.array(steps, np.int64),
            "cursors": np.array(cursors, np.int64),
            "instructions": np.array(sizes, np.int64),
            "outcomes": objects([_OUTCOMES.get(code, "UNKNOWN") for code in outcomes]),
            "state_ids": ids[0],
            "next_state_ids": ids[1],
        }

    def _episode_columns(self) -> dict[str, Any]:
        infos = [self._catalog.infos[key] for key in self._episodes]
        lengths = [len(steps) for steps in self._episodes.values()]
        runs = [
            (length - info.length, info.length) for length, info in zip(lengths, infos, strict=True)
        ]
        return {
            "episode_ids": objects([info.episode_id for info in infos]).repeat(lengths),
            "benchmarks": objects([info.benchmark for info in infos]).repeat(lengths),
            "inherited": np.tile([True, False], len(infos)).repeat(np.ravel(runs)),
        }

    def _spread(self, by_state: NDArray[Any]) -> Pair:
        return by_state[self._states.before], by_state[self._states.after]

    def _observe(self, name: str | None) -> Pair:
        space, form = spaces.describe(name)
        items = [
            form.one(state_values[source_of(name)] if name else None)
            for state_values in self._states.state_values
        ]
        numeric = isinstance(space, gymnasium.spaces.Box | gymnasium.spaces.Discrete)
        return self._spread(np.array(items) if numeric else objects(items))

    def _earlier(self, key: int) -> list[Step]:
        """The path to the first of the rows that are returned."""
        path = self._paths.before(key)
        return path[: len(path) - len(self._episodes[key]) + len(self._paths.own[key])]

    def _histories(self) -> list[History]:
        return [
            History(earlier=self._earlier(key), failures=self._paths.failures(key), rows=rows)
            for key, rows in self._episodes.items()
        ]

    def _observations(self) -> Pair:
        options = self._options
        if not options.action_histogram:
            return self._observe(options.observation_space)
        bins = _history.histograms(self._histories(), self._catalog.actions, options)
        if options.observation_space is None:
            return bins
        before, after = (
            np.concatenate((rows, counts), axis=1, dtype=rows.dtype, casting="unsafe")
            for rows, counts in zip(self._observe(options.observation_space), bins, strict=True)
        )
        return before, after

    def _masks(self) -> Pair | tuple[None, None]:
        options = self._options
        if options.action_mask == "tried":
            return _history.tried_masks(self._histories(), self._catalog.actions, options)
        if options.action_mask == "effective":
            packed = [state_values[_log_values.MASK] for state_values in self._states.state_values]
            return self._spread(_history.unpack(packed, len(options.action_names)))
        return None, None
