"""Rebuilds what a log did not record, by replays that write no rows and check every state's id."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from optfleet import _migrate, _notes
from optfleet._episode import MOST_ACTIONS, Episode, interleave
from optfleet._rules import Rules
from optfleet.errors import ObservationError
from optfleet.fleet import Fleet
from optfleet.log._catalog import Environment
from optfleet.program import Program
from optfleet.settings import Options

_AT_ONCE = 64  # episodes
_MOST_SPACES = 8  # in one request


class Stop(NamedTuple):
    """A state on an episode's way, and what is wanted there."""

    pipelines: list[str]  # from the stop before
    state: bytes
    names: list[str]  # spaces, or _notes.MASK
    found: dict[str, Any]  # where the values go


class Route(NamedTuple):
    program: Program
    stops: list[Stop]


def _make_rules(fleet: Fleet, environment: Environment) -> Rules:
    options: Options = {
        "step_timeout": environment.step_timeout,
        "memory_mb": environment.memory_mb,
    }
    if environment.action_mask == "effective":
        options["actions"] = [_migrate.bare(one) for one in environment.pipelines if one]
        options["terminal_action"] = environment.terminal_action
        options["action_mask"] = "effective"
    return Rules(fleet, "llvm-v0", options)


def _check(episode: Episode, name: str, stop: Stop, message: str) -> None:
    if episode.core.state_id != stop.state.hex():
        raise ObservationError(
            f"replaying {name} gave state {episode.core.state_id}, not {stop.state.hex()}: "
            + (message or "a replay needs the LLVM version and CPU setting that wrote the log")
        )


def _follow(rules: Rules, route: Route) -> Iterator[None]:
    episode = Episode(rules)
    core = episode.core
    core.send_reset(rules.library.load(route.program))
    yield
    core.receive()
    for stop in route.stops:
        spaces = [name for name in stop.names if name != _notes.MASK]
        pipelines, message = list(map(_migrate.bare, stop.pipelines)), ""
        while (pipelines or spaces) and not message:
            taken, pipelines = pipelines[:MOST_ACTIONS], pipelines[MOST_ACTIONS:]
            asked = [] if pipelines else spaces[:_MOST_SPACES]
            core.send(tuple(taken), tuple(asked), False, False)
            yield
            result = core.receive()
            stop.found.update(zip(asked, result.values, strict=True))
            spaces, message = spaces[len(asked) :], result.message
        _check(episode, route.program.name, stop, message)
        if _notes.MASK in stop.names:
            stop.found[_notes.MASK] = np.packbits(rules.masks([episode])[0]).tobytes()


def replay(fleet: Fleet, environment: Environment, routes: list[Route]) -> None:
    rules = _make_rules(fleet, environment)
    for at in range(0, len(routes), _AT_ONCE):
        interleave(_follow(rules, route) for route in routes[at : at + _AT_ONCE])
