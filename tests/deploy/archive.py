"""Unpacks and runs the archive as an ordinary user, with no library, compiler or network.

    make archive && sudo .venv/bin/python tests/deploy/archive.py dist/optfleet-*.tar.gz

The root file system holds only a static BusyBox (Debian: busybox-static), /proc and /dev/null.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import sandbox
from sandbox import check_log, output

ACTIONS = "--actions=-mem2reg -instcombine -gvn"
FLEET = """
optfleet broker --bind tcp://0.0.0.0:0 --endpoint-file fleet.json --logging >&2 & parts=$!
export OPTFLEET_BROKER=fleet.json
optfleet logger --db shared.db & parts="$! $parts"
optfleet worker --jobs 1 & parts="$! $parts"
optfleet search sort.bc --budget 1s --json
for part in $parts; do kill $part; wait $part; done
"""


def make_root(root, archive):
    for name in ("bin", "dev", "home", "proc", "tmp"):
        (root / name).mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), root / "bin")
    for name in ("chmod", "ln", "mkdir", "mv", "rm", "sh", "tar"):
        (root / "bin" / name).symlink_to("busybox")
    shutil.copy(archive, root / "home/archive.tar.gz")
    for name in ("home", "tmp"):
        os.chown(root / name, 1000, 1000)
    (root / "dev/null").touch()
    output("mount", "--bind", "/dev/null", root / "dev/null")
    output("mount", "-t", "proc", "proc", root / "proc")


def main(folder):
    root, home = folder / "root", folder / "root/home"
    make_root(root, sys.argv[1])
    chroot = shutil.which("chroot")

    def shell(script, code=0):
        words = [chroot, "--userspec=1000:1000", root, "/bin/sh", "-ec", f"cd; {script}"]
        return output(*words, code=code, env={"PATH": "/home/bin:/bin", "HOME": "/home"})

    def host(*words):
        return json.loads(output("optfleet", *words, "--workers=1", "--json"))

    shell("tar xzf archive.tar.gz; mv optfleet-* first; first/bin/optfleet status --workers 1")
    shell("mv first 'moved: here'; mkdir bin; ln -s '../moved: here/bin/optfleet' bin")
    shell("chmod -R a-w 'moved: here'")
    print("ok: it runs after a move, read-only and through a link")

    host("eval", "builtin-v0/sort", "-o", home / "sort.bc")
    programs = ["builtin-v0/sort", "builtin-v0/ledger"]
    has_clang = (home / "moved: here/bin/optfleet-clang").exists()
    for program in programs if has_clang else ():
        result = json.loads(shell(f"optfleet eval {program} '{ACTIONS}' --workers 1 --json"))
        assert result["state_id"] == host("eval", program, ACTIONS)["state_id"]
        print(f"ok: {program} compiles, and reaches the state that it does on the host")
    if not has_clang:
        assert "clang" in shell("optfleet eval builtin-v0/sort --workers 1", code=1)
        print("ok: without clang, a source is refused")

    sizes = "optfleet eval sort.bc --workers 1 --json --observe ObjectTextSizeBytes"
    assert json.loads(shell(sizes))["observations"]["ObjectTextSizeBytes"] > 0
    for script, log in (
        ("optfleet search sort.bc --workers 1 --budget 1s --log private.db --json", "private.db"),
        (FLEET, "shared.db"),
    ):
        result = json.loads(shell(script))
        assert result["best"] < result["initial"]
        check_log(home / log, result["steps"])
        print(f"ok: a search on bitcode left each step in {log}")

    shell("chmod u+w moved*/lib; rm -f moved*/lib/ld.so")
    assert "keep the archive's folder whole" in shell("optfleet --help", code=1)


if __name__ == "__main__":
    if os.geteuid() != 0 or len(sys.argv) < 2:
        sys.exit(__doc__)
    sandbox.need("busybox", "chroot")
    sys.argv[-1] = str(Path(sys.argv[-1]).resolve())
    sandbox.isolated(main)
