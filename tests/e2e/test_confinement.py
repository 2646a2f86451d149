"""Nothing that a client sends can use the files of a worker's user."""

import ctypes
import os
import socket
import struct
import subprocess

import pytest
from harness import SORT, Processes, complaint, run, run_json
from runnable import program

SECRET = "the_users_own_text"


def hide_landlock():
    """Makes landlock_create_ruleset() fail with ENOSYS here and in all descendants."""
    steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (0x06, 0, 0, 0x50026), (0x06, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
    assert prctl(38, word(1), word(0), word(0), word(0)) == 0  # no_new_privs
    assert prctl(22, word(2), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0


def start(processes, *flags, **options):
    up = processes.start("up", "--bind=tcp://127.0.0.1:0", "--workers=1", *flags, **options)
    up.endpoint = up.stdout.readline().strip()
    return up


def has_namespaces():
    command = ["unshare", "-Urnmpf", "--mount-proc", "true"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


@pytest.fixture(scope="module", params=["namespaces", "plain", "unconfined"])
def up(request, tmp_path_factory):
    """The unconfined fleet shows that each attempt would otherwise succeed."""
    kind, folder = request.param, tmp_path_factory.mktemp("fleet")
    if kind == "namespaces" and not has_namespaces():
        pytest.skip("this kernel gives no namespaces")
    for name in "read", "write":
        (folder / name).mkdir()
    (folder / "read/file").write_text("")
    environment = {
        **os.environ,
        "TMPDIR": str(folder),
        "OPTFLEET_CORES_FILE": str(folder / "cores"),
        "OPTFLEET_NAMESPACES": str(int(kind == "namespaces")),
        "OPTFLEET_ALLOW_READ": f"/no/such/folder:{folder}/read",
        "OPTFLEET_ALLOW_WRITE": f"{folder}/write",
    }
    environment.pop("OPTFLEET_KEYS", None)
    processes = Processes()
    hide = hide_landlock if kind == "unconfined" else None
    started = start(processes, "--allow-unconfined", env=environment, preexec_fn=hide)
    started.kind, started.folder, started.confined = kind, folder, not hide
    yield started
    processes.close()


@pytest.fixture
def secret(tmp_path):
    path = tmp_path / "peer.key"
    path.write_text(SECRET + "\n")
    path.chmod(0o600)
    return path


def evaluate(up, path, *flags, code=0):
    return run("eval", path, "--connect", up.endpoint, "--observe=Runtime", *flags, code=code)


def test_a_program_reaches_only_what_is_allowed(up, secret, tmp_path, monkeypatch):
    for name in "removed", "moved", "cut":
        (tmp_path / name).write_text("text")
    allowed = {
        "own folder": '!mkdir("d", 0700) && fopen("f", "w") && !rename("f", "d/f")',
        "home": 'fopen(strcat(strcpy(text, getenv("HOME")), "/h"), "w") && fopen("h", "r")',
        "streams": 'fopen("/dev/stdout", "w") && fopen("/dev/null", "w")',
        "own maps": 'fopen("/proc/self/maps", "r")',
        "shell": '!system("echo | sort | cat >sorted")',
        "socket pair": "!socketpair(AF_UNIX, SOCK_STREAM, 0, pair)",
        "allowed to read": f'fopen("{up.folder}/read/file", "r")',
    }
    refused = {
        "read": f'fopen("{secret}", "r")',
        "append": f'fopen("{secret}", "a")',
        "create": f'fopen("{tmp_path}/new", "w")',
        "list": f'opendir("{tmp_path}")',
        "remove": f'!unlink("{tmp_path}/removed")',
        "move": f'!rename("{tmp_path}/moved", "moved")',
        "truncate": f'!truncate("{tmp_path}/cut", 0)',
        "hard link": f'!link("{secret}", "hard")',
        "soft link": f'!symlink("{secret}", "soft") && fopen("soft", "r")',
        "only allowed to read": f'fopen("{up.folder}/read/file", "a")',
        "cached executable": '!system("cat ../[0-9]* >/dev/null")',
        "scratch folders": f'opendir("{up.folder}")',
        "etc": 'fopen("/etc/passwd", "r")',
        "fleet's environment": f'fopen("/proc/{up.pid}/environ", "r")',
        "fleet's root": f'fopen("/proc/{up.pid}/root{secret}", "r")',
        "warden's memory": 'sprintf(text, "/proc/%d/mem", getppid()) && fopen(text, "r")',
        "ipc socket": "!connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&to, sizeof to)",
        "datagram pair": "!socketpair(AF_UNIX, SOCK_DGRAM, 0, pair)",
        "network socket": "socket(AF_INET, SOCK_STREAM, 0) >= 0",
    }
    if up.kind != "plain":
        refused["mode"] = f'!chmod("{secret}", 0644)'
    headers = "".join(f"#include <{h}.h>\n" for h in ("dirent", "sys/socket", "sys/stat", "sys/un"))
    body = f"""char text[4096]; int pair[2];
        struct sockaddr_un to = {{AF_UNIX, "../../broker"}};
        FILE *report = fopen("{up.folder}/write/report", "w");"""
    for name, attempt in (allowed | refused).items():
        body += f'\nif ({attempt}) fputs("{name}\\n", report);'
    monkeypatch.chdir(up.folder)  # a socket's path must be short
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("broker")
        listener.listen()
        evaluate(up, program(tmp_path, body, before=headers))
    succeeded = (up.folder / "write/report").read_text().splitlines()
    assert succeeded == list(allowed if up.confined else allowed | refused)


@pytest.mark.parametrize(
    "manifest",
    [
        {"setup": ["cp", "SECRET", "copy"]},
        {"check": ["sh", "-c", "echo >SECRET.new"]},
        {"ldflags": ["-Wl,-Map=SECRET.new"]},
        {"ldflags": ["-Wl,--format=binary,SECRET,--format=default"]},
    ],
    ids=["setup", "check", "linker writes", "linker reads"],
)
def test_commands_and_the_linker_are_confined_too(up, secret, tmp_path, manifest):
    keys = {k: [w.replace("SECRET", str(secret)) for w in words] for k, words in manifest.items()}
    said = evaluate(up, program(tmp_path, "", **keys), code=int(up.confined)).stderr
    if up.confined:
        assert "OPTFLEET_ALLOW_READ" in said and not list(tmp_path.glob("*.new"))


@pytest.mark.parametrize("up", ["plain"], indirect=True)
def test_the_worker_follows_no_link_that_a_command_leaves(up, secret, tmp_path):
    link = f'system("rm -r out; ln -s {tmp_path} out");'
    for keys in {"body": link}, {"body": "", "setup": ["ln", "-s", str(tmp_path), "out"]}:
        path = program(tmp_path, **keys, outputs=[f"out/{secret.name}"])
        assert "did not write" in evaluate(up, path, code=1).stderr
        assert secret.exists()
    (tmp_path / "in").write_text("")
    path = program(tmp_path, "", stdin="in", setup=["ln", "-sf", str(secret), "in"])
    assert "Permission denied" in evaluate(up, path, code=1).stderr


@pytest.mark.parametrize("up", ["unconfined"], indirect=True)
@pytest.mark.parametrize("directive", [".incbin", ".include"])
def test_assembly_reads_no_file_on_any_kernel(up, secret, tmp_path, directive):
    secret.write_text(f".globl {SECRET}\n{SECRET}: nop\n")
    text = f"{directive} \\22{secret}\\22"
    inline = f'define void @f() {{\n call void asm sideeffect "{text}", ""()\n ret void\n}}'
    for module in f'module asm "{text}"', inline:
        (tmp_path / "a.ll").write_text(module)
        flags = ("--connect", up.endpoint, "--observe=ObjectTextSizeBytes")
        assert "assembly may not read files" in complaint("eval", tmp_path / "a.ll", *flags)


def test_a_program_has_a_tmp_of_its_own(tmp_path):
    if not has_namespaces():
        pytest.skip("this kernel gives no namespaces")
    body = 'if (!tmpfile() || !fopen("/tmp/made", "w") || !fopen("made", "r")) abort();'
    run("eval", program(tmp_path, body), "--workers=1", "--observe=Runtime")


def test_a_linker_under_the_home_folder_opens_only_its_toolchain(clang, tmp_path, monkeypatch):
    prefix = tmp_path / "tools [1]"
    for name in "bin", "lib", "share":
        (prefix / name).mkdir(parents=True)
        (prefix / name / "file").write_text("")
    (prefix / "bin/cc").write_text(f'#!/bin/sh\ncat "{prefix}/lib/file" && exec {clang} "$@"')
    (prefix / "bin/cc").chmod(0o700)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("LIBRARY_PATH", f"{tmp_path}:.")
    monkeypatch.setenv("OPTFLEET_LINKER", "bin/cc")
    path = program(tmp_path, f'if (fopen("{prefix}/share/file", "r")) abort();')
    run("eval", path, "--workers=1", "--observe=Runtime", cwd=prefix)


def test_without_landlock_only_a_private_fleet_runs_programs_unasked(processes):
    flags = ("--connect", start(processes, preexec_fn=hide_landlock).endpoint)
    for space in "Runtime", "TextSizeBytes":
        assert "--allow-unconfined" in complaint("eval", SORT, *flags, "--observe", space)
    run("eval", SORT, *flags, "--actions=-sroa", "--observe=ObjectTextSizeBytes")
    private = run_json("eval", SORT, "--workers=1", "--observe=Runtime", preexec_fn=hide_landlock)
    assert private["outcome"] == "PASS"
