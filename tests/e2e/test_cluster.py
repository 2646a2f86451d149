"""A fleet whose parts come and go, or that is very large."""

import hashlib
import os
import resource
import signal
import subprocess
from pathlib import Path

import msgpack
import pytest
import zmq
from harness import (
    PATIENCE,
    SORT,
    check_log,
    complaint,
    count_rows,
    descendants,
    query,
    run_json,
    status,
    until,
)
from load import logged_rows, resident_mib, start_load, tiny_program, train


def start_worker(processes, endpoint, *flags, **options):
    """Returns it once its one job process has joined."""
    worker = processes.start("worker", "--connect", endpoint, "--jobs", 1, *flags, **options)
    until(lambda: entry_of(worker, endpoint))
    return worker


def entry_of(worker, endpoint):
    entries = status(endpoint)["workers"]
    return next((entry for entry in entries if entry["supervisor_pid"] == worker.pid), None)


def check_same_as_a_calm_run(processes, tmp_path, last, db, *training):
    calm = tmp_path / "calm.db"
    expected = train(processes, *training, "--rounds", last["round"], "--log", calm).finish()
    assert last["digest"] == expected["digest"]
    assert logged_rows(db) == logged_rows(calm) != []


def test_all_follow_a_restarted_broker_to_its_new_port_and_keys(tmp_path, processes):
    file, db = tmp_path / "fleet.json", tmp_path / "run.db"
    training = [SORT, "--envs", 4, "--observe", "Autophase"]
    processes.start("worker", "--connect", file, "--jobs", 1)
    processes.start("logger", "--connect", file, "--db", db)
    trainer = train(processes, *training, "--connect", file)
    # A stopped broker keeps its connections open, as does a host that has vanished.
    for end in (signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM, None):
        broker = processes.serve("broker", "--logging", "--endpoint-file", file)
        until(lambda: status(file)["cache"]["misses"] > 20)
        if end:
            broker.send_signal(end)
    last = trainer.stop()
    check_same_as_a_calm_run(processes, tmp_path, last, db, *training)


def test_a_worker_joins_mid_run_and_takes_over_from_one_that_drains(tmp_path, processes):
    db = tmp_path / "run.db"
    training = [SORT, "--envs", 16, "--episode-steps", 1000]
    endpoint = processes.serve("up", "--workers", 0, "--log", db).endpoint
    leaver = start_worker(processes, endpoint)
    trainer = train(processes, *training, "--connect", endpoint)
    trainer.advance(5)
    heir = start_worker(processes, endpoint, cwd="/", env={})
    until(lambda: entry_of(heir, endpoint)["answered"] > 20)
    leaver.terminate()
    assert leaver.wait(PATIENCE) == 0
    trainer.advance(3)
    counters = status(endpoint)["counters"]
    assert counters["deaths"] == counters["retries"] == 0 < counters["fetches"]
    check_same_as_a_calm_run(processes, tmp_path, trainer.stop(), db, *training)


def in_a_long_pass(processes, runaway, *flags):
    endpoint = processes.serve("broker").endpoint
    worker = start_worker(processes, endpoint, *flags)
    flags = ["--actions=-always-inline", "--json", "--connect", endpoint]
    client = processes.start("eval", runaway, *flags)
    until(lambda: "inline" in (entry_of(worker, endpoint)["job"] or ""))
    return endpoint, worker, client


def test_a_draining_worker_stays_for_the_pass_that_it_is_running(processes, runaway):
    endpoint, worker, _ = in_a_long_pass(processes, runaway)
    worker.terminate()
    until(lambda: (entry := entry_of(worker, endpoint))["draining"] and entry["job_ms"] > 1000)
    worker.terminate()
    assert worker.wait(PATIENCE) == 0


