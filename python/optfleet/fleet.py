"""Fleets: private ones, connections to shared ones, and the default one of a process.

A Fleet is an address and, once used, a connection that belongs to one process. A copy that was
unpickled or inherited through fork() connects by itself, and never stops the original's processes.
A fleet that nobody closes is flushed and closed when it is collected, or at exit.
"""

import json
import multiprocessing.util
import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Sized
from typing import Any, Self, Unpack

from gymnasium.vector import AutoresetMode

from optfleet import _checks, _core
from optfleet._evaluate import Actions, Evaluation, Pair, Row, product
from optfleet._program_cache import ProgramCache
from optfleet.batch import Batch
from optfleet.env import Env
from optfleet.errors import UsageError
from optfleet.program import Benchmark, Path, Program
from optfleet.settings import DEFAULT_ID, Options
from optfleet.vector import VectorEnv


class _Process:
    """What this module keeps for the process. A forked child starts afresh."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.default: Fleet | None = None
        self.by_address: weakref.WeakValueDictionary[Any, Fleet] = weakref.WeakValueDictionary()


_process = _Process()
os.register_at_fork(after_in_child=_process.__init__)  # type: ignore[misc]


def _close_forgotten(program_cache: ProgramCache) -> None:
    """For a fleet that nobody closed, when it is collected or the process ends."""
    if program_cache.core.is_open:
        try:
            program_cache.core.close()
        finally:
            if program_cache.core.is_open:
                program_cache.core.abandon()
            program_cache.stop()


def _absolute(path: Path | None) -> bytes:
    """A path as the binding takes it, where empty means none."""
    return b"" if path is None else os.fsencode(os.path.abspath(os.path.expanduser(path)))


class Fleet:
    """A private fleet: a broker, workers and, with `log`, a logger.

    It ends with `close()`, or else with this process. Threads may share it. It pickles as its
    endpoint, so other processes can use it too. Times are in seconds.

    Args:
        workers: How many. Default: one for each usable core.
        log: An SQLite file that gets every step.
        record: Further spaces for the log to store, or "compilergym" for that project's tables.
        commit_interval: How long the logger may wait for more rows before a commit.
        batch_rows: The logger commits once this many rows have come.
        cache_mb: The size of the cache of steps. Default: 512. With 0 no step is reused.
        cache_dir: A folder that keeps results for later fleets.
        cache_dir_mb: The limit on that folder. Default: 4096.
        step_timeout: The time limit of each action.
        memory_mb: The memory limit of each action.
        cpu: The CPU to optimise for. Default: a generic one.
        patience: How long a call waits without a broker, a worker or the logger. Default: 60.

    Example:
        ```python
        with optfleet.Fleet(workers=2, log="run.db") as fleet:
            env = fleet.make("llvm-autophase-ic-v0")
        ```
    """

    def __init__(
        self,
        workers: int | None = None,
        log: Path | None = None,
        *,
        record: str | Iterable[str] | None = None,
        commit_interval: float | None = None,
        batch_rows: int | None = None,
        cache_mb: int | None = None,
        cache_dir: Path | None = None,
        cache_dir_mb: int | None = None,
        step_timeout: float | None = None,
        memory_mb: int | None = None,
        cpu: str | None = None,
        patience: float | None = None,
    ) -> None:
        self._set_address("", _limits(step_timeout, memory_mb, patience))
        self._open(
            workers=_checks.whole_or_zero("workers", workers),
            log=_absolute(log),
            cache_mb=0 if cache_mb is None else _checks.whole("cache_mb", cache_mb, least=0),
            no_cache=cache_mb == 0,
            cache_dir=_absolute(cache_dir),
            cache_dir_mb=_checks.whole_or_zero("cache_dir_mb", cache_dir_mb),
            record=record if record is None or isinstance(record, str) else ",".join(record),
            commit_interval_ms=_checks.milliseconds("commit_interval", commit_interval),
            batch_rows=_checks.whole_or_zero("batch_rows", batch_rows),
            cpu=cpu,
        )

    def _set_address(self, endpoint: str, limits: dict[str, Any]) -> None:
        self._endpoint = endpoint
        self._limits = limits
        self._opened: ProgramCache | None = None
        self._closed = False

    def _open(self, **how: Any) -> ProgramCache:
        arguments: dict[str, Any] = {**how, **self._limits}
        core = _core.Fleet(**arguments)
        self._endpoint = core.endpoint
        self._opened = program_cache = ProgramCache(core)
        _process.by_address.setdefault(_address(self._endpoint, self._limits), self)
        self._register_finalizer()
        # A new multiprocessing child drops the finalizers of what it has just unpickled.
        multiprocessing.util.register_after_fork(self, Fleet._register_finalizer)
        return program_cache

    def _register_finalizer(self) -> None:
        """Unlike atexit, multiprocessing's finalizers also run when one of its children ends."""
        if self._opened is not None and self._opened.core.is_open:
            self._finalizer = multiprocessing.util.Finalize(
                self, _close_forgotten, (self._opened,), exitpriority=-100
            )

    @property
    def _program_cache(self) -> ProgramCache:
        """Connects first if this object was unpickled, or inherited through fork()."""
        program_cache = self._opened
        if program_cache is not None and program_cache.core.is_open:
            return program_cache
        with _process.lock:
            if self._closed:
                raise UsageError("the fleet is closed")
            if self._opened is not None and self._opened.core.is_open:
                return self._opened
            return self._open(endpoint=self._endpoint)

    @property
    def endpoint(self) -> str:
        """Where other processes connect."""
        return self._endpoint

    @property
    def closed(self) -> bool:
        """Whether `close()` has succeeded."""
        return self._closed

    def make(self, env_id: str = DEFAULT_ID, **options: Unpack[Options]) -> Env:
        """Makes one Gymnasium environment.

        Args:
            env_id: A key of `ENV_IDS`, which presets some options.
            **options: See `Options`.
        """
        return Env(self, env_id, options)

    def make_batch(
        self, env_id: str = DEFAULT_ID, num_envs: int = 1, **options: Unpack[Options]
    ) -> Batch:
        """Makes `num_envs` environments that never reset by themselves. The rest is as `make()`."""
        return Batch(self, env_id, num_envs, options)

    def make_vec(
        self,
        env_id: str = DEFAULT_ID,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        batch_size: int | None = None,
        **options: Unpack[Options],
    ) -> VectorEnv:
        """Makes a Gymnasium vector environment that sends one message a step.

        Args:
            env_id: A key of `ENV_IDS`, which presets some options.
            num_envs: How many environments.
            autoreset_mode: "next_step", "same_step" or "disabled", as in Gymnasium.
            batch_size: If below `num_envs`, a step returns the first so many to finish.
            **options: See `Options`.
        """
        return VectorEnv(Batch(self, env_id, num_envs, options), autoreset_mode, batch_size)

    def evaluate(
        self,
        benchmarks: Iterable[Benchmark] | Iterable[Pair] | Benchmark,
        sequences: Iterable[Actions] | None = None,
        *,
        observe: Iterable[str] = ("IrInstructionCount",),
        progress: bool | None = None,
    ) -> list[Row]:
        """Runs every sequence on every program.

        Args:
            benchmarks: One program or several. Without `sequences`, (program, sequence) pairs.
            sequences: Each is a list of actions, or a string with blanks between them.
            observe: The spaces to observe at the end of each sequence.
            progress: Whether to show a bar. Default: if stderr is a terminal.

        Returns:
            A dict for each pair, program by program, with "benchmark", "actions", "state_id",
            "outcome", "message", "failed_at" and "observations". A bad program or sequence has the
            outcome "ERROR", and the name of the exception in "error".
        """
        return list(self.evaluate_iter(benchmarks, sequences, observe=observe, progress=progress))

    def evaluate_iter(
        self,
        benchmarks: Iterable[Benchmark] | Iterable[Pair] | Benchmark,
        sequences: Iterable[Actions] | None = None,
        *,
        observe: Iterable[str] = ("IrInstructionCount",),
        progress: bool | None = False,
        window: int = 1024,
    ) -> Iterator[Row]:
        """Yields the rows of evaluate(), and reads at most `window` pairs ahead of them."""
        evaluation = Evaluation(self._program_cache, observe, _checks.whole("window", window))
        pairs: Any = benchmarks
        if isinstance(benchmarks, str | os.PathLike | Program):
            pairs = [benchmarks]
        total = len(pairs) if isinstance(pairs, Sized) else None
        if sequences is not None:
            if isinstance(sequences, str):
                raise UsageError(f"sequences is a list of sequences, such as [{sequences!r:.100}]")
            sequences = list(sequences)
            total = None if total is None else total * len(sequences)
            pairs = product(pairs, sequences)
        return self._stream(evaluation.rows(pairs), total, progress)

    def _stream(
        self, rows: Iterator[Row], total: int | None, progress: bool | None
    ) -> Iterator[Row]:
        """A method, so that the fleet lasts as long as the iterator."""
        if progress is False:
            yield from rows
            return
        from tqdm import tqdm

        yield from tqdm(rows, total=total, unit="row", disable=False if progress else None)

    def status(self) -> dict[str, Any]:
        """The dict of `optfleet status --json`."""
        report: dict[str, Any] = json.loads(self._program_cache.core.report())
        return report

    def flush(self) -> None:
        """Returns once every step taken so far is in the log."""
        self._program_cache.core.flush()

    def close(self, *, flush: bool = True) -> None:
        """Flushes the log, disconnects, and stops a private fleet.

        Args:
            flush: If false, give up the rows that are not yet in the log.

        Raises:
            FleetError: The flush failed. The fleet then stays open.
        """
        program_cache = self._opened
        if program_cache is not None and program_cache.core.is_open:
            if flush:
                program_cache.core.close()
            else:
                program_cache.core.abandon()
            self._closed = True
            self._finalizer.cancel()
            program_cache.stop()
        self._closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _find, (self._endpoint, self._limits)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<Fleet {self._endpoint}{' closed' if self._closed else ''}>"


