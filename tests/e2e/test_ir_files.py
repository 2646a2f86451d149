"""IR opens in the forms that corpora and builds hold it in, or is refused with the cause."""

import gzip
import string
import struct
import subprocess
from pathlib import Path

import pytest
from harness import Processes, complaint, run, run_json

SOURCES = {
    "one.c": "int one(void) { return 1; }\n",
    "two.c": "int one(void);\nint two(void) { return 2 * one(); }\n",
    "shape.cpp": "struct S { virtual int n(); };\nint S::n() { return 3; }\n"
    "int ask(S *s) { return s->n(); }\n",
}


@pytest.fixture(scope="module")
def endpoint():
    started = Processes()
    yield started.serve("up", "--workers", 1).endpoint
    started.close()


@pytest.fixture
def make(tmp_path, monkeypatch, clang):
    """Runs shell commands among the sources, with the workers' LLVM first in the path."""
    monkeypatch.chdir(tmp_path)
    for name, text in SOURCES.items():
        Path(name).write_text(text)
    tools = Path(clang).resolve().parent
    return lambda script: subprocess.run(
        ["sh", "-ec", f'PATH="{tools}:$PATH"; {script}'], check=True
    )


@pytest.fixture
def defined(endpoint):
    def functions(program):
        row = run_json("eval", program, "--observe", "Ir", "--connect", endpoint)
        lines = row["observations"]["Ir"].splitlines()
        return {line.split("@")[1].split("(")[0] for line in lines if line.startswith("define")}

    return functions


BOTH = "clang -flto -c one.c two.c"
EMBEDDED = "clang -fembed-bitcode -c one.c two.c"


@pytest.mark.parametrize(
    "script",
    [
        "clang -flto=thin -c one.c -o x",
        "clang -S -emit-llvm one.c -o x",
        "echo 'define void @one() { ret void }' > x",
        "clang -fembed-bitcode -c one.c -o x",
        "clang -O1 -flto -ffat-lto-objects --target=x86_64-linux -c one.c -o x",
        "clang --target=arm64-apple-macos -emit-llvm -c one.c -o x",
        "clang --target=arm64-apple-ios -fembed-bitcode -c one.c -o x",
        "clang --target=x86_64-windows-gnu -fembed-bitcode -c one.c -o x",
        "clang --target=wasm32 -fembed-bitcode -c one.c -o x",
        "clang --target=powerpc-linux -fembed-bitcode -c one.c -o x",
    ],
)
def test_ir_is_known_by_its_content(make, defined, script):
    make(script)
    assert defined("x") == {"one"}


@pytest.mark.parametrize(
    "script",
    [
        f"{BOTH}; llvm-cat -o x one.o two.o",
        f"{BOTH}; llvm-cat -b -o x one.o two.o",
        f"{BOTH}; cat one.o two.o > x",
        f"{BOTH}; echo data > lib.rmeta; llvm-ar rcs x lib.rmeta one.o two.o",
        f"{BOTH}; llvm-ar --format=darwin rcs x one.o two.o",
        f"{EMBEDDED}; ar rcs x one.o two.o",
        f"{EMBEDDED}; ld -r -o x one.o two.o",
    ],
)
def test_the_modules_of_a_file_are_linked(make, defined, script):
    make(script)
    assert defined("x") == {"one", "two"}


