"""Steps of environments that have a `reward_function`.

The last row of such a request waits in the library until it is given its reward. That must come
before anything else touches the episode: a reset or a mask would let the row go without one.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optfleet import _core, rewards
from optfleet._episode import Episode
from optfleet._observations import Observations
from optfleet.actions import Action
from optfleet.rewards import Change


def _change(
    episode: Episode, before: _core.Env, actions: tuple[Action, ...], *results: Any
) -> Change:
    reward, terminated, truncated, had_no_effect, outcome = results
    return Change(
        reward=reward,
        actions=actions,
        outcome=outcome,
        had_no_effect=had_no_effect,
        terminated=terminated,
        truncated=truncated,
        benchmark=episode.program.name,
        before=Observations(before),
        after=Observations(episode.core.fork()),
    )


def _compute_and_log(episodes: Sequence[Episode], changes: Sequence[Change]) -> list[float]:
    """If the function raises, the steps stay taken, and the rest are logged without a reward."""
    given = [math.nan] * len(episodes)
    try:
        for row, (episode, change) in enumerate(zip(episodes, changes, strict=True)):
            function = episode.config.options["reward_function"]
            assert function is not None
            given[row] = rewards.apply(function, change)
    finally:
        for episode, reward in zip(episodes, given, strict=True):
            episode.core.set_reward(reward)
    return given


def run(episode: Episode, actions: tuple[Action, ...]) -> _core.Result:
    """One environment's request."""
    before = episode.core.fork()
    result = episode.core.run(actions, (), True, True, episode.config.own_reward)
    change = _change(episode, before, actions, *result[1:4], result.had_no_effect, result.outcome)
    return _core.Result((result[0], *_compute_and_log([episode], [change]), *result[2:]))


def reward_steps(
    episodes: Sequence[Episode],
    before: dict[int, _core.Env],
    actions: NDArray[np.int64],
    results: Sequence[NDArray[Any]],
) -> None:
    """Replaces rewards, the first of `results`, in the rows of `before`. The others were resets."""
    changes = [
        _change(episodes[row], core, (actions.item(row),), *(one.item(row) for one in results))
        for row, core in before.items()
    ]
    results[0][list(before)] = _compute_and_log([episodes[row] for row in before], changes)
