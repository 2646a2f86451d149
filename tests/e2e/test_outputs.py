"""No command destroys an input or earlier results."""

import json
import os
import resource
import signal
import stat
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from harness import OPTFLEET, SORT, Processes, complaint, read_line, run, run_json, until
from runnable import program

QUICK = ("--evaluations", 2, "-q")
TABLES = ("--csv", "r.csv", "--report", "r.html")


@pytest.fixture(scope="module")
def broker() -> Iterator[str]:
    started = Processes()
    yield started.serve("up", "--workers", 1).endpoint
    started.close()


@pytest.fixture(autouse=True)
def workplace(
    clean_environment: None, broker: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("OPTFLEET_BROKER", broker)
    monkeypatch.chdir(tmp_path)


def module(path: str, value: int = 1) -> str:
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f"define i32 @main() {{\n ret i32 {value}\n}}\n")
    return path


def files() -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(*args: object, **options: Any) -> str:
    before = files()
    line: str = complaint(*args, **{"code": 2, **options})
    assert files() == before
    return line


def searched(*args: object) -> list[str]:
    """The programs that a resumed run does not skip."""
    done = run("search", *QUICK, *args, "--results", "r.jsonl", "--resume", "--json")
    return [json.loads(line)["benchmark"] for line in done.stdout.splitlines()]


def disk_of(size: int) -> Callable[[], None]:
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("command", ["eval", "search"])
def test_an_output_is_no_input_under_any_name(command: str) -> None:
    module("p.ll")
    os.symlink("p.ll", "soft.ll")
    os.link("p.ll", "hard.ll")
    for name in ("p.ll", Path("p.ll").absolute(), "soft.ll", "hard.ll"):
        assert "is an input" in refused(command, "p.ll", "-o", name)
    assert "is an input" in refused(command, f"file://{Path('soft.ll').absolute()}", "-o", "p.ll")


def test_a_folder_of_programs_is_not_written_over() -> None:
    Path("corpus").mkdir()
    run("eval", module("p.ll"), "-o", "corpus/p.bc")
    assert "is an input" in refused("search", "corpus", "-o", "corpus/")
    module("corpus/z.ll")
    assert "is an input" in refused("search", "corpus", "--limit", 1, "-o", "corpus/z.ll")


