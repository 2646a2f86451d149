"""Turns runs of a program into rewards and info.

The library computes the usual reward, from the mean run time. With another estimator or a
`runtime_reward`, a step's row of the log waits until after_step() gives it its reward.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optfleet import _checks, _core
from optfleet._arrays import objects
from optfleet.errors import UsageError
from optfleet.runtime import FAILURES, Run, Seconds
from optfleet.settings import Options

if TYPE_CHECKING:
    from optfleet._episode import Episode

_SCHEDULES = (None, "each_step", "at_end")  # by optfleet_schedule_t
_ESTIMATORS: dict[str, Callable[[Seconds], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "min": np.min,
}
MOST_RUNS = 10000


class RunState(NamedTuple):
    """An episode's own part: its counts of runs, and its totals."""

    runs: int
    warmups: int
    total_speedup: float = 1.0
    total_reward: float = 0.0
    baseline: tuple[float, ...] = ()
    baseline_host: str = ""
    summary: str = ""


def last_run(core: _core.Env) -> Run:
    fields = core.last_run()
    assert fields is not None
    return Run(*fields)


def measure(
    core: _core.Env, rival: _core.Env | None, runs: int | None, timed: bool, sanitizer: str | None
) -> Run:
    count = 0 if runs is None else _checks.whole("runs", runs, most=MOST_RUNS)
    probe = core.fork()
    probe.send_measure(rival, count, not timed, sanitizer)
    try:
        probe.receive()
    finally:
        probe.cancel()
    return last_run(probe)


def _real(what: str, given: Any) -> float:
    try:
        return float(given)
    except (TypeError, ValueError):
        raise UsageError(f"{what} must be a number, not {given!r:.100}") from None


def _penalties(given: Any, default: float) -> tuple[float, ...]:
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not given.keys() <= set(FAILURES):
        raise UsageError(f"penalties is a dict whose keys are among {', '.join(FAILURES)}")
    return tuple(
        _real(f"the reward for {outcome}", given.get(outcome, default)) for outcome in FAILURES
    )


