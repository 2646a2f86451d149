"""The timed loops that both systems run, and CompilerGym's side of the comparison.

That side runs this file as a script under its own Python 3.10, so it must not import optfleet. Each
line of standard input is a method of CompilerGym and its arguments, and is answered by a line.
"""

import importlib
import json
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

ENV_ID = "llvm-autophase-ic-v0"
UNKNOWN = 8564  # Inst2vec's index for a statement that it lacks

Episodes = list[list[int]]


class Timings:
    """The methods that time something return samples, in seconds an operation."""

    env: Any = None  # from a subclass's start()
    failures: list[str]  # the messages of what went wrong

    def _passed(self, step: Any) -> bool:
        raise NotImplementedError

    def _observer(self, space: str, blind: bool) -> tuple[Any, dict[str, Any]]:
        """An environment that has observed `space` before, and the keywords of its steps."""
        raise NotImplementedError

    def _play(self, env: Any, episodes: Episodes) -> list[float]:
        samples = []
        for actions in episodes:
            env.reset()
            samples += self._time_steps(env, actions)
        return samples

    def _time_steps(self, env: Any, actions: list[int]) -> list[float]:
        samples = []
        for action in actions:
            start = time.perf_counter()
            step = env.step(action)
            elapsed = time.perf_counter() - start
            if not self._passed(step):
                break
            samples.append(elapsed)
        return samples

    def step(self, episodes: Episodes) -> list[float]:
        return self._play(self.env, episodes)

    def multistep(self, episodes: Episodes) -> list[float]:
        samples = []
        for actions in episodes:
            self.env.reset()
            start = time.perf_counter()
            if self._passed(self.env.multistep(actions)):
                samples.append((time.perf_counter() - start) / len(actions))
        return samples

    def reset(self, actions: list[int]) -> list[float]:
        samples = []
        self.env.reset()
        for action in actions:
            self.env.step(action)
            start = time.perf_counter()
            self.env.reset()
            samples.append(time.perf_counter() - start)
        return samples

    def fork(self, actions: list[int]) -> list[float]:
        samples = []
        for action in actions:
            self.env.reset()
            self.env.step(action)
            start = time.perf_counter()
            twin = self.env.fork()
            samples.append(time.perf_counter() - start)
            twin.close()
        return samples

    def observe(self, space: str, actions: list[int], blind: bool = False) -> list[float]:
        """After each action, whose step observes Autophase unless it is `blind`."""
        env, keywords = self._observer(space, blind)
        samples = []
        for action in actions:
            env.reset()
            env.step(action, **keywords)
            start = time.perf_counter()
            value = env.observation[space]
            samples.append(time.perf_counter() - start)
            del value  # only now, so that freeing it is not timed
        return samples

    def unknown(self) -> list[float]:
        """The share of the starting state's statements that Inst2vec does not know."""
        self.env.reset()
        indices = list(self.env.observation["Inst2vecEmbeddingIndices"])
        return [indices.count(UNKNOWN) / len(indices)]


class CompilerGym(Timings):
    def __init__(self) -> None:
        self.gym = importlib.import_module("compiler_gym")
        self.warm: set[str] = set()
        self.known: dict[str, Any] = {}

    def _benchmark(self, path: str) -> Any:
        """Never a member of one of its datasets, since to touch one starts a download."""
        return self.gym.datasets.Benchmark.from_file(f"benchmark://own-v0/{Path(path).stem}", path)

    def _passed(self, step: Any) -> bool:
        if step[2]:
            self.failures.append(str(step[3].get("error_details", "the episode ended")))
        return not step[2]

    def _observer(self, space: str, blind: bool) -> tuple[Any, dict[str, Any]]:
        if space not in self.warm:  # the first use imports modules, and loads a vocabulary
            self.warm.add(space)
            self.env.observation[space]
        return self.env, {"observation_spaces": [] if blind else None}

    def close(self) -> None:
        if self.env is not None:
            self.env.close()
            self.env = None

    def start(self, path: str, action: int) -> list[float]:
        self.close()
        start = time.perf_counter()
        self.env = self.gym.make(ENV_ID, benchmark=self._benchmark(path))
        self.env.reset()
        return [time.perf_counter() - start] if self._passed(self.env.step(action)) else []

    def logged(self, episodes: Episodes) -> list[float]:
        wrappers = importlib.import_module("compiler_gym.wrappers")
        self.env.reset()
        with tempfile.TemporaryDirectory() as folder:
            env = wrappers.SynchronousSqliteLogger(self.env.fork(), Path(folder, "log.db"))
            start = time.perf_counter()
            steps = len(self._play(env, episodes))
            env.flush()
            elapsed = time.perf_counter() - start
            env.close()
        return [elapsed / steps]

    # The rest is one process's share of some work, which the caller times. Each returns its steps.

    def batch(self, episodes: Episodes) -> int:
        return len(self.step(episodes))

    def evaluate(self, episodes: Episodes) -> int:
        steps = 0
        for actions in episodes:
            self.env.reset()
            if self._passed(self.env.multistep(actions, observation_spaces=["IrInstructionCount"])):
                steps += len(actions)
        return steps

    def greedy(self, actions: list[int]) -> int:
        """A reset and a step for each action, which it does faster than a fork and a step."""
        return self.batch([[action] for action in actions])

    def unseen(self, jobs: list[tuple[str, list[int]]]) -> int:
        steps = 0
        for path, actions in jobs:
            try:
                if path not in self.known:
                    self.known[path] = self._benchmark(path)
                self.env.reset(benchmark=self.known[path])
            except (ValueError, OSError) as failure:
                self.failures.append(str(failure))
                continue
            steps += len(self._time_steps(self.env, actions))
        return steps


def main() -> None:
    warnings.simplefilter("ignore")
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever the library prints
    side = CompilerGym()
    try:
        for line in sys.stdin:
            method, *arguments = json.loads(line)
            side.failures, result = [], None
            try:
                result = getattr(side, method)(*arguments)
            except Exception as failure:
                side.failures.append(f"{type(failure).__name__}: {failure}")
            print(json.dumps([result, side.failures]), file=answers, flush=True)
    finally:
        side.close()


if __name__ == "__main__":
    main()
