"""What reaches the log, and that it does so whatever dies."""

import contextlib
import json
import os
import pickle
import random
import resource
import sqlite3
import subprocess
import threading
import time
import zlib

import numpy as np
import pytest

import optfleet
import optfleet_command

ID = "llvm-autophase-ic-v0"


def query(db, sql):
    with contextlib.closing(sqlite3.connect(f"file:{db}?mode=ro", uri=True)) as log:
        return log.execute(sql).fetchall()


def unpack(data):
    return np.frombuffer(data, f"<i{data[0]}", offset=1).tolist()


def command(*args):
    done = subprocess.run(
        [optfleet_command.find(), *map(str, args)], capture_output=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Parts:
    """A broker, a worker and a logger, each of which can be replaced."""

    def __init__(self, folder):
        self.db = folder / "log.db"
        self.endpoint = f"ipc://{folder}/broker"
        self.record = "lean"
        self.running = {}

    def start(self, *names):
        connect = f"--connect={self.endpoint}"
        flags = {
            "broker": [f"--bind={self.endpoint}", "--logging"],
            "worker": [connect, "--jobs=1", "--drain-timeout=1ms"],
            "logger": [connect, f"--db={self.db}", f"--record={self.record}"],
        }
        for name in names:
            words = [optfleet_command.find(), name, *flags[name]]
            self.running[name] = subprocess.Popen(words, stdout=subprocess.DEVNULL)

    def replace(self, *names):
        for name in names:
            self.running[name].kill()
            self.running[name].wait()
        self.start(*names)


@pytest.fixture
def parts(tmp_path_factory):
    made = Parts(tmp_path_factory.mktemp("p"))
    yield made
    for process in reversed(made.running.values()):
        process.terminate()
        process.wait()


def test_vectors_are_stored_once_and_equal_the_observations(tmp_path):
    db = tmp_path / "log.db"
    seen = {}
    for _ in range(2):  # the second logger must know the first one's states
        with optfleet.Fleet(1, db) as fleet:
            env = fleet.make(ID)
            observation, info = env.reset()
            seen[info["state_id"]] = observation.tolist()
            for action in ("-mem2reg", "-barrier", "-gvn"):
                observation, _, _, _, info = env.step(action)
                seen[info["state_id"]] = observation.tolist()
    assert query(db, "SELECT count(*) FROM Vectors") == [(len(seen),)]
    for state, vector in ("state", "vector"), ("next_state", "next_vector"):
        rows = query(db, f"SELECT s.{state}, data FROM Steps s JOIN Vectors v ON v.id = {vector}")
        assert len(rows) == 6 and all(seen[key.hex()] == unpack(data) for key, data in rows)
    ((settings,),) = query(db, "SELECT settings FROM Environments")
    assert json.loads(settings)["actions"] == list(env.action_names)
    assert json.loads(json.loads(settings)["description"])["env_id"] == ID


def test_tags_and_values_reach_their_rows(logged):
    fleet, _ = logged
    env = fleet.make(ID, tags={"run": "a'b", "rank": 1})
    env.reset()
    env.attach(logp=np.float32(-0.5), logits=np.array([[1, 2], [3, 4]]), big=2**62)
    env.step(103)
    env.tag(rank=None, policy=2)
    env.step(7)
    env.fork().step(7)
    env.attach(dropped=1)
    env.reset()
    env.step(7)
    envs = fleet.make_vec(ID, num_envs=2)
    envs.reset()
    envs.attach(logp=[0.1, 0.2])
    envs.step([7, 7])
    fleet.flush()
    first, later = {"run": "a'b", "rank": 1}, {"run": "a'b", "policy": 2}
    assert [(row["tags"], row["values"]) for row in optfleet.tail(fleet, follow=False)] == [
        (first, {"logp": -0.5, "logits": [1, 2, 3, 4], "big": 2**62}),
        (first, {}),
        (later, {}),
        (later, {}),
        ({}, {"logp": 0.1}),
        ({}, {"logp": 0.2}),
    ]
    for bad in ({"x": object()}, {"x": 2**63}, {"": 1}, {"x": np.zeros(1 << 18)}):
        with pytest.raises((optfleet.Error, OverflowError)):
            env.attach(**bad)
    with pytest.raises(optfleet.UsageError, match="needs 2 entries"):
        envs.attach(logp=[1.0])


def test_a_row_waits_for_the_callers_reward(logged):
    fleet, rows = logged
    env = fleet.make(ID)
    env.reset()
    core = env._episode.core
    core.run((103, 53), (), True, True, "mine")
    assert rows("reward") == [(None,)]
    core.set_reward(2.5, True)
    core.run((7,), (), True, True, "mine")
    fleet.close()
    expected = [(None, 0, "mine"), (2.5, 1, "mine"), (None, 0, "mine")]
    assert rows("reward, terminated, reward_space") == expected


def test_restored_and_unlogged_steps_replay_from_the_log_alone(fleet, tmp_path):
    env = fleet.make(ID)
    env.reset()
    env.step("-mem2reg")
    with optfleet.Fleet(1, tmp_path / "log.db") as other:
        restored = other.make(ID)
        restored.load_state_dict(env.state_dict())
        restored.fork().step("-gvn")
        restored.step("-barrier")
        restored._episode.core.run(("-instcombine",), (), False, False)
        restored.step("-reg2mem")
    report = json.loads(command("log", "verify", tmp_path / "log.db", "--json", "--workers=1"))
    assert report["replayed"] == 3
    assert query(tmp_path / "log.db", "SELECT count(*), count(vector) FROM Steps") == [(3, 2)]


def test_a_flush_covers_recorded_observations(tmp_path):
    db = tmp_path / "log.db"
    with optfleet.Fleet(1, db, record=["Ir", "InstCount", "IrInstructionCountOz"]) as fleet:
        env = fleet.make(ID)
        env.reset()
        expected = {(env.state_id, "IrInstructionCountOz"): env.observation["IrInstructionCountOz"]}
        twin = env.fork()
        for action in "-barrier", "-sroa", "-gvn", "-barrier":
            env.step(action)
            expected[env.state_id, "Ir"] = env.observation["Ir"]
            expected[env.state_id, "InstCount"] = env.observation["InstCount"].tolist()
        twin.multistep("-sroa -gvn")
        fleet.flush()
        rows = query(db, "SELECT state, name, value FROM Recorded JOIN Spaces s ON s.id = space")
    decode = {"Ir": lambda data: zlib.decompress(data).decode(), "InstCount": unpack}
    assert {(s.hex(), name): decode.get(name, int)(value) for s, name, value in rows} == expected


def test_compilergyms_tables_decode_as_its_own_do(tmp_path):
    networkx = pytest.importorskip("networkx")
    db = tmp_path / "log.db"
    states, observations = [], {}
    with optfleet.Fleet(1, db, record="compilergym") as fleet:
        env = fleet.make(ID, benchmark="builtin-v0/hash", max_episode_steps=3)
        env.reset()
        total = np.zeros(1, np.float32)
        for action in None, 103, 7, 53:
            done = False
            if action:
                env = env.fork()
                _, reward, _, done, _ = env.step(action)
                total += [reward]
            actions = " ".join(map(str, env.actions))
            states.append(
                ("benchmark://builtin-v0/hash", done, total.item(), env.state_id, actions)
            )
            names = "IrInstructionCount", "Ir", "Programl", "Autophase", "InstCount"
            observations[env.state_id] = [env.observation[name] for name in names]
        env.step("function(gvn,adce)")  # has no index, and so no row
    command("log", "merge", db, "-o", tmp_path / "lean.db")
    with contextlib.closing(sqlite3.connect(tmp_path / "lean.db")) as lean:
        lean.executescript("DROP TABLE States; DROP TABLE Observations")
    command("log", "export", tmp_path / "lean.db", "-o", tmp_path / "gym.db", "--workers=1")
    for path in db, tmp_path / "gym.db":
        assert query(path, "SELECT * FROM States ORDER BY length(actions)") == states
        rows = query(path, "SELECT * FROM Observations")
        assert len(rows) == len(observations)
        for state, count, ir, pickled, *vectors in rows:
            expected = observations[state]
            graph = pickle.loads(zlib.decompress(pickled))
            assert [count, zlib.decompress(ir).decode()] == expected[:2]
            assert (
                networkx.utils.graphs_equal(graph, expected[2]) and graph.pred == expected[2].pred
            )
            assert all(graph._pred[v][u] is graph._succ[u][v] for u, v in graph.edges())
            assert vectors == [" ".join(map(str, vector)) for vector in expected[3:]]


def test_tail_follows_across_a_new_logger_and_a_new_broker(parts):
    parts.start("broker", "worker", "logger")
    with optfleet.connect(parts.endpoint, timeout=60) as fleet:
        env = fleet.make(ID)
        env.reset()
        with contextlib.closing(optfleet.tail(parts.endpoint)) as rows:
            for cursor, victims in enumerate([(), ("logger",), ("broker",)], 1):
                parts.replace(*victims)
                reward = env.step(100 + cursor)[1]
                fleet.flush()
                row = next(rows)
                assert (row["cursor"], row["reward"]) == (cursor, reward)
    assert [row["cursor"] for row in optfleet.tail(parts.db, after=1, follow=False)] == [2, 3]
    with pytest.raises(optfleet.HostError, match="No such file"):
        next(optfleet.tail(parts.db.with_name("absent.db")))


def test_a_logger_on_a_new_file_gets_the_program_again(parts):
    parts.start("broker", "worker", "logger")
    with optfleet.connect(parts.endpoint, timeout=60) as fleet:
        env = fleet.make(ID)
        for name in "next.db", None:
            env.reset()
            env.step(103)
            fleet.flush()
            if name:
                parts.db = parts.db.with_name(name)
                parts.replace("logger")
    assert b"1 rows agree" in command("log", "verify", parts.db, "--connect", parts.endpoint)


@contextlib.contextmanager
def no_room(parts):
    pid = parts.running["logger"].pid
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, limits[1]))
    yield "check its disk"
    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)


