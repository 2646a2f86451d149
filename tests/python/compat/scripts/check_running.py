"""Building and running a benchmark."""

import os

import numpy as np
from compiler_gym.datasets import Benchmark
from compiler_gym.errors import BenchmarkInitError, ServiceError, ValidationError
from compiler_gym.service.proto import BenchmarkDynamicConfig, Command
from compiler_gym.wrappers import RuntimePointEstimateReward, ValidateBenchmarkAfterEveryStep
from support import ADCE, MEM2REG, check, raises, run_checks

SOURCE = """
int puts(const char *); void *fopen(const char *, const char *); int fputc(int, void *);
void abort(void);
int main(int argc, char **argv) {
    if (!fopen("ready", "r")) abort();
    fputc('x', fopen(argv[1], "a"));
    fopen("made", "w");
    return 0;
}
"""


def runnable(env, name, prepare="touch ready"):
    with open("run.c", "w") as file:
        file.write(SOURCE)
    benchmark = env.make_benchmark("run.c", system_includes=False)
    config = benchmark.proto.dynamic_config
    config.build_cmd.argument.extend(["$CC", "$IN"])
    config.build_cmd.outfile.append("a.out")
    config.build_cmd.timeout_seconds = 60
    config.MergeFrom(
        BenchmarkDynamicConfig(
            pre_run_cmd=[Command(argument=prepare.split(), timeout_seconds=60)],
            run_cmd=Command(
                argument=["./a.out", os.path.abspath(name)], outfile=["made"], timeout_seconds=60
            ),
        )
    )
    return benchmark


@check
def a_plain_benchmark_has_no_times(env):
    assert (env.observation["IsBuildable"], env.observation["IsRunnable"]) == (0, 0)
    assert env.observation["Runtime"] is env.observation["Buildtime"] is None
    with raises(BenchmarkInitError, "not runnable"):
        RuntimePointEstimateReward(env).reset()


@check
def a_dynamic_config_is_followed(env):
    env.reset(runnable(env, "seven"))
    env.runtime_observation_count, env.runtime_warmup_runs_count = 5, 2
    assert (env.observation["IsBuildable"], env.observation["IsRunnable"]) == (1, 1)
    runtimes = env.observation["Runtime"]
    assert (runtimes.dtype, runtimes.shape, os.path.getsize("seven")) == (np.float64, (5,), 7)
    assert env.observation["Buildtime"].shape == (1,)
    assert env.observation["TextSizeBytes"] > env.observation["ObjectTextSizeBytes"]


@check
def a_failed_run_is_a_service_error(env):
    env.reset(runnable(env, "never", prepare="true"))
    with raises(ServiceError):
        env.observation["Runtime"]


@check
def the_reward_is_the_fall_in_the_estimate(env):
    estimates = iter([9.0, 5.0, 4.0, 1.0])
    benchmark = runnable(env, "reward")
    env.reset(benchmark)
    env = RuntimePointEstimateReward(env, 2, estimator=lambda runtimes: next(estimates))
    env.reset()
    assert [env.step(action)[1] for action in (MEM2REG, ADCE)] == [4, 1]
    assert env.reward_space.name == "runtime" and env.episode_reward == 5


@check
def a_step_that_fails_validation_is_penalised(env):
    benchmark = Benchmark(env.benchmark.proto)
    benchmark.add_validation_callback(
        lambda env: [ValidationError(type="Wrong")] if MEM2REG in env.actions else []
    )
    env = ValidateBenchmarkAfterEveryStep(env, reward_penalty=-5)
    env.reset(benchmark)
    assert env.step(ADCE)[1:3] == (0, False)
    _, reward, done, info = env.step(MEM2REG)
    assert (reward, done) == (-5, True) and info["error_details"].type == "Wrong"


run_checks()
