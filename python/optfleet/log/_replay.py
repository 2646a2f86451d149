"""Rebuilds what a log did not record, by replays that write no rows and check every state's id."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from optfleet import _log_values, _migrate
from optfleet._env_config import EnvConfig
from optfleet._episode import MOST_ACTIONS, Episode, interleave
from optfleet.errors import ObservationError
from optfleet.fleet import Fleet
from optfleet.log._catalog import Environment
from optfleet.program import Program
from optfleet.settings import Options

_AT_ONCE = 64  # episodes
_MOST_SPACES = 8  # in one request


class Waypoint(NamedTuple):
    """A state on an episode's path, and what is wanted there."""

    pipelines: list[str]  # from the waypoint before
    state: bytes
    names: list[str]  # spaces, or _log_values.MASK
    found: dict[str, Any]  # where the values go


class Route(NamedTuple):
    program: Program
    waypoints: list[Waypoint]


def _make_config(fleet: Fleet, environment: Environment) -> EnvConfig:
    options: Options = {
        "step_timeout": environment.step_timeout,
        "memory_mb": environment.memory_mb,
    }
    if environment.action_mask == "effective":
        options["actions"] = [_migrate.bare(one) for one in environment.pipelines if one]
        options["terminal_action"] = environment.terminal_action
        options["action_mask"] = "effective"
    return EnvConfig(fleet, "llvm-v0", options)


def _check(episode: Episode, name: str, waypoint: Waypoint, message: str) -> None:
    if episode.core.state_id != waypoint.state.hex():
        raise ObservationError(
            f"replaying {name} gave state {episode.core.state_id}, not {waypoint.state.hex()}: "
            + (message or "a replay needs the LLVM version and CPU setting that wrote the log")
        )


def _follow(config: EnvConfig, route: Route) -> Iterator[None]:
    episode = Episode(config)
    core = episode.core
    core.send_reset(config.program_cache.load(route.program))
    yield
    core.receive()
    for waypoint in route.waypoints:
        spaces = [name for name in waypoint.names if name != _log_values.MASK]
        pipelines, message = list(map(_migrate.bare, waypoint.pipelines)), ""
        while (pipelines or spaces) and not message:
            taken, pipelines = pipelines[:MOST_ACTIONS], pipelines[MOST_ACTIONS:]
            asked = [] if pipelines else spaces[:_MOST_SPACES]
            core.send(tuple(taken), tuple(asked), False, False)
            yield
            result = core.receive()
            waypoint.found.update(zip(asked, result.values, strict=True))
            spaces, message = spaces[len(asked) :], result.message
        _check(episode, route.program.name, waypoint, message)
        if _log_values.MASK in waypoint.names:
            waypoint.found[_log_values.MASK] = np.packbits(config.masks([episode])[0]).tobytes()


def replay(fleet: Fleet, environment: Environment, routes: list[Route]) -> None:
    config = _make_config(fleet, environment)
    for at in range(0, len(routes), _AT_ONCE):
        interleave(_follow(config, route) for route in routes[at : at + _AT_ONCE])
