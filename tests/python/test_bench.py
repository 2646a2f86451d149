"""The Python benchmarks run, and report what they measured. Nothing here asserts a time."""

import json
import os
import subprocess
import sys
import types

import pytest

import optfleet
import optfleet_command
from optfleet.bench.peer import _ours, _report
from optfleet.bench.peer._comparison import OPENINGS, SETTINGS, Comparison, OutOfTimeError

PEER = os.environ.get("OPTFLEET_PEER")


def bench(*args, code=0):
    command = [sys.executable, "-m", "optfleet.bench", *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stderr
    return done


def info(path):
    command = [optfleet_command.find(), "bench", "info", path, "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["rows"]


@pytest.mark.timeout(300)  # it imports PyTorch twice, and starts 14 processes
def test_every_rl_row_runs_and_the_command_reads_them(tmp_path):
    pytest.importorskip("torchrl")
    printed = bench("rl", "--n", 1, "--frames", 4, "-j", 1, "--outdir", tmp_path, "--json").stdout
    assert [file.read_text() for file in tmp_path.iterdir()] == [printed]
    rows = info(tmp_path)
    assert {(row["n"], row["failures"]) for row in rows.values()} == {(1, 0)}
    groups = [name.split()[0] for name in rows]
    expected = {"env": 10, "collector": 6, "replay": 6, "value": 4, "update": 4}
    assert {group: groups.count(group) for group in groups} == expected
    assert {"env parallel (cached)", "collector async (uncached)", "value GAE"} <= rows.keys()


def test_the_openings_are_the_passes_that_their_comment_names():
    flags = ["-mem2reg", "-instcombine", "-sroa", "-early-cse", "-gvn", "-simplifycfg"]
    assert [optfleet.ACTIONS[index].flag for index in OPENINGS] == flags


def row(name, ours, theirs, failures=0, **extra):
    peer = {"samples": theirs, "failures": failures, "message": "it <crashed> | badly"}
    return {"name": name, "cached": False, "samples": ours, "failures": 0, "peer": peer, **extra}


RUN = {
    "setting_name": "quick",
    "setting": vars(SETTINGS["quick"]),
    "cores": 2,
    "cpu": "a CPU",
    "llvm": "22",
    "python": "3.11",
    "memory": {"idle_worker": 2e8, "open_environment": 10},
    "complete": False,
}

RESULTS = [
    {
        "benchmark": "small",
        "instructions": 100,
        "rows": [
            row("step", [0.5, 1.5], [8.0]),
            row("Programl", [1.0], [9.0]),
            row("batch", [1.0], [2.0], cpu=3.0, floor=2.0),
        ],
    },
    {
        "benchmark": "large",
        "instructions": 9000,
        "rows": [row("step", [4.0], [2.0]), row("Ir", [1.0], [], failures=2)],
    },
]


def test_a_failure_that_two_rows_share_is_listed_once():
    uncached = row("batch", [1.0], [2.0], failures=1)
    result = {"benchmark": "p", "instructions": 9, "rows": [uncached, uncached | {"cached": True}]}
    assert _report.table([result], RUN).count("| CompilerGym | p, batch |") == 1


def test_the_table_judges_geometric_means_and_hides_nothing():
    text = _report.table(RESULTS, RUN)
    for line in (
        "| one environment, `step` | 2.00 s | 4.00 s | 2.00 | all | 1.6 | met |",
        "| `Programl` (networkx) | 1.00 s | 9.00 s | 9.00 | 1, up to 100 | 10 | **missed** |",
        "| `Ir` |  |  |  |  | 1 | not measured |",
        "(programs: 1, up to 100) | 1.50 | at most 1.5 | met |",
        "| 200 MB | at most 100 MB | **missed** |",
        "| 10 B | at most 1 KB | met |",
        r"| CompilerGym | large, Ir | 2 | it &lt;crashed&gt; \| badly |",
        "did not reach its end",
    ):
        assert line in text
    assert "missed" not in _report.table(RESULTS, RUN, targets=False)


def test_a_page_changes_only_between_its_markers(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"before\n{_report.BEGIN}\nold\n{_report.END}\nafter\n")
    for text in ("first\n", "second\n"):
        _report.update_page(page, text)
    lines = page.read_text().splitlines()
    assert lines[:3] == ["before", _report.BEGIN, "second"]
    assert lines[-2:] == [_report.END, "after"] and "first" not in lines
    page.write_text("no markers\n")
    with pytest.raises(optfleet.UsageError, match="needs the lines"):
        _report.update_page(page, "table")
    assert page.read_text() == "no markers\n"


class Mirror(_ours.Ours):
    """optfleet in CompilerGym's place."""

    def logged(self, episodes):
        return super().logged(None, episodes)


def test_a_comparison_with_itself_covers_every_target(tmp_path, fleet, monkeypatch):
    monkeypatch.setenv("OPTFLEET_DATA", str(tmp_path / "no-inst2vec"))
    env = fleet.make("llvm-v0", benchmark="builtin-v0/sudoku")
    env.reset()
    path = tmp_path / "sudoku.bc"
    path.write_bytes(env.observation["Bitcode"])
    ours, theirs = _ours.Ours(1), Mirror(1)
    comparison = Comparison(ours, theirs, SETTINGS["smoke"], 0, lambda result, row: None)
    try:
        comparison.unseen(path, [path, path])
        comparison.program("sudoku", path)
        comparison.program("missing", tmp_path / "missing.bc")
        comparison.training([path])
        comparison.deadline = 0
        with pytest.raises(OutOfTimeError):
            comparison.program("late", path)
    finally:
        ours.close()
        theirs.close()
    assert "missing.bc" in comparison.results[2]["skipped"]
    about = RUN | {"memory": _ours.memory(str(path), 10)}
    lines = _report.table(comparison.results, about).splitlines()
    assert [line.split("|")[1] for line in lines if "not measured" in line] == [" `Inst2vec` "]
    _report.plot(comparison.results, about, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_system_that_cannot_start_ends_the_comparison_at_once(tmp_path):
    broken = types.SimpleNamespace(start=lambda path, action: [], failures=["no libtinfo"])
    comparison = Comparison(None, broken, SETTINGS["smoke"], 0, print)
    with pytest.raises(optfleet.HostError, match=r"CompilerGym cannot .* no libtinfo"):
        comparison.unseen(tmp_path / "first.bc", [])


def test_a_prefix_without_compilergym_gets_the_cure(tmp_path):
    message = bench("peer", tmp_path, "--outdir", tmp_path / "out", code=1).stderr
    assert message.count("\n") == 1 and "install-peer.sh" in message


@pytest.mark.skipif(not PEER, reason="set OPTFLEET_PEER to what deploy/install-peer.sh installed")
def test_the_real_compilergym_gives_every_row(tmp_path, monkeypatch):
    monkeypatch.setenv("OPTFLEET_DATA", str(tmp_path / "data"))
    flags = ("--setting", "smoke", "--programs", "builtin-v0/sudoku", "--outdir", tmp_path)
    table = bench("peer", PEER, *flags).stdout
    assert "not measured" not in table and "Nothing failed" in table
    assert "Inst2vec lacks" in table
    assert table == (tmp_path / "table.md").read_text()
    assert info(tmp_path)["batch (cached)"]["n"] == 1
