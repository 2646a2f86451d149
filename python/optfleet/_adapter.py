"""What the adapters to RL libraries share: their arguments, and observations as floats."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np
from numpy.typing import DTypeLike

from optfleet.batch import Batch
from optfleet.errors import UsageError
from optfleet.fleet import Fleet, default_fleet
from optfleet.settings import Options, complete
from optfleet.vector import VectorEnv

# Not make()'s default, which has neither an observation nor a reward to learn from.
DEFAULT_ID = "llvm-autophase-ic-v0"

# An adapter's positional arguments are ([fleet,] [env_id, [num_envs]]), or environments that exist.
Argument = Fleet | str | int | VectorEnv | Batch


class BatchSpec(NamedTuple):
    fleet: Fleet
    env_id: str
    num_envs: int | None
    options: Options

    def make(self) -> Batch:
        count = 1 if self.num_envs is None else self.num_envs
        return self.fleet.make_batch(self.env_id, count, **self.options)


def read_arguments(
    given: tuple[Argument, ...],
    fleet: Fleet | None,
    env_id: str | None,
    num_envs: int | None,
    options: Options,
) -> Batch | BatchSpec:
    """Returns the batch that was handed over, or else how to make one."""
    named: dict[str, Any] = {"fleet": fleet, "env_id": env_id, "num_envs": num_envs}
    if given and isinstance(given[0], VectorEnv | Batch):
        if len(given) > 1 or options or any(value is not None for value in named.values()):
            raise UsageError("these environments exist already; give their options to make_vec()")
        return given[0].batch if isinstance(given[0], VectorEnv) else given[0]
    if given and not isinstance(given[0], Fleet | str):
        raise UsageError(
            "the first argument is an environment id, a fleet, or an unwrapped result of "
            f"make_vec(); not {given[0]!r:.100}"
        )
    names = list(named)[0 if given and isinstance(given[0], Fleet) else 1 :]
    if len(given) > len(names):
        raise TypeError(f"after {', '.join(names)}, arguments are given by name")
    for name, value in zip(names, given, strict=False):
        if named[name] is not None:
            raise TypeError(f"{name} is given twice")
        named[name] = value
    if not isinstance(named["fleet"], Fleet | None):
        raise UsageError(f"fleet is a Fleet or the result of connect(), not {fleet!r:.100}")
    env_id = DEFAULT_ID if named["env_id"] is None else named["env_id"]
    complete(env_id, options)  # so that a misspelling starts no fleet
    return BatchSpec(named["fleet"] or default_fleet(), env_id, named["num_envs"], options)


def numeric_space(space: gymnasium.Space[Any], dtype: DTypeLike, user: str) -> gymnasium.Space[Any]:
    """Returns `space` with vectors of `dtype`, or refuses one that a network cannot read."""
    if isinstance(space, gymnasium.spaces.Discrete):
        return space
    if not isinstance(space, gymnasium.spaces.Box):
        raise UsageError(
            f"{user} needs numbers as observations, not {space}; "
            'use, for example, observation_space="Autophase"'
        )
    kind: np.dtype[Any] = np.dtype(dtype)
    if kind not in (np.float32, np.float64, space.dtype):
        raise UsageError(f"observation_dtype is float32, float64 or {space.dtype}, not {kind}")
    return gymnasium.spaces.Box(space.low.astype(kind), space.high.astype(kind), dtype=kind.type)
