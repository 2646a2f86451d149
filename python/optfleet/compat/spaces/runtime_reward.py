"""The reward for a fall in run time."""

from collections.abc import Callable
from typing import Any

from optfleet.compat.errors import BenchmarkInitError, ServiceError
from optfleet.compat.spaces.reward import Reward


class RuntimeReward(Reward):
    """The previous estimate of the run time minus the present one, in seconds."""

    def __init__(
        self,
        runtime_count: int,
        warmup_count: int,
        estimator: Callable[[Any], float],
        default_value: float = 0,
    ) -> None:
        super().__init__("runtime", ["Runtime"], default_value, default_negates_returns=True)
        self.runtime_count = runtime_count
        self.warmup_count = warmup_count
        self.estimator = estimator
        self.current_benchmark: Any = None
        self.starting_runtime = self.previous_runtime = 0.0

    def reset(self, benchmark: Any, observation_view: Any) -> None:
        """Times the starting state, if the benchmark is new."""
        if benchmark != self.current_benchmark:
            if not observation_view["IsRunnable"]:
                raise BenchmarkInitError(f"Benchmark is not runnable: {benchmark}")
            self.starting_runtime = self.estimator(observation_view["Runtime"])
            self.current_benchmark = benchmark
        self.previous_runtime = self.starting_runtime

    def update(self, actions: list[int], observations: list[Any], observation_view: Any) -> float:
        """Returns the fall since the last call."""
        (runtimes,) = observations
        if len(runtimes) != self.runtime_count:
            raise ServiceError(
                f"Expected {self.runtime_count} runtimes but received {len(runtimes)}"
            )
        previous, self.previous_runtime = self.previous_runtime, self.estimator(runtimes)
        return previous - self.previous_runtime
