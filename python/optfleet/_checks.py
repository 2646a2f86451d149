"""Checks of arguments, with messages that name them."""

import math
import numbers
import operator
from collections.abc import Mapping
from typing import Any

from optfleet.errors import UsageError

_LIMIT = 1 << 40  # what the wire carries


def whole(name: str, value: Any, least: int = 1) -> int:
    """Returns an integer argument as an int."""
    if not isinstance(value, numbers.Integral) or not least <= int(value) < _LIMIT:
        raise UsageError(f"{name} must be an integer from {least} to 2**40, not {value!r}")
    return operator.index(value)


def whole_or_zero(name: str, value: Any) -> int:
    """The same for a positive argument whose None is the C library's 0."""
    return 0 if value is None else whole(name, value)


def milliseconds(name: str, seconds: Any) -> int:
    """Converts a duration. None gives the C library's 0."""
    if seconds is None:
        return 0
    if not isinstance(seconds, numbers.Real) or not 0 < float(seconds) * 1000 < _LIMIT:
        raise UsageError(f"{name} must be a positive number of seconds, not {seconds!r}")
    return math.ceil(float(seconds) * 1000)


def one_of(name: str, value: Any, *allowed: Any) -> None:
    if value not in allowed:
        raise UsageError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")


def reset_options(options: Any, *allowed: str) -> Mapping[str, Any]:
    """Returns the `options` of a reset(), with None as none."""
    if not isinstance(options, Mapping | None):
        raise UsageError(f'options is a dict, such as {{"benchmark": ...}}, not {options!r:.100}')
    for key in options or ():
        if key not in allowed:
            raise UsageError(f"reset() has no option {key!r}; it takes {' and '.join(allowed)}")
    return options or {}
