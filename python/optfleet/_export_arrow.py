"""The second half of `optfleet log export` to Parquet or Arrow; cli/log/arrow.c runs it.

    python -m optfleet._export_arrow parquet|arrow best|transitions [SHAPE:SPACE ...]

It turns the export's JSON Lines on stdin into that format on stdout.
"""

import base64
import json
import sys

import pyarrow as pa

from optfleet import arrow
from optfleet._evaluate import Row

_TEXT, _INTEGER = pa.string(), pa.int64()
_TABLES = {
    "transitions": {
        "episode_id": _TEXT,
        "step": _INTEGER,
        "benchmark_uri": _TEXT,
        "state_id": _TEXT,
        "action": _TEXT,
        "next_state_id": _TEXT,
        "reward": pa.float64(),
        "terminated": pa.bool_(),
        "truncated": pa.bool_(),
        "outcome": _TEXT,
        "cursor": _INTEGER,
        "pipeline": _TEXT,
        "action_index": _INTEGER,
        "instructions": _INTEGER,
        "message": _TEXT,
        "parent_episode_id": _TEXT,
        "reward_space": _TEXT,
        "tags": _TEXT,
        "values": _TEXT,
    },
    "best": {
        "benchmark": _TEXT,
        "actions": pa.list_(_TEXT),
        "state_id": _TEXT,
        "initial": _INTEGER,
        "baseline": _INTEGER,
        "best": _INTEGER,
        "opt": _TEXT,
        "opt_checked": pa.bool_(),
        "opt_note": _TEXT,
        "input_ir": _TEXT,
        "output_ir": _TEXT,
    },
}
_SHAPES = {"integer": _INTEGER, "vector": pa.list_(_INTEGER), "text": _TEXT, "bytes": pa.binary()}
_decode = json.JSONDecoder().raw_decode


def _transition(line: str, binary_columns: list[str]) -> Row:
    row: Row = _decode(line)[0]
    row["terminated"], row["truncated"] = bool(row["terminated"]), bool(row["truncated"])
    # These stay the JSON text that they are, which json.dumps() would spoil for an infinity.
    end = 0
    for key in ("tags", "values"):
        start = line.index(f',"{key}":', end) + len(key) + 4
        end = _decode(line, start)[1]
        row[key] = line[start:end]
    for key in binary_columns:
        row[key] = base64.b64decode(row[key])
    return row


def main(format_name: str, table: str, *observations: str) -> None:
    """Converts all of stdin."""
    columns = dict(_TABLES[table])
    for observation in observations:
        shape, _, space = observation.partition(":")
        columns[space] = columns[f"next_{space}"] = _SHAPES[shape]
    binary = [name for name, kind in columns.items() if kind == pa.binary()]
    lines = (line.decode(errors="replace") for line in sys.stdin.buffer)
    rows = (json.loads(line) if table == "best" else _transition(line, binary) for line in lines)
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        arrow._write_stream(arrow._read(rows, pa.schema(columns)), output, format_name)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"optfleet log export: {error}")
