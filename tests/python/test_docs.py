"""The manual and the code name only what the other has. `make docs` checks the manual's links."""

import re
import subprocess
from pathlib import Path

import pytest

import optfleet

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *(ROOT / "docs").rglob("*.md")]


def test_each_page_that_the_code_names_exists():
    command = ["git", "grep", "-oE", r"docs/[a-z/-]+\.md"]
    named = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    assert [line for line in named if not (ROOT / line.partition(":")[2]).is_file()] == []


def test_each_file_that_the_manual_names_exists():
    folders = "bench|broker|cli|client|common|deploy|examples|log|logger|python|tests|worker"
    pattern = re.compile(rf"(?<![\w/.-])(?:{folders})/[\w/-]+\.(?:c|h|py|sh|sbatch|yaml|def)\b")
    named = {(page.name, path) for page in PAGES for path in pattern.findall(page.read_text())}
    assert named
    assert [(page, path) for page, path in named if not (ROOT / path).is_file()] == []


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("python.md", optfleet.ENV_IDS),
        ("observations.md", optfleet.REWARD_SPACES),
        (
            "reference/observations.md",  # one sentence there covers all baselines
            [name for name in optfleet.OBSERVATION_SPACES if name[-2:] not in ("O0", "O3", "Oz")],
        ),
    ],
)
def test_the_manual_lists_every_environment_and_space(page, names):
    text = (ROOT / "docs" / page).read_text()
    assert [name for name in names if f"`{name}`" not in text] == []
