"""optfleet.datasets. The command's tests cover downloads in depth."""

import hashlib
import pickle
import signal
import socket
import tarfile
import threading
from collections import Counter

import pytest

import optfleet
from optfleet import datasets

IR = "define i32 @f() {{\n ret i32 {}\n}}\n"


@pytest.fixture(autouse=True)
def listener(tmp_path, monkeypatch):
    """The mirror, which never answers, so that no published host is tried."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("OPTFLEET_MIRROR", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name in ("OPTFLEET_DATA", "COMPILER_GYM_SITE_DATA", "COMPILER_GYM_CACHE"):
            monkeypatch.setenv(name, str(tmp_path / name))
        yield silent


@pytest.fixture
def folder(tmp_path):
    made = tmp_path / "mes données"
    made.mkdir()
    for number in range(10):
        (made / f"{number}.ll").write_text(IR.format(number))
    return made


def test_a_dataset_is_a_sequence(folder):
    loaded = datasets.load(folder)
    paths = [f"{folder}/{number}.ll" for number in range(10)]
    assert list(loaded) == paths
    assert list(loaded[8:1:-2][1:]) == paths[8:1:-2][1:]
    assert loaded[-1] == paths[-1]
    with pytest.raises(IndexError):
        loaded[10]


@pytest.mark.parametrize("size", [2, 3, 64, 65, 1000])
def test_a_split_is_a_partition(size):
    whole = datasets.load("csmith-v0")[:size]
    train, test = whole.split(0.2, seed=size)
    assert len(test) == max(1, round(size / 5))
    assert sorted([*train, *test]) == sorted(whole)


def test_a_seed_gives_the_same_order_in_every_release():
    seeds = [int(uri.split("/")[-1]) for uri in datasets.load("csmith-v0").choose(3, seed=1)]
    assert seeds == [1403315023, 3063433820, 1910646540]


def test_every_order_is_about_as_likely():
    four = datasets.load("csmith-v0")[:4]
    orders = Counter(tuple(four.shuffled(seed)) for seed in range(4800))
    assert len(orders) == 24
    assert 140 < min(orders.values()) <= max(orders.values()) < 260


def test_views_pickle_small_and_notice_a_changed_folder(folder, monkeypatch):
    train, _ = datasets.load("llvm-stress-v0").split(100)
    assert len(train) == 2**32 - 101
    assert pickle.loads(pickle.dumps(train))[-1] == train[-1]
    monkeypatch.chdir(folder)
    saved = pickle.dumps(datasets.load(".").choose(4))
    monkeypatch.chdir("/")
    assert list(pickle.loads(saved)) == list(datasets.load(folder).choose(4))
    (folder / "3.ll").unlink()
    with pytest.raises(optfleet.UsageError, match="had 10 programs"):
        pickle.loads(saved)


@pytest.mark.parametrize("name", ["folder", "llvm-stress-v0"])
def test_a_vector_environment_draws_from_a_split(fleet, folder, name):
    train, _ = datasets.load(folder if name == "folder" else name).split(seed=3)
    envs = fleet.make_vec("llvm-autophase-ic-v0", num_envs=4, benchmarks=train)
    first, again = (list(envs.reset(seed=1)[1]["state_id"]) for _ in range(2))
    envs.close()
    assert first == again
    assert len(set(first)) > 1
    if name == "folder":
        assert set(first) <= {row["state_id"] for row in fleet.evaluate(train, [[]])}


def test_install_describe_and_remove(tmp_path, folder, monkeypatch):
    archive = tmp_path / "llvm_bitcodes-10.0.0-blas-v0.tar.bz2"
    with tarfile.open(archive, "w:bz2") as packed:
        packed.add(folder / "1.ll", "blas-v0/1.bc")
    with pytest.raises(optfleet.NotFoundError, match="SHA-256"):
        datasets.install("blas-v0", archive)
    sums = tmp_path / "sums"
    sums.write_text(f"{hashlib.sha256(archive.read_bytes()).hexdigest()} *{archive}\r\n")
    monkeypatch.setenv("OPTFLEET_CHECKSUMS", str(sums))
    info = datasets.install("blas-v0", archive, quiet=True)
    assert (info.installed, info.count, info.folder) == (True, 1, datasets.folder("blas-v0"))
    assert list(datasets.load("blas-v0")) == ["blas-v0/1"]
    datasets.remove("blas-v0")
    assert datasets.describe("blas-v0") in datasets.available()
    with pytest.raises(optfleet.NotFoundError, match="datasets install blas-v0"):
        datasets.folder("blas-v0")


def test_changed_inst2vec_files_are_not_handed_out(tmp_path):
    (tmp_path / "OPTFLEET_DATA/inst2vec").mkdir(parents=True)
    for name in ("dictionary", "embeddings"):
        (tmp_path / f"OPTFLEET_DATA/inst2vec/{name}.pickle").write_bytes(pickle.dumps({}))
    with pytest.raises(optfleet.NotFoundError, match="install it again"):
        datasets.folder("inst2vec")


def test_ctrl_c_ends_a_download(listener):
    held = []

    def interrupt():
        held.append(listener.accept()[0])
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        datasets.load("npb-v0")
    held[0].close()
    assert not datasets.describe("npb-v0").installed


def test_a_command_keeps_its_words(fleet, folder):
    source = folder / "it's + 100%.c"
    source.write_text("const char *text = TEXT;\n")
    uri = datasets.from_command(["gcc", "-O2", '-DTEXT="a  b+%41"', "-c", source])
    assert 'c"a  b+%41\\00"' in fleet.evaluate([uri], [[]], observe=["Ir"])[0]["observations"]["Ir"]


def test_an_edit_to_a_commands_source_is_noticed(fleet, tmp_path):
    source = tmp_path / "edited.c"
    uri = datasets.from_command(["cc", "-c", source])
    states = set()
    for value in (1, 2):
        source.write_text(f"int value = {value};\n")
        states.add(fleet.evaluate([uri], [[]])[0]["state_id"])
    assert len(states) == 2


def test_an_edit_to_a_nested_response_file_is_noticed(fleet, tmp_path):
    (tmp_path / "value.c").write_text("int value = VALUE;\n")
    (tmp_path / "outer").write_text(f"@{tmp_path}/inner")
    uri = datasets.from_command(["cc", "-c", tmp_path / "value.c", f"@{tmp_path}/outer"])
    states = set()
    for value in (1, 2):
        (tmp_path / "inner").write_text(f"-DVALUE={value}")
        states.add(fleet.evaluate([uri], [[]])[0]["state_id"])
    assert len(states) == 2


def test_misuse_is_explained(folder):
    loaded = datasets.load(folder)
    for call in (
        lambda: loaded.choose(11),
        lambda: loaded.split(1.0),
        lambda: loaded.split(10),
        lambda: loaded[:1].split(0.5),
        lambda: loaded.shuffled(-1),
        lambda: datasets.load(3),
    ):
        with pytest.raises(optfleet.UsageError):
            call()
    with pytest.raises(optfleet.NotFoundError, match="no dataset 'nope-v0'"):
        datasets.load("nope-v0")
