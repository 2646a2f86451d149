"""Reads what earlier releases stored in the terms of this one."""

import re
from typing import Any

from optfleet.actions import ACTION_SETS

_LEVEL_FLAG = re.compile(r"-(O[0-3sz])")
_DEFAULT_PIPELINE = re.compile(r"(?<![\w-])default<O[0-3sz]>")

# Format 1 compiled at -O1 unless the program's own flags named a level, and kept no trace of
# section flags. A checkpoint does not say which held, so each is tried against the state's id.
_NO_SECTIONS = ("-fno-function-sections", "-fno-data-sections")
FORMAT_1_CFLAGS = (("-O1", *_NO_SECTIONS), _NO_SECTIONS)


def bare(pipeline: str) -> str:
    """The action that runs `pipeline` as LLVM does, and not as clang does."""
    return _DEFAULT_PIPELINE.sub(r"module(\g<0>)", pipeline)


def names_fit(saved: tuple[str, ...], names: tuple[str, ...]) -> bool:
    """Format 1 counted more actions as safe."""
    safe = ACTION_SETS["safe"]
    return names[: len(safe)] == safe and tuple(one for one in saved if one in names) == names


def episode_from_format_1(
    state: dict[str, Any], saved: tuple[str, ...], names: tuple[str, ...], cflags: tuple[str, ...]
) -> dict[str, Any]:
    """There, -Oz and default<Oz> were LLVM's bare pipeline. Indices in `saved` become `names`'."""

    def convert(action: int | str) -> int | str:
        name = action if isinstance(action, str) else saved[action]
        level = _LEVEL_FLAG.fullmatch(name)
        text = bare(f"default<{level[1]}>" if level else name)
        if text != name or isinstance(action, str) or name not in names:
            return text
        return action if saved == names else names.index(name)

    own = tuple(state["program"]["cflags"])
    added = tuple(flag for flag in cflags if flag != "-O1" or not any(map(_LEVEL_FLAG.match, own)))
    return state | {
        "program": state["program"] | {"cflags": own + added},
        "actions": [convert(action) for action in state["actions"]],
        "failures": [
            (state_id, index if saved == names else names.index(saved[index]))
            for state_id, index in state["failures"]
            if saved[index] in names
        ],
    }
