"""state_dict() and load_state_dict()."""

import ast

import numpy as np
import pytest

import optfleet

ID = "llvm-autophase-ic-v0"
OPTIONS = {
    "actions": ["-mem2reg", "-instcombine", "-loweratomic", "trigger-verifier-error"],
    "max_episode_steps": 5,
    "on_failure": "continue",
    "action_histogram": True,
    "action_mask": "tried",
}


def through_text(state):
    return ast.literal_eval(repr(state))


def test_an_environment_goes_on_identically_on_a_new_fleet(fleet, logged, programs, same):
    other, rows = logged
    env = fleet.make(ID, benchmarks=programs, **OPTIONS)
    env.reset(seed=4)
    env.multistep(["-sroa", 2, 3])
    restored = other.make(ID, benchmarks=programs, **OPTIONS)
    restored.load_state_dict(through_text(env.state_dict()))
    assert rows() == []
    assert (restored.state_id, restored.actions) == (env.state_id, ["-sroa", 2])
    for action, truncated in ((2, False), (1, True)):
        step = restored.step(action)
        same(step, env.step(action))
        assert step[3] == truncated
    assert rows("step") == [(3,), (4,)]
    same([restored.reset() for _ in range(6)], [env.reset() for _ in range(6)])


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_a_vector_goes_on_identically_on_a_new_fleet(fleet, logged, programs, same, mode):
    other, rows = logged
    options = {"benchmarks": [*programs, "absent.c"], "autoreset_mode": mode, **OPTIONS}
    envs = fleet.make_vec(ID, 6, terminal_action=True, **options)
    envs.reset(seed=0)
    plan = np.random.default_rng(2).integers(5, size=(20, 6))
    plan[7, 0] = plan[6, 1] = 4
    for actions in plan[:8]:
        envs.step(actions)
    restored = other.make_vec(ID, 6, terminal_action=True, **options)
    restored.load_state_dict(through_text(envs.state_dict()))
    assert rows() == []
    for actions in plan[8:]:
        same(restored.step(actions), envs.step(actions))
    assert restored.skipped == envs.skipped != {}


def test_a_checkpoint_that_does_not_fit_is_refused(fleet, tmp_path):
    path = tmp_path / "a.ll"
    path.write_text("@a = global i32 1\n")
    env = fleet.make(benchmark=path)
    start = env.reset()[1]["state_id"]
    state = env.state_dict()
    with pytest.raises(ValueError, match="other actions"):
        fleet.make(actions="autophase").load_state_dict(state)
    with pytest.raises(ValueError, match="1 environments, not 2"):
        fleet.make_vec(num_envs=2).load_state_dict(state)
    with pytest.raises(ValueError, match="not a state_dict"):
        env.load_state_dict({})
    path.write_text("@a = global i32 2\n")
    with pytest.raises(optfleet.ObservationError, match="same program"):
        env.load_state_dict(state)
    assert env.state_id == start
