"""optfleet.sb3.VecEnv, against Stable-Baselines3's own classes and algorithms."""

import copy
import functools
import pickle

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

import optfleet
from optfleet.sb3 import VecEnv

ID = "llvm-autophase-ic-v0"


@pytest.fixture(autouse=True)
def _scratch_logs(monkeypatch, tmp_path):
    monkeypatch.setenv("SB3_LOGDIR", str(tmp_path))


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach().clone()


def test_a_single_environment_passes_the_checker(fleet):
    check_env(fleet.make(ID, max_episode_steps=5))


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
@pytest.mark.parametrize("extra", [{}, {"action_mask": "tried", "action_histogram": True}])
def test_it_equals_a_dummy_vec_env_step_for_step(fleet, task, dtype, extra):
    ours = VecEnv(fleet, ID, 4, observation_dtype=dtype, **task, **extra)
    theirs = DummyVecEnv([functools.partial(fleet.make, ID, **task, **extra)] * 4)
    assert ours.action_space == theirs.action_space
    assert (ours.observation_space == theirs.observation_space) == (dtype is np.int64)
    assert ours.seed(5) == theirs.seed(5)
    np.testing.assert_equal(ours.reset(), theirs.reset())
    endings = set()
    for actions in np.random.default_rng(0).choice(5, (30, 4), p=[0.3, 0.3, 0.2, 0.1, 0.1]):
        observations, rewards, dones, infos = step = ours.step(actions)
        np.testing.assert_equal(step, theirs.step(actions))
        np.testing.assert_equal(ours.reset_infos, theirs.reset_infos)
        np.testing.assert_equal(ours.env_method("action_masks"), theirs.env_method("action_masks"))
        assert ours.get_attr("state_id") == theirs.get_attr("state_id")
        assert (observations.dtype, rewards.dtype, dones.dtype) == (dtype, np.float32, np.bool_)
        assert all(row in ours.observation_space for row in observations)
        endings |= {(i["outcome"], i["TimeLimit.truncated"]) for i in np.array(infos)[dones]}
    assert endings == {("PASS", True), ("PASS", False), ("OPT_FAILED", False)}


def test_an_ending_gives_the_last_and_first_observations_and_touches_no_other_row(logged, task):
    fleet, rows = logged
    envs = VecEnv(fleet, ID, 2, **{**task, "benchmarks": ["builtin-v0/sort"]})
    first = envs.reset()
    moved = envs.step(np.array([0, 0]))[0]
    assert not np.array_equal(moved, first)
    observations, _, dones, infos = envs.step(np.array([4, 0]))
    assert dones.tolist() == [True, False]
    np.testing.assert_equal(observations, [first[0], moved[1]])
    observations[:] = -1
    envs.step(np.array([1, 1]))
    np.testing.assert_equal(infos[0]["terminal_observation"], moved[0])
    assert "terminal_observation" not in infos[1]
    assert len(rows()) == 6


def test_results_are_writable_and_never_reused(fleet, calm):
    envs = VecEnv(fleet, ID, 2, **calm)
    kept = [envs.reset(), *envs.step(np.array([0, 0]))[:3]]
    copies = copy.deepcopy(kept)
    for _ in range(4):
        envs.step(np.array([1, 2]))
    assert all(array.flags.writeable for array in kept)
    np.testing.assert_equal(kept, copies)


def test_seeds_and_options_hold_for_one_reset(fleet, programs):
    envs = VecEnv(fleet, ID, 8, benchmarks=programs)
    envs.seed(1)
    first = envs.reset()
    assert not np.array_equal(envs.reset(), first)
    envs.seed(1)
    envs.set_options([{"benchmark": "builtin-v0/json"}] + [{}] * 7)
    np.testing.assert_equal(envs.reset()[1:], first[1:])
    assert envs.get_attr("benchmark", 0)[0].name == "builtin-v0/json"
    envs.reset()
    assert envs.reset_infos[0]["benchmark"] in programs


def test_a_reset_drops_a_step_under_way_and_a_bad_action_changes_nothing(fleet):
    envs = VecEnv(fleet, ID, 2)
    first = envs.reset()
    envs.step_async(np.array([103, 103]))
    np.testing.assert_equal(envs.reset(), first)
    before = envs.get_attr("state_id")
    with pytest.raises(optfleet.ActionError):
        envs.step(np.array([103, 999]))
    assert envs.get_attr("state_id") == before
    assert (envs.step(np.array([103, 103]))[1] > 0).all()


