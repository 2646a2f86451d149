"""Read-only access to a log that may be live.

A read that stays open stops the logger's checkpoints, so every query here is bounded and is read
to its end before anything else happens. No connection outlives a `with`, which also makes readers
safe to pickle, fork and share between threads.
"""

import contextlib
import json
import os
import sqlite3
import urllib.parse
from collections.abc import Iterable, Iterator
from typing import Any

from optfleet.errors import HostError, NotFoundError, UsageError

APPLICATION_ID = 0x4F464C54
SCHEMA_VERSION = 1
PAGE_ROWS = 2048

_BUSY_SECONDS = 60  # with a rollback journal, a commit locks readers out


class File:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def query(self, sql: str, *parameters: Any) -> list[Any]:
        return self._connection.execute(sql, parameters).fetchall()

    def last_id(self, table: str) -> int:
        return int(self.query(f"SELECT coalesce(max(id), 0) FROM {table}")[0][0])

    def scan(self, sql: str, last: int) -> Iterator[list[Any]]:
        """Pages of a query whose two parameters bound an id, which goes from 1 to `last`."""
        for first in range(1, last + 1, PAGE_ROWS):
            yield self.query(sql, first, min(first + PAGE_ROWS - 1, last))

    def find(self, sql: str, ids: Iterable[int], *parameters: Any) -> list[Any]:
        """The rows of a query whose first parameter is a JSON list, a page of `ids`."""
        wanted, found = sorted(ids), []
        for at in range(0, len(wanted), PAGE_ROWS):
            found += self.query(sql, json.dumps(wanted[at : at + PAGE_ROWS]), *parameters)
        return found


def _connect(path: str, immutable: bool) -> contextlib.closing[sqlite3.Connection]:
    uri = f"file://{urllib.parse.quote(os.fsencode(path))}?mode=ro&immutable={int(immutable)}"
    return contextlib.closing(sqlite3.connect(uri, _BUSY_SECONDS, uri=True, isolation_level=None))


def _check_version(path: str, file: File) -> None:
    version = file.query("PRAGMA user_version")[0][0]
    if version > SCHEMA_VERSION:
        raise UsageError(
            f"the log {path} has schema version {version}, and this optfleet knows up to "
            f"{SCHEMA_VERSION}; upgrade optfleet"
        )


def _check_header(path: str) -> None:
    """An ordinary read would leave -wal and -shm files beside a foreign database.

    Python's open() will not do either: closing it drops this process's SQLite locks on the file.
    """
    if not os.path.exists(path):
        raise NotFoundError(f"there is no log {path}; Fleet(log=...) or --log writes one")
    if os.path.isfile(path):
        with _connect(path, immutable=True) as connection:
            file = File(connection)
            try:
                # During a checkpoint the header may count pages that the file does not have yet.
                file.query("PRAGMA writable_schema = ON")
                if file.query("PRAGMA application_id")[0][0] == APPLICATION_ID:
                    return _check_version(path, file)
            except sqlite3.DatabaseError as failure:
                if failure.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
                    raise
    raise UsageError(f"{path} is not an optfleet log; name a file that a fleet's logger wrote")


def _is_archived(path: str) -> bool:
    """SQLite cannot open a WAL database where it cannot make the -wal file, even to read."""
    real = os.path.realpath(path)
    return not os.access(os.path.dirname(real), os.W_OK) and not any(
        os.path.exists(real + suffix) for suffix in ("-wal", "-journal")
    )


@contextlib.contextmanager
def reading(path: str) -> Iterator[File]:
    """`path` is absolute."""
    try:
        _check_header(path)
        with _connect(path, _is_archived(path)) as connection:
            file = File(connection)
            _check_version(path, file)  # a newer one may have reached only the WAL
            yield file
    except sqlite3.Error as failure:
        raise HostError(
            f"cannot read the log {path}: {failure}; check its permissions, or run "
            "'optfleet log verify' on it"
        ) from None
