"""Many environments, one message: the layer under every vector adapter.

Each environment is idle, or busy from a send until its result is received or cancelled. It changes
only when its result is received. A call queues requests for all the environments that it names, or
for none. Nothing here resets by itself.
"""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from optfleet import _checks, _core, _episode, _log_values, _reward_function, settings, views
from optfleet._env_config import EnvConfig
from optfleet._episode import Episode
from optfleet.errors import ActionError, Error, UsageError
from optfleet.program import Benchmark, Program
from optfleet.sampling import Draw

if TYPE_CHECKING:
    from optfleet.fleet import Fleet

Ids = ArrayLike | None  # indices, a bool mask, or None for all
Seeds = int | Sequence[int | None] | None
Choice = Benchmark | Sequence[Benchmark | None] | None


class Transitions(NamedTuple):
    """The results of a batch, with a row for each environment. Every array is new and writable.

    Attributes:
        ids: The index of each row's environment.
        observations: An array, or a tuple for text and other values that do not stack.
        rewards: 0 for a reset.
        terminated: Whether the episode has ended.
        truncated: Whether it has reached `max_episode_steps`.
        info: A column for each key of `Env`'s info.
    """

    ids: NDArray[np.int64]
    observations: Any
    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    info: dict[str, NDArray[Any]]

    def infos(self) -> list[dict[str, Any]]:
        """`info` as a dict for each row."""
        columns = [
            list(array) if array.ndim > 1 else array.tolist() for array in self.info.values()
        ]
        return [dict(zip(self.info, row, strict=True)) for row in zip(*columns, strict=True)]