def test_draining_is_bounded_and_loses_no_work(processes, runaway):
    endpoint, worker, client = in_a_long_pass(processes, runaway, "--drain-timeout=100ms")
    worker.terminate()
    assert worker.wait(PATIENCE) == 0
    until(lambda: status(endpoint)["counters"]["retries"] == 1)
    processes.start("worker", "--connect", endpoint, "--jobs", 1, "--step-timeout=200ms")
    assert "time limit" in client.communicate(timeout=PATIENCE)[0]


def test_the_default_size_follows_affinity():
    one = {min(os.sched_getaffinity(0))}
    assert len(run_json("status", preexec_fn=lambda: os.sched_setaffinity(0, one))["workers"]) == 1


@pytest.fixture
def shards(tmp_path, processes):
    dbs = [tmp_path / f"{name}.db" for name in "ab"]
    ups = [processes.serve("up", "--workers", 1, "--log", db) for db in dbs]
    return ups, dbs, ",".join(up.endpoint for up in ups)


def test_programs_are_shared_out_between_brokers_and_their_logs(tmp_path, processes, shards):
    _, dbs, both = shards
    training = [*(tiny_program(tmp_path, n) for n in range(16)), "--episode-steps=3", "--rounds=9"]
    sharded = train(processes, *training, "--connect", both).finish()
    assert sharded["digest"] == train(processes, *training).finish()["digest"]
    train(processes, *training, "--connect", both).finish()
    assert sum(map(count_rows, dbs)) == 2 * 64 * 9
    for column in ("benchmark_uri", "episode_id"):
        first, second = (set(query(db, f"SELECT {column} FROM Transitions")) for db in dbs)
        assert first
        assert second
        assert not first & second
    for db in dbs:
        check_log(db, count_rows(db))
    report = status(both)
    assert len(report["workers"]) == len(report["shards"]) == 2
    assert report["cache"]["hits"] == sum(shard["cache"]["hits"] for shard in report["shards"])
    assert "one broker" in complaint("worker", "--connect", both, "--jobs", 1)


def test_a_shard_that_is_gone_is_named(tmp_path, processes, shards):
    ups, _, both = shards
    programs = [tiny_program(tmp_path, n) for n in range(16)]
    trainer = train(
        processes, *programs, "--connect", both, "--patience=1s", stderr=subprocess.PIPE
    )
    trainer.advance(2)
    ups[1].terminate()
    assert trainer.process.wait(PATIENCE) == 1
    assert ups[1].endpoint in trainer.process.stderr.readline()


def test_shards_must_agree_on_the_fingerprint(processes):
    cpu = "znver3" if os.uname().machine == "x86_64" else "neoverse-n1"
    ups = [processes.serve("up", "--workers", 1, *flags) for flags in ([], ["--cpu", cpu])]
    line = complaint("status", "--connect", ",".join(up.endpoint for up in ups))
    assert f"cpu {cpu}" in line
    assert "cpu generic" in line


def test_a_killed_clients_batch_is_dropped(tmp_path, processes):
    endpoint = processes.serve("broker", "--cache-mb=0").endpoint
    start_load(processes, "stand-ins", "--connect", endpoint, "--wait-us", 100000)
    trainer = train(processes, tiny_program(tmp_path), "--envs", 20000, "--connect", endpoint)
    until(lambda: status(endpoint)["queue"]["waiting"] > 19000)
    trainer.process.kill()
    until(lambda: status(endpoint)["queue"] == {"waiting": 0, "running": 0})
    assert status(endpoint)["counters"]["abandoned"] > 19000


def test_a_thousand_workers_serve_a_hundred_thousand_environments(tmp_path, processes):
    endpoint = processes.serve("broker").endpoint
    start_load(processes, "stand-ins", "--connect", endpoint, "--count", 1000)
    until(lambda: len(status(endpoint)["workers"]) == 1000)
    flags = ["--envs", 100000, "--rounds", 3, "--connect", endpoint]
    assert train(processes, tiny_program(tmp_path), *flags).finish()["failures"] == 0
    assert sum(worker["answered"] > 0 for worker in status(endpoint)["workers"]) == 1000