def _limits(step_timeout: Any, memory_mb: Any, patience: Any) -> dict[str, Any]:
    return {
        "step_timeout_ms": _checks.milliseconds("step_timeout", step_timeout),
        "memory_mb": _checks.whole_or_zero("memory_mb", memory_mb),
        "patience_ms": _checks.milliseconds("patience", patience),
    }


def _address(endpoint: str, limits: dict[str, Any]) -> Any:
    return endpoint, tuple(limits.items())


def _unopened(endpoint: str, limits: dict[str, Any]) -> Fleet:
    fleet = object.__new__(Fleet)
    fleet._set_address(endpoint, limits)
    return fleet


def _find(endpoint: str, limits: dict[str, Any]) -> Fleet:
    """Unpickles. All copies in one process share a connection, which is made at first use."""
    with _process.lock:
        fleet = _process.by_address.get(_address(endpoint, limits))
        if fleet is None or fleet.closed:
            fleet = _process.by_address[_address(endpoint, limits)] = _unopened(endpoint, limits)
        return fleet


def connect(
    endpoint: str | os.PathLike[str],
    *,
    keys: Path | None = None,
    step_timeout: float | None = None,
    memory_mb: int | None = None,
    patience: float | None = None,
    timeout: float | None = None,
) -> Fleet:
    """Connects to a broker that is running. The limits and `patience` are as for `Fleet`.

    Args:
        endpoint: Such as "tcp://127.0.0.1:5555", or the path of an endpoint file, or several of
            either between commas.
        keys: A file from `optfleet keygen`. Default: `$OPTFLEET_KEYS`.
        timeout: Seconds to wait for the broker. Default: 5, or `patience` for an endpoint file.

    Raises:
        FleetError: No broker answered in time, or it refused this client.
    """
    if isinstance(endpoint, os.PathLike):
        endpoint = os.path.abspath(endpoint)
    if not isinstance(endpoint, str) or not endpoint:
        raise UsageError(f"an endpoint looks like tcp://127.0.0.1:5555, not {endpoint!r}")
    limits = _limits(step_timeout, memory_mb, patience)
    if keys is not None:
        limits["keys"] = os.path.abspath(keys)
    fleet = _unopened(endpoint, limits)
    fleet._open(endpoint=endpoint, connect_timeout_ms=_checks.milliseconds("timeout", timeout))
    return fleet


