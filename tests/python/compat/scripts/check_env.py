import contextlib
import copy
import io
import math
from pathlib import Path

import compiler_gym
import gym
import numpy as np
from compiler_gym.datasets import Benchmark
from compiler_gym.envs import LlvmEnv
from compiler_gym.envs.llvm import compute_observation
from compiler_gym.errors import SessionNotFound
from compiler_gym.service import ConnectionOpts
from compiler_gym.spaces import Commandline, Reward, Scalar
from support import (
    ADCE,
    FILE_URI,
    INSTCOMBINE,
    MEM2REG,
    SAMPLE,
    URI,
    check,
    make,
    raises,
    run_checks,
    warns,
)


@check
def ids_choose_the_default_spaces(env):
    assert isinstance(env, LlvmEnv) and isinstance(env, compiler_gym.CompilerEnv)
    assert isinstance(env, gym.Env) and env.unwrapped is env
    assert str(env) == "<LlvmEnv<llvm-autophase-ic-v0>>"
    assert env.version == compiler_gym.__version__ == "0.2.5"
    for env_id, spaces in {
        "llvm-v0": (None, None),
        "llvm-ic-v0": (None, "IrInstructionCountOz"),
        "llvm-codesize-v0": (None, "ObjectTextSizeOz"),
        "llvm-autophase-codesize-v0": ("Autophase", "ObjectTextSizeOz"),
        "llvm-ir-ic-v0": ("Ir", "IrInstructionCountOz"),
        "llvm-ir-codesize-v0": ("Ir", "ObjectTextSizeOz"),
    }.items():
        assert env_id in compiler_gym.COMPILER_GYM_ENVS
        with gym.make(env_id, benchmark=FILE_URI, connection_settings=ConnectionOpts()) as other:
            assert (other.observation_space_spec, other.reward_space) == spaces
            assert other.spec.id == env_id
    with raises(gym.error.UnregisteredEnv, "No registered env with id: x-v0"):
        compiler_gym.make("x-v0")
    with raises(TypeError, "unexpected keyword argument 'colour'"):
        make(colour=1)


@check
def nothing_works_outside_an_episode(_):
    with make("llvm-v0") as env:
        assert (env.in_episode, env.actions, env.episode_reward) == (False, [], None)
        for call in (lambda: env.step(0), lambda: env.ir, env.reward.IrInstructionCount):
            with raises(SessionNotFound, "Must call reset() before step()"):
                call()
        assert env.reset() is None
        assert env.step(MEM2REG)[:3] == (None, None, False)
        env.close()
        assert (env.in_episode, env.actions) == (False, [MEM2REG])
        with raises(SessionNotFound):
            env.step(0)
        env.reset()
        assert env.observation["IrInstructionCount"] == 8


@check
def a_step_has_four_values(env):
    observation, reward, done, info = env.step(np.int32(MEM2REG))
    assert (observation.dtype, observation.shape, observation[51]) == (np.int64, (56,), 5)
    assert env.observation_space.contains(observation)
    assert (type(reward), reward, done) == (float, 0.6, False)
    assert info == {"action_had_no_effect": False, "new_action_space": False}
    assert env.multistep([])[1:] == (0, False, {**info, "action_had_no_effect": True})
    assert env.multistep([ADCE, INSTCOMBINE])[1] == 0.2
    assert (env.actions, env.episode_reward) == ([MEM2REG, ADCE, INSTCOMBINE], 0.8)
    env.reset()
    assert (env.actions, env.episode_reward) == ([], 0)


@check
def lists_of_spaces_give_lists_and_leave_the_total(env):
    spaces = ["IrInstructionCount", env.observation.spaces["IrInstructionCountOz"]]
    rewards = [env.reward.spaces["IrInstructionCountNorm"], "IrInstructionCount"]
    assert env.step(MEM2REG, spaces, rewards)[:2] == ([5, 3], [0.375, 3.0])
    assert env.episode_reward == 0
    with warns(DeprecationWarning):
        assert env.step(INSTCOMBINE, observations=spaces, rewards=rewards)[1] == [0.125, 1.0]
    with warns(DeprecationWarning):
        assert env.step([ADCE, ADCE])[1] == 0.8


