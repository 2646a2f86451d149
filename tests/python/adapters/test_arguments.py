"""Every adapter is made in the same ways, and refuses the same mistakes."""

import contextlib
import sqlite3

import gymnasium
import pytest

import optfleet
from optfleet.sb3 import VecEnv
from optfleet.torchrl import FleetEnv

ID = "llvm-autophase-ic-v0"

pytestmark = pytest.mark.parametrize("adapter", [VecEnv, FleetEnv])


def test_each_way_to_make_one_gives_the_same_environments(adapter, fleet):
    for made in (
        adapter(ID, num_envs=3, fleet=fleet, max_episode_steps=7),
        adapter(ID, 3, fleet=fleet, max_episode_steps=7),
        adapter(fleet, ID, 3, max_episode_steps=7),
        adapter(fleet, num_envs=3, max_episode_steps=7),
        adapter(env_id=f"optfleet/{ID}", num_envs=3, fleet=fleet, max_episode_steps=7),
        adapter(fleet.make_vec(ID, 3, max_episode_steps=7)),
        adapter(fleet.make_batch(ID, 3, max_episode_steps=7)),
        adapter(gymnasium.make_vec(f"optfleet/{ID}", 3, fleet=fleet, max_episode_steps=7)),
    ):
        assert (made.batch.fleet, made.batch.num_envs) == (fleet, 3)
        assert made.batch.options == fleet.make_batch(ID, max_episode_steps=7).options


def test_without_a_fleet_it_takes_the_default_one(adapter):
    with optfleet.default_fleet() as default:
        assert adapter(ID, 2).batch.fleet is default


def test_mistakes_are_named(adapter, fleet):
    envs = fleet.make_vec(ID, 2)
    wrapped = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
    for error, words, make in (
        (optfleet.UsageError, "exist already", lambda: adapter(envs, max_episode_steps=3)),
        (optfleet.UsageError, "unwrapped", lambda: adapter(wrapped)),
        (optfleet.UsageError, "make_vec", lambda: adapter(fleet.make(ID))),
        (optfleet.UsageError, "connect", lambda: adapter(ID, fleet=fleet.endpoint)),
        (optfleet.UsageError, "unknown environment", lambda: adapter("llvm-v9")),
        (optfleet.UsageError, "num_envs", lambda: adapter(fleet, ID, 0)),
        (optfleet.UsageError, "dtype", lambda: adapter(fleet, observation_dtype="int8")),
        (TypeError, "given twice", lambda: adapter(fleet, ID, fleet=fleet)),
        (TypeError, "by name", lambda: adapter(fleet, ID, 2, 45)),
        (TypeError, "unexpected keyword argument 'n_envs'", lambda: adapter(ID, n_envs=2)),
    ):
        with pytest.raises(error, match=words):
            make()


def test_closing_it_saves_the_steps_and_leaves_the_fleet_open(adapter, logged, tmp_path):
    fleet, _ = logged
    made = adapter(fleet, ID, 2)
    made.batch.reset()
    made.batch.step(None, [103, 103])
    made.close()
    assert not fleet.closed
    with contextlib.closing(sqlite3.connect(f"file:{tmp_path}/log.db?mode=ro", uri=True)) as log:
        assert log.execute("SELECT count(*) FROM Transitions").fetchone() == (2,)
