"""Each mistake gets one line that names it, and an exit status that is not 0."""

import os
import shutil
import socket
import subprocess

import pytest
from harness import BUILD, OPTFLEET, PROGRAMS, SORT, complaint, count_rows, run

COMMANDS = ["search", "eval", "up", "broker", "worker", "logger", "status", "actions", "bench"]


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_refuses_an_unknown_flag(command):
    assert run(command, "--help").stdout.startswith(f"usage: optfleet {command}")
    assert command in run("--help").stdout
    assert "--nonsense" in complaint(command, "--nonsense", code=2)


@pytest.mark.parametrize("command", ["eval", "search"])
@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("missing.c", None, "No such file"),
        ("empty.c", b"", "is empty"),
        ("empty.bc", b"", "is empty"),
        ("broken.c", b"int f( {", "broken.c:1:"),
        ("header.c", b'#include "gone.h"', "-I"),
        ("broken.ll", b"define i32 @f( {", "broken.ll:1:"),
        ("noise.bc", b"BC\xc0\xde" + bytes(range(200)), "bitcode"),
        ("notes.txt", b"hello", ".ll"),
    ],
)
def test_a_bad_file(tmp_path, command, name, content, reason):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    line = complaint(command, name, "--workers", 1, cwd=tmp_path)
    assert name in line
    assert reason in line


def test_truncated_bitcode(tmp_path):
    saved = tmp_path / "sort.bc"
    run("eval", SORT, "-o", saved)
    saved.write_bytes(saved.read_bytes()[:2000])
    assert "truncated" in complaint("eval", saved)


def test_bitcode_from_a_newer_llvm_names_both_versions(tmp_path, clang, llvm_major):
    newer = tmp_path / "newer.bc"
    command = [clang, "-c", "-emit-llvm", PROGRAMS / "sort.c", "-o", newer]
    subprocess.run(command, check=True)
    data = newer.read_bytes()
    # The producer's version is plain text in the symbol table, and packed six bits to a letter in
    # the identification block, where digits are 52 to 61.
    bits = "".join(f"{byte:08b}"[::-1] for byte in data[:64])
    major = "".join(f"{52 + int(digit):06b}"[::-1] for digit in str(llvm_major))
    letter_m = f"{26 + 12:06b}"[::-1]
    bits = bits.replace(letter_m + major, letter_m + f"{61:06b}"[::-1] * 2, 1)
    head = bytes(int(bits[at : at + 8][::-1], 2) for at in range(0, len(bits), 8))
    newer.write_bytes(head + data[64:])
    line = complaint("eval", newer)
    assert "LLVM 99." in line
    assert f"LLVM {llvm_major}." in line


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        ("-nonsense", "'optfleet actions'"),
        ("124", "0 to 123"),
        ("99999999999999999999", "0 to 123"),
        ("function(sroa,nonsense)", "column 15"),
        ("function(sroa", "column 9"),
        ("print<domtree>", "refuse"),
    ],
)
def test_a_bad_action_is_misuse_and_logs_nothing(tmp_path, action, reason):
    db = tmp_path / "run.db"
    assert reason in complaint("eval", SORT, "--actions", f"-sroa {action}", "--log", db, code=2)
    assert count_rows(db) == 0


@pytest.mark.parametrize(
    ("args", "reason"),
    [
        (["eval", SORT, "--observe", "Autophaze"], "Autophase"),
        (["search", SORT, "--objective", "Beauty"], "IrInstructionCount"),
        (["search", SORT, "--budget", "soon"], "10s"),
        (["search", SORT, "--workers", "0"], "from 1"),
        (["search", SORT, "builtin-v0/hash", "-o", "one.bc"], "--link"),
        (["search"], "name a program"),
        (["eval", SORT, "--connect", "nowhere"], "tcp://HOST:PORT"),
        (["eval", SORT, "--connect", "tcp://127.0.0.1:1", "--log", "x.db"], "optfleet up"),
        (["nonsense"], "unknown command"),
    ],
)
def test_misuse(tmp_path, args, reason):
    assert reason in complaint(*args, code=2, cwd=tmp_path)


def test_an_unknown_bundled_program():
    assert "sort" in complaint("eval", "builtin-v0/nonsense")


def test_an_output_that_cannot_be_written_is_found_before_the_search(tmp_path):
    assert "gone" in complaint("search", SORT, "--budget", "1h", "-o", tmp_path / "gone" / "x.bc")


