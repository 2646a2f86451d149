"""Runs functions as jobs: in local processes, in this one, on Slurm, or not at all."""

import contextlib
import enum
import functools
import importlib
import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, Self

from optfleet.compat._record import Record

_logger = logging.getLogger("compiler_gym.util.executor")


class _Job:
    def __init__(
        self, job_id: int, result: Callable[[], Any], cancel: Callable[[], Any] = bool
    ) -> None:
        self.job_id = job_id
        self.result = functools.cache(result)
        self.cancel = cancel


# From a job's number, and the call to make.
_Start = Callable[[int, Callable[[], Any]], Any]


class WrappedExecutor:
    """What get_executor() yields."""

    def __init__(self, start: _Start, name: str) -> None:
        self._start = start
        self.name = name
        self.jobs: list[Any] = []

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        """Returns a job, which has job_id, result() and cancel()."""
        job = self._start(len(self.jobs) + 1, functools.partial(function, *arguments, **keywords))
        _logger.info("Submitting job %s to %s ...", job.job_id, self.name)
        self.jobs.append(job)
        return job

    def __repr__(self) -> str:
        return self.name


def wait_on_jobs(
    jobs: list[Any], executor_name: str = "executor", cancel_on_error: bool = True
) -> None:
    """Raises the first failure, after cancelling the jobs behind it."""
    _logger.info("Waiting for %d %s jobs to complete", len(jobs), executor_name)
    for done, job in enumerate(jobs, 1):
        try:
            job.result()
        except BaseException:
            for other in jobs[done:] if cancel_on_error else ():
                other.cancel()
            raise
        _logger.info("Jobs completed = %d of %d ...", done, len(jobs))


@contextlib.contextmanager
def _processes(cpus: int, timeout_hours: float) -> Iterator[_Start]:
    pool = ProcessPoolExecutor(cpus)

    def start(number: int, call: Callable[[], Any]) -> _Job:
        future = pool.submit(call)
        return _Job(number, lambda: future.result(timeout_hours * 3600), future.cancel)

    try:
        yield start
    except BaseException:
        # Before Python 3.14 there is no public way to stop a job that is running.
        for process in list(pool._processes.values()):
            process.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


class Executor(Record):
    """Where and how to run jobs."""

    class Type(str, enum.Enum):  # noqa: UP042
        """On Slurm, in local processes, in this process, or not at all."""

        SLURM = "slurm"
        LOCAL = "local"
        DEBUG = "debug"
        NOOP = "noop"

    type: Type
    slurm_partition: str | None = None
    cpus: int = 1
    gpus: int = 0
    timeout_hours: float = 12
    block: bool = False

    def _check(self) -> None:
        self.type = self.Type(self.type)
        self.cpus = int(self.cpus)
        if self.cpus == -1 and self.type == "local":
            self.cpus = len(os.sched_getaffinity(0))
        self.block = self.block or self.type != "slurm"

    @classmethod
    def get_default_local_executor(cls) -> Self:
        """One with a process for each usable core."""
        return cls(type="local", cpus=-1)

    def _slurm(self, logs_dir: Path, cpus: int, timeout_hours: float) -> _Start:
        try:
            cluster = importlib.import_module("submitit").AutoExecutor(folder=logs_dir)
        except ModuleNotFoundError:
            raise OSError("the slurm executor needs submitit: pip install submitit") from None
        cluster.update_parameters(
            timeout_min=round(timeout_hours * 60),
            nodes=1,
            cpus_per_task=cpus,
            gpus_per_node=self.gpus,
            slurm_partition=self.slurm_partition,
        )
        return lambda _, call: cluster.submit(call)

    @contextlib.contextmanager
    def get_executor(
        self, logs_dir: Path, timeout_hours: float | None = None, cpus: int | None = None
    ) -> Iterator[WrappedExecutor]:
        """With `block`, the end of the `with` waits for every job."""
        cpus, timeout_hours = cpus or self.cpus, timeout_hours or self.timeout_hours
        with contextlib.ExitStack() as stack:
            if self.type == "slurm":
                executor = WrappedExecutor(self._slurm(logs_dir, cpus, timeout_hours), "slurm")
            elif self.type == "local":
                start = stack.enter_context(_processes(cpus, timeout_hours))
                executor = WrappedExecutor(start, "local")
            elif self.type == "debug":
                executor = WrappedExecutor(_Job, "local")
            else:
                executor = WrappedExecutor(lambda number, _: _Job(number, lambda: None), "noop")
            yield executor
            if self.block:
                wait_on_jobs(executor.jobs, executor.name)
