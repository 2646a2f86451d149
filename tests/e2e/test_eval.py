import base64
import json
import shutil
import subprocess

import pytest
from harness import PROGRAMS, SORT, check_log, query, run, run_json


def state_of(program, actions="", *args, **options):
    return run_json("eval", program, "--actions", actions, *args, **options)["state_id"]


def test_an_index_a_flag_and_a_pipeline_name_the_same_action():
    ids = {state_of(SORT, a) for a in ("103 53", "-mem2reg -instcombine", "mem2reg instcombine")}
    assert len(ids) == 1
    assert ids != {state_of(SORT)}


def test_observations_agree_with_each_other(tmp_path):
    spaces = "Ir,IrSha1,Bitcode,Autophase,InstCount,IrInstructionCount,IrInstructionCountO0"
    result = run_json("eval", SORT, "--actions", "-sroa", "--observe", spaces)
    seen = result["observations"]
    (tmp_path / "saved.bc").write_bytes(base64.b64decode(seen["Bitcode"]))
    assert state_of(tmp_path / "saved.bc") == result["state_id"]
    assert seen["IrSha1"] == result["state_id"]
    assert (len(seen["Autophase"]), len(seen["InstCount"])) == (56, 70)
    assert seen["Autophase"][51] == seen["InstCount"][0] == seen["IrInstructionCount"]
    assert seen["InstCount"][57] == seen["Ir"].count(" = phi ") > 0
    assert seen["IrInstructionCount"] < seen["IrInstructionCountO0"]


@pytest.mark.parametrize("level", ["Oz", "O3"])
def test_a_baseline_is_what_its_pipeline_gives_as_an_action(level):
    spaces = f"IrInstructionCount,IrInstructionCount{level}"
    result = run_json("eval", SORT, "--actions", f"default<{level}>", "--observe", spaces)
    assert len(set(result["observations"].values())) == 1
    assert state_of(SORT, f"-{level}") == result["state_id"]


@pytest.mark.parametrize("suffix", [".bc", ".ll"])
def test_a_saved_state_loads_to_the_same_id_and_has_the_same_future(tmp_path, suffix):
    saved = tmp_path / f"saved{suffix}"
    before = state_of(SORT, "-sroa -inferattrs -licm", "-o", saved)
    assert state_of(saved) == before
    assert state_of(saved, "-gvn -Oz") == state_of(SORT, "-sroa -inferattrs -licm -gvn -Oz")


def test_the_folder_of_a_source_does_not_change_its_state(tmp_path):
    ids = set()
    for name in ("plain", "two wörds", "-dash"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.c").write_text("const char *f(void) { return __FILE__; }\n")
        ids.add(state_of(tmp_path / name / "a.c"))
        ids.add(state_of("a.c", cwd=tmp_path / name))
        ids.add(state_of(f"./{name}/a.c", cwd=tmp_path))
    assert len(ids) == 1


def test_a_source_with_a_bom_and_crlf_gives_the_same_state(tmp_path):
    saved = tmp_path / "sort.c"
    text = (PROGRAMS / "sort.c").read_bytes()
    saved.write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    assert state_of(saved, "\ufeff-sroa\r\n-gvn\r\n") == state_of(PROGRAMS / "sort.c", "-sroa -gvn")


def test_several_sources_are_linked_with_includes_and_macros(tmp_path, clang):
    (tmp_path / "include").mkdir()
    (tmp_path / "include" / "twice.h").write_text("int twice(int);\n")
    (tmp_path / "main.c").write_text('#include "twice.h"\nint main(void) { return twice(N); }\n')
    (tmp_path / "twice.cc").write_text('extern "C" int twice(int x) { return 2 * x; }\n')
    run("eval", "main.c", "twice.cc", "-Iinclude", "-D", "N=21", "-o", "all.bc", cwd=tmp_path)
    subprocess.run([clang, "-w", "all.bc", "-o", "all"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "all"], check=False).returncode == 42


def test_optnone_is_repaired_with_a_notice(tmp_path, clang):
    plain = tmp_path / "plain.bc"
    subprocess.run([clang, "-O0", "-c", "-emit-llvm", PROGRAMS / "sort.c", "-o", plain], check=True)
    spaces = "IrInstructionCount,IrInstructionCountO0"
    done = run("eval", plain, "--actions", "-mem2reg", "--observe", spaces, "--json")
    seen = json.loads(done.stdout)["observations"]
    assert seen["IrInstructionCount"] < seen["IrInstructionCountO0"] * 0.7
    assert "optnone" in done.stderr


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        ("trigger-crash-module", "crashed"),
        ("trigger-verifier-error", "invalid IR"),
        ("mem2reg,licm", "MemorySSA"),
    ],
)
def test_a_failed_step_keeps_the_state_and_writes_no_file(tmp_path, action, reason):
    output, db = tmp_path / "out.bc", tmp_path / "run.db"
    actions = f"-sroa {action} -gvn"
    result = run_json("eval", SORT, "--actions", actions, "-o", output, "--log", db, code=1)
    assert (result["outcome"], result["failed_at"]) == ("OPT_FAILED", 1)
    assert reason in result["message"]
    assert result["state_id"] == state_of(SORT, "-sroa")
    assert not output.exists()
    check_log(db, 2)
    rows = query(db, "SELECT action, outcome, terminated, reward > 0 FROM Transitions")
    assert rows == [("-sroa", "PASS", 0, 1), (action, "OPT_FAILED", 1, 0)]


@pytest.mark.parametrize(
    ("limit", "reason"),
    [(("--step-timeout", "200ms"), "time limit"), (("--memory-mb", 200), "memory limit")],
)
def test_a_pass_that_runs_away_meets_its_limit(runaway, limit, reason):
    result = run_json("eval", runaway, "--actions", "-always-inline", *limit, code=1)
    assert result["outcome"] == "OPT_FAILED"
    assert reason in result["message"]


def test_without_clang_ir_still_works_and_sources_name_the_cure(tmp_path):
    saved = tmp_path / "sort.bc"
    expected = state_of(SORT, "-sroa", "-o", saved)
    bare = {"OPTFLEET_CLANG": str(tmp_path / "no-clang")}
    assert state_of(saved, env=bare) == expected
    assert "OPTFLEET_CLANG" in run("eval", SORT, env=bare, code=1).stderr


def test_a_programs_name_stays_text_in_the_log(tmp_path):
    name = 'x\'); DROP TABLE Steps; -- $(true) "é".c'
    shutil.copy(PROGRAMS / "sort.c", tmp_path / name)
    result = run_json("eval", name, "--actions", "-sroa", "--log", "run.db", cwd=tmp_path)
    assert result["benchmark"] == name
    assert query(tmp_path / "run.db", "SELECT benchmark_uri FROM Transitions") == [(name,)]


def test_the_action_list_has_compilergyms_order():
    actions = run_json("actions")
    assert [action["index"] for action in actions] == list(range(124))
    assert (actions[103]["flag"], actions[53]["flag"]) == ("-mem2reg", "-instcombine")
    assert len(run("actions").stdout.splitlines()) == 124
