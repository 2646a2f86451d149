"""What an environment and its wrappers have in common."""

import warnings
from collections.abc import Iterable
from typing import Any

from optfleet.compat._gym import gym
from optfleet.compat.spaces.actions import is_many
from optfleet.compat.util.gym_type_hints import StepType

TIMEOUT_SECONDS = 300

Spaces = Iterable[Any] | None  # names, or the spaces themselves


def _deprecated(message: str) -> None:
    warnings.warn(message, DeprecationWarning, stacklevel=4)


def renamed(
    observation_spaces: Spaces, reward_spaces: Spaces, observations: Spaces, rewards: Spaces
) -> tuple[Spaces, Spaces]:
    """Folds the two older keywords of step() and multistep() into the present ones."""
    if observations is not None:
        _deprecated("the argument `observations` is now `observation_spaces`")
        observation_spaces = observations
    if rewards is not None:
        _deprecated("the argument `rewards` is now `reward_spaces`")
        reward_spaces = rewards
    return observation_spaces, reward_spaces


def _as_list(action: Any) -> Any:
    if isinstance(action, int | str) or not is_many(action):
        return [action]
    _deprecated("step() takes one action; give a list to multistep()")
    return action


class CompilerEnv(gym.Env):
    """The base of environments and their wrappers."""

    def step(
        self,
        action: Any,
        observation_spaces: Spaces = None,
        reward_spaces: Spaces = None,
        observations: Spaces = None,
        rewards: Spaces = None,
        timeout: float = TIMEOUT_SECONDS,
    ) -> StepType:
        """multistep() of one action."""
        seen, scored = renamed(observation_spaces, reward_spaces, observations, rewards)
        # Scripts override multistep() without a `timeout`.
        limit: dict[str, Any] = {} if timeout == TIMEOUT_SECONDS else {"timeout": timeout}
        return self.multistep(
            _as_list(action), observation_spaces=seen, reward_spaces=scored, **limit
        )

    def multistep(
        self,
        actions: Iterable[Any],
        observation_spaces: Spaces = None,
        reward_spaces: Spaces = None,
        observations: Spaces = None,
        rewards: Spaces = None,
        timeout: float = TIMEOUT_SECONDS,
    ) -> StepType:
        """Takes actions, and returns (observation, reward, done, info)."""
        raise NotImplementedError("abstract class")

    def fork(self) -> Any:
        """Returns a copy that goes on by itself."""
        raise NotImplementedError("abstract class")

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self.fork()
