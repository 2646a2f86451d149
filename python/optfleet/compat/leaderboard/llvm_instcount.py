"""Scores a policy by instruction count, on each benchmark of a dataset."""

import collections
import itertools
import logging
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from optfleet import _files
from optfleet.compat.bin import _flags, validate
from optfleet.compat.bin._flags import Flag
from optfleet.compat.compiler_env_state import CompilerEnvStateReader, CompilerEnvStateWriter
from optfleet.compat.envs import LlvmEnv
from optfleet.compat.util.registration import make

Policy = Callable[[LlvmEnv], Any]

_ENV_ID = "llvm-ic-v0"
_REWARD = "IrInstructionCountOz"
_FLAGS = (
    Flag("n", 10, "runs of the policy on each benchmark"),
    Flag("test_dataset", "cbench-v1", "the dataset"),
    Flag("max_benchmarks", 0, "use only the first so many benchmarks"),
    Flag("leaderboard_results", "llvm_instcount-results.csv", "the CSV file of states to write"),
    Flag("leaderboard_logfile", "llvm_instcount-results.log", "the file for log lines"),
    Flag("resume", False, "keep the results so far, and make only those that are missing"),
    Flag("validate", True, "replay the results at the end"),
    *validate.FLAGS,
)

_logger = logging.getLogger("compiler_gym.leaderboard")


def _read_flags() -> Any:
    """A script that uses absl has flags of its own, and expects them to be parsed here."""
    absl = sys.modules.get("absl.flags")
    if absl is None:
        return _flags.parse(_FLAGS, __doc__)
    if {"-h", "--help"} & set(sys.argv[1:]):
        print(absl.FLAGS.main_module_help())
        return _flags.parse(_FLAGS, __doc__)
    define = {bool: absl.DEFINE_boolean, int: absl.DEFINE_integer, str: absl.DEFINE_string}
    for flag in _FLAGS:
        if flag.name not in absl.FLAGS:
            define[type(flag.default)](*flag)
    try:
        absl.FLAGS(sys.argv)
    except absl.Error as failure:
        sys.exit(f"error: {failure}")
    return absl.FLAGS


def _missing_runs(env: LlvmEnv, given: Any, results: Path) -> list[str]:
    dataset = env.datasets[given.test_dataset]
    if not dataset.size and not given.max_benchmarks:
        raise ValueError(f"{dataset} has no end; give --max_benchmarks")
    uris = list(itertools.islice(dataset.benchmark_uris(), given.max_benchmarks or None))
    earlier = CompilerEnvStateReader.read_paths([results] if given.resume else [])
    done = collections.Counter(state.benchmark for state in earlier)
    return [uri for round_ in range(given.n) for uri in uris if done[uri] <= round_]


def _run_policy(policy: Policy, env: LlvmEnv, uri: str, writer: CompilerEnvStateWriter) -> None:
    env.reset(benchmark=uri)
    start = time.monotonic()
    policy(env)
    state = env.state.copy(update={"walltime": time.monotonic() - start})
    if not env.in_episode or env.benchmark != uri or env.reward_space != _REWARD:
        raise ValueError(f"the policy must leave an episode of {uri}, rewarded by {_REWARD}")
    writer.write_state(state, flush=True)
    _logger.info("%s", state)


def _run_all(policy: Policy, given: Any, results: Path) -> None:
    results.parent.mkdir(parents=True, exist_ok=True)
    results.touch()
    with make(_ENV_ID) as env:
        runs = _missing_runs(env, given, results)
        with (
            _files.staged(results.parent, [] if given.resume else [results.name]) as folder,
            open(folder / results.name, "a", encoding="utf-8") as file,
        ):
            print(f"Writing results to {file.name}, and logs to {given.leaderboard_logfile}")
            writer = CompilerEnvStateWriter(file, header=not file.tell())
            for count, uri in enumerate(runs, 1):
                _run_policy(policy, env, uri, writer)
                print(f"[{count}/{len(runs)}] {uri} {env.episode_reward:.4f}", file=sys.stderr)


def eval_llvm_instcount_policy(policy: Policy) -> NoReturn:
    """Reads the command line, writes a state for each run of `policy`, validates, and exits."""
    given = _read_flags()
    outputs = (given.leaderboard_results, given.leaderboard_logfile, given.validation_logfile)
    _files.check(filter(None, outputs))
    results = Path(given.leaderboard_results)
    if given.leaderboard_logfile:
        logging.getLogger().addHandler(logging.FileHandler(given.leaderboard_logfile))
        _logger.setLevel(logging.INFO)
    _run_all(policy, given, results)
    if not given.validate:
        sys.exit(0)
    states = list(CompilerEnvStateReader.read_paths([results]))
    sys.exit(validate.check(lambda: make(_ENV_ID), states, given))
