"""Summarises the random searches whose folders are under one folder."""

import json
from pathlib import Path

from optfleet.compat.bin import _flags
from optfleet.compat.random_search import METADATA, PROGRESS, RandomSearchProgressLogEntry
from optfleet.compat.util.statistics import geometric_mean


def main() -> int:
    """Runs the command, and returns its exit status."""
    root = Path(_flags.parse([_flags.OUTPUT_DIR], __doc__).output_dir).expanduser()
    bests = []
    for path in sorted(root.rglob(METADATA)):
        for line in path.with_name(PROGRESS).read_text().splitlines()[1:][-1:]:
            name = json.loads(path.read_text())["benchmark"]
            bests.append((name, RandomSearchProgressLogEntry.from_csv(line)))
    if not bests:
        raise ValueError(f"no search has left results under {root}; name one with --output_dir")
    width = max(len(name) for name, _ in bests)
    print(f"{'Benchmark':<{width}}  Passes     Reward  Found after")
    for name, best in bests:
        print(
            f"{name:<{width}}  {best.num_passes:6}  {best.reward:9.4f}  "
            f"{best.runtime_seconds:9.1f} s"
        )
    print(f"Geometric mean reward: {geometric_mean([best.reward for _, best in bests]):.4f}")
    return 0


if __name__ == "__main__":
    _flags.run(main)
