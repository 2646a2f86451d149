"""Vector environments and the batch layer below them."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import optfleet

ID = "llvm-autophase-ic-v0"
ACTIONS = ["-mem2reg", "-instcombine", "-simplifycfg", "-loweratomic", "trigger-verifier-error"]


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "options",
    [
        {"observation_space": "Autophase", "action_histogram": True, "action_mask": "tried"},
        {"observation_space": "Ir", "on_failure": "continue"},
        {"observation_space": "IrInstructionCount", "action_mask": "effective"},
        {"observation_space": None},
    ],
    ids=lambda options: str(options["observation_space"]),
)
def test_it_equals_a_sync_vector_env(fleet, programs, same, mode, options):
    options = {**options, "benchmarks": programs, "actions": ACTIONS, "max_episode_steps": 3}
    options["terminal_action"] = True
    ours = fleet.make_vec(ID, 4, autoreset_mode=mode, **options)
    theirs = SyncVectorEnv([lambda: fleet.make(ID, **options)] * 4, autoreset_mode=mode)
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    same(ours.reset(seed=5), theirs.reset(seed=5))
    ends = np.zeros(2)
    for actions in np.random.default_rng(0).integers(6, size=(20, 4)):
        step = ours.step(actions)
        same(step, theirs.step(actions))
        assert step[0] in ours.observation_space
        ends += step[2].sum(), step[3].sum()
        ended = step[2] | step[3]
        if mode is AutoresetMode.DISABLED and ended.any():
            same(*(envs.reset(options={"reset_mask": ended}) for envs in (ours, theirs)))
    assert ends.all()
    same(ours.reset(seed=[1, None, 1, 9]), theirs.reset(seed=[1, None, 1, 9]))


def test_gymnasium_makes_the_native_one_and_its_wrappers_work():
    envs = gymnasium.make_vec(f"optfleet/{ID}", 3, max_episode_steps=2)
    assert type(envs) is optfleet.VectorEnv
    wrappers = gymnasium.wrappers.vector
    envs = wrappers.DictInfoToList(wrappers.RecordEpisodeStatistics(envs))
    envs.reset(seed=0)
    total = envs.step([103] * 3)[1]
    _, rewards, _, _, infos = envs.step([53] * 3)
    assert [info["episode"]["r"] for info in infos] == (total + rewards).tolist()
    envs.close()


def test_the_ignored_action_of_next_step_mode_is_not_logged(logged):
    own, rows = logged
    envs = own.make_vec(ID, 2, max_episode_steps=1)
    first, _ = envs.reset()
    last = envs.step([103, 103])[0]
    again = envs.step([1, 1])[0]
    envs.close()
    assert (first == again).all() and (first != last).any()
    assert rows("action, truncated") == [("-mem2reg", 1)] * 2


def test_a_finished_episode_cannot_be_stepped_without_autoreset(fleet):
    envs = fleet.make_vec(ID, 2, max_episode_steps=1, autoreset_mode="disabled")
    envs.reset()
    envs.step([0, 0])
    with pytest.raises(ValueError, match="reset_mask"):
        envs.step([0, 0])


def test_a_partial_reset_leaves_the_rest_untouched(fleet):
    envs = fleet.make_vec(ID, 3, autoreset_mode="disabled")
    first, _ = envs.reset()
    last, *_, info = envs.step([103, 103, 53])
    kept = last.copy()
    options = {"reset_mask": np.array([False, True, False])}
    mixed, _ = envs.reset(options=options)
    np.testing.assert_array_equal(last, kept)
    np.testing.assert_array_equal(mixed, [kept[0], first[1], kept[2]])
    assert envs.batch.state_ids[::2] == info["state_id"][::2].tolist()
    assert "reset_mask" in options


def test_two_receives_of_eight_give_all_sixteen_first_observations(fleet, programs):
    expected, _ = fleet.make_vec(ID, 16, benchmarks=programs).reset(seed=3)
    envs = fleet.make_vec(ID, 16, batch_size=8, benchmarks=programs)
    envs.async_reset(seed=3)
    halves = [envs.recv(), envs.recv()]
    ids = np.concatenate([half[4]["env_id"] for half in halves])
    assert ids.dtype == np.int32
    assert sorted(ids) == list(range(16))
    np.testing.assert_array_equal(np.concatenate([half[0] for half in halves]), expected[ids])
    with pytest.raises(ValueError, match="send first"):
        envs.recv()


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_each_async_environment_sees_what_it_would_in_step(fleet, programs, mode):
    options = {"benchmarks": programs, "max_episode_steps": 2, "autoreset_mode": mode}
    plan = np.random.default_rng(1).choice([103, 53, 10], size=(40, 6))
    whole = fleet.make_vec(ID, 6, **options)
    expected = [whole.reset(seed=0)[0]] + [whole.step(actions)[0] for actions in plan]
    envs = fleet.make_vec(ID, 6, batch_size=2, **options)
    envs.async_reset(seed=0)
    step, taken = envs.recv(), np.zeros(6, int)
    for _ in range(39):
        ids = step[4]["env_id"]
        np.testing.assert_array_equal(step[0], [expected[taken[i]][i] for i in ids])
        step = envs.step(plan[taken[ids], ids], ids)
        taken[ids] += 1


def test_a_slow_environment_does_not_hold_up_a_receive(stalled):
    with optfleet.Fleet(workers=1) as own:
        batch = own.make_batch(ID, 3)
        batch.reset()
        batch.step([0], [103])
        batch.reset()
        with stalled(own):
            batch.send(None, [53, 103, 103])
            assert batch.recv(2).ids.tolist() == [1, 2]
            assert batch.busy.tolist() == [True, False, False]
        assert batch.recv().ids.tolist() == [0]


@pytest.mark.parametrize("actions", [[0, 0, 1], [0, 0, 2], [0, 0], [0.0, 0.0, 0.0]])
def test_one_bad_action_leaves_the_whole_batch_as_it_was(fleet, actions):
    batch = fleet.make_batch(ID, 3, actions=["-mem2reg", "no-such-pass"])
    batch.reset()
    before = batch.state_dict()
    with pytest.raises(optfleet.ActionError):
        batch.step(None, actions, reset=[True, False, False])
    assert batch.state_dict() == before
    assert (batch.step(None, [0, 0, 0]).rewards > 0).all()


@pytest.mark.parametrize("ids", [[], [0, 0], [3], [-1], [0.0], [True], 0])
def test_bad_ids_are_refused(fleet, ids):
    with pytest.raises(optfleet.UsageError, match="below 3"):
        fleet.make_batch(ID, 3).reset(ids)


def test_a_second_send_is_refused_and_the_first_goes_on(fleet):
    batch = fleet.make_batch(ID, 2)
    batch.reset()
    batch.send([1], [103])
    for again in (lambda: batch.step(None, [53, 53]), batch.reset):
        with pytest.raises(optfleet.UsageError, match="under way"):
            again()
    assert batch.recv().ids.tolist() == [1]


def test_rows_follow_the_order_of_ids(fleet, programs):
    batch = fleet.make_batch(ID, 3)
    first = batch.reset([2, 0, 1], benchmark=programs)
    assert [info["benchmark"] for info in first.infos()] == programs
    assert [program.name for program in batch.benchmarks] == programs[1:] + programs[:1]
    assert batch.observe("IrInstructionCount", [2, 0, 1]) == first.observations[:, 51].tolist()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_a_copy_goes_on_identically(fleet, programs, same, clone):
    envs = fleet.make_vec(ID, 3, benchmarks=programs, max_episode_steps=1)
    envs.reset()
    envs.step([103] * 3)
    twin = clone(envs)
    same([envs.step([53] * 3) for _ in range(4)], [twin.step([53] * 3) for _ in range(4)])


def test_reset_refuses_an_option_that_it_lacks(fleet):
    env, envs = fleet.make(ID), fleet.make_vec(ID, 2)
    with pytest.raises(ValueError, match=r"no option 'benchmrk'; it takes benchmark$"):
        env.reset(options={"benchmrk": "builtin-v0/hash"})
    with pytest.raises(ValueError, match="no option 'mask'; it takes benchmark and reset_mask"):
        envs.reset(options={"mask": np.ones(2, bool)})
    for either in (env, envs):
        with pytest.raises(ValueError, match="options is a dict"):
            either.reset(options="builtin-v0/hash")
        either.reset(options={})


def test_call_and_attributes_are_those_of_a_sync_vector_env(fleet, same):
    ours, theirs = fleet.make_vec(ID, 2), SyncVectorEnv([lambda: fleet.make(ID)] * 2)
    for envs in (ours, theirs):
        envs.reset(seed=0)
        envs.step([103, 53])
        envs.set_attr("runtime_observation_count", [2, 3])
        envs.set_attr("runtime_warmup_runs_count", 1)
    for name in ("state_id", "actions", "runtime_observation_count", "runtime_warmup_runs_count"):
        assert ours.get_attr(name) == theirs.get_attr(name)
    same(ours.call("action_masks"), theirs.call("action_masks"))
    assert [len(run.runtimes) for run in ours.call("measure", runs=2)] == [2, 2]
    ours.call("fork")[1].step(103)
    same(ours.step([53, 53])[:4], theirs.step([53, 53])[:4])
    with pytest.raises(ValueError, match="cannot step"):
        ours.call("step", 0)
    with pytest.raises(ValueError, match="not 'max_episode_steps'"):
        ours.set_attr("max_episode_steps", 3)
    with pytest.raises(ValueError, match="one value for each of 2"):
        ours.set_attr("runtime_observation_count", [1])
    with pytest.raises(AttributeError):
        ours.get_attr("nothing")
