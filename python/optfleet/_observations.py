"""A state in every space."""

from collections.abc import Iterator, Mapping
from typing import Any

from optfleet import _core, spaces, views


class Observations(Mapping[str, Any]):
    """`env.observation`: the present state in any space, computed when asked for."""

    def __init__(self, core: _core.Env) -> None:
        self._core = core

    def __getitem__(self, name: str) -> Any:
        return views.present(name, self._core.run((), (name,), False).values[0])

    def __contains__(self, name: object) -> bool:
        return name in spaces.OBSERVATION_SPACES

    def __iter__(self) -> Iterator[str]:
        return iter(spaces.OBSERVATION_SPACES)

    def __len__(self) -> int:
        return len(spaces.OBSERVATION_SPACES)
