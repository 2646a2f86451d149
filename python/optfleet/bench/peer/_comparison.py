"""Runs each piece of work on both systems in turn, and keeps the samples."""

import random
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from optfleet import ACTIONS, Error, HostError
from optfleet.bench import _results
from optfleet.bench.peer import _ours
from optfleet.bench.peer._ours import Ours
from optfleet.bench.peer._theirs import Theirs
from optfleet.bench.peer._timings import Episodes

Work = Callable[[], list[float]]

# Each changes nearly any unoptimised program: -mem2reg, -instcombine, -sroa, -early-cse, -gvn and
# -simplifycfg.
OPENINGS = (103, 53, 111, 30, 39, 10)

LIKE_THEIRS = "ObjectTextSizeBytes?codegen_level=0&minsize=0"
EVERY = sys.maxsize


@dataclass(frozen=True)
class Setting:
    """The `most_` members are the largest programs, in instructions, that some rows take."""

    steps: int = 45
    envs: int = 64
    starts: int = 3
    episodes: int = 10  # of one environment
    small_episodes: int = 30  # the same, below `SMALL` instructions
    logged_episodes: int = 1
    light_samples: int = 24
    heavy_samples: int = 6
    csmith: int = 200
    open_envs: int = 20_000
    most_batch: int = EVERY
    most_greedy: int = EVERY
    most_lowered: int = EVERY
    most_heavy: int = EVERY
    most_logged: int = 26_000
    training_steps: int = 200_000
    replayed_episodes: int = 300  # of those, evenly spaced, which CompilerGym plays


SMALL = 5_000

SETTINGS = {
    "full": Setting(),
    "quick": Setting(
        starts=1,
        episodes=2,
        small_episodes=10,
        light_samples=4,
        heavy_samples=2,
        csmith=16,
        open_envs=5_000,
        most_batch=SMALL,
        most_greedy=26_000,
        most_lowered=26_000,
        most_heavy=26_000,
        most_logged=SMALL,
        training_steps=20_000,
        replayed_episodes=60,
    ),
    "smoke": Setting(3, 2, 1, 1, 1, 1, 1, 1, 2, 100, SMALL, SMALL, SMALL, SMALL, SMALL, 90, 2),
}


class OutOfTimeError(Exception):
    pass


