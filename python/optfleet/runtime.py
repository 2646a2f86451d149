"""The result of running a program, and the types of the options that reward run time."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Seconds = NDArray[np.float64]
Estimator = Literal["mean", "median", "min"] | Callable[[Seconds], Any]
RuntimeReward = Callable[[Seconds, Seconds], Any]  # from the run times, and the previous ones

FAILURES = ("OPT_FAILED", "COMPILE_FAILED", "EXEC_FAILED", "EVAL_FAILED")


class Run(NamedTuple):
    """What came of building and running a state. Times are in seconds, one for each timed run."""

    outcome: str
    message: str
    ran: bool  # false if nothing was run
    binary_changed: bool
    own_core: bool
    offline: bool
    host: str
    runtimes: Seconds
    rival_runtimes: Seconds
    cpu_times: Seconds
    instructions: NDArray[np.int64]  # empty where the kernel has no counter
    start_times: Seconds  # since 1970
    duration: float  # of the whole request
