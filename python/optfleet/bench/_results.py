"""Results in the format of `optfleet bench --outdir`, which its info and compare read."""

import argparse
import json
import os
import time
from pathlib import Path
from typing import Any

from optfleet import _files

ProgramResult = dict[str, Any]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def new_row(name: str, cached: bool | None) -> dict[str, Any]:
    return {"name": name, "cached": cached, "failures": 0, "samples": []}


def fail(row: dict[str, Any], message: str, count: int = 1) -> None:
    row["failures"] += count
    row.setdefault("message", " ".join(message.split())[:300])


def new_file(folder: Path, command: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{command}-{os.getpid()}.jsonl"
    path.touch()
    return path


def save(path: Path, result: ProgramResult) -> None:
    _files.write(path, json.dumps(result) + "\n")
