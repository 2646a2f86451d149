"""Reward spaces. They run in the client, on observations."""

import math
from typing import Any

from optfleet.compat.spaces.values import Scalar


class Reward(Scalar):
    """Subclasses define update(), and reset() if they keep anything between steps."""

    def __init__(
        self,
        name: str,
        observation_spaces: list[str] | None = None,
        default_value: float = 0,
        min: float | None = None,
        max: float | None = None,
        default_negates_returns: bool = False,
        success_threshold: float | None = None,
        deterministic: bool = False,
        platform_dependent: bool = True,
    ) -> None:
        super().__init__(name, -math.inf if min is None else min, math.inf if max is None else max)
        self.observation_spaces = observation_spaces or []
        self.default_value = default_value
        self.default_negates_returns = default_negates_returns
        self.success_threshold = success_threshold
        self.deterministic = deterministic
        self.platform_dependent = platform_dependent

    def reset(self, benchmark: Any, observation_view: Any) -> None:
        """Called at the start of each episode."""

    def update(self, actions: list[int], observations: list[Any], observation_view: Any) -> Any:
        """Returns the reward since the last call, given a value in each of `observation_spaces`."""
        raise NotImplementedError("abstract class")

    def reward_on_error(self, episode_reward: float | None) -> float:
        """The reward of a step that fails."""
        if self.default_negates_returns:
            return self.default_value - (episode_reward or 0)
        return self.default_value

    @property
    def range(self) -> tuple[float, float]:
        """The lowest reward and the highest."""
        return self.min, self.max

    def __eq__(self, other: object) -> bool:
        return self.name == (other.name if isinstance(other, Reward) else other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name


class DefaultRewardFromObservation(Reward):
    """The rise in one observation."""

    def __init__(self, observation_name: str, **options: Any) -> None:
        super().__init__(observation_name, [observation_name], **options)
        self.previous_value: Any = None

    def reset(self, benchmark: Any, observation_view: Any) -> None:
        """Forgets the previous value."""
        self.previous_value = None

    def update(self, actions: list[int], observations: list[Any], observation_view: Any) -> float:
        """Returns the rise since the last call."""
        previous, self.previous_value = self.previous_value, observations[0]
        return float(self.previous_value - (previous or 0))
