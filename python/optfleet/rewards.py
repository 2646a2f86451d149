"""A user's own reward: the environment returns it, and the log stores it."""

import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from optfleet.actions import Action
from optfleet.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class Change:
    """What a `reward_function` is told of a step, or of a whole multistep.

    Attributes:
        reward: That of the reward space, with any `failure_reward`.
        actions: What was asked for.
        outcome: "PASS", or how the step failed.
        had_no_effect: Whether the state is as before.
        terminated: Whether the episode has ended.
        truncated: Whether it has reached `max_episode_steps`.
        benchmark: The program's name.
        before: The earlier state in any space, computed on demand.
        after: The same of the new state.
    """

    reward: float
    actions: tuple[Action, ...]
    outcome: str
    had_no_effect: bool
    terminated: bool
    truncated: bool
    benchmark: str
    before: Mapping[str, Any]
    after: Mapping[str, Any]


RewardFunction = Callable[[Change], float]


def name_of(function: RewardFunction | None) -> str | None:
    """The reward space of its episodes in the log."""
    if function is None:
        return None
    if not callable(function):
        raise UsageError(
            f"reward_function takes an optfleet.Change; {function!r:.100} is no function"
        )
    named = getattr(function, "func", function)  # a functools.partial has no name
    return str(getattr(named, "__name__", type(named).__name__))


def apply(function: RewardFunction, change: Change) -> float:
    """Calls a `reward_function`, and checks that it gave a number."""
    reward: Any = function(change)
    if not isinstance(reward, numbers.Real) or math.isnan(reward):
        raise UsageError(f"{name_of(function)} must return a number, not {reward!r:.100}")
    return float(reward)
