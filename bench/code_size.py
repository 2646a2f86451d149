"""Measures `optfleet tune` on real projects, beside clang -Oz, clang -Oz -flto and gcc -Os.

    python3 bench/code_size.py --budget 10m

Each project is fetched from Debian, built, tuned with its own tests as --test, built again through
`optfleet cc`, and tested. Sizes are those of the linked binary. It needs the packages of
`deploy/install-deps.sh --test`, and for Arm g++-arm-linux-gnueabihf.
"""

import argparse
import json
import os
import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]

# As small programs are built. Unwind tables would flatter the tuner, which can halve them.
FLAGS = "-w -ffunction-sections -fdata-sections -fno-asynchronous-unwind-tables -fno-unwind-tables"


@dataclass(frozen=True)
class Target:
    """A machine: the prefix of its gcc, flags for both compilers, and how to run a program."""

    triple: str
    flags: str = ""
    runner: str = ""


@dataclass(frozen=True)
class Project:
    """`library` and `main` are linked into the measured binary; without `main` it is a shared one.

    Each of `test_programs` is linked with the library. `test` runs in the build's folder, with
    $S as the sources' folder and $RUN before each program.
    """

    package: str
    library: str
    main: str
    flags: str
    test_programs: tuple[str, ...]
    test: str
    configure: str = ":"


TARGETS = {
    "x86-64": Target("x86_64-linux-gnu"),
    "thumb2": Target("arm-linux-gnueabihf", "-mthumb", "qemu-arm -L /usr/arm-linux-gnueabihf"),
}

_JANSSON_TESTS = "array copy dump equal load loadb number object pack simple sprintf unpack"
_HEADERS = "STDINT_H UNISTD_H FCNTL_H SYS_STAT_H SYS_TYPES_H SYS_TIME_H SCHED_H"

# None of these was used to choose the tuner's passes or priors.
PROJECTS = {
    "bzip2": Project(
        "bzip2",
        "blocksort.c huffman.c crctable.c randtable.c compress.c decompress.c bzlib.c",
        "bzip2.c",
        "-D_FILE_OFFSET_BITS=64",
        (),
        "for n in 1 2 3; do $RUN ./binary -$n <$S/sample$n.ref | cmp - $S/sample$n.bz2; "
        "$RUN ./binary -d <$S/sample$n.bz2 | cmp - $S/sample$n.ref; done",
    ),
    "zlib": Project(
        "zlib",
        "*.c",
        "test/minigzip.c",
        "-DHAVE_UNISTD_H",
        ("test/example.c", "test/infcover.c"),
        "$RUN ./example; $RUN ./infcover; "
        "$RUN ./binary <$S/zlib.h | $RUN ./binary -d | cmp - $S/zlib.h",
    ),
    "expat": Project(
        "expat",
        "expat/lib/xmlparse.c expat/lib/xmlrole.c expat/lib/xmltok.c",
        "",
        "-I$S/expat/lib -DXML_DTD -DXML_NS -DXML_CONTEXT_BYTES=1024 -DBYTEORDER=1234 "
        "-DXML_DEV_URANDOM",
        (
            "expat/tests/runtests.c expat/tests/chardata.c expat/tests/memcheck.c "
            "expat/tests/minicheck.c expat/tests/structdata.c",
        ),
        "$RUN ./runtests",
        ": >expat_config.h",
    ),
    "jansson": Project(
        "jansson",
        "src/*.c",
        "",
        "-I$S/src " + " ".join(f"-DHAVE_{header}" for header in _HEADERS.split()),
        tuple(f"test/suites/api/test_{name}.c" for name in _JANSSON_TESTS.split()),
        "; ".join(f"$RUN ./test_{name}" for name in _JANSSON_TESTS.split()),
        "sed 's/@json_inline@/inline/; s/@json_have_[a-z_]*@/1/' src/jansson_config.h.in "
        ">src/jansson_config.h; : >src/jansson_private_config.h",
    ),
    "tinyxml2": Project(
        "tinyxml2",
        "tinyxml2.cpp",
        "",
        "",
        ("xmltest.cpp",),
        "cp -r $S/resources .; mkdir -p resources/out; $RUN ./xmltest",
    ),
}


