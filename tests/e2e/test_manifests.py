"""Manifests, compiler command lines and compile_commands.json."""

import ctypes
import json
import os
import random
import shutil
import tomllib

import pytest
from harness import BUILD, PROGRAMS, Processes, complaint, run, run_json

MAIN = """#include <assert.h>
#include "util.h"
int main(int argc, char **argv) { assert(argc); return twice(LEVEL); }
"""
MANIFEST = """# A comment
sources = ["main.c", "lib/util.c"]
cflags = ["-DLEVEL=3", "-Iinclude"]
inputs = ["data.txt"]
"""


@pytest.fixture(scope="module")
def endpoint():
    started = Processes()
    yield started.serve("up", "--workers", 1).endpoint
    started.close()


@pytest.fixture
def state(endpoint):
    return lambda *args, **options: run_json("eval", *args, "--connect", endpoint, **options)[
        "state_id"
    ]


def project(folder, manifest=MANIFEST, save=str.encode):
    files = {
        "main.c": MAIN,
        "lib/util.c": "int twice(int x) { return 2 * x; }\n",
        "include/util.h": "int twice(int);\n",
        "data.txt": "1\n",
        "p.toml": manifest,
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(save(text))
    return folder / "p.toml"


@pytest.fixture
def expected(tmp_path, state):
    project(tmp_path)
    return state("main.c", "lib/util.c", "-DLEVEL=3", "-Iinclude", cwd=tmp_path)


def test_a_manifest_gives_the_same_state_wherever_and_however_it_is_saved(
    tmp_path, state, expected
):
    windows = project(
        tmp_path / "mes données (2)", save=lambda t: t.replace("\n", "\r\n").encode("utf-8-sig")
    )
    assert state(tmp_path / "p.toml") == expected
    assert state("p.toml", cwd=tmp_path) == expected
    assert state(windows) == expected
    assert state(shutil.copy(windows, windows.with_name("P.TOML"))) == expected
    assert state(windows.relative_to(tmp_path), cwd=tmp_path) == expected


def test_include_flags_of_the_command_stay_relative_to_the_caller(tmp_path, state, expected):
    project(tmp_path / "sub", MANIFEST.replace(', "-Iinclude"', ""))
    assert state("sub/p.toml", "-Isub/include", cwd=tmp_path) == expected


def test_each_builtin_program_has_a_manifest_and_an_id_that_ignores_the_prefix(tmp_path, state):
    sources = sorted(path.stem for path in PROGRAMS.glob("*.c*"))
    assert run_json("datasets", "programs", "builtin-v0") == [f"builtin-v0/{s}" for s in sources]
    moved = shutil.copytree(PROGRAMS, tmp_path / "share/optfleet/builtin-v0")
    elsewhere = {**os.environ, "OPTFLEET_HOME": str(tmp_path)}
    assert run_json("datasets", "describe", "builtin-v0", env=elsewhere)["folder"] == str(moved)
    assert state("builtin-v0/ledger", env=elsewhere) == state(PROGRAMS / "ledger.cpp")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("timeout = 3", "5: unknown key 'timeout'; did you mean timeout_seconds?"),
        ("name = 'x'", "5: unknown key 'name'; the keys are sources, cflags"),
        ("args = '-n 3'", "5: 'args' has text in quotes where it needs a list, as in: args = ["),
        ("args = [\n'-n',\n3]", "7: 'args' has a number where it needs text"),
        ("timeout_seconds = '3'", "5: 'timeout_seconds' has text in quotes where it needs a n"),
        ("timeout_seconds = 0", "5: timeout_seconds is from 0.001 to 86400, not 0"),
        ("timeout_seconds = 10s", "5: expected text in straight quotes, a decimal number"),
        ("outputs = ['../x']", "5: '../x' is no name inside the run's folder"),
        ("outputs = ['/tmp/x']", "5: '/tmp/x' is no name inside the run's folder"),
        ("stdin = 'lib/../../x'", "5: 'lib/../../x' is no name inside"),
        ("outputs = ['a.out']", "5: 'a.out' is the program itself"),
        ("stdin = 'gone.txt'", "5: there is no file 'gone.txt'; paths are relative"),
        ("stdin = '*.txt'", "patterns are not expanded"),
        ("stdin = 'lib'", "list each file of a folder"),
        ("stdin = 'data.txt/x'", "5: the inputs 'data.txt' and 'data.txt/x' clash"),
        ('stdin = "lib\\data.txt"', "5: \\d is no escape; write / in paths"),
        ("check = ['cmp a b']", "5: a command is a program and its arguments"),
        ("setup = [[]]", "5: a command is a program and its arguments"),
        ("[env]\nA = '1'\nargs = ['x']", "7: 'args' is inside [env] here; move it above"),
        ("inputs = []", "5: 'inputs' is already set on line 4"),
        ("args = ['x]", "5: a string is not closed"),
        ("args = " + "[" * 5000, "5: lists and tables are nested more than 8 deep"),
        ("[[check]]", "5: [[table]] is not supported"),
    ],
    ids=lambda value: value[:24],
)
def test_a_fault_gets_its_line_and_cure(tmp_path, endpoint, text, said):
    line = complaint("eval", project(tmp_path, MANIFEST + text), "--connect", endpoint)
    assert f"{tmp_path}/p.toml:" in line
    assert said in line


def test_wrong_encodings_and_sizes_are_refused(tmp_path, endpoint):
    def said(*args, **options):
        return complaint("eval", project(tmp_path, *args, **options), "--connect", endpoint)

    assert "save the file as UTF-8" in said(save=lambda text: text.encode("utf-16"))
    assert ":5: byte 0xe9" in said(MANIFEST + "# é", save=lambda text: text.encode("latin-1"))
    assert "names no sources" in said("")
    assert "limit of 1 MiB" in said(MANIFEST + "#" * 2**20)
    with open(tmp_path / "large", "wb") as large:
        large.truncate(2**27)
    assert ":5: a program's inputs are limited to 128 MiB" in said(MANIFEST + "stdin = 'large'")


