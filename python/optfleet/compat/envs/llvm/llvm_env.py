"""CompilerGym's LLVM environment."""

import os
import platform
import re
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from optfleet import _files
from optfleet.compat import validate
from optfleet.compat.compiler_env_state import CompilerEnvState
from optfleet.compat.datasets import Benchmark, BenchmarkUri
from optfleet.compat.envs.llvm import benchmark_from_command_line, datasets, llvm_benchmark
from optfleet.compat.envs.llvm._session import Session
from optfleet.compat.envs.llvm._stepping import Pipeline, SteppingEnv
from optfleet.compat.envs.llvm.inst2vec import Inst2vecEncoder
from optfleet.compat.errors import ServiceError
from optfleet.compat.service.connection import ConnectionOpts, find_fleet
from optfleet.compat.util.version import __version__
from optfleet.compat.validation_result import ValidationResult
from optfleet.compat.views import ObservationSpaceSpec

_COMMAND = re.compile(r"opt (.*?) ?(?:input\.bc -o output\.bc|input\.ll -S -o output\.ll)")
_PIPELINE = re.compile(r"[^-].*|-O[0-3sz]")

_RUNNING = ("IsRunnable", "Runtime", "Buildtime")
_FAILED_RUN = ("COMPILE_FAILED", "EXEC_FAILED", "EVAL_FAILED")

_RUNS = "llvm.{}_runtimes_per_observation_count"
_WARMUPS = "llvm.{}_warmup_runs_count_per_runtime_observation"
# The numbers that send_param() keeps, with "set" or "get" for the braces: the first and the least.
_NUMBERS = {
    _RUNS: (1, 1),
    _WARMUPS: (0, 0),
    "llvm.{}_buildtimes_per_observation_count": (1, 1),
    "service.benchmark_cache.{}_max_size_in_bytes": (256 << 20, 0),
}


def _passes_of(commandline: str) -> str:
    match = _COMMAND.fullmatch(commandline.strip())
    if match is None:
        raise ValueError(f"Invalid commandline: `{commandline}`")
    return match[1]


