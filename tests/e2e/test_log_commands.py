"""`optfleet log`, on logs that real searches wrote."""

import csv
import io
import json
import pickle
import shutil
import sqlite3
import subprocess
import zlib
from contextlib import closing

import numpy as np
import pytest
from harness import (
    OPTFLEET,
    PATIENCE,
    ROOT,
    SORT,
    check_log,
    complaint,
    count_rows,
    query,
    run,
    run_json,
    until,
)

HASH = "builtin-v0/hash"
GOLDEN = ROOT / "tests" / "golden" / "logger.sqlite"
FLEET = ("--workers", 1)


def change(db, script):
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript(script)


def lines(*args):
    return [json.loads(line) for line in run("log", *args).stdout.splitlines()]


def take(db, actions, program=SORT):
    run("eval", program, "--actions", actions, "--log", db, *FLEET)


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    db = tmp_path_factory.mktemp("log") / "run.db"
    done = run("search", SORT, HASH, "--budget", "300ms", "--log", db, "--json", *FLEET)
    found = [json.loads(line) for line in done.stdout.splitlines()]
    return db, [one for one in found if "benchmark" in one]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    db = tmp_path_factory.mktemp("log") / "it's 100%.db"
    take(db, "-mem2reg -barrier -instcombine")
    take(db, "-sroa function(gvn,adce)", HASH)
    return db


def test_info_counts_rows_and_finds_a_sequence_that_replays(searched):
    db, found = searched
    info = run_json("log", "info", db)
    assert info["transitions"] == sum(one["steps"] for one in found)
    assert sum(info["outcomes"].values()) == sum(one["uses"] for one in info["passes"])
    for best in info["best"]:
        least = "SELECT min(instructions) FROM Transitions WHERE benchmark_uri = ?"
        again = run_json("eval", best["benchmark"], "--actions", " ".join(best["actions"]), *FLEET)
        assert best["best"] == query(db, least, best["benchmark"])[0][0]
        assert best["best"] == again["observations"]["IrInstructionCount"]
    assert len(info["best"]) == 2 and "passes" in run("log", "info", db).stdout


def test_verify_passes_a_search_with_its_forks(searched):
    report = run_json("log", "verify", searched[0], "--sample", 8, *FLEET)
    assert report == {"ok": True, "replayed": 8, "faults": []}


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        ("DELETE FROM Steps WHERE id = 2", "does not follow"),
        ("UPDATE Steps SET instructions = 1 WHERE id = 5", "gives another state"),
        ("UPDATE Steps SET sequence = 0 WHERE id = 2", "twice"),
        ("UPDATE Files SET data = x'00' WHERE id = 2", "does not match its digest"),
        ("DELETE FROM Actions WHERE id = 1", "missing"),
    ],
)
def test_verify_finds_damage(small, tmp_path, damage, fault):
    db = shutil.copy(small, tmp_path / "copy.db")
    change(db, damage)
    assert fault in run("log", "verify", db, *FLEET, code=1).stdout


def test_the_row_formats_agree_with_the_log_and_with_eval(small, tmp_path):
    rows = lines("export", small, "--observe", "Autophase,Ir,IrInstructionCountOz", *FLEET)
    stored = query(small, "SELECT cursor, action, reward, next_state_id FROM Transitions")
    assert [(r["cursor"], r["action"], r["reward"], r["next_state_id"]) for r in rows] == stored
    spaces = ["Autophase", "Ir", "IrInstructionCountOz"]
    seen = run_json("eval", SORT, "--actions=-mem2reg", "--observe", ",".join(spaces), *FLEET)
    assert {name: rows[0][f"next_{name}"] for name in spaces} == seen["observations"]
    assert rows[1]["Ir"] == rows[0]["next_Ir"] != rows[0]["Ir"]

    text = run("log", "export", small, "--format=csv", "--observe=Ir", "--after=3", *FLEET).stdout
    table = list(csv.DictReader(io.StringIO(text)))
    assert [(r["action"], r["Ir"]) for r in table] == [(r["action"], r["Ir"]) for r in rows[3:]]

    run("log", "export", small, "--observe=Autophase", "-o", tmp_path / "a/b.npy", *FLEET)
    array = np.load(tmp_path / "a/b.npy")
    assert array["next_Autophase"].tolist() == [row["next_Autophase"] for row in rows]
    assert [one.decode() for one in array["episode_id"]] == [row["episode_id"] for row in rows]
    assert array["action_index"].tolist()[3:] == [111, -1]


