"""The standard actions, and named subsets of them."""

from collections.abc import Iterable
from typing import NamedTuple, SupportsIndex

from optfleet import _core
from optfleet.errors import ActionError

Action = SupportsIndex | str


class StandardAction(NamedTuple):
    """One of `ACTIONS`, which are in CompilerGym's order.

    Attributes:
        flag: Its name, such as "-gvn".
        pipeline: What it runs, in the syntax of `opt -passes=`.
        note: How it differs from CompilerGym's pass, or why it needs care.
        unsafe: Whether it can change what a program does.
    """

    flag: str
    pipeline: str
    note: str | None
    unsafe: bool

    @property
    def sound(self) -> bool:
        """Whether it is safe and widely used, so that its output needs no check."""
        return self.flag in ACTION_SETS["sound"]


ACTIONS = tuple(StandardAction(*row[:4]) for row in _core.ACTIONS)

# The slots of CompilerGym's RL examples, which have -functionattrs twice.
_AUTOPHASE = """
    -adce -break-crit-edges -constmerge -correlated-propagation -deadargelim -dse -early-cse
    -functionattrs -functionattrs -globaldce -globalopt -gvn -indvars -inline -instcombine -ipsccp
    -jump-threading -lcssa -licm -loop-deletion -loop-idiom -loop-reduce -loop-rotate -loop-simplify
    -loop-unroll -loop-unswitch -lower-expect -loweratomic -lowerinvoke -lowerswitch -mem2reg
    -memcpyopt -partial-inliner -prune-eh -reassociate -sccp -simplifycfg -sink -sroa -strip
    -strip-nondebug -tailcallelim
"""

ACTION_SETS = {
    "all": tuple(action.flag for action in ACTIONS),
    "safe": tuple(action.flag for action in ACTIONS if not action.unsafe),
    "sound": tuple(flag for flag, *_, sound in _core.ACTIONS if sound),
    "autophase": tuple(_AUTOPHASE.split()),
}


def _name_of(action: Action) -> str:
    if isinstance(action, str):
        return action.strip()
    if isinstance(action, SupportsIndex) and 0 <= action.__index__() < len(ACTIONS):
        return ACTIONS[action].flag
    raise ActionError(
        f"an action is a flag, a pipeline or an index from 0 to {len(ACTIONS) - 1}, not {action!r}"
    )


def resolve(actions: str | Iterable[Action] | None) -> tuple[str, ...]:
    """Returns the flags and pipelines that an `actions=` option stands for."""
    if actions is None or isinstance(actions, str):
        name = "all" if actions is None else actions
        if name not in ACTION_SETS:
            raise ActionError(
                f"no action set is named {name!r}; give a list of actions, or one of "
                + ", ".join(ACTION_SETS)
            )
        return ACTION_SETS[name]
    return tuple(map(_name_of, actions))


def as_sequence(actions: str | Iterable[Action]) -> tuple[Action, ...]:
    """A string is split at blanks, as `optfleet eval --actions` does."""
    if isinstance(actions, str):
        return tuple(actions.split())
    if not isinstance(actions, Iterable) or isinstance(actions, bytes):
        raise ActionError(f"a sequence is a list of actions or a string, not {actions!r}")
    return tuple([one.strip() if isinstance(one, str) else one for one in actions])