def test_attributes_and_methods_reach_the_chosen_environments(fleet):
    envs = VecEnv(fleet, ID, 3, render_mode="ansi")
    envs.reset()
    assert envs.has_attr("action_masks") and not envs.has_attr("colour")
    assert envs.get_attr("action_masks", -1)[0]().shape == (envs.action_space.n,)
    assert ["define" in text for text in envs.env_method("render", indices=[0, 2])] == [True] * 2
    assert envs.env_is_wrapped(VecMonitor, [1]) == [False]
    envs.set_attr("colour", "red", 1)
    assert envs.get_attr("colour", 1) == ["red"]
    with pytest.raises(optfleet.UsageError, match="set_options"):
        envs.set_attr("max_episode_steps", 3)
    with pytest.raises(AttributeError, match="action_masks"):
        envs.env_method("fly")


def test_text_observations_are_refused_with_a_cure(fleet):
    with pytest.raises(optfleet.UsageError, match="Autophase"):
        VecEnv(fleet, "llvm-ir-ic-v0")


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))]
)
def test_a_copy_goes_on_identically_and_by_itself(fleet, calm, duplicate):
    envs = VecEnv(fleet, ID, 2, **calm)
    envs.reset()
    envs.step(np.array([0, 1]))
    twin = duplicate(envs)
    steps = np.array([[1, 0], [2, 2], [0, 0]])
    np.testing.assert_equal([twin.step(row) for row in steps], [envs.step(row) for row in steps])


def test_ppo_learns_the_same_weights_as_on_a_dummy_vec_env(fleet, task):
    learned = []
    for envs in (VecEnv(fleet, ID, 2, **task), DummyVecEnv([lambda: fleet.make(ID, **task)] * 2)):
        model = PPO("MlpPolicy", envs, n_steps=8, batch_size=16, n_epochs=1, seed=0)
        before = weights(model)
        learned.append(weights(model.learn(32)))
        assert not torch.equal(learned[-1], before)
    assert torch.equal(*learned)


@pytest.mark.parametrize(
    ("algorithm", "settings"), [(A2C, {}), (DQN, {"buffer_size": 100, "learning_starts": 8})]
)
def test_other_algorithms_train_save_and_load(fleet, calm, tmp_path, algorithm, settings):
    envs = VecMonitor(VecEnv(fleet, ID, 2, **calm))
    model = algorithm("MlpPolicy", envs, seed=0, **settings)
    before = weights(model)
    model.learn(30).save(tmp_path / "model")
    loaded = algorithm.load(tmp_path / "model", env=envs)
    assert torch.equal(weights(loaded), weights(model))
    assert not torch.equal(weights(loaded), before)
    assert evaluate_policy(loaded, envs, 4, return_episode_rewards=True)[1] == [3] * 4


def test_normalised_observations_reach_the_buffer_unrounded(fleet, calm):
    envs = VecNormalize(VecEnv(fleet, ID, 2, **calm))
    model = PPO("MlpPolicy", envs, n_steps=4, batch_size=8, n_epochs=1, seed=0).learn(8)
    assert (model.rollout_buffer.observations % 1 != 0).any()


def test_maskable_ppo_takes_only_actions_that_have_an_effect(fleet, calm):
    idle = {}
    for mask in (None, "effective"):
        notes = idle[mask] = []

        def note(variables, _, notes=notes):
            notes.extend(info["action_had_no_effect"] for info in variables["infos"])
            return True

        envs = VecEnv(fleet, ID, 2, action_mask=mask, **{**calm, "max_episode_steps": 2})
        MaskablePPO("MlpPolicy", envs, n_steps=16, batch_size=32, seed=0).learn(32, note)
    assert any(idle[None])
    assert idle["effective"] == [False] * 32


def test_stable_baselines_makes_environments_from_an_id(fleet):
    envs = make_vec_env(f"optfleet/{ID}", n_envs=2, env_kwargs={"fleet": fleet})
    assert envs.reset().shape == (2, 56)
    assert envs.step(np.array([103, 103]))[1].min() > 0
    with pytest.raises(optfleet.UsageError, match="'ansi'"):
        fleet.make(ID, render_mode="rgb_array")


def test_a_mistyped_option_is_refused(fleet):
    envs = VecEnv(fleet, ID, 2)
    envs.set_options({"benchmrk": "builtin-v0/hash"})
    with pytest.raises(ValueError, match="no option 'benchmrk'"):
        envs.reset()