@check
def misuse_raises(env):
    for action in (124, -1):
        with raises(ValueError, f"LlvmAction({action}) is not in range [0, 124)"):
            env.step(action)
    for action in (1.0, "-gvn"):
        with raises(ValueError, "Invalid action"):
            env.multistep([action])
    for call in (lambda: env.observation["x"], lambda: env.step(0, reward_spaces=["x"])):
        with raises(KeyError, "x"):
            call()
    with raises(LookupError, "Observation space not found: x"):
        env.observation_space = "x"
    with raises(LookupError, "Reward space not found: x"):
        env.reward_space = "x"
    with raises(LookupError, "Dataset not found: benchmark://none-v0"):
        env.reset("none-v0/a")
    with raises(FileNotFoundError):
        env.reset("file:///no/such.bc")
    for name, content in (("empty", b""), ("junk", b"junk")):
        with raises(ValueError, f'Failed to parse LLVM bitcode: "benchmark://test-v0/{name}"'):
            env.reset(Benchmark.from_file_contents(f"benchmark://test-v0/{name}", content))
        assert not env.in_episode
    with raises(ValueError, "'x' is not in list"):
        env.reset(FILE_URI, action_space="x")


@check
def the_action_space_is_a_command_line(env):
    space = env.action_space
    assert isinstance(space, Commandline) and isinstance(space, gym.spaces.Discrete)
    assert (type(space.n), space.n, space.name, space.shape) == (int, 124, "PassesAll", ())
    assert space.names == space.flags and set(space.descriptions) == {""}
    assert (space["-mem2reg"], space.from_string("-adce")) == (MEM2REG, ADCE)
    assert space.from_string(["-adce"]) == space.from_commandline(" -adce ") == [ADCE]
    assert space.to_string([ADCE, MEM2REG]) == space.commandline([1, 103]) == "-adce -mem2reg"
    assert repr(space).startswith("Commandline([-add-discriminators -adce ")
    assert env.action_spaces == [space] and space.contains(np.int8(3)) and not space.contains(124)
    assert (space.seed(1), env.seed(1)) == ([1], None)
    with env.fork() as twin:
        twin.action_space.sample()
    samples = [space.sample() for _ in range(6)]
    assert samples == [61, 80, 68, 75, 18, 116] and type(samples[0]) is int
    with raises(ValueError, "'-x' is not in list"):
        space["-x"]


@check
def command_lines_go_both_ways(env):
    assert env.commandline() == "opt  input.bc -o output.bc"
    assert env.commandline_to_actions(env.commandline()) == []
    env.multistep([MEM2REG, ADCE])
    assert env.commandline() == "opt -mem2reg -adce input.bc -o output.bc"
    assert env.commandline(textformat=True) == "opt -mem2reg -adce input.ll -S -o output.ll"
    assert env.commandline_to_actions(env.commandline(True)) == [MEM2REG, ADCE]
    with raises(ValueError, "Invalid commandline: `clang`"):
        env.commandline_to_actions("clang")


@check
def each_reward_space_advances_by_itself(env):
    env.step(MEM2REG)
    assert (env.reward["IrInstructionCount"], env.reward.IrInstructionCount()) == (3, 0)
    assert (env.reward["IrInstructionCountOz"], env.episode_reward) == (0, 0.6)
    env.reward_space = "IrInstructionCountNorm"
    assert (env.episode_reward, env.reward_range) == (0, (-math.inf, 1))
    assert env.step(ADCE)[1] == 0.375
    assert env.reward_space.reward_on_error(2) == -2


@check
def every_reward_follows_its_formula(env):
    env.multistep([MEM2REG, INSTCOMBINE], reward_spaces=["IrInstructionCount"])
    for cost in ("ObjectTextSizeBytes", "TextSizeBytes"):
        stem = cost[: -len("Bytes")]
        first, o3, oz = (env.observation[stem + level] for level in ("O0", "O3", "Oz"))
        fall = first - env.observation[cost]
        assert fall > 0
        assert [env.reward[name] for name in (cost, stem + "Norm", stem + "O3", stem + "Oz")] == [
            fall,
            fall / first,
            fall / max(first - o3, 1),
            fall / max(first - oz, 1),
        ]


class Steps(Reward):
    def __init__(self):
        super().__init__("Steps", observation_spaces=["Double"], deterministic=True)

    def reset(self, benchmark, observation_view):
        self.seen = [str(benchmark), observation_view["Double"]]

    def update(self, actions, observations, observation_view):
        self.seen.append(list(actions))
        return observations[0] + len(self.seen)