class Comparison:
    """`results` has one for each program. Its rows are ours, each with CompilerGym's as "peer"."""

    def __init__(
        self,
        ours: Ours,
        theirs: Theirs,
        setting: Setting,
        seed: int,
        report: Callable[[_results.ProgramResult, dict[str, Any]], None],
    ) -> None:
        self.ours, self.theirs, self.setting = ours, theirs, setting
        self.results: list[_results.ProgramResult] = []
        self.deadline = float("inf")
        self._seed, self._report = seed, report

    def _episodes(self, purpose: str, count: int) -> Episodes:
        rng = random.Random(f"{self._seed} {purpose} {self.results[-1]['benchmark']}")
        return [rng.choices(range(len(ACTIONS)), k=self.setting.steps) for _ in range(count)]

    def _take(self, side: Ours | Theirs, work: Work, row: dict[str, Any]) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTimeError
        side.failures = []
        try:
            row["samples"] += work()
        except Error as failure:
            side.failures.append(str(failure))
        if side.failures:
            _results.fail(row, side.failures[0], len(side.failures))

    def _keep(self, row: dict[str, Any]) -> dict[str, Any]:
        self.results[-1]["rows"].append(row)
        self._report(self.results[-1], row)
        return row

    def _both(self, name: str, method: str, *turns: tuple[Any, ...]) -> dict[str, Any]:
        row = _results.new_row(name, False) | {"peer": _results.new_row(name, False)}
        for arguments in turns:
            self._take(self.theirs, partial(getattr(self.theirs, method), *arguments), row["peer"])
            self._take(self.ours, partial(getattr(self.ours, method), *arguments), row)
        return self._keep(row)

    def _against(self, name: str, work: Work, peer: dict[str, Any], cached: bool = False) -> None:
        """For work of ours that has the same counterpart as an earlier row."""
        row = _results.new_row(name, cached) | {"peer": peer}
        self._take(self.ours, work, row)
        self._keep(row)

    def _add_floor(self, row: dict[str, Any], path: str, episodes: Episodes) -> None:
        """The bare passes run under no limits, so they get only episodes that have passed."""
        if not row["failures"]:
            row["floor"] = _ours.floor(path, episodes)

    def _steps(self, path: str, size: int) -> None:
        setting = self.setting
        count = setting.small_episodes if size < SMALL else setting.episodes
        episodes = self._episodes("single", count)
        turns = [([episode],) for episode in episodes]
        self._add_floor(self._both("step", "step", *turns), path, episodes)
        self._both("multistep", "multistep", *turns)
        self._both("evaluate", "evaluate", (self._episodes("evaluate", count),))
        if size <= setting.most_greedy:
            self._both("greedy", "greedy", (list(range(len(ACTIONS))),))
        if size <= setting.most_batch:
            episodes = self._episodes("batch", setting.envs)
            row = self._both("batch", "batch", (episodes,))
            row["cpu"] = self.ours.batch_cpu
            self._add_floor(row, path, episodes)
            if size < SMALL:
                row["one_worker"] = self.ours.lone_batch(episodes)
            again = partial(self.ours.cached_batch, episodes, setting.light_samples)
            self._against("batch", again, row["peer"], cached=True)

    def _observations(self, size: int) -> None:
        setting = self.setting
        light, heavy = (
            [OPENINGS[turn % len(OPENINGS)] for turn in range(count)]
            for count in (setting.light_samples, setting.heavy_samples)
        )
        self._both("reset", "reset", (light,))
        self._both("fork", "fork", (light,))
        for space in ("Ir", "Autophase", "InstCount", "IrInstructionCount"):
            self._both(space, "observe", (space, light))
        self._both("Autophase, blind", "observe", ("Autophase", light, True))
        for space, variant, most in (
            ("ObjectTextSizeBytes", LIKE_THEIRS, setting.most_lowered),
            ("Programl", "ProgramlArrays", setting.most_heavy),
            ("LexedIr", None, setting.most_heavy),
            ("Inst2vec", None, setting.most_heavy),
        ):
            if size <= most:
                peer = self._both(space, "observe", (space, heavy))["peer"]
                if variant:
                    self._against(variant, partial(self.ours.observe, variant, heavy), peer)
        last = self.results[-1]["rows"][-1]
        if last["name"] == "Inst2vec" and last["samples"] and last["peer"]["samples"]:
            last["unknown"] = [*self.ours.unknown(), *self.theirs.unknown()]

    def _logging(self) -> None:
        episodes = self._episodes("logged", self.setting.logged_episodes)
        peer = _results.new_row("log", False)
        self._take(self.theirs, partial(self.theirs.logged, episodes), peer)
        for name, record in (("log compilergym", "compilergym"), ("log lean", None)):
            self._against(name, partial(self.ours.logged, record, episodes), peer)

    def program(self, name: str, bitcode: Path) -> None:
        path = str(bitcode)
        result: _results.ProgramResult = {"benchmark": name, "rows": []}
        self.results.append(result)
        row = self._both("init", "start", *[(path, OPENINGS[0])] * self.setting.starts)
        if not row["samples"] or not row["peer"]["samples"]:
            result["skipped"] = row.get("message") or row["peer"]["message"]
            return
        self.ours.env.reset()
        result["instructions"] = size = int(self.ours.env.observation["IrInstructionCount"])
        self._steps(path, size)
        self._observations(size)
        if size <= self.setting.most_logged:
            self._logging()

    def unseen(self, first: Path, paths: list[Path]) -> None:
        """Both systems are already running, on `first`."""
        self.results.append({"benchmark": "csmith", "programs": len(paths), "rows": []})
        for name, side in (("CompilerGym", self.theirs), ("optfleet", self.ours)):
            if not side.start(str(first), OPENINGS[0]):
                raise HostError(f"{name} cannot take a step on {first.name}: {side.failures[0]}")
        jobs = zip(map(str, paths), self._episodes("unseen", len(paths)), strict=True)
        self._both("unseen", "unseen", (list(jobs),))

    def training(self, paths: list[Path]) -> None:
        """CompilerGym keeps no steps, so a sample of the same episodes gives its time."""
        setting = self.setting
        self.results.append({"benchmark": "PPO", "programs": len(paths), "rows": []})
        row = _results.new_row("training", True) | {"peer": _results.new_row("training", False)}
        task = list(map(str, paths)), setting.steps, setting.training_steps
        self._take(self.ours, partial(self.ours.train, *task), row)
        played = self.ours.played
        sample = played[:: max(len(played) // setting.replayed_episodes, 1)]
        self._take(self.theirs, partial(self.theirs.unseen, sample), row["peer"])
        self._keep(row)