def test_a_file_that_is_not_a_log_is_left_alone(tmp_path):
    notes = tmp_path / "notes.db"
    notes.write_text("my notes\n" * 100)
    assert "notes.db" in complaint("eval", SORT, "--log", notes)
    assert notes.read_text() == "my notes\n" * 100


@pytest.mark.parametrize("command", ["up", "broker"])
def test_a_port_in_use(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in complaint(command, "--bind", f"tcp://127.0.0.1:{taken.getsockname()[1]}")


def test_no_broker(tmp_path):
    assert "no broker" in complaint("status", "--connect", f"ipc://{tmp_path}/none")


def test_a_broker_without_workers(processes):
    endpoint = processes.serve("broker").endpoint
    errors = run("eval", SORT, "--connect", endpoint, "--patience", "300ms", code=1).stderr
    assert f"optfleet worker --connect {endpoint}" in errors


def test_a_worker_that_cannot_load_a_library_gives_the_loaders_message(tmp_path):
    (tmp_path / "bin").mkdir()
    shutil.copy(OPTFLEET, tmp_path / "bin")
    worker = (BUILD / "bin" / "optfleet-worker").read_bytes()
    (tmp_path / "bin" / "optfleet-worker").write_bytes(worker.replace(b"libczmq.so", b"libgone.so"))
    (tmp_path / "bin" / "optfleet-worker").chmod(0o755)
    line = complaint("status", env={**os.environ, "OPTFLEET_HOME": str(tmp_path)})
    assert "libgone.so" in line
    assert "cannot open shared object file" in line


@pytest.mark.parametrize(
    ("command", "flag"),
    [("eval", "-o"), *(("search", flag) for flag in ("-o", "--csv", "--report", "--results"))],
)
def test_an_output_replaces_neither_a_source_nor_the_log(tmp_path, command, flag):
    (tmp_path / "a.c").write_text("int a;")
    (tmp_path / "run.db").write_text("rows")
    for name, reason in [("a.c", "source"), ("./run.db", "the log"), ("-", "standard output")]:
        line = complaint(command, "a.c", flag, name, "--log", "run.db", cwd=tmp_path, code=2)
        assert reason in line
    assert {f.name: f.read_text() for f in tmp_path.iterdir()} == {
        "a.c": "int a;",
        "run.db": "rows",
    }


def test_a_tilde_that_the_shell_left_makes_no_folder(tmp_path):
    assert "$HOME" in complaint("eval", SORT, "--workers=1", "--log=~/run.db", cwd=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="elsewhere LLVM only warns")
def test_an_unknown_cpu_is_named_as_the_cause():
    assert "cannot use this --cpu" in complaint(
        "eval", SORT, "--workers", 1, "--cpu", "nope", code=2
    )


def test_no_output_replaces_another_log(tmp_path):
    run("eval", SORT, "--actions=-sroa", "--log", tmp_path / "old.db", "--workers=1")
    before = (tmp_path / "old.db").read_bytes()
    (tmp_path / "out").mkdir()
    for copy in ("other.db", "out/sort.bc"):
        (tmp_path / copy).write_bytes(before)
    (tmp_path / "link").symlink_to("old.db")
    commands = [
        *(["search", SORT, flag] for flag in ("-o", "--csv", "--report", "--results")),
        ["search", SORT, "--objective=Runtime", "-o"],
        ["eval", SORT, "-o"],
        ["log", "export", "other.db", "--format=csv", "-o"],
    ]
    for command in commands:
        for name in ("old.db", "link", "old.db-wal"):
            assert "never replaced" in complaint(*command, name, cwd=tmp_path, code=2)
    both = ["builtin-v0/hash", SORT]
    assert "sort.bc" in complaint("search", *both, "-o", "out", cwd=tmp_path, code=2)
    assert "is a file" in complaint("validate", SORT, "-o", "old.db", cwd=tmp_path, code=2)
    assert (tmp_path / "old.db").read_bytes() == before
    assert [path.read_bytes() for path in (tmp_path / "out").iterdir()] == [before]


def test_two_spellings_of_a_new_file_are_one_file(tmp_path):
    line = complaint("eval", SORT, "--log=new.db", "-o", "./new.db", cwd=tmp_path, code=2)
    assert "the log" in line
    line = complaint("search", SORT, "--csv=a", "--report=./a", cwd=tmp_path, code=2)
    assert "two outputs" in line
    assert not list(tmp_path.iterdir())
