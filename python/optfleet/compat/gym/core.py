"""The old Gym API: reset() returns the observation, and step() four values."""

import math
from typing import Any, Self

Step = tuple[Any, Any, bool, dict[str, Any]]


class Env:
    """The base of environments."""

    metadata: Any = {"render.modes": []}  # noqa: RUF012
    reward_range: Any = (-math.inf, math.inf)
    spec: Any = None
    action_space: Any = None
    observation_space: Any = None

    def step(self, action: Any) -> Step:
        """Takes an action, and returns (observation, reward, done, info)."""
        raise NotImplementedError

    def reset(self) -> Any:
        """Starts an episode, and returns its observation."""
        raise NotImplementedError

    def render(self, mode: str = "human") -> Any:
        """Shows the present state."""
        raise NotImplementedError

    def close(self) -> None:
        """There is nothing to release, unless a subclass holds something."""

    def seed(self, seed: int | None = None) -> Any:
        """There is nothing random, unless a subclass adds it."""

    @property
    def unwrapped(self) -> Any:
        """The environment inside all wrappers."""
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __str__(self) -> str:
        name = type(self).__name__
        return f"<{name} instance>" if self.spec is None else f"<{name}<{self.spec.id}>>"


class _Inner:
    """The wrapped environment's attribute, until the wrapper is given one of its own."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, wrapper: Any, owner: type | None = None) -> Any:
        return self if wrapper is None else getattr(wrapper.env, self.name)


class Wrapper(Env):
    """Passes everything on to `env`, unless a subclass overrides it."""

    metadata: Any = _Inner()
    reward_range: Any = _Inner()
    spec: Any = _Inner()
    action_space: Any = _Inner()
    observation_space: Any = _Inner()

    def __init__(self, env: Any) -> None:
        self.env = env

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.env, name)

    def step(self, action: Any) -> Step:
        """Steps `env`."""
        step: Step = self.env.step(action)
        return step

    def reset(self, **arguments: Any) -> Any:
        """Resets `env`."""
        return self.env.reset(**arguments)

    def render(self, mode: str = "human") -> Any:
        """Renders `env`."""
        return self.env.render(mode)

    def close(self) -> None:
        """Closes `env`."""
        self.env.close()

    def seed(self, seed: int | None = None) -> Any:
        """Seeds `env`."""
        return self.env.seed(seed)

    @property
    def unwrapped(self) -> Any:
        """The environment inside all wrappers."""
        return self.env.unwrapped

    def __repr__(self) -> str:
        return f"<{type(self).__name__}{self.env}>"

    __str__ = __repr__


class ObservationWrapper(Wrapper):
    """Changes each observation."""

    def observation(self, observation: Any) -> Any:
        """From the environment's observation to this wrapper's."""
        raise NotImplementedError

    def reset(self, **arguments: Any) -> Any:
        """Resets, and converts the observation."""
        return self.observation(self.env.reset(**arguments))

    def step(self, action: Any) -> Step:
        """Steps, and converts the observation."""
        observation, reward, done, info = self.env.step(action)
        return self.observation(observation), reward, done, info


class RewardWrapper(Wrapper):
    """Changes each reward."""

    def reward(self, reward: Any) -> Any:
        """From the environment's reward to this wrapper's."""
        raise NotImplementedError

    def step(self, action: Any) -> Step:
        """Steps, and converts the reward."""
        observation, reward, done, info = self.env.step(action)
        return observation, self.reward(reward), done, info


class ActionWrapper(Wrapper):
    """Changes each action."""

    def action(self, action: Any) -> Any:
        """From this wrapper's action to the environment's."""
        raise NotImplementedError

    def step(self, action: Any) -> Step:
        """Converts the action, and steps."""
        return super().step(self.action(action))
