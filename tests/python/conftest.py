"""Fixtures for every Python test. Each fleet is real."""

import contextlib
import os
import signal
import sqlite3
import time

import numpy as np
import pytest

import optfleet


@pytest.fixture(scope="session", autouse=True)
def _no_outside_broker():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("OPTFLEET_BROKER", raising=False)
        patch.setenv("OPTFLEET_OFFLINE", "1")
        yield


@pytest.fixture(scope="session", autouse=True)
def _programs_may_leave_notes(tmp_path_factory):
    """Tests count a program's runs by what it writes into their own folders."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPTFLEET_ALLOW_WRITE", str(tmp_path_factory.getbasetemp()))
        yield


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_raises():
    """A shell starts a background job with SIGINT ignored, and Python then leaves it so."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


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


@pytest.fixture(scope="session")
def same():
    """same(a, b) asserts equal structure, types, dtypes and values."""

    def check(ours, theirs):
        assert type(ours) is type(theirs)
        if isinstance(ours, dict):
            assert ours.keys() == theirs.keys()
            for key in ours:
                check(ours[key], theirs[key])
        elif isinstance(ours, np.ndarray) and ours.dtype != object:
            np.testing.assert_array_equal(ours, theirs, strict=True)
        elif isinstance(ours, tuple | list | np.ndarray):
            for one, other in zip(ours, theirs, strict=True):
                check(one, other)
        else:
            assert ours == theirs

    return check


@pytest.fixture(scope="session")
def until():
    """until(condition) waits for it to hold."""

    def wait(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, "the condition never held"
            time.sleep(0.002)

    return wait


@pytest.fixture(scope="session")
def stalled():
    """Within `with stalled(fleet):`, the fleet answers only what its broker has cached."""

    @contextlib.contextmanager
    def stall(own):
        pids = [worker["pid"] for worker in own.status()["workers"]]
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)

    return stall
