"""Gymnasium's VectorEnv on a Batch, with EnvPool's send and recv."""

import itertools
from collections import Counter
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from optfleet import _checks
from optfleet.batch import Batch, Ids, Seeds, Transitions
from optfleet.env import Env
from optfleet.errors import UsageError

Info = dict[str, Any]
VectorStep = tuple[Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], Info]

# On one environment, these would change its episode behind the batch's back.
_WHOLE_ONLY = ("reset", "step", "multistep", "load_state_dict")
_SETTABLE = ("runtime_observation_count", "runtime_warmup_runs_count")


def _read_mode(mode: AutoresetMode | str) -> AutoresetMode:
    for known in AutoresetMode:
        if mode in (known, known.value, known.name, known.name.lower()):
            return known
    raise UsageError(f"autoreset_mode must be next_step, same_step or disabled, not {mode!r}")


def _spread(columns: dict[str, NDArray[Any]], where: NDArray[np.bool_]) -> Info:
    """Gymnasium's form of info: a row for every environment, and a mask beside each key."""
    info: Info = {}
    whole = len(columns["outcome"]) == len(where)
    for key, column in columns.items():
        info[key] = column
        if not whole:
            blank = None if column.dtype == object else 0
            info[key] = np.full((len(where), *column.shape[1:]), blank, column.dtype)
            info[key][where] = column
        info["_" + key] = where.copy()
    return info


def _chosen(name: str, given: Any, where: NDArray[np.bool_]) -> Any:
    if not isinstance(given, list | tuple | np.ndarray):
        return given
    return list(itertools.compress(_checks.for_each(name, given, len(where)), where))


class VectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """A Gymnasium vector environment, with one message a step, and EnvPool's send and recv.

    `make_vec()` and `Fleet.make_vec()` make one. It equals a SyncVectorEnv of `Fleet.make()` step
    for step.
    """

    def __init__(
        self,
        batch: Batch,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        batch_size: int | None = None,
    ) -> None:
        self.batch = batch
        self.num_envs = batch.num_envs
        self.batch_size = _checks.whole_or_zero("batch_size", batch_size) or self.num_envs
        if self.batch_size > self.num_envs:
            raise UsageError(f"batch_size is at most num_envs, {self.num_envs}, not {batch_size}")
        self.autoreset_mode = _read_mode(autoreset_mode)
        self.metadata = {"render_modes": ["ansi"], "autoreset_mode": self.autoreset_mode}
        self.render_mode = batch.options["render_mode"]
        self.single_observation_space = batch.single_observation_space
        self.single_action_space = batch.single_action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._ended = np.zeros(self.num_envs, np.bool_)
        self._everyone = ~self._ended

    @property
    def skipped(self) -> Counter[str]:
        """How often each sampled program was skipped because it could not be loaded."""
        return self.batch.skipped

    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        """Starts new episodes.

        Args:
            seed: An int seeds environment i with `seed + i`. A sequence has a seed for each.
            options: "reset_mask" chooses the environments, and "benchmark" is one program, or one
                for each.

        Returns:
            The observations of all environments, and the info.
        """
        given = _checks.reset_options(options, "benchmark", "reset_mask")
        where = np.asarray(given.get("reset_mask", np.ones(self.num_envs, np.bool_)))
        if where.dtype != np.bool_ or where.shape != (self.num_envs,) or not where.any():
            raise UsageError(f"reset_mask is {self.num_envs} bools, at least one of them true")
        if isinstance(seed, int):
            super().reset(seed=seed)
        seeds = _chosen("seed", seed, where)
        benchmark = _chosen("benchmark", given.get("benchmark"), where)
        self.batch.cancel(where)
        first = self.batch.reset(where, seed=seeds, benchmark=benchmark)
        self._ended[where] = False
        observations = first.observations if where.all() else self.batch.observe()
        return observations, _spread(first.info, where)

    def step(self, actions: ArrayLike, env_id: Ids = None) -> VectorStep:
        """Takes one action in each environment.

        With `env_id`, or a `batch_size` below `num_envs`, this is `send()` and then `recv()`.

        Returns:
            `(observations, rewards, terminated, truncated, info)`, with a row for each environment.
        """
        if env_id is not None or self.batch_size < self.num_envs:
            self.send(actions, env_id)
            return self.recv()
        return self._report(self.batch.step(None, actions, reset=self._due(self._ended)))

    def async_reset(self, *, seed: Seeds = None) -> None:
        """Starts an episode in every environment. recv() gives the first observations."""
        self.batch.cancel()
        self.batch.send_reset(seed=seed)
        self._ended[:] = False

    def send(self, actions: ArrayLike, env_id: Ids = None) -> None:
        """Starts a step in the environments `env_id` (default: all)."""
        rows = self.batch.indices(env_id)
        self.batch.send(rows, actions, reset=self._due(self._ended[rows]))

    def recv(self) -> VectorStep:
        """Returns the first batch_size results to arrive. info["env_id"] says whose they are."""
        busy = int(self.batch.busy.sum())
        whole = self.batch_size == self.num_envs
        transitions = self.batch.recv(busy if whole and busy else self.batch_size)
        step = self._report(transitions)
        step[4]["env_id"] = transitions.ids.astype(np.int32)
        step[4]["_env_id"] = np.ones(len(transitions.ids), np.bool_)
        return step

    def _due(self, ended: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
        """The environments whose next step is a reset."""
        if not np.count_nonzero(ended):
            return None
        if self.autoreset_mode is AutoresetMode.DISABLED:
            raise UsageError(
                'an episode has ended; call reset(options={"reset_mask": ...}) before stepping it'
            )
        return ended

    def _report(self, transitions: Transitions) -> VectorStep:
        ids, observations, rewards, terminated, truncated, columns = transitions
        self._ended[ids] = ended = terminated | truncated
        info = _spread(columns, self._everyone[: len(ids)])
        if self.autoreset_mode is AutoresetMode.SAME_STEP and ended.any():
            observations = self._reset_now(transitions, ended, info)
        return observations, rewards, terminated, truncated, info

    def _reset_now(self, last: Transitions, ended: NDArray[np.bool_], info: Info) -> Any:
        """Moves the last results to the "final" keys, and returns the new observations."""
        first = self.batch.reset(last.ids[ended])
        self._ended[first.ids] = False
        form = self.batch._config.form
        final = np.full(len(ended), None, object)
        observations = list(last.observations)
        for row, observation in zip(np.flatnonzero(ended), first.observations, strict=True):
            final[row], observations[row] = observations[row], observation
        final_info = _spread({key: column[ended] for key, column in last.info.items()}, ended)
        for key, column in first.info.items():
            info[key][ended] = column
        info.update(
            final_obs=final,
            _final_obs=ended.copy(),
            final_info=final_info,
            _final_info=ended.copy(),
        )
        return form.join(observations)

    def action_masks(self) -> NDArray[np.bool_]:
        """The actions worth taking, by the `action_mask` option. Without it, all."""
        return self.batch.action_masks()

    def tag(self, env_id: Ids = None, /, **tags: Any) -> None:
        """Labels, in the log, each episode whose first step is yet to come. None removes a tag."""
        self.batch.tag(env_id, **tags)

    def attach(self, env_id: Ids = None, /, **values: Any) -> None:
        """Logs values with the next steps: each has an entry for each environment."""
        self.batch.attach(env_id, **values)

    def _views(self) -> list[Env]:
        return [Env._view_of(self.batch._config, episode) for episode in self.batch._episodes]

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """A member of Env, for each environment: a method's result, or an attribute's value."""
        if name in _WHOLE_ONLY:
            raise UsageError(f"call() cannot {name}; use the vector environment's own methods")
        members = [getattr(view, name) for view in self._views()]
        return tuple(one(*args, **kwargs) if callable(one) else one for one in members)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """The same as call(name), as in Gymnasium."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Sets a count of runs to one value, or to a list or tuple with one for each."""
        if name not in _SETTABLE:
            raise UsageError(f"set_attr() takes {' and '.join(_SETTABLE)}, not {name!r}")
        each = _checks.for_each("value", values, self.num_envs)
        for view, value in zip(self._views(), each, strict=True):
            setattr(view, name, value)

    def render(self) -> Any:
        """Returns each environment's IR, if `render_mode` is "ansi"."""
        return tuple(self.batch.observe("Ir")) if self.render_mode == "ansi" else None

    def state_dict(self) -> dict[str, Any]:
        """A checkpoint, of built-in types only. What is sent and not received is left out."""
        return {**self.batch.state_dict(), "ended": self._ended.tolist()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Goes on from the checkpoint of an environment with the same options, on any fleet."""
        self.batch.load_state_dict(state)
        self._ended[:] = state.get("ended", False)

    def close_extras(self, **kwargs: Any) -> None:
        """Returns once the steps so far are in the log. The fleet stays open."""
        self.batch.close()
