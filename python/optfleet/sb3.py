"""Stable-Baselines3's VecEnv on a fleet."""

import functools
from collections.abc import Callable
from typing import Any, Unpack

import gymnasium
import numpy as np
from numpy.typing import DTypeLike, NDArray
from stable_baselines3.common import vec_env
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from optfleet import _adapter, _checks
from optfleet.batch import Batch
from optfleet.errors import UsageError
from optfleet.fleet import Fleet
from optfleet.settings import Options

__all__ = ["VecEnv"]

# The members of Env that get_attr() and env_method() reach, as a value for each environment.
_EACH: dict[str, Callable[[Batch], list[Any]]] = {
    "benchmark": lambda batch: batch.benchmarks,
    "state_id": lambda batch: batch.state_ids,
    "action_names": lambda batch: [batch.action_names] * batch.num_envs,
    "fleet": lambda batch: [batch.fleet] * batch.num_envs,
    "render_mode": lambda batch: [batch.options["render_mode"]] * batch.num_envs,
}
_SHARED = ("observation_space", "action_space")
_METHODS: dict[str, Callable[[Batch, list[int]], list[Any]]] = {
    "action_masks": lambda batch, rows: list(batch.action_masks(rows)),
    "render": lambda batch, rows: (
        batch.observe("Ir", rows) if batch.options["render_mode"] else [None] * len(rows)
    ),
}


class VecEnv(vec_env.VecEnv):
    """Environments for Stable-Baselines3, with one message a step.

    It equals a DummyVecEnv of `Fleet.make()` step for step.

    Args:
        *arguments: `[fleet,] env_id, num_envs`, or a result of `make_vec()`.
        env_id: Default: "llvm-autophase-ic-v0".
        num_envs: Default: 1.
        fleet: Default: the process's fleet.
        observation_dtype: A float, since SB3's buffers take this type, and an integer would round
            what VecNormalize gives.
        **options: See `optfleet.Options`.
    """

    def __init__(
        self,
        *arguments: _adapter.Argument,
        env_id: str | None = None,
        num_envs: int | None = None,
        fleet: Fleet | None = None,
        observation_dtype: DTypeLike = np.float32,
        **options: Unpack[Options],
    ) -> None:
        source = _adapter.read_arguments(arguments, fleet, env_id, num_envs, options)
        self.batch = batch = source if isinstance(source, Batch) else source.make()
        self._notes: list[dict[str, Any]] = [{} for _ in range(batch.num_envs)]  # of set_attr()
        space = _adapter.numeric_space(
            batch.single_observation_space, observation_dtype, "Stable-Baselines3"
        )
        super().__init__(batch.num_envs, space, batch.single_action_space)

    def _cast(self, observations: NDArray[Any]) -> NDArray[Any]:
        return observations.astype(self.observation_space.dtype, copy=False)

    def reset(self) -> NDArray[Any]:
        """Uses up what seed() and set_options() gave. The one option is "benchmark"."""
        given = [_checks.reset_options(options, "benchmark") for options in self._options]
        self.batch.cancel()
        benchmarks = [options.get("benchmark") for options in given]
        first = self.batch.reset(seed=self._seeds, benchmark=benchmarks)
        self.reset_infos = first.infos()
        self._reset_seeds()
        self._reset_options()
        return self._cast(first.observations)

    def step_async(self, actions: NDArray[Any]) -> None:
        """Starts a step in every environment."""
        self.batch.send(None, actions)

    def step_wait(self) -> VecEnvStepReturn:
        """Returns that step's results, and resets the environments whose episodes ended."""
        try:
            step = self.batch.recv()
        except BaseException:
            self.batch.cancel()  # SB3 never repeats a wait, so let its next step through
            raise
        observations, infos = self._cast(step.observations), step.infos()
        ended = step.terminated | step.truncated
        for info, cut in zip(infos, (step.truncated & ~step.terminated).tolist(), strict=True):
            info["TimeLimit.truncated"] = cut
        if ended.any():
            first = self.batch.reset(ended)
            for row, info in zip(first.ids.tolist(), first.infos(), strict=True):
                infos[row]["terminal_observation"] = observations[row].copy()
                self.reset_infos[row] = info
            observations[ended] = first.observations
        return observations, step.rewards.astype(np.float32), ended, infos

    def action_masks(self) -> NDArray[np.bool_]:
        """The actions worth taking, by the `action_mask` option. Without it, all."""
        return self.batch.action_masks()

    def _rows(self, indices: VecEnvIndices) -> list[int]:
        return [range(self.num_envs)[index] for index in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Returns a member of `optfleet.Env`, such as "state_id", or what `set_attr()` kept."""
        rows = self._rows(indices)
        if attr_name in _EACH:
            values = _EACH[attr_name](self.batch)
            return [values[row] for row in rows]
        if attr_name in _SHARED:
            return [getattr(self, attr_name)] * len(rows)
        if attr_name in _METHODS:
            return [functools.partial(self._call_one, attr_name, row) for row in rows]
        if not all(attr_name in self._notes[row] for row in rows):
            known = ", ".join([*_EACH, *_SHARED, *_METHODS])
            raise AttributeError(f"an environment has no {attr_name!r}; it has {known}")
        return [self._notes[row][attr_name] for row in rows]

    def _call_one(self, method_name: str, row: int) -> Any:
        return _METHODS[method_name](self.batch, [row])[0]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Keeps a value of the caller's own for get_attr(). It changes no environment."""
        if attr_name in (*_EACH, *_SHARED, *_METHODS, *self.batch.options):
            raise UsageError(
                f'{attr_name} cannot be set; make a new VecEnv, or use set_options({{"benchmark": '
                "...}) and reset()"
            )
        for row in self._rows(indices):
            self._notes[row][attr_name] = value

    def env_method(
        self,
        method_name: str,
        *method_args: Any,
        indices: VecEnvIndices = None,
        **method_kwargs: Any,
    ) -> list[Any]:
        """Calls "action_masks" or "render" for each environment."""
        if method_name not in _METHODS:
            raise AttributeError(f"env_method() reaches {', '.join(_METHODS)}; not {method_name!r}")
        if method_args or method_kwargs:
            raise TypeError(f"{method_name}() takes no arguments")
        rows = self._rows(indices)
        return _METHODS[method_name](self.batch, rows) if rows else []

    def env_is_wrapped(
        self,
        wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]],
        indices: VecEnvIndices = None,
    ) -> list[bool]:
        """False for each: the environments have no wrappers."""
        return [False] * len(self._rows(indices))

    def close(self) -> None:
        """Returns once the steps so far are in the log. The fleet stays open."""
        self.batch.close()
