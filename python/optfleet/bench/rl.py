"""Times TorchRL's environments, collectors, replay buffers, estimators and losses on fleet data.

A sample is one call: a rollout, a collector's batch, or one operation on a batch.
"""

import argparse
import importlib.util
import json
import statistics
import time
from pathlib import Path
from typing import Any

from optfleet import UsageError
from optfleet.bench import _results
from optfleet.bench._results import positive
from optfleet.settings import DEFAULT_BENCHMARK


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", nargs="?", default=DEFAULT_BENCHMARK)
    parser.add_argument("--n", "-n", type=positive, default=10, help="samples of each row")
    parser.add_argument("--workers", "-j", type=positive, help="default: all usable cores")
    parser.add_argument(
        "--env", default="llvm-autophase-ic-v0", help="one whose observation is a vector"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--frames", type=positive, default=100, help="in a rollout or a batch")
    parser.add_argument("--only", default="", metavar="TEXT", help="rows whose names hold this")
    parser.add_argument("--outdir", type=Path, help="add a file of raw samples here")
    parser.add_argument("--json", action="store_true", help="print that file's line, not a table")


def _measure(case: Any, samples: int) -> dict[str, Any]:
    row = _results.new_row(case.name, case.cached)
    try:
        with case.open() as call:
            call()
            for _ in range(samples):
                start = time.perf_counter()
                call()
                row["samples"].append(time.perf_counter() - start)
    except Exception as failure:  # TorchRL's own too: one broken row must not cost the others
        _results.fail(row, f"{type(failure).__name__}: {failure}", samples - len(row["samples"]))
    return row


def _describe(row: dict[str, Any]) -> str:
    label = row["name"] + {None: "", True: " (cached)", False: " (uncached)"}[row["cached"]]
    if row["failures"]:
        return f"{label:36} {row['failures']} failed: {row['message']}"
    return f"{label:36} {statistics.median(row['samples']) * 1e3:10.3f} ms"


def run(arguments: argparse.Namespace) -> int:
    if importlib.util.find_spec("torchrl") is None:
        raise UsageError("these rows need TorchRL; install optfleet[torchrl]")
    from optfleet.bench._rl_cases import open_cases

    path = arguments.outdir and _results.new_file(arguments.outdir, "rl")
    rows: list[dict[str, Any]] = []
    result = {"benchmark": arguments.program, "env": arguments.env, "seed": arguments.seed}
    result |= {"frames": arguments.frames, "rows": rows}
    with open_cases(arguments) as cases:
        chosen = [case for case in cases if arguments.only in case.name]
        if not chosen:
            names = ", ".join(dict.fromkeys(case.name for case in cases))
            raise UsageError(f"no row's name holds {arguments.only!r}; they are {names}")
        for case in chosen:
            rows.append(_measure(case, arguments.n))
            if path:
                _results.save(path, result)
            if not arguments.json:
                print(_describe(rows[-1]), flush=True)
    if arguments.json:
        print(json.dumps(result))
    return 0
