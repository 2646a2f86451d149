"""--cache-dir from the command line: its flags, whose results it serves, and folders in trouble."""

import ctypes
import os
import resource
import signal
import subprocess

import pytest
from harness import complaint, descendants, run, run_json, status, until
from load import tiny_program

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1
WORKER = ["--jobs=1", "--drain-timeout=1ms"]


def evaluate(program, *flags, actions="-instsimplify", **options):
    return run_json("eval", program, "--actions", actions, *flags, **options)


def disk(fleet):
    return status(fleet.endpoint)["disk_cache"]


def misses(fleet):
    return status(fleet.endpoint)["cache"]["misses"]


def stop(fleet):
    fleet.terminate()
    assert fleet.wait() == 0


def test_a_bad_folder_or_flag_is_refused_with_its_cure(tmp_path):
    program, folder = tiny_program(tmp_path), tmp_path / "cache"
    broker = ["broker", "--bind", "tcp://127.0.0.1:0"]
    assert "leave one out" in complaint(*broker, "--cache-dir", folder, "--cache-mb=0", code=2)
    assert "needs a folder" in complaint(*broker, "--cache-dir-mb=5", code=2)
    assert "name a folder" in complaint("eval", program, "--cache-dir", program, code=2)
    assert "$HOME" in complaint(*broker, "--cache-dir=~/cache", code=2, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == [program]
    folder.mkdir()
    folder.chmod(0o777)
    assert "any user" in complaint("eval", program, "--cache-dir", folder, code=2)


def test_only_the_same_llvm_and_cpu_get_the_results(tmp_path, processes, clang):
    program = tiny_program(tmp_path)

    def other_llvm(number, build_id):
        """An environment in which the worker has one more of LLVM's libraries."""
        library = tmp_path / f"libLLVM-{number}.so"
        command = [clang, "-shared", f"-Wl,--build-id={build_id}", "-xc", "-", "-o", library]
        subprocess.run(command, input=f"int f() {{ return {number}; }}", text=True, check=True)
        return {**os.environ, "LD_PRELOAD": str(library)}

    def serve(*flags, env=None):
        fleet = processes.serve("broker", "--cache-dir", tmp_path / "cache")
        processes.start("worker", "--connect", fleet.endpoint, *WORKER, *flags, env=env)
        evaluate(program, "--connect", fleet.endpoint)
        until(lambda: (now := disk(fleet))["saved"] or now["found"])
        return fleet

    builds = [other_llvm(1, "sha1"), other_llvm(2, "none"), other_llvm(3, "none")]
    assert [misses(serve(env=env)) for env in [None, *builds, builds[1]]] == [1, 1, 1, 1, 0]
    if os.uname().machine == "x86_64":
        assert misses(serve("--cpu=skylake")) == 1

    fleet = serve()
    assert misses(fleet) == 0
    processes.start("worker", "--connect", fleet.endpoint, *WORKER, env=builds[0])
    assert "another build" in until(lambda: disk(fleet)["problem"])
    before = disk(fleet)
    evaluate(program, "--connect", fleet.endpoint, actions="-gvn")
    assert disk(fleet) == before
    assert "another build" in run("status", "--connect", fleet.endpoint).stdout


def test_a_program_is_generated_once_unless_its_generator_changes(tmp_path, monkeypatch):
    generator, calls, source = tmp_path / "stress", tmp_path / "calls", tiny_program(tmp_path)
    generator.write_text(f"#!/bin/sh\necho >>{calls}\ncat {source}\n")
    generator.chmod(0o755)
    monkeypatch.setenv("OPTFLEET_LLVM_STRESS", str(generator))
    command = ["llvm-stress-v0/1", "--workers=1", "--cache-dir", tmp_path / "cache"]
    first = evaluate(*command)
    assert evaluate(*command) == first
    assert calls.read_text() == "\n"

    tiny_program(tmp_path, 1).replace(source)
    os.utime(generator, (0, 0))
    assert evaluate(*command)["state_id"] != first["state_id"]

    # A change that nothing shows is found by the first replay, which withdraws the old program.
    tiny_program(tmp_path, 2).replace(source)
    failed = run("eval", *command, "--actions", "-gvn", code=1)
    assert "start a new episode" in failed.stderr
    assert evaluate(*command, actions="-gvn")["outcome"] == "PASS"


def test_a_read_only_folder_is_served_and_left_alone(tmp_path, processes):
    program, folder = tiny_program(tmp_path), tmp_path / "cache"
    first = evaluate(program, "--workers=1", "--cache-dir", folder)
    (file,) = folder.iterdir()
    content = file.read_bytes()
    file.chmod(0o400)
    folder.chmod(0o500)
    prctl = ctypes.CDLL(None).prctl  # so that permissions bind root too
    fleet = processes.start(
        *["up", "--bind=tcp://127.0.0.1:0", "--workers=1", "--cache-dir", folder],
        preexec_fn=lambda: prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0),
    )
    fleet.endpoint = fleet.stdout.readline().strip()
    assert evaluate(program, "--connect", fleet.endpoint) == first
    assert misses(fleet) == 0
    assert evaluate(program, "--connect", fleet.endpoint, actions="-gvn")["outcome"] == "PASS"
    assert "Permission denied" in until(lambda: disk(fleet)["problem"])
    stop(fleet)
    assert [path.read_bytes() for path in folder.iterdir()] == [content]
    folder.chmod(0o700)


@pytest.mark.parametrize("trouble", ["full", "stopped"])
def test_a_disk_in_trouble_costs_only_the_new_results(tmp_path, processes, trouble):
    program, flags = tiny_program(tmp_path), ["--workers=1", "--cache-dir", tmp_path / "cache"]
    first = evaluate(program, *flags)
    fleet = processes.serve("up", *flags)
    (keeper,) = descendants(status(fleet.endpoint)["broker"]["pid"])
    until(lambda: disk(fleet)["bytes"])
    if trouble == "full":
        resource.prlimit(keeper, resource.RLIMIT_FSIZE, (8192, 8192))  # only the header fits
    else:
        os.kill(keeper, signal.SIGSTOP)
    try:
        assert evaluate(program, "--connect", fleet.endpoint, actions="-gvn")["outcome"] == "PASS"
        problem = until(lambda: disk(fleet)["problem"])
        assert ("not kept" if trouble == "full" else "does not answer") in problem
    finally:
        os.kill(keeper, signal.SIGCONT)
    until(lambda: disk(fleet)["dropped" if trouble == "full" else "saved"])
    stop(fleet)
    fleet = processes.serve("up", *flags)
    assert evaluate(program, "--connect", fleet.endpoint) == first
    assert (misses(fleet), disk(fleet)["damaged"]) == (0, 0)
