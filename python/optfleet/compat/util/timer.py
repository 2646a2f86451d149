"""Timing a block, and printing durations."""

import time
from collections.abc import Callable
from typing import Any, Self

# From how many seconds on, the scale and the format.
_UNITS = (
    (100, 1, "{:.1f}s"),
    (1, 1, "{:.3f}s"),
    (1e-3, 1e3, "{:.1f}ms"),
    (1e-6, 1e6, "{:.1f}us"),
)


def humanize_duration(seconds: float) -> str:
    """A duration in the unit that suits it, such as "1.5ms"."""
    for least, scale, form in _UNITS:
        if seconds >= least:
            return form.format(seconds * scale)
    return f"{seconds * 1e9:.1f}ns"


def humanize_duration_hms(seconds: float) -> str:
    """A duration as H:MM:SS."""
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


class Timer:
    """A context manager. With a `label`, it prints the time at the end."""

    def __init__(self, label: str | None = None, print_fn: Callable[[str], Any] = print) -> None:
        self.label = label
        self.print_fn = print_fn
        self._start: float | None = None
        self._end: float | None = None

    def reset(self) -> Self:
        """Starts again from 0."""
        self._start, self._end = time.monotonic(), None
        return self

    @property
    def time(self) -> float:
        """Seconds so far, or in all once the block has ended."""
        if self._start is None:
            return 0
        return (self._end or time.monotonic()) - self._start

    def __enter__(self) -> Self:
        return self.reset()

    def __exit__(self, *exception: object) -> None:
        self._end = time.monotonic()
        if self.label:
            self.print_fn(f"{self.label} in {self}")

    def __str__(self) -> str:
        return humanize_duration(self.time)
