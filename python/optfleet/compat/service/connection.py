"""From `service=` and `connection_settings=` to a fleet."""

import os
import re
from typing import Any

import optfleet
from optfleet.compat._record import Record
from optfleet.compat.errors import ServiceError, ServiceInitError

__all__ = ["ConnectionOpts", "ServiceError", "find_fleet"]


class ConnectionOpts(Record):
    """Only `rpc_init_max_seconds` has an effect: it limits the wait for a broker."""

    rpc_max_retries: int = 5
    retry_wait_seconds: float = 0.1
    retry_wait_backoff_exponent: float = 1.5
    init_max_seconds: float = 30
    init_max_attempts: int = 5
    local_service_port_init_max_seconds: float = 30
    local_service_exit_max_seconds: float = 30
    rpc_init_max_seconds: float = 3
    always_send_benchmark_on_reset: bool = False
    script_args: list[str] = []  # noqa: RUF012
    script_env: dict[str, str] = {}  # noqa: RUF012


def find_fleet(service: Any, settings: ConnectionOpts) -> optfleet.Fleet:
    """`service` is a Fleet, a broker's endpoint or "host:port". A path means the default fleet."""
    if isinstance(service, optfleet.Fleet):
        return service
    if not isinstance(service, str | os.PathLike | None):
        raise TypeError(f"service is a Fleet, an endpoint or 'host:port', not {service!r:.100}")
    if isinstance(service, str) and re.fullmatch(r"[^/]+:\d+", service):
        service = f"tcp://{service}"
    try:
        if isinstance(service, str) and "://" in service:
            return optfleet.connect(service, timeout=settings.rpc_init_max_seconds)
        return optfleet.default_fleet()
    except optfleet.Error as failure:
        raise ServiceInitError(str(failure)) from failure
