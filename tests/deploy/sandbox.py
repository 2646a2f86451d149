"""What the checks in this folder share. Each is a command, since it needs tools or root."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import BUILD, OPTFLEET, ROOT, check_log, count_rows, query, run_json, until

__all__ = ["BUILD", "ROOT", "check_log", "count_rows", "query", "until"]

DEPLOY = ROOT / "deploy"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def need(*tools):
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        sys.exit(f"this check needs {', '.join(missing)} on the PATH; see docs/reference/deploy.md")


def output(*words, code=0, **options):
    done = subprocess.run(
        list(map(str, words)), capture_output=True, text=True, timeout=600, check=False, **options
    )
    assert done.returncode == code, f"{words}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout if code == 0 else done.stderr


def isolated(main, seconds=600):
    """Calls main(scratch folder) with no network but loopback, and no process outlives it."""
    need("unshare", "ip")
    if sys.argv[1:2] != ["--isolated"]:
        user = [] if os.geteuid() == 0 else ["--map-root-user"]
        spaces = ["--net", "--uts", "--pid", "--kill-child", "--mount-proc"]
        script = f'ip link set lo up && timeout --foreground {seconds} "$@"; exit $?'
        with tempfile.TemporaryDirectory(prefix="deploy") as folder:
            again = [sys.executable, "-u", sys.argv[0], "--isolated", folder, *sys.argv[1:]]
            command = ["unshare", *user, *spaces, "sh", "-c", script, "sh", *again]
            sys.exit(subprocess.run(command, check=False).returncode)
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("this is not a network namespace of its own; run the file without --isolated")
    socket.sethostname("localhost")
    folder = Path(sys.argv[2])
    del sys.argv[1:3]
    for name in [name for name in os.environ if name.startswith(("OPTFLEET_", "SLURM_", "SBATCH"))]:
        del os.environ[name]
    os.environ["PATH"] = f"{OPTFLEET.parent}:{os.environ['PATH']}"
    os.chdir(folder)
    try:
        main(folder)
    except Exception:
        for path in sorted(folder.rglob("*.out")):
            lines = path.read_text(errors="replace").splitlines()
            print(f"--- {path.name}", *lines[-15:], sep="\n", file=sys.stderr)
        raise


@contextlib.contextmanager
def daemon(name, *words, **options):
    with open(f"{name}.out", "a") as lines:
        process = subprocess.Popen(list(map(str, words)), stdout=lines, stderr=lines, **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@contextlib.contextmanager
def fleet_of(commands, keys, log):
    """Runs the command lines that a deployment would, and checks that they make a fleet.

    `commands` maps a part to its words and variables. The broker must be at port 7455.
    """
    with contextlib.ExitStack() as stack:
        parts = [
            stack.enter_context(daemon(part, *words, env={**os.environ, **variables}))
            for part, (words, variables) in commands.items()
        ]
        where = ["--connect", "tcp://127.0.0.1:7455", "--keys", keys]
        until(lambda: subprocess.run(["optfleet", "status", *where], **QUIET).returncode == 0)
        result = run_json("search", "builtin-v0/sort", "--budget", "1s", *where)
        yield
    assert [part.returncode for part in parts] == [0] * len(parts)
    assert result["steps"] > 0
    check_log(log, result["steps"])
