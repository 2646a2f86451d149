"""Stands in for the part of Gym 0.21 that CompilerGym's scripts use."""

from optfleet.compat.gym import core, envs, error, spaces, wrappers
from optfleet.compat.gym.core import ActionWrapper, Env, ObservationWrapper, RewardWrapper, Wrapper
from optfleet.compat.gym.envs.registration import make, register, spec
from optfleet.compat.gym.spaces import Space

__version__ = "0.21.0"

__all__ = [
    "ActionWrapper",
    "Env",
    "ObservationWrapper",
    "RewardWrapper",
    "Space",
    "Wrapper",
    "core",
    "envs",
    "error",
    "make",
    "register",
    "spaces",
    "spec",
    "wrappers",
]
