"""Environment ids."""

import inspect
import sys
from typing import Any

from optfleet.compat import _aliases
from optfleet.compat._gym import gym

COMPILER_GYM_ENVS: list[str] = []


def _register_with(library: Any, id: str, fields: dict[str, Any]) -> None:
    """Turns off whichever wrappers that release of Gym would add."""
    known = inspect.signature(library.envs.registration.EnvSpec).parameters
    bare = {"order_enforce": False, "disable_env_checker": True}
    library.register(id=id, **{name: bare[name] for name in bare.keys() & known.keys()}, **fields)


def register(id: str, order_enforce: bool = False, **fields: Any) -> None:
    """Adds an id to Gym and to COMPILER_GYM_ENVS."""
    COMPILER_GYM_ENVS.append(id)
    _register_with(gym, id, fields)
    if _aliases.is_foreign("gym") and sys.modules["gym"] is not gym:
        _register_with(sys.modules["gym"], id, fields)


def make(id: str, **arguments: Any) -> Any:
    """The same as gym.make()."""
    return gym.make(id, **arguments)
