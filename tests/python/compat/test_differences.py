"""What only compat does: it uses a fleet, and it lacks CompilerGym's faults."""

import io
import os
import pickle
import shutil
import sys
import tarfile

import numpy as np
import pytest

import optfleet

MEM2REG = 103


@pytest.fixture(scope="module")
def compat():
    """Other tests' libraries look for `gym`, so the second names go again afterwards."""
    finders = list(sys.meta_path)
    import optfleet.compat

    yield optfleet.compat
    sys.meta_path[:] = [
        finder for finder in sys.meta_path if finder in finders or not hasattr(finder, "alias")
    ]
    for name, module in list(sys.modules.items()):
        if name.startswith(("gym", "compiler_gym")) and module.__name__.startswith("optfleet."):
            del sys.modules[name]


@pytest.fixture
def make(compat, fleet, sample, tmp_path, monkeypatch):
    for name in ("OPTFLEET_DATA", "COMPILER_GYM_SITE_DATA", "COMPILER_GYM_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / name))
    defaults = {"service": fleet, "benchmark": f"file://{sample}"}
    return lambda env_id="llvm-autophase-ic-v0", **given: compat.make(env_id, **defaults | given)


@pytest.fixture
def env(make):
    with make() as made:
        made.reset()
        yield made


def explosive():
    """Inlining doubles the module forty times."""
    callers = "".join(
        f"define void @f{n}() alwaysinline {{\n call void @f{n - 1}()\n call void @f{n - 1}()\n"
        " ret void\n}\n"
        for n in range(1, 41)
    )
    return optfleet.Program.from_ir("declare void @f0()\n" + callers)


def test_a_failed_step_ends_the_episode_and_takes_its_rewards_back(compat, make):
    env = make(benchmark=explosive(), reward_space="IrInstructionCount")
    env.reset()
    twin, inline = env.fork(), env.action_space["-always-inline"]
    env.episode_reward = 5.0
    observation, reward, done, info = env.step(inline, timeout=0.1)
    assert (observation.tolist(), reward, done) == ([0] * 56, -5, True)
    assert info["error_type"] == "TimeoutError" and "time limit of 0.1 s" in info["error_details"]
    assert (env.in_episode, env.actions) == (False, [inline])
    with pytest.raises(compat.errors.SessionNotFound):
        env.step(0)
    assert twin.step(0)[0].tolist() == env.reset().tolist()


def test_a_new_time_limit_keeps_the_episode(env):
    env.send_param("llvm.apply_baseline_optimizations", "-Oz")
    assert env.step(MEM2REG, timeout=20)[0][51] == 3


@pytest.mark.filterwarnings("ignore:Replacing existing reward space")
def test_steps_reach_the_log_of_the_fleet_that_is_named(compat, make, logged):
    own, rows = logged
    with make("llvm-codesize-v0", service=own.endpoint) as env:
        env.reset()
        rewards = [env.step(action)[1] for action in (MEM2REG, 53)]
        env.reward.add_space(compat.spaces.DefaultRewardFromObservation("IrInstructionCountOz"))
        env.reset(reward_space="IrInstructionCountOz")
        env.multistep([MEM2REG, 1])
        env.step(1, reward_spaces=["IrInstructionCount"])
    assert rows("action, reward") == [
        *zip(["-mem2reg", "-instcombine"], rewards, strict=True),
        *[("-mem2reg", None), ("-adce", 3), ("-adce", None)],
    ]
    assert rewards[0] > 0


def test_a_missing_or_closed_fleet_is_a_service_error(compat, make, tmp_path):
    settings = compat.service.ConnectionOpts(rpc_init_max_seconds=0.05)
    with pytest.raises(compat.errors.ServiceInitError):
        make(service=f"ipc://{tmp_path}/nobody", connection_settings=settings)
    with optfleet.Fleet(workers=1) as own:
        env = make(service=own)
        env.reset()
    _, _, done, info = env.step(0)
    assert done and info["error_type"] == "ServiceIsClosed"
    with pytest.raises(compat.errors.ServiceIsClosed):
        env.reset()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_can_reset_an_inherited_environment(env):
    child = os.fork()
    if not child:
        try:
            env.reset()
            os._exit(env.step(MEM2REG)[0][51].item())
        finally:
            os._exit(99)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 5


def test_a_fork_is_exact(make):
    env = make(benchmark="builtin-v0/sort")
    env.reset()
    env.step(env.action_space["-sroa"])
    twin = env.fork()
    for each in (env, twin):
        each.step(env.action_space["-loop-rotate"])
    assert (twin.ir, twin.episode_reward) == (env.ir, env.episode_reward)


def test_a_reward_that_holds_its_environment_follows_a_fork(compat, env):
    class Holding(compat.spaces.Reward):
        def update(self, actions, observations, observation_view):
            return len(self.env.actions)

    space = Holding("Holding")
    space.env = env
    env.reward.add_space(space)
    twin = env.fork()
    assert twin.step(0, reward_spaces=["Holding"])[1] == [1] and env.reward["Holding"] == 0


def test_a_refused_action_leaves_no_trace(env):
    with pytest.raises(ValueError, match="not in range"):
        env.multistep([MEM2REG, 124])
    assert (env.actions, env.observation["IrInstructionCount"]) == ([], 8)
    assert env.step(np.array(MEM2REG), observation_spaces=[], reward_spaces=[])[:2] == ([], [])


def test_new_contents_under_an_old_uri_count(compat, env):
    for returns in (1, 2):
        text = "".join(f"define void @f{n}() {{\n ret void\n}}\n" for n in range(returns))
        benchmark = compat.datasets.Benchmark.from_file_contents("a-v0/b", text.encode())
        assert env.reset(benchmark)[51] == returns


def test_an_empty_module_has_rewards(compat, env):
    env.reset(optfleet.Program.from_ir("declare void @f()"), reward_space="IrInstructionCountNorm")
    assert env.step(0)[1:3] == (0, False)


def test_text_is_linked_too_and_later_edits_do_not_show(compat, env, sample, tmp_path):
    extra = tmp_path / "extra.ll"
    extra.write_text("define void @extra() {\n ret void\n}\n")
    benchmark = env.make_benchmark([extra, sample])
    extra.unlink()
    assert env.reset(pickle.loads(pickle.dumps(benchmark)))[51] == 9
    with pytest.raises(compat.errors.BenchmarkInitError, match=r"twice|main"):
        env.make_benchmark([sample, sample])


def test_validation_finds_a_users_benchmark_and_leaves_the_episode(compat, env, sample):
    benchmark = compat.datasets.Benchmark.from_file("benchmark://mine-v0/a", sample)
    benchmark.add_validation_callback(
        lambda env: [compat.ValidationError(type="Shrunk")] * (env.actions == [MEM2REG])
    )
    env.reset(benchmark)
    untouched = env.state
    env.step(MEM2REG)
    assert env.validate(untouched).okay() and env.actions == [MEM2REG]
    result = env.validate()
    assert result.benchmark_semantics_validation_failed and result.error_details == "Shrunk"


def test_parameters_are_sent_again_at_a_reset(env):
    env.send_param("llvm.apply_baseline_optimizations", "-Oz", resend_on_reset=True)
    assert env.reset()[51] == 3


def test_csv_is_read_as_spreadsheets_save_it(compat):
    long = "-gvn " * 30000
    text = f'\ufeff"benchmark",reward,walltime,commandline\r\n\r\nb,1,2,{long}\r\n,,,\r\nb,1\r\n'
    states = iter(compat.CompilerEnvStateReader(io.StringIO(text, newline="")))
    assert next(states).commandline == long
    with pytest.raises(ValueError, match="line 5"):
        next(states)


def test_an_installed_cbench_is_used_in_place(compat, make, sample, tmp_path):
    assert make(benchmark=None).benchmark == "benchmark://builtin-v0/sort"
    folder = tmp_path / "COMPILER_GYM_SITE_DATA" / "llvm-v0" / "benchmark" / "cbench-v1"
    (folder / "contents" / "cBench-v1").mkdir(parents=True)
    (folder / ".extracted").touch()
    for name in ("qsort", "crc32"):
        shutil.copy(sample, folder / "contents" / "cBench-v1" / f"{name}.bc")
    env = make(benchmark=None)
    assert env.benchmark == "benchmark://cbench-v1/qsort" and env.reset()[51] == 8
    cbench = env.datasets["cbench-v1"]
    assert list(cbench) == ["benchmark://cbench-v1/crc32", "benchmark://cbench-v1/qsort"]
    assert cbench.random_benchmark() in list(cbench) and cbench.site_data_path == folder
    with pytest.raises(LookupError, match="Benchmark not found"):
        env.reset("cbench-v1/sha")
    cbench.uninstall()
    assert cbench.installed and env.datasets["npb-v0"].size == 122


def test_generators_make_programs(env):
    stress = env.datasets["generator://llvm-stress-v0"]
    assert env.reset(stress.benchmark_from_seed(1), reward_space=None)[51] > 0
    assert stress.random_benchmark().uri.dataset == "llvm-stress-v0"
    benchmark = env.datasets.benchmark("generator://csmith-v0/2")
    assert "Seed:      2" in benchmark.source and env.reset(benchmark)[51] > 0
    with pytest.raises(ValueError, match="seed"):
        stress.benchmark_from_seed(-1)


def test_an_archive_stays_inside_its_folder(compat, make, tmp_path, monkeypatch):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("../outside"))
    monkeypatch.setattr(compat.datasets.tar_dataset, "download", lambda *_: packed.getvalue())
    dataset = compat.datasets.TarDataset(
        [], name="a-v0", description="", license="", site_data_base=tmp_path
    )
    with pytest.raises(compat.errors.DatasetInitError, match="outside"):
        dataset.install()
    assert not dataset.installed and not list(tmp_path.rglob("outside"))
    dataset.uninstall()
    assert not dataset.site_data_path.exists()


