"""Spaces of observations. Each has a name, which takes part in equality."""

import math
import numbers
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from optfleet.compat._gym import gym

if TYPE_CHECKING:
    _Space = gym.spaces.Space[Any]
else:
    _Space = gym.spaces.Space


def _type_name(dtype: Any) -> str:
    return str(getattr(dtype, "__name__", dtype))


def _is_of(value: Any, dtype: Any) -> bool:
    """Python's and NumPy's numbers of one kind count alike."""
    kind = dtype.type if isinstance(dtype, np.dtype) else dtype
    for family in (bool | np.bool_, numbers.Integral, float | np.floating):
        if issubclass(kind, family):
            return isinstance(value, family)
    return isinstance(value, kind)


def _fits(values: Any, size_range: tuple[int, int | None]) -> bool:
    least, most = size_range
    if not isinstance(values, Collection):
        return False
    return least <= len(values) and (most is None or len(values) <= most)


class _Plain(_Space):
    """A space that is equal to another with the same public attributes."""

    dtype: Any

    def __init__(self, name: str, dtype: Any) -> None:
        super().__init__()
        self.name = name
        self.dtype = dtype

    def _traits(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._traits() == other._traits()


class Scalar(_Plain):
    """Numbers of one type, between optional bounds."""

    def __init__(
        self, name: str, min: Any = None, max: Any = None, dtype: Any = np.float64
    ) -> None:
        super().__init__(name, dtype)
        self.min = min
        self.max = max

    def _bounds(self) -> tuple[Any, Any]:
        low = -math.inf if self.min is None else self.min
        return low, math.inf if self.max is None else self.max

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        """Draws uniformly. A missing bound is taken to be close to the other."""
        low, high = self._bounds()
        if math.isinf(low):
            low = 0 if high > 0 else high - 1
        if math.isinf(high):
            high = low + 1
        value = self.np_random.uniform(low, high)
        if np.dtype(self.dtype).kind != "f":
            value = min(round(value), high)
        return np.dtype(self.dtype).type(value)

    def contains(self, x: Any) -> bool:
        """Checks the type and the bounds."""
        low, high = self._bounds()
        return _is_of(x, self.dtype) and bool(low <= x <= high)

    def __repr__(self) -> str:
        if self.min is None and self.max is None:
            return _type_name(self.dtype)
        return "{}<{},{}>".format(_type_name(self.dtype), *self._bounds())


class Sequence(_Plain):
    """Text, bytes, or a list of values of one type."""

    def __init__(
        self,
        name: str,
        size_range: tuple[int, int | None] = (0, None),
        dtype: Any = bytes,
        opaque_data_format: str | None = None,
        scalar_range: Scalar | None = None,
    ) -> None:
        super().__init__(name, dtype)
        self.size_range = size_range
        self.opaque_data_format = opaque_data_format
        self.scalar_range = scalar_range

    def contains(self, x: Any) -> bool:
        """Checks the length and each item."""
        if not _fits(x, self.size_range):
            return False
        if self.dtype in (str, bytes):
            return isinstance(x, self.dtype) or (
                isinstance(x, list) and all(isinstance(item, self.dtype) for item in x)
            )
        if not all(_is_of(item, self.dtype) for item in x):
            return False
        return self.scalar_range is None or all(map(self.scalar_range.contains, x))

    def __repr__(self) -> str:
        least, most = self.size_range
        text = f"{_type_name(self.dtype)}_list<>[{least},{'inf' if most is None else most}])"
        return f"{text} -> {self.opaque_data_format}" if self.opaque_data_format else text


class Permutation(Sequence):
    """The orders of all the integers in a range."""

    def __init__(self, name: str, scalar_range: Scalar) -> None:
        if np.dtype(scalar_range.dtype).kind not in "iu":
            raise TypeError(f"a permutation is of integers, not of {scalar_range}")
        self._members = range(scalar_range.min, scalar_range.max + 1)
        size = len(self._members)
        super().__init__(name, (size, size), scalar_range.dtype, None, scalar_range)

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        """Draws an order uniformly."""
        return self.np_random.permutation(self._members)

    def contains(self, x: Any) -> bool:
        """Whether `x` has each integer once."""
        return super().contains(x) and len(set(x)) == len(x)


class SpaceSequence(_Plain):
    """Lists of the points of another space."""

    def __init__(
        self, name: str, space: Any, size_range: tuple[int, int | None] = (0, None)
    ) -> None:
        super().__init__(name, None)
        self.space = space
        self.size_range = size_range

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        """Draws a length, and then each item."""
        least, most = self.size_range
        size = int(self.np_random.uniform(least, (least + 1 if most is None else most) + 1))
        return [self.space.sample() for _ in range(size)]

    def contains(self, x: Any) -> bool:
        """Checks the length and each item."""
        return _fits(x, self.size_range) and all(map(self.space.contains, x))


class Box(gym.spaces.Box):
    """Gym's Box, with a name."""

    def __init__(
        self, low: Any, high: Any, name: str, shape: Any = None, dtype: Any = np.float32
    ) -> None:
        super().__init__(low=low, high=high, shape=shape, dtype=dtype)
        self.name = name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Box) and self.name == other.name and super().__eq__(other)


class Dict(gym.spaces.Dict):
    """Gym's Dict, with a name."""

    def __init__(self, spaces: Any, name: str) -> None:
        super().__init__(spaces)
        self.name = name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dict) and (self.name, self.spaces) == (other.name, other.spaces)

    def __repr__(self) -> str:
        return f"Dict({', '.join(f'{key}:{space}' for key, space in self.spaces.items())})"


class Tuple(gym.spaces.Tuple):
    """Gym's Tuple, with a name."""

    def __init__(self, spaces: Any, name: str) -> None:
        super().__init__(spaces)
        self.name = name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tuple) and (self.name, self.spaces) == (other.name, other.spaces)
