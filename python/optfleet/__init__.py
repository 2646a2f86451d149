"""LLVM pass-ordering environments, served by a fleet of workers.

Start with `make()` for one environment, `make_vec()` for many, and `Fleet` to choose the workers
and the log.
"""

import importlib
from typing import TYPE_CHECKING

import gymnasium

from optfleet import _core, datasets, finer, runtime
from optfleet.actions import ACTION_SETS, ACTIONS
from optfleet.batch import Batch, Transitions
from optfleet.env import Env
from optfleet.errors import (
    ActionError,
    Error,
    FleetError,
    HostError,
    LimitError,
    NotFoundError,
    ObservationError,
    ProgramError,
    UsageError,
)
from optfleet.fleet import Fleet, connect, default_fleet, make, make_batch, make_vec
from optfleet.follow import tail
from optfleet.log import Log
from optfleet.program import Program
from optfleet.rewards import Change
from optfleet.sampling import Sampler
from optfleet.settings import ENV_IDS, Options
from optfleet.spaces import OBSERVATION_SPACES, REWARD_SPACES
from optfleet.vector import VectorEnv

__version__ = _core.VERSION

__all__ = [
    "ACTIONS",
    "ACTION_SETS",
    "ENV_IDS",
    "OBSERVATION_SPACES",
    "REWARD_SPACES",
    "ActionError",
    "Batch",
    "Change",
    "Env",
    "Error",
    "Fleet",
    "FleetError",
    "HostError",
    "LimitError",
    "Log",
    "NotFoundError",
    "ObservationError",
    "Options",
    "Program",
    "ProgramError",
    "Sampler",
    "Transitions",
    "UsageError",
    "VectorEnv",
    "connect",
    "datasets",
    "default_fleet",
    "finer",
    "make",
    "make_batch",
    "make_vec",
    "runtime",
    "tail",
]

for _env_id in ENV_IDS:
    gymnasium.register(
        f"optfleet/{_env_id}",
        entry_point="optfleet:make",
        vector_entry_point="optfleet:make_vec",
        kwargs={"env_id": _env_id},
        nondeterministic="run" in ENV_IDS[_env_id],
    )

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports an adapter at its first use, since most load a large library."""
        if name not in ("arrow", "llm", "rllib", "sb3", "torchrl"):
            raise AttributeError(f"module 'optfleet' has no attribute {name!r}")
        return importlib.import_module(f"optfleet.{name}")
