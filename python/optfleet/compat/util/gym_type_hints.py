"""Names for annotations."""

import enum
from typing import Any, TypeVar

JsonDictType = dict[str, Any]
ObservationType = TypeVar("ObservationType")
ActionType = TypeVar("ActionType")
RewardType = float
DoneType = bool
InfoType = JsonDictType
StepType = tuple[Any, Any, DoneType, InfoType]


class OptionalArgumentValue(enum.Enum):
    """The default of an argument for which None has a meaning."""

    UNCHANGED = 1
