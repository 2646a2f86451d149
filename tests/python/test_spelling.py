"""Arguments as people naturally write them."""

import subprocess
import sys
from pathlib import Path

import pytest

import optfleet


def test_actions_may_have_the_line_ends_of_a_file(fleet):
    lines = "-sroa\r\nfunction(gvn)\r\n".splitlines(keepends=True)
    clean = ["-sroa", "function(gvn)"]
    assert list(fleet.make(actions=lines).action_names) == clean
    saved, expected = fleet.evaluate("builtin-v0/sort", [lines, clean])
    assert saved == expected
    assert saved["outcome"] == "PASS"


@pytest.mark.parametrize(
    "files", [["a.c", "b.c"], ("a.ll", "b.ll"), [Path("a.c"), Path("b.c")], ["a.c", "b.c", "c.c"]]
)
def test_a_list_of_files_is_not_taken_for_a_name_and_its_content(fleet, files):
    with pytest.raises(optfleet.UsageError, match=r"Program\(\*paths\)"):
        optfleet.Program(files)
    with pytest.raises(optfleet.UsageError, match="benchmarks="):
        fleet.make(benchmark=files)


def test_a_flag_may_be_a_path(fleet, tmp_path):
    (tmp_path / "one.h").write_text("int one(void) { return 1; }")
    program = optfleet.Program(("a.c", "#include <one.h>"), cflags=["-I", tmp_path])
    assert fleet.evaluate(program, [[]])[0]["observations"] == {"IrInstructionCount": 1}


@pytest.mark.parametrize("given", ["builtin-v0", {"sort": "builtin-v0/sort"}])
def test_a_datasets_name_is_pointed_to_load(fleet, given):
    with pytest.raises(optfleet.UsageError, match=r"datasets\.load"):
        fleet.make(benchmarks=given)


def test_a_log_in_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    optfleet.Fleet(workers=1, log="~/run.db").close()
    assert (tmp_path / "home" / "run.db").exists()
    assert not (tmp_path / "~").exists()


def test_a_missing_compiler_is_not_found(fleet, monkeypatch):
    monkeypatch.setenv("OPTFLEET_CLANG", "no-such-clang")
    with pytest.raises(optfleet.NotFoundError, match="OPTFLEET_CLANG is 'no-such-clang'"):
        fleet.make(benchmark=optfleet.Program.from_source("int needs_a_compiler;")).reset()


def test_an_adapter_is_imported_at_its_first_use():
    script = (
        "import optfleet, sys; assert 'torch' not in sys.modules; optfleet.sb3.VecEnv; "
        "assert not hasattr(optfleet, 'sb4')"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
