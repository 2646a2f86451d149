"""Wrappers that limit, count or undo steps."""

from collections.abc import Iterable
from typing import Any, Self

from optfleet.compat.errors import SessionNotFound
from optfleet.compat.util.gym_type_hints import StepType
from optfleet.compat.wrappers.core import CompilerEnvWrapper


class TimeLimit(CompilerEnvWrapper):
    """Ends an episode after `max_episode_steps` actions, by default the limit of its id."""

    def __init__(self, env: Any, max_episode_steps: int | None = None) -> None:
        super().__init__(env)
        if env.spec is not None:
            if max_episode_steps is None:
                max_episode_steps = env.spec.max_episode_steps
            env.spec.max_episode_steps = max_episode_steps
        self._max_episode_steps = max_episode_steps
        self._elapsed_steps: int | None = None

    def reset(self, *arguments: Any, **keywords: Any) -> Any:
        """Resets, and counts from 0."""
        self._elapsed_steps = 0
        return super().reset(*arguments, **keywords)

    def multistep(self, actions: Iterable[Any], *arguments: Any, **keywords: Any) -> StepType:
        """Takes the actions. At the limit, the info has "TimeLimit.truncated"."""
        if self._elapsed_steps is None:
            raise AssertionError("Cannot call env.step() before calling reset()")
        actions = list(actions)
        with self._logged_row() as row:
            observation, reward, done, info = super().multistep(actions, *arguments, **keywords)
            self._elapsed_steps += len(actions)
            if self._max_episode_steps is None or self._elapsed_steps < self._max_episode_steps:
                return observation, reward, done, info
            row.truncated |= not done
        return observation, reward, True, {**info, "TimeLimit.truncated": not done}

    def fork(self) -> Self:
        """A fork, with as many steps left."""
        return self._around_fork()


class Counter(CompilerEnvWrapper):
    """Counts calls in `counters`. A fork is of the wrapped environment, and is not counted on."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.counters = dict.fromkeys(("close", "reset", "step", "fork"), 0)

    def close(self) -> None:
        """Counts the call, and passes it on."""
        self.counters["close"] += 1
        self.env.close()

    def reset(self, *arguments: Any, **keywords: Any) -> Any:
        """Counts the call, and passes it on."""
        self.counters["reset"] += 1
        return super().reset(*arguments, **keywords)

    def step(self, *arguments: Any, **keywords: Any) -> Any:
        """Counts the call, and passes it on."""
        self.counters["step"] += 1
        return self.env.step(*arguments, **keywords)

    def fork(self) -> Any:
        """Counts the call, and passes it on."""
        self.counters["fork"] += 1
        return self.env.fork()


class ForkOnStep(CompilerEnvWrapper):
    """Keeps in `stack` the environment as it was before each step()."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.stack: list[Any] = []

    def undo(self) -> Any:
        """Takes the last step back and returns the environment, or None if there is none."""
        if not self.stack:
            return None
        self.env.close()
        self.env = self.stack.pop()
        return self.env

    def _forget(self) -> None:
        while self.stack:
            self.stack.pop().close()

    def close(self) -> None:
        """Empties the stack, and closes."""
        self._forget()
        self.env.close()

    def reset(self, *arguments: Any, **keywords: Any) -> Any:
        """Empties the stack, and resets."""
        self._forget()
        return super().reset(*arguments, **keywords)

    def step(self, *arguments: Any, **keywords: Any) -> Any:
        """Puts a fork on the stack, and steps."""
        if not self.env.in_episode:
            raise SessionNotFound("Must call reset() before step()")
        before = self.env.fork()
        step = self.env.step(*arguments, **keywords)
        self.stack.append(before)
        return step