def test_all_that_a_program_is_made_from_is_spared() -> None:
    for name in ("app/data.csv", "app/typed", "app/lib.ll", "app/table.inc", "app/system/more"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("\n")
    Path("app/p.c").write_text('#include "table.inc"\n#include <more>\nint main(void) {}\n')
    Path("app/p.toml").write_text(
        'sources = ["p.c", "lib.ll"]\ninputs = ["data.csv"]\nstdin = "typed"\n'
        'cflags = ["-isystem", "system"]\n'
    )
    os.symlink("app/p.toml", "link")
    for name in ("app/data.csv", "app/typed", "app/table.inc", "app/system/more", "link"):
        assert "is an input" in refused("search", "app/p.toml", "--csv", name)
    assert "is an input" in refused("eval", "app/p.toml", "-o", "app/lib.ll")
    entry = {"directory": "app", "file": "p.c", "command": "cc -isystem system -c p.c"}
    Path("commands.json").write_text(json.dumps([entry]))
    assert "is an input" in refused("search", "commands.json", "--report", "commands.json")


def test_a_key_is_an_input() -> None:
    run("keygen", "keys")
    assert "is an input" in refused("eval", SORT, "--keys", "keys/peer.key", "-o", "keys/peer.key")


def test_a_wildcard_after_a_flag_keeps_its_first_file() -> None:
    names = [module("a.ll"), module("b.ll", 2)]
    for command in ("eval", "search"):
        assert "wildcard" in refused(command, "-o", *names)
    assert "source" in refused("search", "--csv", *names)
    run("eval", "b.ll", "-o", "a.ll")
    try:
        os.setxattr("b.ll", "user.test", b"")
    except OSError:
        return  # this file system cannot record what a module was made from
    run("eval", "-o", *names)


def test_outputs_that_are_one_file_are_refused() -> None:
    os.symlink("r.csv", "link")
    assert "two outputs" in refused("search", SORT, "--csv", "r.csv", "--report", "link")
    assert "the log" in refused("search", SORT, "--log", "new.db", "--csv", "new.db-wal")
    same_name = [module("one/p.ll"), module("two/p.ll", 2)]
    assert "two outputs" in refused("search", *same_name, "-o", "out/")


def test_a_failed_run_keeps_earlier_results_and_its_own() -> None:
    run("search", module("a.ll"), *QUICK, *TABLES, "-o", "a.bc")
    refused("search", "missing.c", *QUICK, *TABLES, "-o", "a.bc", code=1)
    module("b.ll")
    before = files()
    done = run("search", "b.ll", "missing.c", *QUICK, *TABLES, code=1)
    assert before.items() < files().items()
    for name in ("r.partial.csv", "r.partial.html"):
        assert name in done.stderr and "b.ll" in Path(name).read_text()
    before = files()
    run("search", "b.ll", *QUICK, *TABLES)
    assert files().keys() == before.keys()
    assert "b.ll" in Path("r.csv").read_text() and "a.ll" not in Path("r.csv").read_text()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_stopped_keeps_earlier_results(processes: Processes, stop: int) -> None:
    run("search", module("a.ll"), *QUICK, *TABLES)
    before = files()
    search = processes.start("search", SORT, "--budget", "1h", *TABLES, stderr=subprocess.PIPE)
    assert "best" in read_line(search.stderr)
    search.send_signal(stop)
    until(lambda: search.poll() is not None)
    assert before.items() <= files().items()


def test_a_full_disk_leaves_each_file_as_it_was(monkeypatch: pytest.MonkeyPatch) -> None:
    searched(module("a.ll"), *TABLES)
    Path("out.ll").write_text("earlier")
    os.symlink("out.ll", "link.ll")
    full = {"code": 1, "preexec_fn": disk_of(16)}
    for name in ("out.ll", "link.ll"):
        assert "cannot write" in refused("eval", "a.ll", "-o", name, **full)
    assert "cannot write" in refused("search", "a.ll", *QUICK, "--report", "r.html", **full)
    nearly = {"code": 1, "preexec_fn": disk_of(Path("r.jsonl").stat().st_size + 16)}
    refused("search", module("b.ll", 2), *QUICK, "--results", "r.jsonl", "--resume", **nearly)
    monkeypatch.delenv("OPTFLEET_BROKER")
    run("eval", "a.ll", "--actions=-sroa", "--log", "run.db", "--workers", 1)
    os.symlink("r.csv", "link.csv")
    before = Path("r.csv").read_text()
    run("log", "export", "run.db", "-o", "link.csv", **full)
    assert Path("r.csv").read_text() == before


def test_a_link_and_the_permissions_outlast_a_new_output() -> None:
    Path("out.ll").write_text("earlier")
    os.chmod("out.ll", 0o660)
    os.symlink("out.ll", "link.ll")
    run("eval", module("p.ll"), "-o", "link.ll")
    assert Path("link.ll").is_symlink() and "@main" in Path("out.ll").read_text()
    assert stat.S_IMODE(os.stat("out.ll").st_mode) == 0o660


@pytest.mark.parametrize("flag", ["--csv", "--results", "--report"])
def test_a_stream_is_written_to(flag: str) -> None:
    command = ("search", module("a.ll"), module("b.ll", 2), *QUICK, flag)
    os.mkfifo("pipe")
    with subprocess.Popen(["timeout", "60", "cat", "pipe"], stdout=subprocess.PIPE) as reader:
        run(*command, "pipe")
        written = reader.communicate()[0]
    assert b"a.ll" in written and b"b.ll" in written and Path("pipe").is_fifo()
    Path("all").write_text("earlier\n")
    with open("all", "a") as stream:
        subprocess.run([OPTFLEET, *map(str, command), "/dev/stdout"], stdout=stream, check=True)
    text = Path("all").read_bytes()
    assert text.startswith(b"earlier\n") and written[:20] in text


def test_resuming_sees_an_edit_and_keeps_every_line() -> None:
    Path("p.c").write_text('#include "value.h"\nint main(void) { return VALUE; }\n')
    for value, is_new in [(3, True), (3, False), (4, True), (3, False)]:
        Path("value.h").write_text(f"#define VALUE {value}\n")
        assert searched("p.c", "-o", "p.ll", "--csv", "r.csv") == ["p.c"] * is_new
        assert f"ret i32 {value}" in Path("p.ll").read_text()
        assert len(Path("r.csv").read_text().splitlines()) == 2
    assert len(Path("r.jsonl").read_text().splitlines()) == 3
    run("validate", "r.jsonl")
    assert searched("./p.c") == []


def test_resuming_sees_an_edit_of_a_manifests_input() -> None:
    path = str(program(Path(), "", inputs=["data"]))
    for text, is_new in [("1", True), ("1", False), ("2", True)]:
        Path("data").write_text(text)
        assert searched(path) == [path] * is_new


def test_resuming_sees_other_settings() -> None:
    assert searched(module("p.ll")) == ["p.ll"]
    others = ["--seed=1", "--cflag=-g", "--strategy=hill", "--unsafe", "--start=-dce"]
    for flag in [*others, "--evaluations=3", "--budget=1h"]:
        assert (searched("p.ll", flag), searched("p.ll", flag)) == (["p.ll"], [])
    assert searched("p.ll", "--seed=0", "--strategy=guided") == []
    flags = ("--results", "r.jsonl", "--resume", "--objective", "ObjectTextSizeBytes")
    assert "another file" in refused("search", "p.ll", *flags)


def test_lines_without_content_and_settings_are_read_and_kept() -> None:
    results = [run_json("search", module(name), *QUICK) for name in ("a.ll", "b.ll")]
    for result in results:
        del result["program_id"], result["settings"]
    text = "".join(json.dumps(result) + "\n" for result in results)
    Path("r.jsonl").write_text(text)
    assert "2 of 2" in run("validate", "r.jsonl").stdout
    assert searched(module("a.ll", 2), "--csv", "r.csv") == ["a.ll"]
    assert Path("r.jsonl").read_text().startswith(text) and "b.ll" in Path("r.csv").read_text()
    assert "2 of 2" in run("validate", "r.jsonl").stdout


def test_a_reproducer_replaces_neither_its_program_nor_another() -> None:
    flags = ("--actions=trigger-crash-module", "--no-shrink", "-o", ".")
    module("input.ll")
    for _ in range(2):
        before = files()
        folder = run_json("validate", "input.ll", *flags, code=1)["reproducer"]
        assert before.items() < files().items() and Path(folder, "reproduce.sh").exists()


def test_keygen_replaces_only_a_key_that_it_has_revoked() -> None:
    run("keygen", "other")
    run("keygen", "keys", "--peer", "laptop")
    os.rename("other/peer.key", "keys/peer.key")
    assert "never replaced" in refused("keygen", "keys")
    run("keygen", "keys", "--revoke", "laptop", "--peer", "laptop")
