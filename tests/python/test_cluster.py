"""Python against shared fleets: keys, endpoint files and shards."""

import contextlib
import pickle
import subprocess

import numpy as np
import pytest

import optfleet
import optfleet_command

ID = "llvm-autophase-ic-v0"


def keygen(folder, *flags):
    subprocess.run([optfleet_command.find(), "keygen", folder, *flags], check=True)


@pytest.fixture
def up(monkeypatch):
    """up(*flags) starts a fleet of one worker, and returns its endpoint."""
    monkeypatch.delenv("OPTFLEET_KEYS", raising=False)
    command = [optfleet_command.find(), "up", "--workers=1", "--bind=tcp://127.0.0.1:0"]
    with contextlib.ExitStack() as stack:

        def start(*flags):
            process = subprocess.Popen([*command, *flags], stdout=subprocess.PIPE, text=True)
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process.stdout.readline().strip()

        yield start


def actions_of(source, **options):
    return [row["action"] for row in optfleet.tail(source, follow=False, **options)]


def test_keys_reach_a_connection_its_copies_and_its_tail(up, tmp_path, monkeypatch):
    keygen(tmp_path)
    peer = tmp_path / "peer.key"
    endpoint = up("--keys", tmp_path / "broker.key", "--log", tmp_path / "run.db")
    with optfleet.connect(endpoint, keys=peer) as fleet:
        env = fleet.make(ID)
        env.reset()
        env.step("-sroa")
        fleet.flush()
        assert actions_of(fleet) == actions_of(endpoint, keys=peer) == ["-sroa"]
        sent = pickle.dumps(fleet)
    with pickle.loads(sent) as copy:
        assert copy is not fleet
        assert len(copy.status()["workers"]) == 1
    monkeypatch.setenv("OPTFLEET_KEYS", str(peer))
    optfleet.connect(endpoint).close()


def test_a_wrong_key_raises_and_says_which_kind(up, tmp_path):
    keygen(tmp_path / "other")
    keygen(tmp_path, "--peer", "gone")
    keygen(tmp_path, "--revoke", "gone")
    endpoint = up("--keys", tmp_path / "broker.key")
    for keys, cause in [
        (None, "needs keys"),
        (tmp_path / "gone.key", "allow-list"),
        (tmp_path / "other" / "peer.key", "another broker"),
    ]:
        with pytest.raises(optfleet.FleetError, match=cause):
            optfleet.connect(endpoint, keys=keys, timeout=60)
        with pytest.raises(optfleet.FleetError, match=cause):
            actions_of(endpoint, keys=keys)


def test_an_endpoint_file_serves_connect_and_tail(up, tmp_path):
    file = tmp_path / "fleet.json"
    up("--endpoint-file", file, "--log", tmp_path / "run.db")
    with optfleet.connect(file) as fleet:
        fleet.evaluate("builtin-v0/sort", ["-sroa"])
        fleet.flush()
        assert actions_of(fleet) == actions_of(file) == ["-sroa"]


def test_a_vector_environment_spans_two_shards(up, fleet, same, tmp_path):
    programs = [tmp_path / f"{number}.ll" for number in range(16)]
    for number, path in enumerate(programs):
        path.write_text(f"define i32 @f() {{\n %x = add i32 {number}, 1\n ret i32 %x\n}}\n")
    dbs = [tmp_path / "a.db", tmp_path / "b.db"]
    options = {"num_envs": 32, "benchmarks": programs, "max_episode_steps": 3}
    with optfleet.connect(",".join(up("--log", db) for db in dbs)) as shards:
        pair = [own.make_vec(ID, actions=["-gvn", "-sroa"], **options) for own in (shards, fleet)]
        same(*(envs.reset(seed=0) for envs in pair))
        for actions in np.random.default_rng(0).integers(2, size=(7, 32)):
            same(*(envs.step(actions) for envs in pair))
    first, second = map(optfleet.Log, dbs)
    assert len(first) + len(second) == 32 * 6  # the fourth call only resets
    assert first.programs
    assert second.programs
    assert not set(first.programs) & set(second.programs)
