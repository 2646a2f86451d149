"""The Gym that compat's classes derive from: an installed one with the old API, or the stand-in."""

import importlib
import importlib.metadata
from typing import TYPE_CHECKING

_FIRST_WITH_NEW_API = (0, 26)


def _has_old_gym() -> bool:
    try:
        version = importlib.metadata.version("gym")
    except importlib.metadata.PackageNotFoundError:
        return False
    return tuple(map(int, version.split(".")[:2])) < _FIRST_WITH_NEW_API


IS_STAND_IN = not _has_old_gym()

if TYPE_CHECKING:
    import optfleet.compat.gym as gym
else:
    gym = importlib.import_module("optfleet.compat.gym" if IS_STAND_IN else "gym")

__all__ = ["IS_STAND_IN", "gym"]
