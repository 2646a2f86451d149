"""`optfleet tune` and `optfleet cc`, with the real clang, linker, QEMU and wasm interpreter."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import OPTFLEET, PATIENCE, check_log, complaint, run, run_json, zlib_example

SOURCE = Path(__file__).parent / "programs" / "freestanding.c"
FLAGS = ["-Oz", "-ffreestanding", "-fno-stack-protector"]

# The flags of each, and what runs it. QEMU has a Cortex-M only for whole boards; its user mode runs
# the same Thumb instructions on the default core.
TARGETS = {
    "cortex-m": (["--target=thumbv7m-none-eabi", "-mcpu=cortex-m3"], ["qemu-arm"]),
    "risc-v": (["--target=riscv32-unknown-elf", "-march=rv32imc"], ["qemu-riscv32"]),
    "aarch64": (["--target=aarch64-linux-gnu"], ["qemu-aarch64"]),
    "wasm": (["--target=wasm32"], ["wasm-interp", "--run-all-exports"]),
}

# What a header could change, with the same instructions.
EXTRA = """
#ifndef SEED
#define SEED 1
#endif
#ifndef PAD
#define PAD 4
#endif
int seed = SEED;
struct pair { char pad[PAD]; int value; };
int value_of(struct pair *pair) { return pair->value; }
"""


def write_project(folder, clang, flags, names=("a",)):
    """Each unit differs in one variable."""
    entries = []
    for name in names:
        (folder / f"{name}.c").write_text(f"{SOURCE.read_text()}{EXTRA}int unit_{name};\n")
        words = [clang, *flags, "-MD", "-c", f"{name}.c", "-o", f"{name}.o"]
        entries.append({"directory": str(folder), "file": f"{name}.c", "arguments": words})
    (folder / "compile_commands.json").write_text(json.dumps(entries))


def tune(folder, *flags, evaluations=16, start=run_json, **options):
    words = ["tune", "compile_commands.json", "-o", "recipes", "--evaluations", evaluations]
    return start(*words, "-j", 1, *flags, cwd=folder, **options)


def compile_unit(folder, clang, *flags, recipes="recipes", code=0):
    """The object from `optfleet cc`, and what it said. With no recipes that is clang's."""
    env = os.environ | {"OPTFLEET_RECIPES": str(folder / recipes) if recipes else ""}
    done = run("cc", clang, *flags, "-c", "a.c", "-o", "a.o", cwd=folder, env=env, code=code)
    return b"" if code else (folder / "a.o").read_bytes(), done.stderr


def outcome(folder, llvm_major, runner):
    wasm = runner[:1] == ["wasm-interp"]
    link = [f"wasm-ld-{llvm_major}", "--no-entry", "--export=run"] if wasm else []
    subprocess.run([*(link or [f"ld.lld-{llvm_major}"]), "a.o", "-o", "a"], cwd=folder, check=True)
    done = subprocess.run([*runner, "./a"], cwd=folder, capture_output=True, check=False)
    return int(done.stdout.split(b":")[-1]) if wasm else done.returncode


@pytest.fixture(scope="module")
def checksum(tmp_path_factory, clang, llvm_major):
    folder = tmp_path_factory.mktemp("plain")
    write_project(folder, clang, [])
    compile_unit(folder, clang, *FLAGS, "-O0", recipes=None)
    result = outcome(folder, llvm_major, [])
    assert result > 1
    return result


@pytest.fixture(scope="module")
def tuned(tmp_path_factory, clang):
    folder = tmp_path_factory.mktemp("tuned")
    write_project(folder, clang, FLAGS)
    return folder, tune(folder)


@pytest.fixture
def project(tuned, tmp_path, clang):
    """A copy of the tuned project, in another folder."""
    shutil.copy(tuned[0] / "recipes", tmp_path)
    write_project(tmp_path, clang, FLAGS)
    return tmp_path


def loaded_bytes(folder):
    sizes = subprocess.check_output(["size", "a.o"], cwd=folder, text=True).splitlines()[1].split()
    return int(sizes[0]) + int(sizes[1])


def test_cc_gives_the_bytes_that_tune_reported(project, tuned, clang, llvm_major, checksum):
    compile_unit(project, clang, *FLAGS, recipes=None)
    assert loaded_bytes(project) == tuned[1]["baseline"]
    first = compile_unit(project, clang, *FLAGS)
    assert loaded_bytes(project) == tuned[1]["best"] < tuned[1]["baseline"]
    assert first == compile_unit(project, clang, *FLAGS) and first[1] == ""
    assert outcome(project, llvm_major, []) == checksum
    assert str(tuned[0]) not in (project / "recipes").read_text()


