"""Observation spaces as Gymnasium sees them.

The binding turns a wire value into a Python one (python/binding/values.c). A Form here says which
Gymnasium space holds such values, and how a batch of them looks. A new kind needs a row in each.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from optfleet import _core
from optfleet.errors import UsageError

OBSERVATION_SPACES = tuple(name for name, _, _ in _core.SPACES)
REWARD_SPACES = tuple(_core.REWARDS)

_LARGEST_COUNT = 2**31 - 1


class Document(gymnasium.Space[Any]):
    """Any `str`, or any `bytes`. Gymnasium's Text needs a length and an alphabet."""

    def __init__(self, kind: type[str] | type[bytes]) -> None:
        super().__init__()
        self.kind = kind

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        text = f"; {self.np_random.integers(1 << 62)}\n"
        return text if self.kind is str else text.encode()

    def contains(self, x: Any) -> bool:
        return isinstance(x, self.kind)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Document) and other.kind is self.kind

    def __repr__(self) -> str:
        return f"Document({self.kind.__name__})"


def counts(length: int) -> gymnasium.spaces.Box:
    return gymnasium.spaces.Box(0, _LARGEST_COUNT, (length,), np.int64)


def _same(value: Any) -> Any:
    return value


class Form(NamedTuple):
    """How the observations of one kind are presented."""

    space: Callable[[int], gymnasium.Space[Any]]  # from the vector's length
    one: Callable[[Any], Any] = _same  # from the binding's value
    many: Callable[[Any], Any] = _same  # from the binding's array or list
    join: Callable[[Sequence[Any]], Any] = np.stack  # from what `one` gives


def _documents(kind: type[str] | type[bytes]) -> Form:
    return Form(lambda _: Document(kind), many=tuple, join=tuple)


_NOTHING = Form(
    lambda _: gymnasium.spaces.Discrete(1),
    one=lambda _: np.int64(0),
    many=lambda values: np.zeros(len(values), np.int64),
    join=np.array,
)

# By optfleet_kind_t.
_FORMS = {
    1: Form(lambda _: counts(1), one=lambda value: np.array([value], np.int64)),
    2: _documents(str),
    3: _documents(bytes),
    4: Form(counts),
}


def describe(name: str | None) -> tuple[gymnasium.Space[Any], Form]:
    """Returns the space of an environment that observes `name`, and the form of its values."""
    if name is None:
        return _NOTHING.space(0), _NOTHING
    for known, kind, length in _core.SPACES:
        if known == str(name).partition("?")[0]:
            return _FORMS[kind].space(length), _FORMS[kind]
    raise UsageError(
        f"unknown observation space {name!r}; the spaces are {', '.join(OBSERVATION_SPACES)}"
    )
