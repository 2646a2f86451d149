"""Random search for the best sequence of actions, and replay of what it found."""

import json
import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from optfleet import _files
from optfleet.compat.util.runfiles_path import create_user_logs_dir

METADATA = "random_search.json"
PROGRESS = "random_search_progress.csv"
BEST_ACTIONS = "random_search_best_actions.txt"
BEST_COMMANDLINE = "random_search_best_actions_commandline.txt"
BEST_PROGRESS = "random_search_best_actions_progress.csv"
_BEFORE, _AFTER = "unoptimized.bc", "optimized.bc"
_REPLAY_FILES = (_BEFORE, BEST_PROGRESS, _AFTER)
_SEARCH_FILES = (METADATA, PROGRESS, BEST_ACTIONS, BEST_COMMANDLINE, *_REPLAY_FILES)

_REPORT_SECONDS = 0.5


class RandomSearchProgressLogEntry(NamedTuple):
    """A line of a search's progress file."""

    runtime_seconds: float
    total_episode_count: int
    total_step_count: int
    num_passes: int
    reward: float

    def to_csv(self) -> str:
        """Returns the line, without its end."""
        return ",".join([f"{self.runtime_seconds:.3f}", *map(str, self[1:])])

    @classmethod
    def from_csv(cls, line: str) -> Self:
        """Undoes `to_csv()`."""
        seconds, episodes, steps, passes, reward = line.split(",")
        return cls(float(seconds), int(episodes), int(steps), int(passes), float(reward))


class _Search:
    """What the threads of one search share."""

    def __init__(self, make_env: Callable[[], Any], patience: int, skip_done: bool) -> None:
        self.make_env = make_env
        self.patience = patience
        self.skip_done = skip_done
        self.start = time.monotonic()
        self.stop = threading.Event()
        self.lock = threading.Lock()
        self.episodes = self.steps = 0
        self.best_reward = -math.inf
        self.best_actions: list[int] = []

    def work(self) -> None:
        try:
            with self.make_env() as env:
                self._episode(env)
                while not self.stop.is_set():
                    self._episode(env)
        finally:
            self.stop.set()

    def _episode(self, env: Any) -> None:
        """It ends after `patience` steps without a new best. A search takes at least one step."""
        env.reset()
        actions: list[int] = []
        total, left = 0.0, self.patience
        with self.lock:
            self.episodes += 1
        while left > 0 and not (self.steps and self.stop.is_set()):
            actions.append(env.action_space.sample())
            _, reward, done, info = env.step(actions[-1])
            total += reward
            left -= 1
            with self.lock:
                self.steps += 1
                counts = "error_type" not in info and not (done and self.skip_done)
                if counts and total > self.best_reward:
                    self.best_reward, self.best_actions = total, actions.copy()
                    left = self.patience
            if done:
                return

    def report(self, log: IO[str], reported: float) -> float:
        """Logs and prints the best reward if it is above `reported`, and returns it."""
        with self.lock:
            seconds, passes = time.monotonic() - self.start, len(self.best_actions)
            entry = RandomSearchProgressLogEntry(
                seconds, self.episodes, self.steps, passes, self.best_reward
            )
        if entry.reward > reported:
            print(entry.to_csv(), file=log, flush=True)
            print(
                f"Best reward: {entry.reward:.4f} ({passes} passes, after {seconds:.1f} s, "
                f"{entry.total_step_count:,} steps and {entry.total_episode_count:,} episodes)",
                flush=True,
            )
        return entry.reward

    def run(self, threads: int, seconds: float, log: IO[str]) -> None:
        print(",".join(RandomSearchProgressLogEntry._fields), file=log, flush=True)
        reported = -math.inf
        with ThreadPoolExecutor(threads) as pool:
            jobs = [pool.submit(self.work) for _ in range(threads)]
            try:
                while (left := self.start + seconds - time.monotonic()) > 0:
                    if self.stop.wait(min(left, _REPORT_SECONDS)):
                        break
                    reported = self.report(log, reported)
            except KeyboardInterrupt:
                print("Interrupted; keeping the best so far")
            finally:
                self.stop.set()
            wait(jobs)
        for job in jobs:
            job.result()
        self.report(log, reported)


