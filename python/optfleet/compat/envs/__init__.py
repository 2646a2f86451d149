"""The environments."""

from optfleet.compat.envs import llvm
from optfleet.compat.envs.compiler_env import CompilerEnv
from optfleet.compat.envs.llvm import LlvmEnv
from optfleet.compat.util.registration import COMPILER_GYM_ENVS

__all__ = ["COMPILER_GYM_ENVS", "CompilerEnv", "LlvmEnv", "llvm"]
