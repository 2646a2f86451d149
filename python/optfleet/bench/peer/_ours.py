"""optfleet's side of the comparison."""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import optfleet_command
from optfleet import Env, Fleet, HostError
from optfleet.bench.peer._timings import ENV_ID, Episodes, Timings


def _cpu_seconds(fleet: Fleet) -> float:
    """Of this process, the broker, the jobs and their supervisor, with all their threads."""
    status = fleet.status()
    pids = {worker[key] for worker in status["workers"] for key in ("pid", "supervisor_pid")}
    clocks = [~pid << 3 | 2 for pid in pids | {status["broker"]["pid"]}]  # clock_getcpuclockid()
    return time.process_time() + sum(map(time.clock_gettime, clocks))


def _resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) * 1024


def memory(path: str, count: int) -> dict[str, float]:
    """Bytes: of a new job process with its supervisor, and of the broker for each environment."""
    with Fleet(workers=1) as fleet:
        status = fleet.status()
        idle = sum(_resident_bytes(status["workers"][0][key]) for key in ("pid", "supervisor_pid"))
        envs: list[Env] = []
        sizes = []
        for goal in (count // 10, count // 10 + count):  # the first few warm the buffers up
            while len(envs) < goal:
                envs.append(fleet.make(ENV_ID, benchmark=path))
                envs[-1].reset()
                envs[-1].step("-mem2reg")
            sizes.append(_resident_bytes(status["broker"]["pid"]))
    return {"idle_worker": idle, "open_environment": max(sizes[1] - sizes[0], 0) / count}


def floor(path: str, episodes: Episodes) -> float:
    """CPU seconds a step of the bare passes."""
    with tempfile.NamedTemporaryFile("w") as script:
        print(json.dumps(episodes), file=script, flush=True)
        command = [optfleet_command.find(), "bench", "floor", path, script.name]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise HostError(done.stderr.strip())
    return float(done.stdout) / sum(map(len, episodes))


class Ours(Timings):
    def __init__(self, cores: int) -> None:
        self.failures = []
        self.batch_cpu = 0.0  # seconds a step, in the latest batch
        self.played: list[tuple[str, list[int]]] = []
        self._cores = cores
        self._fleet: Fleet | None = None
        self._path = ""

    def close(self) -> None:
        if self._fleet:
            self._fleet.close()

    def _passed(self, step: Any) -> bool:
        if step[4]["outcome"] != "PASS":
            self.failures.append(step[4]["message"])
        return bool(step[4]["outcome"] == "PASS")

    def _observer(self, space: str, blind: bool) -> tuple[Any, dict[str, Any]]:
        env = self.env.fleet.make("llvm-ic-v0", benchmark=self._path) if blind else self.env
        env.reset()
        env.observation[space]  # the first use imports modules, and loads a vocabulary
        return env, {}

    def _play_together(self, fleet: Fleet, paths: list[str], episodes: Episodes) -> Any:
        """Returns a call that plays the episodes in lockstep and gives its seconds a step."""
        envs = fleet.make_vec(ENV_ID, len(episodes), benchmark=paths[0], on_failure="continue")
        options = {"benchmark": paths} if len(paths) > 1 else None
        rows = list(np.ascontiguousarray(np.transpose(episodes)))

        def play() -> float:
            start = time.perf_counter()
            envs.reset(options=options)
            infos = [envs.step(row)[4] for row in rows]
            elapsed = time.perf_counter() - start
            for info in infos:
                self.failures += list(info["message"][info["outcome"] != "PASS"])
            return elapsed / (len(rows) * len(episodes))

        return play

    def start(self, path: str, action: int) -> list[float]:
        self.close()
        start = time.perf_counter()
        self._path, self._fleet = path, Fleet(self._cores, cache_mb=0)
        self.env = self._fleet.make(ENV_ID, benchmark=path)
        self.env.reset()
        return [time.perf_counter() - start] if self._passed(self.env.step(action)) else []

    def logged(self, record: str | None, episodes: Episodes) -> list[float]:
        with (
            tempfile.TemporaryDirectory() as folder,
            Fleet(self._cores, Path(folder, "log.db"), record=record, cache_mb=0) as fleet,
        ):
            env = fleet.make(ENV_ID, benchmark=self._path)
            env.reset()
            start = time.perf_counter()
            steps = len(self._play(env, episodes))
            fleet.flush()
            return [(time.perf_counter() - start) / steps]

    def batch(self, episodes: Episodes) -> list[float]:
        play = self._play_together(self.env.fleet, [self._path], episodes)
        before = _cpu_seconds(self.env.fleet)
        seconds = play()
        self.batch_cpu = (_cpu_seconds(self.env.fleet) - before) / sum(map(len, episodes))
        return [seconds]

    def cached_batch(self, episodes: Episodes, repeats: int) -> list[float]:
        with Fleet(self._cores) as fleet:
            play = self._play_together(fleet, [self._path], episodes)
            play()
            return [play() for _ in range(repeats)]

    def lone_batch(self, episodes: Episodes) -> float:
        """The seconds a step of batch(), on one worker."""
        with Fleet(1, cache_mb=0) as fleet:
            fleet.make(ENV_ID, benchmark=self._path).reset()
            return float(self._play_together(fleet, [self._path], episodes)())

    def evaluate(self, episodes: Episodes) -> list[float]:
        start = time.perf_counter()
        rows = self.env.fleet.evaluate([self._path], episodes, progress=False)
        elapsed = time.perf_counter() - start
        self.failures += [row["message"] for row in rows if row["outcome"] != "PASS"]
        return [elapsed / sum(map(len, episodes))]

    def train(self, paths: list[str], episode_steps: int, steps: int) -> list[float]:
        """On a new fleet with its cache. `played` gets the episodes."""
        from optfleet.bench.peer import _training

        with Fleet(self._cores) as fleet:
            seconds, self.played = _training.train(fleet, ENV_ID, paths, episode_steps, steps)
        return [seconds]

    def greedy(self, actions: list[int]) -> list[float]:
        return [self._play_together(self.env.fleet, [self._path], [[one] for one in actions])()]

    def unseen(self, jobs: list[tuple[str, list[int]]]) -> list[float]:
        paths, episodes = map(list, zip(*jobs, strict=True))
        return [self._play_together(self.env.fleet, paths, episodes)()]
