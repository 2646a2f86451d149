"""What clang builds and runs, optfleet builds and runs; and its baselines are clang's."""

import json
import subprocess

import pytest
from harness import PROGRAMS, Processes, run, run_json

BUNDLED = sorted(path.name for path in PROGRAMS.glob("*.c*"))

SOURCES = {
    "streams.cpp": """
        #include <map>
        #include <sstream>
        #include <stdexcept>
        #include <cstdio>
        static std::map<std::string, int> ages{{"ash", 3}};
        int main() {
            std::ostringstream out;
            try { out << ages.at("elm"); } catch (const std::out_of_range &) { out << "none"; }
            std::printf("%s %d\\n", out.str().c_str(), ages["ash"]);
        }""",
    "generator.cpp": """
        #include <coroutine>
        #include <cstdio>
        struct Squares {
            struct promise_type {
                int value;
                Squares get_return_object() { return {Handle::from_promise(*this)}; }
                std::suspend_always initial_suspend() { return {}; }
                std::suspend_always final_suspend() noexcept { return {}; }
                std::suspend_always yield_value(int next) { value = next; return {}; }
                void return_void() {}
                void unhandled_exception() {}
            };
            using Handle = std::coroutine_handle<promise_type>;
            Handle handle;
        };
        Squares squares(int count) { for (int i = 1; i <= count; i++) co_yield i * i; }
        int main() {
            auto handle = squares(4).handle;
            for (handle(); !handle.done(); handle()) std::printf("%d\\n", handle.promise().value);
            handle.destroy();
        }""",
    "inlined.c": """
        #include <stdio.h>
        __attribute__((always_inline)) inline int third(int x) { return x / 3; }
        int main(int argc, char **argv) { printf("%d\\n", third(argc + 20)); }""",
    "roots.cpp": """
        #include <cmath>
        #include <cstdio>
        int main(int argc, char **) { std::printf("%.4f\\n", std::cbrt(argc + 7.5)); }""",
    "order.c": """
        #include <stdio.h>
        __attribute__((constructor)) static void third(void) { puts("third"); }
        __attribute__((constructor(300))) static void second(void) { puts("second"); }
        __attribute__((constructor(200))) static void first(void) { puts("first"); }
        __attribute__((destructor)) static void last(void) { puts("last"); }
        _Thread_local int calls = 4;
        int main(void) { printf("%d\\n", ++calls); }""",
}


@pytest.fixture(scope="module")
def connect():
    started = Processes()
    yield "--connect", started.serve("up", "--workers", 2).endpoint
    started.close()


@pytest.mark.parametrize(
    ("name", "flags", "linker"),
    [
        ("streams.cpp", [], "bfd"),
        ("generator.cpp", ["-std=c++20"], "bfd"),
        ("inlined.c", [], "bfd"),
        ("roots.cpp", [], "bfd"),
        ("order.c", [], "bfd"),
        ("order.c", [], "lld"),
        ("order.c", ["-fno-pic", "-ffunction-sections"], "lld"),
    ],
)
def test_the_output_is_that_of_clangs_build(tmp_path, clang, connect, name, flags, linker):
    (tmp_path / name).write_text(SOURCES[name])
    mode = ["--driver-mode=g++"] if name.endswith(".cpp") else []
    script = "./a.out >actual && cmp actual expected"
    subprocess.run([clang, *mode, *flags, name, "-no-pie"], cwd=tmp_path, check=True)
    (tmp_path / "expected").write_bytes(subprocess.check_output([tmp_path / "a.out"]))
    settings = {"sources": [name], "cflags": flags, "ldflags": [f"-fuse-ld={linker}"]}
    settings |= {"inputs": ["expected"], "check": ["sh", "-c", script]}
    manifest = tmp_path / "program.toml"
    manifest.write_text("".join(f"{key} = {json.dumps(one)}\n" for key, one in settings.items()))
    done = run("validate", manifest, "--actions=-mem2reg", "--actions=-Oz", *connect)
    assert done.stdout.count("output right") == 2


