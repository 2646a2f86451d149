"""What logging costs a client. docs/log.md has the method."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import optfleet

ID = "llvm-autophase-ic-v0"
PROGRAMS = ["builtin-v0/sort", "builtin-v0/hash", "builtin-v0/json", "builtin-v0/interpreter"]
STEPS = 45

# Runs under the peer's Python, which has CompilerGym 0.2.5.
PEER = """
import json, pathlib, sys, time
import compiler_gym
from compiler_gym.datasets import Benchmark
from compiler_gym.wrappers import SynchronousSqliteLogger
benchmark = Benchmark.from_file("benchmark://bench-v0/x", sys.argv[1])
env = compiler_gym.make("llvm-autophase-ic-v0", benchmark=benchmark)
env.reset()
env = SynchronousSqliteLogger(env, pathlib.Path(sys.argv[2]))
start = time.perf_counter()
for episode in json.loads(sys.argv[3]):
    env.reset()
    for action in episode:
        assert not env.step(action)[2]
env.flush()
print(time.perf_counter() - start)
env.close()
"""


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


def compilergym(arguments, folder):
    episodes = np.random.default_rng(0).integers(124, size=(arguments.episodes, STEPS)).tolist()
    with optfleet.Fleet(arguments.workers, folder / "ours.db", record="compilergym") as fleet:
        env = fleet.make(ID, benchmark=arguments.bitcode)
        env.reset()
        start = time.perf_counter()
        for episode in episodes:
            env.reset()
            for action in episode:
                env.step(action)
        fleet.flush()
        ours = time.perf_counter() - start
    peer = arguments.peer
    places = {"COMPILER_GYM_SITE_DATA": f"{peer}/site", "COMPILER_GYM_CACHE": f"{peer}/cache"}
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    words = [arguments.bitcode, folder / "theirs.db", json.dumps(episodes)]
    theirs = float(
        subprocess.check_output([f"{peer}/bin/python", "-c", PEER, *words], env=places | inherited)
    )
    scale = 1000 / (arguments.episodes * STEPS)
    print(
        f"ms/step: {ours * scale:.2f}, CompilerGym {theirs * scale:.2f}; {theirs / ours:.1f} times"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=1)
    commands = parser.add_subparsers(required=True)
    first = commands.add_parser("lean", help="uncached steps with a lean log, against none")
    first.add_argument("--envs", type=int, default=8)
    first.add_argument("--rounds", type=int, default=16)
    first.set_defaults(run=lean)
    second = commands.add_parser("compilergym", help="against its SynchronousSqliteLogger")
    second.add_argument("peer", help="the prefix of a Python that has CompilerGym")
    second.add_argument("bitcode", help="a program from LLVM 10")
    second.add_argument("--episodes", type=int, default=4)
    second.set_defaults(run=compilergym)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        arguments.run(arguments, Path(folder))


if __name__ == "__main__":
    main()
