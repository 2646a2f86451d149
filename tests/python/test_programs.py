"""Naming, caching and sampling programs, and scoring sequences on them."""

import itertools
import json
import os
import pickle

import pytest

import optfleet
from optfleet import Program, _program_cache

ID = "llvm-autophase-ic-v0"


def returning(number):
    return Program.from_ir(f"define i32 @f() {{\n ret i32 {number}\n}}\n", name=f"p{number}")


class Million:
    def __len__(self):
        return 1_000_000

    def __getitem__(self, index):
        return returning(index)

    def __iter__(self):
        raise AssertionError("a dataset must only be indexed")


class Endless:
    def sample(self, rng):
        return returning(rng.integers(1 << 30))


def order(env, seed, count=12):
    return [env.reset(seed=None if i else seed)[1]["benchmark"] for i in range(count)]


def test_a_program_is_the_same_in_every_form(fleet, tmp_path):
    (tmp_path / "é a.c").write_text("int g(void); int f(void) { return g() + N; }")
    env = fleet.make()
    linked = Program(tmp_path / "é a.c", ("g.c", "int g(void) { return 1; }"), cflags=["-DN=41"])
    start = env.reset(options={"benchmark": pickle.loads(pickle.dumps(linked))})[1]["state_id"]
    assert "41" in env.observation["Ir"]
    (tmp_path / "saved.bc").write_bytes(env.observation["Bitcode"])
    forms = [Program.from_ir(env.observation[space]) for space in ("Ir", "Bitcode")]
    for form in (*forms, tmp_path / "saved.bc", str(tmp_path / "saved.bc")):
        assert env.reset(options={"benchmark": form})[1]["state_id"] == start
    assert env.reset()[1]["benchmark"].endswith("saved.bc")


def test_a_failed_reset_keeps_the_episode(fleet):
    env = fleet.make()
    env.reset()
    env.step(103)
    for bad in (Program.from_ir("nonsense"), Program.from_source("int f( {")):
        with pytest.raises(optfleet.ProgramError):
            env.reset(options={"benchmark": bad})
        assert (env.actions, env.benchmark.name) == ([103], "builtin-v0/sort")


@pytest.mark.parametrize("name", ["a.c", "a.toml", "compile_commands.json#a.c"])
@pytest.mark.parametrize("changed", ["a.c", "a.h"])
def test_a_file_that_changed_is_read_again(fleet, tmp_path, until, name, changed):
    (tmp_path / "a.h").write_text("#define N 1000\n")
    (tmp_path / "a.c").write_text('#include "a.h"\nint f(void) { return N + 1000; }\n')
    (tmp_path / "a.toml").write_text('sources = ["a.c"]\n')
    entry = {"directory": str(tmp_path), "file": "a.c", "command": "cc -c a.c"}
    (tmp_path / "compile_commands.json").write_text(json.dumps([entry]))
    program, cache = Program(tmp_path / name), fleet._program_cache
    until(lambda: cache.load(program) is cache.load(program))
    env = fleet.make("llvm-ir-ic-v0", benchmark=program)
    assert "ret i32 2000" in env.reset()[0]
    path = tmp_path / changed
    times = path.stat()
    path.write_text(path.read_text().replace("1000", "3000"))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "ret i32 4000" in env.reset()[0]


def test_a_relative_path_follows_the_working_folder(fleet, tmp_path, monkeypatch):
    env = fleet.make("llvm-ir-ic-v0", benchmark="a.ll")
    for number in (1, 2):
        (tmp_path / str(number)).mkdir()
        monkeypatch.chdir(tmp_path / str(number))
        with open("a.ll", "wb") as file:
            file.write(returning(number).inputs[0][1])
        assert f"ret i32 {number}" in env.reset()[0]


@pytest.mark.parametrize(("limit", "value"), [("MOST_PROGRAMS", 5), ("MOST_BYTES", 350)])
def test_the_cache_of_programs_is_bounded(fleet, monkeypatch, limit, value):
    monkeypatch.setattr(_program_cache, limit, value)
    with optfleet.connect(fleet.endpoint) as own:
        first = own.make(benchmark=returning(0))
        first.reset()
        own.evaluate(map(returning, range(30)), [[]])
        assert len(own._program_cache) <= 6
        assert "ret i32 0" in first.observation["Ir"]


