"""Validation: replaying states, and checking their rewards and their benchmarks' callbacks."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

import optfleet
from optfleet.compat.compiler_env_state import CompilerEnvState
from optfleet.compat.datasets import Benchmark
from optfleet.compat.errors import ServiceError, ValidationError
from optfleet.compat.validation_result import ValidationResult


def _native_reward(env: Any, state: CompilerEnvState) -> float:
    """What `optfleet search` writes for a state: its baselines are clang's. NaN if it has none."""
    words = state.commandline.split()[1:-3]
    try:
        own = optfleet.make(
            fleet=env.fleet, benchmark=state.benchmark, reward_space=env.reward_space.name
        )
        own.reset()
        return own.multistep(words)[1]
    except optfleet.Error:
        return math.nan


def _is_close(expected: float, actual: float) -> bool:
    return math.isclose(expected, actual, rel_tol=1e-5, abs_tol=1e-10)


def _check_reward(env: Any, result: ValidationResult) -> None:
    expected, actual = result.state.reward, env.episode_reward
    if expected is None or env.reward_space is None or not env.reward_space.deterministic:
        return
    result.reward_validated = True
    if not _is_close(expected, actual) and not _is_close(
        expected, _native_reward(env, result.state)
    ):
        result.reward_validation_failed = True
        text = f"Expected reward {expected} but received reward {actual}"
        data = {"expected_reward": expected, "actual_reward": actual}
        result.errors.append(ValidationError(type=text, data=data))


def _check_semantics(env: Any, result: ValidationResult) -> None:
    if env.benchmark.is_validatable():
        errors = env.benchmark.validate(env)
        result.benchmark_semantics_validated = True
        result.benchmark_semantics_validation_failed = bool(errors)
        result.errors += errors


def benchmark_of(state: CompilerEnvState, known: Benchmark) -> Benchmark | str:
    """`known` may have been made from files, and then no dataset has its URI."""
    if known == state.benchmark:
        return known
    if os.path.isfile(state.benchmark):  # as `optfleet search` names a program of the user's
        return Benchmark.from_program(state.benchmark, optfleet.Program(state.benchmark))
    return state.benchmark


def replay(env: Any, state: CompilerEnvState, known: Any) -> ValidationResult:
    """Resets `env`, takes it to `state`, and checks what it finds there."""
    start = time.monotonic()
    result = ValidationResult(state=state, walltime=0)
    env.reset(benchmark_of(state, known))
    try:
        env.apply(state)
    except (ValueError, OSError, ServiceError) as failure:
        result.actions_replay_failed = True
        data = {"exception": str(failure), "exception_type": type(failure).__name__}
        result.errors.append(ValidationError(type="Action replay failed", data=data))
    else:
        _check_reward(env, result)
        _check_semantics(env, result)
    result.walltime = time.monotonic() - start
    return result


def validate_states(
    make_env: Callable[[], Any],
    states: Iterable[CompilerEnvState],
    nproc: int | None = None,
    inorder: bool = False,
) -> Iterator[ValidationResult]:
    """Validates `nproc` states at a time, each in an environment of its own."""

    def validate(state: CompilerEnvState) -> Any:
        with make_env() as env:
            return env.validate(state)

    pool = ThreadPoolExecutor(nproc or len(os.sched_getaffinity(0)))
    try:
        jobs = [pool.submit(validate, state) for state in states]
        for job in jobs if inorder else as_completed(jobs):
            yield job.result()
    finally:
        pool.shutdown(cancel_futures=True)
