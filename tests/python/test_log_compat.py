"""What compat's environments and wrappers leave in a log."""

import contextlib
import pathlib
import pickle
import shutil
import sqlite3
import zlib

import numpy as np
import pytest

import optfleet
from optfleet.compat import wrappers
from optfleet.compat.envs import LlvmEnv
from optfleet.compat.spaces import Reward
from optfleet.compat.wrappers import SynchronousSqliteLogger

MEM2REG, GVN, SIMPLIFYCFG = 103, 40, 10
SOURCE = "int f(int x) { int y = x; if (y) y += 0; return y * 2; }"


@pytest.fixture
def make(fleet):
    def make(service=fleet, observation_space="Autophase"):
        return LlvmEnv(
            service,
            benchmark=optfleet.Program.from_source(SOURCE, name="f"),
            observation_space=observation_space,
            reward_space="IrInstructionCountOz",
        )

    return make


def table(path, name):
    with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as log:
        return log.execute(f"SELECT * FROM {name}").fetchall()


def histories(path):
    return sorted(row[4] for row in table(path, "States"))


class Blocks(Reward):
    def __init__(self):
        super().__init__(name="blocks", observation_spaces=["InstCount"])

    def reset(self, benchmark, observation_view):
        pass

    def update(self, actions, observations, observation_view):
        return -int(observations[0][1]) - actions[-1] / 7


class Halved(wrappers.RewardWrapper):
    def convert_reward(self, reward):
        return reward / 2


@pytest.mark.parametrize(
    ("space", "wrap", "name"),
    [
        ("Autophase", lambda env: wrappers.TimeLimit(env, 3), "blocks"),
        ("InstCountNorm", lambda env: Halved(wrappers.TimeLimit(Halved(env), 3)), "Halved"),
        ("Ir", lambda env: wrappers.TimeLimit(Halved(wrappers.ForkOnStep(env)), 3), "Halved"),
    ],
)
def test_a_log_has_the_observations_and_own_rewards_that_were_given(
    make, logged, tmp_path, space, wrap, name
):
    own, _ = logged
    env = make(own, space)
    env.reward.add_space(Blocks())
    env.reward_space = "blocks"
    env = wrap(env)
    first = env.reset()
    observations, rewards, done, _ = zip(*map(env.step, (MEM2REG, SIMPLIFYCFG, GVN)), strict=True)
    own.flush()
    (episode,) = optfleet.Log(tmp_path / "log.db", fleet=own, replay=space == "Ir").episodes()
    np.testing.assert_array_equal(episode.observations[0], first)
    np.testing.assert_array_equal(episode.next_observations, np.array(observations))
    assert episode.rewards.tolist() == list(rewards) and len(set(rewards)) == 3
    assert episode.truncated.tolist() == list(done) == [False, False, True]
    assert episode.info.reward_space == name


def test_the_wrappers_file_decodes_as_compilergyms_does(make, tmp_path):
    networkx = pytest.importorskip("networkx")
    path = tmp_path / "new" / "example.db"
    env = SynchronousSqliteLogger(
        make(), path, commit_frequency_in_seconds=5, max_step_buffer_length=2
    )
    spaces = ("IrInstructionCount", "Ir", "Programl", "Autophase", "InstCount")
    env.reset()
    states, seen, total = [], {}, np.float32(0)
    for action in (None, MEM2REG, MEM2REG, SIMPLIFYCFG):
        if action is not None:
            total += np.float32(env.step(action)[1])
        state_id = env.observation["IrSha1"]
        states.append((str(env.benchmark.uri), 0, total, state_id, " ".join(map(str, env.actions))))
        seen[state_id] = [env.observation[name] for name in spaces]
    env.flush()
    for row, state in zip(
        sorted(table(path, "States"), key=lambda row: row[4]), states, strict=True
    ):
        assert row == (*state[:2], pytest.approx(state[2], rel=1e-6), *state[3:])
    assert env.cursor.execute("SELECT count(*) FROM Observations").fetchall() == [(3,)]
    for state_id, count, ir, graph, autophase, instcount in table(path, "Observations"):
        expected = seen[state_id]
        assert (count, zlib.decompress(ir).decode()) == tuple(expected[:2])
        assert networkx.utils.graphs_equal(pickle.loads(zlib.decompress(graph)), expected[2])
        for text, vector in ((autophase, expected[3]), (instcount, expected[4])):
            assert [int(word) for word in text.split()] == vector.tolist()
    env.close()
    assert [file.name for file in path.parent.iterdir()] == [path.name]


def test_wrappers_and_forks_share_a_file_until_the_last_is_closed(make, fleet, tmp_path):
    path = tmp_path / "example.db"
    env = SynchronousSqliteLogger(make(), path)
    env.reset()
    env.flush()
    assert histories(path) == [""]
    env.step(MEM2REG)
    twin, private = env.fork(), env.fleet
    env.step(GVN)
    env.close()
    assert env.fleet is fleet
    twin.step(SIMPLIFYCFG)
    begun = make()
    begun.reset()
    begun.step(GVN)
    with SynchronousSqliteLogger(begun, str(path)) as late:
        late.step(GVN)
        twin.close()
        assert not private.closed
    assert private.closed
    assert {"", "103", "103 10", "103 40", "40 40"} <= set(histories(path))
    env.reset()
    env.step(SIMPLIFYCFG)
    env.close()
    assert {"10", "103 10"} < set(histories(path))
    assert len(optfleet.Log(path, replay=False).arrays()) == 5


def test_the_wrapper_appends_to_a_file_that_compilergym_wrote(make, tmp_path):
    golden = pathlib.Path(__file__).parents[1] / "golden" / "logger.sqlite"
    path = shutil.copyfile(golden, tmp_path / "example.db")
    before = [set(table(path, name)) for name in ("States", "Observations")]
    with SynchronousSqliteLogger(make(), path) as env:
        env.reset()
        env.step(MEM2REG)
    for name, rows in zip(("States", "Observations"), before, strict=True):
        after = set(table(path, name))
        assert rows < after and len(after - rows) == 2
    assert len(optfleet.Log(path)) == 1


def test_the_wrapper_refuses_another_environment_or_a_foreign_file(make, fleet, tmp_path):
    path = tmp_path / "notes.txt"
    with pytest.raises(TypeError, match="Requires LlvmEnv"):
        SynchronousSqliteLogger(1, path)
    path.write_text("mine")
    env = make()
    with pytest.raises(optfleet.Error, match="not an optfleet log"):
        SynchronousSqliteLogger(env, path)
    assert path.read_text() == "mine" and env.fleet is fleet