@contextlib.contextmanager
def locked(parts):
    with contextlib.closing(sqlite3.connect(parts.db, timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield "end the transaction"


@pytest.mark.parametrize("fault", [no_room, locked])
def test_a_fault_pushes_back_and_loses_nothing(parts, fault):
    parts.record = "InstCount"
    parts.start("broker", "worker", "logger")
    with optfleet.connect(parts.endpoint, timeout=60, patience=2) as fleet:
        env = fleet.make(ID)
        env.reset()
        env.step(7)
        fleet.flush()
        with fault(parts) as cure:
            env.step(103)
            with pytest.raises(optfleet.FleetError, match=f"1 unsaved rows.*{cure}"):
                fleet.flush()
        env.step(53)
    assert query(parts.db, "SELECT action_index FROM Transitions") == [(7,), (103,), (53,)]
    assert query(parts.db, "SELECT count(*) FROM Recorded") == [(3,)]
    assert query(parts.db, "SELECT count(*) FROM Vectors") == [(3,)]


def test_kills_lose_and_repeat_nothing(parts):
    """The full run is OPTFLEET_KILLS=50."""
    parts.record = "IrInstructionCount"
    parts.start("broker", "worker", "logger")
    taken, over = [], threading.Event()

    def train(rank):
        rng = np.random.default_rng(rank)
        with optfleet.connect(parts.endpoint, timeout=60) as fleet:
            envs = fleet.make_batch(ID, 4, benchmark="builtin-v0/hash", tags={"rank": rank})
            while not over.is_set():
                envs.reset()
                for _ in range(4):
                    actions, marks = (
                        rng.choice([7, 10, 53, 103, 111], 4),
                        rng.integers(2**60, size=4),
                    )
                    envs.attach(mark=marks)
                    result = envs.step(None, actions)
                    columns = marks, actions, result.rewards, result.info["state_id"]
                    taken.extend(zip(*(column.tolist() for column in columns), strict=True))
                time.sleep(0.005)  # leaves the cores to the processes that are starting

    def saved():
        with contextlib.suppress(sqlite3.OperationalError):
            return query(parts.db, "SELECT max(id) FROM Steps")[0][0] or 0
        return 0

    trainers = [threading.Thread(target=train, args=(rank,)) for rank in range(2)]
    chance = random.Random(0)
    try:
        for trainer in trainers:
            trainer.start()
        for kill in range(int(os.environ.get("OPTFLEET_KILLS", "3"))):
            before, deadline = saved(), time.monotonic() + 60
            while saved() <= before:
                assert time.monotonic() < deadline
                time.sleep(0.01)
            time.sleep(chance.random() / 20)
            parts.replace(*[("logger",), ("broker",), ("broker", "logger")][kill % 3])
    finally:
        over.set()
        for trainer in trainers:
            trainer.join()
    rows = query(
        parts.db,
        "SELECT value, number - 1, reward, lower(hex(next_state)) FROM Steps "
        "LEFT JOIN Notes USING (episode, step) JOIN Actions a ON a.id = action",
    )
    print(f"{len(taken)} steps")
    assert taken and sorted(rows) == sorted(taken)
    assert query(parts.db, "PRAGMA integrity_check") == [("ok",)]
    assert not query(parts.db, "SELECT next_state FROM Steps EXCEPT SELECT state FROM Recorded")
    assert not query(parts.db, "SELECT state FROM Vectors GROUP BY 1 HAVING count(*) > 1")
