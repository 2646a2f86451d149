"""A build's command gives the program that its compiler would read."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import Processes, complaint, run, run_json

FILES = {
    "k.c": "#ifndef K\n#define K 1\n#endif\nint k(void) { return K; }\n",
    "uses.c": "#include <seven.h>\nint k(void) { return K; }\n",
    "main.c": "int k(void);\nint main(void) { return k() - 1; }\n",
    # It cannot be read twice.
    "inc/seven.h": "#define K 7\nstruct once { int x; };\n",
}


@pytest.fixture(scope="module")
def endpoint():
    started = Processes()
    yield started.serve("up", "--workers", 1).endpoint
    started.close()


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        write(name, text)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.fixture
def ir_of(endpoint):
    def observe(program, *flags):
        row = run_json("eval", program, "--observe", "Ir", "--connect", endpoint, *flags)
        return row["observations"]["Ir"]

    return observe


@pytest.fixture
def ir(ir_of):
    return lambda command, *flags: ir_of(f"clang-v0/{command}", *flags)


@pytest.fixture
def refusal(endpoint):
    return lambda command: complaint("eval", f"clang-v0/{command}", "--connect", endpoint)


@pytest.mark.parametrize(
    "command",
    [
        "gcc --define-macro K=7 -c k.c",
        """gcc '--define-macro=K=(sizeof "a \\\\$" + 2 == 7 ? 7 : 0)' -c k.c""",
        "gcc -DK=2 --undefine-macro=K --imacros inc/seven.h -c k.c",
        "gcc -Wp,-UK,-MD,deps.d,-DK=7 -DK=2 -c k.c",
        "gcc -Xpreprocessor -D -Xpreprocessor K=7 -c k.c",
        "clang -Xclang -DK=7 -Xclang -no-such-flag -c k.c",
        "gcc -includeinc/seven.h -c k.c",
        "gcc --include inc/seven.h --compile k.c",
        "gcc --include-directory inc -c uses.c",
        "gcc -iprefix ./ -iwithprefix inc -c uses.c",
        "gcc --sysroot . -I=/inc -c uses.c",
        "gcc -I inc -linc uses.c",
        "gcc --std c99 -DK=__STDC_VERSION__-199894 -c k.c",
        "gcc -std=c++17 -DK=7 -c k.c",
        "gcc --short-enums '-DK=6+sizeof(enum{A})' -c k.c",
        "sccache gcc -DK=7 -c k.c",
        "env -u LANG CC=x /opt/wrap --quiet ccache gcc-12 -DK=7 -c k.c",
        "CPATH=none:inc icx -c uses.c",
        "env C_INCLUDE_PATH=inc musl-gcc -c uses.c",
    ],
)
def test_a_flag_counts_in_every_spelling(ir, command):
    assert "ret i32 7" in ir(command)


@pytest.mark.parametrize(
    "flags",
    [
        "-mthumb-interwork -fdiagnostics-urls=never",
        "-flto=4 -fsanitize=bounds-strict -gstabs -Wa,-adhln -specs=nano.specs --param=a=1",
        "-mtune=intel -mfpmath=both -mindirect-branch=thunk -fzero-call-used-regs=leafy",
        "-e start -Ttext 0 -dumpbase k.c -aux-info protos -fno-tree-pre -fno-ipa-sra",
        "--optimize=3 --debug --output out --write-dependencies --save-temps --coverage",
        "-MJ entry -MMD -ftime-trace --serialize-diagnostics d -Werror --pedantic-errors -pg",
        "-fplugin=none.so -Xclang -load -Xclang none.so -Xclang -O0 -mllvm -x -march=native",
    ],
)
def test_a_flag_that_does_not_decide_the_program_leaves_no_trace(ir, ir_of, flags):
    before = sorted(Path().iterdir())
    assert ir(f"gcc {flags} -c k.c") == ir_of("k.c")
    assert sorted(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("gcc -march=z80 -c k.c", "z80"),
        ("gcc -std=c3000 -c k.c", "c3000"),
        ("gcc -fsso-struct=big-endian -c k.c", "-fsso-struct"),
        ("gcc -c k.c -I", "is missing"),
        ("tricore-elf-gcc -c k.c", "unknown target triple"),
        ("clang-cl /c k.c", "MSVC"),
        ("cd inc && gcc -c k.c", "changes its folder"),
        ("gcc -x assembler k.c", "no C, C++ or IR"),
        ("gcc -c gone.c", "cannot read gone.c"),
        ("clang -include-pch gone.pch -c k.c", "which header gone.pch"),
    ],
)
def test_what_clang_cannot_honour_is_refused(refusal, command, said):
    assert said in refusal(command)


def test_the_callers_flags_come_last(ir):
    assert "ret i32 7" in ir("gcc -DK=2 -c k.c", "-DK=7")


def test_response_files_nest_but_not_in_a_circle(ir, refusal):
    write("inc/outer", "\ufeff@inner -fconserve-stack\r\n")
    write("inner", "'-DK=\\'\\\\a\\'' k.c")
    assert "ret i32 7" in ir("gcc -c @inc/outer")
    write("inner", "@./inc/outer")
    assert "includes itself" in refusal("gcc -c @inc/outer")
    for level in range(30):
        write(f"r{level}", f"@r{level + 1} @r{level + 1}" if level < 29 else "")
    assert "limited to 256" in refusal("gcc -c k.c @r0")


def test_a_precompiled_header_is_read_from_its_source(ir, clang):
    for name in ("inc/seven.h.pch", "other.pch"):
        subprocess.run([clang, "-O0", "-xc-header", "inc/seven.h", "-o", name], check=True)
    subprocess.run(["gcc", "inc/seven.h"], check=True)
    for flags in (
        "-include inc/seven.h",
        "-include-pch other.pch",
        "-Xclang -include-pch -Xclang inc/seven.h.pch -Xclang -include -Xclang ./inc/seven.h",
    ):
        assert "ret i32 7" in ir(f"cc {flags} -c k.c")


def test_a_database_with_precompiled_headers_gives_only_its_sources(ir_of):
    write("pch.h.c", "\n")
    write("k.inc", FILES["k.c"])
    commands = [
        ("inc/seven.h", "cc -c inc/seven.h", "p/seven.h.gch"),
        ("pch.h.c", "cc -x c-header -c pch.h.c", "pch.h.pch"),
        ("k.inc", "cc -Ip -include seven.h -x c k.inc gone.o", "k"),
    ]
    keys = ("file", "command", "output")
    entries = [dict(zip(keys, entry, strict=True), directory=".") for entry in commands]
    write("compile_commands.json", json.dumps(entries))
    assert len(run("datasets", "programs", "compile_commands.json").stdout.splitlines()) == 1
    assert "ret i32 7" in ir_of("compile_commands.json")


@pytest.mark.parametrize("suffix", ["C", "cp", "CPP", "c++", "CC", "ii", "i"])
def test_a_suffix_gives_the_language(ir, ir_of, suffix):
    write(f"own/k.{suffix}", "int k(void) { return 1; }\n")
    name = "@k(" if suffix == "i" else "@_Z1kv("
    assert name in ir(f"gcc -c own/k.{suffix}")
    assert name in ir_of(run("datasets", "programs", "own").stdout.strip())


def test_a_module_interface_is_cxx(ir):
    write("m.cppm", "export module m;\nexport int k() { return 7; }\n")
    assert "ret i32 7" in ir("clang++ -std=c++20 -c m.cppm")


@pytest.mark.parametrize(
    "start", ["g++-12", "mpicxx", "clang --driver-mode=g++", "cc --language c++"]
)
def test_the_command_can_make_a_c_file_cxx(ir, start):
    assert "@_Z1kv(" in ir(f"{start} -c k.c")


@pytest.mark.parametrize(
    ("start", "wanted"),
    [
        ("aarch64-linux-gnu-g++-12", ['triple = "aarch64', "@_Z1kv("]),
        ("ccache /opt/bin/riscv64-unknown-elf-gcc-13.2.0 -mcmodel=medany", ['triple = "riscv64']),
        ("avr-gcc -mmcu=atmega328p", ['triple = "avr', "atmega328p"]),
        ("x86_64-w64-mingw32-gcc-posix", ["windows-gnu"]),
        ("arm-none-eabi-gcc --target=wasm32", ['triple = "wasm32']),
        (
            "arm-none-eabi-gcc -mcpu=cortex-m4 -mfpu=auto -mfloat-abi=hard -fshort-enums",
            ["thumbv7em-unknown-none-eabihf", '"min_enum_size", i32 1'],
        ),
    ],
)
def test_a_cross_compilers_name_gives_the_target(ir, start, wanted):
    text = ir(f"{start} -c k.c")
    assert [piece for piece in wanted if piece not in text] == []


@pytest.mark.parametrize(
    ("target", "headers"),
    [("arm-none-eabi", "include"), ("riscv64-linux-gnu", "sysroot/usr/include")],
)
def test_a_cross_compilers_headers_are_found_beside_it(ir, target, headers):
    write(f"kit/bin/{target}-gcc", "")
    shutil.copytree("inc", f"kit/{target}/{headers}")
    assert "ret i32 7" in ir(f"kit/bin/{target}-gcc -c uses.c")


def test_old_c_compiles(ir, ir_of):
    write(
        "old.c",
        """static count;
        first(text, n) char *text; { if (!n) return; return later(text) + count; }
        void assign(long *p) { int *q = p; char *r = 5; int (*f)(char) = assign; return 0; }
        """,
    )
    assert ir("gcc -Wall -c old.c") == ir_of("old.c")


def test_a_command_links_bitcode_objects_and_refuses_native_ones(ir, refusal, clang, endpoint):
    subprocess.run([clang, "-flto", "-c", "k.c"], check=True)
    command = "clang-v0/g++ -x c main.c -x none k.o --library-directory=. -lstdc++ -z now"
    run("validate", command, "--actions", "-mem2reg", "--connect", endpoint)
    subprocess.run([clang, "-c", "k.c"], check=True)
    assert "k.o is machine code" in refusal("cc main.c k.o")
