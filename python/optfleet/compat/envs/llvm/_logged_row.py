"""A step's row of the log, which waits until the wrappers around the step have had their say."""

import contextlib
import math
from typing import Self

from optfleet import _core
from optfleet.errors import UsageError


class LoggedRow:
    """Within `with row:`, its members may be changed. The outermost block lets the row go."""

    def __init__(self) -> None:
        self.reward = math.nan  # none
        self.truncated = False
        self.converter: str | None = None  # names the reward, if a wrapper changes it
        self._core: _core.Env | None = None
        self._depth = 0

    def hold(self, core: _core.Env) -> None:
        """Before a request whose last row will wait."""
        self.release()
        self._core, self.reward, self.truncated = core, math.nan, False

    def release(self) -> None:
        core, self._core = self._core, None
        if core is not None:
            core.set_reward(self.reward, False, self.truncated)

    def __enter__(self) -> Self:
        self._depth += 1
        return self

    def __exit__(self, *exception: object) -> None:
        self._depth -= 1
        if not self._depth:
            self.converter = None
            # After the fleet has closed there is no row to settle.
            with contextlib.suppress(UsageError):
                self.release()
