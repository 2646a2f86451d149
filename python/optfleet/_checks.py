"""Checks of arguments, with messages that name them."""

import math
import numbers
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from optfleet.errors import UsageError

_LIMIT = 1 << 40  # what the wire carries


def whole(name: str, value: Any, least: int = 1, most: int = _LIMIT - 1) -> int:
    """Returns an integer argument as an int."""
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        end = "2**40" if most == _LIMIT - 1 else most
        raise UsageError(f"{name} must be an integer from {least} to {end}, not {value!r}")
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


def test_count(test: Any, total: int, what: str) -> int:
    """How many of `total` a split's `test` stands for. It is a share, or an int count."""
    count = operator.index(test) if hasattr(test, "__index__") else 0
    if isinstance(test, float) and 0 < test < 1:
        count = max(1, min(round(test * total), total - 1))
    if not 0 < count < total:
        raise UsageError(
            f"cannot split {what} with test={test!r}; give a share between 0 and 1, or a count "
            "that leaves programs on both sides"
        )
    return count


def for_each(name: str, given: Any, count: int) -> list[Any]:
    """One value for all environments, or a sequence with one for each, as a list."""
    if not isinstance(given, list | tuple | np.ndarray):
        return [given] * count
    if len(given) != count:
        raise UsageError(f"expected one {name} for each of {count} environments, not {len(given)}")
    return list(given)


def reset_options(options: Any, *allowed: str) -> Mapping[str, Any]:
    """Returns the `options` of a reset(), with None as none."""
    if not isinstance(options, Mapping | None):
        raise UsageError(f'options is a dict, such as {{"benchmark": ...}}, not {options!r:.100}')
    for key in options or ():
        if key not in allowed:
            raise UsageError(f"reset() has no option {key!r}; it takes {' and '.join(allowed)}")
    return options or {}
