"""Observation spaces as Gymnasium sees them.

The binding turns a wire value into a Python one (python/binding/values.c). A Form here says which
Gymnasium space holds such values, and how a batch of them looks. A new kind needs a row in each,
and a view (views.py) one in _VIEW_FORMS.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from optfleet import _core, _programl, graph, inst2vec, views
from optfleet.errors import UsageError

OBSERVATION_SPACES = tuple(name for name, *_ in _core.SPACES)
REWARD_SPACES = tuple(_core.REWARDS)

_LARGEST_COUNT = 2**31 - 1


class Document(gymnasium.Space[Any]):
    """Any value of one class, such as `str`. Gymnasium's Text needs a length and an alphabet."""

    def __init__(self, kind: type[Any]) -> None:
        super().__init__()
        self.kind = kind

    @property
    def is_np_flattenable(self) -> bool:
        """False, since the values differ in size."""
        return False

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        """Returns a short value of the class."""
        text = f"; {self.np_random.integers(1 << 62)}\n"
        return text if self.kind is str else text.encode() if self.kind is bytes else self.kind()

    def contains(self, x: Any) -> bool:
        """Checks only the class."""
        return isinstance(x, self.kind)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Document) and other.kind is self.kind

    def __repr__(self) -> str:
        return f"Document({self.kind.__name__})"


class Samples(gymnasium.spaces.Sequence):
    """A vector of any length. Gymnasium's own test would warn of each element."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(gymnasium.spaces.Box(0, 2**62, (), dtype), stack=True)

    def contains(self, x: Any) -> bool:
        """Whether `x` is a vector of the right type, with nothing below 0."""
        fits = isinstance(x, np.ndarray) and x.ndim == 1 and x.dtype == self.feature_space.dtype
        return fits and bool((x >= 0).all())


def counts(length: int) -> gymnasium.spaces.Box:
    """The space of vectors of `length` counts."""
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


def _samples(dtype: Any) -> Form:
    """One number for each timed run, and none after a failure."""
    return Form(lambda _: Samples(dtype), many=tuple, join=tuple)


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
    5: _samples(np.float64),
}


def _ragged(name: str, space: Callable[[], gymnasium.Space[Any]]) -> Form:
    """For a view whose batch is a tuple."""
    view = views.VIEWS[name]
    return Form(lambda _: space(), view, lambda values: tuple(map(view, values)), tuple)


def _statements(row: gymnasium.Space[Any]) -> gymnasium.Space[Any]:
    inst2vec.vectors()  # fails now, and not after the first step, if they are not installed
    return gymnasium.spaces.Sequence(row, stack=True)


_RAGGED_SPACES: dict[str, Callable[[], gymnasium.Space[Any]]] = {
    **dict.fromkeys(views.VIEWS, lambda: Document(dict)),
    "BitcodeFile": lambda: Document(str),
    "Programl": lambda: Document(_programl.graph_class()),
    "Inst2vecPreprocessedText": lambda: Document(list),
    "Inst2vecEmbeddingIndices": lambda: _statements(
        gymnasium.spaces.Discrete(inst2vec.UNKNOWN + 1)
    ),
    "Inst2vec": lambda: _statements(gymnasium.spaces.Box(-np.inf, np.inf, (inst2vec.WIDTH,))),
    "LexedIrTuple": lambda: Document(list),
}

_VIEW_FORMS = {
    **{name: _ragged(name, space) for name, space in _RAGGED_SPACES.items()},
    # Blocks and functions can outnumber instructions, so a share may be above 1.
    "InstCountNorm": Form(
        lambda length: gymnasium.spaces.Box(0, _LARGEST_COUNT, (length - 1,)),
        one=views.densities,
        many=views.densities,
    ),
    "RetiredInstructions": _samples(np.int64),
    "ProgramlArrays": Form(
        lambda _: graph.GraphSpace(), graph._read, graph._read_batch, graph.batch
    ),
}


def describe(name: str | None) -> tuple[gymnasium.Space[Any], Form]:
    """Returns the space of an environment that observes `name`, and the form of its values."""
    if name is None:
        return _NOTHING.space(0), _NOTHING
    for known, kind, length, *_ in _core.SPACES:
        if known == str(name).partition("?")[0]:
            form = _VIEW_FORMS.get(known) or _FORMS[kind]
            return form.space(length), form
    raise UsageError(
        f"unknown observation space {name!r}; the spaces are {', '.join(OBSERVATION_SPACES)}"
    )
