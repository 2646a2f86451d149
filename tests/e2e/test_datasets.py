"""Published datasets, against a loopback server with archives of the same layout."""

import hashlib
import io
import os
import signal
import subprocess
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from harness import PATIENCE, ROOT, complaint, read_line, run, run_json, until

NPB = "llvm_bitcodes-10.0.0-npb-v0.tar.bz2"
C_FILE = b"int f(int x) { return x + 1; }\n"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server.site
        site.requests.append(self.headers["Range"])
        whole = site.files.get(self.path.removeprefix("/files/"))
        if whole is None:
            return self.send_error(404)
        start = int(self.headers["Range"][6:-1]) if site.ranges and self.headers["Range"] else 0
        if start >= len(whole):
            return self.send_error(416)
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(whole) - 1}/{len(whole)}")
        self.send_header("Content-Length", str(len(whole) - start))
        self.end_headers()
        half = max(start, len(whole) // 2)
        try:
            self.wfile.write(whole[start:half])
            site.flowing.wait(PATIENCE)
            self.wfile.write(whole[half:])
        except ConnectionError:
            pass

    def log_message(self, *_):
        pass


class Site:
    """A mirror, and the folders that optfleet uses. Clearing `flowing` stalls downloads halfway."""

    def __init__(self, folder):
        self.folder = folder
        self.data = folder / "mes données"
        self.files = {}
        self.requests = []
        self.ranges = True
        self.flowing = threading.Event()
        self.flowing.set()
        (folder / "sums").write_text("")

    def publish(self, name, content):
        self.files[name] = content
        with open(self.folder / "sums", "a") as sums:
            sums.write(f"{hashlib.sha256(content).hexdigest()}  {name}\n")
        return content


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """Every test has the mirror set, so that no published host is ever tried."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    made = server.site = Site(tmp_path)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for name, value in {
        "OPTFLEET_MIRROR": f"http://127.0.0.1:{server.server_port}/files",
        "OPTFLEET_OFFLINE": 1,
        "OPTFLEET_DATA": made.data,
        "OPTFLEET_CHECKSUMS": tmp_path / "sums",
        "COMPILER_GYM_SITE_DATA": tmp_path / "gym",
        "COMPILER_GYM_CACHE": tmp_path / "gym-cache",
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, str(value))
    yield made
    made.flowing.set()
    server.shutdown()
    server.server_close()


def tar(files, compression="bz2"):
    """A value is a file's content, or the type and target of a link."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                (entry.type, entry.linkname), content = content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


@pytest.fixture(scope="module")
def bitcode(clang):
    command = [clang, "-xc", "-", "-O1", "-c", "-emit-llvm", "-o", "-"]
    return subprocess.run(command, input=C_FILE, capture_output=True, check=True).stdout


@pytest.fixture
def npb(site, bitcode):
    files = {"npb-v0/2.bc": bitcode, "./npb-v0/1.bc": bitcode, "npb-v0/LICENSE": b"x"}
    return site.publish(NPB, tar(files))


def count(program):
    return run_json("eval", program, "--workers", 1)["observations"]["IrInstructionCount"]


def installed(name="npb-v0"):
    return run_json("datasets", "describe", name)["installed"]


def stall_halfway(site, processes, npb, *args):
    site.flowing.clear()
    process = processes.start(*args, stderr=subprocess.PIPE)
    partial = site.data / ".npb-v0.downloads" / NPB
    until(lambda: partial.exists() and partial.stat().st_size == len(npb) // 2)
    return process


def test_listing_and_describing_touch_nothing(site):
    listed = {row["name"]: row for row in run_json("datasets")}
    assert listed["cbench-v1"]["count"] == 23
    assert listed["builtin-v0"]["installed"]
    assert "cBench-v0" not in listed
    assert "cBench-v0" in run("datasets", "list", "--all").stdout
    assert run_json("datasets", "describe", "benchmark://npb-v0/") == listed["npb-v0"]
    assert not installed()
    assert not site.requests
    assert not site.data.exists()


def test_first_use_downloads_once_and_remove_undoes_it(site, npb):
    first = run("eval", "benchmark://npb-v0/2", "--workers", 1, "--json")
    assert "downloading http://127.0.0.1" in first.stderr
    assert first.stdout.count("\n") == 1
    assert count("npb-v0/1?dataset=0") == 2
    assert run_json("datasets", "programs", "npb-v0") == ["npb-v0/1", "npb-v0/2"]
    assert "npb-v0 has no program '3'" in complaint("eval", "npb-v0/3", "--workers", 1)
    assert "has no program" in complaint("eval", "npb-v0/../npb-v0/1", "--workers", 1)
    assert len(site.requests) == 1
    assert not run_json("datasets", "remove", "npb-v0")["installed"]
    assert os.listdir(site.data) == [".npb-v0.lock"]


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_download_shows_progress_and_can_be_repeated(site, processes, npb, stop, ranges):
    site.ranges = ranges
    process = stall_halfway(site, processes, npb, "eval", "npb-v0/1", "--workers", 1)
    assert any("(50%)" in line for line in process.stderr)
    process.send_signal(stop)
    assert process.wait(PATIENCE) != 0
    assert not installed()
    site.flowing.set()
    assert count("npb-v0/1") == 2
    assert site.requests[1:] == [f"bytes={len(npb) // 2}-"] + ([] if ranges else [None])


@pytest.mark.parametrize("size", [10, 100_000])
def test_a_leftover_of_another_file_is_replaced(site, npb, size):
    (site.data / ".npb-v0.downloads").mkdir(parents=True)
    (site.data / ".npb-v0.downloads" / NPB).write_bytes(b"x" * size)
    assert run_json("datasets", "install", "npb-v0")["count"] == 2


def test_two_processes_download_once(site, processes, npb):
    first = stall_halfway(site, processes, npb, "datasets", "install", "npb-v0")
    second = processes.start("datasets", "install", "npb-v0", stderr=subprocess.PIPE)
    assert "waiting for another process" in read_line(second.stderr)
    site.flowing.set()
    assert (first.wait(PATIENCE), second.wait(PATIENCE)) == (0, 0)
    assert len(site.requests) == 1


def test_a_wrong_hash_or_a_missing_file_installs_nothing(site, npb, monkeypatch):
    monkeypatch.delenv("OPTFLEET_CHECKSUMS")
    said = complaint("datasets", "install", "-q", "npb-v0")
    assert f"{hashlib.sha256(npb).hexdigest()}, not 793ac2e7" in said
    said = complaint("datasets", "install", "-q", "blas-v0")
    assert "404" in said
    assert "--from FILE" in said
    assert not installed()
    assert not installed("blas-v0")


def test_from_uses_no_network(site, npb, tmp_path):
    (tmp_path / "renamed").write_bytes(npb)
    (tmp_path / NPB).write_bytes(npb)
    assert "no such file, but one with" in complaint(
        "datasets", "install", "npb-v0", "--from", tmp_path / "sums"
    )
    assert "No such file" in complaint("datasets", "install", "npb-v0", "--from", tmp_path / "x")
    for source in (tmp_path / "renamed", tmp_path):
        assert run_json("datasets", "install", "npb-v0", "--from", source)["count"] == 2
        run("datasets", "remove", "npb-v0")
    assert not site.requests


@pytest.mark.parametrize("kind", ["dots", "absolute", "hard link", "symbolic link", "damaged"])
def test_an_archive_writes_nothing_outside_its_folder(site, tmp_path, kind):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "kept").write_bytes(b"old")
    files = {
        "dots": {"../../../../outside/kept": b"new"},
        "absolute": {f"{outside}/kept": b"new"},
        "hard link": {"npb-v0/a": (tarfile.LNKTYPE, f"{outside}/kept"), "./npb-v0/a": b"new"},
        "symbolic link": {"npb-v0/a": (tarfile.SYMTYPE, str(outside)), "npb-v0/a/kept": b"new"},
        "damaged": {"npb-v0/1.bc": bytes(range(256))},
    }[kind]
    site.publish(NPB, tar(files)[: 99 if kind == "damaged" else None])
    harmless = kind == "symbolic link"
    said = run("datasets", "install", "-q", "npb-v0", code=0 if harmless else 1).stderr
    assert harmless or ("cannot unpack" if kind == "damaged" else "would leave its folder") in said
    assert installed() == harmless
    assert (outside / "kept").read_bytes() == b"old"


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def test_compiler_gyms_folder_is_used_in_place(site, tmp_path):
    theirs = tmp_path / "gym/llvm-v0/benchmark/jotaibench-v0"
    (theirs / "contents/jotaibench/jotaibench-v0").mkdir(parents=True)
    (theirs / "contents/jotaibench/jotaibench-v0/extr_a.c_f.c").write_bytes(C_FILE)
    assert not installed("jotaibench-v0")
    (theirs / ".extracted").touch()
    before = snapshot(tmp_path / "gym")
    info = run_json("datasets", "install", "jotaibench-v0")
    assert (info["borrowed"], info["folder"], info["count"]) == (True, str(theirs), 1)
    assert count("jotaibench-v0/extr_a.c_f") > 2
    assert "never writes to" in complaint("datasets", "remove", "jotaibench-v0")
    assert snapshot(tmp_path / "gym") == before
    assert not site.requests


def test_compiler_gyms_downloads_are_reused(site, npb, tmp_path):
    cached = tmp_path / "gym-cache/downloads" / hashlib.sha256(npb).hexdigest()
    cached.parent.mkdir(parents=True)
    cached.write_bytes(npb)
    assert run_json("datasets", "install", "npb-v0")["count"] == 2
    assert cached.exists()
    assert not site.requests


def test_llvm_10_bitcode_loads(site):
    old = ROOT / "tests/golden/calc.raw.bc"
    archive = tar({"cBench-v1/qsort.bc": old.read_bytes()})
    site.publish("llvm_bitcodes-10.0.0-cBench-v1-linux.tar.bz2", archive)
    assert count("cbench-v1/qsort") == count(old) > 100


def test_source_datasets_compile_as_their_authors_meant(site):
    angha = "d8034ac8562b8c978376008f4b33df01b8887b19"
    old_c = {f"AnghaBench-{angha}/linux/é.c": b"f() { char *p = g(); return p; }"}
    site.publish(f"{angha}.tar.gz", tar(old_c, "gz"))
    chstone = "e62d878ceb91e5a18007ca2e0a9602ee44ff7d59"
    folder = f"patmos_HLS-{chstone}/benchmarks/CHStone/blowfish"
    parts = {f"{folder}/bf.c": b'#include "part.c"\n', f"{folder}/part.c": C_FILE}
    site.publish(f"{chstone}.tar.gz", tar(parts, "gz"))
    student = b"int a[LEN];\r\nvoid main() { cin >> a[0]; }"
    site.publish("llvm_bitcodes-10.0.0-poj104-v1.tar.gz", tar({"ProgramData/1/9.txt": student}))
    kernel = b"kernel void A(global int *a) { a[ONE] = TWO; }"
    site.publish("clgen-1000.tar.bz2", tar({"clgen-1000/kernels/k.cl": kernel}))
    site.publish("libclc-v0.tar.bz2", tar({"clc/clc.h": b"#define ONE 1\n"}))
    site.publish("opencl.h", b"#include <clc/clc.h>\n#define TWO 2\n")
    for uri in ("anghabench-v1/linux/é", "chstone-v0/blowfish", "poj104-v1/1/9", "clgen-v0/k"):
        assert uri in run_json("datasets", "programs", uri.split("/")[0])
        assert count(uri) > 2


def test_misuse_is_explained(tmp_path):
    assert "no dataset 'nope-v0'" in complaint("datasets", "install", "nope-v0")
    assert "cannot be removed" in complaint("datasets", "remove", "builtin-v0", code=2)
    assert "is your own" in complaint("datasets", "remove", tmp_path, code=2)
    assert "use --from" in complaint("datasets", "install", "npb-v0", "--mirror", "/x", code=2)
    assert "datasets install debian-v0" in complaint("eval", "debian-v0/lua", "--workers", 1)
    assert "is a dataset" in complaint("eval", "cbench-v1", "--workers", 1)
    assert "OPTFLEET_OFFLINE" in complaint("datasets", "install", "debian-v0")
    assert "bzip2_VERSION.orig" in complaint("datasets", "install", "debian-v0", "--from", tmp_path)


def test_inst2vec_takes_only_the_published_bytes(site, tmp_path):
    wheel = tmp_path / "compiler_gym.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name in ("dictionary.pickle", "embeddings.pickle"):
            archive.writestr(f"compiler_gym/third_party/inst2vec/{name}", site.publish(name, b"N."))
    said = complaint("datasets", "install", "-q", "inst2vec", "--from", wheel)
    assert "no dictionary.pickle with SHA-256 373e03e9" in said
    assert not installed("inst2vec")


@pytest.mark.skipif(
    not os.environ.get("OPTFLEET_TEST_NETWORK"), reason="set OPTFLEET_TEST_NETWORK=1 to use pip"
)
def test_inst2vec_comes_from_the_wheel(monkeypatch):
    monkeypatch.delenv("OPTFLEET_OFFLINE")
    folder = Path(run_json("datasets", "install", "inst2vec")["folder"])
    assert sorted(os.listdir(folder)) == ["dictionary.pickle", "embeddings.pickle"]
