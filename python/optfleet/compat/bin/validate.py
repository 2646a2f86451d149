"""Replays the states in CSV files, and checks their rewards. "-" is standard input."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from optfleet import _files
from optfleet.compat.bin import _flags
from optfleet.compat.bin._flags import Flag
from optfleet.compat.compiler_env_state import CompilerEnvState, CompilerEnvStateReader
from optfleet.compat.datasets.benchmark import uri_path
from optfleet.compat.util import statistics
from optfleet.compat.validate import validate_states
from optfleet.compat.validation_result import ValidationResult

FLAGS = (
    _flags.NPROC,
    Flag("inorder", False, "print results in the order of the input"),
    Flag("reward_aggregation", "geomean", "geomean or mean"),
    Flag("summary_only", False, "print no line for each state"),
    Flag("debug_force_valid", False, "replay nothing, and take every state as valid"),
    Flag("validation_logfile", "validation.log.json", "where the results are written"),
)

_MEANS = {
    "geomean": ("Geometric mean", statistics.geometric_mean),
    "mean": ("Mean", statistics.arithmetic_mean),
}


def _line(result: ValidationResult) -> str:
    state = result.state
    name = state.benchmark.removeprefix("benchmark://")
    if not result.okay():
        return f"❌  {name}  {result.error_details}"
    return f"✅  {name}" if state.reward is None else f"✅  {name:<38} {state.reward:9.4f}"


def _summarise(results: list[ValidationResult], reward_name: str, mean: str) -> None:
    valid = [result.state for result in results if result.okay()]
    times = [state.walltime for state in valid]
    rewards = [state.reward for state in valid if state.reward is not None]
    title, aggregate = _MEANS[mean]
    print("-" * 52)
    print(f"Number of validated results: {len(valid)} of {len(results)}")
    print(
        f"Mean walltime per benchmark: {statistics.arithmetic_mean(times):.3f}s "
        f"(std: {statistics.stdev(times):.3f}s)"
    )
    print(f"{title} {reward_name}: {aggregate(rewards):.3f} (std: {statistics.stdev(rewards):.3f})")


def check(make_env: Callable[[], Any], states: list[CompilerEnvState], given: Any) -> int:
    """Prints a line for each state and a summary. Returns the exit status."""
    if given.reward_aggregation not in _MEANS:
        raise ValueError(f"--reward_aggregation is geomean or mean, not {given.reward_aggregation}")
    if not states:
        raise ValueError("No inputs to validate; name a CSV file of states, or - for stdin")
    _files.check([given.validation_logfile], (uri_path(state.benchmark) for state in states))
    with make_env() as env:
        reward_name = env.reward_space.name if env.reward_space else "reward"
    coming: Iterable[ValidationResult]
    if given.debug_force_valid:
        coming = (ValidationResult(state=state, walltime=0) for state in states)
    else:
        coming = validate_states(make_env, states, given.nproc, given.inorder)
    results = []
    for result in coming:
        results.append(result)
        if not given.summary_only:
            print(_line(result), flush=True)
    _files.write(given.validation_logfile, json.dumps([result.dict() for result in results]))
    _summarise(results, reward_name, given.reward_aggregation)
    return 0 if all(result.okay() for result in results) else 1


def main() -> int:
    """Runs the command, and returns its exit status."""
    given = _flags.parse([*_flags.ENVIRONMENT, *FLAGS], __doc__, files=True)
    _files.check([given.validation_logfile], given.files)
    states = list(CompilerEnvStateReader.read_paths(given.files))
    return check(lambda: _flags.make_env(given), states, given)


if __name__ == "__main__":
    _flags.run(main)
