"""One environment's episode, which program comes next, and checkpoints.

Env has one Episode, and Batch many. The C library holds the actions, the failures and the state; an
Episode adds only the program, its place in the seeded order and the totals of run time. These
change only once a request has succeeded, so a call that raises leaves the episode as it was.

A checkpoint holds no state: it is restored by replaying its actions, unlogged, and checking the id.
"""

import copy
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from optfleet import _core, _log_values, _migrate
from optfleet._env_config import EnvConfig
from optfleet._runtime_rewards import RunState
from optfleet.errors import PROGRAM_FAULTS, Error, ObservationError, UsageError
from optfleet.program import Benchmark, Program, as_program
from optfleet.sampling import Draw, Pool

MOST_ACTIONS = 1024  # in one request


class Reset(NamedTuple):
    """A reset under way. The episode takes it over only once it has succeeded."""

    program: Program
    draw: Draw  # the next one
    sampled: bool
    skips: int = 0


class Episode:
    __slots__ = (
        "ahead",
        "config",
        "core",
        "draw",
        "has_failures_tag",
        "program",
        "reset",
        "run_state",
    )

    def __init__(self, config: EnvConfig) -> None:
        self.config = config
        self.core = config.template.fork()
        self.program = config.program
        self.draw = Draw.first(None)
        self.ahead: tuple[Draw, Program] | None = None
        self.reset: Reset | None = None
        self.run_state = config.runtime.start
        self.has_failures_tag = False

    @property
    def actions(self) -> list[int | str]:
        return [name if index < 0 else index for index, name, _ in self.core.history()]

    def fork(self) -> "Episode":
        twin = copy.copy(self)
        twin.core = self.core.fork()
        twin.reset = None
        return twin

    def look_ahead(self, draw: Draw) -> None:
        config = self.config
        if config.pool is not None:
            self.ahead = draw, self._drawn(config.pool, draw)
            config.prepare(self.ahead[1])

    def _drawn(self, pool: Pool, draw: Draw) -> Program:
        return self.ahead[1] if self.ahead and self.ahead[0] == draw else pool.at(draw)

    def send_reset(self, draw: Draw, benchmark: Benchmark | None = None, skips: int = 0) -> None:
        pool = self.config.pool if benchmark is None else None
        while True:
            if pool is None:
                program = self.program if benchmark is None else as_program(benchmark)
            else:
                program, draw = self._drawn(pool, draw), draw.following()
            try:
                self.core.send_reset(self.config.program_cache.load(program))
                break
            except PROGRAM_FAULTS as failure:
                if pool is None:
                    raise
                skips += 1
                pool.skip(program, failure, skips)
        self.reset = Reset(program, draw, pool is not None, skips)

    def recover(self, failure: Error) -> None:
        """After a receive that raised: goes on to the next program, or else raises again."""
        reset, self.reset = self.reset, None
        if reset is None or not isinstance(failure, PROGRAM_FAULTS):
            raise failure
        self.config.program_cache.forget(reset.program)
        if not reset.sampled or self.config.pool is None:
            raise failure
        self.config.pool.skip(reset.program, failure, reset.skips + 1)
        self.send_reset(reset.draw, skips=reset.skips + 1)

    def finish_reset(self) -> None:
        assert self.reset is not None
        self.program, self.draw = self.reset.program, self.reset.draw
        self.reset = None
        if self.has_failures_tag:
            self.core.attach(_log_values.TAG, _log_values.FAILURES, None)
            self.has_failures_tag = False
        self.look_ahead(self.draw)

    def check_idle(self) -> None:
        if self.core.is_busy:
            raise UsageError("this environment is in the middle of another call")

    def cancel(self) -> None:
        self.core.cancel()
        self.reset = None

    def run_reset(self, draw: Draw, benchmark: Benchmark | None = None) -> _core.Result:
        self.check_idle()
        try:
            self.send_reset(draw, benchmark)
            while True:
                try:
                    result = self.core.receive()
                except Error as failure:
                    self.recover(failure)
                else:
                    self.finish_reset()
                    return result
        finally:
            self.cancel()

    def state_dict(self) -> dict[str, Any]:
        return {
            "program": self.program.to_dict(),
            "draw": list(self.draw),
            "actions": self.actions,
            "steps": self.core.steps,
            "failures": [(state_id, at) for at, _, state_id in self.core.failures() if at >= 0],
            "state_id": self.core.state_id,
            "runtime": list(self.run_state),
        }


