"""Gymnasium's spaces, which are Gym's under another name but for Discrete's types and seeding."""

import hashlib
import secrets
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import (
    Box,
    Dict,
    MultiBinary,
    MultiDiscrete,
    Space,
    Tuple,
    flatdim,
    flatten,
    flatten_space,
    unflatten,
)

__all__ = [
    "Box",
    "Dict",
    "Discrete",
    "MultiBinary",
    "MultiDiscrete",
    "Space",
    "Tuple",
    "flatdim",
    "flatten",
    "flatten_space",
    "unflatten",
]


class Discrete(gymnasium.spaces.Discrete):  # type: ignore[type-arg,unused-ignore]
    """Its size and samples are Python ints, and a seed gives the samples that Gym 0.21 gave."""

    n: Any
    _np_random: Any

    def __init__(self, n: int, seed: int | None = None) -> None:
        super().__init__(n)
        self.n = int(n)
        if seed is not None:
            self.seed(seed)

    def seed(self, seed: int | None = None) -> Any:
        """Seeds the samples, and returns the seed in a list."""
        number = secrets.randbits(64) if seed is None else int(seed) % 2**64
        digest = hashlib.sha512(str(number).encode()).digest()
        self._np_random = np.random.RandomState(np.frombuffer(digest[:8], "<u4"))
        return [number]

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        """Draws an int uniformly."""
        if self._np_random is None:
            self.seed()
        return int(self._np_random.randint(self.n))


def __getattr__(name: str) -> Any:
    # TorchRL asks whether a space is a gym.spaces.space.Space, and goes on to Gymnasium only after
    # an ImportError. A yes would make it take every Gymnasium environment for one of Gym 0.21.
    if name == "space":
        raise ImportError("the stand-in for Gym has no gym.spaces.space; use gym.spaces.Space")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
