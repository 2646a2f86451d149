"""optfleet.torchrl.FleetEnv as an EnvBase: specs, steps, resets, transforms and copies."""

import copy
import functools
import pickle

import numpy as np
import pytest
import torch
from tensordict import TensorDict, assert_close
from torchrl import envs as rl

import optfleet
from optfleet.torchrl import FleetEnv

ID = "llvm-autophase-ic-v0"


def act(state, *actions):
    return state.clone().set("action", torch.tensor(actions))


def flags(*values):
    return torch.tensor(values, dtype=torch.bool).unsqueeze(-1)


def same(one, other):
    assert set(one.keys(True, True)) == set(other.keys(True, True))
    assert_close(one, other, rtol=0, atol=0)


@pytest.mark.parametrize("num_envs", [None, 1, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"action_mask": "tried", "action_histogram": True, "device": "cpu", "with_info": True},
        {"observation_space": "IrInstructionCount", "observation_dtype": torch.int64},
        {"observation_space": None},
        {"observation_space": "Ir"},
    ],
    ids=["plain", "mask", "scalar", "nothing", "text"],
)
def test_it_passes_check_env_specs(fleet, task, num_envs, options):
    env = FleetEnv(fleet, ID, num_envs, **{**task, "max_episode_steps": 2}, **options)
    assert env.batch_size == (() if num_envs is None else (num_envs,))
    rl.check_env_specs(env, break_when_any_done="both", seed=0)


def test_a_rollout_equals_single_environments_across_resets(fleet, task):
    env = FleetEnv(fleet, ID, 3, with_info=True, **task)
    env.set_seed(7)
    torch.manual_seed(0)
    rollout = env.rollout(20, break_when_any_done=False)
    for row, frames in enumerate(rollout):
        single = fleet.make(ID, **task)
        observation, _ = single.reset(seed=7 + row)
        for frame in frames:
            np.testing.assert_array_equal(frame["observation"], observation)
            observation, reward, terminated, truncated, info = single.step(frame["action"].item())
            after = frame["next"]
            np.testing.assert_array_equal(after["observation"], observation)
            assert after["reward"].item() == np.float32(reward)
            assert (after["terminated"].item(), after["truncated"].item()) == (
                terminated,
                truncated,
            )
            assert after["done"].item() == (terminated or truncated)
            assert after["action_failed"].item() == (info["outcome"] != "PASS")
            assert after["action_had_no_effect"].item() == info["action_had_no_effect"]
            if terminated or truncated:
                observation, _ = single.reset()
    assert all(rollout["next", key].any() for key in ("terminated", "truncated", "action_failed"))


def test_text_observations_are_the_programs(fleet, programs):
    env = FleetEnv(fleet, "llvm-ir-ic-v0", 2)
    state = env.reset(benchmark=programs[:2])
    assert list(state["observation"]) == env.batch.observe("Ir")
    assert list(env.step(act(state, 103, 103))["next", "observation"]) == env.batch.observe("Ir")


def test_a_partial_reset_leaves_the_others_and_the_last_observation(logged, task):
    fleet, rows = logged
    env = FleetEnv(fleet, ID, 2, **{**task, "benchmarks": ["builtin-v0/sort"]})
    first = env.reset()
    _, moved = env.step_and_maybe_reset(act(first, 0, 0))
    assert not torch.equal(moved["observation"], first["observation"])
    other = env.batch.state_ids[1]
    last, following = env.step_and_maybe_reset(act(moved, 4, 0))
    assert torch.equal(last["next", "done"], flags(1, 0))
    assert torch.equal(last["next", "observation"], moved["observation"])
    assert torch.equal(following["observation"][0], first["observation"][0])
    assert torch.equal(following["observation"][1], moved["observation"][1])
    assert not following["done"].any()
    assert env.batch.state_ids[1] == other
    assert len(rows()) == 4


def test_a_partial_step_moves_and_logs_only_the_chosen(logged, calm):
    fleet, rows = logged
    env = FleetEnv(fleet, ID, 2, **calm)
    first = env.reset()
    after = env.step(act(first, 0, 0).set("_step", torch.tensor([False, True])))["next"]
    assert (after["observation"] != first["observation"]).any(-1).tolist() == [False, True]
    assert torch.equal(after["reward"] != 0, flags(0, 1))
    assert len(rows()) == 1


def test_a_rollout_can_wait_for_every_episode_to_end(fleet, task):
    plan = iter(torch.tensor([[4, 0], [0, 1], [0, 2]]))
    env = FleetEnv(fleet, ID, 2, **task)
    rollout = env.rollout(
        9,
        lambda observation: next(plan),
        break_when_any_done=False,
        break_when_all_done=True,
    )
    assert rollout["next", "done"].squeeze(-1).tolist() == [[True] * 3, [False, False, True]]
    assert not rollout["next", "reward"][0].any()