def test_inst2vec_says_how_to_get_its_vocabulary(env, under_compat, tmp_path):
    (tmp_path / "embed.py").write_text(
        "import gym\nenv = gym.make('llvm-v0')\nenv.reset()\nenv.observation['Inst2vec']\n"
    )
    assert "datasets install inst2vec" in under_compat(str(tmp_path / "embed.py"), code=1).stderr


def test_gyms_own_wrappers_and_registry_are_stood_in_for(compat, make, fleet, sample):
    from optfleet.compat import gym

    class Doubled(gym.RewardWrapper):
        def reward(self, reward):
            return 2 * reward

    class Total(gym.ObservationWrapper):
        def observation(self, observation):
            return observation[51]

    class Only(gym.ActionWrapper):
        def action(self, action):
            return MEM2REG

    gym.register("short-v0", entry_point=make, max_episode_steps=1)
    with Only(Total(Doubled(gym.make("short-v0")))) as env:
        assert env.reset() == 8 and env.action_space.n == 124
        observation, reward, done, info = env.step(0)
        assert (observation, reward, done, info["TimeLimit.truncated"]) == (5, 1.2, True, True)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("program", ["builtin-v0/hash", "my prog.c"])
def test_a_state_with_pipelines_is_replayed(compat, fleet, program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my prog.c").write_text("int twice(int x) { int y = x; return x + y; }")
    passes = "-sroa default<Oz> function(gvn,adce) -O3"
    native = fleet.make(benchmark=program, reward_space="IrInstructionCountOz")
    native.reset()
    reward = native.multistep(passes)[1]
    row = f'{program},{reward},1,"opt {passes} input.bc -o output.bc"'
    (state,) = compat.CompilerEnvStateReader(io.StringIO(row))
    with compat.make("llvm-ic-v0", service=fleet) as env:
        result = env.validate(state)
        assert result.okay() and result.reward_validated
        env.apply(state)
        assert (env.ir_sha1, env.commandline()) == (native.state_id, state.commandline)
        assert env.validate().okay()
        assert env.validate(state.copy(update={"reward": 9})).reward_validation_failed
        unknown = state.copy(update={"commandline": "opt nonsense input.bc -o output.bc"})
        assert env.validate(unknown).actions_replay_failed
