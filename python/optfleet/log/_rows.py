"""Transitions as arrays."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optfleet._arrays import objects
from optfleet.log._catalog import EpisodeInfo

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Rows:
    """Transitions as arrays, with a row for each. A slice, indices or a mask selects some.

    Attributes:
        observations: What the environment returned before each step. Text, dicts and graphs are
            arrays of objects.
        actions: Indices, or -1 for an action outside the action space.
        rewards: 0 where the log has none.
        next_observations: What the environment returned after each step.
        terminated: Whether the step ended its episode.
        truncated: Whether it reached `max_episode_steps`.
        action_masks: The masks before each step, or None without the `action_mask` option.
        next_action_masks: The masks after it.
        has_reward: Whether the log has a reward for the step.
        inherited: Whether the row is an ancestor's.
        steps: The step's number in its episode.
        cursors: The row's place in the log.
        instructions: The instruction count after the step.
        episode_ids: As `EpisodeInfo.episode_id`.
        benchmarks: The program's name.
        action_names: The action's flag or pipeline.
        outcomes: "PASS", or how the step failed.
        state_ids: The state before the step.
        next_state_ids: The state after it.
        values: By name, what `attach()` stored. A missing number is NaN, and missing text None.
        observed: By space, the further observations before each step.
        next_observed: The same after it.
    """

    observations: NDArray[Any]
    actions: NDArray[np.int64]
    rewards: NDArray[np.float64]
    next_observations: NDArray[Any]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    action_masks: NDArray[np.bool_] | None
    next_action_masks: NDArray[np.bool_] | None
    has_reward: NDArray[np.bool_]
    inherited: NDArray[np.bool_]
    steps: NDArray[np.int64]
    cursors: NDArray[np.int64]
    instructions: NDArray[np.int64]
    episode_ids: NDArray[np.object_]
    benchmarks: NDArray[np.object_]
    action_names: NDArray[np.object_]
    outcomes: NDArray[np.object_]
    state_ids: NDArray[np.object_]
    next_state_ids: NDArray[np.object_]
    values: Columns
    observed: Columns
    next_observed: Columns

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, index: slice | Sequence[int] | NDArray[Any]) -> "Rows":
        """Some of the rows, in new arrays."""
        chosen = np.arange(*index.indices(len(self))) if isinstance(index, slice) else index
        if np.ndim(chosen) != 1:
            raise TypeError(f"rows are chosen by a slice, indices or a mask, not {index!r:.100}")
        return _combine([self], lambda columns: columns[0][chosen])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} transitions>"


@dataclass(frozen=True, eq=False, repr=False)
class Episode(Rows):
    """The rows of one episode, in order.

    Attributes:
        info: Its program, options and tags.
        prefix: The actions that passed before its first row, or None if the log lacks some.
    """

    info: EpisodeInfo
    prefix: tuple[str, ...] | None


def _combine(parts: Sequence[Rows], how: Callable[[list[Any]], Any]) -> Rows:
    fields: dict[str, Any] = {}
    for field in dataclasses.fields(Rows):
        given = [getattr(part, field.name) for part in parts]
        if isinstance(given[0], dict):
            fields[field.name] = {name: how([one[name] for one in given]) for name in given[0]}
        else:
            fields[field.name] = None if given[0] is None else how(given)
    return Rows(**fields)


def value_column(items: Sequence[Any]) -> NDArray[Any]:
    """Numbers, or arrays of one length, with NaN where there is none. Otherwise objects."""
    kinds = set(map(type, items))
    if kinds <= {int, float, type(None)}:
        return np.array(items, np.int64 if kinds == {int} else np.float64)
    if kinds <= {np.ndarray, type(None)}:
        lengths = {len(item) for item in items if item is not None}
        if len(lengths) == 1:
            blank = np.full(lengths.pop(), np.nan)
            return np.stack([blank if item is None else item for item in items])
    return objects(items)


def _items(column: NDArray[Any]) -> list[Any]:
    """Undoes value_column()."""
    if column.ndim > 1:
        return [None if row.size and np.isnan(row).all() else row for row in column]
    return [None if isinstance(item, float) and item != item else item for item in column.tolist()]


def _concatenate(columns: list[Any]) -> Any:
    if len({(column.dtype, column.shape[1:]) for column in columns}) == 1:
        return np.concatenate(columns)
    return value_column([item for column in columns for item in _items(column)])


def join(parts: Sequence[Rows]) -> Rows:
    return parts[0] if len(parts) == 1 else _combine(parts, _concatenate)
