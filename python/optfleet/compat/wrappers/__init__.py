"""Wrappers that keep the whole of the environment's API."""

from optfleet.compat.wrappers.commandline import (
    CommandlineWithTerminalAction,
    ConstrainedCommandline,
)
from optfleet.compat.wrappers.core import (
    ActionWrapper,
    CompilerEnvWrapper,
    ObservationWrapper,
    RewardWrapper,
)
from optfleet.compat.wrappers.datasets import (
    CycleOverBenchmarks,
    CycleOverBenchmarksIterator,
    IterateOverBenchmarks,
    RandomOrderBenchmarks,
)
from optfleet.compat.wrappers.episodes import Counter, ForkOnStep, TimeLimit
from optfleet.compat.wrappers.llvm import (
    RuntimePointEstimateReward,
    ValidateBenchmarkAfterEveryStep,
)
from optfleet.compat.wrappers.sqlite_logger import SynchronousSqliteLogger

__all__ = [
    "ActionWrapper",
    "CommandlineWithTerminalAction",
    "CompilerEnvWrapper",
    "ConstrainedCommandline",
    "Counter",
    "CycleOverBenchmarks",
    "CycleOverBenchmarksIterator",
    "ForkOnStep",
    "IterateOverBenchmarks",
    "ObservationWrapper",
    "RandomOrderBenchmarks",
    "RewardWrapper",
    "RuntimePointEstimateReward",
    "SynchronousSqliteLogger",
    "TimeLimit",
    "ValidateBenchmarkAfterEveryStep",
]
