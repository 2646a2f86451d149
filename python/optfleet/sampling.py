"""Seeded choice of programs.

Draw k of a seed depends on nothing else. So coming programs are known ahead, and a checkpoint of
the order is two numbers.
"""

import hashlib
import logging
import os
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, cast, runtime_checkable

import numpy as np

from optfleet.errors import Error, ProgramError, UsageError
from optfleet.program import Benchmark, Program, as_program

MOST_SKIPS_IN_A_ROW = 100

_log = logging.getLogger("optfleet")


@runtime_checkable
class Sampler(Protocol):
    """A set of programs that need have no length."""

    def sample(self, rng: np.random.Generator, /) -> Benchmark:
        """Returns a program that depends only on what it takes from `rng`."""


Benchmarks = Sequence[Benchmark] | Sampler


class Draw(NamedTuple):
    """A place in a seed's order of programs."""

    seed: int
    number: int = 0

    @classmethod
    def first(cls, seed: int | None) -> "Draw":
        """The start of a seed's order, or without a seed of a random one."""
        if seed is None:
            return cls(secrets.randbits(63))
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise UsageError(f"a seed is an integer of 0 or more, not {seed!r}")
        return cls(int(seed))

    def following(self) -> "Draw":
        """The next place in the same order."""
        return Draw(self.seed, self.number + 1)


class Pool:
    """The programs of a `benchmarks=` option, and the count of those that had to be skipped."""

    def __init__(self, benchmarks: Benchmarks) -> None:
        self.benchmarks = benchmarks
        self.skipped: Counter[str] = Counter()
        self._sampler = benchmarks if isinstance(benchmarks, Sampler) else None
        if self._sampler is not None:
            return
        if isinstance(benchmarks, str | bytes | os.PathLike | Mapping) or not (
            hasattr(benchmarks, "__getitem__") and hasattr(benchmarks, "__len__")
        ):
            raise UsageError(
                "benchmarks is a sequence of programs or has a sample(rng) method; for a "
                "dataset or folder use optfleet.datasets.load(name), and for one "
                f"program benchmark=. Got {benchmarks!r:.100}"
            )
        self._members = cast(Sequence[Benchmark], benchmarks)
        if len(self._members) == 0:
            raise UsageError("benchmarks is empty")

    def at(self, draw: Draw) -> Program:
        """The program of a draw."""
        digest = hashlib.blake2b(b"%d %d" % draw, digest_size=16).digest()
        number = int.from_bytes(digest, "little")
        if self._sampler is not None:
            return as_program(self._sampler.sample(np.random.default_rng(number)))
        return as_program(self._members[number % len(self._members)])

    def skip(self, program: Program, failure: Error, in_a_row: int) -> None:
        """Counts a program that did not load, and raises after too many in a row."""
        if in_a_row >= MOST_SKIPS_IN_A_ROW:
            raise ProgramError(
                f"{in_a_row} sampled programs in a row failed; the last, {program.name}: {failure}"
            ) from failure
        if program.name not in self.skipped:
            _log.warning("skipping %s: %s", program.name, failure)
        self.skipped[program.name] += 1