def random_search(
    make_env: Callable[[], Any],
    outdir: str | os.PathLike[str] | None = None,
    total_runtime: float | None = 600,
    patience: int = 0,
    nproc: int | None = None,
    skip_done: bool = False,
) -> Any:
    """Searches in `nproc` threads for `total_runtime` seconds, or without it until Ctrl-C.

    Returns a closed environment that has taken the best actions. A `patience` of 0 is the number
    of actions. With `skip_done`, a step that ends its episode cannot be the best.
    """
    with make_env() as env:
        if env.reward_space is None:
            raise ValueError("A reward space must be specified for random search")
        env.reset()
        uri = env.benchmark.uri
        if outdir is None:
            outdir = create_user_logs_dir(os.path.normpath(f"random/{uri.dataset}/{uri.path}"))
        folder = Path(outdir).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        search = _Search(make_env, patience or env.action_space.n, skip_done)
        about = {
            "benchmark": str(uri),
            "env": env.spec.id if env.spec else "",
            "patience": patience,
            "reward": env.reward_space.name,
        }
        _files.check(
            (folder / name for name in _SEARCH_FILES), env.benchmark._input_files(env.fleet)
        )
        print(f"Searching {uri} by {about['reward']}. Writing logs to {folder}", flush=True)
        with _files.staged(folder, _SEARCH_FILES) as stage:
            _files.write(stage / METADATA, json.dumps(about, indent=2))
            with open(stage / PROGRESS, "w") as log:
                search.run(nproc or len(os.sched_getaffinity(0)), total_runtime or math.inf, log)
            names = [env.action_space.names[action] for action in search.best_actions]
            _files.write(stage / BEST_ACTIONS, "".join(f"{name}\n" for name in names))
            print("Replaying actions from best solution found:")
            replay_actions(env, names, stage)
            _files.write(stage / BEST_COMMANDLINE, env.commandline() + "\n")
    return env


def replay_actions(env: Any, action_names: Sequence[str], outdir: Path) -> None:
    """Takes the actions from a reset, and saves the module from before and after."""
    start, total = time.monotonic(), 0.0
    env.reset()
    _files.check((outdir / name for name in _REPLAY_FILES), env.benchmark._input_files(env.fleet))
    before, rows = env.observation["Bitcode"].tobytes(), []
    for count, name in enumerate(action_names, 1):
        _, reward, _, info = env.step(env.action_space.names.index(name))
        if "error_type" in info:
            raise ValueError(f"step {count}, {name}, failed: {info['error_details']}")
        total += reward
        print(
            f"Step [{count:03d} / {len(action_names):03d}]: reward={reward:.4f}   \t"
            f"episode={total:.4f}   \taction={name}"
        )
        entry = RandomSearchProgressLogEntry(time.monotonic() - start, 1, count, count, reward)
        rows.append(f"{entry.to_csv()},{name}\n")
    _files.write(outdir / _BEFORE, before)
    _files.write(outdir / BEST_PROGRESS, "".join(rows))
    env.write_bitcode(outdir / _AFTER)
    first, baseline, last = (
        env.observation[f"IrInstructionCount{which}"] for which in ("O0", "Oz", "")
    )
    print(f"IR instruction count: {first} at -O0, {baseline} at -Oz, {last} final")


def replay_actions_from_logs(env: Any, logdir: Path, benchmark: Any = None) -> None:
    """`replay_actions()` for the best sequence of the search in `logdir`."""
    about = json.loads((logdir / METADATA).read_text())
    names = (logdir / BEST_ACTIONS).read_text().splitlines()
    env.reward_space = about["reward"]
    env.reset(benchmark=benchmark or about["benchmark"])
    replay_actions(env, names, logdir)
