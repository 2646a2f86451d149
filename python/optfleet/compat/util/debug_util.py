"""Verbosity, from 0 up. It is kept in $COMPILER_GYM_DEBUG, so child processes inherit it."""

import logging
import os

_VARIABLE = "COMPILER_GYM_DEBUG"
_LOGGING_LEVELS = (logging.ERROR, logging.WARNING, logging.INFO, logging.DEBUG)


def get_debug_level() -> int:
    """The verbosity."""
    return max(int(os.environ.get(_VARIABLE) or 0), 0)


def get_logging_level() -> int:
    """The verbosity as a level of `logging`."""
    return _LOGGING_LEVELS[min(get_debug_level(), len(_LOGGING_LEVELS) - 1)]


def set_debug_level(level: int) -> None:
    """Sets the verbosity of this process and its children."""
    os.environ[_VARIABLE] = str(level)
    for name in ("compiler_gym", "optfleet"):
        logging.getLogger(name).setLevel(get_logging_level())
