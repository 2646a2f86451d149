"""The one wrapper that Gym's make() applies by itself."""

from typing import Any

from optfleet.compat.gym.core import Step, Wrapper


class TimeLimit(Wrapper):
    """Ends an episode after `max_episode_steps` steps."""

    def __init__(self, env: Any, max_episode_steps: int | None = None) -> None:
        super().__init__(env)
        self._max_episode_steps = max_episode_steps or env.spec.max_episode_steps
        self._elapsed_steps = 0

    def reset(self, **arguments: Any) -> Any:
        """Resets, and counts from 0."""
        self._elapsed_steps = 0
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Step:
        """Steps. At the limit, the info has "TimeLimit.truncated"."""
        observation, reward, done, info = self.env.step(action)
        self._elapsed_steps += 1
        if self._elapsed_steps < self._max_episode_steps:
            return observation, reward, done, info
        return observation, reward, True, {**info, "TimeLimit.truncated": not done}
