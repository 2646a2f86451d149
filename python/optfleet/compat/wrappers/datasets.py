"""Wrappers that choose each episode's benchmark."""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import numpy as np

from optfleet.compat.wrappers.core import CompilerEnvWrapper


class _Choosing(CompilerEnvWrapper):
    def _choose(self) -> Any:
        raise NotImplementedError

    def reset(self, benchmark: Any = None, **keywords: Any) -> Any:
        if benchmark is not None:
            raise TypeError(f"Benchmark passed to {type(self).__name__}.reset()")
        return self.env.reset(benchmark=self._choose(), **keywords)


class IterateOverBenchmarks(_Choosing):
    """Each reset takes the next benchmark, and raises StopIteration after the last."""

    def __init__(
        self, env: Any, benchmarks: Iterable[Any], fork_shares_iterator: bool = False
    ) -> None:
        super().__init__(env)
        self.benchmarks: Iterator[Any] = iter(benchmarks)
        self.fork_shares_iterator = fork_shares_iterator

    def _choose(self) -> Any:
        return next(self.benchmarks)

    def fork(self) -> Self:
        """A fork, which goes on from the same benchmark."""
        twin = self._around_fork()
        if not self.fork_shares_iterator:
            self.benchmarks, twin.benchmarks = itertools.tee(self.benchmarks)
        return twin


class CycleOverBenchmarks(IterateOverBenchmarks):
    """Starts again after the last benchmark. It keeps all that it has seen."""

    def __init__(
        self, env: Any, benchmarks: Iterable[Any], fork_shares_iterator: bool = False
    ) -> None:
        super().__init__(env, itertools.cycle(benchmarks), fork_shares_iterator)


class CycleOverBenchmarksIterator(_Choosing):
    """The same, but keeps none: it asks for a new iterator each time round, as does a fork."""

    def __init__(self, env: Any, make_benchmark_iterator: Callable[[], Iterable[Any]]) -> None:
        super().__init__(env)
        self.make_benchmark_iterator = make_benchmark_iterator
        self.benchmarks = iter(make_benchmark_iterator())

    def _choose(self) -> Any:
        for benchmark in self.benchmarks:
            return benchmark
        self.benchmarks = iter(self.make_benchmark_iterator())
        return next(self.benchmarks)

    def fork(self) -> Self:
        """A fork, with a new iterator."""
        twin = self._around_fork()
        twin.benchmarks = iter(self.make_benchmark_iterator())
        return twin


class RandomOrderBenchmarks(IterateOverBenchmarks):
    """Draws with replacement. A fork goes on from a copy of the generator."""

    def __init__(
        self, env: Any, benchmarks: Iterable[Any], rng: np.random.Generator | None = None
    ) -> None:
        self._all = list(benchmarks)
        if not self._all:
            raise ValueError("RandomOrderBenchmarks needs at least one benchmark")
        self._rng = rng or np.random.default_rng()
        super().__init__(env, iter(self._draw, None))

    def _draw(self) -> Any:
        return self._all[self._rng.choice(len(self._all))]

    def fork(self) -> Self:
        """A fork, which will draw the same benchmarks."""
        twin = self._around_fork()
        twin._rng = copy.deepcopy(self._rng)
        twin.benchmarks = iter(twin._draw, None)
        return twin
