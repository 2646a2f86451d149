"""Fork, spawn, exit and leaks. Most run a script, so as to see a whole process's life."""

import contextlib
import json
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import textwrap

import pytest

import optfleet

PRELUDE = """
import functools, gc, json, multiprocessing, os, pickle, signal, sys, threading, time
import optfleet
ID = "llvm-autophase-ic-v0"

def pids(fleet):
    status = fleet.status()
    return [part["pid"] for part in (status["broker"], *status["workers"])]
"""


@pytest.fixture
def script(tmp_path):
    """Runs code with a TMPDIR of its own, which must end up empty, and returns what it printed."""
    with tempfile.TemporaryDirectory() as scratch:

        def run(code, status=0, **variables):
            (tmp_path / "main.py").write_text(PRELUDE + textwrap.dedent(code))
            done = subprocess.run(
                [sys.executable, "main.py"],
                cwd=tmp_path,
                env={**os.environ, "TMPDIR": scratch, **variables},
                capture_output=True,
                text=True,
            )
            assert (done.returncode, done.stderr) == (status, "")
            return json.loads(done.stdout)

        run.scratch = scratch
        yield run
        assert os.listdir(scratch) == []


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def count_rows(path):
    with contextlib.closing(sqlite3.connect(path)) as log:
        return log.execute("SELECT count(*) FROM Transitions").fetchone()[0]


def test_importing_starts_nothing(script):
    found = script("""
        children = open(f"/proc/self/task/{os.getpid()}/children").read()
        sockets = [fd for fd in os.scandir("/proc/self/fd") if "socket" in os.readlink(fd)]
        print(json.dumps([children, len(sockets), "torch" in sys.modules]))
    """)
    assert found == ["", 0, False]


def test_exit_flushes_the_log_and_leaves_nothing(script, tmp_path):
    pids = script("""
        fleet = optfleet.Fleet(workers=1, log="run.db")
        env = fleet.make(ID, benchmarks=["builtin-v0/sort", "builtin-v0/ledger"])
        started = pids(fleet) + pids(optfleet.default_fleet())
        env.reset(seed=0)
        env.multistep([103] * 5)
        busy = env.fork()
        def spin():
            try:
                while True:
                    busy.observation["Ir"]
            except optfleet.UsageError:
                pass
        threading.Thread(target=spin, daemon=True).start()
        print(json.dumps(started))
    """)
    assert not any(map(is_running, pids))
    assert count_rows(tmp_path / "run.db") == 5


