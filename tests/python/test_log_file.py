"""A Log only reads, refuses what is not a log, and keeps out of a live logger's way."""

import concurrent.futures
import contextlib
import multiprocessing
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pytest

import optfleet
from optfleet.log import _file

TASK = {"actions": ["-mem2reg", "-simplifycfg", "-dce"], "action_histogram": True}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """An episode of three steps, its fork of one, and another episode of two."""
    path = tmp_path_factory.mktemp("log") / "run.db"
    with optfleet.Fleet(workers=1, log=path) as fleet:
        env = fleet.make("llvm-autophase-ic-v0", **TASK)
        env.reset()
        for action in range(3):
            env.step(action)
        env.fork().step(0)
        env.reset()
        env.step(1)
        env.step(0)
    return path


@pytest.fixture
def path(original, tmp_path):
    return shutil.copy(original, tmp_path / "a b?c#d%41'.db")


def edit(path, script):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


def test_reading_leaves_the_file_as_it_was(path):
    before = path.read_bytes()
    assert optfleet.Log(path, replay=False).arrays().steps.tolist() == [0, 1, 2, 3, 0, 1]
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_bytes(b""), "not an optfleet log"),
        (lambda path: path.write_text("episode,step\n" * 99), "not an optfleet log"),
        (lambda path: edit(path, "PRAGMA application_id = 0"), "not an optfleet log"),
        (lambda path: path.unlink() or path.mkdir(), "not an optfleet log"),
        (lambda path: edit(path, "PRAGMA user_version = 999"), "version 999.*upgrade"),
    ],
)
def test_a_foreign_or_newer_file_is_refused_and_left_alone(path, spoil, words):
    spoil(path)
    before = contents(path.parent)
    with pytest.raises(optfleet.UsageError, match=words):
        optfleet.Log(path)
    assert contents(path.parent) == before


def test_a_newer_version_that_is_only_in_the_wal_is_refused(path):
    with contextlib.closing(sqlite3.connect(path)) as newer:
        newer.execute("PRAGMA user_version = 999")
        with pytest.raises(optfleet.UsageError, match="version 999"):
            optfleet.Log(path)


def test_a_missing_file_is_not_created(tmp_path):
    with pytest.raises(FileNotFoundError, match="no log"):
        optfleet.Log(tmp_path / "run.db")
    assert contents(tmp_path) == {}


def test_a_file_that_was_cut_short_gives_one_line(path):
    path.write_bytes(path.read_bytes()[:8192])
    with pytest.raises(optfleet.HostError, match=r"^cannot read the log .*verify.*$"):
        optfleet.Log(path)


def test_a_log_in_a_folder_that_cannot_be_written_is_read_without_a_wal(path, monkeypatch):
    monkeypatch.setattr(_file.os, "access", lambda *_: False)  # no mode stops root
    assert len(optfleet.Log(path).arrays()) == 6
    assert list(contents(path.parent)) == [path.name]


def test_a_file_that_was_replaced_is_noticed(path):
    log = optfleet.Log(path)
    edit(path, "UPDATE Clients SET name = 'another'")
    with pytest.raises(optfleet.UsageError, match="no longer the log"):
        log.arrays()


@pytest.mark.parametrize(
    "loss",
    [
        "DELETE FROM Steps WHERE id = 1",
        "DELETE FROM Steps WHERE id = 2",
        "DELETE FROM Steps WHERE id = 3",
        "DELETE FROM Steps WHERE id <= 3; DELETE FROM Episodes WHERE id = 1",
    ],
)
def test_an_episode_whose_past_is_in_another_file_gets_no_wrong_histogram(path, loss):
    edit(path, loss)
    log = optfleet.Log(path)
    assert [info.intact for info in log.infos][-2:] == [False, True]
    with pytest.raises(optfleet.ObservationError, match="lacks some of the steps"):
        log.arrays()
    assert log.select(where=lambda info: info.intact).arrays().cursors[-2:].tolist() == [5, 6]


def test_a_replay_that_reaches_another_state_is_refused(path, fleet):
    edit(path, "UPDATE Actions SET pipeline = 'function(instsimplify)' WHERE name = '-mem2reg'")
    with pytest.raises(optfleet.ObservationError, match=r"gave state \w+, not \w+: .*LLVM version"):
        optfleet.Log(path, fleet=fleet).arrays(observe="InstCount")


def test_a_log_pickles_into_another_process(path):
    log = optfleet.Log(path, where=lambda info: info.first_step)
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        rows = pool.submit(log.arrays, inherited=True).result()
    assert rows.cursors.tolist() == [1, 2, 3, 4]
    assert (rows.observations == log.arrays(inherited=True).observations).all()


