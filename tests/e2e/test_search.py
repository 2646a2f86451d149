import json
import os
import signal
import subprocess

import pytest
from harness import (
    PATIENCE,
    PROGRAMS,
    SORT,
    check_log,
    count_rows,
    query,
    run,
    run_json,
    status,
    until,
    zlib_example,
)


def replays(result):
    actions = " ".join(result["actions"])
    again = run_json("eval", result["benchmark"], "--actions", actions, "--cache-mb", 0)
    return (again["state_id"], again["observations"]["IrInstructionCount"]) == (
        result["state_id"],
        result["best"],
    )


def finish(search):
    """Ends a search as Ctrl-C would, and returns its result."""
    search.send_signal(signal.SIGINT)
    output, _ = search.communicate(timeout=PATIENCE)
    assert search.returncode == 0
    return json.loads(output)


@pytest.mark.parametrize(
    ("name", "arguments", "libraries"),
    [("gun.c", [], ["-lz"]), ("enough.c", ["30", "6", "9"], []), ("ledger.cpp", [], ["-lstdc++"])],
)
def test_a_winner_beats_oz_and_prints_what_the_original_prints(
    tmp_path, clang, name, arguments, libraries
):
    source = PROGRAMS / name if name.endswith(".cpp") else zlib_example(name)
    best, db = tmp_path / "best.bc", tmp_path / "run.db"
    result = run_json(
        "search", source, "--evaluations", 40, "--workers", 2, "-o", best, "--log", db
    )
    assert result["best"] < result["baseline"] < result["initial"]
    assert result["evaluations"] == 40
    assert replays(result)
    assert run_json("eval", best)["state_id"] == result["state_id"]
    check_log(db, result["steps"])

    given = subprocess.run(["gzip", "-c", source], capture_output=True, check=True).stdout
    outputs = []
    for program in (source, best):
        subprocess.run([clang, "-w", program, "-o", tmp_path / "exe", *libraries], check=True)
        command = [tmp_path / "exe", *arguments]
        outputs.append(subprocess.run(command, input=given, capture_output=True, check=True).stdout)
    assert outputs[0] == outputs[1] != b""


def test_a_seed_gives_the_same_search_with_and_without_the_cache():
    def search(*args):
        result = run_json("search", SORT, "--evaluations", 60, "--workers", 2, *args)
        return result["actions"], result["state_id"], result["steps"]

    assert search("--seed", 1) == search("--seed", 1, "--cache-mb", 0) != search("--seed", 2)


@pytest.mark.parametrize("unsafe", [False, True])
def test_unsafe_actions_are_tried_only_when_asked_for(tmp_path, unsafe):
    source, db = tmp_path / "tiny.c", tmp_path / "run.db"
    source.write_text("int f(int x) { int y = x; return y + y; }\n")
    run(
        "search",
        source,
        "--strategy",
        "random",
        "--evaluations",
        40,
        "--log",
        db,
        *["--unsafe"] * unsafe,
    )
    tried = {action for (action,) in query(db, "SELECT DISTINCT action FROM Transitions")}
    assert bool(tried & {a["flag"] for a in run_json("actions") if a["unsafe"]}) == unsafe
    assert ("-newgvn" in tried) == unsafe


def test_the_report_shows_progress_and_the_counts_beside_the_baselines():
    done = run("search", SORT, "--budget", "300ms")
    assert "candidates" in done.stderr
    assert all(label in done.stdout for label in ("-O0", "-Oz", "best", "actions", "state"))


def test_several_programs_each_get_a_line_and_a_file_and_one_that_fails_stops_nothing(tmp_path):
    programs = [SORT, tmp_path / "missing.c", "builtin-v0/hash"]
    done = run("search", *programs, "--evaluations", 5, "--json", "-o", tmp_path, code=1)
    assert [json.loads(line)["benchmark"] for line in done.stdout.splitlines()] == programs[::2]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["hash.bc", "sort.bc"]


def test_ctrl_c_gives_the_best_so_far_and_a_complete_log(tmp_path, processes):
    best, db = tmp_path / "best.bc", tmp_path / "run.db"
    args = ["search", SORT, "--budget", "1h", "--json", "--log", db, "-o", best]
    search = processes.start(*args, start_new_session=True)
    until(lambda: count_rows(db) > 100)
    os.killpg(search.pid, signal.SIGINT)  # as a terminal does
    result = json.loads(search.communicate(timeout=PATIENCE)[0])
    assert search.returncode == 0
    assert result["interrupted"]
    assert run_json("eval", best)["state_id"] == result["state_id"]
    check_log(db, result["steps"])


@pytest.mark.parametrize("victims", ["worker", "workers", "supervisor", "logger", "broker"])
def test_a_search_survives_sigkill(tmp_path, processes, victims):
    db = tmp_path / "run.db"
    endpoint = processes.serve("up", "--workers", 2, "--log", db).endpoint
    search = processes.start("search", SORT, "--budget", "1h", "--json", "--connect", endpoint)
    killed = set()

    def fresh_pids():
        report = status(endpoint)
        workers = [worker["pid"] for worker in report["workers"]]
        if len(workers) < 2 or not report["logger"]:
            return None
        pids = {
            "worker": workers[:1],
            "workers": workers,
            "supervisor": [report["workers"][0]["supervisor_pid"]],
            "logger": [report["logger"]["pid"]],
            "broker": [report["broker"]["pid"]],
        }[victims]
        return None if killed.intersection(pids) else pids

    def await_rows():
        target = count_rows(db) + 300
        until(lambda: count_rows(db) >= target)

    for _ in range(2):
        await_rows()
        for pid in until(fresh_pids):
            killed.add(pid)
            os.kill(pid, signal.SIGKILL)
    await_rows()
    result = finish(search)
    assert replays(result)
    check_log(db, result["steps"])
    assert query(db, "SELECT DISTINCT outcome FROM Transitions") == [("PASS",)]


def test_ctrl_c_with_programs_not_begun_is_a_failure(tmp_path, processes):
    db = tmp_path / "run.db"
    search = processes.start("search", "builtin-v0", "--budget", "1h", "--json", "--log", db)
    until(lambda: count_rows(db) > 0)
    search.send_signal(signal.SIGINT)
    assert json.loads(search.communicate(timeout=PATIENCE)[0].splitlines()[0])["interrupted"]
    assert search.returncode == 1
