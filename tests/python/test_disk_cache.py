"""Fleet(cache_dir=): warm starts, kills, sharing, eviction and damage."""

import os
import random
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import descendants, until

import optfleet

OBSERVE = ["Autophase", "Ir", "IrInstructionCountOz", "ObjectTextSizeBytes"]
SOURCE = "int f(int *a, int n) { int s = 0; for (int i = 0; i < n; i++) s += a[i] * 2; return s; }"
PASSES = ["-mem2reg", "-instcombine", "-simplifycfg", "-loop-rotate", "-licm", "-gvn", "-reg2mem"]


@pytest.fixture(scope="module")
def pairs():
    program, rng = optfleet.Program.from_source(SOURCE), random.Random(0)
    return [(program, rng.choices(PASSES, k=6)) for _ in range(40)]


@pytest.fixture(scope="module")
def expected(fleet, pairs):
    rows = fleet.evaluate(pairs, observe=OBSERVE)
    assert {row["outcome"] for row in rows} == {"PASS"}
    return rows


@pytest.fixture(scope="module")
def filled(tmp_path_factory, pairs, expected):
    folder = tmp_path_factory.mktemp("filled") / "cache"
    with optfleet.Fleet(1, cache_dir=folder) as cold:
        assert cold.evaluate(pairs, observe=OBSERVE) == expected
    return folder


@pytest.fixture
def folder(filled, tmp_path):
    """The test's own copy of a cache that has all of `expected`."""
    return shutil.copytree(filled, tmp_path / "cache")


def answered(fleet):
    return sum(worker["answered"] for worker in fleet.status()["workers"])


def test_a_rerun_needs_no_worker_and_can_go_on_from_there(fleet, folder, pairs, expected):
    program, actions = pairs[0]
    with optfleet.Fleet(1, cache_dir=folder) as warm:
        assert warm.evaluate(pairs, observe=OBSERVE) == expected
        env, twin = (each.make("llvm-v0", benchmark=program) for each in (warm, fleet))
        for each in env, twin:
            each.reset()
            each.multistep(actions)
        assert answered(warm) == 0
        assert env.step("default<O3>")[4] == twin.step("default<O3>")[4]
        assert env.observation["Ir"] == twin.observation["Ir"]
        assert warm.status()["cache"]["misses"] == 1


def test_the_folder_is_private(filled):
    assert [path.stat().st_mode & 0o777 for path in (filled, *filled.iterdir())] == [0o700, 0o600]


def test_a_contradiction_is_refused(tmp_path):
    with pytest.raises(ValueError, match="leave one out"):
        optfleet.Fleet(1, cache_dir=tmp_path, cache_mb=0)


def test_kills_change_no_result_and_a_restarted_broker_is_warm(tmp_path, pairs, expected):
    with optfleet.Fleet(1, cache_dir=tmp_path) as own:
        for index, row in enumerate(own.evaluate_iter(pairs, observe=OBSERVE, window=4)):
            assert row == expected[index]
            if index % 10 == 5:
                broker = own.status()["broker"]["pid"]
                for pid in descendants(broker) + [broker] * (index % 20 == 5):
                    os.kill(pid, signal.SIGKILL)
    with optfleet.Fleet(1, cache_dir=tmp_path) as own:
        assert own.evaluate(pairs, observe=OBSERVE) == expected
        own.evaluate([(pairs[0][0], "-dce")])
        until(lambda: own.status()["disk_cache"]["saved"])
        broker = own.status()["broker"]["pid"]
        (keeper,) = descendants(broker)
        os.kill(broker, signal.SIGKILL)
        until(lambda: not os.path.exists(f"/proc/{keeper}/fd/0"))
        assert own.evaluate(pairs, observe=OBSERVE) == expected
        status = own.status()
        assert status["broker"]["pid"] != broker
        assert (answered(own), status["disk_cache"]["damaged"]) == (0, 0)


def test_fleets_that_share_a_folder_both_add_to_it(tmp_path, pairs, expected):
    def score(half):
        with optfleet.Fleet(1, cache_dir=tmp_path) as own:
            assert own.evaluate(pairs[half::2], observe=OBSERVE) == expected[half::2]

    with ThreadPoolExecutor() as pool:
        list(pool.map(score, [0, 1]))
    with optfleet.Fleet(1, cache_dir=tmp_path) as warm:
        assert warm.evaluate(pairs, observe=OBSERVE) == expected
        assert answered(warm) == 0


def test_what_is_in_use_outlives_eviction_and_other_files_stay(tmp_path):
    (tmp_path / "notes.mdb").write_text("mine")

    def is_warm(number):
        """Each program adds about 100 KB."""
        program = optfleet.Program.from_ir(f'@text = constant [100000 x i8] c"{number:0100000}"')
        with optfleet.Fleet(1, cache_dir=tmp_path, cache_dir_mb=1) as own:
            own.evaluate([(program, [])], observe=["Ir"])
            return answered(own) == 0

    assert not is_warm(0)
    for number in range(1, 10):
        assert (is_warm(number), is_warm(0)) == (False, True)
        assert sum(path.stat().st_size for path in tmp_path.glob("optfleet-*")) <= 2**20
    assert not is_warm(1)
    assert (tmp_path / "notes.mdb").read_text() == "mine"


DAMAGES = {
    "foreign": lambda data: b"not a database\n" * 1000,
    "truncated": lambda data: data[:8192],
    "altered": lambda data: data.replace(b"define", b"defile"),
    "scrambled": lambda data: data[:8192] + random.Random(0).randbytes(len(data) - 8192),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_file_changes_no_result_and_is_replaced(folder, pairs, expected, damage):
    (file,) = folder.iterdir()
    file.write_bytes(DAMAGES[damage](file.read_bytes()))
    with optfleet.Fleet(1, cache_dir=folder) as own:
        broker = own.status()["broker"]
        assert own.evaluate(pairs, observe=OBSERVE) == expected
        until(lambda: (now := own.status()["disk_cache"])["damaged"] and now["saved"])
        assert own.status()["broker"] == broker
    with optfleet.Fleet(1, cache_dir=folder) as own:
        assert own.evaluate(pairs, observe=OBSERVE) == expected
        disk = own.status()["disk_cache"]
        assert disk["found"] > 0
        assert (disk["damaged"], disk["problem"]) == (0, None)