def interleave(replays: Iterable[Iterator[None]]) -> None:
    """Runs generators that yield after each send, so that their requests share a message."""
    going = list(replays)
    while going:
        going = [replay for replay in going if next(replay, False) is None]


def _replay(episode: Episode, state: dict[str, Any]) -> Iterator[None]:
    config, core, actions = episode.config, episode.core, tuple(state["actions"])
    config.prepare(episode.program)
    yield  # so that all programs are compiled side by side
    core.send_reset(config.program_cache.load(episode.program))
    yield
    core.receive()
    for at in range(0, len(actions), MOST_ACTIONS):
        core.send(actions[at : at + MOST_ACTIONS], (), False, False)
        yield
        core.receive()
    core.send(())  # so that the log has the observation before the next step
    yield
    core.receive()
    if core.state_id != state["state_id"]:
        raise ObservationError(
            f"replaying {episode.program.name} gave state {core.state_id}, not "
            f"{state['state_id']}; a checkpoint needs the same program, LLVM and CPU setting"
        )
    core.resume(state["steps"])
    for state_id, action in state["failures"]:
        core.add_failure(state_id, action)
    if state["failures"]:
        core.attach(_log_values.TAG, _log_values.FAILURES, json.dumps(state["failures"]))
        episode.has_failures_tag = True
    episode.look_ahead(episode.draw)


def restore(config: EnvConfig, states: Sequence[dict[str, Any]]) -> list[Episode]:
    """Makes new episodes from checkpoints, by replays that write no rows."""
    episodes = [Episode(config) for _ in states]
    for episode, state in zip(episodes, states, strict=True):
        episode.program = Program.from_dict(state["program"])
        episode.draw = Draw(*state["draw"])
        episode.run_state = config.runtime.configure(episode.core, RunState(*state["runtime"]))
    begun = {one: state for one, state in zip(episodes, states, strict=True) if state["state_id"]}
    interleave(map(_replay, begun, begun.values()))
    if begun and config.mask == "effective":
        config.masks(list(begun))
    return episodes


def _restore_format_1(config: EnvConfig, state: dict[str, Any], names: tuple[str, ...]) -> Episode:
    first, second = (
        _migrate.episode_from_format_1(state, names, config.action_names, cflags)
        for cflags in _migrate.FORMAT_1_CFLAGS
    )
    try:
        return restore(config, [first])[0]
    except ObservationError:
        return restore(config, [second])[0]


def save(config: EnvConfig, episodes: Sequence[Episode]) -> dict[str, Any]:
    return {
        "format": 2,
        "action_names": list(config.action_names),
        "episodes": [episode.state_dict() for episode in episodes],
        "skipped": dict(config.pool.skipped) if config.pool else {},
    }


def load(config: EnvConfig, saved: dict[str, Any], count: int) -> list[Episode]:
    if not isinstance(saved, dict) or saved.get("format") not in (1, 2):
        raise UsageError("this is not a state_dict() that this release of optfleet can read")
    if len(saved["episodes"]) != count:
        raise UsageError(f"the checkpoint has {len(saved['episodes'])} environments, not {count}")
    names, first_format = tuple(saved["action_names"]), saved["format"] == 1
    if names != config.action_names and not (
        first_format and _migrate.names_fit(names, config.action_names)
    ):
        raise UsageError("the checkpoint has other actions; make the environment as it was made")
    if first_format:
        episodes = [_restore_format_1(config, state, names) for state in saved["episodes"]]
    else:
        episodes = restore(config, saved["episodes"])
    if config.pool is not None:
        config.pool.skipped.clear()
        config.pool.skipped.update(saved["skipped"])
    return episodes
