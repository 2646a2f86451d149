"""Times sampling from a log against LazyMemmapStorage: `python -m optfleet.log.bench [LOG]`."""

import argparse
import functools
import json
import logging
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchrl import data

import optfleet
from optfleet.log.torchrl import LogReplayBuffer, LogStorage

BATCH = 256
TARGET = 1.0  # our time over theirs

_NUM_ENVS = 64
_EPISODE_STEPS = 45
_CALLS = 20  # in a turn

_SAMPLERS: dict[str, Callable[[int], Any]] = {
    "uniform": lambda _: data.RandomSampler(),
    "without replacement": lambda _: data.SamplerWithoutReplacement(drop_last=True),
    "prioritised": lambda rows: data.PrioritizedSampler(rows, alpha=0.7, beta=0.5),
    "slice": lambda _: data.SliceSampler(slice_len=8, traj_key="episode", cache_values=True),
}


def write_log(path: Path, rows: int) -> None:
    """Each round repeats the same episodes, so that the cache answers nearly all."""
    actions = np.random.default_rng(0).integers(42, size=(_EPISODE_STEPS, 8))
    with optfleet.Fleet(log=path) as fleet:
        batch = fleet.make_batch(
            "llvm-autophase-ic-v0",
            _NUM_ENVS,
            actions="autophase",
            action_histogram=True,
            action_mask="tried",
            max_episode_steps=_EPISODE_STEPS,
        )
        for _ in range(-(-rows // (_NUM_ENVS * _EPISODE_STEPS))):
            batch.reset()
            for step in actions:
                batch.step(None, np.resize(step, _NUM_ENVS))


def _microseconds(buffer: Any) -> float:
    start = time.thread_time()
    for _ in range(_CALLS):
        buffer.sample()
    return (time.thread_time() - start) / _CALLS * 1e6


def compare(log: optfleet.Log, sampler: Callable[[], Any], turns: int) -> dict[str, float]:
    ours = LogReplayBuffer(log, sampler=sampler(), batch_size=BATCH)
    storage = data.LazyMemmapStorage(len(ours))
    theirs = data.TensorDictReplayBuffer(
        storage=storage,
        sampler=sampler(),
        writer=data.RoundRobinWriter(),  # the default one would store a column more than ours has
        batch_size=BATCH,
    )
    theirs.extend(ours.storage[:].copy())
    times = [(_microseconds(ours), _microseconds(theirs)) for _ in range(turns + 1)][1:]
    return {
        "log_us": statistics.median(one for one, _ in times),
        "memmap_us": statistics.median(other for _, other in times),
        "ratio": statistics.median(one / other for one, other in times),
    }


def measure(path: Path, turns: int) -> dict[str, Any]:
    start = time.thread_time()
    log = optfleet.Log(path)
    opened = time.thread_time()
    rows = len(LogStorage(log))
    return {
        "rows": rows,
        "open_rows_per_second": rows / (opened - start),
        "decode_rows_per_second": rows / (time.thread_time() - opened),
        "samplers": {
            name: compare(log, functools.partial(make, rows), turns)
            for name, make in _SAMPLERS.items()
        },
    }


def describe(result: dict[str, Any]) -> str:
    lines = [
        "{rows:,} rows; a second of CPU time opens {open_rows_per_second:,.0f} and decodes "
        "{decode_rows_per_second:,.0f}".format(**result),
        f"{f'sampling {BATCH}, in us':<22}{'log':>8}{'memmap':>8}{'ratio':>7}",
    ]
    for name, row in result["samplers"].items():
        lines.append("{:<22}{log_us:8.0f}{memmap_us:8.0f}{ratio:7.2f}".format(name, **row))
    return "\n".join(lines)


def main() -> int:
    """Returns 1 if any sampler is slower on the log."""
    parser = argparse.ArgumentParser(prog="python -m optfleet.log.bench", description=__doc__)
    parser.add_argument("log", nargs="?", type=Path, help="default: writes a temporary one")
    parser.add_argument("--rows", type=int, default=100_000, help="of the temporary log")
    parser.add_argument("--turns", type=int, default=25, help="of each buffer and sampler")
    parser.add_argument("--json", action="store_true")
    flags = parser.parse_args()
    if flags.rows < 1 or flags.turns < 1:
        parser.error("--rows and --turns are 1 or more")
    torch.set_num_threads(1)  # so that this thread's CPU time is all of it
    logging.getLogger("torchrl").setLevel(logging.WARNING)  # it writes to stdout
    with tempfile.TemporaryDirectory() as folder:
        path = flags.log or Path(folder, "bench.db")
        try:
            if flags.log is None:
                write_log(path, flags.rows)
            result = measure(path, flags.turns)
        except optfleet.Error as failure:
            sys.exit(str(failure))
    print(json.dumps(result) if flags.json else describe(result))
    return int(any(row["ratio"] > TARGET for row in result["samplers"].values()))


if __name__ == "__main__":
    sys.exit(main())
