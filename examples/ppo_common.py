"""What the two PPO examples share: the task, the programs, the scoring and the plot."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gain import compare
from matplotlib.figure import Figure
from numpy.typing import NDArray

import optfleet

ENV_ID = "llvm-autophase-ic-v0"
EPISODE_STEPS = 45
TASK: optfleet.Options = {
    "actions": "autophase",
    "action_histogram": True,
    "max_episode_steps": EPISODE_STEPS,
}
NUM_ENVS = 32
TEST_EPISODES = 5  # for each seed and program

# The first 27 seeds that give 200 to 3,000 instructions with Csmith 2.3.0 and clang 22. Most of the
# others give many thousands, and are slow to train on.
_CSMITH = "1 5 6 8 12 17 18 19 24 33 36 41 43 44 45 46 50 52 53 54 58 62 63 64 65 68 75"
_BUILTIN = "bignum btree compress graph hash image interpreter json ledger matrix regex sort sudoku"
_PROGRAMS = [f"generator://csmith-v0/{seed}" for seed in _CSMITH.split()]
_PROGRAMS += [f"builtin-v0/{name}" for name in _BUILTIN.split()]
TRAIN_PROGRAMS, TEST_PROGRAMS = _PROGRAMS[0::2], _PROGRAMS[1::2]

Policy = Callable[[NDArray[np.float32]], NDArray[np.int64]]  # from observations to actions


class Budget:
    """When one seed's training ends, and the learning curve until then."""

    def __init__(self, seconds: float, steps: int | None) -> None:
        self._seconds, self._steps = seconds, steps
        self._start = time.monotonic()
        self.curve: list[tuple[int, float, float]] = []  # steps, seconds, mean return

    def record(self, steps: int, mean_return: float) -> bool:
        """Returns whether to go on."""
        seconds = time.monotonic() - self._start
        self.curve.append((steps, seconds, mean_return))
        return seconds < self._seconds if self._steps is None else steps < self._steps


Trainer = Callable[[optfleet.Fleet, optfleet.Options, int, Budget], Policy]  # the int is a seed


def load(fleet: optfleet.Fleet, programs: Sequence[str]) -> None:
    """Compiles them before the clock starts, and stops here if one cannot be had."""
    for row in fleet.evaluate(programs, [[]]):
        if row["outcome"] != "PASS":
            sys.exit(f"{row['benchmark']}: {row['message']}")


def score(fleet: optfleet.Fleet, programs: Sequence[str], policy: Policy) -> NDArray[np.float64]:
    """For each program, the mean of log(size after -Oz / size at the end of an episode)."""
    batch = fleet.make_batch(ENV_ID, len(programs) * TEST_EPISODES, **TASK)
    step = batch.reset(benchmark=[name for name in programs for _ in range(TEST_EPISODES)])
    while (going := ~(step.terminated | step.truncated)).any():
        step = batch.step(step.ids[going], policy(step.observations[going].astype(np.float32)))
    ratios = np.divide(batch.observe("IrInstructionCountOz"), batch.observe("IrInstructionCount"))
    means: NDArray[np.float64] = np.log(ratios).reshape(len(programs), -1).mean(axis=1)
    return means


def random_policy(seed: int) -> Policy:
    rng, actions = np.random.default_rng(seed), len(optfleet.ACTION_SETS["autophase"])
    return lambda observations: rng.integers(actions, size=len(observations))


def plot(
    title: str,
    budgets: Sequence[Budget],
    scores: dict[str, NDArray[np.float64]],
    path: Path,
) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    learning, unseen = figure.subplots(1, 2)
    for seed, budget in enumerate(budgets):
        steps, _, returns = np.transpose(budget.curve)
        learning.plot(steps / 1000, returns, label=f"seed {seed}", linewidth=1.2)
    learning.set(title=title, xlabel="thousands of steps", ylabel="mean return in training")
    order = np.argsort(scores["PPO"].mean(axis=0))
    for (name, logs), style in zip(scores.items(), ("ko", "C7x"), strict=True):
        unseen.plot(np.exp(logs.mean(axis=0))[order], style, label=name, markersize=5)
    unseen.set(title="Unseen programs", xlabel="programs, in order of PPO's score", xticks=[])
    unseen.set(ylabel="size after -Oz / size reached")
    for axes in (learning, unseen):
        axes.axhline(1, color="black", linestyle=":", linewidth=1, label="-Oz")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(fontsize="small", loc="lower right" if axes is learning else "upper left")
    partial = path.with_name(f".{path.name}")  # so that a failure leaves an earlier plot whole
    figure.savefig(partial, dpi=90)
    partial.replace(path)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, not {text}")
    return int(text)


def read_flags(name: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Trains PPO to shrink programs, and scores it against -Oz on unseen ones.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--seconds", type=positive, default=60, help="training time for each seed")
    add("--steps", type=positive, help="train for this many steps instead, which is repeatable")
    add("--seeds", type=positive, default=3, help="policies to train")
    add("--programs", type=positive, default=20, help="how many to train on, and to score on")
    add("--plot", type=Path, default=f"{name}.png", help="where to write the plot")
    add("--json", action="store_true", help="print the result as JSON")
    flags = parser.parse_args()
    if flags.programs > len(TEST_PROGRAMS):
        parser.error(f"--programs is at most {len(TEST_PROGRAMS)}")
    if not flags.plot.parent.is_dir() or flags.plot.suffix not in (".png", ".svg", ".pdf"):
        parser.error(f"--plot is a .png, .svg or .pdf in a folder that exists, not {flags.plot}")
    return flags


def describe(result: dict[str, Any]) -> str:
    lines = [
        f"Size after -Oz / size reached, on {len(result['test_programs'])} unseen programs:",
        f"  PPO {result['ppo']:.3f}, random {result['random']:.3f}; gain {result['gain']:.3f}",
    ]
    for name, bounds in result["gain_intervals"].items():
        span = "needs two or more" if bounds is None else "{:.3f} to {:.3f}".format(*bounds)
        lines.append(f"  95% interval of the gain, over {name}: {span}")
    return "\n".join(lines)


def main(name: str, title: str, train: Trainer) -> None:
    flags = read_flags(name)
    torch.set_num_threads(1)  # the networks are small, and the workers need the cores
    seen, unseen = TRAIN_PROGRAMS[: flags.programs], TEST_PROGRAMS[: flags.programs]
    budgets, trained, random = [], [], []
    with optfleet.default_fleet() as fleet:
        load(fleet, seen + unseen)
        for seed in range(flags.seeds):
            budgets.append(Budget(flags.seconds, flags.steps))
            # Environment i is seeded with this plus i, and runs must share no draws of programs.
            policy = train(fleet, {**TASK, "benchmarks": seen}, seed * NUM_ENVS, budgets[-1])
            trained.append(score(fleet, unseen, policy))
            random.append(score(fleet, unseen, random_policy(seed)))
            progress = "{} steps in {:.0f} s, mean return {:.3f}".format(*budgets[-1].curve[-1])
            print(f"Seed {seed}: {progress}", file=sys.stderr)
    plot(title, budgets, {"PPO": np.array(trained), "random": np.array(random)}, flags.plot)
    result = compare("ppo", np.array(trained), np.array(random))
    result.update(train_programs=seen, test_programs=unseen)
    result["steps"] = [budget.curve[-1][0] for budget in budgets]
    print(json.dumps(result) if flags.json else describe(result))
