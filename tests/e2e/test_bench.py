"""`optfleet bench`: what it measures and saves, and how it judges. Nothing here asserts a time."""

import json

import pytest
from harness import SORT, complaint, run, run_json

TINY = ("--n", 2, "--steps", 3, "--envs", 2, "--runs", 1, "-j", 1)
SEED_THAT_INLINES = 48  # its first action is -always-inline
MODULE = "define i32 @f(i32 %x) {\n %y = add i32 %x, 0\n ret i32 %y\n}\n"


def sheets(*args):
    return [json.loads(line) for line in run("bench", *args, "--json").stdout.splitlines()]


def counts(sheet):
    return {(r["name"], r["cached"]): (len(r["samples"]), r["failures"]) for r in sheet["rows"]}


def save(path, **rows):
    """A row is its samples, or those and its failures."""
    pairs = {name: row if isinstance(row, tuple) else (row, 0) for name, row in rows.items()}
    listed = [{"name": name, "samples": s, "failures": f} for name, (s, f) in pairs.items()]
    path.write_text(json.dumps({"benchmark": "p", "rows": listed}) + "\n")
    return path


@pytest.fixture
def module(tmp_path):
    (tmp_path / "f.ll").write_text(MODULE)
    return tmp_path / "f.ll"


def test_a_run_has_every_row_cached_and_uncached_and_counts_failures(tmp_path, monkeypatch):
    monkeypatch.setenv("OPTFLEET_DATA", str(tmp_path / "no-inst2vec"))
    (sheet,) = sheets("run", "builtin-v0/sudoku", *TINY, "--outdir", tmp_path / "new" / "out")
    spaces = "Ir InstCount Autophase Programl IrInstructionCount ObjectTextSizeBytes".split()  # noqa: SIM905
    both = dict.fromkeys([*spaces, "reset", "fork", "multistep"], (2, 0))
    both |= {"step": (6, 0), "batched step": (1, 0), "Inst2vec": (0, 2)}
    expected = {(name, cached): n for name, n in both.items() for cached in (False, True)}
    assert counts(sheet) == expected | {("init", False): (2, 0), ("Runtime", False): (2, 0)}
    assert all("inst2vec" in row["message"] for row in sheet["rows"] if row["failures"])
    (saved,) = (tmp_path / "new" / "out").iterdir()
    assert json.loads(saved.read_text()) == sheet


def test_info_pools_the_runs_in_a_folder(module, tmp_path):
    for _ in range(2):
        printed = run("bench", "reset", module, *TINY, "--outdir", tmp_path / "out").stdout
    assert "reset (cached)" in printed
    info = run_json("bench", "info", tmp_path / "out")
    assert info["measured"] == 2
    assert {row["n"] for row in info["rows"].values()} == {4}


def test_info_gives_quantiles_and_the_mean(tmp_path):
    path = save(tmp_path / "a.jsonl", x=([n / 1000 for n in [1000, *range(100)]], 3))
    row = run_json("bench", "info", path)["rows"]["x"]
    mean = (4950 + 1000) / 101 / 1000
    assert row == pytest.approx({"n": 101, "p50": 0.05, "p99": 0.099, "mean": mean, "failures": 3})
    line = run("bench", "info", path).stdout.splitlines()[1]
    assert " ".join(line.split()) == "x 101 50 ms 99 ms 58.9 ms 3"


def test_programs_are_drawn_evenly_by_the_seed_and_bad_ones_are_skipped(tmp_path):
    for folder, count in (("many", 20), ("some", 5), ("one", 1)):
        (tmp_path / folder).mkdir()
        for index in range(count):
            (tmp_path / folder / f"{index}.ll").write_text(MODULE if count > 1 else "not IR")

    def draw(seed):
        folders = [tmp_path / name for name in ("many", "some", "one")]
        flags = ("--num-benchmarks", 5, "--seed", seed, "--outdir", tmp_path / str(seed))
        return sheets("init", *folders, "--n", 1, "-j", 1, *flags)

    first = draw(1)
    names = [sheet["benchmark"] for sheet in first]
    assert [name.split("/")[-2] for name in names] == ["many", "some", "one", "many", "some"]
    assert ["skipped" in sheet for sheet in first] == [False, False, True, False, False]
    assert names == [sheet["benchmark"] for sheet in draw(1)]
    assert names != [sheet["benchmark"] for sheet in draw(2)]
    assert "4 measured, 1 skipped" in run("bench", "info", tmp_path / "2").stdout


def test_a_program_that_cannot_run_fails_only_that_row(module):
    spaces = ("--observation-spaces", "Runtime,IrSha1", "--env", "llvm-v0")
    (sheet,) = sheets("observations", module, *TINY, *spaces)
    passed = {("IrSha1", cached): (2, 0) for cached in (False, True)}
    assert counts(sheet) == passed | {("Runtime", False): (0, 2)}


