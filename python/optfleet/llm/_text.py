"""IR and its counts as short text, for prompts and for the replies of tools."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence

from optfleet.views import INSTCOUNT_NAMES

_LINE_CHARACTERS = 300
_DIFF_LINES = 2000  # of a function, since difflib can take quadratic time
_DEFINITION = re.compile(r'^define [^@\n]*@("[^"\n]*"|[^(\n]+).*?^}$', re.MULTILINE | re.DOTALL)
_NOISE = re.compile(r"(, align \d+)?(, ![\w.]+ !\d+)*$|\s+; preds = .*$")
_NUMBERED = re.compile(r"[%#]\d+|^\d+:")


def counts(inst_count: Sequence[int]) -> list[str]:
    """A line for each entry of an InstCount that is not 0: the totals, and then by frequency."""
    entries = list(zip(INSTCOUNT_NAMES, inst_count, strict=True))
    ordered = entries[:3] + sorted(entries[3:], key=lambda entry: -entry[1])
    return [f"{name} {count}" for name, count in ordered if count]


def functions(ir: str) -> dict[str, str]:
    """The text of each function that a module defines, by name."""
    return {match[1].strip('"'): match[0] for match in _DEFINITION.finditer(ir)}


def lines(definitions: Iterable[str]) -> Iterator[str]:
    """The lines of functions, without alignment, metadata and comments. Long ones are cut."""
    for definition in definitions:
        for line in definition.split("\n"):
            if line and not line.lstrip().startswith("#dbg_"):
                cut = len(line) > _LINE_CHARACTERS
                yield line[:_LINE_CHARACTERS] + "..." if cut else _NOISE.sub("", line)


def diff(old_ir: str, new_ir: str) -> Iterator[str]:
    """The lines that left and came, by function. One that was only renumbered is no change."""
    old, new = functions(old_ir), functions(new_ir)
    for name in old | new:
        if name not in old or name not in new:
            yield f"@{name}: {'added' if name in new else 'removed'}"
        elif old[name] != new[name]:
            yield from _diff_function(name, list(lines([old[name]])), list(lines([new[name]])))


def _diff_function(name: str, old: list[str], new: list[str]) -> Iterator[str]:
    masked = [[_NUMBERED.sub("%", line) for line in side[:_DIFF_LINES]] for side in (old, new)]
    is_long = max(len(old), len(new)) > _DIFF_LINES
    if masked[0] != masked[1] or is_long:
        yield f"@{name}:" + (f" (its first {_DIFF_LINES} lines)" if is_long else "")
        for kind, *ends in difflib.SequenceMatcher(None, masked[0], masked[1]).get_opcodes():
            if kind != "equal":
                yield from ("-" + line for line in old[ends[0] : ends[1]])
                yield from ("+" + line for line in new[ends[2] : ends[3]])


def head(source: Iterable[str], most_characters: int) -> str:
    """As many whole lines as fit, with a mark if there were more."""
    mark = "... (cut)"
    text = ""
    for line in source:
        if len(text) + len(line) + len(mark) >= most_characters:
            return text + mark
        text += line + "\n"
    return text.removesuffix("\n")
