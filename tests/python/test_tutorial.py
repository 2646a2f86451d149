"""Follows docs/tutorial.md as a reader would, from just after the install."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def script(page):
    """One shell script that runs the page's commands, and saves each block that has a title."""
    blocks = BLOCK.findall(page)
    assert "pip install" in blocks.pop(0)[2]
    return "".join(
        f"cat > {title} <<'END'\n{code}END\n" if title else code
        for language, title, code in blocks
        if language != "text"
    )


def numbers(pattern, text):
    return [float(number) for number in re.findall(pattern, text, re.MULTILINE)]


def test_the_tutorial_trains_an_agent_and_shrinks_a_program(fleet, tmp_path):
    pytest.importorskip("stable_baselines3")
    page = (ROOT / "docs" / "tutorial.md").read_text()
    major = fleet.status()["llvm_version"].partition(".")[0]
    shutil.copytree(ROOT / "programs", tmp_path / "programs")
    output = subprocess.check_output(
        ["sh", "-ec", script(page).replace("clang-22", f"clang-{major}")],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        text=True,
    )

    initial, optimised = numbers(r"^IrInstructionCount: (\d+)", output)
    assert optimised < 0.6 * initial

    before, after = numbers(r"^reward \w+ training: (.+)", output)
    assert after > max(before + 0.5, 0.75)
    assert numbers(r"^transitions +(\d+)", output) >= [6400]

    assert "the same as the unoptimised build's" in output
    oz, small = numbers(r"^ *(\d+)\s.*\sjson-\w+$", output)
    assert small < oz
    expected = subprocess.check_output(tmp_path / "build" / "tutorial" / "json-oz", text=True)
    assert expected
    assert output.endswith(expected)
