"""The environments that reward run time. No test here asserts on a timing."""

import contextlib
import json
import math
import os
import pickle
import sqlite3
from pathlib import Path

import numpy as np
import pytest

import optfleet

# The first makes optimised() true. The second changes the module, but not its binary.
BREAKS, BINARY_ONLY_IDLE, IDLE = "-instcombine", "-inferattrs", "-lowerinvoke"
END = len(optfleet.ACTIONS)
SOURCE = """
#include <stdio.h>
#include <stdlib.h>
static int optimised(void) { int one = 1; return __builtin_constant_p(one); }
int main(int argc, char **argv) {
    FILE *count = fopen(argv[1], "a");
    fputc('0' + optimised(), count);
    fclose(count);
    %s
}
"""


@pytest.fixture
def write(tmp_path):
    """write(body) gives a manifest. Its program notes each run in write.runs()."""

    def manifest(body="", name="p", **keys):
        (tmp_path / f"{name}.c").write_text(SOURCE % body)
        keys = {"sources": [f"{name}.c"], "args": [str(tmp_path / "runs")], **keys}
        path = tmp_path / f"{name}.toml"
        path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
        return str(path)

    manifest.runs = (tmp_path / "runs").read_text
    return manifest


@pytest.fixture
def alone(tmp_path, monkeypatch):
    """A logging fleet of one worker, so that runs can be counted."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with optfleet.Fleet(workers=1, log=tmp_path / "log.db") as own:
        yield own


def select(fleet, tmp_path, sql):
    fleet.flush()
    with contextlib.closing(sqlite3.connect(f"file:{tmp_path}/log.db?mode=ro", uri=True)) as log:
        return log.execute(sql).fetchall()


def test_counts_survive_resets_forks_and_pickling(alone, write):
    env = alone.make(benchmark=write())
    env.runtime_observation_count, env.runtime_warmup_runs_count = 5, 2
    env.reset()
    runtimes = env.observation["Runtime"]
    assert (runtimes.dtype, runtimes.shape, write.runs()) == (np.float64, (5,), "0" * 7)
    for twin in env.fork(), pickle.loads(pickle.dumps(env)):
        twin.reset()
        assert len(twin.observation["CpuTime"]) == twin.runtime_observation_count == 5
    with pytest.raises(ValueError, match="runtime_observation_count"):
        env.runtime_observation_count = 0
    assert env.runtime_observation_count == 5


def test_each_step_is_timed_in_turn_with_the_state_before(alone, write, tmp_path):
    env = alone.make("llvm-runtime-v0", benchmark=write(), runtime_observation_count=4)
    observation, first = env.reset()
    assert observation in env.observation_space and len(first["runtimes"]) == 4

    _, reward, ended, _, info = env.step(BREAKS)
    assert write.runs() == "0000" + "10011001"
    assert info["speedup"] == info["previous_runtimes"].mean() / info["runtimes"].mean()
    assert reward == pytest.approx(info["speedup"] - 1) and not ended
    assert (info["total_speedup"], info["total_reward"]) == (info["speedup"], reward)
    assert info["bytecode_changed"] and info["binary_changed"] and info["duration"] > 0
    assert info["spread"] == info["runtimes"].std(ddof=1) and info["host"] == os.uname().nodename

    for action, changed in (BINARY_ONLY_IDLE, True), (IDLE, False):
        _, idle_reward, _, _, idle = env.step(action)
        assert (idle_reward, idle["speedup"], idle["binary_changed"]) == (0, 1, False)
        assert (idle["bytecode_changed"], idle["total_reward"]) == (changed, reward)
        assert idle["runtimes"].tolist() == info["runtimes"].tolist()
    assert len(write.runs()) == 12
    assert "step 3: PASS" in env.render() and "not run again" in env.render()

    assert select(alone, tmp_path, "SELECT reward FROM Transitions") == [(reward,), (0,), (0,)]
    logged = dict(select(alone, tmp_path, "SELECT name, value FROM StepValues WHERE step = 0"))
    assert logged["runtimes"] == info["runtimes"].tobytes() and logged["start_time"] > 1e9
    assert len(logged["run_start_times"]) == len(logged["previous_runtimes"]) == 32
    baseline = dict(select(alone, tmp_path, "SELECT name, value FROM Tags"))
    assert baseline["runtimes"] == first["runtimes"].tobytes()


FAILURES = {
    "OPT_FAILED": ("", "trigger-crash-module"),
    "COMPILE_FAILED": (
        f"void {'a' * 300}(); int one = 1; if (__builtin_constant_p(one)) {'a' * 300}();",
        BREAKS,
    ),
    "EXEC_FAILED": ("if (optimised()) abort();", BREAKS),
    "EVAL_FAILED": ('printf("%d", optimised());', BREAKS),
}


@pytest.mark.parametrize("outcome", FAILURES)
def test_a_failure_ends_the_episode_with_its_penalty(alone, write, tmp_path, outcome):
    body, action = FAILURES[outcome]
    env = alone.make("llvm-runtime-v0", benchmark=write(body))
    start, first = env.reset()
    observation, reward, ended, _, info = env.step(action)
    assert (reward, ended, info["outcome"], info["total_reward"]) == (-5, True, outcome, -5)
    assert 0 < len(info["message"]) <= 255 and math.isnan(info["speedup"])
    assert (observation == start).all() and info["state_id"] == first["state_id"]

    env = alone.make("llvm-runtime-delayed-v0", benchmark=write(body))
    env.reset()
    assert env.multistep([action, END])[1:3] == (-5000, True)
    rows = select(alone, tmp_path, "SELECT reward, outcome, message != '' FROM Transitions")
    assert (rows[0], rows[-1]) == ((-5, outcome, 1), (-5000, outcome, 1))

    options = {"penalties": {outcome: -7}, "on_failure": "continue"}
    env = alone.make("llvm-runtime-v0", benchmark=write(body), **options)
    env.reset()
    assert [env.step(one)[1:3] for one in (action, IDLE)] == [(-7, False), (0, False)]


def test_the_delayed_environment_runs_only_at_the_end(alone, write):
    env = alone.make("llvm-runtime-delayed-v0", benchmark=write(), runtime_observation_count=2)
    env.reset()
    assert [env.step(one)[1:3] for one in (BREAKS, IDLE)] == [(0, False), (-1, False)]
    assert (write.runs(), env.action_space.n) == ("00", END + 1)
    _, reward, ended, _, info = env.step(END)
    assert (write.runs(), ended) == ("0011", True)
    assert reward == pytest.approx(-1000 * info["runtimes"].mean())
    assert info["total_reward"] == pytest.approx(reward - 1)


def test_own_rewards_and_estimators_reach_the_log(alone, write, tmp_path):
    options = {"benchmark": write(), "runtime_observation_count": 3}
    env = alone.make("llvm-runtime-v0", estimator=np.max, **options)
    env.reset()
    _, first, _, _, info = env.step(BREAKS)
    assert first == info["previous_runtimes"].max() / info["runtimes"].max() - 1

    def reward(runtimes, previous):
        return 10 * len(runtimes) + len(previous)

    env = alone.make("llvm-runtime-delayed-v0", runtime_reward=reward, codegen_level=0, **options)
    env.reset()
    assert [env.step(IDLE)[1], env.multistep([IDLE, END])[1]] == [-1, 32]
    rows = select(alone, tmp_path, "SELECT reward FROM Transitions")
    assert [row[0] for row in rows] == [first, -1, None, 32]


def test_reset_refuses_a_program_that_fails_its_own_check(fleet, write):
    bad = write(name="bad", check=["false"])
    with pytest.raises(optfleet.ProgramError, match="check command 1 of the unoptimised build"):
        fleet.make("llvm-runtime-v0", benchmark=bad).reset()
    plain = bad.replace(".toml", ".c")
    with pytest.raises(optfleet.ProgramError, match="no manifest"):
        fleet.make("llvm-runtime-delayed-v0", benchmark=plain).reset()
    good = write()
    env = fleet.make("llvm-runtime-v0", benchmarks=[bad, plain, good])
    assert {env.reset(seed=seed)[1]["benchmark"] for seed in range(6)} == {good}
    assert env.skipped.keys() == {bad, plain}


@pytest.mark.parametrize(
    "options",
    [
        {"codegen_level": 4},
        {"estimator": "mode"},
        {"penalties": {"PASS": 1}},
        {"runtime_observation_count": 10001},
        {"reward_space": "IrInstructionCount"},
        {"run": "at_end"},
        {"observation_space": "Runtime?run=2"},
    ],
)
def test_bad_options_are_refused(fleet, options):
    with pytest.raises(ValueError):
        fleet.make("llvm-runtime-v0", **options)


def test_a_vector_has_the_same_info(fleet, write):
    programs = [write(), write("return optimised();", name="bad")]
    batch = fleet.make_batch("llvm-runtime-v0", 2, runtime_observation_count=2)
    first = batch.reset(benchmark=programs).infos()
    step = batch.step(None, [batch.action_names.index(BREAKS)] * 2)
    good, bad = step.infos()
    assert (good["outcome"], bad["outcome"]) == ("PASS", "EXEC_FAILED")
    assert step.rewards.tolist() == [pytest.approx(good["speedup"] - 1), -5]
    assert first[0].keys() == good.keys() and len(first[1]["runtimes"]) == 2


def test_a_measurement_outlives_the_workers_that_held_its_states(alone, write):
    env = alone.make(benchmark=write(), observation_space="Runtime?runs=2")
    assert env.reset()[0] in env.observation_space
    rival = env.fork()
    rival.step("-mem2reg")
    env.multistep(["-reg2mem", "-sroa", "-inline"])
    assert rival.fork().step("trigger-crash-module")[4]["outcome"] == "OPT_FAILED"
    run = env.measure(rival, runs=3)
    assert (run.outcome, len(run.runtimes), len(run.rival_runtimes)) == ("PASS", 3, 3)
    assert not env.measure(env.fork()).ran


@pytest.mark.parametrize("benchmark", ["generator://csmith-v0/1", "debian-v0/bzip2"])
def test_whole_episodes_on_other_datasets(fleet, benchmark):
    try:
        fleet.make(benchmark=benchmark).reset()
    except optfleet.Error as failure:
        pytest.skip(f"{benchmark} is not here: {failure}")
    for env_id, last in ("llvm-runtime-v0", "-instcombine"), ("llvm-runtime-delayed-v0", END):
        env = fleet.make(env_id, benchmark=benchmark, max_episode_steps=3, codegen_level=0)
        env.reset()
        *_, ended, cut, info = [env.step(action) for action in ("-sroa", IDLE, last)][-1]
        assert (info["outcome"], len(info["runtimes"]), cut) == ("PASS", 1, True)
        assert ended == (last == END)


def footprint(pids, folder):
    """Descriptors, processes, files, and KiB of memory."""
    for pid in pids:
        for task in Path(f"/proc/{pid}/task").iterdir():
            pids += map(int, (task / "children").read_text().split())
    descriptors = sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
    files = list(folder.glob("optfleet-run-*/**/*"))
    return descriptors, len(pids), len(files), pages * os.sysconf("SC_PAGE_SIZE") // 1024


def test_nothing_grows_with_use(alone, write, tmp_path):
    body = 'char name[] = "XXXXXX"; mkstemp(name); puts("out");'
    env = alone.make(benchmark=write(body))
    env.reset()
    sizes = []
    for count in 300, 1500:
        for _ in range(count):
            env.observation["Runtime"]
        status = alone.status()
        pids = [status["workers"][0]["pid"], status["broker"]["pid"]]
        sizes.append(footprint(pids, tmp_path))
    assert sizes[0][:3] == sizes[1][:3] and sizes[0][2] > 0
    assert sizes[1][3] - sizes[0][3] < 2048


def test_compat_validates_a_programs_output(fleet):
    from optfleet import compat

    with compat.make("llvm-v0", service=fleet.endpoint, benchmark="builtin-v0/ledger") as env:
        env.reset()
        assert env.validate().benchmark_semantics_validated and env.validate().okay()
        env.step(env.action_space[IDLE])
        assert [error.type for error in env.validate().errors] == ["Runtime error (SIGABRT)"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"runtime_observation_count": 0}, "from 1 to 10000"),
        ({"codegen_level": -1}, "from 0 to 3"),
        ({"penalties": {"EVAL_FAILED": "a"}}, "the reward for EVAL_FAILED must be a number"),
        ({"estimator": lambda times: 0}, "estimator must give a time above 0"),
        ({"estimator": lambda times: "x"}, "estimator gives must be a number"),
        ({"runtime_reward": lambda times, before: None}, "runtime_reward gives must be a number"),
    ],
)
def test_a_bad_option_is_named_with_what_it_takes(fleet, write, options, reason):
    with pytest.raises(optfleet.UsageError, match=reason):
        env = fleet.make("llvm-runtime-delayed-v0", benchmark=write(), **options)
        env.reset()
        env.step(END)


def test_measure_names_a_bad_argument(fleet, write):
    env = fleet.make(benchmark=write())
    env.reset()
    with pytest.raises(optfleet.UsageError, match="rival is an unwrapped environment"):
        env.measure(3)
    with pytest.raises(optfleet.UsageError, match="runs must be an integer from 1 to 10000"):
        env.measure(runs=0)
