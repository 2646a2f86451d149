"""An episode on a fleet. This is the only module of compat that steps a native environment."""

import os
from collections.abc import Sequence
from typing import Any

import optfleet
from optfleet import _log_values
from optfleet.compat.envs.llvm._logged_row import LoggedRow
from optfleet.compat.errors import ServiceError, ServiceIsClosed, ServiceTransportError

# Default observations that the log is told of. Their native values equal CompilerGym's.
LOGGED_SPACES = ("Autophase", "InstCount", "InstCountNorm", "Ir", "IrInstructionCount")


def as_service_error(fleet: optfleet.Fleet, failure: optfleet.Error) -> ServiceError:
    if fleet.closed:
        return ServiceIsClosed(str(failure))
    kind = ServiceTransportError if isinstance(failure, optfleet.FleetError) else ServiceError
    return kind(str(failure))


class Session:
    """It belongs to the process that made it."""

    def __init__(self, fleet: optfleet.Fleet, timeout: float, space: str | None = None) -> None:
        self.fleet = fleet
        self.pid = os.getpid()
        self.timeout = timeout
        self.space = space  # one of LOGGED_SPACES
        self.row = LoggedRow()
        self._env = fleet.make(step_timeout=timeout, observation_space=space, codegen_level=0)

    def reset(self, program: optfleet.Program) -> None:
        self.row.release()
        self._env.reset(options={"benchmark": program})

    @property
    def actions(self) -> list[int | str]:
        return self._env.actions

    def count_runs(self, runs: int, warmups: int) -> None:
        self._env.runtime_observation_count = runs
        self._env.runtime_warmup_runs_count = warmups

    def declare(self) -> None:
        """Puts the episode in the log, even if it takes no step."""
        self._env._episode.core.attach(_log_values.EPISODE, _log_values.RESET, 1)

    def move(self, fleet: optfleet.Fleet, timeout: float) -> None:
        """A native environment's fleet and time limit are fixed, so this makes a new one."""
        self.row.release()
        moved = fleet.make(step_timeout=timeout, observation_space=self.space, codegen_level=0)
        moved.load_state_dict(self._env.state_dict())
        self._env, self.fleet, self.timeout = moved, fleet, timeout

    def run(
        self, actions: tuple[int | str, ...], spaces: Sequence[str], reward: str | None
    ) -> tuple[list[Any], bool]:
        """One request: the values, and whether it had no effect. A failed step raises
        TimeoutError or ServiceError.

        With the name of a `reward`, the last action's row of the log waits in `row`.
        """
        core = self._env._episode.core
        if actions:
            self.row.hold(core)
        # The log keeps only what is asked for as the native environment's own observation.
        own = ("InstCount" if self.space == "InstCountNorm" else self.space) if actions else None
        others = tuple(space for space in spaces if space != own)
        name = reward and (self.row.converter or reward)
        result = core.run(actions, others, own in spaces, bool(actions), name, True)
        if result.outcome != "PASS":
            kind = TimeoutError if "time limit" in result.message else ServiceError
            raise kind(result.message)
        rest = iter(result.values)
        values = [result.observation if space == own else next(rest) for space in spaces]
        return values, result.had_no_effect

    def fork(self) -> "Session":
        self.row.release()
        twin = object.__new__(Session)
        vars(twin).update(vars(self), _env=self._env.fork(), row=LoggedRow())
        return twin

    def flush(self) -> None:
        self._env.close()