@pytest.mark.parametrize("call", ["_step", "step", "_reset", "reset", "step_and_maybe_reset"])
@pytest.mark.parametrize("kind", ["lock_", "share_memory_", "memmap_"])
def test_a_locked_input_is_unchanged_and_the_result_is_new(fleet, calm, kind, call):
    env = FleetEnv(fleet, ID, 2, action_mask="tried", **calm)
    given = act(env.step_and_maybe_reset(act(env.reset(), 0, 0))[1], 1, 1)
    if call in ("_reset", "reset"):
        given["_reset"] = flags(1, 0)
    before = given.clone()
    getattr(given, kind)()
    result = getattr(env, call)(given)
    results = result if isinstance(result, tuple) else (result,)
    kept = [result.clone() for result in results]
    env.step(act(before.exclude("_reset"), 2, 2))
    env.reset()
    for result, copied in zip(results, kept, strict=True):
        same(result, copied)
    for result in results:
        result["extra"] = torch.zeros(2)
        result.zero_()
    assert given.is_locked
    same(given, before)


def test_writing_into_a_result_does_not_reach_the_environment(fleet, calm):
    env = FleetEnv(fleet, ID, 2, **calm)
    state = env.reset()
    kept = state["observation"].clone()
    state.zero_()
    again = env._reset(TensorDict(_reset=flags(1, 0), batch_size=[2]))
    assert torch.equal(again["observation"][1], kept[1])


def test_a_seed_holds_for_the_next_reset(fleet, programs):
    env = FleetEnv(fleet, ID, 8, benchmarks=programs)
    env.set_seed(3)
    first = env.reset()["observation"]
    assert not torch.equal(env.reset()["observation"], first)
    assert torch.equal(env.reset(seed=3)["observation"], first)


def test_bad_actions_and_masks_are_named_and_change_nothing(fleet, calm):
    env = FleetEnv(fleet, ID, 2, **calm)
    state = env.reset()
    before = env.batch.state_ids
    for words, bad in (
        ("one-hot", state.clone().set("action", torch.eye(2, 4, dtype=torch.int64))),
        ("has none", state.clone()),
        ("integer", act(state, 0.5, 1.0)),
        ("4", act(state, 0, 4)),
        ("2 bools", act(state, 0, 0).set("_step", torch.ones(2))),
    ):
        with pytest.raises(optfleet.UsageError, match=words):
            env.step(bad)
    assert env.batch.state_ids == before


def test_transforms_apply(fleet, calm):
    transforms = rl.Compose(
        rl.StepCounter(),
        rl.InitTracker(),
        rl.RewardSum(),
        rl.ObservationNorm(0.0, 100.0, ["observation"], ["scaled"], standard_normal=True),
        rl.CatFrames(2, dim=-1, in_keys=["scaled"], out_keys=["frames"]),
    )
    env = rl.TransformedEnv(FleetEnv(fleet, ID, 2, **calm), transforms)
    rl.check_env_specs(env)
    rollout = env.rollout(6, break_when_any_done=False)
    after = rollout["next"]
    assert after["step_count"].flatten().tolist() == [1, 2, 3] * 4
    assert torch.equal(rollout["is_init"], rollout["step_count"] == 0)
    returns = after["reward"].reshape(4, 3).sum(-1)
    torch.testing.assert_close(after["episode_reward"][after["done"]], returns)
    torch.testing.assert_close(after["frames"], torch.cat([rollout["scaled"], after["scaled"]], -1))
    torch.testing.assert_close(after["scaled"], after["observation"] / 100)


def test_the_action_mask_transform_draws_only_actions_with_an_effect(fleet, calm):
    options = {**calm, "max_episode_steps": 2, "action_mask": "effective"}
    env = FleetEnv(fleet, ID, 4, with_info=True, **options)
    torch.manual_seed(0)
    rollout = env.append_transform(rl.ActionMask()).rollout(12, break_when_any_done=False)
    assert not rollout["action_mask"].all()
    assert not rollout["next", "action_had_no_effect"].any()


@pytest.mark.parametrize("num_envs", [None, 2])
def test_a_serial_env_holds_it(fleet, calm, num_envs):
    env = rl.SerialEnv(2, functools.partial(FleetEnv, fleet, ID, num_envs, **calm))
    rl.check_env_specs(env)
    rollout = env.rollout(6, break_when_any_done=False)
    assert rollout.shape == ((2, 6) if num_envs is None else (2, 2, 6))
    assert rollout["next", "truncated"].reshape(-1, 3).tolist() == [[False, False, True]] * (
        rollout.numel() // 3
    )


def restored(env, options):
    twin = FleetEnv(env.batch.fleet, ID, 2, **options)
    twin.load_state_dict(env.state_dict())
    return twin


@pytest.mark.parametrize(
    "duplicate",
    [lambda env, _: copy.deepcopy(env), lambda env, _: pickle.loads(pickle.dumps(env)), restored],
    ids=["deepcopy", "pickle", "state_dict"],
)
def test_a_copy_goes_on_identically_and_by_itself(fleet, calm, duplicate):
    env = FleetEnv(fleet, ID, 2, **calm)
    _, state = env.step_and_maybe_reset(act(env.reset(), 0, 1))
    rollouts = []
    for one in (duplicate(env, calm), env):
        torch.manual_seed(0)
        rollouts.append(
            one.rollout(8, auto_reset=False, tensordict=state.clone(), break_when_any_done=False)
        )
    same(*rollouts)


def test_torchrls_own_wrapper_takes_an_id_even_beside_compats_gym(fleet):
    from torchrl.envs import GymEnv

    import optfleet.compat  # noqa: F401

    env = GymEnv("optfleet/llvm-autophase-ic-v0", fleet=fleet)
    assert env.rollout(2)["next", "observation"].shape == (2, 56)
