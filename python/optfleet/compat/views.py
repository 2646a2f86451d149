"""`env.observation` and `env.reward`: values in any space, on demand."""

import functools
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from optfleet.compat.spaces import Reward

__all__ = ["ObservationSpaceSpec", "ObservationView", "RewardView"]


class ObservationSpaceSpec:
    """One observation space. `translate` makes its value from the fleet's in the space `source`."""

    def __init__(
        self,
        id: str,
        index: int,
        space: Any,
        translate: Callable[[Any], Any],
        to_string: Callable[[Any], str],
        deterministic: bool,
        platform_dependent: bool,
        default_value: Any,
        source: str | None = None,
    ) -> None:
        self.id = id
        self.index = index
        self.space = space
        self.translate = translate
        self.to_string = to_string
        self.deterministic = deterministic
        self.platform_dependent = platform_dependent
        self.source = source or id
        self._make_default: Callable[[], Any] = lambda: default_value

    @property
    def default_value(self) -> Any:
        """What a failed step returns. It is made when asked for, as some need a large import."""
        return self._make_default()

    @default_value.setter
    def default_value(self, value: Any) -> None:
        self._make_default = lambda: value

    def make_derived_space(
        self,
        id: str,
        translate: Callable[[Any], Any],
        space: Any = None,
        deterministic: bool | None = None,
        default_value: Any = None,
        platform_dependent: bool | None = None,
        to_string: Callable[[Any], str] | None = None,
    ) -> "ObservationSpaceSpec":
        """A space whose values are `translate` of this one's. The rest is inherited."""
        derived = ObservationSpaceSpec(
            id,
            self.index,
            self.space if space is None else space,
            lambda value: translate(self.translate(value)),
            to_string or self.to_string,
            self.deterministic if deterministic is None else deterministic,
            self.platform_dependent if platform_dependent is None else platform_dependent,
            default_value,
            self.source,
        )
        if default_value is None:
            derived._make_default = lambda: (
                None if (base := self.default_value) is None else translate(base)
            )
        return derived

    def __copy__(self) -> "ObservationSpaceSpec":
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__.copy()
        return twin

    def __eq__(self, other: object) -> bool:
        return self.id == (other.id if isinstance(other, ObservationSpaceSpec) else other)

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"ObservationSpaceSpec({self.id})"


class _View:
    spaces: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Callable[[], Any]:
        """`view.Name()` is `view["Name"]`."""
        if name not in vars(self).get("spaces", ()):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return functools.partial(self.__getitem__, name)


class ObservationView(_View):
    """`view[name]` is the present state in that space."""

    def __init__(
        self,
        observe: Callable[[ObservationSpaceSpec], Any],
        spaces: Iterable[ObservationSpaceSpec],
    ) -> None:
        self._observe = observe
        self.spaces: dict[str, ObservationSpaceSpec] = {spec.id: spec for spec in spaces}

    def __getitem__(self, name: str) -> Any:
        return self._observe(self.spaces[name])

    def add_derived_space(self, id: str, base_id: str, **options: Any) -> None:
        """Adds a space that is computed from another. See `make_derived_space()`."""
        self.spaces[id] = self.spaces[base_id].make_derived_space(id=id, **options)

    def __repr__(self) -> str:
        return f"ObservationView[{', '.join(sorted(self.spaces))}]"


class RewardView(_View):
    """`view[name]` is the reward in that space since it was last asked."""

    def __init__(self, spaces: Iterable[Reward], observation_view: ObservationView) -> None:
        self._observation_view = observation_view
        self.spaces: dict[str, Reward] = {space.name: space for space in spaces}

    def __getitem__(self, name: str) -> Any:
        """The reward since that space was last asked."""
        space, view = self.spaces[name], self._observation_view
        return space.update([], [view[needed] for needed in space.observation_spaces], view)

    def reset(self, benchmark: Any, observation_view: ObservationView) -> None:
        """Tells every space that an episode has started."""
        for space in self.spaces.values():
            space.reset(benchmark=benchmark, observation_view=observation_view)

    def add_space(self, space: Reward) -> None:
        """Adds a space, or with a warning replaces the one of that name."""
        if space.name in self.spaces:
            warnings.warn(f"Replacing existing reward space '{space.name}'", stacklevel=2)
        self.spaces[space.name] = space
