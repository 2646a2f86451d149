"""Results as typed Arrow batches, and those as Parquet or Arrow files, in bounded memory."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from optfleet import _core, _extras, _files, spaces, views
from optfleet._evaluate import Actions, Pair, Row
from optfleet.errors import UsageError
from optfleet.fleet import Fleet, default_fleet
from optfleet.program import Benchmark

with _extras.needed("arrow"):
    import pyarrow as pa
    import pyarrow.parquet as pq

__all__ = ["evaluate", "write"]

_BATCH_ROWS = 2048
_BATCH_BYTES = 8 << 20
_ROW_GROUP_BYTES = 32 << 20

_COLUMNS = {
    "benchmark": pa.string(),
    "actions": pa.list_(pa.string()),
    "state_id": pa.string(),
    "outcome": pa.string(),
    "message": pa.string(),
    "failed_at": pa.int64(),
    "error": pa.string(),
}
# By optfleet_kind_t.
_KINDS = {
    1: pa.int64(),
    2: pa.string(),
    3: pa.binary(),
    4: pa.list_(pa.int64()),
    5: pa.list_(pa.float64()),
}
_SPACES = {name: _KINDS[kind] for name, kind, *_ in _core.SPACES if name not in views.VIEWS} | {
    "InstCountNorm": pa.list_(pa.float32()),
    "Inst2vecPreprocessedText": pa.list_(pa.string()),
    "Inst2vecEmbeddingIndices": pa.list_(pa.int64()),
    "RetiredInstructions": pa.list_(pa.int64()),
}


def evaluate(
    benchmarks: Iterable[Benchmark] | Iterable[Pair] | Benchmark,
    sequences: Iterable[Actions] | None = None,
    *,
    observe: Iterable[str] = ("IrInstructionCount",),
    fleet: Fleet | None = None,
    progress: bool | None = None,
    window: int = 1024,
) -> pa.RecordBatchReader:
    """`Fleet.evaluate_iter()` as a stream of Arrow batches, with a column for each observation.

    Raises:
        UsageError: A space in `observe` has no Arrow type.
    """
    types = {name: _type_of(name) for name in ([observe] if isinstance(observe, str) else observe)}
    rows = (fleet or default_fleet()).evaluate_iter(
        benchmarks, sequences, observe=types, progress=progress, window=window
    )
    return _read(map(_flatten, rows), pa.schema(_COLUMNS | types))


def write(batches: pa.RecordBatchReader, path: _files.Name) -> int:
    """Writes a .parquet or .arrow file, and returns its number of rows.

    An earlier file is replaced only by a finished one.
    """
    suffix = Path(path).suffix
    if suffix not in (".parquet", ".arrow"):
        raise UsageError(f"end the name in .parquet or .arrow, unlike {os.fspath(path)!r}")
    if not isinstance(batches, pa.RecordBatchReader):
        raise UsageError(f"write the result of optfleet.arrow.evaluate(), not {batches!r:.60}")
    _files.check([path])
    target = Path(os.path.realpath(path))
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise UsageError(f"{path} is not a file that may be replaced; write to another place")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            count = _write_stream(batches, file, suffix[1:])
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    return count


def _type_of(space: str) -> pa.DataType:
    name = str(space).partition("?")[0]
    if name not in _SPACES:
        spaces.describe(space)  # which raises for an unknown one
        raise UsageError(f"{space} has no Arrow type; those with one are {', '.join(_SPACES)}")
    return _SPACES[name]


def _flatten(row: Row) -> Row:
    for key in ("benchmark", "message"):  # a file's name need not be UTF-8
        row[key] = row[key].encode(errors="backslashreplace").decode()
    row.update(row.pop("observations"))
    return row


def _read(rows: Iterable[Row], schema: pa.Schema) -> pa.RecordBatchReader:
    """A key that a row lacks is null."""

    def batches() -> Iterator[pa.RecordBatch]:
        held: list[Row] = []
        size = 0
        for row in rows:
            held.append(row)
            size += sum([len(value) for value in row.values() if type(value) in (str, bytes, list)])
            if len(held) == _BATCH_ROWS or size > _BATCH_BYTES:
                yield pa.RecordBatch.from_pylist(held, schema)
                held, size = [], 0
        if held:
            yield pa.RecordBatch.from_pylist(held, schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


def _write_stream(batches: pa.RecordBatchReader, file: BinaryIO, format_name: str) -> int:
    """Joins small batches, since a Parquet writer holds a summary of each row group."""
    schema = batches.schema
    writer: Any = (
        pq.ParquetWriter(file, schema, compression="zstd")
        if format_name == "parquet"
        else pa.ipc.new_file(file, schema)
    )
    held: list[pa.RecordBatch] = []
    count = size = 0
    with writer:
        for batch in batches:
            held.append(batch)
            count, size = count + batch.num_rows, size + batch.nbytes
            if size > _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(held))
                held, size = [], 0
        if held:
            writer.write_table(pa.Table.from_batches(held))
    return count
