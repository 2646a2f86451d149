"""Tags and values on their way to the log."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from optfleet import _core
from optfleet.errors import UsageError

TAG, EPISODE, NEXT_STEP, LAST_STEP = range(4)  # optfleet_scope_t

# What the package itself stores, so that a reader can rebuild histograms and masks.
FAILURES = "optfleet.failures"
MASK = "optfleet.mask"
NEXT_MASK = "optfleet.next_mask"
RESET = "optfleet.reset"  # only puts an episode without steps in the log


def datum(name: str, value: Any) -> int | float | str | bytes | None:
    """A value as the binding takes it. Bytes are float64 values."""
    if value is None or isinstance(value, str | float):
        return value
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or (array.dtype.kind == "u" and (array >= 1 << 63).any()):
        raise UsageError(
            f"{name} must be text, a 64-bit number or an array of numbers, not {value!r:.100}"
        )
    if array.ndim > 0:
        return array.astype("<f8").tobytes()
    return float(array) if array.dtype.kind == "f" else int(array)


def attach(core: _core.Env, scope: int, values: Mapping[str, Any]) -> None:
    for name, value in [(name, datum(name, value)) for name, value in values.items()]:
        core.attach(scope, name, value)
