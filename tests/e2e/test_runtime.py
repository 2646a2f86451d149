"""Building, running, checking and containing programs. No test here asserts on a timing."""

import os
import signal
from pathlib import Path

import pytest
from harness import (
    SORT,
    Processes,
    complaint,
    descendants,
    is_running,
    run,
    run_json,
    status,
    until,
)
from runnable import BREAKS, note, program


@pytest.fixture(scope="module", params=["namespaces", "plain"])
def either(request, tmp_path_factory):
    """A fleet that uses namespaces if it can, and one that does without."""
    folder = tmp_path_factory.mktemp("scratch")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", str(folder))
        patch.setenv("OPTFLEET_CORES_FILE", str(folder / "cores"))
        patch.setenv("OPTFLEET_NAMESPACES", "1" if request.param == "namespaces" else "0")
        patch.setenv("OPTFLEET_ALLOW_WRITE", str(tmp_path_factory.getbasetemp()))
        patch.setenv("A_SECRET", "1")
        started = Processes()
        up = started.serve("up", "--workers", 1)
    up.kind, up.scratch = request.param, folder
    yield up
    started.close()
    assert not list(folder.glob("optfleet-run-*"))


usual = pytest.mark.parametrize("either", ["namespaces"], indirect=True)


@pytest.fixture(autouse=True)
def own_cores(tmp_path, monkeypatch):
    monkeypatch.setenv("OPTFLEET_CORES_FILE", str(tmp_path / "cores"))


def observe(up, path, spaces="Runtime", actions="", code=0, flags=()):
    arguments = ("--connect", up.endpoint, "--observe", spaces, f"--actions={actions}", *flags)
    return run_json("eval", path, *arguments, code=code)


def programs_under(pid):
    def name(child):
        try:
            return Path(f"/proc/{child}/comm").read_text().strip()
        except OSError:
            return ""

    return [child for child in descendants(pid) if name(child) == "a.out"]


def worker_pids(up):
    return [worker["pid"] for worker in status(up.endpoint)["workers"]]


@usual
def test_each_space_of_a_run(either):
    spaces = "Runtime?runs=3,CpuTime,RetiredInstructions,Buildtime,IsBuildable,IsRunnable"
    seen = list(observe(either, SORT, spaces, "-O2")["observations"].values())
    runtimes, cpu_times, retired, buildtimes, *flags = seen
    assert (len(runtimes), len(cpu_times), len(buildtimes), flags) == (3, 3, 1, [1, 1])
    assert len(retired) in (0, 3) and min(runtimes + cpu_times + buildtimes + retired) > 0
    again = list(observe(either, SORT, spaces, "-O2")["observations"].values())
    assert again[0] != runtimes and again[3] != buildtimes


@usual
def test_a_program_without_a_manifest_is_not_runnable(either, tmp_path):
    source = program(tmp_path, "return 0;").with_suffix(".c")
    sizes = "TextSizeBytes,ObjectTextSizeBytes"
    runnable, text, object_text = observe(either, source, f"IsRunnable,{sizes}")[
        "observations"
    ].values()
    assert (runnable, text) == (0, object_text)
    flags = ("--connect", either.endpoint, "--observe")
    assert "has no manifest" in complaint("eval", source, *flags, "Runtime")
    assert "runs=1 to 10000" in complaint("eval", SORT, *flags, "Runtime?runs=0", code=2)
    # The same state, which the cache must not answer for with the object's size.
    linked = observe(either, source.with_suffix(".toml"), f"{sizes},TextSizeO0")["observations"]
    assert linked["TextSizeO0"] == linked["TextSizeBytes"] > linked["ObjectTextSizeBytes"] == text


@usual
def test_two_warm_ups_and_five_runs_are_seven_executions(either, tmp_path):
    path = program(tmp_path, note(tmp_path / "count"))
    for executions in (7, 14):
        (samples,) = observe(either, path, "Runtime?runs=5&warmups=2")["observations"].values()
        assert (len(samples), len((tmp_path / "count").read_text())) == (5, executions)


