"""Spaces of actions, observations and rewards."""

from optfleet.compat.spaces.actions import Commandline, CommandlineFlag, Discrete, NamedDiscrete
from optfleet.compat.spaces.reward import DefaultRewardFromObservation, Reward
from optfleet.compat.spaces.runtime_reward import RuntimeReward
from optfleet.compat.spaces.values import (
    Box,
    Dict,
    Permutation,
    Scalar,
    Sequence,
    SpaceSequence,
    Tuple,
)

__all__ = [
    "Box",
    "Commandline",
    "CommandlineFlag",
    "DefaultRewardFromObservation",
    "Dict",
    "Discrete",
    "NamedDiscrete",
    "Permutation",
    "Reward",
    "RuntimeReward",
    "Scalar",
    "Sequence",
    "SpaceSequence",
    "Tuple",
]
