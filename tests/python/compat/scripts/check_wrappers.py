import gym
import numpy as np
from compiler_gym import CompilerEnv, wrappers
from compiler_gym.datasets import Benchmark
from support import ADCE, INSTCOMBINE, MEM2REG, SAMPLE, check, raises, run_checks

A, B, C = (Benchmark.from_file(f"benchmark://test-v0/{name}", SAMPLE) for name in "abc")


def order(env, count):
    return "".join((env.reset(), str(env.benchmark)[-1])[1] for _ in range(count))


@check
def a_wrapper_keeps_the_api(env):
    wrapped = wrappers.CompilerEnvWrapper(env)
    assert isinstance(wrapped, CompilerEnv) and isinstance(wrapped, gym.Wrapper)
    assert repr(wrapped) == "<CompilerEnvWrapper<LlvmEnv<llvm-autophase-ic-v0>>>"
    wrapped.observation_space = "IrInstructionCount"
    wrapped.reward_space = "IrInstructionCount"
    assert wrapped.step(MEM2REG)[:2] == (5, 3) and env.reward_space == "IrInstructionCount"
    assert wrapped.step(ADCE, ["IrInstructionCountOz"])[0] == [3]
    assert (wrapped.unwrapped, wrapped.ir, wrapped.state) == (env, env.ir, env.state)
    with wrapped.fork() as twin:
        assert type(twin) is wrappers.CompilerEnvWrapper and twin.actions == [MEM2REG, ADCE]


class Shares(wrappers.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.env.observation_space_spec.space = gym.spaces.Box(0, 9, (56,), np.float32)

    def convert_observation(self, observation):
        return (observation / observation[51]).astype(np.float32)


class Tenfold(wrappers.RewardWrapper):
    def convert_reward(self, reward):
        return 10 * reward


class Shifted(wrappers.ActionWrapper):
    def action(self, action):
        return action + 100


class Noting(wrappers.CompilerEnvWrapper):
    def multistep(self, actions, observation_spaces=None, reward_spaces=None, **others):
        self.noted = list(actions)
        return self.env.multistep(actions, observation_spaces, reward_spaces)


@check
def users_derive_their_own(env):
    wrapped = Noting(Shifted(Tenfold(Shares(env))))
    assert wrapped.observation_space.contains(wrapped.reset())
    observation, reward, _, _ = wrapped.step(3)
    assert (observation.dtype, observation[51], reward) == (np.float32, 1, 6)
    assert (wrapped.noted, env.actions, round(wrapped.episode_reward, 9)) == ([3], [MEM2REG], 6)


@check
def a_time_limit_counts_actions(env):
    wrapped = wrappers.TimeLimit(env, max_episode_steps=3)
    with raises(AssertionError, "Cannot call env.step() before calling reset()"):
        wrapped.step(ADCE)
    wrapped.reset()
    _, _, done, info = wrapped.multistep([ADCE, ADCE])
    assert not done and "TimeLimit.truncated" not in info
    with wrapped.fork() as twin:
        _, _, done, info = twin.step(ADCE)
        assert done is True and info["TimeLimit.truncated"] is True
    wrapped.reset()
    assert not wrapped.step(ADCE)[2] and wrapped.spec.max_episode_steps == 3


@check
def flags_are_constrained(env):
    wrapped = wrappers.ConstrainedCommandline(env, ["-instcombine", "-mem2reg"])
    assert repr(wrapped.action_space) == "Commandline([-instcombine -mem2reg])"
    assert wrapped.action_space.name == "ConstrainedCommandline<PassesAll, 2>"
    assert wrapped.step(1)[1] == 0.6 and (wrapped.actions, env.actions) == ([1], [MEM2REG])
    assert (wrapped.action([0, 1]), wrapped.reverse_action(INSTCOMBINE)) == ([53, 103], 0)
    assert wrapped.commandline() == "opt -mem2reg input.bc -o output.bc"
    with wrapped.fork() as twin:
        assert (twin.action_space.n, twin.step(0)[1]) == (2, 0.2)
    with raises(IndexError):
        wrapped.step(2)


@check
def a_terminal_action_ends_the_episode(env):
    wrapped = wrappers.CommandlineWithTerminalAction(env)
    space = wrapped.action_space
    assert (space.n, space.flags[-1], space.descriptions[-1]) == (
        125,
        "# end-of-episode",
        "End the episode",
    )
    assert space.name == "CommandlineWithTerminalAction<PassesAll>"
    assert "terminal_action" not in wrapped.step(ADCE)[3]
    _, reward, done, info = wrapped.multistep([MEM2REG, 124, INSTCOMBINE])
    assert (reward, done, info["terminal_action"], env.actions) == (0.6, True, True, [1, 103])


@check
def benchmarks_come_in_order(env):
    wrapped = wrappers.IterateOverBenchmarks(env, [A, B, C])
    assert order(wrapped, 1) == "a"
    with wrapped.fork() as twin:
        assert (order(twin, 2), order(wrapped, 2)) == ("bc", "bc")
    with raises(StopIteration):
        wrapped.reset()
    with raises(TypeError, "Benchmark passed to IterateOverBenchmarks.reset()"):
        wrapped.reset(benchmark=A)

    wrapped = wrappers.CycleOverBenchmarks(env, iter([A, B, C]), fork_shares_iterator=True)
    assert order(wrapped, 4) == "abca"
    with wrapped.fork() as twin:
        assert (order(twin, 1), order(wrapped, 1)) == ("b", "c")
    assert order(wrappers.CycleOverBenchmarksIterator(env, lambda: iter([A, B])), 3) == "aba"
    rng = np.random.default_rng(1)
    assert order(wrappers.RandomOrderBenchmarks(env, [A, B, C], rng), 6) == "bbccaa"


@check
def calls_are_counted(env):
    wrapped = wrappers.Counter(env)
    wrapped.reset()
    wrapped.step(ADCE)
    wrapped.step(ADCE)
    wrapped.fork().close()
    assert wrapped.counters == {"close": 0, "reset": 1, "step": 2, "fork": 1}


@check
def steps_are_undone(env):
    with wrappers.ForkOnStep(env.fork()) as wrapped:
        wrapped.step(MEM2REG)
        wrapped.step(INSTCOMBINE)
        assert len(wrapped.stack) == 2
        wrapped.undo()
        assert (wrapped.actions, wrapped.observation["IrInstructionCount"]) == ([MEM2REG], 5)
        wrapped.reset()
        assert wrapped.stack == [] and wrapped.undo() is None


run_checks()
