"""The bases of wrappers. A wrapper's step() calls its own multistep(), so override that."""

import math
import numbers
from collections.abc import Iterable
from typing import Any, Self

from optfleet.compat._gym import gym
from optfleet.compat.envs.compiler_env import CompilerEnv
from optfleet.compat.envs.llvm._logged_row import LoggedRow
from optfleet.compat.util.gym_type_hints import StepType


def _shared(name: str) -> Any:
    """An attribute that is read from the wrapped environment, and written to it."""
    return property(
        lambda self: getattr(self.env, name), lambda self, value: setattr(self.env, name, value)
    )


def _space(name: str) -> Any:
    """The same, except that a Gym space describes the wrapper alone."""

    def read(self: Any) -> Any:
        return vars(self)[name] if name in vars(self) else getattr(self.env, name)

    def write(self: Any, value: Any) -> None:
        if hasattr(value, "contains"):
            vars(self)[name] = value
        else:
            setattr(self.env, name, value)
            vars(self).pop(name, None)

    return property(read, write)


class CompilerEnvWrapper(CompilerEnv, gym.Wrapper):
    """Passes everything on to `env`, unless a subclass overrides it."""

    action_space = _space("action_space")
    observation_space = _space("observation_space")
    benchmark = _shared("benchmark")
    datasets = _shared("datasets")
    episode_reward = _shared("episode_reward")
    metadata = _shared("metadata")
    observation_space_spec = _shared("observation_space_spec")
    reward_range = _shared("reward_range")
    reward_space = _shared("reward_space")
    reward_space_spec = _shared("reward_space_spec")
    runtime_observation_count = _shared("runtime_observation_count")
    runtime_warmup_runs_count = _shared("runtime_warmup_runs_count")
    spec = _shared("spec")

    def __init__(self, env: Any) -> None:
        self.env = env

    def reset(self, *arguments: Any, **keywords: Any) -> Any:
        """Resets `env`."""
        return self.env.reset(*arguments, **keywords)

    def multistep(self, actions: Iterable[Any], *arguments: Any, **keywords: Any) -> StepType:
        """Takes the actions in `env`."""
        step: StepType = self.env.multistep(actions, *arguments, **keywords)
        return step

    def fork(self) -> Any:
        """A subclass whose constructor takes more than `env` overrides this."""
        return type(self)(env=self.env.fork())

    def _logged_row(self) -> LoggedRow:
        session = getattr(self.unwrapped, "_session", None)
        return LoggedRow() if session is None else session.row

    def _around_fork(self) -> Self:
        """A shallow copy of this wrapper, around a fork of its environment."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), env=self.env.fork())
        return twin


class ActionWrapper(CompilerEnvWrapper):
    """Changes each action."""

    def action(self, action: Any) -> Any:
        """From this wrapper's action to the environment's."""
        raise NotImplementedError

    def reverse_action(self, action: Any) -> Any:
        """Undoes `action()`."""
        raise NotImplementedError

    def multistep(self, actions: Iterable[Any], *arguments: Any, **keywords: Any) -> StepType:
        """Converts the actions, and takes them."""
        return super().multistep(list(map(self.action, actions)), *arguments, **keywords)


class ObservationWrapper(CompilerEnvWrapper):
    """Changes each observation."""

    def convert_observation(self, observation: Any) -> Any:
        """From the environment's observation to this wrapper's."""
        raise NotImplementedError

    def reset(self, *arguments: Any, **keywords: Any) -> Any:
        """Resets, and converts the observation."""
        return self.convert_observation(super().reset(*arguments, **keywords))

    def multistep(self, actions: Iterable[Any], *arguments: Any, **keywords: Any) -> StepType:
        """Takes the actions, and converts the observation."""
        observation, reward, done, info = super().multistep(actions, *arguments, **keywords)
        return self.convert_observation(observation), reward, done, info


class RewardWrapper(CompilerEnvWrapper):
    """Converts the default reward, which is then what `episode_reward` sums."""

    def convert_reward(self, reward: Any) -> Any:
        """From the environment's reward to this wrapper's."""
        raise NotImplementedError

    def multistep(self, actions: Iterable[Any], *arguments: Any, **keywords: Any) -> StepType:
        """Takes the actions, and converts the reward, also in the log."""
        before = self.episode_reward
        with self._logged_row() as row:
            row.converter = row.converter or type(self).__name__
            observation, reward, done, info = super().multistep(actions, *arguments, **keywords)
            if reward is not None and not isinstance(reward, list):
                reward = self.convert_reward(reward)
                self.episode_reward = before + reward
                row.reward = float(reward) if isinstance(reward, numbers.Real) else math.nan
        return observation, reward, done, info
