"""An episode on a fleet. This is the only module of compat that steps a native environment."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import optfleet
from optfleet.compat.errors import ServiceError, ServiceIsClosed, ServiceTransportError


class Outcome(NamedTuple):
    values: list[Any]
    had_no_effect: bool


def as_service_error(fleet: optfleet.Fleet, failure: optfleet.Error) -> ServiceError:
    if fleet.closed:
        return ServiceIsClosed(str(failure))
    kind = ServiceTransportError if isinstance(failure, optfleet.FleetError) else ServiceError
    return kind(str(failure))


class Session:
    """It belongs to the process that made it."""

    def __init__(self, fleet: optfleet.Fleet, timeout: float) -> None:
        self.fleet = fleet
        self.pid = os.getpid()
        self.timeout = timeout
        self._env = fleet.make(step_timeout=timeout)

    def reset(self, program: optfleet.Program) -> None:
        self._env.reset(options={"benchmark": program})

    def limit(self, timeout: float) -> None:
        """A native environment's time limit is fixed, so the episode moves to a new one."""
        moved = self.fleet.make(step_timeout=timeout)
        moved.load_state_dict(self._env.state_dict())
        self._env, self.timeout = moved, timeout

    def run(
        self, actions: tuple[int | str, ...], spaces: Sequence[str], reward: str | None
    ) -> Outcome:
        """One request. A failed step raises TimeoutError or ServiceError.

        With the name of a `reward`, the last action's row of the log waits for settle().
        """
        result = self._env._episode.core.run(actions, tuple(spaces), False, bool(actions), reward)
        if result.outcome != "PASS":
            kind = TimeoutError if "time limit" in result.message else ServiceError
            raise kind(result.message)
        return Outcome(result.values, result.had_no_effect)

    def settle(self, reward: float) -> None:
        """NaN stands for none."""
        if not self.fleet.closed:
            self._env._episode.core.set_reward(reward)

    def fork(self) -> "Session":
        twin = object.__new__(Session)
        vars(twin).update(vars(self), _env=self._env.fork())
        return twin

    def flush(self) -> None:
        self._env.close()