@pytest.mark.parametrize("target", TARGETS)
def test_a_smaller_object_runs_on_each_target(target, tmp_path, clang, llvm_major, checksum):
    flags, runner = TARGETS[target]
    write_project(tmp_path, clang, FLAGS + flags)
    result = tune(tmp_path)
    plain, _ = compile_unit(tmp_path, clang, *FLAGS, *flags, recipes=None)
    smaller, said = compile_unit(tmp_path, clang, *FLAGS, *flags)
    assert smaller != plain and said == "" and result["best"] < result["baseline"]
    if target == "cortex-m":
        listing = subprocess.check_output(["size", "-A", "a.o"], cwd=tmp_path, text=True)
        index = int(listing.split(".ARM.exidx")[1].split()[0])
        assert result["best"] == loaded_bytes(tmp_path) - index
    assert outcome(tmp_path, llvm_major, runner) == checksum


@pytest.mark.parametrize("flags", [["-MD"], ["-MMD", "-MP", "-MF", "a.d", "-MT", "x"]])
def test_debug_info_and_dependency_files_work(project, clang, llvm_major, flags):
    plain, _ = compile_unit(project, clang, *FLAGS, "-g", *flags, recipes=None)
    dependencies = (project / "a.d").read_text()
    (project / "a.d").unlink()
    smaller, said = compile_unit(project, clang, *FLAGS, "-g", *flags)
    assert smaller != plain and said == "" and (project / "a.d").read_text() == dependencies
    dump = [f"llvm-dwarfdump-{llvm_major}", "a.o"]
    subprocess.run([*dump, "--verify", "--quiet"], cwd=project, check=True)
    assert b'DW_AT_name\t("sort")' in subprocess.check_output(dump, cwd=project)


@pytest.mark.parametrize(
    "change", ["source", "-Drun=other", "-DSEED=2", "-DPAD=8", "-O2", "-flto", "-fsanitize=address"]
)
def test_a_unit_that_differs_compiles_as_clang_would(project, clang, change):
    flags = [*FLAGS, change] if change != "source" else FLAGS
    if change == "source":
        (project / "a.c").write_text(SOURCE.read_text())
    assert compile_unit(project, clang, *flags) == compile_unit(project, clang, *flags, recipes="")


def test_functions_are_joined_in_a_unit_with_debug_info(tmp_path, clang, llvm_major):
    write_project(tmp_path, clang, [*FLAGS, "-g"])
    body = "(int *x) { return helper(x[1] * x[2] + x[3] * x[4], x[5] / x[6]) + x[7]; }\n"
    helper = "__attribute__((noinline)) int helper(int a, int b) { return a ^ b; }\n"
    alike = body.replace("7", "9")
    (tmp_path / "a.c").write_text(f"{helper}int one{body}int other{body}int third{alike}")
    assert tune(tmp_path, evaluations=4)["recipes"] == 1
    assert "merge" in (tmp_path / "recipes").read_text()
    assert compile_unit(tmp_path, clang, *FLAGS, "-g")[1] == ""
    verify = [f"llvm-dwarfdump-{llvm_major}", "--verify", "--quiet", "a.o"]
    subprocess.run(verify, cwd=tmp_path, check=True)


def test_errors_come_from_clang_and_once(project, clang):
    said = compile_unit(project, clang, *FLAGS, "-Dstate=1", code=1)[1]
    assert said == compile_unit(project, clang, *FLAGS, "-Dstate=1", code=1, recipes="")[1]


def test_a_recipe_that_cannot_be_applied_costs_only_its_gain(project, clang):
    with (project / "recipes").open("a") as recipes:
        recipes.write("  codegen -load=plugin.so\n")
    made, said = compile_unit(project, clang, *FLAGS)
    assert "without its recipe" in said
    assert made == compile_unit(project, clang, *FLAGS, recipes="")[0]
    assert "-load=plugin.so" in tune(project, start=complaint)
    assert "missing" in compile_unit(project, clang, *FLAGS, recipes="missing", code=1)[1]


