"""`optfleet validate`."""

import json
import shutil
import subprocess

import pytest
from harness import SORT, Processes, complaint, run, run_json
from runnable import BREAKS, program


@pytest.fixture(scope="module")
def connect():
    started = Processes()
    yield "--connect", started.serve("up", "--workers", 2).endpoint
    started.close()


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def reproduce(folder, llvm_major):
    if not shutil.which(f"opt-{llvm_major}"):
        pytest.skip(f"opt-{llvm_major} is absent")
    return subprocess.run([folder / "reproduce.sh"], capture_output=True, text=True, check=False)


def test_a_csv_is_checked_row_by_row(connect, tmp_path):
    source = program(tmp_path, "return 0;", name="a, b").with_suffix(".c")
    rows = [
        "\ufeffCommandline,Benchmark,Reward,Walltime",
        f"opt default<Oz> input.bc -o output.bc,benchmark://{SORT},1.000001,2",
        f"opt -Oz input.bc -o output.bc,{SORT},1.5,",
        "",
        f'opt  input.bc -o output.bc,"{source}",,0',
        f"opt -no-such input.bc -o output.bc,{SORT},1,0",
        "opt -gvn input.bc -o output.bc,builtin-v0/absent,1,0",
    ]
    text = "\r\n".join(rows)
    found = lines(run("validate", "-", *connect, "--json", input=text, code=1))
    assert [row["outcome"] for row in found] == ["PASS", "WRONG_REWARD", "PASS", "ERROR", "ERROR"]
    assert [row["output_checked"] for row in found] == [True, True, False, False, False]
    assert found[1]["message"] == "the reward is 1, not 1.5"
    assert "2 of 5 are valid" in run("validate", "-", *connect, input=text, code=1).stdout


@pytest.mark.parametrize(
    ("text", "said", "code"),
    [
        ("a,b\n", "row 1 of", 2),
        ("benchmark,reward,walltime,commandline\r\nx,many,0,opt\r\n", "row 2 of", 2),
        ('x,1,0,"opt', "leaves a quote open", 2),
        ("a\0b", "is not text", 2),
        ('{"benchmark": 1}', "is not a result", 2),
        ("benchmark,reward,walltime,commandline\n", "no results", 1),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, said, code):
    (tmp_path / "r.csv").write_bytes(text.encode())
    assert said in complaint("validate", tmp_path / "r.csv", code=code)


def test_the_files_of_a_search_are_valid(connect, tmp_path):
    csv, results = tmp_path / "r.csv", tmp_path / "r.jsonl"
    run("search", SORT, *connect, "--evaluations", 3, "--csv", csv, "--results", results)
    assert "2 of 2 are valid" in run("validate", csv, results, *connect).stdout
    results.write_text(json.dumps({**json.loads(results.read_text()), "actions": ["-gvn"]}))
    assert run_json("validate", results, *connect, code=1)["outcome"] == "WRONG_STATE"


def test_a_failing_sequence_is_shrunk_and_reproduced(connect, tmp_path, llvm_major):
    (tmp_path / "it's").write_text("7")
    body = 'printf("%d", optimised() * fgetc(fopen(argv[1], "r")));'
    path = program(tmp_path, body, inputs=["it's"], args=["it's"])
    actions = "--actions=-dce -mem2reg -globaldce -sink -instcombine -gvn-hoist -mergefunc"
    folder = tmp_path / "a $folder"
    found = run_json("validate", path, *connect, actions, "-o", folder, code=1)
    assert (found["outcome"], found["valid"]) == ("EVAL_FAILED", False)
    assert found["minimal_actions"] in (["-mem2reg"], ["-instcombine"])
    shown = reproduce(folder, llvm_major)
    assert shown.returncode == 1 and "reproduced: the output differs" in shown.stdout

    script = folder / "reproduce.sh"
    script.write_text(script.read_text().replace("\npass '", "\n: '"))
    assert reproduce(folder, llvm_major).stdout == "not reproduced\n"
    assert run_json("validate", path, *connect, actions, "--no-run")["valid"]


def test_a_crashing_pass_is_shrunk_and_reproduced(connect, tmp_path, llvm_major):
    actions = "--actions=-sroa trigger-crash-module -gvn"
    found = run_json("validate", SORT, *connect, actions, "-o", tmp_path, code=1)
    assert (found["outcome"], found["minimal_actions"]) == ("OPT_FAILED", ["trigger-crash-module"])
    assert "reproduced: a pass fails" in reproduce(tmp_path, llvm_major).stdout


SANITIZED = {
    "address": "char *volatile p = malloc(8); volatile char c = p[8 * optimised()];",
    "memory": 'int *volatile p = malloc(8); if (optimised() && *p == 77) puts("");',
    "thread": "pthread_t t; pthread_create(&t, 0, bump, 0); usleep(50000);"
    "if (optimised()) bump(0); pthread_join(t, 0);",
}


@pytest.mark.parametrize("sanitizer", SANITIZED)
def test_a_sanitizer_finds_what_the_output_hides(connect, tmp_path, llvm_major, sanitizer):
    before = "#include <pthread.h>\nint shared; void *bump(void *p) { shared++; return p; }"
    path = program(tmp_path, SANITIZED[sanitizer], before=before, ldflags=["-pthread"])
    flags = (*connect, f"--actions={BREAKS}")
    assert run_json("validate", path, *flags)["valid"]
    found = run_json("validate", path, *flags, "--sanitizer", sanitizer, "-o", tmp_path, code=1)
    if found["outcome"] == "COMPILE_FAILED":
        pytest.skip(f"the sanitizers' libraries are absent: {found['message']}")
    assert f"{sanitizer.title()}Sanitizer" in found["message"]
    assert (found["sanitizer"], found["minimal_actions"]) == (sanitizer, [BREAKS])
    assert "reproduced: exit status" in reproduce(tmp_path, llvm_major).stdout


def test_a_failure_under_a_sanitizer_says_so(connect, tmp_path):
    path = program(tmp_path, SANITIZED["address"])
    flags = (*connect, f"--actions={BREAKS}", "--sanitizer=address", "--no-shrink")
    assert "under the address sanitizer" in run("validate", path, *flags, code=1).stdout


def test_a_flag_that_could_do_nothing_is_misuse():
    assert "--no-run" in complaint("validate", SORT, "--sanitizer=address", "--no-run", code=2)
    assert "its own sequences" in complaint("validate", "r.csv", "--actions=-gvn", code=2)


def test_an_unknown_sanitizer_is_misuse():
    assert "address, memory and thread" in complaint("validate", SORT, "--sanitizer=x", code=2)
