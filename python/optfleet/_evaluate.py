"""Scoring of many (program, sequence) pairs, with a bounded number under way."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from optfleet import _core, spaces, views
from optfleet._program_cache import ProgramCache
from optfleet.actions import Action, as_sequence
from optfleet.errors import PROGRAM_FAULTS, ActionError, Error, UsageError
from optfleet.program import Benchmark, Program, as_program

Actions = str | Iterable[Action]
Pair = tuple[Benchmark, Actions]
Row = dict[str, Any]

# What makes an error row. A fleet in trouble raises.
_FAULTS = (*PROGRAM_FAULTS, ActionError)


@dataclass
class _Job:
    program: Program
    actions: Actions
    env: _core.Env | None = None  # from its start until its row is made
    stepping: bool = False
    row: Row | None = None


def product(benchmarks: Iterable[Benchmark], sequences: Iterable[Actions]) -> Iterator[Pair]:
    """Program-major. Unlike itertools.product, it does not read all of `benchmarks` first."""
    kept = [tuple(one) if isinstance(one, Iterator) else one for one in sequences]
    return ((benchmark, one) for benchmark in benchmarks for one in kept)


class Evaluation:
    def __init__(self, program_cache: ProgramCache, observe: Iterable[str], window: int) -> None:
        self._observe = tuple(dict.fromkeys([observe] if isinstance(observe, str) else observe))
        for name in self._observe:
            spaces.describe(name)
        self._program_cache = program_cache
        self._template = _core.Env(program_cache.core, reward="IrInstructionCount")
        self._window = window
        self._broken: tuple[Program, Error] | None = None  # spares a compile for each sequence

    def rows(self, pairs: Iterable[Pair]) -> Iterator[Row]:
        """In the order of `pairs`. Jobs that are dropped half done cancel themselves."""
        source = iter(pairs)
        jobs: deque[_Job] = deque()
        waiting: deque[_Job] = deque()
        active: list[_Job] = []
        while True:
            if len(jobs) <= self._window // 2:
                new = list(map(self._admit, itertools.islice(source, self._window - len(jobs))))
                jobs += new
                waiting += new
            if not jobs:
                return
            active += self._start_some(waiting)
            active = self._advance(active, blocks=not waiting)
            while jobs and (row := jobs[0].row) is not None:
                jobs.popleft()
                yield row

    def _admit(self, pair: Pair) -> _Job:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise UsageError(
                f"without sequences, give (program, sequence) pairs, not {pair!r:.100}"
            )
        job = _Job(as_program(pair[0]), pair[1])
        self._program_cache.prepare(job.program, self._template, Evaluation)
        return job

    def _start_some(self, waiting: deque[_Job]) -> list[_Job]:
        """Stops before a second compile, so that the workers have something to do meanwhile."""
        started: list[_Job] = []
        while waiting and (not started or self._program_cache.has(waiting[0].program)):
            job = waiting.popleft()
            started.append(job)
            if self._broken and self._broken[0] == job.program:
                job.row = _error_row(job, self._broken[1])
                continue
            try:
                loaded = self._program_cache.load(job.program)
            except _FAULTS as failure:
                self._broken = job.program, failure
                job.row = _error_row(job, failure)
            else:
                job.env = self._template.fork()
                job.env.send_reset(loaded)
        return started

    def _advance(self, active: list[_Job], blocks: bool) -> list[_Job]:
        envs = [(job, job.env) for job in active if job.env is not None]
        if envs:
            self._program_cache.core.poll()
            arrivals = _core.wait([env for _, env in envs], int(blocks))
            for index in np.flatnonzero(arrivals).tolist():
                self._receive(*envs[index])
        return [job for job in active if job.env is not None]

    def _receive(self, job: _Job, env: _core.Env) -> None:
        try:
            result = env.receive()
            if not job.stepping:
                job.stepping = True
                env.send(as_sequence(job.actions), self._observe, True, True, None, True)
                return
            job.row = {
                "benchmark": job.program.name,
                "actions": [name for _, name, _ in env.history()],
                "state_id": result.state_id,
                "outcome": result.outcome,
                "message": result.message,
                "failed_at": None if result.outcome == "PASS" else result.passed,
                "observations": {
                    name: _plain(views.present(name, value))
                    for name, value in zip(self._observe, result.values, strict=True)
                },
            }
        except _FAULTS as failure:
            if not job.stepping:
                self._program_cache.forget(job.program)
            job.row = _error_row(job, failure)
        job.env = None


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


def _error_row(job: _Job, failure: Error) -> Row:
    return {
        "benchmark": job.program.name,
        "actions": [],
        "state_id": None,
        "outcome": "ERROR",
        "message": str(failure),
        "failed_at": None,
        "observations": {},
        "error": type(failure).__name__,
    }