class RuntimeRewards:
    """Turns runs into rewards and info, for all environments with equal options."""

    def __init__(self, options: Options) -> None:
        self.schedule = options["run"]
        _checks.one_of("run", self.schedule, *_SCHEDULES)
        estimator = options["estimator"]
        if not callable(estimator):
            _checks.one_of("estimator", estimator, *_ESTIMATORS)
        self._estimator = estimator if callable(estimator) else _ESTIMATORS[estimator]
        self._reward = options["runtime_reward"]
        if self._reward is not None and not callable(self._reward):
            raise UsageError("runtime_reward is a function of (runtimes, previous_runtimes)")
        if self.schedule and options["reward_function"] is not None:
            raise UsageError("for a reward from run times, give runtime_reward")
        if not self.schedule and (self._reward or options["penalties"]):
            raise UsageError("runtime_reward and penalties are for the llvm-runtime environments")
        self._own_reward = self._reward is not None or estimator != "mean"
        self._penalties = _penalties(options["penalties"], options["failure_reward"])
        self._level = _checks.whole("codegen_level", options["codegen_level"], 0, 3)
        self.start = RunState(
            options["runtime_observation_count"], options["runtime_warmup_runs_count"]
        )

    def configure(self, core: _core.Env, run_state: RunState) -> RunState:
        runs = _checks.whole("runtime_observation_count", run_state.runs, 1, MOST_RUNS)
        warmups = _checks.whole("runtime_warmup_runs_count", run_state.warmups, 0, MOST_RUNS)
        schedule = _SCHEDULES.index(self.schedule)
        core.set_runtime(
            schedule, self._level + 1, runs, warmups, self._own_reward, self._penalties
        )
        return run_state._replace(runs=runs, warmups=warmups)

    def _estimate(self, runtimes: Seconds) -> float:
        if not len(runtimes):
            return math.nan
        seconds = _real("what estimator gives", self._estimator(runtimes))
        if seconds <= 0:
            raise UsageError(f"estimator must give a time above 0, not {seconds}")
        return seconds

    def _compare(self, run: Run, run_state: RunState) -> tuple[Seconds, float]:
        """The previous run times, and the speed-up over them."""
        if run.outcome != "PASS":
            return run.rival_runtimes, math.nan
        if not run.ran:
            return run.runtimes.copy(), 1.0
        if self.schedule == "each_step":
            previous = run.rival_runtimes
        else:
            previous = np.array(run_state.baseline)
            if run.host != run_state.baseline_host:
                return previous, math.nan
        return previous, self._estimate(previous) / self._estimate(run.runtimes)

    def _own(self, run: Run, previous: Seconds, speedup: float) -> float | None:
        """What the last action earns, unless that is the library's reward."""
        if run.outcome != "PASS" or not len(run.runtimes):
            return None
        if self._reward is not None:
            return _real(
                "what runtime_reward gives", self._reward(run.runtimes.copy(), previous.copy())
            )
        if self.schedule == "each_step":
            return speedup - 1
        return -1000 * self._estimate(run.runtimes)

    def after_reset(self, episode: "Episode") -> dict[str, Any]:
        run = last_run(episode.core)
        run_state = RunState(episode.run_state.runs, episode.run_state.warmups)
        episode.run_state = run_state._replace(
            baseline=tuple(run.runtimes.tolist()), baseline_host=run.host
        )
        return self._info(
            episode, run._replace(binary_changed=False), run.rival_runtimes, 1.0, False
        )

    def after_step(
        self, episode: "Episode", reward: float, no_effect: bool
    ) -> tuple[float, dict[str, Any]]:
        run, run_state = last_run(episode.core), episode.run_state
        previous, speedup = self._compare(run, run_state)
        if self._own_reward:
            own = self._own(run, previous, speedup)
            if own is not None:
                reward = own + (reward - episode.core.run_reward)
            episode.core.set_reward(reward)
        episode.run_state = run_state._replace(
            total_speedup=run_state.total_speedup * (speedup if run.outcome == "PASS" else 1),
            total_reward=run_state.total_reward + reward,
        )
        return reward, self._info(episode, run, previous, speedup, not no_effect)

    def _info(
        self, episode: "Episode", run: Run, previous: Seconds, speedup: float, changed: bool
    ) -> dict[str, Any]:
        info = {
            "runtimes": run.runtimes,
            "previous_runtimes": previous,
            "cpu_times": run.cpu_times,
            "instructions": run.instructions,
            "spread": float(np.std(run.runtimes, ddof=1)) if len(run.runtimes) > 1 else math.nan,
            "host": run.host,
            "own_core": run.own_core,
            "speedup": speedup,
            "total_speedup": episode.run_state.total_speedup,
            "total_reward": episode.run_state.total_reward,
            "bytecode_changed": changed,
            "binary_changed": run.binary_changed,
            "duration": run.duration,
        }
        episode.run_state = episode.run_state._replace(summary=self._summarise(episode, run, info))
        return info

    def _summarise(self, episode: "Episode", run: Run, info: dict[str, Any]) -> str:
        verdict = f"{run.outcome} {run.message}".strip()
        lines = [f"{episode.program.name}, step {episode.core.steps}: {verdict}"]
        if len(run.runtimes):
            spread = "" if math.isnan(info["spread"]) else f" +- {1000 * info['spread']:.3f}"
            lines.append(
                f"run time  {1000 * self._estimate(run.runtimes):.3f}{spread} ms, from "
                f"{len(run.runtimes)} runs on {run.host}{'' if run.ran else ' (not run again)'}"
            )
        lines += [
            f"speed-up  {info['speedup']:.4f}; in all {info['total_speedup']:.4f}",
            f"reward    {info['total_reward']:.4f} in all",
            f"changed   module: {info['bytecode_changed']}; binary: {run.binary_changed}",
            f"took      {run.duration:.3f} s",
        ]
        return "\n".join(lines) + "\n"

    def after_batch(
        self,
        episodes: Sequence["Episode"],
        resets: Sequence[bool],
        rewards: NDArray[np.float64],
        no_effect: NDArray[np.bool_],
    ) -> dict[str, NDArray[Any]]:
        """Columns of info. Changes `rewards` in place."""
        infos = []
        for at, (episode, reset) in enumerate(zip(episodes, resets, strict=True)):
            if reset:
                infos.append(self.after_reset(episode))
            else:
                rewards[at], info = self.after_step(episode, float(rewards[at]), no_effect[at])
                infos.append(info)
        return {key: _column([info[key] for info in infos]) for key in infos[0]}


def _column(values: list[Any]) -> NDArray[Any]:
    return objects(values) if isinstance(values[0], np.ndarray | str) else np.array(values)