def text_bytes(clang, folder, *arguments):
    subprocess.run([clang, "-w", "-c", *arguments, "-o", folder / "out.o"], check=True)
    return int(subprocess.check_output(["size", folder / "out.o"]).split()[6])


def observe(connect, program, spaces, flags=()):
    cflags = [f"--cflag={flag}" for flag in flags]
    row = run_json("eval", program, "--observe", ",".join(spaces), *cflags, *connect)
    return [row["observations"][space] for space in spaces]


@pytest.mark.parametrize("name", BUNDLED)
def test_every_baseline_is_clangs(tmp_path, clang, connect, name):
    source = PROGRAMS / name
    ours = observe(connect, source, ["IrInstructionCountO3", "ObjectTextSizeO3"])
    ours += observe(connect, source, ["IrInstructionCountOz", "ObjectTextSizeOz"])
    clangs = []
    for level in ("-O3", "-Oz"):
        # As text, which has no order of uses. That order can move a size by 2%.
        module = tmp_path / f"{level}.ll"
        subprocess.run([clang, level, "-S", "-emit-llvm", source, "-o", module], check=True)
        clangs += observe(connect, module, ["IrInstructionCount"])
        clangs.append(text_bytes(clang, tmp_path, level, "-Xclang=-disable-llvm-passes", module))
    assert ours == pytest.approx(clangs, rel=0.005)


@pytest.mark.parametrize(
    "flags",
    [
        ["-fno-pic"],
        ["-fPIC"],
        ["-mcmodel=large"],
        ["-ffunction-sections", "-fdata-sections"],
        ["-fno-asynchronous-unwind-tables", "-fstack-protector-all"],
    ],
    ids=" ".join,
)
def test_sizes_follow_the_programs_own_flags(tmp_path, clang, connect, flags):
    source = PROGRAMS / "hash.c"
    (ours,) = observe(connect, source, ["ObjectTextSizeOz"], flags)
    assert ours == pytest.approx(text_bytes(clang, tmp_path, "-Oz", *flags, source), rel=0.005)


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--target=thumbv7em-none-eabi", "-mcpu=cortex-m4", "-ffunction-sections"],
        ["--target=riscv32-unknown-elf", "-march=rv32imac"],
        ["--target=aarch64-linux-gnu"],
    ],
    ids=["host", "cortex-m4", "riscv", "aarch64"],
)
def test_a_written_winner_has_the_reported_bytes(tmp_path, clang, connect, flags):
    source = tmp_path / "filter.c"
    source.write_text(
        "extern int read_sensor(int), table[64];\n"
        + "".join(
            f"int filter{k}(int n) {{ int sum = {k}; for (int i = 0; i < n; i++)"
            f" sum += read_sensor(i + {k}) * table[(i * {k}) & 63]; return sum / {k + 2}; }}\n"
            for k in range(8)
        )
    )
    winner = tmp_path / "winner.bc"
    options = ["--objective", "ObjectTextSizeBytes", "--evaluations", 12, "-o", winner, *connect]
    result = run_json("search", source, *options, *(f"--cflag={flag}" for flag in flags))
    assert result["clang_oz"] == text_bytes(clang, tmp_path, "-Oz", *flags, source)
    # Like a state, text has no order of uses, which moves some bytes on some targets.
    text = tmp_path / "clang.ll"
    subprocess.run([clang, "-Oz", "-S", "-emit-llvm", *flags, source, "-o", text], check=True)
    lower = ["-O2", "-Xclang=-disable-llvm-passes", *flags]
    assert result["baseline"] == text_bytes(clang, tmp_path, *lower, text)
    assert result["best"] <= min(result["baseline"], result["clang_oz"])
    assert result["best"] == text_bytes(clang, tmp_path, *lower, winner)
