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
    """What came of building and running a state. Times are in seconds, one for each timed run.

    Attributes:
        outcome: "PASS", or one of `FAILURES`.
        message: Why it failed, or "".
        ran: False if nothing was run. The times are then the last of the same binary.
        binary_changed: Whether the binary differs from the rival's, or the previous state's.
        own_core: Whether no other worker of the host used the core meanwhile.
        offline: Whether the program had no network.
        host: Where it ran.
        runtimes: By the clock.
        rival_runtimes: The rival's, in the same rounds.
        cpu_times: The program's CPU time.
        instructions: Retired instructions. Empty where the kernel has no counter.
        start_times: Since 1970.
        duration: Of the whole request.
    """

    outcome: str
    message: str
    ran: bool
    binary_changed: bool
    own_core: bool
    offline: bool
    host: str
    runtimes: Seconds
    rival_runtimes: Seconds
    cpu_times: Seconds
    instructions: NDArray[np.int64]
    start_times: Seconds
    duration: float