def test_a_million_resets_steps_forks_and_closes_leave_memory_flat(tmp_path, processes):
    flags = ["--envs=500", "--episode-steps=1", "--churn", "--workers=1", "--cache-mb=1"]
    trainer = train(processes, tiny_program(tmp_path), *flags, "--observe=Autophase")
    trainer.advance(200)
    pids = [trainer.process.pid, *descendants(trainer.process.pid)]
    before = list(map(resident_mib, pids))
    for _ in range(10):
        trainer.advance(200)
    growth = [resident_mib(pid) - mib for pid, mib in zip(pids, before, strict=True)]
    assert len(growth) >= 5
    assert max(growth) < 4  # the smallest allocation, leaked each time, would come to 30 MiB


def test_a_client_that_does_not_read_meets_push_back(processes):
    up = processes.serve("up", "--workers", 1)
    broker = status(up.endpoint)["broker"]["pid"]
    ir = b'@text = constant [100000 x i8] c"' + b"x" * 100000 + b'"\n'
    sources = [{"id": hashlib.blake2b(ir, digest_size=20).digest(), "name": "f.ll", "data": ir}]
    with zmq.Context() as context, context.socket(zmq.DEALER) as client:
        client.rcvhwm, client.rcvtimeo, client.linger = 1, PATIENCE * 1000, 0
        client.connect(up.endpoint)

        def results():
            while "results" not in (message := msgpack.unpackb(client.recv())):
                pass
            return message["results"]

        def request(items):
            client.send(msgpack.packb({"type": "request", "items": items}))

        client.send(msgpack.packb({"type": "hello", "version": 1, "role": "client", "name": "c"}))
        request([{"id": 0, "op": "load", "sources": sources}])
        state = results()[0]["state"]
        request([{"id": n, "state": state, "observe": ["Ir"]} for n in range(6000)])  # 600 MB
        until(lambda: max(each["unread_bytes"] for each in status(up.endpoint)["clients"]) > 2**25)
        assert status(up.endpoint)["queue"]["waiting"] > 4000
        assert run_json("eval", SORT, "--actions=-sroa", "--connect", up.endpoint)["state_id"]
        answered = []
        while len(answered) < 6000:
            answered += [each.get("id", 0) for each in results() if len(each["values"][0]) > 100000]
            assert resident_mib(broker) < 200
    assert sorted(answered) == list(range(6000))


def test_frames_past_the_limits_are_refused_under_a_memory_cap(processes):
    broker = processes.serve("broker")
    status(broker.endpoint)
    mapped = int(Path(f"/proc/{broker.pid}/statm").read_text().split()[0]) * os.sysconf(
        "SC_PAGESIZE"
    )
    resource.prlimit(broker.pid, resource.RLIMIT_AS, (mapped + 200 * 2**20,) * 2)
    nils = b"\xdc\xff\xff" + b"\xc0" * 0xFFFF
    frames = {
        b"\xdd\xff\xff\xff\xff": "at most",
        b"\xc6\xff\xff\xff\xff": "ends inside",
        b"\x91" * 100000 + b"\xc0": "nested",
        b"\xde\x00\x1f\xa4type\xa7request" + (b"\xa5items" + nils) * 30: "to decode",
        b"\x82\xa4type\xa6report\xa6report\xdc\x00\x1e" + nils * 30: "to decode",
    }
    with zmq.Context() as context, context.socket(zmq.DEALER) as peer:
        peer.rcvtimeo, peer.linger = PATIENCE * 1000, 0
        peer.connect(broker.endpoint)
        for frame, cause in frames.items():
            peer.send(frame)
            assert cause in msgpack.unpackb(peer.recv())["message"]
        with peer.get_monitor_socket(zmq.EVENT_DISCONNECTED) as closings:
            peer.send(bytes(257 * 2**20), copy=False)
            assert closings.poll(PATIENCE * 1000)
            peer.disable_monitor()
    assert status(broker.endpoint)["counters"]["refusals"] == len(frames)
