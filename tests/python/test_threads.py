"""Threads and signals."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import optfleet

ID = "llvm-autophase-ic-v0"


@pytest.fixture
def own():
    with optfleet.Fleet(workers=1) as private:
        yield private


@pytest.fixture
def signal_when(until):
    """Sends this process a signal as soon as a condition holds."""
    with ThreadPoolExecutor(1) as pool:

        def send(condition, number=signal.SIGINT):
            pool.submit(lambda: (until(condition), os.kill(os.getpid(), number)))

        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        yield send
    signal.signal(signal.SIGINT, previous)


def is_waiting(env):
    return env._episode.core.is_busy


def test_threads_share_a_fleet_and_lose_no_row(logged, programs):
    own, rows = logged

    def play(seed):
        env, states = own.make(ID, benchmarks=programs), []
        for episode in np.random.default_rng(seed).choice([103, 53, 10], size=(30, 3)):
            env.reset(seed=seed)
            states += [env.fork().step(action)[4]["state_id"] for action in episode]
        assert own.status()["workers"]
        env.close()
        return states

    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(play, range(8)))
    assert len(rows()) == 8 * 90
    assert together == list(map(play, range(8)))


def test_a_waiting_thread_holds_up_no_other(own, stalled, until):
    quick = own.make(ID)
    quick.reset()
    slow = [quick.fork() for _ in range(3)]
    expected = quick.fork().step(103)[4]["state_id"]
    with ThreadPoolExecutor(3) as pool:
        with stalled(own):
            waits = [pool.submit(env.step, 53) for env in slow]
            until(lambda: all(map(is_waiting, slow)))
            assert {quick.fork().step(103)[4]["state_id"] for _ in range(200)} == {expected}
            with pytest.raises(optfleet.UsageError, match="another call"):
                slow[0].step(1)
            assert not any(wait.done() for wait in waits)
        assert [wait.result()[4]["outcome"] for wait in waits] == ["PASS"] * 3


def test_closing_the_fleet_ends_another_threads_wait(own, stalled, until):
    shared = optfleet.connect(own.endpoint)
    env = shared.make(ID)
    env.reset()
    with ThreadPoolExecutor(1) as pool, stalled(own):
        wait = pool.submit(env.step, 53)
        until(lambda: is_waiting(env))
        shared.close()
        with pytest.raises(optfleet.UsageError, match="closed"):
            wait.result()
    for call in (env.reset, env.fork, shared.status, shared.make):
        with pytest.raises(optfleet.UsageError, match="closed"):
            call()
    env.close()


def test_ctrl_c_leaves_an_environment_as_it_was(logged, stalled, signal_when):
    own, rows = logged
    env = own.make(ID)
    env.reset()
    env.step(103)
    before = env.state_dict()
    for call in (lambda: env.step(53), lambda: env.reset(options={"benchmark": "builtin-v0/hash"})):
        with stalled(own), pytest.raises(KeyboardInterrupt):
            signal_when(lambda: is_waiting(env))
            call()
        assert env.state_dict() == before
    assert env.step(53)[1] > 0
    assert rows("step") == [(0,), (1,)]


def test_ctrl_c_leaves_a_batch_as_it_was(own, stalled, signal_when):
    batch = own.make_batch(ID, 3)
    batch.reset()
    batch.step([0], [103])
    before = batch.state_dict()
    with stalled(own), pytest.raises(KeyboardInterrupt):
        signal_when(lambda: batch.busy.all())
        batch.step(None, [0, 103, 53], reset=[True, False, False])
    assert batch.state_dict() == before
    assert not batch.busy.any()


def test_ctrl_c_stops_a_compiler(fleet, tmp_path, monkeypatch, signal_when):
    compiler, mark = tmp_path / "clang", tmp_path / "pid"
    compiler.write_text(f"#!/bin/sh\necho $$ > {mark}.new\nmv {mark}.new {mark}\nexec sleep 100\n")
    compiler.chmod(0o755)
    monkeypatch.setenv("OPTFLEET_CLANG", str(compiler))
    with pytest.raises(KeyboardInterrupt):
        signal_when(mark.exists)
        fleet.make(benchmark=optfleet.Program.from_source("int slow;")).reset()
    assert not os.path.exists(f"/proc/{int(mark.read_text())}")


def test_a_signal_handler_may_take_a_checkpoint_and_close(own, stalled, signal_when):
    shared = optfleet.connect(own.endpoint)
    env = shared.make(ID)
    env.reset()
    saved = [env.state_dict()]

    def handle(*_):
        saved.append(env.state_dict())
        shared.close()

    signal.signal(signal.SIGINT, handle)
    with stalled(own), pytest.raises(optfleet.UsageError, match="closed"):
        signal_when(lambda: is_waiting(env))
        env.step(53)
    assert saved[0] == saved[1]


def test_a_fleet_outlives_the_thread_that_made_it():
    made = []
    thread = threading.Thread(target=lambda: made.append(optfleet.Fleet(workers=1)))
    thread.start()
    thread.join()
    with made[0] as private:
        assert private.evaluate("builtin-v0/sort", [[103]])[0]["outcome"] == "PASS"
