"""Datasets that are made on this host: folders, generators and debian-v0."""

import os
import shutil
import signal
import subprocess
import tomllib
from pathlib import Path

import pytest
from harness import PATIENCE, complaint, is_running, run, run_json, until

needs_csmith = pytest.mark.skipif(not shutil.which("csmith"), reason="csmith is not installed")


def programs(*args, **options):
    return run_json("datasets", "programs", *args, **options)


def test_a_folder_lists_each_program_once(tmp_path):
    for name, text in {
        "z.c": "",
        "é t/a.bc": "",
        "app/main.c": "",
        "lib/util.cpp": "",
        "app/app.toml": "\ufeffsources = ['main.c', '../lib/util.cpp']\r\n",
        "broken.toml": "sources = [",
        "pyproject.toml": "[project]\nname = 'x'\n",
        "notes.txt": "",
        ".git/x.c": "",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "app/loop").symlink_to(tmp_path)
    (tmp_path / "link.c").symlink_to("z.c")
    (tmp_path / "dangling.c").symlink_to("gone.c")
    names = ["app/app.toml", "broken.toml", "link.c", "z.c", "é t/a.bc"]
    assert programs(f"{tmp_path}/") == [f"{tmp_path}/{name}" for name in names]
    assert "is a folder" in complaint("eval", tmp_path, "--workers", 1)


def test_a_folder_of_100000_files_is_listed_and_sampled(tmp_path):
    (tmp_path / "one").mkdir()
    for number in range(1000):
        (tmp_path / "one" / f"{number}.bc").touch()
    for number in range(99):
        (tmp_path / str(number)).symlink_to("one")
    listed = programs(tmp_path)
    assert len(set(listed)) == 100_000
    assert listed == sorted(listed)
    sample = programs(tmp_path, "--sample", 500, "--seed", 1)
    assert len(set(sample) & set(listed)) == 500
    assert sample[:5] == programs(tmp_path, "--sample", 5, "--seed", 1)
    assert sample[:5] != programs(tmp_path, "--sample", 5, "--seed", 2)


def test_a_generator_is_listed_only_in_part():
    assert programs("csmith-v0", "--limit", 2) == [f"generator://csmith-v0/{n}" for n in (0, 1)]
    assert "add --limit" in complaint("datasets", "programs", "csmith-v0", code=2)
    for seed in ("x", "-1", 2**32 - 1, 2**64 + 7):
        assert "takes a seed" in complaint("eval", f"generator://csmith-v0/{seed}", "--workers", 1)


@needs_csmith
def test_csmith_runs_on_the_worker_and_leaves_nothing(tmp_path, processes, clang, monkeypatch):
    home, scratch = tmp_path / "home", tmp_path / "scratch"
    home.mkdir()
    scratch.mkdir()
    (home / "platform.info").write_text("integer size = 2\npointer size = 2\n")
    monkeypatch.chdir(home)
    monkeypatch.setenv("TMPDIR", str(scratch))
    fleet = processes.serve("up", "--workers", 1)
    before = os.listdir(scratch)
    bare = {**os.environ, "PATH": "", "OPTFLEET_CLANG": "/absent"}
    out = tmp_path / "out.bc"
    run("eval", "generator://csmith-v0/7", "--connect", fleet.endpoint, "-o", out, env=bare)
    assert os.listdir(scratch) == before

    def output_of(*inputs):
        subprocess.run([clang, "-w", *inputs], cwd=tmp_path, check=True)
        return subprocess.check_output([tmp_path / "a.out"], timeout=PATIENCE)

    subprocess.run(["csmith", "--seed", "7", "-o", "direct.c"], cwd=tmp_path, check=True)
    assert output_of(out) == output_of("direct.c", "-I/usr/include/csmith")


def test_llvm_stress_depends_only_on_the_seed():
    ids = [
        run_json("eval", f"generator://llvm-stress-v0/{seed}", "--workers", 1)["state_id"]
        for seed in (3, 3, 2**32 - 2)
    ]
    assert ids[0] == ids[1] != ids[2]


def test_a_worker_without_the_tool_gives_the_cure(monkeypatch):
    monkeypatch.setenv("OPTFLEET_CSMITH", "/absent")
    said = complaint("eval", "generator://csmith-v0/7", "--workers", 1)
    assert "has no csmith" in said
    assert "install csmith and libcsmith-dev" in said


def test_a_generator_that_hangs_dies_with_its_job(tmp_path, monkeypatch, processes):
    tool, pids = tmp_path / "slow", tmp_path / "pids"
    tool.write_text(f"#!/bin/sh\necho $$ $PPID >> '{pids}'\nexec sleep 300\n")
    tool.chmod(0o755)
    pids.touch()
    monkeypatch.setenv("OPTFLEET_LLVM_STRESS", str(tool))
    processes.start("eval", "generator://llvm-stress-v0/1", "--workers", 1)
    child, job = map(int, until(pids.read_text).split())
    assert is_running(child)
    os.kill(job, signal.SIGKILL)  # as its supervisor does at the time limit, which is 30 s or more
    until(lambda: not is_running(child))


def test_debian_without_apt_names_the_other_way(tmp_path):
    said = complaint("datasets", "install", "debian-v0", env={"PATH": "", "HOME": tmp_path})
    assert "cannot run apt-get" in said
    assert "give that folder to --from" in said


def build_and_run(uri, manifest, origin, folder, clang, *actions):
    folder.mkdir()
    run("eval", uri, "--workers", 1, "-o", folder / "p.bc", *actions)
    subprocess.run([clang, "p.bc", *manifest.get("ldflags", [])], cwd=folder, check=True)
    for name in manifest["inputs"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(origin / name, folder / name)
    stdin = (folder / manifest["stdin"]).read_bytes() if "stdin" in manifest else b""
    stdout = subprocess.check_output(["./a.out", *manifest["args"]], cwd=folder, input=stdin)
    for command in manifest.get("check", []):
        subprocess.run(command, cwd=folder, check=True)
    return b"".join([stdout, *((folder / o).read_bytes() for o in manifest.get("outputs", []))])


@pytest.mark.skipif(
    not os.environ.get("OPTFLEET_TEST_NETWORK"), reason="set OPTFLEET_TEST_NETWORK=1 to use apt"
)
def test_debian_programs_build_run_and_leave_apt_alone(tmp_path, monkeypatch, clang):
    def apt_files():
        folders = map(Path, ("/etc/apt", "/var/lib/apt", "/var/cache/apt"))
        return {path: path.lstat().st_mtime_ns for top in folders for path in top.rglob("*")}

    monkeypatch.setenv("OPTFLEET_DATA", str(tmp_path / "mes données"))
    monkeypatch.delenv("OPTFLEET_OFFLINE", raising=False)
    before = apt_files()
    origin = Path(run_json("datasets", "install", "debian-v0")["folder"])
    assert apt_files() == before
    assert (origin / "text.txt").stat().st_size == 512 * 1024
    assert len(programs("debian-v0")) == 6
    for uri in programs("debian-v0"):
        name = uri.split("/")[1]
        given = uri, tomllib.loads((origin / f"{name}.toml").read_text()), origin
        plain = build_and_run(*given, tmp_path / name, clang)
        assert plain
        assert build_and_run(*given, tmp_path / f"{name}2", clang, "--actions", "-Oz") == plain
