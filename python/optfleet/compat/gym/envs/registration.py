"""Environment ids, and making an environment from one."""

import dataclasses
import importlib
import pkgutil
from collections.abc import Callable, Iterable
from typing import Any

from optfleet.compat.gym.error import UnregisteredEnv
from optfleet.compat.gym.wrappers import TimeLimit


@dataclasses.dataclass(repr=False)
class EnvSpec:
    """How to make the environment of an id."""

    id: str
    entry_point: str | Callable[..., Any]
    reward_threshold: float | None = None
    nondeterministic: bool = False
    max_episode_steps: int | None = None
    order_enforce: bool = True
    kwargs: dict[str, Any] | None = None

    def make(self, **given: Any) -> Any:
        """Makes it, with a TimeLimit if it has `max_episode_steps`."""
        entry = self.entry_point
        arguments = {**(self.kwargs or {}), **given}
        env = (pkgutil.resolve_name(entry) if isinstance(entry, str) else entry)(**arguments)
        env.unwrapped.spec = dataclasses.replace(self, kwargs=arguments)
        return TimeLimit(env) if self.max_episode_steps else env

    def __repr__(self) -> str:
        return f"EnvSpec({self.id})"


class EnvRegistry:
    """The specs, by id."""

    def __init__(self) -> None:
        self.env_specs: dict[str, EnvSpec] = {}

    def all(self) -> Iterable[EnvSpec]:
        """Every spec."""
        return self.env_specs.values()


registry = EnvRegistry()


def register(id: str, **fields: Any) -> None:
    """Adds an id, with the fields of EnvSpec."""
    registry.env_specs[id] = EnvSpec(id, **fields)


def spec(id: str) -> EnvSpec:
    """In "module:id", the module is one that registers the id."""
    module, _, id = id.rpartition(":")
    if module:
        importlib.import_module(module)
    if id not in registry.env_specs:
        raise UnregisteredEnv(
            f"No registered env with id: {id}; the ids are {', '.join(registry.env_specs)}"
        )
    return registry.env_specs[id]


def make(id: str, **arguments: Any) -> Any:
    """Makes the environment of an id."""
    return spec(id).make(**arguments)
