"""A search hands over no wrong program, and each pass that can make one is marked."""

import json

import pytest
from harness import Processes, run, run_json
from runnable import BREAKS, program

SHAPE = "-sroa -simplifycfg -instcombine -loop-rotate"

# For each flag: what main() needs, its body, and a sequence that makes the output wrong.
FAULTS = {
    "-mergefunc": (
        """
        struct width { long cm; };
        struct depth { long cm; };
        static void widen(struct width *w) { w->cm *= 2; }
        static void deepen(struct depth *d) { d->cm *= 2; }
        __attribute__((noinline)) long wide(struct width *a, struct width *b) {
            a->cm = 3; widen(b); return a->cm; }
        __attribute__((noinline)) long deep(struct depth *a, struct depth *b) {
            a->cm = 7; deepen(b); return a->cm; }""",
        'struct width w; struct depth d; printf("%ld %ld", wide(&w, &w), deep(&d, &d));',
        "-sroa -mergefunc -O2",
    ),
    "-loop-interchange": (
        """
        int seats[32][32];
        __attribute__((noinline)) int last_free_aisle(void) {
            int last = 0;
            for (long aisle = 0; aisle < 32; aisle++) {
                int number = aisle + 100;
                for (long row = 0; row < 32; row++) last = seats[row][aisle] == 7 ? number : last;
            }
            return last;
        }""",
        'seats[argc][20] = seats[argc + 25][3] = 7; printf("%d", last_free_aisle());',
        f"{SHAPE} -loop-interchange",
    ),
    "-loop-fusion": (
        """
        __attribute__((noinline)) void share(long n, long *restrict total, long *restrict parts) {
            long i = 0, k = 0;
            do { *total = *total * 2 + i; parts[i + 50] = 0; } while (++i != n);
            do { parts[k] = *total - k; } while (++k != n);
        }""",
        'long total = 1, parts[99]; share(argc + 8, &total, parts); printf("%ld", parts[0]);',
        "-sroa -loop-fusion",
    ),
    "-elim-avail-extern": (
        "__attribute__((always_inline)) inline int half(int x) { return x / 2; }",
        'printf("%d", half(argc));',
        "-elim-avail-extern",
    ),
}


@pytest.fixture(scope="module")
def connect():
    started = Processes()
    yield "--connect", started.serve("up", "--workers", 2).endpoint
    started.close()


@pytest.mark.parametrize("flag", FAULTS)
def test_a_pass_that_makes_a_wrong_program_is_marked(tmp_path, connect, llvm_major, flag):
    assert next(one for one in run_json("actions") if one["flag"] == flag)["unsafe"]
    before, body, actions = FAULTS[flag]
    manifest = program(tmp_path, body, before=before)
    if llvm_major == 22:  # other releases have other faults
        run("validate", manifest, "--actions", actions, "--no-shrink", *connect, code=1)


def test_the_safe_mergefunc_merges_and_keeps_the_output(tmp_path, connect):
    before, body, _ = FAULTS["-mergefunc"]
    manifest = program(tmp_path, body, before=before)
    run("validate", manifest, "--actions", "-sroa safe-mergefunc -O2", *connect)
    ir = run_json("eval", manifest, "--actions", "-sroa safe-mergefunc", "--observe=Ir", *connect)
    assert ir["observations"]["Ir"].count(" mul ") == 1


def test_a_search_falls_back_from_a_wrong_winner(tmp_path, connect):
    body = 'if (!optimised()) for (int i = 0; i < argc + 3; i++) printf("%d", i * argc);'
    manifest = program(tmp_path, body)
    result = run_json("search", manifest, "--start", BREAKS, "--evaluations", 40, *connect)
    assert result["output_checked"] and result["rejected"] > 0
    assert result["curve"][-1][1] == result["best"]
    run("validate", manifest, "--actions", " ".join(result["actions"]), *connect)


def test_a_program_that_cannot_run_meets_only_sound_passes(tmp_path, connect):
    before, body, actions = FAULTS["-mergefunc"]
    manifest = program(tmp_path, body, before=before)
    arguments = ["search", tmp_path / "program.c", "--start", actions, "--evaluations", 150]
    done = run(*arguments, "--results", tmp_path / "all.jsonl", *connect)
    assert "not run: it has no manifest" in done.stdout
    assert "left out of --start" in done.stderr
    result = json.loads((tmp_path / "all.jsonl").read_text())
    assert (result["check"], result["output_checked"]) == ("not run", False)
    risky = {one["flag"] for one in run_json("actions") if not one["sound"]}
    assert not risky & set(result["actions"])
    run("validate", manifest, "--actions", " ".join(result["actions"]), *connect)


@pytest.mark.parametrize(
    "options",
    [
        ["a.c", "-DSTEP=3"],
        ["a.c", "b.c", "--link"],
        ["a.c", "--objective", "ObjectCodeSizeBytes"],
        ["program.toml", "--objective", "TextSizeBytes"],
        ["crash.toml"],
    ],
    ids=" ".join,
)
def test_validate_accepts_every_result_of_a_search(tmp_path, connect, options):
    (tmp_path / "a.c").write_text(
        "#ifndef STEP\n#define STEP 1\n#endif\nint b(int);\n"
        "int a(int n) { int s = 0; for (int i = 0; i < n; i += STEP) s += b(i); return s; }\n"
    )
    (tmp_path / "b.c").write_text("int b(int x) { return x > 4 ? x * x : 1; }\n")
    program(tmp_path, 'for (int i = 0; i < argc; i++) printf("%d", i);')
    program(tmp_path, "abort();", name="crash")
    files = ["--results", "r.jsonl", "--csv", "r.csv"]
    run("search", *options, "--evaluations", 8, *files, *connect, cwd=tmp_path)
    run("validate", "r.jsonl", *connect, cwd=tmp_path)
    # A CSV has no room for flags, nor for why a program was not run.
    again = {"-DSTEP=3": "-DSTEP=3", "crash.toml": "--no-run"}
    extra = [again[option] for option in options if option in again]
    run("validate", "r.csv", *extra, *connect, cwd=tmp_path)
