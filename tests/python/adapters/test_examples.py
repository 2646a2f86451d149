"""The PPO examples run from end to end, and their verdict can go either way."""

import importlib
import json
import pathlib
import runpy
import sys

import numpy as np
import pytest

EXAMPLES = pathlib.Path(__file__).parents[3] / "examples"


@pytest.fixture
def common(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module("ppo_common")


@pytest.fixture
def run(common, monkeypatch):
    """Runs an example as a script, but in this process, which has imported torch already."""

    def script(name, *flags):
        monkeypatch.setattr(sys, "argv", [name, *map(str, flags)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    return script


@pytest.mark.parametrize("name", ["ppo_sb3.py", "ppo_torchrl.py"])
def test_an_example_trains_scores_and_plots(run, common, name, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(common, "NUM_ENVS", 4)
    plot = tmp_path / "curve.png"
    run(name, "--steps", 300, "--seeds", 1, "--programs", 2, "--plot", plot, "--json")
    result = json.loads(capsys.readouterr().out)
    assert result["steps"] == [2 * 4 * common.EPISODE_STEPS]
    assert len({*result["train_programs"], *result["test_programs"]}) == 4
    assert 0.2 < result["ppo"] < 2 and 0.2 < result["random"] < 2
    assert result["gain_intervals"]["seeds"] is None and not result["beats_random"]
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert "needs two or more" in common.describe(result)


@pytest.mark.parametrize(
    "flags", [("--seeds", 0), ("--programs", 21), ("--plot", "missing/a.png"), ("--plot", "a.doc")]
)
def test_a_bad_flag_is_refused_before_training(run, flags, capsys):
    with pytest.raises(SystemExit, match="2"):
        run("ppo_sb3.py", *flags)
    assert flags[0] in capsys.readouterr().err.splitlines()[-1]


def test_no_program_is_both_trained_on_and_scored(common):
    assert len({*common.TRAIN_PROGRAMS, *common.TEST_PROGRAMS}) == 40


def test_a_score_is_the_size_after_oz_over_the_size_reached(common, fleet, programs):
    mem2reg = fleet.make(**common.TASK).action_names.index("-mem2reg")
    scores = common.score(fleet, programs, lambda observations: np.full(len(observations), mem2reg))
    rows = fleet.evaluate(programs, ["default<Oz>", "-mem2reg"])
    oz, reached = np.reshape([row["observations"]["IrInstructionCount"] for row in rows], (-1, 2)).T
    np.testing.assert_allclose(np.exp(scores), oz / reached)


def test_a_gain_counts_only_if_it_holds_over_both_seeds_and_programs(common):
    noise = np.random.default_rng(0).normal(0, 0.01, (3, 20))
    random = np.zeros((3, 20))
    one_seed, one_program = noise.copy(), noise.copy()
    one_seed[0] += 1
    one_program[:, 0] += 1
    assert common.compare("ppo", noise + 0.1, random)["beats_random"]
    for trained in (noise, noise - 0.1, one_seed, one_program):
        assert not common.compare("ppo", trained, random)["beats_random"]
    low, high = np.log(importlib.import_module("gain").interval(np.array([1.0, 2.0, 3.0])))
    assert (low, high) == pytest.approx((2 - 4.303 / 3**0.5, 2 + 4.303 / 3**0.5), abs=1e-3)


@pytest.mark.parametrize("env", ["inlining", "function"])
def test_the_finer_example_trains_and_scores(run, env, capsys):
    run("ppo_finer.py", env, "--steps", 8, "--programs", 1)
    result = json.loads(capsys.readouterr().out)
    assert -2 < result["ppo"] < 0.5 and -2 < result["random"] < 0.5 and result["random"] != 0
