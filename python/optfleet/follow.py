"""Following a live log."""

import json
import os
import subprocess
from collections.abc import Generator
from typing import Any

import optfleet_command
from optfleet import _checks
from optfleet.errors import FleetError, HostError, UsageError
from optfleet.fleet import Fleet

_MISUSE = 2


def tail(
    source: str | os.PathLike[str] | Fleet,
    *,
    after: int = 0,
    follow: bool = True,
    patience: float | None = None,
    keys: str | os.PathLike[str] | None = None,
) -> Generator[dict[str, Any], None, None]:
    """Yields a log's transitions in the order of their commits, and waits for more.

    Args:
        source: A log's path, or a fleet, its endpoint or its endpoint file (`*.json`).
        after: Start after this cursor. To resume, pass the last row's "cursor".
        follow: If false, stop at the log's present end.
        patience: Seconds to wait for a lost broker or logger.
        keys: A file from `optfleet keygen`.

    Yields:
        A dict with the columns of the log's view `Transitions`, and "tags" and "values".
    """
    where = source.endpoint if isinstance(source, Fleet) else os.fspath(source)
    remote = isinstance(source, Fleet) or "://" in where or where.endswith(".json")
    if keys is None and isinstance(source, Fleet):
        keys = source._limits.get("keys")
    command = [optfleet_command.find(), "log", "tail", "--json", f"--parent={os.getpid()}"]
    command.append(f"--connect={where}" if remote else os.path.abspath(where))
    command.append(f"--after={_checks.whole('after', after, least=0)}")
    if not follow:
        command.append("--no-follow")
    if patience is not None:
        command.append(f"--patience={_checks.milliseconds('patience', patience)}ms")
    if keys is not None:
        command.append(f"--keys={os.fspath(keys)}")
    return _rows(command, FleetError if remote else HostError)


def _rows(command: list[str], failure: type[Exception]) -> Generator[dict[str, Any], None, None]:
    """In a process of its own, the reading takes no time from this one, and the pipe paces it."""
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        process_group=0,
    ) as reader:
        assert reader.stdout is not None and reader.stderr is not None
        try:
            for line in reader.stdout:
                if line.endswith(b"\n"):
                    yield json.loads(line)
            complaint = reader.stderr.read().decode(errors="replace").strip()
            if code := reader.wait():
                kind = UsageError if code == _MISUSE else failure
                raise kind(complaint or f"the log's reader ended with status {code}")
        finally:
            reader.kill()
