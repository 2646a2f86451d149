"""The runner, and the command-line tools."""

import json

import pytest

LINE = "opt -mem2reg input.bc -o output.bc"


def tool(run, name, *arguments, **options):
    return run("-m", f"compiler_gym.bin.{name}", *arguments, **options)


def test_a_script_gets_its_arguments_its_folder_and_its_exit_status(under_compat, tmp_path):
    (tmp_path / "my scripts").mkdir()
    (tmp_path / "my scripts" / "sibling.py").write_text("STATUS = 3")
    script = tmp_path / "my scripts" / "main.py"
    script.write_text(
        "import sys, sibling, gym.spaces, compiler_gym.util.timer as timer\n"
        "import optfleet.compat.util.timer\n"
        "assert timer is optfleet.compat.util.timer\n"
        "try:\n    import compiler_gym.nothing\n"
        "except ModuleNotFoundError as failure:\n    print(failure)\n"
        "print(__name__, sys.argv[1:], gym.make('llvm-v0').benchmark)\n"
        "sys.exit(sibling.STATUS)\n"
    )
    assert under_compat(str(script), "-m", "a b", code=3).stdout.splitlines() == [
        "No module named 'compiler_gym.nothing'",
        "__main__ ['-m', 'a b'] benchmark://builtin-v0/sort",
    ]


@pytest.mark.parametrize("arguments", [["absent.py"], ["-m", "absent.module"]])
def test_a_missing_script_is_misuse(under_compat, arguments):
    complaint = under_compat(*arguments, code=2).stderr
    assert complaint.count("\n") == 1 and arguments[-1] in complaint


def test_validate_reports_each_state(under_compat, sample, tmp_path):
    rows = "".join(f"file://{sample},{reward},2,{LINE}\n" for reward in (0.6, 0.7))
    flags = ["--env=llvm-ic-v0", "--inorder=true", "--reward_aggregation", "mean"]
    good, bad, _, *summary = tool(
        under_compat, "validate", "-", *flags, stdin=rows, code=1
    ).stdout.splitlines()
    assert good.split() == ["✅", f"file://{sample}", "0.6000"]
    assert bad == f"❌  file://{sample}  Expected reward 0.7 but received reward 0.6"
    assert summary == [
        "Number of validated results: 1 of 2",
        "Mean walltime per benchmark: 2.000s (std: 0.000s)",
        "Mean IrInstructionCountOz: 0.600 (std: 0.000)",
    ]
    results = json.loads((tmp_path / "validation.log.json").read_text())
    assert [result["reward_validation_failed"] for result in results] == [False, True]
    complaint = tool(under_compat, "validate", "--env=llvm-v0", code=1).stderr
    assert complaint.startswith("error: No inputs") and complaint.count("\n") == 1


def test_no_output_replaces_a_log(under_compat, logged, tmp_path):
    logged[0].close()
    before = (tmp_path / "log.db").read_bytes()
    flags = ["--env=llvm-ic-v0", "--validation_logfile=log.db"]
    assert "never replaced" in tool(under_compat, "validate", "-", *flags, code=1).stderr
    (tmp_path / "idle.py").write_text(
        "from compiler_gym.leaderboard.llvm_instcount import eval_llvm_instcount_policy\n"
        "eval_llvm_instcount_policy(lambda env: None)\n"
    )
    done = under_compat(str(tmp_path / "idle.py"), "--leaderboard_results=log.db", code=1)
    assert "never replaced" in done.stderr
    assert (tmp_path / "log.db").read_bytes() == before


def test_a_search_is_replayed_and_summarised(under_compat, sample, tmp_path):
    flags = ["--env=llvm-ic-v0", f"--benchmark=file://{sample}", "--output_dir=all/one"]
    done = tool(
        under_compat, "random_search", *flags, "--runtime=0.2", "--fail_threshold=9", code=1
    )
    assert "is below 9" in done.stderr
    optimized = tmp_path / "all" / "one" / "optimized.bc"
    found = optimized.read_bytes()
    optimized.unlink()
    tool(under_compat, "random_replay", "--env=llvm-v0", "--output_dir=all/one")
    assert optimized.read_bytes() == found
    assert f"file://{sample} " in tool(under_compat, "random_eval", "--output_dir=all").stdout


def test_a_policy_without_absl_is_scored_on_the_bundled_programs(under_compat, tmp_path):
    (tmp_path / "oz.py").write_text(
        "from compiler_gym.leaderboard.llvm_instcount import eval_llvm_instcount_policy\n"
        "eval_llvm_instcount_policy(lambda env: env.step(103))\n"
    )
    flags = ["--test_dataset=builtin-v0", "--max_benchmarks=1", "--n", "2"]
    assert "results: 2 of 2" in under_compat(str(tmp_path / "oz.py"), *flags).stdout