def test_csv_keeps_text_from_being_a_formula(small, tmp_path):
    db = shutil.copy(small, tmp_path / "copy.db")
    change(db, """UPDATE Programs SET uri = '=SUM(1,"2")' WHERE id = 1""")
    first = next(csv.DictReader(io.StringIO(run("log", "export", db, "--format=csv").stdout)))
    assert (first["benchmark_uri"], first["action"]) == ('\'=SUM(1,"2")', "-mem2reg")


def test_best_has_an_opt_line_that_is_checked_or_says_why_not(small, tmp_path, llvm_major):
    for best in lines("export", small, "--best", "--opt=/bin/cat", *FLEET):
        assert (best["opt_checked"], best["opt_note"]) == (False, "opt failed")
    opt = shutil.which(f"opt-{llvm_major}") or pytest.skip("this LLVM has no opt")
    best = lines("export", small, "--best", *FLEET)[0]
    assert best["actions"] == ["-mem2reg", "-instcombine"] and best["opt_checked"]
    assert best["initial"] > best["best"] > best["baseline"]
    (tmp_path / "input.ll").write_text(best["input_ir"])
    subprocess.run(opt + best["opt"].removeprefix("opt"), shell=True, cwd=tmp_path, check=True)
    again = run_json("eval", tmp_path / "output.ll", "--observe=Ir", *FLEET)
    assert again["observations"]["Ir"] == best["output_ir"]

    idle = tmp_path / "idle-opt"
    idle.write_text(f"#!/bin/sh\nexec {opt}\n")
    idle.chmod(0o755)
    assert lines("export", small, "--best", "--opt", idle, *FLEET)[0]["opt_note"].endswith("IR")


def test_results_have_flags_and_pipelines(small):
    done = run("log", "export", small, "--format=results", *FLEET)
    row, other = csv.DictReader(io.StringIO(done.stdout))
    assert row["commandline"] == "opt -mem2reg -barrier -instcombine input.bc -o output.bc"
    assert row["benchmark"] == f"benchmark://{SORT}" and 0 < float(row["reward"]) < 1
    assert other["commandline"] == "opt -sroa function(gvn,adce) input.bc -o output.bc"
    assert not done.stderr


def test_the_best_results_of_a_search_are_valid(searched):
    results = run("log", "export", searched[0], "--best", "--format=results", *FLEET).stdout
    assert "2 of 2 are valid" in run("validate", "-", "--no-run", *FLEET, input=results).stdout


def test_merging_adds_each_row_once(searched, small, tmp_path):
    early = shutil.copy(searched[0], tmp_path / "early.db")
    change(early, "DELETE FROM Steps WHERE id > (SELECT max(id) / 2 FROM Steps)")
    merged = tmp_path / "all.db"
    run("log", "merge", early, small, "-o", merged)
    run("log", "merge", searched[0], small, "-o", merged)
    check_log(merged, count_rows(searched[0]) + 5)
    everything = "SELECT episode_id, step, benchmark_uri, action, reward, state_id FROM Transitions"
    assert set(query(merged, everything)) == {
        *query(small, everything),
        *query(searched[0], everything),
    }
    assert run_json("log", "verify", merged, "--sample", 8, *FLEET)["ok"]
    assert "is the output" in complaint("log", "merge", merged, "-o", merged, code=2)


def test_tail_resumes_from_a_cursor(searched):
    db = searched[0]
    total = count_rows(db)
    head = lines("tail", db, "--json", "--limit", 7)
    rest = lines("tail", db, "--json", "--no-follow", "--after", head[-1]["cursor"])
    assert [row["cursor"] for row in head + rest] == list(range(1, total + 1))
    assert run("log", "tail", db, "--last=1", "--no-follow").stdout.startswith(f"{total}\t")
    assert "past this log's last" in complaint("log", "tail", db, "--after", total + 1, code=2)


def test_a_stalled_tail_holds_no_read_open(processes, searched, tmp_path):
    db = shutil.copy(searched[0], tmp_path / "live.db")
    fleet = processes.serve("up", "--log", db, *FLEET)
    tails = [
        processes.start("log", "tail", "--json", source)
        for source in (db, f"--connect={fleet.endpoint}")
    ]
    for tail in tails:
        assert json.loads(tail.stdout.readline())["cursor"] == 1
    run("search", SORT, "--budget=200ms", "--connect", fleet.endpoint)
    with closing(sqlite3.connect(db)) as connection:
        until(lambda: connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0)
    for cursor in range(2, count_rows(db) + 1):
        first, second = (tail.stdout.readline() for tail in tails)
        assert first == second and json.loads(first)["cursor"] == cursor


