"""Times observations of run time.

    python bench/runtime.py drift      # 10,000 on one environment: the last against the first
    python bench/runtime.py overhead   # what one costs beyond the program's own time

Both use a private fleet of one worker. Exits 1 if a target is missed.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import optfleet

MOST_DRIFT = 0.10
MOST_OVERHEAD_MS = 2

SPIN = """
#include <stdio.h>
int main(void) {
    volatile unsigned sum = 0;
    for (unsigned i = 0; i < 200000; i++) sum += i;
    printf("%u\\n", sum);
}
"""
COPY = """
#include <stdio.h>
int main(void) {
    static char data[1 << 19];
    fwrite(data, 1, fread(data, 1, sizeof data, fopen("in", "r")) / 4, fopen("out", "w"));
}
"""


def write(folder, name, source, **keys):
    (folder / f"{name}.c").write_text(source)
    keys["sources"] = [f"{name}.c"]
    path = folder / f"{name}.toml"
    path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
    return str(path)


def built(fleet, benchmark):
    env = fleet.make(benchmark=benchmark)
    env.reset()
    env.observation["Runtime"]
    return env


def observe(envs, count):
    """For each environment in turn: the wall times of its calls, and their values, in ms."""
    times = np.empty((len(envs), 2, count))
    for index in range(count):
        for own, env in zip(times, envs, strict=True):
            start = time.perf_counter()
            (own[1, index],) = env.observation["Runtime"]
            own[0, index] = time.perf_counter() - start
    return 1000 * times


def drift(fleet, folder, count):
    """The last tenth takes turns with a new fleet, which shows what is due to the host's load."""
    benchmark, tenth = write(folder, "spin", SPIN), count // 10
    env = built(fleet, benchmark)
    (early,) = observe([env], count - tenth)
    with optfleet.Fleet(workers=1) as other:
        lasts, news = np.median(observe([env, built(other, benchmark)], tenth), axis=2)
    firsts = np.median(early[:, :tenth], axis=1)
    for name, first, last, new in zip(("call", "value"), firsts, lasts, news, strict=True):
        print(
            f"{name:6} first {first:.3f} ms, last {last:.3f} ms: {last / first - 1:+.1%}; "
            f"against a new fleet beside it: {last / new - 1:+.1%}"
        )
    return bool((abs(lasts / firsts - 1) <= MOST_DRIFT).all())


def overhead(fleet, folder, count):
    (folder / "in").write_bytes(np.random.default_rng(0).bytes(1 << 19))
    programs = {
        "a loop": (write(folder, "spin", SPIN), count // 5),
        "512 KiB in, 128 KiB out": (
            write(folder, "copy", COPY, inputs=["in"], outputs=["out"]),
            count // 5,
        ),
        "builtin-v0/sort": ("builtin-v0/sort", count // 100),
    }
    met = True
    for name, (benchmark, times) in programs.items():
        calls, values = observe([built(fleet, benchmark)], times)[0]
        extra = np.median(calls - values)
        met &= extra < MOST_OVERHEAD_MS
        print(f"{name:24} program {np.median(values):7.3f} ms, overhead {extra:.3f} ms")
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["drift", "overhead"])
    parser.add_argument("--count", type=int, default=10000)
    given = parser.parse_args()
    with optfleet.Fleet(workers=1) as fleet, tempfile.TemporaryDirectory() as folder:
        measure = drift if given.what == "drift" else overhead
        return 0 if measure(fleet, Path(folder), max(given.count, 100)) else 1


if __name__ == "__main__":
    sys.exit(main())
