"""Runs optfleet.ray on a local Ray cluster, isolated as ray_cluster.py explains.

.venv/bin/python tests/deploy/ray_workers.py
"""

import json
import os
import signal
import sys
from pathlib import Path

import pytest
from sandbox import ROOT, check_log, daemon, output, until

sys.path.insert(0, str(ROOT / "tests/python/adapters"))

import ray
import ray_cluster
from harness import is_running

import optfleet
import optfleet_command
from optfleet.ray import start_workers

OPTFLEET = optfleet_command.find()


def pids(fleet):
    return [worker["pid"] for worker in fleet.status()["workers"]]


def take_a_step(fleet):
    (row,) = fleet.evaluate(["builtin-v0/sort"], ["-mem2reg"])
    assert row["outcome"] == "PASS"


def workers_serve_and_stop(fleet):
    with start_workers(fleet) as workers:
        assert workers.nodes == [node["NodeID"] for node in ray.nodes()]
        started = pids(fleet)
        assert len(started) == ray.cluster_resources()["CPU"]
        take_a_step(fleet)
    assert not any(map(is_running, started))
    until(lambda: not pids(fleet))


def refresh_replaces_only_a_lost_worker(fleet):
    with start_workers(fleet, jobs=1) as workers:
        (first,) = fleet.status()["workers"]
        workers.refresh()
        assert pids(fleet) == [first["pid"]]
        os.kill(first["supervisor_pid"], signal.SIGTERM)
        until(lambda: not is_running(first["supervisor_pid"]))
        workers.refresh()
        until(lambda: len(pids(fleet)) == 1 and pids(fleet) != [first["pid"]])
    until(lambda: not pids(fleet))


def a_worker_ends_with_its_actor_and_frees_its_cpus(fleet):
    cpus = ray.cluster_resources()["CPU"]
    workers = start_workers(fleet, jobs=1, reserve=True)
    until(lambda: ray.available_resources().get("CPU", 0) == cpus - 1)
    (pid,) = pids(fleet)
    del workers
    until(lambda: not is_running(pid) and ray.available_resources().get("CPU") == cpus)


def mistakes_are_named(fleet):
    with pytest.raises(optfleet.FleetError, match=r"ended: .*--nonsense"):
        start_workers(fleet, flags=["--nonsense"])
    for options in ({"jobs": 0}, {"flags": "--cpu=x"}, {"timeout": -1}):
        with pytest.raises(optfleet.UsageError, match=next(iter(options))):
            start_workers(fleet, **options)
    with pytest.raises(optfleet.UsageError, match=r"optfleet\.connect"):
        start_workers(fleet.endpoint)


def a_private_fleet_gains_workers():
    with optfleet.Fleet(workers=1) as fleet, start_workers(fleet, jobs=1):
        assert len(pids(fleet)) == 2


def main():
    ray_cluster.check_isolation()
    os.chdir(Path.home())
    output(OPTFLEET, "keygen", "keys")
    broker = ["--bind=tcp://127.0.0.1:0", "--keys=keys/broker.key", "--endpoint-file=at.json"]
    with (
        daemon("broker", OPTFLEET, "broker", "--logging", *broker),
        daemon(
            "logger", OPTFLEET, "logger", "--connect=at.json", "--keys=keys/peer.key", "--db=db"
        ),
    ):
        until(Path("at.json").exists)
        endpoint = json.loads(Path("at.json").read_text())["endpoint"]
        with optfleet.connect(endpoint, keys="keys/peer.key") as fleet:
            with pytest.raises(optfleet.UsageError, match=r"ray\.init"):
                start_workers(fleet)
            ray.init(include_dashboard=False, _node_ip_address="127.0.0.1")
            try:
                for check in (
                    workers_serve_and_stop,
                    refresh_replaces_only_a_lost_worker,
                    a_worker_ends_with_its_actor_and_frees_its_cpus,
                    mistakes_are_named,
                ):
                    check(fleet)
                    print("ok:", check.__name__.replace("_", " "), flush=True)
                a_private_fleet_gains_workers()
                print("ok: a private fleet gains workers")
            finally:
                ray.shutdown()
    check_log(Path("db").absolute(), 1)


if __name__ == "__main__":
    sys.exit(main() if sys.argv[1:] == ["--isolated"] else ray_cluster.isolate(__file__))
