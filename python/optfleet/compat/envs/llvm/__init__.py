"""The LLVM environment and its ids."""

import enum
import os
from typing import Any

from optfleet.compat.datasets import Benchmark
from optfleet.compat.envs.compiler_env import TIMEOUT_SECONDS
from optfleet.compat.envs.llvm.benchmark_from_command_line import BenchmarkFromCommandLine
from optfleet.compat.envs.llvm.llvm_benchmark import (
    ClangInvocation,
    get_system_library_flags,
    make_benchmark,
)
from optfleet.compat.envs.llvm.llvm_env import LlvmEnv
from optfleet.compat.envs.llvm.llvm_rewards import REWARDS
from optfleet.compat.envs.llvm.observations import observation_specs
from optfleet.compat.util.registration import register
from optfleet.compat.util.runfiles_path import runfiles_path
from optfleet.compat.views import ObservationSpaceSpec

__all__ = [
    "LLVM_SERVICE_BINARY",
    "BenchmarkFromCommandLine",
    "ClangInvocation",
    "LlvmEnv",
    "compute_observation",
    "get_system_library_flags",
    "make_benchmark",
    "observation_spaces",
    "reward_spaces",
]

# Scripts hand this to `service=`, where any path stands for the default fleet.
LLVM_SERVICE_BINARY = runfiles_path("envs/llvm")


def _names(title: str, names: list[str]) -> Any:
    return enum.Enum(title, {name: name for name in names}, module=__name__)


observation_spaces = _names("observation_spaces", [spec.id for spec in observation_specs()])
reward_spaces = _names("reward_spaces", [reward.name for reward in REWARDS])


def compute_observation(
    observation_space: ObservationSpaceSpec,
    bitcode: str | os.PathLike[str],
    timeout: float = TIMEOUT_SECONDS,
) -> Any:
    """Observes a file of bitcode."""
    with LlvmEnv(benchmark=Benchmark.from_file(f"file://{bitcode}", bitcode)) as env:
        env.reset(timeout=timeout)
        return env._observe(observation_space)


def _register_ids() -> None:
    entry = f"{__name__}:LlvmEnv"
    register("llvm-v0", entry_point=entry)
    for part, observation in (("", None), ("autophase-", "Autophase"), ("ir-", "Ir")):
        for goal, reward in (("ic", "IrInstructionCountOz"), ("codesize", "ObjectTextSizeOz")):
            defaults = {"observation_space": observation, "reward_space": reward}
            register(f"llvm-{part}{goal}-v0", entry_point=entry, kwargs=defaults)


_register_ids()