def shell(command: str, folder: Path, **variables: str) -> str:
    """Returns its output, or ends the run with that if it fails."""
    done = subprocess.run(
        ["sh", "-ec", command],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        check=False,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        sys.exit(f"{(done.stdout + done.stderr)[-3000:]}\nfailed in {folder}: {command}")
    return done.stdout


def fetch(project: Project, work: Path) -> Path:
    """Unpacks the upstream sources of a Debian package, with an apt state of its own."""
    sources, apt = work / "sources" / project.package, work / "apt"
    get = (
        f"apt-get -qq -oDir::Etc::sourceparts=- -oDir::Etc::sourcelist={apt}/sources.list "
        f"-oDir::State::lists={apt}/lists -oDir::Cache={apt}"
    )
    if not (apt / "updated").exists():
        (apt / "lists" / "partial").mkdir(parents=True, exist_ok=True)
        known = "apt-get indextargets --format '$(REPO_URI) $(RELEASE)' 'Origin: Debian'"
        mirrors = [line for line in shell(known, apt).splitlines() if "-" not in line.split()[1]]
        if not mirrors:
            sys.exit("apt knows no Debian mirror; run this on Debian, after 'apt-get update'")
        (apt / "sources.list").write_text(f"deb-src {mirrors[0]} main\n")
        shell(f"{get} update; : >updated", apt)
    if not sources.exists():
        shell(f"{get} source --download-only --tar-only {project.package}", apt)
        shutil.rmtree(apt / "unpacked", ignore_errors=True)
        with tarfile.open(next(apt.glob(f"{project.package}_*.orig.tar.*[z2]"))) as archive:
            archive.extractall(apt / "unpacked")
        (top,) = (apt / "unpacked").iterdir()
        shell(project.configure, top)
        sources.parent.mkdir(exist_ok=True)
        top.rename(sources)
    return sources


class Build:
    """One project for one target, in a folder of its own."""

    def __init__(self, project: Project, target: Target, sources: Path, folder: Path, llvm: str):
        self.project, self.target, self.sources, self.folder = project, target, sources, folder
        self.library = self._files(project.library)
        self.units = self.library + self._files(project.main)
        cxx = self.units[0].suffix == ".cpp"
        self.clang = f"clang{'++' * cxx}-{llvm} --target={target.triple}"
        self.gcc = f"{target.triple}-{'g++' if cxx else 'gcc'}"
        self.flags = f"{FLAGS} {target.flags} -I$S {project.flags}".replace("$S", str(sources))
        self.flags += "" if project.main else " -fPIC -fno-semantic-interposition"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)

    def _files(self, patterns: str) -> list[Path]:
        return [path for one in patterns.split() for path in sorted(self.sources.glob(one))]

    def _link(self, compiler: str, sources: list[Path], output: str) -> str:
        objects = " ".join(f"{source.stem}.o" for source in sources)
        shared = "-shared" if output == "binary" and not self.project.main else ""
        linker = "-fuse-ld=lld" if "clang" in compiler else ""
        return f"{compiler} {linker} {shared} -Wl,--gc-sections {objects} -o {output}"

    def commands(self, compiler: str, sources: list[Path]) -> list[str]:
        """Those that compile `sources`."""
        return [f"{compiler} {self.flags} -c {source} -o {source.stem}.o" for source in sources]

    def steps(self, compiler: str) -> list[str]:
        """The commands that build the measured binary. The last links it."""
        link = self._link(f"{compiler} {self.target.flags}", self.units, "binary")
        return [*self.commands(compiler, self.units), link]

    def test_script(self) -> str:
        """Compiles the test programs now. The script links them with the library, and runs them."""
        lines = []
        for program in map(self._files, self.project.test_programs):
            shell("\n".join(self.commands(f"{self.clang} -O0", program)), self.folder)
            lines.append(self._link(self.clang, program + self.library, program[0].stem))
        variables = f"S={self.sources} RUN={shlex.quote(self.target.runner)}"
        return "\n".join([*lines, variables, self.project.test])

    def measure(self, compiler: str, **variables: str) -> dict[str, Any]:
        """Builds, and returns the binary's bytes of code and of all that is loaded."""
        seconds = []
        for step in self.steps(compiler):
            before = cpu_seconds()
            shell(step, self.folder, **variables)
            seconds.append(round(cpu_seconds() - before, 3))
        size = f"{self.target.triple}-size"
        rows = [line.split() for line in shell(f"{size} -A binary", self.folder).splitlines()]
        text, data = shell(f"{size} binary", self.folder).splitlines()[1].split()[:2]
        code = sum(int(row[1]) for row in rows if row and row[0] == ".text")
        times = {"cpu_seconds": round(sum(seconds), 2), "unit_seconds": seconds[:-1]}
        return {"code": code, "loaded": int(text) + int(data), **times}