class LlvmEnv(SteppingEnv):
    """CompilerGym's LLVM environment, on the fleet that `service` names."""

    metadata = {"render.modes": ["human", "ansi"]}  # noqa: RUF012
    version = __version__

    def __init__(
        self,
        service: Any = None,
        *,
        benchmark: Any = None,
        observation_space: Any = None,
        reward_space: Any = None,
        action_space: str | None = None,
        connection_settings: ConnectionOpts | None = None,
        datasets_site_path: str | os.PathLike[str] | None = None,
    ) -> None:
        fleet = find_fleet(service, connection_settings or ConnectionOpts())
        known = datasets.all_datasets()
        super().__init__(fleet, known, benchmark or datasets.default_uri(known))
        self.observation_space = observation_space
        self.reward_space = reward_space
        self.action_space = action_space
        self.inst2vec = Inst2vecEncoder(fleet)
        self._numbers = {key: first for key, (first, _) in _NUMBERS.items()}
        self._resent: list[tuple[str, str]] = []

    def reset(self, *arguments: Any, **keywords: Any) -> Any:
        """Starts an episode, and returns the default observation. The arguments persist."""
        observation = super().reset(*arguments, **keywords)
        if not self._resent:
            return observation
        self.send_params(*self._resent)
        spec = self.observation_space_spec
        return None if spec is None else self._observe(spec)

    def _run(
        self,
        actions: tuple[int | str, ...],
        specs: Sequence[ObservationSpaceSpec] = (),
        timeout: float | None = None,
        reward: str | None = None,
    ) -> tuple[dict[str, Any], bool]:
        """A benchmark that cannot be built or run has no times, which is no error."""
        if not any(spec.source in _RUNNING for spec in specs):
            return super()._run(actions, specs, timeout, reward)
        self._live_session().count_runs(self._numbers[_RUNS], self._numbers[_WARMUPS])
        config = self._benchmark.proto.dynamic_config
        lacking: dict[str, Any] = {}
        if not self.observation["IsBuildable"]:
            lacking["Buildtime"] = None
        if lacking or (config.build_cmd.argument and not config.run_cmd.argument):
            lacking |= {"IsRunnable": 0, "Runtime": None}
        asked = [spec for spec in specs if spec.source not in lacking]
        try:
            raw, had_no_effect = super()._run(actions, asked, timeout, reward)
        except ValueError as failure:
            if str(failure).startswith(_FAILED_RUN):
                raise ServiceError(str(failure)) from None
            raise
        return raw | lacking, had_no_effect

    def _copy(self, session: Session | None) -> Self:
        twin = super()._copy(session)
        twin._numbers, twin._resent = self._numbers.copy(), self._resent.copy()
        return twin

    @property
    def compiler_version(self) -> str:
        """The workers' LLVM version, and a target triple."""
        return f"{self.fleet.status()['llvm_version']} {platform.machine()}-unknown-linux-gnu"

    @property
    def ir(self) -> str:
        """The module as text."""
        return str(self.observation["Ir"])

    @property
    def ir_sha1(self) -> str:
        """The state's id."""
        return str(self.observation["IrSha1"])

    def write_ir(self, path: str | os.PathLike[str]) -> Path:
        """Writes the module as text, and returns the path."""
        return self._write(Path(path).expanduser(), self.ir)

    def write_bitcode(self, path: str | os.PathLike[str]) -> Path:
        """Writes the module as bitcode, and returns the path."""
        return self._write(Path(path).expanduser(), self.observation["Bitcode"].tobytes())

    def _write(self, path: Path, content: str | bytes) -> Path:
        _files.write(path, content, self.benchmark._input_files(self.fleet))
        return path

    def render(self, mode: str = "human") -> str | None:
        """Prints the IR, or for "ansi" returns the default observation as text."""
        if mode == "human":
            print(self.ir)
            return None
        if self.observation_space_spec is None:
            raise ValueError("Cannot call render() when no observation space is used")
        if mode != "ansi":
            raise ValueError(f"Invalid mode: {mode}")
        return str(self._observe(self.observation_space_spec))

    def commandline(self, textformat: bool = False) -> str:
        """The episode's actions as a command of LLVM 10's `opt`."""
        files = "input.ll -S -o output.ll" if textformat else "input.bc -o output.bc"
        flags = self.action_spaces[0].flags
        words = [one if isinstance(one, Pipeline) else flags[one] for one in self.actions]
        return f"opt {' '.join(words)} {files}"

    def commandline_to_actions(self, commandline: str) -> list[int]:
        """Undoes `commandline()`."""
        return self.action_spaces[0].from_commandline(_passes_of(commandline))

    @property
    def state(self) -> CompilerEnvState:
        """The episode so far, as `apply()` and `validate()` take it."""
        return CompilerEnvState(
            benchmark=self.benchmark,
            commandline=self.commandline(),
            walltime=max(self.episode_walltime, 0),
            reward=self.episode_reward,
        )

    def apply(self, state: CompilerEnvState) -> None:
        """Takes a state's actions, on top of those of any episode under way."""
        flags, words = self.action_spaces[0].flags, _passes_of(state.commandline).split()
        actions = [
            Pipeline(word) if _PIPELINE.fullmatch(word) else flags.index(word) for word in words
        ]
        if not self.in_episode:
            self.reset(validate.benchmark_of(state, self.benchmark))
        elif self.benchmark not in (state.benchmark, BenchmarkUri.canonicalize(state.benchmark)):
            warnings.warn(
                f"Applying a state of '{state.benchmark}' to an episode of '{self.benchmark}'",
                stacklevel=2,
            )
        for action in actions:
            _, _, done, info = self.step(action)
            if done:
                raise ValueError(f"Environment terminated with error: `{info['error_details']}`")

    def validate(self, state: CompilerEnvState | None = None) -> ValidationResult:
        """Replays a state in a copy of this environment, or its own state in place."""
        if state is None:
            return validate.replay(self, self.state, self.benchmark)
        with self._copy(None) as twin:
            return validate.replay(twin, state, self.benchmark)

    def make_benchmark(
        self,
        inputs: llvm_benchmark.Inputs,
        copt: Iterable[str] | None = None,
        system_includes: bool = True,
        timeout: float = 600,
    ) -> Benchmark:
        """Compiles and links files and clang commands to a benchmark."""
        return llvm_benchmark.make_benchmark(inputs, copt, system_includes, timeout, self.fleet)

    def make_benchmark_from_command_line(
        self,
        cmd: str | Iterable[str],
        replace_driver: bool = True,
        system_includes: bool = True,
        timeout: float = 600,
    ) -> benchmark_from_command_line.BenchmarkFromCommandLine:
        """Compiles the sources of a gcc or clang command to a benchmark."""
        return benchmark_from_command_line.make_benchmark_from_command_line(
            cmd, replace_driver, timeout, self.fleet
        )

    @property
    def runtime_observation_count(self) -> int:
        """Timed runs in each Runtime observation."""
        return self._numbers[_RUNS]

    @runtime_observation_count.setter
    def runtime_observation_count(self, count: int) -> None:
        self._set_number(_RUNS, count)

    @property
    def runtime_warmup_runs_count(self) -> int:
        """Untimed runs before the timed ones."""
        return self._numbers[_WARMUPS]

    @runtime_warmup_runs_count.setter
    def runtime_warmup_runs_count(self, count: int) -> None:
        self._set_number(_WARMUPS, count)

    def _set_number(self, key: str, value: int | str) -> None:
        least = _NUMBERS[key][1]
        if int(value) < least:
            raise ValueError(f"{key.partition('{}_')[2]} must be >= {least}. Received: {value}")
        self._numbers[key] = int(value)

    def send_param(self, key: str, value: str, resend_on_reset: bool = False) -> str:
        """Sets or gets one of the parameters of CompilerGym's service."""
        return self.send_params((key, value), resend_on_reset=resend_on_reset)[0]

    def send_params(self, *params: tuple[str, str], resend_on_reset: bool = False) -> list[str]:
        """`send_param()` for each (key, value) pair."""
        self._live_session("send_params")
        replies = [self._answer(key, value) for key, value in params]
        if resend_on_reset:
            self._resent += params
        return replies

    def _answer(self, key: str, value: str) -> str:
        if key == "llvm.apply_baseline_optimizations":
            if value not in ("-Oz", "-O3"):
                raise ValueError(f"Invalid value for {key}: {value}")
            return "0" if self._run((f"module(default<{value[1:]}>)",))[1] else "1"
        if key == "service.benchmark_cache.get_size_in_bytes":
            return str(self.fleet.status()["cache"]["bytes"])
        for number in _NUMBERS:
            if key == number.format("set"):
                self._set_number(number, value)
            if key in (number.format("set"), number.format("get")):
                return str(self._numbers[number])
        raise ValueError(f"Unknown parameter: {key}")
