import io
import json
from pathlib import Path

import compiler_gym
from compiler_gym import (
    CompilerEnvState,
    CompilerEnvStateReader,
    CompilerEnvStateWriter,
    ValidationError,
    ValidationResult,
    validate_states,
)
from compiler_gym.random_search import RandomSearchProgressLogEntry, random_search
from support import ADCE, FILE_URI, MEM2REG, URI, check, make, raises, run_checks, warns

MEM2REG_LINE = "opt -mem2reg input.bc -o output.bc"
# The real one takes a while to start its threads' services.
SECONDS = 0.6 if compiler_gym.__name__ == "optfleet.compat" else 10


def state(**fields):
    return CompilerEnvState(
        **{"benchmark": FILE_URI, "commandline": MEM2REG_LINE, "walltime": 1, **fields}
    )


@check
def a_state_is_a_record(env):
    env.step(MEM2REG)
    assert env.state == state(benchmark=URI, reward=0.600001) == state(benchmark=URI)
    assert env.state != state(benchmark=URI, reward=0.61) and env.state != state(reward=0.6)
    small = CompilerEnvState(benchmark="b", commandline="c", walltime="2")
    assert small.json() == '{"benchmark": "b", "commandline": "c", "walltime": 2.0, "reward": null}'
    assert str(small) == "benchmark='b' commandline='c' walltime=2.0 reward=None"
    assert repr(small).startswith("CompilerEnvState(benchmark='b', commandline='c', ")
    assert not small.has_reward and small.copy(update={"reward": 1}).has_reward
    assert CompilerEnvState.parse_raw(small.json()).dict() == small.dict()
    with raises(ValueError, "Walltime cannot be negative"):
        state(walltime=-1)
    with raises(ValueError, "walltime"):
        CompilerEnvState(benchmark="b", commandline="c")


@check
def states_go_through_csv(_):
    states = [state(benchmark='a,"b"', reward=1 / 3), state(benchmark="c")]
    with CompilerEnvStateWriter(open("states.csv", "w")) as writer:
        for each in states:
            writer.write_state(each)
    assert writer.f.closed
    assert Path("states.csv").read_bytes().decode() == (
        "benchmark,reward,walltime,commandline\n"
        f'"a,""b""",0.3333333333333333,1.0,{MEM2REG_LINE}\n'
        f"c,,1.0,{MEM2REG_LINE}\n"
    )
    assert list(CompilerEnvStateReader.read_paths(["states.csv"] * 2)) == states * 2

    def read(text):
        return [each.dict() for each in CompilerEnvStateReader(io.StringIO(text))]

    row = {"benchmark": "b", "commandline": "c", "walltime": 0, "reward": 2}
    assert read("b,2,,c\n") == read("Commandline,WALLTIME,reward,benchmark\nc,,2,b\n") == [row]
    assert read("") == []
    with raises(ValueError, "Expected 4 columns in the first row of CSV: ['a', 'b']"):
        read("a,b\n")


@check
def a_state_is_applied_on_top(env):
    env.step(ADCE)
    with warns(UserWarning):
        env.apply(state())
    assert (env.actions, env.episode_reward) == ([ADCE, MEM2REG], 0.6)
    env.close()
    env.apply(state())
    assert (env.benchmark, env.actions) == (FILE_URI, [MEM2REG])


@check
def validation_replays_the_reward(env):
    env.reset(FILE_URI)
    env.step(MEM2REG)
    good = env.validate()
    assert good.okay() and good.reward_validated and not good.benchmark_semantics_validated
    assert str(good) == f"✅  {FILE_URI}  0.6000" and env.actions == [MEM2REG]
    assert not env.validate(state()).reward_validated

    wrong = env.validate(state(reward=5))
    assert (wrong.okay(), wrong.reward_validation_failed) == (False, True)
    assert str(wrong) == f"❌  {FILE_URI}  Expected reward 5.0 but received reward 0.6"
    assert wrong.errors[0].data == {"expected_reward": 5, "actual_reward": 0.6}

    broken = json.loads(env.validate(state(commandline="opt -x input.bc -o output.bc")).json())
    assert list(broken)[:4] == ["state", "walltime", "reward_validated", "actions_replay_failed"]
    assert broken["actions_replay_failed"] and broken["errors"] == [
        {
            "type": "Action replay failed",
            "data": {"exception": "'-x' is not in list", "exception_type": "ValueError"},
        }
    ]
    states = [state(reward=0.6), state(reward=5), state()]
    results = validate_states(make, states, nproc=2, inorder=True)
    assert [result.okay() for result in results] == [True, False, True]


@check
def results_are_joined(_):
    def result(*kinds, **fields):
        errors = [ValidationError(type=kind) for kind in kinds]
        return ValidationResult(state=state(**fields), walltime=1, errors=errors)

    joined = ValidationResult.join([result("A", "B"), result("B")])
    assert (joined.walltime, joined.error_details) == (2, "[1/2] 2\u00d7 B, [2/2] A")
    with raises(ValueError, "All states must be the same"):
        ValidationResult.join([result(), result(benchmark="other")])
    with raises(ValueError, "No states to join"):
        ValidationResult.join([])


@check
def random_search_leaves_its_files(_):
    assert compiler_gym.random_search is random_search
    out = Path("search")
    out.mkdir()
    best = random_search(make, outdir=out, total_runtime=SECONDS, nproc=2)
    assert json.loads((out / "random_search.json").read_text()) == {
        "benchmark": URI,
        "env": "llvm-autophase-ic-v0",
        "patience": 0,
        "reward": "IrInstructionCountOz",
    }
    header, *rows = (out / "random_search_progress.csv").read_text().splitlines()
    assert header == "runtime_seconds,total_episode_count,total_step_count,num_passes,reward"
    assert RandomSearchProgressLogEntry.from_csv(rows[-1]).reward <= best.episode_reward + 1e-9
    flags = (out / "random_search_best_actions.txt").read_text().split()
    assert flags == [best.action_space.flags[action] for action in best.actions]
    line = (out / "random_search_best_actions_commandline.txt").read_text()
    assert line.strip() == best.commandline() and best.episode_reward > 0
    steps = (out / "random_search_best_actions_progress.csv").read_text().splitlines()
    assert [step.split(",")[5] for step in steps] == flags
    assert (out / "optimized.bc").read_bytes() != (out / "unoptimized.bc").read_bytes()
    with raises(ValueError, "A reward space must be specified for random search"):
        random_search(lambda: make("llvm-v0"), outdir=out)


run_checks()