def test_a_killed_client_leaves_nothing(script, until):
    code = """
        print(json.dumps(pids(optfleet.default_fleet())), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    pids = script(code, status=-signal.SIGKILL)
    until(lambda: not any(map(is_running, pids)) and not os.listdir(script.scratch))


def test_the_default_fleet_honours_the_variable(script, fleet):
    code = "print(json.dumps(optfleet.make().fleet.endpoint))"
    assert script(code, OPTFLEET_BROKER=fleet.endpoint) == fleet.endpoint


def test_a_forked_child_reconnects_and_never_stops_its_parents_fleet(script):
    found = script("""
        env = optfleet.make(ID)
        env.reset()
        env.step(103)
        if os.fork() == 0:
            for call in (lambda: env.step(53), env.reset):
                try:
                    call()
                    sys.exit("an inherited environment worked")
                except optfleet.UsageError as error:
                    assert "fork" in str(error)
            assert pickle.loads(pickle.dumps(env)).step(53)[1] > 0
            assert env.fleet.evaluate("builtin-v0/hash", [[103]])[0]["outcome"] == "PASS"
            assert optfleet.default_fleet().endpoint != env.fleet.endpoint
            env.close()
            env.fleet.close()
            sys.exit(0)
        print(json.dumps([os.wait()[1], env.step(53)[4]["outcome"]]))
    """)
    assert found == [0, "PASS"]


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_children_get_factories_and_environments_and_their_rows_are_saved(script, tmp_path, method):
    found = script(f"""
        def child(factory, env, queue):
            global made
            made = factory()
            made.reset()
            made.step(103)
            queue.put([one.step(53)[4]["state_id"] for one in (made, env or made.fork())])

        if __name__ == "__main__":
            context = multiprocessing.get_context("{method}")
            with optfleet.Fleet(workers=1, log="run.db") as fleet:
                program = optfleet.Program.from_source("int f(int x) {{ return x + 0; }}")
                factory = functools.partial(fleet.make, ID, benchmarks=[program])
                env = factory()
                env.reset()
                env.step(103)
                queue = context.SimpleQueue()
                sent = None if "{method}" == "fork" else env
                process = context.Process(target=child, args=(factory, sent, queue))
                process.start()
                process.join()
                print(json.dumps([queue.get(), env.step(53)[4]["state_id"]]))
    """)
    assert found[0] == [found[1]] * 2
    assert count_rows(tmp_path / "run.db") == 5


def test_closed_and_collected_fleets_leave_no_descriptor_thread_or_process(script):
    found = script("""
        def census():
            children = open(f"/proc/self/task/{os.getpid()}/children").read()
            return [len(os.listdir(f"/proc/self/{name}")) for name in ("fd", "task")], children

        def use(close):
            fleet = optfleet.Fleet(workers=1)
            envs = fleet.make_vec(ID, 2, benchmarks=["builtin-v0/sort", "builtin-v0/hash"])
            envs.reset()
            envs.send([103, 53])
            if close:
                fleet.close()
                return envs

        def settled():
            deadline = time.monotonic() + 10  # the kernel lists a joined thread for a moment
            while census() != before and time.monotonic() < deadline:
                time.sleep(0.002)
            return census()

        before = census()
        kept = use(close=True)
        after_close = settled()
        use(close=False)
        gc.collect()
        print(json.dumps([before, after_close, settled()]))
    """)
    assert found[0] == found[1] == found[2]


def test_memory_stays_flat(script):
    blocks, heap = script("""
        import ctypes
        class Heap(ctypes.Structure):
            _fields_ = [(f"field{i}", ctypes.c_size_t) for i in range(10)]
        mallinfo = ctypes.CDLL(None).mallinfo2
        mallinfo.restype = Heap

        fleet = optfleet.Fleet(workers=1)
        options = {"benchmarks": ["builtin-v0/sort"], "action_mask": "tried"}
        env, envs = fleet.make(ID, **options), fleet.make_vec(ID, 4, **options)

        def use(rounds):
            for _ in range(rounds):
                env.reset()
                twin = env.fork()
                twin.step(103)
                twin.actions, twin.observation["IrSha1"]
                twin.close()
                try:
                    env.step("-nope")
                except ValueError:
                    pass
                envs.reset()
                envs.step([103] * 4)
            gc.collect()
            return sys.getallocatedblocks(), mallinfo().field7  # bytes in use

        before, after = use(200), use(2000)
        print(json.dumps([b - a for a, b in zip(before, after)]))
    """)
    assert blocks < 500
    assert heap < 50_000


def test_a_fleet_that_is_not_there_raises_a_connection_error(tmp_path):
    with (
        tempfile.TemporaryDirectory() as scratch,
        pytest.raises(ConnectionError, match="no broker"),
    ):
        optfleet.connect(f"ipc://{scratch}/broker", timeout=0.1)
    (tmp_path / "notes.txt").write_text("This is not a database.")
    with pytest.raises(ConnectionError, match=r"notes\.txt"):
        optfleet.Fleet(workers=1, log=tmp_path / "notes.txt")


def test_the_benchmark_runs():
    command = [sys.executable, "-m", "optfleet.bench", "binding", "--turns", "1", "--json"]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    assert [json.loads(line)["envs"] for line in lines] == [1, 256, 256]