def test_an_idle_tail_ends_when_its_reader_does(processes, small):
    tail = processes.start("log", "tail", small, "--last=1")
    assert tail.stdout.readline().startswith("5\t")
    tail.stdout.close()
    assert tail.wait(PATIENCE) == 0


def test_a_log_in_a_read_only_folder_is_read(small, tmp_path):
    folder = tmp_path / "archive"
    folder.mkdir()
    db = shutil.copy(small, folder)
    mount = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    inside = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, folder]
    if subprocess.run([*inside, "true"], check=False).returncode:
        pytest.skip("this user can make no mount namespace")
    for args in (["info"], ["tail", "--no-follow"], ["export"]):
        seen = subprocess.check_output([*inside, OPTFLEET, "log", *args, db], text=True)
        assert seen == run("log", *args, small).stdout
    subprocess.run([*inside, OPTFLEET, "log", "merge", db, "-o", tmp_path / "all.db"], check=True)
    check_log(tmp_path / "all.db", 5)


def test_an_exports_name_must_not_promise_another_format(small, tmp_path):
    assert "--format" in complaint("log", "export", small, "-o", tmp_path / "run.npz", code=2)
    assert run("log", "export", small, "-o", "-", cwd=tmp_path).stdout.count("\n") == 5
    assert not list(tmp_path.iterdir())


def test_tail_says_if_the_fleet_does_not_log(processes):
    broker = processes.serve("broker")
    assert "does not log" in complaint("log", "tail", "--connect", broker.endpoint)


@pytest.mark.parametrize(
    "script",
    ["CREATE TABLE States (x)", "PRAGMA application_id = 0x4f464c54; PRAGMA user_version = 9"],
)
def test_foreign_and_newer_files_are_left_untouched(small, tmp_path, script):
    db = tmp_path / "other.db"
    change(db, f"PRAGMA journal_mode = WAL; {script}")
    before = db.read_bytes()
    reason = "schema version 9" if "9" in script else "not an optfleet log"
    for command in ("info", "tail", "verify", "export"):
        assert reason in complaint("log", command, db)
    assert reason in complaint("log", "merge", small, "-o", db)
    assert reason in complaint("log", "merge", db, "-o", tmp_path / "new.db")
    assert reason in complaint("logger", "--db", db, "--connect", f"ipc://{tmp_path}/none")
    assert db.read_bytes() == before and list(tmp_path.iterdir()) == [db]


def test_misuse_is_named(small, tmp_path):
    assert "never replaced" in complaint(
        "log", "export", small, "-o", small, "--format=csv", code=2
    )
    assert "formats are" in complaint("log", "export", small, "--format=xml", code=2)
    assert "fixed size" in complaint(
        "log", "export", small, "--observe=Ir", "-o", tmp_path / "x.npy", code=2
    )
    assert "--connect" in complaint("log", "tail", f"ipc://{tmp_path}/none", code=2)
    assert "needs a log" in complaint("up", "--record=Ir", code=2)
    logger = ("logger", "--db", tmp_path / "x.db", "--connect", f"ipc://{tmp_path}/none")
    assert "unknown observation" in complaint(*logger, "--record=Nope", code=2)
    assert "no function of the state" in complaint(*logger, "--record=CpuInfo", code=2)


def test_a_file_of_compilergym_is_read_and_appended_to(processes, tmp_path):
    db = shutil.copyfile(GOLDEN, tmp_path / "gym.db")
    tables = "SELECT rowid, * FROM States", "SELECT rowid, * FROM Observations"
    before = [query(db, sql) for sql in tables]
    assert run_json("log", "info", db)["compilergym_states"] == len(lines("export", db)) == 8
    assert run_json("log", "verify", db)["ok"]
    assert run("log", "export", db, "--format=results").stdout.count("opt -") == 2
    assert db.read_bytes() == GOLDEN.read_bytes()

    fleet = processes.serve("up", "--log", db, "--record=compilergym", *FLEET)
    run("eval", SORT, "--actions=-mem2reg -gvn", "--connect", fleet.endpoint)
    for sql, old in zip(tables, before, strict=True):
        now = query(db, sql)
        assert now[: len(old)] == old and len(now) == len(old) + 3
    pytest.importorskip("networkx")
    theirs, ours = (pickle.loads(zlib.decompress(now[at][4])) for at in (0, -1))
    assert type(ours) is type(theirs) and ours.graph.keys() == theirs.graph.keys()
    assert ours.nodes[0] == theirs.nodes[0] and ours.nodes[1].keys() == theirs.nodes[1].keys()
