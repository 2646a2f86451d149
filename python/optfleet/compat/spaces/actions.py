"""Discrete spaces, whose points may have names and flags."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from optfleet.compat._gym import gym


def is_many(values: Any) -> bool:
    """Arrays and tensors without a dimension claim to be iterable, and are not."""
    return isinstance(values, Iterable) and getattr(values, "ndim", 1) > 0


def _join(words: list[str], indices: Any) -> str:
    return " ".join(words[index] for index in indices) if is_many(indices) else words[indices]


class Discrete(gym.spaces.Discrete):
    """The integers below `n`, with a name for the space."""

    def __init__(self, n: int, name: str) -> None:
        super().__init__(n)
        self.name = name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Discrete) and (self.name, self.n) == (other.name, other.n)


class NamedDiscrete(Discrete):
    """Each point has a name too, and `space[name]` is its index."""

    def __init__(self, items: Iterable[str], name: str) -> None:
        self.names = [str(item) for item in items]
        super().__init__(len(self.names), name)

    def __getitem__(self, name: str) -> int:
        return self.names.index(name)

    def to_string(self, values: Any) -> str:
        """The names of one index or several, between blanks."""
        return _join(self.names, values)

    def from_string(self, values: str | Iterable[str]) -> int | list[int]:
        """The index of one name, or a list for several."""
        return self[values] if isinstance(values, str) else [self[name] for name in values]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, NamedDiscrete) and self.names == other.names and super().__eq__(other)
        )

    def __repr__(self) -> str:
        return f"NamedDiscrete([{', '.join(self.names)}])"


class CommandlineFlag(NamedTuple):
    """One action of a Commandline."""

    name: str
    flag: str
    description: str


class Commandline(NamedDiscrete):
    """Each point is a flag."""

    def __init__(self, items: Iterable[CommandlineFlag], name: str) -> None:
        items = list(items)
        self.flags = [item.flag for item in items]
        self.descriptions = [item.description for item in items]
        super().__init__(self.flags, name)

    def commandline(self, values: Any) -> str:
        """The flags of one index or several, between blanks."""
        return _join(self.flags, values)

    def from_commandline(self, commandline: str) -> list[int]:
        """Undoes `commandline()`."""
        return [self.flags.index(flag) for flag in commandline.split()]

    def __repr__(self) -> str:
        return f"Commandline([{' '.join(self.flags)}])"