def test_a_live_log_is_a_snapshot_that_holds_up_no_checkpoint(logged, tmp_path, monkeypatch):
    fleet, _ = logged
    path = tmp_path / "log.db"
    env = fleet.make("llvm-autophase-ic-v0", **TASK)
    for _ in range(10):
        env.reset()
        for action in range(3):
            env.attach(logp=-1.0)
            env.step(action)
    fleet.flush()
    query, sizes = _file.File.query, []

    def query_then_commit(self, sql, *parameters):
        rows = query(self, sql, *parameters)
        sizes.append(len(rows))
        if not sql.startswith("PRAGMA"):
            env.step(2)
            fleet.flush()
            with contextlib.closing(sqlite3.connect(path, timeout=10)) as other:
                assert other.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
        return rows

    with monkeypatch.context() as patch:
        patch.setattr(_file, "PAGE_ROWS", 8)
        patch.setattr(_file.File, "query", query_then_commit)
        log = optfleet.Log(path, replay=False)
        batches = list(log.batches(7, values="logp"))
    assert [cursor for batch in batches for cursor in batch.cursors] == list(range(1, 31))
    assert max(sizes) == 8 and len(optfleet.Log(path)) > 30
    assert len(optfleet.Log(path, cursor=log.cursor)) == len(log) == 30
    with pytest.raises(optfleet.UsageError, match="ends at cursor"):
        optfleet.Log(path, cursor=10**6)


def test_recorded_observations_need_no_replay(tmp_path, same):
    names = ["Ir", "Bitcode", "InstCountNorm", "ObjectTextSizeBytes", "ProgramlJson"]
    record = "Ir,Bitcode,InstCount,ObjectTextSizeBytes,Programl"
    with optfleet.Fleet(workers=1, log=tmp_path / "run.db", record=record) as fleet:
        env = fleet.make(benchmark=optfleet.Program.from_source("int f(int x) { return x; }"))
        env.reset()
        before = {name: env.observation[name] for name in names}
        env.step("-mem2reg")
        after = {name: env.observation[name] for name in names}
    rows = optfleet.Log(tmp_path / "run.db", replay=False).arrays(observe=names)
    for found, expected in ((rows.observed, before), (rows.next_observed, after)):
        expected["ObjectTextSizeBytes"] = np.array([expected["ObjectTextSizeBytes"]])
        same({name: column[0] for name, column in found.items()}, expected)


def test_a_recorded_baseline_is_that_of_the_episodes_own_program(tmp_path):
    name = "IrInstructionCountO0"
    with optfleet.Fleet(workers=1, log=tmp_path / "run.db", record=name) as fleet:
        env = fleet.make()
        sizes = []
        for action in ("-mem2reg", "-simplifycfg"):
            # The second program starts where the first episode ended.
            program = optfleet.Program.from_ir(env.observation["Bitcode"]) if sizes else None
            env.reset(options={"benchmark": program})
            env.step(action)
            sizes.append([env.observation[name]])
    rows = optfleet.Log(tmp_path / "run.db", replay=False).arrays(observe=name)
    assert rows.next_state_ids[0] == rows.state_ids[1] and sizes[0] != sizes[1]
    assert rows.observed[name].tolist() == rows.next_observed[name].tolist() == sizes


def run(*words):
    command = [sys.executable, "-c", "from optfleet_command import main; main()"]
    subprocess.run([*command, *map(str, words)], check=True, capture_output=True)


def test_a_search_merged_with_another_log_gives_whole_candidates(original, tmp_path, fleet):
    found, merged = tmp_path / "search.db", tmp_path / "merged.db"
    run("search", "builtin-v0/hash", "--evaluations=40", "--workers=1", "--log", found)
    run("log", "merge", found, original, "-o", merged)
    log = optfleet.Log(merged, programs="builtin-v0/hash", fleet=fleet)
    assert len(log) == len(optfleet.Log(found))
    forks = log.select(where=lambda info: info.parent_episode_id and info.first_step)
    episodes = list(forks.episodes(inherited=True, observe="InstCount"))
    assert episodes
    for episode in episodes:
        assert episode.steps.tolist() == list(range(len(episode)))
        assert episode.state_ids[1:].tolist() == episode.next_state_ids[:-1].tolist()
        assert episode.next_observed["InstCount"][:, 0].tolist() == episode.instructions.tolist()
    rest = optfleet.Log(merged, programs="builtin-v0/sort", replay=False).arrays()
    assert (rest.observations == optfleet.Log(original).arrays().observations).all()
