"""Searches of many programs: strategies, result files, resuming and the report."""

import csv
import json
import math
import shutil
from html.parser import HTMLParser

import pytest
from harness import PROGRAMS, SORT, check_log, complaint, query, run, run_json

HASH = "builtin-v0/hash"


def results_of(*args, **options):
    done = run("search", *args, "--json", **options)
    return [json.loads(line) for line in done.stdout.splitlines()]


def count_after(actions):
    result = run_json("eval", HASH, "--actions", " ".join(actions))
    return result["observations"]["IrInstructionCount"]


@pytest.mark.parametrize("strategy", ["random", "greedy", "hill"])
def test_a_baseline_strategy_shrinks_a_program_with_standard_actions(strategy):
    (result,) = results_of(HASH, "--strategy", strategy, "--evaluations", 130)
    assert all(action.startswith("-") for action in result["actions"])
    assert count_after(result["actions"]) == result["best"] < result["initial"]


def test_greedy_takes_the_best_action_each_time_and_stops_by_itself(tmp_path):
    db = tmp_path / "run.db"
    (result,) = results_of(HASH, "--strategy", "greedy", "--budget", "1h", "--log", db)
    lowest = query(db, "SELECT min(instructions) FROM Transitions GROUP BY step ORDER BY step")
    assert [count for (count,) in lowest] == [*result["instructions"], result["best"]]


def test_a_given_start_is_tried_and_its_needless_steps_are_dropped():
    start = "-barrier -sroa -reg2mem -mem2reg -instcombine -dce -coro-early"
    (result,) = results_of(HASH, "--strategy", "hill", "--start", start, "--evaluations", 1)
    assert result["best"] == count_after(start.split())
    assert {"-barrier", "-dce", "-coro-early"}.isdisjoint(result["actions"])


def test_both_scores_are_given_and_one_that_is_undefined_is_flagged(tmp_path):
    least = tmp_path / "least.ll"
    least.write_text("define void @f() {\n ret void\n}\n")
    usual, flat = results_of(SORT, least, "--evaluations", 8)
    assert usual["ratio"] == pytest.approx(usual["baseline"] / usual["best"])
    gains = [usual["initial"] - usual[key] for key in ("best", "baseline")]
    assert usual["score"] == pytest.approx(gains[0] / gains[1])
    assert (flat["ratio"], flat["score"]) == (1, None)
    assert "no smaller" in run("search", least, "--evaluations", 1).stdout


def test_a_dataset_is_searched_several_at_once_into_one_log(tmp_path):
    db = tmp_path / "run.db"
    args = ["--limit", 4, "--at-once", 3, "--evaluations", 8, "--log", db, "-o", tmp_path]
    results = results_of("builtin-v0", *args)
    assert len({result["benchmark"] for result in results}) == 4
    assert len(list(tmp_path.glob("*.bc"))) == 4
    check_log(db, sum(result["steps"] for result in results))
    assert "--limit" in complaint("search", "generator://csmith-v0", code=2)


def test_a_resumed_run_does_only_what_is_missing(tmp_path):
    lines, table = tmp_path / "all.jsonl", tmp_path / "all.csv"
    args = ["--evaluations", 3, "--results", lines, "--csv", table]
    (first,) = results_of(SORT, *args)
    assert "--resume" in complaint("search", SORT, *args, code=2)
    with lines.open("a") as stream:
        stream.write('{"benchmark":"builtin-v0/hash","obj')  # as a crash would leave it
    (second,) = results_of(SORT, HASH, *args, "--resume")
    assert [json.loads(line) for line in lines.read_text().splitlines()] == [first, second]

    rows = list(csv.DictReader(table.open()))
    assert list(rows[0]) == ["benchmark", "reward", "walltime", "commandline"]
    assert [row["benchmark"] for row in rows] == [SORT, HASH]
    assert math.isclose(float(rows[1]["reward"]), second["score"])
    assert rows[1]["commandline"] == f"opt {' '.join(second['actions'])} input.bc -o output.bc"


@pytest.mark.parametrize("text", ["my notes\n", "my notes", '{"benchmark":1}'])
def test_a_foreign_results_file_is_left_alone(tmp_path, text):
    notes = tmp_path / "notes"
    notes.write_text(text)
    assert "line 1" in complaint("search", SORT, "--results", notes, "--resume", code=2)
    assert notes.read_text() == text


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_a_name_like_a_formula_is_none_in_the_csv_and_still_validates(tmp_path):
    shutil.copy(PROGRAMS / "hash.c", tmp_path / "=1+2.c")
    results_of("=1+2.c", "--evaluations", 1, "--csv", "all.csv", cwd=tmp_path)
    assert (tmp_path / "all.csv").read_text().splitlines()[1].startswith("./=1+2.c,")
    assert run("validate", "all.csv", cwd=tmp_path).stdout.startswith("ok")


def test_two_outputs_cannot_share_a_file(tmp_path):
    flags = ["--results", tmp_path / "all", "--resume", "--csv", tmp_path / "all"]
    assert "two outputs" in complaint("search", HASH, *flags, code=2)


def test_names_stay_text_in_the_report_and_the_csv(tmp_path):
    name = '<script>x,"y".c'
    shutil.copy(PROGRAMS / "hash.c", tmp_path / name)
    args = ["--evaluations", 8, "--report", "page.html", "--csv", "all.csv"]
    (result,) = results_of(name, "<b>missing.c", *args, cwd=tmp_path, code=1)
    page = Page((tmp_path / "page.html").read_text())
    assert "script" not in page.tags
    assert page.tags.count("polyline") == 2
    assert {name, "<b>missing.c", str(result["best"]), *result["actions"][:1]} <= set(page.texts)
    assert [row["benchmark"] for row in csv.DictReader((tmp_path / "all.csv").open())] == [name]


@pytest.mark.parametrize("programs", [[SORT], [SORT, HASH]])
def test_an_output_that_ends_in_a_slash_is_made_as_a_folder(tmp_path, programs):
    run("search", *programs, "--evaluations", 1, "--workers", 1, "-o", "new/out/", cwd=tmp_path)
    written = {path.name for path in (tmp_path / "new" / "out").iterdir()}
    assert written == {f"{program.split('/')[1]}.bc" for program in programs}
