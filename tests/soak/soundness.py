"""Looks for wrong programs, by differential runs. docs/results.md has the method.

python tests/soak/soundness.py builds FOLDER...   each C or C++ program there, against clang's build
python tests/soak/soundness.py passes [--actions sound] [--sequences N] PROGRAM...
"""

import argparse
import collections
import json
import random
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import optfleet

NETWORK = re.compile(rb"socket|getaddrinfo|evdns|evhttp|curl")
SHAPES = ["", "-sroa", "-sroa -simplifycfg -instcombine -loop-rotate", "-Oz", "-O3"]


def native_output(source, flags, libraries, folder):
    """What clang's build prints. None unless it builds, ends well, and does the same each time."""
    major = optfleet.default_fleet().status()["llvm_version"].partition(".")[0]
    driver = f"clang{'' if source.suffix == '.c' else '++'}-{major}"
    command = [driver, "-w", "-O0", *flags, source, *libraries, "-o", folder / "a.out"]
    if subprocess.run(command, capture_output=True).returncode:
        return None
    try:
        runs = [
            subprocess.run(["./a.out"], cwd=folder, input=b"", capture_output=True, timeout=2)
            for _ in range(3)
        ]
    except subprocess.TimeoutExpired:
        return None
    same = len({(run.returncode, run.stdout) for run in runs}) == 1
    return runs[0] if same and runs[0].returncode >= 0 else None


def write_manifest(source, flags, libraries, expected, folder):
    """Its check runs the build once more, and compares that with clang's."""
    (folder / "expected").write_bytes(expected.stdout)
    compare = f"./a.out >actual; test $? = {expected.returncode} && cmp actual expected"
    settings = {"sources": [str(source)], "cflags": flags, "ldflags": libraries}
    settings |= {"inputs": ["expected"], "check": ["sh", "-c", compare]}
    path = folder / "program.toml"
    path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
    return path


def validate(*arguments):
    command = ["optfleet", "validate", "--json", *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def check_builds(options, scratch):
    flags, libraries = shlex.split(options.cflags), shlex.split(options.ldflags)
    manifests = []
    for source in sorted(path for top in options.folders for path in top.rglob("*.c*")):
        text = source.read_bytes() if source.suffix in (".c", ".cc", ".cpp") else b""
        if re.search(rb"\bmain\s*\(|\bTEST(_F)?\(", text) and not NETWORK.search(text):
            folder = scratch / f"{len(manifests)}-{source.name}"
            folder.mkdir()
            if expected := native_output(source, flags, libraries, folder):
                manifests.append(write_manifest(source, flags, libraries, expected, folder))
    return validate(*manifests, "--actions=-mem2reg", "--actions=-O3", "--actions=-Oz")


def check_passes(options, scratch):
    draw = random.Random(options.seed)
    actions = optfleet.ACTION_SETS[options.actions]
    rows = []
    for program in options.programs:
        for _ in range(options.sequences):
            sequence = [draw.choice(SHAPES[:3]), *draw.choices(actions, k=options.length)]
            sequence.append(draw.choice(SHAPES))  # a fault may show only after more passes
            rows.append(f"{program},,0,{' '.join(sequence)}\n")
    (scratch / "sequences.csv").write_text("".join(rows))
    return validate(scratch / "sequences.csv")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a new folder for the manifests")
    commands = parser.add_subparsers(required=True)
    builds = commands.add_parser("builds")
    builds.add_argument("folders", nargs="+", type=Path)
    builds.add_argument("--cflags", default="")
    builds.add_argument("--ldflags", default="")
    builds.set_defaults(check=check_builds)
    passes = commands.add_parser("passes")
    passes.add_argument("programs", nargs="+")
    passes.add_argument("--actions", default="safe", choices=optfleet.ACTION_SETS)
    passes.add_argument("--sequences", type=int, default=10)
    passes.add_argument("--length", type=int, default=60)
    passes.add_argument("--seed", type=int, default=0)
    passes.set_defaults(check=check_passes)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.keep:
            options.keep.mkdir(parents=True)
        verdicts = options.check(options, options.keep or Path(scratch))
    for verdict in verdicts:
        if not verdict["valid"]:
            actions = " ".join(verdict.get("minimal_actions", verdict["actions"]))
            print(f"{verdict['outcome']} {verdict['benchmark']} '{actions}': {verdict['message']}")
    outcomes = collections.Counter(verdict["outcome"] for verdict in verdicts)
    print(f"{len({verdict['benchmark'] for verdict in verdicts})} programs: {dict(outcomes)}")
    return int(set(outcomes) != {"PASS"})


if __name__ == "__main__":
    sys.exit(main())
