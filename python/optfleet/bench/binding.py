"""Measures what the package adds to a step, against the same loop in C.

Both loops play the same episodes, resets included, on one fleet whose cache already has them. They
take turns, and each figure is a median over the turns.
"""

import argparse
import json
import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optfleet import Fleet, Program, _core
from optfleet.bench._results import positive
from optfleet.settings import DEFAULT_BENCHMARK

ENV_ID = "llvm-autophase-ic-v0"
STEPS = 45
DISTINCT_EPISODES = 8
VECTOR_SIZE = 256

Loop = Callable[[], float]


def _actions(count: int) -> NDArray[np.int64]:
    episodes = np.random.default_rng(0).integers(
        len(_core.ACTIONS), size=(STEPS, DISTINCT_EPISODES)
    )
    return np.ascontiguousarray(episodes[:, np.arange(count) % DISTINCT_EPISODES])


def _c_loop(fleet: Fleet, count: int) -> Loop:
    template = fleet.make(ENV_ID, max_episode_steps=STEPS)._config.template
    envs = tuple(template.fork() for _ in range(count))
    program = fleet._program_cache.load(Program(DEFAULT_BENCHMARK))
    actions = _actions(count).tobytes()
    return lambda: _core.play_in_c(envs, program, actions)


def _single_loop(fleet: Fleet) -> Loop:
    env = fleet.make(ENV_ID, max_episode_steps=STEPS)
    actions = _actions(1)[:, 0].tolist()

    def play() -> float:
        env.reset()
        return sum([env.step(action)[1] for action in actions])

    return play


def _vector_loop(fleet: Fleet, **options: Any) -> Loop:
    envs = fleet.make_vec(ENV_ID, VECTOR_SIZE, max_episode_steps=STEPS, **options)
    actions = list(_actions(VECTOR_SIZE))

    def play() -> float:
        envs.reset()
        return float(np.sum([envs.step(row)[1] for row in actions]))

    return play


def _time(loop: Loop, steps: int) -> tuple[float, float]:
    """Microseconds a step: of this thread's CPU time, and by the clock."""
    cpu, wall = time.thread_time_ns(), time.perf_counter_ns()
    loop()
    cpu, wall = time.thread_time_ns() - cpu, time.perf_counter_ns() - wall
    return cpu / steps / 1000, wall / steps / 1000


def compare(python: Loop, c: Loop, count: int, turns: int) -> dict[str, float]:
    if not math.isclose(python(), c()):
        raise AssertionError("the two loops earn different rewards")
    pairs = [(_time(c, STEPS * count), _time(python, STEPS * count)) for _ in range(turns)]
    figures = {}
    for index, clock in enumerate(("cpu", "wall")):
        figures[f"c_{clock}_us"] = statistics.median(ours[index] for ours, _ in pairs)
        figures[f"added_{clock}_us"] = statistics.median(b[index] - a[index] for a, b in pairs)
    return figures


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--turns", type=positive, default=50, help="ten times as many for one env")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each case")


def run(arguments: argparse.Namespace) -> int:
    with Fleet(workers=1) as fleet:
        sampling = _vector_loop(fleet, benchmarks=[DEFAULT_BENCHMARK])
        for case, python, count, turns, target in (
            ("Env", _single_loop(fleet), 1, 10 * arguments.turns, 10),
            ("VectorEnv", _vector_loop(fleet), VECTOR_SIZE, arguments.turns, 1),
            ("VectorEnv, sampling", sampling, VECTOR_SIZE, arguments.turns, 1),
        ):
            row = compare(python, _c_loop(fleet, count), count, turns)
            if arguments.json:
                print(json.dumps({"case": case, "envs": count, "target_us": target, **row}))
                continue
            print(
                f"{case:20} x{count:<4} us per step and env: CPU {row['c_cpu_us']:6.2f} in C, "
                f"{row['added_cpu_us']:+.2f} in Python (target {target}); "
                f"wall {row['c_wall_us']:6.2f}, {row['added_wall_us']:+.2f}"
            )
    return 0