class Batch:
    """Environments that step together and never reset by themselves.

    `Fleet.make_batch()` makes one, for one thread at a time. An `ids` argument is indices, a bool
    mask, or None for all.

    Attributes:
        num_envs (int): How many environments it has.
        single_observation_space (gymnasium.Space): That of one environment.
        single_action_space (gymnasium.spaces.Discrete): That of one environment.
    """

    def __init__(
        self, fleet: "Fleet", env_id: str, num_envs: int, options: settings.Options
    ) -> None:
        self.num_envs = _checks.whole("num_envs", num_envs)
        self._config = config = EnvConfig(fleet, env_id, options)
        self.single_observation_space = config.observation_space
        self.single_action_space: gymnasium.spaces.Discrete[np.int64] = gymnasium.spaces.Discrete(
            len(config.action_names)
        )
        self._all = np.arange(self.num_envs)
        self._adopt([Episode(config) for _ in range(self.num_envs)])

    def _adopt(self, episodes: list[Episode]) -> None:
        self._episodes = episodes
        self._cores = [episode.core for episode in episodes]
        self._names = np.array([episode.program.name for episode in episodes], object)
        self._sent = np.zeros(self.num_envs, np.int64)  # the latest action of each
        self._resetting: set[int] = set()

    @property
    def fleet(self) -> "Fleet":
        """The fleet that runs the steps."""
        return self._config.fleet

    @property
    def options(self) -> settings.Options:
        """Every option, with the defaults filled in."""
        return self._config.options.copy()

    @property
    def action_names(self) -> tuple[str, ...]:
        """The flag or pipeline of each action, by index."""
        return self._config.action_names

    @property
    def benchmarks(self) -> list[Program]:
        """The program of each episode."""
        return [episode.program for episode in self._episodes]

    @property
    def state_ids(self) -> list[str]:
        """The id of each environment's present state, or "" before its first reset."""
        return [core.state_id for core in self._cores]

    @property
    def busy(self) -> NDArray[np.bool_]:
        """Which environments have been sent something that is not yet received."""
        return np.array([core.is_busy for core in self._cores])

    @property
    def skipped(self) -> Counter[str]:
        """How often each sampled program was skipped because it could not be loaded."""
        return Counter(self._config.pool.skipped if self._config.pool else ())

    def reset(
        self, ids: Ids = None, *, seed: Seeds = None, benchmark: Choice = None
    ) -> Transitions:
        """Starts new episodes.

        Args:
            ids: The environments to reset.
            seed: An int seeds environment i with `seed + i`. A sequence has a seed for each of
                `ids`.
            benchmark: One program, or one for each of `ids`. By default the options choose.

        Returns:
            The first observations.
        """
        rows = self.indices(ids)
        return self._exchange(rows, lambda: self._queue_resets(rows, seed, benchmark))

    def step(self, ids: Ids, actions: ArrayLike, *, reset: ArrayLike | None = None) -> Transitions:
        """Takes one action in each of `ids`. If it raises, no environment has changed.

        Args:
            ids: The environments to step.
            actions: An index for each of `ids`.
            reset: A bool for each of `ids`. Where it is true, the environment resets instead.

        Raises:
            ActionError: An action is not an index into the action space.
        """
        rows = self.indices(ids)
        return self._exchange(rows, lambda: self._queue(rows, actions, reset))

    def send_reset(self, ids: Ids = None, *, seed: Seeds = None, benchmark: Choice = None) -> None:
        """Starts what `reset()` does, without waiting. `recv()` gives the results."""
        self._queue_resets(self.indices(ids), seed, benchmark)
        self._config.connection.poll()

    def send(self, ids: Ids, actions: ArrayLike, *, reset: ArrayLike | None = None) -> None:
        """Starts what `step()` does, without waiting. `recv()` gives the results."""
        self._queue(self.indices(ids), actions, reset)
        self._config.connection.poll()

    def recv(self, count: int | None = None) -> Transitions:
        """Returns the first `count` results to arrive (default: all), in order of id.

        If the wait is interrupted nothing is lost, and the call can be repeated.
        """
        rows = np.flatnonzero(self.busy)
        least = len(rows) if count is None else _checks.whole("count", count)
        if not 0 < least <= len(rows):
            raise UsageError(f"cannot receive {least or 'any'} of {len(rows)} results; send first")
        arrivals = self._wait(rows, least)
        arrived = np.flatnonzero(arrivals)
        first = arrived[np.argsort(arrivals[arrived], kind="stable")[:least]]
        return self._receive(rows[np.sort(first)])

    def cancel(self, ids: Ids = None) -> None:
        """Drops what was sent and not received, which leaves those environments as they were."""
        for row in self.indices(ids).tolist():
            self._episodes[row].cancel()
            self._resetting.discard(row)

    def observe(self, space: str | None = None, ids: Ids = None) -> Any:
        """Returns the present observations, or a list of values in another `space`."""
        episodes = [self._episodes[row] for row in self.indices(ids).tolist()]
        cores = [episode.core.fork() for episode in episodes]
        for core in cores:
            core.send((), () if space is None else (space,), space is None)
        if space is not None:
            return [views.present(space, core.receive().values[0]) for core in cores]
        return self._config.observations(_core.receive_all(cores)[0], episodes)

    def action_masks(self, ids: Ids = None) -> NDArray[np.bool_]:
        """The actions worth taking, by the `action_mask` option. Without it, all."""
        return self._config.masks([self._episodes[row] for row in self.indices(ids).tolist()])

    def tag(self, ids: Ids = None, /, **tags: Any) -> None:
        """Labels, in the log, each episode whose first step is yet to come. None removes a tag."""
        for core in self._cores_of(self.indices(ids)):
            _log_values.attach(core, _log_values.TAG, tags)

    def attach(self, ids: Ids = None, /, **values: Any) -> None:
        """Logs values with the next steps: each has an entry for each of `ids`."""
        cores = self._cores_of(self.indices(ids))
        for name, given in values.items():
            column = np.asarray(given)
            if column.shape[:1] != (len(cores),):
                raise UsageError(f"{name} needs {len(cores)} entries, not the shape {column.shape}")
            plain = column.ndim == 1 and column.dtype.kind in "bifU"
            data = column.tolist() if plain else [_log_values.datum(name, one) for one in column]
            for core, datum in zip(cores, data, strict=True):
                core.attach(_log_values.NEXT_STEP, name, datum)

    def indices(self, ids: Ids) -> NDArray[np.int64]:
        """Checks `ids`, and returns them as indices."""
        if ids is None:
            return self._all
        rows = np.asarray(ids)
        if rows.dtype == np.bool_ and rows.shape == (self.num_envs,):
            rows = np.flatnonzero(rows)
        if (
            rows.ndim != 1
            or rows.dtype.kind not in "iu"
            or not 0 < len(rows) == len(set(rows.tolist()))
            or not 0 <= rows.min() <= rows.max() < self.num_envs
        ):
            raise UsageError(
                f"ids are one or more different integers below {self.num_envs}, or a mask of that "
                f"length; not {ids!r:.100}"
            )
        return rows.astype(np.int64)

    def _cores_of(self, rows: NDArray[np.int64]) -> list[_core.Env]:
        return self._cores if rows is self._all else [self._cores[row] for row in rows.tolist()]

    def _queue(self, rows: NDArray[np.int64], given: ArrayLike, reset: ArrayLike | None) -> None:
        actions = np.asarray(given)
        if actions.shape != rows.shape or actions.dtype.kind not in "iu":
            raise ActionError(
                f"expected {len(rows)} integer actions, not {actions.dtype} {actions.shape}"
            )
        resets = None if reset is None else np.asarray(reset, np.bool_)
        if resets is not None and resets.shape != rows.shape:
            raise UsageError(f"reset needs {len(rows)} flags, not the shape {resets.shape}")
        if resets is None or not resets.any():
            self._queue_steps(rows, actions)
            return
        self._queue_resets(rows[resets], None, None)
        try:
            if not resets.all():
                self._queue_steps(rows[~resets], actions[~resets])
        except BaseException:
            self.cancel(rows[resets])
            raise

    def _queue_steps(self, rows: NDArray[np.int64], actions: NDArray[Any]) -> None:
        indices = np.ascontiguousarray(actions, np.int64)
        _core.send_steps(self._cores_of(rows), indices, self._config.own_reward)
        self._sent[slice(None) if rows is self._all else rows] = actions

    def _queue_resets(self, rows: NDArray[np.int64], seed: Seeds, benchmark: Choice) -> None:
        ids: list[int] = rows.tolist()
        episodes = [self._episodes[row] for row in ids]
        if any(episode.core.is_busy for episode in episodes):
            raise UsageError("an environment has a request under way; recv() or cancel() first")
        seeds = [seed + row for row in ids] if isinstance(seed, int | np.integer) else seed
        each_seed = _checks.for_each("seed", seeds, len(ids))
        draws = [
            episode.draw if one is None else Draw.first(one)
            for episode, one in zip(episodes, each_seed, strict=True)
        ]
        choices = _checks.for_each("benchmark", benchmark, len(ids))
        try:
            for episode, draw, choice in zip(episodes, draws, choices, strict=True):
                if choice is None and (draw is not episode.draw or not episode.core.state_id):
                    episode.look_ahead(draw)  # so that they are compiled side by side
            self._resetting.update(ids)
            for episode, draw, choice in zip(episodes, draws, choices, strict=True):
                episode.send_reset(draw, choice)
        except BaseException:
            self.cancel(rows)
            raise

    def _wait(self, rows: NDArray[np.int64], least: int) -> NDArray[np.int64]:
        """Replaces sampled programs that failed to load, and raises any other error."""
        cores = self._cores_of(rows)
        while (arrivals := _core.wait(cores, least))[arrivals.argmin()] < 0:  # min() is slower
            for row in rows[arrivals < 0].tolist():
                try:
                    self._cores[row].receive()
                except Error as failure:
                    self._resetting.discard(row)
                    self._episodes[row].recover(failure)
                    self._resetting.add(row)
        return arrivals

    def _exchange(self, rows: NDArray[np.int64], queue: Callable[[], None]) -> Transitions:
        queued = False
        try:
            queue()
            queued = True
            self._wait(rows, len(rows))
            return self._receive(rows)
        except BaseException as error:
            # A refusal to queue has undone itself, and must not cancel an earlier send().
            if queued or not isinstance(error, Error):
                self.cancel(rows)
            raise

    def _states_before(self, rows: NDArray[np.int64]) -> dict[int, _core.Env]:
        """By position in `rows`, for those that step and do not reset."""
        stepping = [pair for pair in enumerate(rows.tolist()) if pair[1] not in self._resetting]
        return {at: self._cores[row].fork() for at, row in stepping}

    def _receive(self, rows: NDArray[np.int64]) -> Transitions:
        before = self._states_before(rows) if self._config.own_reward else None
        values, rewards, terminated, truncated, no_effect, outcomes, messages, state_ids = (
            _core.receive_all(self._cores_of(rows))
        )
        config, episodes = self._config, self._episodes
        if rows is not self._all:
            episodes = [episodes[row] for row in rows.tolist()]
        resets = (
            [row in self._resetting for row in rows.tolist()] if config.runtime.schedule else ()
        )
        if self._resetting:
            for row in sorted(self._resetting.intersection(rows.tolist())):
                self._resetting.remove(row)
                self._episodes[row].finish_reset()
                self._names[row] = self._episodes[row].program.name
        if before:
            results = rewards, terminated, truncated, no_effect, outcomes
            _reward_function.reward_steps(episodes, before, self._sent[rows], results)
        info = {
            "benchmark": self._names.copy() if rows is self._all else self._names[rows],
            "outcome": outcomes,
            "message": messages,
            "state_id": state_ids,
            "action_had_no_effect": no_effect,
        }
        if resets:
            info |= config.runtime.after_batch(episodes, resets, rewards, no_effect)
        if config.mask:
            info["action_mask"] = config.masks(episodes).view(np.int8)
        observations = config.observations(values, episodes)
        return Transitions(rows.copy(), observations, rewards, terminated, truncated, info)

    def state_dict(self) -> dict[str, Any]:
        """A checkpoint, of built-in types only. What is sent and not received is left out."""
        return _episode.save(self._config, self._episodes)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Goes on from the checkpoint of a batch with the same options, on any fleet."""
        episodes = _episode.load(self._config, state, self.num_envs)
        self.cancel()
        self._adopt(episodes)

    def close(self) -> None:
        """Returns once the steps so far are in the log. The fleet stays open."""
        self.cancel()
        if self._config.connection.is_open:
            self._config.connection.flush()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Batch":
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        twin.single_action_space = copy.deepcopy(self.single_action_space, memo)
        twin._adopt([episode.fork() for episode in self._episodes])
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        config = self._config
        arguments = (config.fleet, config.env_id, self.num_envs, config.options)
        return type(self), arguments, self.state_dict()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.load_state_dict(state)