def test_a_split_lto_unit_is_whole_again(make, endpoint):
    make("clang -O1 -flto=thin -fsplit-lto-unit -fwhole-program-vtables -c shape.cpp")
    make("llvm-modextract -n 1 shape.o -o second.bc")
    row = run_json("eval", "shape.o", "--observe", "Ir", "--connect", endpoint)
    assert "@_ZTV1S = dso_local" in row["observations"]["Ir"]
    assert "define dso_local noundef i32 @_Z3askP1S" in row["observations"]["Ir"]


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("clang -c one.c -o x", "x is machine code"),
        ("clang --target=arm64-apple-ios -fembed-bitcode=marker -c one.c -o x", "machine code"),
        ("gcc -flto -c one.c -o x", "gcc's LTO"),
        (
            f"{BOTH}; clang -c two.c -o a_rather_long_name.o; ar rcS x one.o a_rather_long_name.o",
            "x(a_rather_long_name.o) is machine code",
        ),
        (f"{BOTH}; llvm-ar rcs --thin x one.o", "thin archive"),
        (f"{BOTH}; llvm-ar rcs y one.o; head -c 900 y > x", "truncated archive"),
        (f"{BOTH}; llvm-cat -o x one.o one.o", "x (module 2 of 2): Linking globals named 'one'"),
        (f"{BOTH}; clang --target=wasm32 -flto -c two.c; cat one.o two.o > x", "is for wasm32"),
        ("clang -flto=thin -c one.c; llvm-lto -thinlto-action=thinlink one.o -o x", "ThinLTO"),
        ("clang -flto=thin -fthin-link-bitcode=x -c one.c", "ThinLTO"),
        ("clang -xc-header one.c -o x", "precompiled header"),
        ("echo 'version https://git-lfs.github.com/spec/v1' > x", "git lfs pull"),
        ("echo '#define X @' > x", "cannot tell what x is"),
        (
            "printf 'define i32 @f(i32* %%p) {\\n%%v = load i32* %%p\\n}\\n"
            '!0 = !{!"clang version 3.5.0"}\' > x',
            "from clang 3.5.0",
        ),
    ],
)
def test_a_file_without_usable_ir_is_refused_with_the_cause(make, endpoint, script, said):
    make(script)
    assert said in complaint("eval", "x", "--connect", endpoint)


def identification(producer):
    """The block that opens bitcode, from (value, bits) fields."""
    letters = string.ascii_lowercase + string.ascii_uppercase + string.digits + "._"
    fields = [(2, 5), (3, 5), (1, 1), (1, 8), (6, 4), (8, 4), (4, 5), (len(producer), 6)]
    fields += [(letters.index(letter), 6) for letter in producer] + [(0, 5)]
    number = bits = 0
    for value, width in fields:
        number, bits = number | value << bits, bits + width
    words = -(-bits // 32)
    return struct.pack("<II", 0x1435, words) + number.to_bytes(4 * words, "little")


@pytest.mark.parametrize(
    ("producer", "said"), [("APPLE_1_1700.0.13_0", "Apple's LLVM"), ("LLVM99.1.0", "LLVM 99.1.0")]
)
def test_wrapped_bitcode_that_cannot_be_read_names_its_maker(tmp_path, endpoint, producer, said):
    module = struct.pack("<III", 0x0C21, 1, 0xFFFFFFFF)
    stream = b"BC\xc0\xde" + identification(producer) + module
    (tmp_path / "x").write_bytes(struct.pack("<5I", 0x0B17C0DE, 0, 20, len(stream), 0) + stream)
    assert said in complaint("eval", tmp_path / "x", "--connect", endpoint)


def test_a_compressed_file_is_refused_whatever_its_name(tmp_path, endpoint):
    (tmp_path / "x.bc").write_bytes(gzip.compress(b"anything"))
    assert "is compressed" in complaint("eval", tmp_path / "x.bc", "--connect", endpoint)


def test_a_folder_lists_what_has_code(make):
    make(
        """mkdir out; cd out
        clang -flto=thin -fthin-link-bitcode=one.small.bc -c ../one.c
        clang -fembed-bitcode -c ../two.c
        clang -c ../one.c -o native.o
        clang -S -emit-llvm ../one.c -o text.ir
        llvm-lto -thinlto-action=thinlink one.o -o combined.bc
        llvm-lto -thinlto-action=distributedindexes -thinlto-index combined.bc one.o
        cp one.small.bc one.indexing.o
        echo one.o > one.o.imports
        touch unused.o.thinlto.bc
        echo 'define rule @x' > Makefile"""
    )
    listed = run("datasets", "programs", "out").stdout.split()
    assert [Path(path).name for path in listed] == ["one.o", "text.ir", "two.o"]