@pytest.mark.parametrize("benchmarks", [Million(), Endless()], ids=["sequence", "sampler"])
def test_the_order_of_programs_depends_only_on_the_seed(fleet, benchmarks):
    env = fleet.make(ID, benchmarks=benchmarks)
    first = order(env, 7)
    assert len(set(first)) == 12
    assert order(env, 8) != first
    assert order(fleet.make(benchmarks=benchmarks), 7) == first
    assert [fleet.make_vec(ID, 2, benchmarks=benchmarks).reset(seed=6)[1]["benchmark"][1]] == first[
        :1
    ]


def test_programs_that_do_not_load_are_skipped_counted_and_named(fleet, caplog):
    bad = ["absent.c", Program.from_ir("nonsense", name="garbled")]
    stand_ins = [returning(1), returning(2)]
    good = [returning(3), returning(4)]
    drawn = order(fleet.make(benchmarks=good + stand_ins), 0, 40)
    env = fleet.make(ID, benchmarks=good + bad)
    kept = [name for name in drawn if name in ("p3", "p4")]
    assert order(env, 0, len(kept)) == kept
    drawn = drawn[: max(i for i, name in enumerate(drawn) if name in kept)]
    assert env.skipped == {"absent.c": drawn.count("p1"), "garbled": drawn.count("p2")}
    assert sorted(message.split(":")[0] for message in caplog.messages) == [
        "skipping absent.c",
        "skipping garbled",
    ]
    envs = fleet.make_vec(ID, 8, benchmarks=good + bad)
    assert [info["benchmark"][0] for _, info in (envs.reset(seed=0), envs.reset())] == kept[:2]
    assert envs.skipped.keys() == env.skipped.keys()


def test_a_dataset_of_only_bad_programs_raises(fleet):
    with pytest.raises(optfleet.ProgramError, match=r"100 sampled .* absent\.c"):
        fleet.make_vec(ID, 2, benchmarks=["absent.c"]).reset()


def test_the_next_program_is_ready_before_its_reset(stalled, until):
    with optfleet.Fleet(workers=1) as own:
        env = own.make(ID, benchmarks=Million())
        first = env.reset(seed=0)[1]["benchmark"]
        until(lambda: not own._program_cache._threads)
        # One worker serves in order: each of these follows a round of the preparation.
        for action in (1, 2, 3, 4):
            env.step(action)
        with stalled(own):
            assert env.reset()[1]["benchmark"] != first


def test_evaluate_is_program_major_and_logs_each_action(logged, programs):
    own, log = logged
    sequences = [["-mem2reg", 53], iter(["default<Oz>"]), []]
    rows = own.evaluate(programs, sequences, observe=["IrInstructionCount", "IrInstructionCountOz"])
    assert [row["benchmark"] for row in rows] == [name for name in programs for _ in range(3)]
    assert [len(row["actions"]) for row in rows] == [2, 1, 0] * 3
    for row in rows[1::3]:
        assert len(set(row["observations"].values())) == 1
    assert len(log()) == 9


def test_bad_proposals_give_error_rows_and_the_rest_go_on(fleet):
    source = Program.from_source("int f(int x) { return x + 0; }")
    cases = [
        (source, "-mem2reg -instcombine", "PASS"),
        (source, ["function(sroa"], "ActionError"),
        (source, ["no-such-pass"], "ActionError"),
        (source, None, "ActionError"),
        (source, "-mem2reg trigger-crash-module", "OPT_FAILED"),
        (Program.from_source("int f( {"), [], "ProgramError"),
        (Program.from_ir("define nonsense"), [], "ProgramError"),
        (Program.from_ir(""), [], "ProgramError"),
        ("absent.c", [], "NotFoundError"),
        (Program.from_source("template <int N> int g = N; int *p = &g<1>;", "c++"), [], "PASS"),
    ]
    rows = fleet.evaluate([case[:2] for case in cases])
    assert [row.get("error", row["outcome"]) for row in rows] == [case[2] for case in cases]
    assert all(bool(row["message"]) == (row["outcome"] != "PASS") for row in rows)
    assert (rows[0]["observations"], rows[4]["failed_at"]) == ({"IrInstructionCount": 1}, 1)


def test_the_streaming_form_reads_a_bounded_way_ahead(fleet):
    counter = itertools.count()
    rows = fleet.evaluate_iter((returning(number) for number in counter), [[103]], window=8)
    assert [row["benchmark"] for row in itertools.islice(rows, 30)] == [f"p{i}" for i in range(30)]
    assert next(counter) <= 38


def test_the_progress_bar_goes_to_stderr_when_asked_for(fleet, capsys):
    fleet.evaluate([returning(1)], [[], []])
    assert capsys.readouterr() == ("", "")
    fleet.evaluate([returning(1)], [[], []], progress=True)
    assert "2/2" in capsys.readouterr().err