def test_recipes_are_read_as_editors_and_git_leave_them(project, clang):
    made, recipes = compile_unit(project, clang, *FLAGS), project / "recipes"
    heading, *lines = recipes.read_text().splitlines()
    edited = [heading, "# note", "", *(line.replace("  ", "\t") for line in lines)]
    recipes.write_bytes("\r\n".join(edited).encode("utf-8-sig"))
    assert compile_unit(project, clang, *FLAGS) == made
    recipes.write_text("\n".join([heading, *lines, "<<<<<<< HEAD", "=======", ">>>>>>> other"]))
    said = compile_unit(project, clang, *FLAGS, code=1)[1]
    assert f"recipes:{len(lines) + 2}: this is a merge conflict" in said


def test_two_projects_with_a_file_of_one_name_can_share_the_recipes(tmp_path, clang):
    for name in ("one", "other"):
        (tmp_path / name).mkdir()
        write_project(tmp_path / name, clang, FLAGS)
        with (tmp_path / name / "a.c").open("a") as source:
            source.write(f"int {name};\n")
        run(
            "tune",
            f"{name}/compile_commands.json",
            "-o",
            "r",
            "--evaluations",
            3,
            "-j",
            1,
            cwd=tmp_path,
        )
    lines = (tmp_path / "r").read_text().splitlines()
    assert [line.split()[-1] for line in lines if line[:4] == "unit"] == ["one/a.c", "other/a.c"]


def test_a_recipe_calls_no_function_that_the_program_lacks(tmp_path, clang):
    """To keep the calls would halve the unit, but no unit defines their callee."""
    write_project(tmp_path, clang, FLAGS)
    stores = ", ".join(f"to[{100 * n}] = 0x{n}23456789" for n in (1, 2, 3))
    uses = "".join(f"void use_{n}(volatile long *to) {{ note(to + {n}); }}\n" for n in range(4))
    (tmp_path / "a.c").write_text(f"inline void note(volatile long *to) {{ {stores}; }}\n{uses}")
    assert tune(tmp_path, evaluations=18)["evaluations"] >= 18
    compile_unit(tmp_path, clang, *FLAGS)
    assert subprocess.check_output(["nm", "-u", "a.o"], cwd=tmp_path) == b""


def test_a_unit_that_the_tests_build_with_other_flags_gets_only_safe_passes(tmp_path, clang):
    write_project(tmp_path, clang, FLAGS)
    build = f"{OPTFLEET} cc {clang} {' '.join(FLAGS)} -c a.c"
    for flag, tested in ("-DSEED=2", False), ("", True):
        (tmp_path / "recipes").write_text("")
        said = tune(tmp_path, "--test", f"{build} {flag}", evaluations=1, start=run).stderr
        assert ("only the safe passes" not in said) == tested
        assert (" outline" in (tmp_path / "recipes").read_text()) == tested


def test_no_other_file_is_taken_for_the_output(project):
    (project / "a.wasm").write_bytes(b"\0asm\1\0\0\0")
    for name in ("a.c", "compile_commands.json", "a.wasm"):
        before = (project / name).read_bytes()
        said = complaint("tune", "compile_commands.json", "-o", name, cwd=project)
        assert "does not start with" in said and (project / name).read_bytes() == before


def test_a_project_for_another_compiler_is_refused(tmp_path):
    write_project(tmp_path, "gcc", ["-Os"])
    assert "clang" in tune(tmp_path, start=run, code=1).stderr.splitlines()[-1]
    assert not (tmp_path / "recipes").exists()


def test_a_project_for_an_older_clang_is_refused(tmp_path, llvm_major):
    older = [major for major in range(14, llvm_major) if shutil.which(f"clang-{major}")]
    if not older:
        pytest.skip("there is no older clang")
    write_project(tmp_path, f"clang-{older[-1]}", FLAGS)
    assert f"build with clang {llvm_major}" in tune(tmp_path, start=run, code=1).stderr


def test_ctrl_c_keeps_what_was_found(project, tuned):
    words = [OPTFLEET, "tune", "compile_commands.json", "-o", "recipes", "--json", "-j", "1"]
    with subprocess.Popen(
        words, cwd=project, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stderr if "tuning" in line)
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate(timeout=PATIENCE)
    best = json.loads(output)["best"]
    assert process.returncode == 1 and best <= tuned[1]["best"]
    assert f" {best} a.c\n" in (project / "recipes").read_text()


