"""What an operator sees: status, HTTP and the daemons' own lines."""

import http.client
import json
import shutil
import socket
import subprocess
from contextlib import closing
from datetime import UTC, datetime

import pytest
from harness import PATIENCE, SORT, complaint, read_line, run, status, until
from load import train

CRASH = "trigger-crash-module"


def serve_http(processes, tmp_path, command, *flags):
    file = tmp_path / "fleet.json"
    processes.serve(command, "--http", "127.0.0.1:0", "--endpoint-file", file, *flags)
    return file, json.loads(file.read_text())["http"].removeprefix("http://")


def get(address, path, method="GET"):
    with closing(http.client.HTTPConnection(address, timeout=PATIENCE)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def metrics(address):
    lines = get(address, "/metrics")[1].splitlines()
    pairs = (line.split() for line in lines if not line.startswith("#"))
    return {name.removeprefix("optfleet_"): float(value) for name, value in pairs}


def test_health_is_the_brokers_and_readiness_the_fleets(tmp_path, processes):
    file, address = serve_http(processes, tmp_path, "broker", "--logging")
    assert get(address, "/health") == (200, "ok\n")
    assert get(address, "/ready") == (503, "no worker\n")
    processes.start("worker", "--connect", file, "--jobs", 1)
    until(lambda: get(address, "/ready") == (503, "no logger\n"))
    processes.start("logger", "--connect", file, "--db", tmp_path / "run.db")
    until(lambda: get(address, "/ready") == (200, "ok\n"))
    assert get(address, "/health", "HEAD") == (200, "")
    assert get(address, "/")[0] == 404


def test_metrics_count_what_happened(tmp_path, processes):
    file, address = serve_http(processes, tmp_path, "up", "--workers=2", "--log", tmp_path / "a.db")
    for _ in range(2):
        run("eval", SORT, "--actions", "-sroa -gvn", "--connect", file)
    run("eval", SORT, "--actions", CRASH, "--connect", file, code=1)
    until(lambda: (now := metrics(address))["workers"] == 2 and now["workers_resident_bytes"])
    found, cache = metrics(address), status(file)["cache"]
    assert found["cache_hits_total"] == cache["hits"] >= 2
    assert found["cache_misses_total"] == cache["misses"] >= 3
    assert (found["log_rows_total"], found["log_lag_rows"], found["logger_up"]) == (5, 0, 1)
    assert found["failures_total"] == found["worker_deaths_total"] == 1


def test_promtool_accepts_the_metrics(tmp_path, processes):
    if not shutil.which("promtool"):
        pytest.skip("promtool is absent; it comes with Prometheus")
    text = get(serve_http(processes, tmp_path, "broker")[1], "/metrics")[1]
    assert "optfleet_workers 0" in text
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)


def test_a_slow_or_garbled_scraper_holds_up_nobody(tmp_path, processes):
    file, address = serve_http(processes, tmp_path, "broker")
    target = ("127.0.0.1", int(address.rpartition(":")[2]))
    with socket.create_connection(target) as slow, socket.create_connection(target) as garbled:
        slow.sendall(b"GET /metr")
        garbled.sendall(b"\x00\xff\r\n\r\n")
        assert b" 400 " in garbled.recv(4096)
        assert get(address, "/health")[0] == 200
        assert status(file)["workers"] == []
    flags = ["broker", "--bind", "tcp://127.0.0.1:0", "--http"]
    assert "in use" in complaint(*flags, address)
    assert "HOST:PORT" in complaint(*flags, "7456", code=2)


def test_watch_shows_rates_jobs_and_failures(tmp_path, processes):
    endpoint = processes.serve("up", "--workers", 1, "--log", tmp_path / "run.db").endpoint
    run("eval", SORT, "--actions", CRASH, "--connect", endpoint, code=1)
    train(processes, SORT, "--connect", endpoint)
    watch = processes.start(
        "status", "--watch", "--json", "--interval=300ms", "--connect", endpoint
    )
    assert "rates" not in json.loads(watch.stdout.readline())

    def is_busy():
        report = json.loads(watch.stdout.readline())
        [worker], rates = report["workers"], report["rates"]
        moving = rates["steps_per_second"] and rates["rows_per_second"] and rates["hit_rate"] < 1
        return moving and worker["job"] and worker["resident_bytes"] > 2**20

    until(is_busy)
    watch.terminate()
    watch.communicate(timeout=PATIENCE)
    assert watch.returncode == 0

    watch = processes.start("status", "--watch", "--interval=100ms", "--connect", endpoint)
    text = "".join(watch.stdout.readline() for _ in range(20))
    for part in ("steps/s", "from the cache", "waiting", "behind", "MiB", f"{CRASH}: "):
        assert part in text
    assert "--connect" in complaint("status", "--watch", code=2)


def test_every_daemons_lines_can_be_json(tmp_path, processes):
    flags = ["--workers=1", "--log-format=json", "--verbose", "--bind=tcp://127.0.0.1:0"]
    up = processes.start("up", *flags, stderr=subprocess.PIPE)
    run("eval", SORT, "--actions", CRASH, "--connect", read_line(up.stdout), code=1)
    up.terminate()
    lines = list(map(json.loads, up.communicate(timeout=PATIENCE)[1].splitlines()))
    events = {(line["component"], line["event"]) for line in lines}
    assert events >= {("broker", "worker_joined"), ("broker", "failure"), ("worker", "problem")}
    for line in lines:
        assert set(line) == {"time", "component", "host", "pid", "event", "message"}
        assert abs(datetime.fromisoformat(line["time"]) - datetime.now(UTC)).total_seconds() < 600

    line = complaint(
        "logger", "--log-format=json", "--connect=nowhere:1", "--db", tmp_path / "a.db"
    )
    assert json.loads(line)["component"] == "logger"
    assert "text or json" in complaint("broker", "--log-format", "xml", code=2)


def test_watch_of_an_idle_fleet_shows_zeroes(processes):
    endpoint = processes.serve("broker").endpoint
    watch = processes.start("status", "--watch", "--interval=50ms", "--connect", endpoint)
    line = next(line for line in watch.stdout if line.startswith("speed"))
    assert "0 steps/s, 0% from the cache, 0 rows/s" in line
