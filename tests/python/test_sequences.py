"""multistep and evaluate skip the ids inside a sequence, and nothing else changes."""

import os
import random
import signal

import pytest

import optfleet

PROGRAM = "builtin-v0/hash"


def sequence(seed, length=40):
    return random.Random(seed).choices(range(124), k=length)


def stepped(fleet, actions):
    env = fleet.make("llvm-autophase-ic-v0", benchmark=PROGRAM)
    env.reset()
    return env, sum(env.step(action)[1] for action in actions)


def misses(fleet):
    return fleet.status()["cache"]["misses"]


@pytest.fixture
def own():
    with optfleet.Fleet(workers=1) as made:
        yield made


@pytest.mark.parametrize("seed", range(3))
def test_a_sequence_ends_where_its_steps_do_and_outlives_its_worker(fleet, own, seed):
    env = own.make("llvm-autophase-ic-v0", benchmark=PROGRAM)
    env.reset()
    reward = env.multistep(sequence(seed))[1]
    assert "" in [move[2] for move in env._episode.core.history()]
    expected, total = stepped(fleet, sequence(seed))
    assert (env.state_id, env.actions) == (expected.state_id, expected.actions)
    assert reward == pytest.approx(total)
    os.kill(own.status()["workers"][0]["pid"], signal.SIGKILL)
    assert env.step("-reg2mem")[4]["state_id"] == expected.step("-reg2mem")[4]["state_id"]


def test_a_repeated_sequence_is_cached_and_a_shared_prefix_soon_is(own):
    prefix = sequence(7)
    own.evaluate([PROGRAM], [[*prefix, "-gvn"]])
    before = misses(own)
    own.evaluate([PROGRAM], [[*prefix, "-gvn"]])
    assert misses(own) == before
    own.evaluate([PROGRAM], [[*prefix, "-dse"]])
    before = misses(own)
    own.evaluate([PROGRAM], [[*prefix, "-licm"]])
    assert misses(own) == before + 1


@pytest.mark.parametrize("fault", ["trigger-crash-module", "trigger-verifier-error"])
def test_a_failure_is_laid_at_its_own_action(fleet, own, fault):
    actions = [*sequence(3, 9), fault, *sequence(4, 9)]
    (row,) = own.evaluate([PROGRAM], [actions])
    assert (row["outcome"], row["failed_at"]) == ("OPT_FAILED", 9)
    assert row["state_id"] == stepped(fleet, actions[:9])[0].state_id


def test_a_log_gets_every_state(logged):
    own, rows = logged
    own.evaluate([PROGRAM], [sequence(5)])
    states = [state for (state,) in rows("next_state_id")]
    assert len(states) == 40 and "0" * 40 not in states
