"""What each release stored still opens. tests/released holds files that those releases wrote."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import optfleet

RELEASED = Path(__file__).parents[1] / "released"
CHECKPOINTS = json.loads((RELEASED / "checkpoints-1.json").read_text())


@pytest.fixture
def same_llvm(fleet):
    if fleet.status()["llvm_version"] != "22.1.8":
        pytest.skip("state ids hold within one LLVM release")


@pytest.fixture
def log_path(tmp_path):
    return shutil.copy(RELEASED / "schema-1.sqlite", tmp_path / "run.db")


@pytest.mark.parametrize("benchmark", CHECKPOINTS)
def test_a_format_1_checkpoint_comes_back_to_its_state(fleet, same_llvm, benchmark):
    saved = CHECKPOINTS[benchmark]["checkpoint"]
    env, twin = (fleet.make(actions=saved["action_names"]) for _ in range(2))
    env.load_state_dict(saved)
    assert env.state_id == saved["episodes"][0]["state_id"]
    assert env.observation["IrInstructionCount"] == CHECKPOINTS[benchmark]["instructions"]
    twin.load_state_dict(env.state_dict())
    assert twin.state_id == env.state_id


def test_a_format_1_checkpoint_with_the_larger_safe_set_loads(fleet):
    env = fleet.make(benchmark=optfleet.Program("builtin-v0/sort", cflags=["-O1"]))
    env.reset()
    env.multistep(["-sroa", "-mergefunc", "-simplifycfg"])
    saved = env.state_dict() | {"format": 1}
    smaller = fleet.make(actions="safe")
    smaller.load_state_dict(saved)
    assert smaller.state_id == env.state_id
    assert smaller.action_names[smaller.actions[-1]] == "-simplifycfg"


def test_a_schema_1_log_opens_whole(fleet, log_path):
    log = optfleet.Log(log_path, fleet=fleet)
    assert len(log) == 12
    assert sorted(log.programs) == sorted(CHECKPOINTS)


def test_a_schema_1_log_replays(fleet, same_llvm, log_path):
    for episode in optfleet.Log(log_path, fleet=fleet).episodes(observe="InstCount"):
        expected = CHECKPOINTS[episode.info.benchmark]["instructions"]
        assert episode.next_observed["InstCount"][-1][0] == expected
    command = Path(sys.executable).with_name("optfleet")
    subprocess.run([command, "log", "verify", log_path], check=True)
