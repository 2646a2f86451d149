"""Fixtures for every Python test. Each fleet is real."""

import contextlib
import sqlite3

import pytest

import optfleet


@pytest.fixture(scope="session", autouse=True)
def _no_outside_broker():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("OPTFLEET_BROKER", raising=False)
        yield


@pytest.fixture(scope="session")
def fleet():
    """Shared by the whole session, so do not close it."""
    with optfleet.Fleet(workers=2) as shared:
        yield shared


@pytest.fixture(scope="session")
def programs():
    """Small programs that differ."""
    return ["builtin-v0/sort", "builtin-v0/hash", "builtin-v0/sudoku"]


@pytest.fixture
def logged(tmp_path):
    """A fleet of the test's own, and rows(columns), which flushes and reads its log."""
    path = tmp_path / "log.db"
    with optfleet.Fleet(workers=2, log=path) as own:

        def rows(columns="*"):
            if not own.closed:
                own.flush()
            with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as log:
                return log.execute(f"SELECT {columns} FROM Transitions").fetchall()

        yield own, rows
