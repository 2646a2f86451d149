"""A single environment."""

import copy
import json
import re
import subprocess
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import optfleet
import optfleet_command

ID = "llvm-autophase-ic-v0"
CRASH = "trigger-crash-module"


@pytest.mark.parametrize("env_id", optfleet.ENV_IDS)
def test_a_bare_gymnasium_make_passes_gymnasiums_checker(env_id):
    with gymnasium.make(f"optfleet/{env_id}") as env, warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped)
        assert env.reset()[1]["benchmark"] == "builtin-v0/sort"


def test_bare_gymnasium_makes_pass_the_checker_of_stable_baselines():
    checker = pytest.importorskip("stable_baselines3.common.env_checker")
    for env_id in ("llvm-v0", "llvm-ic-v0", ID):
        checker.check_env(gymnasium.make(f"optfleet/{env_id}"))


def test_the_checker_passes_with_every_option(fleet, programs):
    options = {"actions": "autophase", "action_histogram": True, "action_mask": "tried"}
    check_env(fleet.make(ID, benchmarks=programs, terminal_action=True, **options))


def test_a_step_agrees_with_the_command(fleet):
    env = fleet.make(ID)
    env.reset()
    env.step(np.int64(103))
    observation, *_ = env.step("-gvn")
    command = [optfleet_command.find(), "eval", "builtin-v0/sort", "--connect", fleet.endpoint]
    command += ["--actions", "103 -gvn", "--observe", "Autophase,IrInstructionCount", "--json"]
    printed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert printed["state_id"] == env.state_id
    assert printed["observations"]["Autophase"] == observation.tolist()
    observe = ["Autophase", "IrInstructionCount"]
    assert fleet.evaluate(["builtin-v0/sort"], ["103 -gvn"], observe=observe) == [printed]


def test_multistep_equals_steps_and_the_baseline_scores_one(fleet, same):
    env = fleet.make(ID)
    env.reset()
    twin = env.fork()
    rewards = [env.step(action)[1] for action in (103, 53, 10)]
    observation, reward, *_, info = twin.multistep(np.array([103, 53, 10]))
    same(observation, env.observation["Autophase"])
    assert (twin.state_id, twin.actions, info["failed_at"]) == (env.state_id, [103, 53, 10], None)
    assert reward == pytest.approx(sum(rewards))
    env.reset()
    assert env.step("default<Oz>")[1] == 1
    assert env.actions == ["default<Oz>"]


def test_observations_are_new_and_writable(fleet):
    env = fleet.make(ID)
    first, _ = env.reset()
    kept = first.copy()
    first[:] = -1
    np.testing.assert_array_equal(env.reset()[0], kept)
    stepped = env.step(103)[0]
    kept = stepped.copy()
    env.step(53)
    np.testing.assert_array_equal(stepped, kept)
    assert stepped.flags.owndata


@pytest.mark.parametrize("space", ["Ir", "Bitcode", "InstCount", "IrInstructionCount", None])
def test_the_observation_is_in_its_space_when_a_pass_crashes(fleet, space):
    env = fleet.make(observation_space=space, actions=["-mem2reg", CRASH], failure_reward=-2)
    assert env.reset()[0] in env.observation_space
    assert env.step(0)[0] in env.observation_space
    before = env.state_id
    observation, reward, terminated, truncated, info = env.step(1)
    assert observation in env.observation_space
    assert (reward, terminated, truncated, env.state_id) == (-2, True, False, before)
    assert info["outcome"] == "OPT_FAILED"
    assert info["message"]


def test_a_sequence_stops_at_its_first_failure(fleet):
    env = fleet.make(on_failure="continue")
    env.reset()
    _, _, terminated, _, info = env.multistep(f"-mem2reg {CRASH} -gvn")
    assert (terminated, info["failed_at"], env.actions) == (False, 1, [103])


def test_a_users_pipelines_are_the_action_space(fleet):
    loop = "void g(int); void f(void) { for (int i = 0; i < 8; i++) g(i); }"
    unroll = "function(sroa,loop(loop-rotate),loop-unroll<O2;full-unroll-max={}>)"
    actions = [unroll.format(4), unroll.format(16), 103]
    program = optfleet.Program.from_source(loop, cflags=["-funroll-loops"])
    env = fleet.make("llvm-ir-ic-v0", benchmark=program, actions=actions)
    assert env.action_space == gymnasium.spaces.Discrete(3)
    assert env.action_names[2] == "-mem2reg"
    env.reset()
    assert [env.fork().step(action)[0].count("call void @g") for action in (0, 1)] == [1, 8]


def test_the_autophase_set_has_compilergyms_slots(fleet):
    names = fleet.make(actions="autophase").action_names
    assert (len(names), len(set(names)), names[30]) == (42, 41, "-mem2reg")


