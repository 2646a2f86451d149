"""Sizes, and the views as the command prints them."""

import subprocess
from pathlib import Path

import pytest
from harness import PROGRAMS, complaint, query, run, run_json

SUDOKU = PROGRAMS / "sudoku.c"


@pytest.fixture
def fleet(processes):
    return "--connect", processes.serve("up", "--workers", 1).endpoint


def observe(program, *names, flags=()):
    seen = run_json("eval", program, "--observe", ",".join(names), *flags)["observations"]
    return [seen[name] for name in names]


def text_and_data(path):
    return [int(n) for n in subprocess.check_output(["size", path]).splitlines()[1].split()[:2]]


def test_sizes_equal_those_of_llc(fleet, clang, tmp_path):
    llc = Path(clang).resolve().with_name("llc")
    state, built = tmp_path / "state.bc", tmp_path / "state.o"
    flags = (*fleet, "--actions", "-sroa -instcombine", "-o", state)
    texts = set()
    for level in range(4):  # on one fleet, whose cache must keep them apart
        names = [
            f"Object{part}SizeBytes?minsize=0&codegen_level={level}"
            for part in ("Text", "Data", "Code", "ReadOnly")
        ]
        text, data, code, read_only = observe(SUDOKU, *names, flags=flags)
        options = [f"-O{level}", "-filetype=obj", "-relocation-model=pic"]
        subprocess.run([llc, *options, state, "-o", built], check=True)
        assert [text, data] == text_and_data(built)
        assert text == code + read_only > code > 0
        texts.add(text)
    assert len(texts) > 1
    assert observe(SUDOKU, "ObjectTextSizeBytes", flags=flags)[0] < min(texts)


def test_a_size_search_reports_clang_and_logs_its_rewards(clang, tmp_path):
    log = tmp_path / "log.db"
    objective = ("--objective", "ObjectTextSizeBytes", "--workers", 1)
    found = run_json("search", SUDOKU, *objective, "--evaluations", 10, "--log", log)
    subprocess.run([clang, "-Oz", "-c", SUDOKU, "-o", tmp_path / "a.o"], check=True)
    assert found["clang_oz"] == text_and_data(tmp_path / "a.o")[0]
    assert found["best"] <= found["baseline"] < found["initial"]
    names = ("ObjectTextSizeBytes", "ObjectTextSizeOz", "ObjectTextSizeO0")
    replayed = observe(SUDOKU, *names, flags=("--actions", " ".join(found["actions"])))
    assert replayed == [found["best"], found["baseline"], found["initial"]]
    rewarded = query(log, "SELECT count(reward), count(*) FROM Transitions")[0]
    assert rewarded[0] == found["evaluations"] < rewarded[1]


def test_a_baseline_that_saves_nothing_is_flagged(fleet, tmp_path):
    program = tmp_path / "least.ll"
    program.write_text("define void @f() nounwind {\n ret void\n}\n")
    search = ("search", program, *fleet, "--objective", "ObjectCodeSizeBytes", "--evaluations", 2)
    found = run_json(*search)
    assert found["score"] is None
    assert found["initial"] == found["baseline"] > 0
    assert "clang_oz" not in found
    assert "-Oz is no smaller than -O0" in run(*search).stdout


def test_views_equal_those_of_the_python_package(fleet, clang, monkeypatch):
    optfleet = pytest.importorskip("optfleet")
    monkeypatch.setenv("OPTFLEET_CLANG", clang)  # the package may be built for another LLVM
    names = [
        "ProgramlJson",
        "AutophaseDict",
        "InstCountDict",
        "Inst2vecPreprocessedText",
        "CpuInfo",
    ]
    others = ["ProgramlArrays", "LexedIr", "LexedIrTuple", "InstCountNorm", "InstCountNormDict"]
    printed = observe(SUDOKU, *names, *others, flags=(*fleet, "--actions", "-lower-expect -sroa"))
    with optfleet.connect(fleet[1]) as own:
        env = own.make("llvm-v0", benchmark=SUDOKU)
        env.reset()
        env.multistep("-lower-expect -sroa")
        *plain, arrays, lexed, tokens, shares, named = (env.observation[n] for n in names + others)
    assert printed == [
        *plain,
        {name: array.tolist() for name, array in vars(arrays).items()},
        {name: array.tolist() for name, array in lexed.items()},
        [list(token) for token in tokens],
        pytest.approx(shares.tolist()),
        pytest.approx(named),
    ]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("ObjectTextSizeBytes?codegen_level=4", "codegen_level=0 to 3"),
        ("TextSizeOz?", "clang=0 or 1, not ''"),
        ("Autophase?minsize=1", "takes no parameters"),
        ("Graph", "ProgramlArrays"),
        ("BitcodeFile", "-o FILE.bc"),
    ],
)
def test_a_bad_space_is_misuse(name, said):
    assert said in complaint("eval", SUDOKU, "--observe", name, code=2)


def test_inst2vec_says_how_to_get_its_vocabulary(monkeypatch, tmp_path):
    monkeypatch.setenv("OPTFLEET_DATA", str(tmp_path))
    assert "datasets install inst2vec" in complaint("eval", SUDOKU, "--observe", "Inst2vec")


def test_another_object_format_is_refused(fleet, tmp_path):
    program = tmp_path / "mac.ll"
    program.write_text('target triple = "arm64-apple-macosx"\ndefine void @f() {\n ret void\n}\n')
    assert "ELF" in complaint("eval", program, *fleet, "--observe", "ObjectTextSizeBytes")


def test_an_executable_is_not_compared_with_objects():
    options = ("--objective", "TextSizeBytes", "--evaluations", 1, "--workers", 1)
    assert "clang_oz" not in run_json("search", "builtin-v0/sudoku", *options)
