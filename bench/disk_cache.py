"""Times an experiment without --cache-dir, on an empty folder, and again on that folder.

    python bench/disk_cache.py [WORKLOAD...] [--rounds 3] [--workers 2]

A time runs from the start of a private fleet to the end of its close. Python's imports are left
out. The three runs take turns, and must give equal results.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import optfleet

ID = "llvm-autophase-ic-v0"
STEPS = 45
CSMITH = [f"csmith-v0/{seed}" for seed in range(1, 17)]
SOURCES = ["builtin-v0/sort", "builtin-v0/hash", "builtin-v0/json", "builtin-v0/interpreter"]

Workload = Callable[[optfleet.Fleet], Any]


def random_actions(episodes: int) -> list[list[int]]:
    """The same actions at each call, a list for each episode."""
    actions: list[list[int]] = (
        np.random.default_rng(0).integers(124, size=(episodes, STEPS)).tolist()
    )
    return actions


def play(fleet: optfleet.Fleet, programs: list[str], episodes: int) -> Any:
    """Random episodes side by side, with an observation and a reward at each step."""
    envs = fleet.make_batch(ID, episodes, on_failure="continue")
    envs.reset(benchmark=[programs[i % len(programs)] for i in range(episodes)])
    steps = [envs.step(None, row) for row in np.transpose(random_actions(episodes))]
    return [(step.observations.tobytes(), step.rewards.tobytes()) for step in steps]


def play_singly(fleet: optfleet.Fleet) -> Any:
    """One environment, which waits for each step."""
    env = fleet.make(ID, benchmark=CSMITH[0], on_failure="continue")
    rewards = []
    for actions in random_actions(32):
        env.reset()
        rewards += [env.step(action)[1] for action in actions]
    return rewards


WORKLOADS: dict[str, Workload] = {
    "csmith": lambda fleet: play(fleet, CSMITH, 64),
    "evaluate": lambda fleet: fleet.evaluate(
        CSMITH[:4], random_actions(32), observe=["ObjectTextSizeBytes"], progress=False
    ),
    "sources": lambda fleet: play(fleet, SOURCES, 128),
    "single": play_singly,
}


def measure(workload: Workload, workers: int, folder: str | None) -> tuple[float, Any]:
    """The seconds that a workload takes on a fleet of its own, and its results."""
    start = time.perf_counter()
    with optfleet.Fleet(workers, cache_dir=folder) as fleet:
        results = workload(fleet)
    return time.perf_counter() - start, results


def compare(name: str, rounds: int, workers: int) -> None:
    """Prints a row of median times, with their ranges."""
    times: dict[str, list[float]] = {"none": [], "cold": [], "warm": []}
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            results = []
            for run, taken in times.items():
                seconds, result = measure(
                    WORKLOADS[name], workers, None if run == "none" else folder
                )
                taken.append(seconds)
                results.append(result)
            if not results[0] == results[1] == results[2]:
                raise SystemExit(f"the results of '{name}' differ between runs")
            size = sum(file.stat().st_size for file in Path(folder).iterdir())
    none, cold, warm = map(statistics.median, times.values())
    cells = [
        f"{statistics.median(each):.3f} ({min(each):.3f} to {max(each):.3f})"
        for each in times.values()
    ]
    cells += [f"{cold / warm:.1f}", f"{cold / none - 1:+.0%}", f"{size / 2**20:.1f}"]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    """Runs the workloads that the command line names, or all."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join(WORKLOADS)}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=2)
    flags = parser.parse_args()
    if unknown := set(flags.workloads) - set(WORKLOADS):
        parser.error(f"no workload is named {unknown.pop()}; choose from {', '.join(WORKLOADS)}")
    print("| workload | no folder, s | cold, s | warm, s | cold / warm | cost when cold | MiB |")
    print("|---" * 7 + "|")
    for name in flags.workloads or WORKLOADS:
        compare(name, flags.rounds, flags.workers)


if __name__ == "__main__":
    main()
