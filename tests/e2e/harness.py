"""Runs the real executables for the end-to-end tests."""

import json
import os
import select
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("OPTFLEET_BUILD", ROOT / "build")).resolve()
OPTFLEET = BUILD / "bin" / "optfleet"
PROGRAMS = ROOT / "programs" / "builtin-v0"
SORT = "builtin-v0/sort"
PATIENCE = 60


def run(*args, code=0, **options):
    done = subprocess.run(
        [OPTFLEET, *map(str, args)],
        capture_output=True,
        text=True,
        timeout=4 * PATIENCE,
        check=False,
        **options,
    )
    assert done.returncode == code, done.stderr
    return done


def run_json(*args, **options):
    return json.loads(run(*args, "--json", **options).stdout)


def complaint(*args, code=1, **options):
    """The one line that a failing command prints."""
    done = run(*args, code=code, **options)
    assert done.stderr.count("\n") == 1, done.stderr
    return done.stderr


def until(condition):
    """Polls for a true value, and returns it."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


def read_line(stream):
    assert select.select([stream], [], [], PATIENCE)[0], "no line came"
    return stream.readline().strip()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def descendants(pid):
    found = []
    try:
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in map(int, (task / "children").read_text().split()):
                found += [child, *descendants(child)]
    except OSError:
        pass
    return found


def query(db, sql, *parameters):
    with closing(sqlite3.connect(f"{Path(db).as_uri()}?mode=ro", uri=True)) as connection:
        return connection.execute(sql, parameters).fetchall()


def count_rows(db):
    try:
        return query(db, "SELECT count(*) FROM Transitions")[0][0]
    except sqlite3.OperationalError:  # not made yet
        return 0


def check_log(db, steps):
    """The log holds `steps` rows, none twice, and each episode's rows form an unbroken chain."""
    rows = query(db, "SELECT episode_id, step, state_id, next_state_id FROM Transitions")
    by_step = {(episode, step): (state, after) for episode, step, state, after in rows}
    assert len(rows) == len(by_step) == steps
    starts = [key for key in by_step if (key[0], key[1] - 1) not in by_step]
    assert len(starts) == len({episode for episode, _ in by_step})
    for (episode, step), (state, _) in by_step.items():
        assert by_step.get((episode, step - 1), (None, state))[1] == state
    assert query(db, "PRAGMA integrity_check") == [("ok",)]


def zlib_example(name):
    path = Path("/usr/share/doc/zlib1g-dev/examples") / name
    if not path.exists():
        pytest.skip(f"{path} is absent; it comes with zlib1g-dev")
    return path


class Processes:
    """Starts commands in the background, and ends those that a test leaves."""

    def __init__(self):
        self.started = []

    def start(self, *args, **options):
        options.setdefault("stdout", subprocess.PIPE)
        process = subprocess.Popen([OPTFLEET, *map(str, args)], text=True, **options)
        self.started.append(process)
        return process

    def serve(self, command, *args, bind="tcp://127.0.0.1:0"):
        """Starts `up` or `broker`. The process gets an `endpoint`."""
        process = self.start(command, "--bind", bind, *args)
        process.endpoint = read_line(process.stdout)
        assert process.endpoint.startswith(bind[:6])
        return process

    def close(self):
        for process in reversed(self.started):
            if process.poll() is None:
                process.send_signal(signal.SIGCONT)
                process.terminate()
                process.wait(PATIENCE)
            for stream in (process.stdout, process.stderr):
                if stream:
                    stream.close()


def status(endpoint):
    return run_json("status", "--connect", endpoint)
