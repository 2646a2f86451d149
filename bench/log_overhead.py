"""What a lean log costs uncached steps."""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import optfleet

ID = "llvm-autophase-ic-v0"
PROGRAMS = ["builtin-v0/sort", "builtin-v0/hash", "builtin-v0/json", "builtin-v0/interpreter"]
STEPS = 45


def cpu_seconds(pids):
    tasks = [task for pid in pids for task in Path(f"/proc/{pid}/task").iterdir()]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def play(fleet, actions):
    """Wall time, the workers' CPU time and all other, for a batch of episodes and the flush."""
    status = fleet.status()
    others = [os.getpid(), *(status[part]["pid"] for part in ("broker", "logger") if status[part])]
    workers = [worker["pid"] for worker in status["workers"]]

    def clocks():
        return np.array([time.perf_counter(), cpu_seconds(workers), cpu_seconds(others)])

    envs = fleet.make_batch(ID, actions.shape[1], on_failure="continue")
    envs.reset(benchmark=[PROGRAMS[i % len(PROGRAMS)] for i in range(envs.num_envs)])
    start = clocks()
    for row in actions:
        envs.step(None, row)
    fleet.flush()
    return clocks() - start


def lean(arguments, folder):
    rng = np.random.default_rng(0)
    with (
        optfleet.Fleet(arguments.workers, cache_mb=0) as plain,
        optfleet.Fleet(arguments.workers, folder / "log.db", cache_mb=0) as logged,
    ):
        costs = []
        for turn in range(arguments.rounds + 1):
            actions = rng.integers(124, size=(STEPS, arguments.envs))
            order = (plain, logged) if turn % 2 else (logged, plain)
            seconds = {id(fleet): play(fleet, actions) for fleet in order}
            without = seconds[id(plain)]
            extra = seconds[id(logged)] - without
            costs.append((extra[0] / without[0], extra[2] / without[1:].sum()))
    for name, shares in zip(("wall", "CPU"), zip(*costs[1:], strict=True), strict=True):
        low, median, high = statistics.quantiles(shares)
        print(
            f"{name} time: lean logging costs {median:+.1%} (quartiles {low:+.1%} to {high:+.1%})"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--envs", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=16)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        lean(arguments, Path(folder))


if __name__ == "__main__":
    main()
