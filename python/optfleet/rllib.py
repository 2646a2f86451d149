"""Environments for RLlib's env runners, which share one fleet.

Nothing here imports or starts Ray. A runner gets a class and a dict in which the fleet pickles as
its endpoint, and connects by itself.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

import gymnasium
import numpy as np
from gymnasium.vector.utils import batch_space

from optfleet import _adapter
from optfleet.batch import Batch, Seeds
from optfleet.errors import UsageError
from optfleet.fleet import Fleet
from optfleet.settings import Options, complete
from optfleet.vector import Info, VectorEnv

if TYPE_CHECKING:
    from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

__all__ = ["FleetEnv", "FleetVectorEnv", "configure"]

Config = TypeVar("Config", bound="AlgorithmConfig")


def configure(
    config: Config,
    *arguments: _adapter.Argument,
    env_id: str | None = None,
    num_envs: int | None = None,
    fleet: Fleet | None = None,
    **options: Unpack[Options],
) -> Config:
    """Gives each env runner of `config` a `FleetVectorEnv`, and returns `config`.

    Args:
        config: An RLlib algorithm's config.
        *arguments: `[fleet,] env_id, num_envs`, or a result of `make_vec()` to take everything
            from.
        env_id: Default: "llvm-autophase-ic-v0".
        num_envs: Environments in each runner. Default: as `config` has it.
        fleet: What the runners share. Default: this process's fleet.
        **options: See `optfleet.Options`.
    """
    spec = _adapter.read_arguments(arguments, fleet, env_id, num_envs, options)
    if isinstance(spec, Batch):
        # Its options are complete, so the id has nothing to add.
        spec = _adapter.BatchSpec(spec.fleet, "llvm-v0", spec.num_envs, spec.options)
    trial = spec.make()  # a bad option raises here, and not in every runner
    _View(trial.single_observation_space, trial.options, len(trial.action_names))
    config.environment(FleetVectorEnv)
    # Assigned, because environment() would merge it with the options of an earlier call.
    config.env_config = {"fleet": spec.fleet, "env_id": spec.env_id, **trial.options}
    config.env_runners(gym_env_vectorize_mode="vector_entry_point")
    if spec.num_envs is not None:
        config.env_runners(num_envs_per_env_runner=spec.num_envs)
    return config


def _read(env_config: Mapping[str, Any] | None) -> _adapter.BatchSpec:
    options: Any = dict(env_config or {})
    fleet, env_id, num_envs = (options.pop(key, None) for key in ("fleet", "env_id", "num_envs"))
    spec = _adapter.read_arguments((), fleet, env_id, num_envs, options)
    assert isinstance(spec, _adapter.BatchSpec)
    return spec


class _View:
    """Observations as RLlib's models read them: floats, and with a mask, its example's dict."""

    def __init__(self, space: gymnasium.Space[Any], options: Options, actions: int) -> None:
        self.space = _adapter.numeric_space(space, np.float32, "RLlib")
        self._dtype = self.space.dtype
        self._masked = options["action_mask"] is not None
        if self._masked:
            mask = gymnasium.spaces.Box(0, 1, (actions,), np.float32)
            self.space = gymnasium.spaces.Dict(action_mask=mask, observations=self.space)

    def __call__(self, observation: Any, info: Info) -> Any:
        observation = observation.astype(self._dtype)
        if not self._masked:
            return observation
        return {"action_mask": info["action_mask"].astype(np.float32), "observations": observation}


class FleetVectorEnv(gymnasium.vector.VectorWrapper):
    """All of a runner's environments, with one message a step.

    `env_config` holds "fleet", "env_id" and the options of make(). RLlib adds "num_envs".
    """

    def __init__(self, env_config: Mapping[str, Any] | None = None) -> None:
        spec = _read(env_config)
        if spec.num_envs is None:
            raise UsageError(
                'FleetVectorEnv needs env_runners(gym_env_vectorize_mode="vector_entry_point"), '
                "which optfleet.rllib.configure() sets"
            )
        self.batch = batch = spec.make()
        super().__init__(VectorEnv(batch))
        self._view = _View(batch.single_observation_space, batch.options, len(batch.action_names))
        self.single_observation_space = self._view.space
        self.observation_space = batch_space(self._view.space, batch.num_envs)

    def reset(self, *, seed: Seeds = None, options: Info | None = None) -> tuple[Any, Info]:
        """An int seeds environment i with seed * num_envs + i.

        Runners get consecutive seeds, so with seed + i they would draw the same programs.
        """
        seeds: Any = seed * self.num_envs if isinstance(seed, int) else seed
        observations, info = self.env.reset(seed=seeds, options=options)
        whole = info if info["_outcome"].all() else {"action_mask": self.batch.action_masks()}
        return self._view(observations, whole), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        """Steps every environment. With `action_mask`, an observation is a dict with the mask."""
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        return self._view(observations, info), rewards, terminated, truncated, info


class FleetEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    """One environment, for RLlib's default vectorisation and for tools that want a single one."""

    def __init__(self, env_config: Mapping[str, Any] | None = None) -> None:
        spec = _read(env_config)
        if spec.num_envs is not None:
            raise UsageError("FleetEnv is one environment; for many use optfleet.rllib.configure()")
        env = spec.fleet.make(spec.env_id, **spec.options)
        super().__init__(env)
        options = complete(spec.env_id, spec.options)
        self._view = _View(env.observation_space, options, len(env.action_names))
        self.observation_space = self._view.space

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """As `optfleet.Env.reset()`, with the observation of `step()`."""
        observation, info = self.env.reset(seed=seed, options=options)
        return self._view(observation, info), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, Info]:
        """As `optfleet.Env.step()`, with floats, and with `action_mask` a dict with the mask."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self._view(observation, info), reward, terminated, truncated, info
