"""Actions on one function or call site, and the two environments on them."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import optfleet
from optfleet.finer import CALL_FEATURES, FUNCTION_PASSES, FunctionEnv, InliningEnv, read_table

MODULE = """
declare i32 @outside(i32)
define internal i32 @leaf(i32 %x) {
  %y = add i32 %x, 0
  ret i32 %y
}
define weak i32 @replaceable(i32 %x) { ret i32 %x }
define i32 @fixed(i32 %x) noinline { ret i32 %x }
define i32 @wide(i32 %x) "target-features"="+avx2" { ret i32 %x }
define i32 @"odd,name"(i32 %x) {
  %y = add i32 %x, 0
  ret i32 %y
}
define i32 @top(i32 %x) {
  %a = call i32 @leaf(i32 %x)
  %b = call i32 @outside(i32 %a)
  %c = call i32 @replaceable(i32 %b)
  %d = call i32 @fixed(i32 %c)
  %e = call i32 @wide(i32 %d)
  %f = call i32 @leaf(i32 7)
  %g = call i32 @outside(i32 %f)
  ret i32 %e
}
"""


@pytest.fixture
def env(fleet, tmp_path):
    (tmp_path / "calls.ll").write_text(MODULE)
    made = fleet.make(benchmark=tmp_path / "calls.ll")
    made.reset()
    return made


def instructions(env):
    rows = read_table(env.observation["FunctionFeatures"])
    return {name: row["instructions"] for name, row in rows.items()}


def test_a_pipeline_changes_only_the_function_that_it_names(env):
    before = instructions(env)
    env.step("only<odd%2Cname;absent?>(instcombine)")
    assert instructions(env) == before | {"odd%2Cname": 1}
    env.step("drop-unchanged(only<leaf;fixed>(instcombine))")
    assert [*read_table(env.observation["FunctionSizes"])] == ["leaf"]


def test_only_calls_that_are_safe_to_inline_are_offered(env):
    rows = read_table(env.observation["InlineAdvice"])
    assert [*rows] == ["top#4", "top#0"]
    assert [row["constant_arguments"] for row in rows.values()] == [1, 0]
    assert all(row["callee"] == "leaf" and row["oz_inlines"] for row in rows.values())


def test_a_kept_call_outlasts_oz_and_an_inlined_one_goes_at_once(env):
    env.step("inline-calls<top#4>")
    assert env.observation["Ir"].count("call i32 @leaf") == 1
    env.step("keep-calls<top#0>")
    assert not read_table(env.observation["CallSites"])
    env.step("cgscc(inline)")
    assert env.observation["Ir"].count("call i32 @leaf") == 1


@pytest.mark.parametrize(
    "action",
    [
        *("inline-calls<top#1>", "inline-calls<top#2>", "inline-calls<top#3>"),
        *("keep-calls<top#9>", "keep-calls<top>", "keep-calls<>"),
        *("only<absent>(sroa)", "only<top>", "drop-unchanged(sroa)"),
    ],
)
def test_a_bad_name_is_refused_with_the_cure(env, action):
    before = env.state_id
    with pytest.raises(optfleet.ActionError, match=r"the observation (CallSites|FunctionFeatures)"):
        env.step(action)
    assert env.state_id == before


def play(env, policy):
    _, info = env.reset()
    rewards, over = [], False
    while not over:
        _, reward, terminated, truncated, info = env.step(policy(info))
        assert not info["message"]
        rewards.append(reward)
        over = terminated or truncated
    return rewards


def test_to_follow_the_advice_is_about_as_good_as_oz_and_to_inline_everything_is_not(fleet):
    env = InliningEnv(fleet=fleet, benchmark="builtin-v0/sudoku")
    advised = play(env, lambda info: info["oz_action"])
    assert abs(advised[-1]) < 0.03 and not any(advised[:-1])
    assert sum(play(env, lambda info: 1)) < advised[-1] - 0.03
    assert env.module.measure(timed=False).outcome == "PASS"
    with pytest.raises(optfleet.UsageError, match="reset"):
        env.step(0)


def test_dense_rewards_add_up_to_the_final_one(fleet, env):
    sparse, dense = (
        play(InliningEnv(fleet=fleet, benchmark=env.benchmark, dense=dense), lambda info: 0)
        for dense in (False, True)
    )
    assert len(dense) == 2 and sum(dense) == pytest.approx(sum(sparse))


def test_a_functions_rewards_are_the_bytes_that_it_lost(fleet):
    env = FunctionEnv(fleet=fleet, benchmark="builtin-v0/sudoku", steps_per_function=1)

    def total():
        rows = read_table(env.module.observation["FunctionSizes"])
        return sum(row["bytes"] for row in rows.values())

    env.reset()
    before = total()
    rewards = play(env, lambda info: 1 + FUNCTION_PASSES.index("frame-pointer"))
    assert total() != before and sum(rewards) == pytest.approx(1 - total() / before)


@pytest.mark.parametrize("name", ["inlining", "function"])
def test_the_vector_form_equals_single_environments(fleet, env, name):
    options = {"fleet": fleet, "benchmark": env.benchmark}
    single = gymnasium.make(f"optfleet/llvm-{name}-v0", **options)
    check_env(single.unwrapped, skip_render_check=True, skip_close_check=True)
    assert name == "function" or single.observation_space.shape == (len(CALL_FEATURES),)
    ours, theirs = (
        gymnasium.make_vec(f"optfleet/llvm-{name}-v0", 2, mode, **options)
        for mode in ("vector_entry_point", "sync")
    )
    np.testing.assert_array_equal(ours.reset(seed=0)[0], theirs.reset(seed=0)[0])
    ends = 0
    for step in range(8):
        one, other = ours.step([0, step % 2]), theirs.step([0, step % 2])
        np.testing.assert_equal(one[:4], other[:4])
        ends += one[2].sum()
    assert ends > 0
    ours.close()
