"""Scripts written for CompilerGym meet the same literal expectations under it and under compat."""

import csv
import json
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parent / "scripts"


@pytest.mark.parametrize("path", sorted(SCRIPTS.glob("check_*.py")), ids=lambda path: path.stem)
def test_the_checks_of_a_script_hold(under_each, path):
    count = path.read_text().count("\n@check\n")
    assert under_each(path.name).stdout.splitlines()[-1] == f"{count} checks hold"


def test_every_space_is_described_alike(under_each):
    expected = (SCRIPTS / "describe.txt").read_text().splitlines()
    assert under_each("describe.py").stdout.splitlines() == expected


def test_children_of_every_start_method_find_both_packages(under_each):
    done = under_each("children.py", "fork", "spawn", "forkserver")
    assert done.stdout.splitlines() == [
        "fork [5, 8]",
        "spawn [5, 8]",
        "forkserver [5, 8]",
        "subprocess 0.2.5",
    ]


def test_a_policy_is_scored_resumed_and_validated(under_each, tmp_path):
    flags = ["--test_dataset=own-v0", "--max_benchmarks=2", "--action=103"]
    under_each("policy.py", *flags, "--n=1", "--novalidate")
    assert not (tmp_path / "validation.log.json").exists()
    done = under_each("policy.py", *flags, "--n=2", "--resume")

    with open(tmp_path / "llvm_instcount-results.csv") as file:
        header, *rows = csv.reader(file)
    assert header == ["benchmark", "reward", "walltime", "commandline"]
    assert [row[0] for row in rows] == ["benchmark://own-v0/a", "benchmark://own-v0/b"] * 2
    assert {(row[1], row[3]) for row in rows} == {("0.6", "opt -mem2reg input.bc -o output.bc")}
    assert "✅  own-v0/a                                  0.6000" in done.stdout
    assert "Geometric mean IrInstructionCountOz: " in done.stdout
    results = json.loads((tmp_path / "validation.log.json").read_text())
    assert [result["reward_validated"] for result in results] == [True] * 4
