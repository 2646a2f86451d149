"""What optfleet raises. A step that fails is a result, not an exception."""


class Error(Exception):
    """The base of all of optfleet's exceptions."""


class UsageError(Error, ValueError):
    """A bad argument, or a call at the wrong time."""


class ActionError(UsageError):
    """An unknown, malformed or refused action."""


class ProgramError(Error, ValueError):
    """A program that cannot be compiled or loaded."""


class NotFoundError(Error, FileNotFoundError):
    """No such file, program or compiler."""


class LimitError(Error, ValueError):
    """A limit of size or count was passed."""


class ObservationError(Error, RuntimeError):
    """A state, an observation or a baseline could not be computed."""


class FleetError(Error, ConnectionError):
    """The broker, the workers or the logger are missing, or turned this client away."""


class HostError(Error, OSError):
    """The operating system or SQLite failed."""


# What one bad program can cause, with the fleet in good health.
PROGRAM_FAULTS = (ProgramError, NotFoundError, LimitError, ObservationError)

# By optfleet_status_t.
_CLASSES: dict[int, type[Error]] = {
    1: UsageError,
    2: ActionError,
    3: ProgramError,
    4: NotFoundError,
    5: FleetError,
    6: FleetError,
    7: LimitError,
    9: HostError,
    10: ObservationError,
    11: FleetError,
}


def from_status(status: int, message: str) -> Error:
    """Returns the exception for one of the C library's status codes."""
    return _CLASSES.get(status, Error)(message)
