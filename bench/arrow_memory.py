"""Measures the peak memory and the time of Parquet output, for few rows and for many."""

import argparse
import os
import pathlib
import subprocess
import sys
import tempfile
import time

import optfleet

EVALUATE = """
import itertools, sys, optfleet
pairs = itertools.repeat(("builtin-v0/sort", "-sroa"), int(sys.argv[1]))
rows = optfleet.arrow.evaluate(pairs, observe=["Ir"], fleet=optfleet.connect(sys.argv[2]))
optfleet.arrow.write(rows, sys.argv[3])
"""


def measure(work: str, rows: int, command: list[object], output: pathlib.Path) -> None:
    """Prints a row. The memory is that of the largest process, which is the one with pyarrow."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen([*map(str, command), output]).pid, 0)
    assert status == 0
    print(
        f"| {work} | {rows:,} | {usage.ru_maxrss / 1024:.0f} | {time.perf_counter() - start:.1f} "
        f"| {usage.ru_utime + usage.ru_stime:.1f} | {output.stat().st_size / 2**20:.1f} |",
        flush=True,
    )


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log-rows", type=int, nargs="+", default=[400_000, 2_000_000])
    parser.add_argument("--evaluate-rows", type=int, nargs="+", default=[10_000, 50_000])
    flags = parser.parse_args()
    print("| work | rows | peak, MiB | seconds | CPU seconds | file, MiB |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        log, output = pathlib.Path(folder, "run.db"), pathlib.Path(folder, "rows.parquet")
        with optfleet.Fleet(log=log) as fleet:
            actions = ["-sroa", "-simplifycfg", "-early-cse", "-dce"]
            envs = fleet.make_vec(
                "llvm-ic-v0", 500, actions=actions, max_episode_steps=20, autoreset_mode="same_step"
            )
            envs.reset(seed=0)
            export = [
                pathlib.Path(sys.executable).with_name("optfleet"),
                "log",
                "export",
                log,
                "-o",
            ]
            rows = 0
            for wanted in sorted(flags.log_rows):
                while rows < wanted:
                    envs.step(envs.action_space.sample())
                    rows += envs.num_envs
                fleet.flush()
                measure("`log export`", rows, export, output)
        with optfleet.Fleet() as fleet:
            for rows in flags.evaluate_rows:
                command = [sys.executable, "-c", EVALUATE, rows, fleet.endpoint]
                measure("`evaluate`, with `Ir`", rows, command, output)


if __name__ == "__main__":
    main()