def test_a_recipe_that_breaks_the_tests_is_found_and_dropped(tmp_path, clang):
    write_project(tmp_path, clang, FLAGS, "abc")
    assert tune(tmp_path, evaluations=9)["recipes"] == 3
    compiler = " ".join([clang, *FLAGS])
    subprocess.run(f"{compiler} -c b.c -o b.plain", shell=True, cwd=tmp_path, check=True)
    build = f"for unit in a b c; do {OPTFLEET} cc {compiler} -c $unit.c; done"
    said = tune(tmp_path, "--test", f"{build}; cmp b.o b.plain", evaluations=1, start=run).stderr
    assert "the recipe for b.c, so it is dropped" in said
    lines = (tmp_path / "recipes").read_text().splitlines()
    assert [line.split()[::6] for line in lines[1:] if line[0] != " "] == [
        ["unit", "a.c"],
        ["unit", "c.c"],
    ]


@pytest.mark.parametrize(("test", "cure"), [("false", "make it pass"), ("true", "must rebuild")])
def test_a_useless_test_command_is_refused_before_the_search(project, test, cure):
    before = (project / "recipes").read_text()
    assert cure in tune(project, "-q", "--test", test, evaluations=10**6, start=complaint)
    assert (project / "recipes").read_text() == before


def test_a_search_for_bytes_decides_for_single_functions(tmp_path, clang):
    words = ["--objective", "ObjectSizeBytes", "--evaluations", 50, "--workers", 1]
    result = run_json("search", SOURCE, *words, "-o", tmp_path / "best.bc")
    assert result["best"] < result["clang_oz"]
    lower = [clang, "-Oz", "-Xclang", "-disable-llvm-passes", "-c", "best.bc", "-o", "a.o"]
    subprocess.run(lower, cwd=tmp_path, check=True)
    assert loaded_bytes(tmp_path) == result["best"]
    assert any("-calls<" in action or "only<" in action for action in result["actions"])
    replay = ["eval", SOURCE, "--actions", " ".join(result["actions"]), "--workers", 1]
    assert run_json(*replay)["state_id"] == result["state_id"]


def test_a_search_for_bytes_may_end_with_a_lighter_pipeline_than_oz():
    words = ["--objective", "ObjectTextSizeBytes", "--evaluations", 16, "--workers", 1]
    result = run_json("search", zlib_example("enough.c"), *words)
    assert any("cgscc(devirt" in action for action in result["actions"])


def test_a_search_goes_on_until_it_is_no_larger_than_clang(tmp_path):
    source = tmp_path / "padded.c"
    padding = "#ifndef __OPTIMIZE_SIZE__\nconst char table[20] = {1};\n#endif\n"
    source.write_text(zlib_example("enough.c").read_text() + padding)
    words = ["--objective", "ObjectTextSizeBytes", "--evaluations", 1, "--workers", 1]
    result = run_json("search", source, *words)
    assert result["baseline"] > result["clang_oz"] >= result["best"]


@pytest.mark.parametrize("objective", ["IrInstructionCount", "ObjectTextSizeBytes"])
def test_a_log_has_none_of_the_modules_that_only_measure_functions(tmp_path, objective):
    db = tmp_path / "run.db"
    words = ["--objective", objective, "--evaluations", 60, "--workers", 1, "--log", db]
    result = run_json("search", "builtin-v0/json", *words)
    check_log(db, result["steps"])
    actions = [row["action"] for row in run_json("log", "info", db)["passes"]]
    assert any("only<" in action for action in actions)
    assert not any("drop-unchanged" in action for action in actions)


def test_a_search_that_stays_above_clang_says_so(tmp_path):
    source = tmp_path / "table.c"
    source.write_text("#ifndef __OPTIMIZE_SIZE__\nconst char table[100] = {1};\n#endif\n")
    words = ["--objective", "ObjectTextSizeBytes", "--evaluations", 1, "--workers", 1]
    assert "100 bytes larger than clang -Oz" in run("search", source, *words).stderr


def test_a_search_for_bytes_writes_no_module_that_is_larger_than_clangs(tmp_path):
    sources, out = tmp_path / "sources", tmp_path / "out"
    sources.mkdir()
    (sources / "a.c").write_text("#ifndef __OPTIMIZE_SIZE__\nchar table[100] = {1};\n#endif\n")
    (sources / "b.c").write_text("int twice(int x) { return 2 * x; }\n")
    words = ["--objective", "ObjectSizeBytes", "--evaluations", 1, "--workers", 1]
    done = run("search", sources, *words, "-o", f"{out}/", code=1)
    assert "100 bytes larger than clang -Oz's object, and was not written" in done.stderr
    (written,) = out.rglob("*.bc")
    assert written.name.startswith("b.")
