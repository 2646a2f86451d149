"""CompilerGym's exceptions, and the record of a failed validation."""

from typing import Any

from optfleet.compat._record import Record


class ServiceError(Exception):
    """The fleet could not do what was asked."""


class SessionNotFound(ServiceError):
    """No episode is under way."""


class ServiceOSError(ServiceError, OSError):
    """The operating system failed the fleet."""


class ServiceInitError(ServiceError, OSError):
    """The fleet could not be started or reached."""


class EnvironmentNotSupported(ServiceInitError):
    """This host cannot run the environment."""


class ServiceTransportError(ServiceError, OSError):
    """The broker or its workers have gone."""


class ServiceIsClosed(ServiceError, TypeError):
    """The fleet has been closed."""


class BenchmarkInitError(OSError):
    """A program could not be compiled or loaded."""


class DatasetInitError(OSError):
    """A dataset could not be installed."""


class DownloadFailed(OSError):
    """No URL gave the file."""


class TooManyRequests(DownloadFailed):
    """The server answered with status 429."""


class ValidationError(Record):
    """One finding of a validation. It is a record, not an exception."""

    type: str
    data: dict[str, Any] = {}  # noqa: RUF012

    def __lt__(self, other: "ValidationError") -> bool:
        return self.type < other.type
