"""No writer or tool of compat destroys an input or earlier results."""

import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest

from optfleet import compat
from optfleet.compat.random_search import random_search

POLICY = """
from compiler_gym.leaderboard.llvm_instcount import eval_llvm_instcount_policy
eval_llvm_instcount_policy(lambda env: {})
"""


def test_a_module_is_written_over_no_input_and_no_database(sample: Path, tmp_path: Path) -> None:
    own = Path(shutil.copy(sample, tmp_path / "own.bc"))
    (tmp_path / "link").symlink_to(own)
    with closing(sqlite3.connect(tmp_path / "run.db")) as database:
        database.execute("CREATE TABLE t (x)")
    with compat.make("llvm-v0") as env:
        for benchmark in (f"file://{own}", env.make_benchmark(own)):
            env.reset(benchmark=benchmark)
            for name in ("own.bc", "link", "run.db", "run.db-wal", "run.db-shm", "run.db-journal"):
                for write in (env.write_ir, env.write_bitcode):
                    with pytest.raises(ValueError, match=r"an input|never replaced"):
                        write(tmp_path / name)
    assert own.read_bytes() == sample.read_bytes()


def test_a_search_replaces_an_earlier_one_only_when_it_ends(sample: Path, tmp_path: Path) -> None:
    def search(benchmark: Path, **replaced: Any) -> dict[str, bytes]:
        def make() -> Any:
            env = compat.make("llvm-ic-v0", benchmark=f"file://{benchmark}")
            vars(env).update(replaced)
            return env

        random_search(make, folder, total_runtime=0.01, nproc=1)
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    folder = tmp_path / "out"
    first = search(sample)
    results = search(Path(shutil.copy(sample, tmp_path / "second.bc")))
    assert results.keys() == first.keys() and b"second.bc" in results["random_search.json"]
    with pytest.raises(ZeroDivisionError):
        search(sample, step=lambda _: 1 / 0)
    with pytest.raises(ValueError, match="an input"):
        search(folder / "optimized.bc")
    assert results == {name: (folder / name).read_bytes() for name in results}


def test_the_tools_keep_earlier_results(under_compat: Callable[..., Any], tmp_path: Path) -> None:
    def score(body: str, *flags: str, code: int = 0) -> str:
        (tmp_path / "policy.py").write_text(POLICY.format(body))
        flags += ("--test_dataset=builtin-v0", "--max_benchmarks=1", "--n=1", "--novalidate")
        return str(under_compat(str(tmp_path / "policy.py"), *flags, code=code).stderr)

    results = tmp_path / "llvm_instcount-results.csv"
    score("None")
    before = results.read_text()
    score("1 / 0", code=1)
    assert "another output" in score("None", f"--validation_logfile={results}", code=1)
    validate = ("-m", "compiler_gym.bin.validate", "--env=llvm-ic-v0", str(results))
    assert "an input" in under_compat(*validate, f"--validation_logfile={results}", code=1).stderr
    assert results.read_text() == before
    score("env.step(103)")
    assert len(results.read_text().splitlines()) == 2 and "-mem2reg" in results.read_text()