@usual
def test_a_manifest_is_followed(either, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/in.txt").write_text("input")
    (tmp_path / "typed").write_text("typed")
    (tmp_path / "empty").write_text("")
    body = """
        char word[99], typed[99], made[99];
        FILE *in = fopen(argv[1], "r+"), *out = fopen("out/result", "a");
        fscanf(in, "%s", word), scanf("%s", typed), fscanf(fopen("made", "r"), "%s", made);
        fprintf(out, "%s %s %s %s %s %g", word, typed, made, argv[2], getenv("MODE"),
                cbrt(4 * argc - 4));
        rewind(in), fputs("spoil", in), fclose(in);
        if (getenv("A_SECRET")) abort();
        return 3;"""
    path = program(
        tmp_path,
        body,
        before="#include <math.h>",
        ldflags=["-lm"],
        inputs=["data/in.txt", "empty"],
        stdin="typed",
        args=["data/in.txt", "$a 'b'"],
        env={"MODE": "é"},
        outputs=["out/result"],
        setup=["sh", "-c", "test -f empty && echo made >made"],
        check=["grep", "-qxF", "input typed made $a 'b' é 2", "out/result"],
    )
    for actions in ("", "-O2"):
        assert observe(either, path, "Runtime?runs=3", actions)["outcome"] == "PASS"


@usual
@pytest.mark.parametrize(
    ("body", "manifest", "outcome", "message"),
    [
        ("if (optimised()) raise(SIGSEGV);", {}, "EXEC_FAILED", "killed by SIGSEGV"),
        ("return optimised();", {}, "EXEC_FAILED", "exited with status 1"),
        ("return 2 - optimised();", {}, "EVAL_FAILED", "exit status"),
        ('printf("%d", optimised());', {}, "EVAL_FAILED", "standard output"),
        ('fputc(optimised(), fopen("o", "w"));', {"outputs": ["o"]}, "EVAL_FAILED", "the o of"),
        ('if (!optimised()) fopen("o", "w");', {"outputs": ["o"]}, "EVAL_FAILED", "did not write"),
        (
            'if (optimised()) fopen("bad", "w");',
            {"check": ["test", "!", "-e", "bad"]},
            "EVAL_FAILED",
            "check command 1 of the program",
        ),
        (
            "void absent(void); if (__builtin_constant_p(one)) absent();",
            {},
            "COMPILE_FAILED",
            "undefined",
        ),
        ("", {"ldflags": ["-lnonesuch"]}, "COMPILE_FAILED", "nonesuch"),
        ("", {"setup": ["no-such-tool"]}, "EXEC_FAILED", "could not be started: no-such-tool"),
    ],
)
def test_each_failure_has_its_outcome(either, tmp_path, body, manifest, outcome, message):
    path = program(tmp_path, "int one = 1;" + body, **manifest)
    result = observe(either, path, "Runtime,IrSha1", BREAKS, code=1)
    assert (result["outcome"], result["observations"]["Runtime"]) == (outcome, [])
    assert message in result["message"]
    assert result["state_id"] == observe(either, path, "IrSha1")["state_id"]


@usual
def test_a_failed_pass_runs_nothing(either, tmp_path):
    path = program(tmp_path, note(tmp_path / "count"))
    assert observe(either, path, actions="trigger-crash-module", code=1)["outcome"] == "OPT_FAILED"
    assert not (tmp_path / "count").exists()


@usual
def test_output_that_differs_from_run_to_run_is_refused_unless_ignored(either, tmp_path):
    body = note(tmp_path / "n") + f'printf("%ld", ftell(fopen("{tmp_path}/n", "a")));'
    flags = ("--connect", either.endpoint, "--observe", "Runtime?runs=2")
    assert "from run to run" in complaint("eval", program(tmp_path, body), *flags)
    run("eval", program(tmp_path, body, ignore_stdout=True), *flags)


@usual
def test_a_library_that_cannot_be_loaded_is_named(either, tmp_path, clang):
    (tmp_path / "gone.c").write_text("int gone(void) { return 0; }")
    assert os.spawnl(
        os.P_WAIT, clang, clang, "-shared", tmp_path / "gone.c", "-o", tmp_path / "libgone.so"
    ) == 0  # fmt: skip
    path = program(tmp_path, "int gone(); return gone();", ldflags=[f"-L{tmp_path}", "-lgone"])
    said = complaint("eval", path, "--connect", either.endpoint, "--observe", "Runtime")
    assert "libgone.so" in said


# Each would stop by itself, well short of harming the host, if nothing stopped it.
RUNAWAYS = {
    "time limit": "if (!fork()) { setsid(); if (fork()) _exit(0); } alarm(30); for (;;) pause();",
    "256 processes": "for (int i = 0; i < 400; i++) if (!fork()) break; sleep(30);",
    "memory limit": "for (int i = 0; i < 600; i++) memset(kept = malloc(1 << 20), 1, 1 << 20);"
    "sleep(30);",
    "output limit": "signal(SIGXFSZ, SIG_IGN); static char page[1 << 20];"
    "for (int i = 0; i < 300; i++) write(1, page, sizeof page); sleep(30);",
}


@pytest.mark.parametrize("limit", RUNAWAYS)
def test_a_runaway_is_stopped_and_the_worker_lives(either, tmp_path, limit):
    seconds = 1 if limit == "time limit" else 25
    body = f"if (optimised()) {{ {RUNAWAYS[limit]} }}"
    path = program(tmp_path, body, before="void *volatile kept;", timeout_seconds=seconds)
    workers = worker_pids(either)
    flags = ("--memory-mb", 400)
    result = observe(either, path, actions=BREAKS, code=1, flags=flags)
    assert result["outcome"] == "EXEC_FAILED" and limit in result["message"]
    assert not programs_under(either.pid)
    assert observe(either, path)["outcome"] == "PASS"
    assert worker_pids(either) == workers


def test_a_child_does_not_outlive_a_program_that_passes(either, tmp_path):
    path = program(tmp_path, "if (!fork()) { setsid(); sleep(30); }")
    assert observe(either, path)["outcome"] == "PASS"
    assert not programs_under(either.pid)


@usual
def test_a_folder_left_in_any_state_is_cleared(either, tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept/file").write_text("")
    body = f"""
        if (access("d", F_OK) == 0) abort();
        symlink("{tmp_path}/kept", "link");
        for (int i = 0; i < 300; i++) mkdir("d", 0700), chdir("d");
        mkdir("shut", 0);"""
    path = program(tmp_path, body, before="#include <sys/stat.h>")
    for _ in range(2):
        assert observe(either, path)["outcome"] == "PASS"
    assert (tmp_path / "kept/file").exists()


@usual
def test_a_program_has_no_network_where_the_kernel_allows(either, tmp_path):
    if os.spawnlp(os.P_WAIT, "unshare", "unshare", "-Urn", "true") != 0:
        pytest.skip("this kernel gives no namespaces")
    check = ["sh", "-c", f"readlink /proc/self/ns/net >{tmp_path}/net"]
    observe(either, program(tmp_path, "", check=check))
    assert (tmp_path / "net").read_text().strip() != os.readlink("/proc/self/ns/net")


@pytest.mark.parametrize("victim", ["job", "client"])
def test_nothing_is_left_running_after_a_sigkill(either, tmp_path, processes, victim):
    body = f'if (access("{tmp_path}/enough", F_OK)) {{ if (!fork()) setsid(); sleep(50); }}'
    flags = ("--connect", either.endpoint, "--observe", "Runtime")
    client = processes.start("eval", program(tmp_path, body), *flags)
    until(lambda: len(programs_under(either.pid)) == 2)
    running, scratch = programs_under(either.pid), list(either.scratch.glob("optfleet-run-*"))
    (tmp_path / "enough").touch()
    os.kill(worker_pids(either)[0] if victim == "job" else client.pid, signal.SIGKILL)
    until(lambda: not any(map(is_running, running)))
    if victim == "job":
        assert client.wait(30) == 0
        until(lambda: not scratch[0].exists())


def test_a_worker_without_a_linker_says_so(monkeypatch):
    monkeypatch.setenv("OPTFLEET_LINKER", "no-such-cc")
    said = complaint("eval", SORT, "--workers", 1, "--observe", "Runtime")
    assert "has no no-such-cc to link with; install clang" in said


def test_two_supervisors_never_time_on_one_core_at_once(tmp_path, processes, monkeypatch):
    monkeypatch.setenv("OPTFLEET_ALLOW_WRITE", str(tmp_path))
    broker = processes.serve("broker")
    core = {min(os.sched_getaffinity(0))}
    for _ in range(2):
        pin = {"preexec_fn": lambda: os.sched_setaffinity(0, core)}
        processes.start("worker", "--connect", broker.endpoint, "--jobs", 1, **pin)
    until(lambda: len(worker_pids(broker)) == 2)
    trace = tmp_path / "trace"
    path = program(tmp_path, note(trace, "(") + "usleep(20000);" + note(trace, ")"))
    flags = ("--connect", broker.endpoint, "--observe", "Runtime?runs=15")
    clients = [processes.start("eval", path, *flags) for _ in range(3)]
    assert [client.wait(60) for client in clients] == [0, 0, 0]
    assert all(worker["answered"] for worker in status(broker.endpoint)["workers"])
    assert trace.read_text().replace("()", "") == ""


def test_a_timing_worker_gets_all_timed_runs_and_nothing_else(processes):
    up = processes.serve("up", "--workers", 1)
    timer = processes.start("worker", "--connect", up.endpoint, "--jobs", 1, "--timing-only")
    until(lambda: len(worker_pids(up)) == 2)

    def answered():
        return {w["timing_only"]: w["answered"] for w in status(up.endpoint)["workers"]}

    observe(up, SORT, "Autophase,Buildtime", "-O1")
    before = answered()
    assert before[True] == 0
    observe(up, SORT, "Runtime", "-O1")
    assert answered()[False] == before[False] and answered()[True] > 0
    timer.terminate()
    assert timer.wait(30) == 0
    assert observe(up, SORT, "Runtime", "-O1")["outcome"] == "PASS"


@usual
def test_a_search_returns_only_what_passes_its_check(either, tmp_path):
    source = tmp_path / "throws.cpp"
    source.write_text("int main(int n, char **) { try { if (n) throw n; } catch (int) {} }")
    path = tmp_path / "throws.toml"
    path.write_text('sources = ["throws.cpp"]')
    flags = ("--connect", either.endpoint, "--objective", "Runtime", "--evaluations", 4)
    results = tmp_path / "results.jsonl"
    found = run_json("search", path, *flags, "--start=-lowerinvoke -O3", "--results", results)
    assert found["evaluations"] == 4 and found["rejected"] >= 1
    assert "-lowerinvoke" not in found["actions"]
    assert found["ratio_low"] <= found["ratio"] <= found["ratio_high"] and found["ratio"] >= 1
    assert found["confirmed"] == (found["ratio_low"] > 1)
    assert min(found["initial"], found["baseline"], found["best"]) > 0
    assert run_json("validate", results, "--connect", either.endpoint)["output_checked"]
    broken = program(tmp_path, "return optimised();")
    assert "fails after default<O3>" in complaint("search", broken, *flags)


@usual
def test_a_search_confirms_a_winner_with_fresh_runs(either, tmp_path):
    """The baseline sleeps, so the unoptimised program wins by a margin that no load can hide."""
    path = program(tmp_path, "if (optimised()) usleep(60000);")
    flags = ("--connect", either.endpoint, "--objective", "Runtime", "--evaluations", 2)
    found = run_json("search", path, *flags, "--start=-dce")
    assert (found["actions"], found["confirmed"]) == (["-dce"], True)