def test_steps_that_fail_are_counted_and_give_no_sample(runaway):
    flags = ("--env", "llvm-v0", "--step-timeout", "200ms", "--seed", SEED_THAT_INLINES)
    (sheet,) = sheets("step", runaway, *flags, "--n", 1, "--steps", 1, "--envs", 1, "--runs", 1)
    assert set(counts(sheet).values()) == {(0, 1)}
    assert sheet["cpu_over_floor"] is None


def test_the_floor_takes_given_episodes(tmp_path):
    script = tmp_path / "episodes.json"
    script.write_text("[[103, 53], [39, 10]]")
    assert float(run("bench", "floor", SORT, script).stdout) > 0
    for bad in ("[]", "[[]]", "[[1], [2, 3]]", "[[124]]", "[[-1]]", '[["-gvn"]]', "[1]", "{"):
        script.write_text(bad)
        assert "lists of one length" in complaint("bench", "floor", SORT, script, code=2)


STEADY = [1.0, 1.01, 0.99, 1.0]
VARIED = [0.1, 5.0, 1.0, 9.0]


def scaled(samples, factor):
    return [sample * factor for sample in samples]


@pytest.mark.parametrize(
    ("base", "new", "verdict"),
    [
        (STEADY, scaled(STEADY, 1.2), "worsened"),
        (STEADY, scaled(STEADY, 1.2)[:3], "worsened"),
        (STEADY, scaled(STEADY, 0.8), "improved"),
        (STEADY, scaled(STEADY, 1.04), "unchanged"),
        (STEADY, [0.2, 3.0, 0.5, 1.5], "noisy"),
        ([1.0], [2.0], "noisy"),
        (VARIED, [sample + 0.5 for sample in VARIED], "worsened"),
        (STEADY, (scaled(STEADY, 0.5), 1), "worsened"),
        (STEADY, ([], 4), "worsened"),
        (([], 4), ([], 4), "unchanged"),
    ],
)
def test_compare_needs_a_change_beyond_the_threshold_and_noise(tmp_path, base, new, verdict):
    paths = save(tmp_path / "base.jsonl", x=base), save(tmp_path / "new.jsonl", x=new)
    result = run_json("bench", "compare", *paths, code=int(verdict == "worsened"))
    assert (result["rows"][0]["verdict"], result[verdict]) == (verdict, 1)


def test_compare_prints_markdown(tmp_path):
    base = save(tmp_path / "base.jsonl", **{"a|b": [0.001] * 3, "gone": [1.0]})
    new = save(tmp_path / "new.jsonl", **{"a|b": [0.002] * 3})
    lines = run("bench", "compare", base, new, code=1).stdout.splitlines()
    assert lines[0] == "| name | max | mean | ops | base ops | change |"
    assert lines[2] == r"| a\|b | 2 ms | 2 ms | 500 | 1000 | -50.0% worsened |"
    assert lines[3] == "| gone | - | - | - | 1.00 | unmatched |"
    assert "0 improved, 1 worsened" in lines[-1]
    run("bench", "compare", base, new, "--threshold", 60)


@pytest.mark.parametrize("other", [{}, {"benchmark": "b.c"}, {"env": "llvm-v0"}, {"seed": 1}])
def test_compare_warns_of_runs_that_measured_different_things(tmp_path, other):
    base = save(tmp_path / "base.jsonl", x=STEADY)
    new = tmp_path / "new.jsonl"
    new.write_text(2 * (json.dumps(json.loads(base.read_text()) | other) + "\n"))
    assert ("runs differ" in run("bench", "compare", base, new).stderr) == bool(other)


def test_bad_input_gets_one_line(tmp_path, module):
    good = save(tmp_path / "good.jsonl", x=[1.0])
    other = save(tmp_path / "other.jsonl", y=[1.0])
    cut = tmp_path / "cut.jsonl"
    cut.write_text(good.read_text() + good.read_text()[:20])
    (tmp_path / "empty").mkdir()
    for code, words, args in (
        (2, "llvm-autophase-ic-v0", ("step", "--env", "nope")),
        (2, "Nope", ("observations", "--observation-spaces", "Ir,Nope")),
        (2, "--n", ("run", "--n", 0)),
        (1, "missing.c", ("init", tmp_path / "missing.c")),
        (1, "no programs", ("init", tmp_path / "empty")),
        (1, "good.jsonl", ("init", module, "--outdir", good)),
        (2, "--outdir", ("info",)),
        (1, "no results", ("info", tmp_path / "empty")),
        (2, "cut.jsonl:2", ("info", cut)),
        (2, "bad.jsonl:1", ("info", save(tmp_path / "bad.jsonl", x=["1"]))),
        (2, "BASE and NEW", ("compare", good)),
        (2, "no row in common", ("compare", good, other)),
    ):
        assert words in complaint("bench", *args, code=code)


def test_the_help_sets_each_summary_in_one_column():
    rows = [line for line in run("bench", "--help").stdout.splitlines() if line.startswith("  ")]
    assert len({len(row) - len(row.split(maxsplit=1)[1]) for row in rows}) == 1