class Input(ctypes.Structure):
    _fields_ = (("path", ctypes.c_char_p), ("data", ctypes.c_char_p), ("bytes", ctypes.c_size_t))


class Options(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("input", ctypes.c_void_p), ("count", ctypes.c_size_t))


def read_by_library(library, path, text):
    """What the library makes of a manifest, by way of its own print-out; None if it refuses."""
    given = Input(os.fsencode(path), text, len(text))
    options = Options(ctypes.sizeof(Options), ctypes.addressof(given), 1)
    source = ctypes.c_void_p()
    if library.optfleet_source_new(ctypes.byref(options), ctypes.byref(source), None) != 0:
        return None
    printed = library.optfleet_source_file(source, ctypes.c_size_t(1)).data
    library.optfleet_source_destroy(ctypes.byref(source))
    return tomllib.loads(printed.decode())


VALID = [
    'args = ["a\\tb", \'c\\d\', "\\u00e9\\U0001F600\\"", "", \'\']\ntimeout_seconds = 1_0.5\n',
    'args = [ # x\n  """\nab\\\n   c""""", \'\'\'d\'\'e\r\nf\'\'\',\n]\n"ldflags" = []\n',
    "env = { A = 'é', \"B c\" = '#' } # x\r\ntimeout_seconds=+12\r\n",
    "env.A = '1'\nenv . 'B' = \"2\"\nsetup = [['a', 'b'], ['c']]\n",
    "ldflags=['-lm']\n\n[ env ]\t# x\nA-1_ = 'x'\n2 = \"y\"",
]
PIECES = [*"\"'\\[]{},=.# \t\n\r_-+019euUAx\0\x7fé", '"""', "'''", "[env]\n", "env", "\\\n"]


def mutants(count):
    rng = random.Random(5)
    for _ in range(count):
        text = rng.choice(VALID) + rng.choice(["", "", "\n" + rng.choice(VALID)])
        for _ in range(rng.randint(0, 3)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(["", *PIECES]) + text[at + rng.randint(0, 2) :]
        yield text


def test_whatever_the_reader_accepts_it_reads_as_tomllib_does(tmp_path):
    path = BUILD / "lib" / "liboptfleet.so"
    if b"__asan_init" in path.read_bytes():
        pytest.skip("Python cannot load a library that was built with sanitizers")
    library = ctypes.CDLL(str(path))
    library.optfleet_source_file.restype = Input
    (tmp_path / "x.ll").write_text("; empty\n")
    accepted = 0
    for text in [*VALID, *mutants(20000)]:
        ours = read_by_library(library, tmp_path / "p.toml", f"sources=['x.ll']\n{text}".encode())
        if ours is None:
            assert text not in VALID
            continue
        theirs = {key: value for key, value in tomllib.loads(text).items() if value not in ([], {})}
        seconds = theirs.pop("timeout_seconds", 60)
        assert ours.pop("timeout_seconds") == pytest.approx(seconds, abs=0.00051), text
        assert ours == theirs, text
        accepted += 1
    assert 2000 < accepted < 18000


def test_a_command_line_gives_the_unoptimised_program(tmp_path, state, expected):
    flags = "-O3 -g -Wall -Werror -flto -fconserve-stack -MD -MF d.d -o out -D LEVEL=3 -I include"
    (tmp_path / "more").write_text("'-Iinclude' -DLEVEL=3\r\n")
    before = sorted(tmp_path.iterdir())
    for uri in (
        f"clang-v0/ccache gcc {flags} main.c 'lib/util.c' -lm",
        "benchmark://clang-v0/cc+%40more+main.c+lib%2Futil.c",
    ):
        assert state(uri, cwd=tmp_path) == expected
    assert sorted(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    ("command", "said"),
    [("cc -O2", "names no source"), ("cc x.o", "name its sources"), ("cc 'x.c", "not closed")],
)
def test_a_bad_command_line_is_explained(endpoint, command, said):
    assert said in complaint("eval", f"clang-v0/{command}", "--connect", endpoint)


def test_a_compile_database_is_a_dataset_and_a_program(tmp_path, endpoint, state, expected):
    build = tmp_path / "the build"
    build.mkdir()
    main = {"directory": str(tmp_path), "file": "main.c"}
    entries = [
        {**main, "command": 'gcc -O2 "-DLEVEL=(1 + 2)" -Iinclude -o main.o -c main.c'},
        {**main, "command": "gcc -DLEVEL=4 -Iinclude -c main.c"},
        {**main, "file": "start.S", "command": "gcc -c start.S"},
        {"directory": str(build), "file": f"{tmp_path}/lib/util.c", "arguments": ["cc", "-c"]},
    ]
    database = build / "compile_commands.json"
    database.write_text(json.dumps(entries, indent=1), encoding="utf-8-sig", newline="\r\n")
    units = run("datasets", "programs", database).stdout.splitlines()
    assert units == [f"{database}#{tmp_path}/{name}" for name in ("lib/util.c", "main.c")]
    assert state(database) == expected
    assert state(units[0]) == state(f"{database}#util.c") == state(tmp_path / "lib/util.c")
    assert "0 C or C++ files named til.c" in complaint(
        "eval", f"{database}#til.c", "--connect", endpoint
    )
    database.write_text('[\n{"file": "x.c"}]')
    assert "entry 1 of" in complaint("datasets", "programs", database)
    database.write_text('[\n{"file": ')
    assert "json:2: this is no JSON list" in complaint("datasets", "programs", database)
