"""Wrappers that run the program."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from optfleet.compat.spaces import RuntimeReward
from optfleet.compat.util.gym_type_hints import StepType
from optfleet.compat.wrappers.core import CompilerEnvWrapper


class RuntimePointEstimateReward(CompilerEnvWrapper):
    """Rewards a fall in one estimate, by default the median, of `runtime_count` run times."""

    def __init__(
        self,
        env: Any,
        runtime_count: int = 30,
        warmup_count: int = 0,
        estimator: Callable[[Any], Any] = np.median,
    ) -> None:
        super().__init__(env)
        inner = env.unwrapped
        inner.runtime_observation_count = runtime_count
        inner.runtime_warmup_runs_count = warmup_count
        inner.reward.add_space(RuntimeReward(runtime_count, warmup_count, estimator))
        inner.reward_space = "runtime"

    def fork(self) -> Self:
        """A fork, with the same reward."""
        return self._around_fork()


class ValidateBenchmarkAfterEveryStep(CompilerEnvWrapper):
    """Ends the episode, with `reward_penalty`, after a step that fails the benchmark's checks."""

    def __init__(self, env: Any, reward_penalty: float = -1e3) -> None:
        super().__init__(env)
        self.reward_penalty = reward_penalty

    def multistep(self, actions: Iterable[Any], *arguments: Any, **keywords: Any) -> StepType:
        """Takes the actions, and then validates."""
        observation, reward, done, info = super().multistep(actions, *arguments, **keywords)
        error = None if done else next(self.env.benchmark.ivalidate(self.env), None)
        if error is None:
            return observation, reward, done, info
        return observation, self.reward_penalty, True, {**info, "error_details": error}

    def fork(self) -> Self:
        """A fork, with the same penalty."""
        return self._around_fork()