def default_fleet() -> Fleet:
    """This process's fleet: the one at $OPTFLEET_BROKER, or else a private one."""
    with _process.lock:
        if _process.default is None or _process.default.closed:
            endpoint = os.environ.get("OPTFLEET_BROKER")
            _process.default = connect(endpoint) if endpoint else Fleet()
        return _process.default


def make(
    env_id: str = DEFAULT_ID, *, fleet: Fleet | None = None, **options: Unpack[Options]
) -> Env:
    """`Fleet.make()` on `fleet`, or else on `default_fleet()`."""
    return (fleet or default_fleet()).make(env_id, **options)


def make_batch(
    env_id: str = DEFAULT_ID,
    num_envs: int = 1,
    *,
    fleet: Fleet | None = None,
    **options: Unpack[Options],
) -> Batch:
    """`Fleet.make_batch()` on `fleet`, or else on `default_fleet()`."""
    return (fleet or default_fleet()).make_batch(env_id, num_envs, **options)


def make_vec(
    env_id: str = DEFAULT_ID,
    num_envs: int = 1,
    *,
    fleet: Fleet | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    batch_size: int | None = None,
    **options: Unpack[Options],
) -> VectorEnv:
    """`Fleet.make_vec()` on `fleet`, or else on `default_fleet()`."""
    return (fleet or default_fleet()).make_vec(
        env_id, num_envs, autoreset_mode=autoreset_mode, batch_size=batch_size, **options
    )
