"""Parquet and Arrow files of logs and of evaluate, read back by other libraries."""

import base64
import json
import math
import os
import pathlib
import resource
import shutil
import subprocess
import sys

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import optfleet
import optfleet_command
from optfleet import arrow

SORT = "builtin-v0/sort"
COMMAND = pathlib.Path(sys.executable).with_name("optfleet")  # as pip installed it
TAG = '=é,"values":{'


def export(*words, command=COMMAND, **options):
    line = [command, "log", "export", *words]
    return subprocess.run(line, capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("arrow") / "run.db"
    with optfleet.Fleet(workers=1, log=path) as own:
        env = own.make("llvm-autophase-ic-v0", tags={"run": TAG})
        env.reset()
        env.attach(logits=[0.5, math.inf])
        env.multistep(["-licm", "function(sroa,gvn)", "trigger-verifier-error"])
    return path


def test_a_log_as_parquet_has_what_its_json_has(fleet, log, tmp_path):
    import datasets

    path = tmp_path / "new" / "run.parquet"
    observe = ["--observe", "Autophase,Ir,Bitcode,IrInstructionCount", "--connect", fleet.endpoint]
    assert export(log, "-o", path, *observe).stderr == ""
    expected = [json.loads(line) for line in export(log, *observe).stdout.splitlines()]
    rows = pq.read_table(path).to_pylist()
    for row in rows:
        row |= {key: json.loads(row[key]) for key in ("tags", "values")}
        row |= {key: base64.b64encode(row[key]).decode() for key in ("Bitcode", "next_Bitcode")}
    assert rows == expected and len(rows) == 3

    query = duckdb.sql(
        f"SELECT step, reward, terminated, action_index, Autophase, tags->>'run' FROM '{path}'"
    )
    assert list(map(str, query.types)) == [
        *("BIGINT", "DOUBLE", "BOOLEAN", "BIGINT", "BIGINT[]", "VARCHAR")
    ]
    assert query.fetchall()[1][2:] == (False, None, expected[1]["Autophase"], TAG)
    assert pd.read_parquet(path)["terminated"].tolist() == [False, False, True]
    loaded = datasets.Dataset.from_parquet(str(path), cache_dir=tmp_path)
    assert list(loaded["outcome"]) == ["PASS", "PASS", "OPT_FAILED"]


def test_the_best_sequences_as_arrow(fleet, log, tmp_path):
    import datasets

    path, flags = tmp_path / "best.arrow", ["--best", "--connect", fleet.endpoint]
    assert export(log, "-o", path, *flags).stderr == ""
    expected = json.loads(export(log, *flags).stdout)
    assert expected["actions"][0] == "-licm" and expected["opt_note"] != "opt failed"
    assert pa.ipc.open_file(path).read_all().to_pylist() == [expected]
    assert pd.read_feather(path)["best"][0] == expected["best"]
    loaded = datasets.load_dataset("arrow", data_files=str(path), cache_dir=tmp_path)
    assert loaded["train"][0] == expected


def test_a_failed_export_leaves_the_earlier_file(fleet, log, tmp_path):
    path = tmp_path / "run.parquet"
    path.write_text("earlier")
    bare = os.environ | {"OPTFLEET_PYTHON": shutil.which("false")}
    done = export(log, "-o", path, command=optfleet_command.find(), env=bare)
    assert done.returncode == 1 and "pip install 'optfleet[arrow]'" in done.stderr

    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (65536, 65536))

    large = ["--format", "arrow", "--observe", "Ir", "--connect", fleet.endpoint]
    done = export(log, "-o", path, *large, preexec_fn=small_files)
    assert done.returncode == 1 and "File too large" in done.stderr
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


def test_evaluate_is_typed_though_the_first_row_is_an_error(fleet, tmp_path):
    import datasets

    pairs = [("missing\udcff.c", "-sroa"), (SORT, "-sroa -gvn"), (SORT, "trigger-verifier-error")]
    observe = ["ObjectTextSizeBytes?codegen_level=0", "InstCount", "InstCountNorm", "Bitcode", "Ir"]
    path = tmp_path / "rows.parquet"
    assert arrow.write(arrow.evaluate(pairs, observe=observe, fleet=fleet), path) == 3
    rows = datasets.Dataset.from_parquet(str(path), cache_dir=tmp_path)
    for row, expected in zip(rows, fleet.evaluate(pairs, observe=observe), strict=True):
        assert {name: row[name] for name in observe if row[name]} == expected["observations"]
        assert (row["actions"], row["error"]) == (expected["actions"], expected.get("error"))
    assert pd.read_parquet(path)["outcome"].tolist() == ["ERROR", "PASS", "OPT_FAILED"]
    stream = duckdb.from_arrow(arrow.evaluate(pairs, fleet=fleet))
    assert stream.aggregate("min(IrInstructionCount)").fetchall() == [(rows[1]["InstCount"][0],)]
    with pytest.raises(optfleet.UsageError, match="Programl has no Arrow type"):
        arrow.evaluate(pairs, observe=["Programl"], fleet=fleet)


def test_evaluate_streams_and_only_a_finished_file_replaces(fleet, log, tmp_path, monkeypatch):
    monkeypatch.setattr(arrow, "_BATCH_ROWS", 4)
    monkeypatch.setattr(arrow, "_ROW_GROUP_BYTES", 1)
    path = tmp_path / "rows.parquet"
    arrow.write(arrow.evaluate(SORT, ["-sroa"] * 10, fleet=fleet), path)
    assert pq.ParquetFile(path).num_row_groups == 3
    written = []

    def pairs():
        yield from [(SORT, "-gvn")] * 100
        written.extend(draft.stat().st_size for draft in tmp_path.glob(".partial-*/*"))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        arrow.write(arrow.evaluate(pairs(), fleet=fleet, window=4), path)
    assert written[0] > 0 and list(tmp_path.iterdir()) == [path]
    assert pq.read_table(path).num_rows == 10
    (tmp_path / "log.parquet").symlink_to(log)
    with pytest.raises(optfleet.UsageError):
        arrow.write(arrow.evaluate([], fleet=fleet), tmp_path / "log.parquet")
    assert arrow.write(arrow.evaluate([], fleet=fleet), path) == 0
    assert "IrInstructionCount" in pq.read_schema(path).names