@pytest.mark.parametrize(
    "action",
    [124, -1, 2**80, "-nope", "function(sroa", "no-such-pass", 1.0, None, "a\0b", "\ud800"],
)
def test_a_bad_action_raises_and_changes_nothing(fleet, action):
    env = fleet.make(ID)
    start = env.reset()[1]["state_id"]
    with pytest.raises(ValueError) as raised:
        env.multistep([103, action])
    assert raised.type is optfleet.ActionError
    assert (env.state_id, env.actions) == (start, [])
    assert env.step(103)[1] > 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"observation_space": "Nope"}, "Autophase"),
        ({"reward_space": "Nope"}, "IrInstructionCountOz"),
        ({"actions": []}, "action space"),
        ({"actions": "nope"}, "autophase"),
        ({"actions": [500]}, "0 to 123"),
        ({"max_episode_steps": -1}, "max_episode_steps"),
        ({"step_timeout": float("nan")}, "seconds"),
        ({"on_failure": "ignore"}, "continue"),
        ({"benchmarks": "builtin-v0/sort"}, "benchmark="),
        ({"benchmarks": []}, "empty"),
        ({"benchmark": "int main() {\n}"}, "from_source"),
        ({"benchmark": 3}, "path"),
        ({"observation_space": "Ir", "action_histogram": True}, "vector"),
    ],
)
def test_a_bad_option_is_named(fleet, options, words):
    with pytest.raises(optfleet.UsageError, match=words):
        fleet.make(**options)


def test_other_misuse_is_explained(fleet):
    with pytest.raises(ValueError, match="llvm-ic-v0"):
        fleet.make("llvm-v9")
    with pytest.raises(TypeError, match="max_episode_steps"):
        fleet.make(max_steps=3)
    with pytest.raises(ValueError, match="reset"):
        fleet.make().step(0)
    with pytest.raises(FileNotFoundError, match=r"absent\.c"):
        fleet.make(benchmark="absent.c").reset()
    with pytest.raises(ValueError, match="workers"):
        optfleet.Fleet(workers=0)


def test_a_copy_is_a_fork(fleet, programs, same):
    env = fleet.make(ID, benchmarks=programs)
    env.reset(seed=1)
    env.step("-sroa")
    twin = copy.deepcopy(env)
    env.fork().step(CRASH)
    same(env.step("-loop-rotate"), twin.step("-loop-rotate"))
    twin.step("-instcombine")
    assert len(env.actions) == 2
    same([env.reset() for _ in range(5)], [twin.reset() for _ in range(5)])


def test_the_terminal_action_and_the_step_limit_end_an_episode(fleet):
    env = fleet.make(actions=["-mem2reg"], terminal_action=True, max_episode_steps=2)
    env.reset()
    assert env.fork().step(1)[2:4] == (True, False)
    assert [env.step(0)[2:4] for _ in range(2)] == [(False, False), (False, True)]


def test_the_histogram_counts_this_episodes_actions(fleet):
    actions = ["-mem2reg", "-gvn", CRASH]
    env = fleet.make(ID, actions=actions, action_histogram=True, on_failure="continue")
    env.reset()
    observation = env.multistep([0, "-sroa", 0, "-gvn", 2])[0]
    assert observation in env.observation_space
    assert observation.tolist() == [*env.observation["Autophase"], 2, 1, 1]
    assert env.reset()[0][56:].tolist() == [0, 0, 0]


def test_the_tried_mask_remembers_only_this_episode_and_state(fleet):
    actions = ["-mem2reg", "-loweratomic", CRASH]
    env = fleet.make(actions=actions, action_mask="tried", on_failure="continue")
    for _ in range(2):  # cold, then cached
        assert env.reset()[1]["action_mask"].tolist() == [1, 1, 1]
        masks = [env.step(action)[4]["action_mask"].tolist() for action in (1, 2, 0, 0, 1, 2)]
        assert masks == [[1, 0, 1], [1, 0, 0], [1, 1, 1], [0, 1, 1], [0, 0, 1], [1, 1, 1]]


def test_the_effective_mask_is_exact_unlogged_and_free_of_the_cache(logged):
    own, rows = logged
    env = own.make(actions="autophase", action_mask="effective")
    env.reset()
    mask = env.step("-mem2reg")[4]["action_mask"]
    assert rows("action") == [("-mem2reg",)]
    assert mask[env.action_space.sample(mask)]
    with optfleet.Fleet(workers=1, cache_mb=0) as cold:
        plain = cold.make(actions="autophase")
        plain.reset()
        plain.step("-mem2reg")
        idle = [plain.fork().step(action)[4]["action_had_no_effect"] for action in range(42)]
    assert (mask == 0).tolist() == idle
    assert 0 < mask.sum() < 42


@pytest.mark.parametrize(("terminal", "mask"), [(False, [True]), (True, [False, True])])
def test_a_mask_always_allows_an_action(fleet, terminal, mask):
    env = fleet.make(actions=["-loweratomic"], action_mask="effective", terminal_action=terminal)
    env.reset()
    assert env.action_masks().tolist() == mask


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    manual = Path(__file__).parents[2] / "docs" / "python.md"
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", manual.read_text(), re.S):
        exec(example, names)
    assert [row["outcome"] for row in names["rows"]] == ["PASS"] * 4


def test_feature_vectors_asked_for_after_each_step_come_with_the_next(fleet):
    def items():
        return fleet.status()["counters"]["items"]

    env, witness = fleet.make(ID), fleet.make("llvm-v0")
    env.reset()
    witness.reset()
    costs = []
    for action, asks in (("-sroa", True), ("-gvn", True), ("-dse", False), ("-instcombine", True)):
        observation, *_ = env.step(action)
        witness.step(action)
        expected = witness.observation["InstCount"]
        before = items()
        assert np.array_equal(env.observation["Autophase"], observation)
        assert not asks or np.array_equal(env.observation["InstCount"], expected)
        costs.append(items() - before)
    assert costs == [1, 0, 0, 1]
    start, _ = env.reset()
    assert np.array_equal(env.observation["Autophase"], start)
    assert not np.array_equal(start, observation)