def cpu_seconds() -> float:
    """Of all children that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compare(build: Build, optfleet: Path, tune_flags: str) -> dict[str, Any]:
    """Every build's sizes. The project's tests pass with the recipes, or this does not return."""
    clang, launched = f"{build.clang} -Oz", f"{optfleet} cc {build.clang} -Oz"
    row: dict[str, Any] = {
        "gcc": build.measure(f"{build.gcc} -Os"),
        "lto": build.measure(f"{clang} -flto"),
        "clang": build.measure(clang),
    }
    database = [
        {"directory": str(build.folder), "file": str(source), "command": command}
        for source, command in zip(build.units, build.commands(clang, build.units), strict=True)
    ]
    (build.folder / "compile_commands.json").write_text(json.dumps(database))
    (build.folder / "test.sh").write_text("\n".join([*build.steps(launched), build.test_script()]))
    before = cpu_seconds()
    tune = f"{optfleet} tune compile_commands.json -o size.recipes --test 'sh -e test.sh' --json"
    row["tune"] = json.loads(shell(f"{tune} {tune_flags} 2>tune.log", build.folder))
    row["tune"]["cpu_seconds"] = round(cpu_seconds() - before)
    row["tune"]["dropped"] = (build.folder / "tune.log").read_text().count("is dropped")
    tested = (build.folder / "binary").read_bytes()
    row["tuned"] = build.measure(launched, OPTFLEET_RECIPES=str(build.folder / "size.recipes"))
    if (build.folder / "binary").read_bytes() != tested:
        sys.exit(f"{build.folder}: the measured binary is not the one that passed the tests")
    pairs = zip(row["tuned"].pop("unit_seconds"), row["clang"]["unit_seconds"], strict=True)
    row["worst_unit_time"] = round(max(tuned / plain for tuned, plain in pairs), 2)
    for name in ("gcc", "lto", "clang"):
        del row[name]["unit_seconds"]
    return row


def table(rows: dict[str, dict[str, Any]]) -> str:
    """Markdown, with each size as a change from clang -Oz."""
    columns = [("tuned", "code"), ("tuned", "loaded"), ("lto", "code"), ("gcc", "code")]
    columns.append(("tuned", "cpu_seconds"))
    ratios = {
        name: [row[build][key] / row["clang"][key] for build, key in columns]
        + [row["worst_unit_time"]]
        for name, row in rows.items()
    }
    ratios["geometric mean"] = [*map(statistics.geometric_mean, zip(*ratios.values(), strict=True))]
    lines = [
        "| project | code of `clang -Oz` | tuned | tuned, code and data | `clang -Oz -flto` "
        "| `gcc -Os` | build time | worst unit's time |",
        "|---" * 8 + "|",
    ]
    for name, (*sizes, time, worst) in ratios.items():
        code = f"{rows[name]['clang']['code']:,}" if name in rows else ""
        changes = " | ".join(f"{ratio - 1:+.1%}" for ratio in sizes)
        lines.append(f"| {name} | {code} | {changes} | {time:.2f} | {worst:.2f} |")
    return "\n".join(lines)


def main() -> None:
    """Prints a line of JSON for each project as it finishes, and a table for each target."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--budget", default="10m", help="for each project and target")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--projects", nargs="+", choices=PROJECTS, default=[*PROJECTS])
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=[*TARGETS])
    parser.add_argument("--optfleet", type=Path, default=ROOT / "build" / "bin" / "optfleet")
    parser.add_argument("--llvm", default="22", help="the major version of optfleet's LLVM")
    parser.add_argument("--work", type=Path, default=ROOT / "build" / "code-size")
    arguments = parser.parse_args()
    work, optfleet = arguments.work.resolve(), arguments.optfleet.resolve()
    if any(shlex.quote(str(path)) != str(path) for path in (work, optfleet)):
        parser.error("--work and --optfleet must be paths without blanks or special characters")
    flags = f"--budget {shlex.quote(arguments.budget)} --jobs {arguments.jobs}"
    for target in arguments.targets:
        rows = {}
        for name in arguments.projects:
            sources, folder = fetch(PROJECTS[name], work), work / target / name
            build = Build(PROJECTS[name], TARGETS[target], sources, folder, arguments.llvm)
            rows[name] = compare(build, optfleet, flags)
            print(json.dumps({"project": name, "target": target, **rows[name]}), flush=True)
        print(f"\n{target}, {arguments.budget} a project\n\n{table(rows)}\n", flush=True)


if __name__ == "__main__":
    main()