@check
def users_add_spaces_and_forks_copy_them(env):
    env.observation.add_derived_space(
        id="Double", base_id="IrInstructionCount", translate=lambda count: 2 * count
    )
    spec = env.observation.spaces["Double"]
    assert (spec.index, spec.default_value, spec.deterministic) == (9, 0, True)
    assert isinstance(spec.space, Scalar) and env.observation.Double() == 16
    env.reward.add_space(Steps())
    assert env.reset(observation_space="Double", reward_space="Steps") == 16
    assert env.step(MEM2REG)[:2] == (10, 13.0)
    with env.fork() as twin:
        assert twin.step(ADCE)[:2] == (10, 14.0) and twin.episode_reward == 27
    assert env.reward_space.seen == [URI, 16, [MEM2REG]]
    with warns(UserWarning):
        env.reward.add_space(Steps())


@check
def a_fork_goes_on_by_itself(env):
    env.step(MEM2REG)
    env.runtime_observation_count = 3
    with copy.deepcopy(env) as twin:
        assert twin.state == env.state and twin.runtime_observation_count == 3
        assert twin.step(INSTCOMBINE)[1] == 0.2
        assert (twin.actions, env.actions) == ([MEM2REG, INSTCOMBINE], [MEM2REG])
        assert (twin.reset()[51], env.observation["IrInstructionCount"]) == (8, 5)
    with raises(TypeError):
        copy.copy(env)
    env.close()
    with env.fork() as twin:
        assert (twin.actions, twin.observation["IrInstructionCount"]) == ([MEM2REG], 5)


@check
def a_new_benchmark_waits_for_the_reset(env):
    with warns(UserWarning):
        env.benchmark = FILE_URI
    assert env.benchmark == URI
    env.reset()
    assert env.benchmark == FILE_URI and isinstance(env.benchmark, Benchmark)


@check
def the_module_can_be_read_and_written(env):
    assert env.ir.startswith("; ModuleID = '-'\nsource_filename = \"-\"\n")
    assert len(env.ir_sha1) == 40 and env.ir_sha1 == env.observation["IrSha1"]
    assert env.write_ir("out.ll") == Path("out.ll") and Path("out.ll").read_text() == env.ir
    assert env.write_bitcode("out.bc").read_bytes()[:4] == b"BC\xc0\xde"
    assert compute_observation(env.observation.spaces["IrInstructionCount"], Path(SAMPLE)) == 8
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert env.render() is None
    assert printed.getvalue() == env.ir + "\n"
    assert env.render("ansi") == str(env.observation["Autophase"])
    with raises(ValueError, "Invalid mode: x"):
        env.render("x")
    file = Path(env.observation["BitcodeFile"])
    assert file.name.startswith("module-") and file.read_bytes()[:4] == b"BC\xc0\xde"
    env.close()
    assert not file.exists()


@check
def derived_spaces_agree_with_their_bases(env):
    seen = env.observation
    assert seen["AutophaseDict"]["NumAllocaInst"] == seen["InstCountDict"]["AllocaCount"] == 1
    assert seen["InstCountNorm"][2] == seen["InstCountNormDict"]["RetDensity"] == 0.25
    assert len(seen["Programl"]) == len(seen["ProgramlJson"]["nodes"]) > 8
    assert seen["LexedIrTuple"][0] == (63, "kw_source_filename", "keyword", "")
    assert seen["LexedIr"]["token_id"][0] == 63
    statements = seen["Inst2vecPreprocessedText"]
    assert "ret i32 <%ID>" in statements and statements == env.inst2vec.preprocess(env.ir)


@check
def parameters_are_kept_or_acted_on(env):
    assert (env.runtime_observation_count, env.runtime_warmup_runs_count) == (1, 0)
    env.runtime_warmup_runs_count = 2
    env.reset()
    assert env.send_params(
        ("llvm.get_warmup_runs_count_per_runtime_observation", ""),
        ("llvm.set_buildtimes_per_observation_count", "4"),
        ("service.benchmark_cache.get_max_size_in_bytes", ""),
    ) == ["2", "4", "268435456"]
    assert int(env.send_param("service.benchmark_cache.get_size_in_bytes", "")) > 0
    assert env.send_param("llvm.apply_baseline_optimizations", "-Oz") == "1"
    assert (env.actions, env.observation["IrInstructionCount"]) == ([], 3)
    with raises(ValueError, "Invalid value for llvm.apply_baseline_optimizations: -O2"):
        env.send_param("llvm.apply_baseline_optimizations", "-O2")
    with raises(ValueError, "Unknown parameter: x"):
        env.send_param("x", "")
    with raises(ValueError, "runtimes_per_observation_count must be >= 1. Received: 0"):
        env.runtime_observation_count = 0


run_checks()
