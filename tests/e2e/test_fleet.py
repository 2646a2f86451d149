"""The daemons, as an operator runs them."""

import os
import signal
import tempfile
from pathlib import Path

from harness import (
    PATIENCE,
    SORT,
    check_log,
    complaint,
    count_rows,
    descendants,
    is_running,
    run,
    run_json,
    status,
    until,
)


def test_up_prints_its_endpoint_once_whole_and_ends_cleanly(tmp_path, processes):
    db = tmp_path / "new folder" / "run.db"
    up = processes.serve("up", "--workers", 3, "--log", db)
    report = status(up.endpoint)
    pids = [part["pid"] for part in (report["broker"], report["logger"], *report["workers"])]
    assert len(set(pids)) == 5
    assert set(pids) <= set(descendants(up.pid))

    shared = {**os.environ, "OPTFLEET_BROKER": up.endpoint}
    first = run_json("eval", SORT, "--actions", "-sroa -gvn", env=shared)
    cold = status(up.endpoint)["cache"]
    assert run_json("eval", SORT, "--actions", "-sroa -gvn", env=shared) == first
    warm = status(up.endpoint)["cache"]
    assert warm["hits"] > cold["hits"]
    assert warm["misses"] == cold["misses"] > 0
    assert str(pids[0]) in run("status", env=shared).stdout

    up.terminate()
    assert up.communicate(timeout=PATIENCE)[0] == ""
    assert up.returncode == 0
    assert not any(map(is_running, pids))
    assert [path.name for path in db.parent.iterdir()] == ["run.db"]
    check_log(db, 4)


def test_the_parts_join_in_any_order(tmp_path, processes):
    db = tmp_path / "run.db"
    with tempfile.TemporaryDirectory() as short:
        endpoint = f"ipc://{short}/broker"
        processes.start("logger", "--connect", endpoint, "--db", db)
        processes.start("worker", "--connect", endpoint, "--jobs", 1)
        processes.serve("broker", "--logging", bind=endpoint)
        assert (
            run_json("eval", SORT, "--actions", "-sroa", "--connect", endpoint)["outcome"] == "PASS"
        )
        check_log(db, 1)
        processes.close()


def test_workers_join_and_leave_during_a_search(tmp_path, processes):
    db = tmp_path / "run.db"
    endpoint = processes.serve("up", "--workers", 0, "--log", db).endpoint
    first = processes.start("worker", "--connect", endpoint, "--jobs", 1)
    search = processes.start("search", SORT, "--budget", "1h", "--connect", endpoint)
    until(lambda: count_rows(db) > 100)
    processes.start("worker", "--connect", endpoint, "--jobs", 1)
    first.terminate()
    assert first.wait(PATIENCE) == 0
    target = count_rows(db) + 500
    until(lambda: count_rows(db) > target)
    assert len(status(endpoint)["workers"]) == 1
    search.terminate()
    assert search.wait(PATIENCE) == 0


def test_a_logger_needs_a_broker_that_logs(tmp_path, processes):
    endpoint = processes.serve("broker").endpoint
    assert "--logging" in complaint("logger", "--connect", endpoint, "--db", tmp_path / "run.db")


def test_rows_that_no_logger_takes_are_counted_in_the_error(processes):
    endpoint = processes.serve("broker", "--logging").endpoint
    processes.start("worker", "--connect", endpoint, "--jobs", 1)
    until(lambda: status(endpoint)["workers"])
    args = ["--connect", endpoint, "--patience", "1s"]
    assert "3 unsaved rows" in complaint("eval", SORT, "--actions", "-sroa -gvn -dce", *args)


def test_a_worker_with_another_fingerprint_is_refused_with_both_named(processes):
    endpoint = processes.serve("up", "--workers", 1).endpoint
    cpu = "znver3" if os.uname().machine == "x86_64" else "neoverse-n1"
    line = complaint("worker", "--connect", endpoint, "--jobs", 1, "--cpu", cpu)
    assert f"cpu {cpu}" in line
    assert "cpu generic" in line


def test_a_killed_clients_private_fleet_exits_and_leaves_no_files(tmp_path, processes):
    db = tmp_path / "run.db"
    with tempfile.TemporaryDirectory() as scratch:
        environment = {**os.environ, "TMPDIR": scratch}
        search = processes.start("search", SORT, "--budget", "1h", "--log", db, env=environment)
        until(lambda: count_rows(db) > 0)
        fleet = descendants(search.pid)
        assert len(fleet) >= 5
        assert list(Path(scratch).iterdir())
        search.send_signal(signal.SIGKILL)
        until(lambda: not any(map(is_running, fleet)))
        assert not list(Path(scratch).iterdir())
    check_log(db, count_rows(db))


def test_a_search_whose_broker_is_gone_for_good_gives_up(processes):
    broker = processes.serve("broker")
    processes.start("worker", "--connect", broker.endpoint, "--jobs", 1)
    until(lambda: status(broker.endpoint)["workers"])
    args = ["--connect", broker.endpoint, "--patience", "2s", "--budget", "1h"]
    search = processes.start("search", SORT, *args)
    until(lambda: status(broker.endpoint)["cache"]["misses"] > 20)
    broker.kill()
    assert search.wait(PATIENCE) == 1


def test_the_step_benchmark_reports_cached_and_uncached_apart():
    figures = run_json("bench", "step", SORT, "--envs", 4, "--steps", 10, "--runs", 1)
    ratio = figures["fleet_cpu_us_per_step"] / figures["floor_cpu_us_per_step"]
    assert abs(figures["cpu_over_floor"] / ratio - 1) < 1e-6
    assert figures["cached_steps_per_second"] > 0 < figures["uncached_steps_per_second"]
