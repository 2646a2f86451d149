"""From a model's untrusted text to a pipeline that holds only allowed passes.

Each fault is an ActionError whose message is short, ASCII, and meant for the model.
"""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from optfleet import _checks
from optfleet.actions import ACTION_SETS, ACTIONS, Action, resolve
from optfleet.errors import ActionError, UsageError

_LEVELS = {f"-O{level}": f"default<O{level}>" for level in "123sz"}
DEFAULT_ACTIONS = (*ACTION_SETS["sound"], *_LEVELS)

_MOST_CHARACTERS = 16384
_PIPELINES = {action.flag: action.pipeline for action in ACTIONS} | _LEVELS
_ADAPTORS = ("module", "cgscc", "function", "loop", "loop-mssa")
# Parameters that only steer a pass. Others can make it assume more than is true, as
# globaldce<vfe-linkage-unit-visibility> does.
_TUNED = re.compile(
    r"(early-cse|instcombine|ipsccp|licm|loop-rotate|loop-unroll|mldst-motion|simplifycfg|sroa"
    r"|simple-loop-unswitch)<[\w;=-]*>|gvn<((no-)?(load-)?pre;?)*>",
    re.ASCII,
)
_WORD = re.compile(r"""[()]|(?:<[^\s<>(),]*>|[^\s,;()\[\]"'`])+""")
_BULLET = re.compile(r"^[ \t]*(?:\d+[.)]|[-*])[ \t]+", re.MULTILINE)
_OPT_WORD = re.compile(r"opt(-\d+)?|-[Sop]|--?passes=?|.*\.(ll|bc)")


def answer_of(completion: Any) -> str:
    """The part of a text or a chat that names passes. It takes linear time."""
    text = _text_of(completion).rpartition("</think>")[2]
    if "<think>" in text:
        raise ActionError("<think> is never closed; close it, and then give the answer")
    if "<answer>" in text:
        text, closed, _ = text.rpartition("<answer>")[2].partition("</answer>")
        if not closed:
            raise ActionError("<answer> is never closed; end the passes with </answer>")
    if len(fenced := text.rsplit("```", 2)) == 3:
        first, newline, rest = fenced[1].partition("\n")
        text = rest if newline and rest.strip() and first.strip().isalnum() else fenced[1]
    return text


def _text_of(completion: Any) -> str:
    """Of a chat, only the last message by the model counts, and never a tool's."""
    if isinstance(completion, list | tuple):
        messages = (one for one in reversed(completion) if isinstance(one, Mapping))
        completion = next((one for one in messages if one.get("role") == "assistant"), None)
    content = completion.get("content") if isinstance(completion, Mapping) else completion
    if isinstance(content, list):
        parts = (part.get("text") for part in content if isinstance(part, Mapping))
        content = "".join(part for part in parts if isinstance(part, str))
    return content if isinstance(content, str) else ""


class Parsed(NamedTuple):
    """Passes that may run."""

    pipeline: str  # one action, in the syntax of `opt -passes=`
    passes: int


class Parser:
    """Reads pass lists and pipelines, and lets through only the passes that `actions` hold."""

    def __init__(self, actions: str | Iterable[Action], max_passes: int) -> None:
        self.max_passes = _checks.whole("max_passes", max_passes)
        self._flags: dict[str, str] = {}  # without the dash, to the pipeline
        self._passes: set[str] = set()  # as LLVM spells them, with and without parameters
        for action in resolve(actions):
            if action.startswith("-"):
                if action not in _PIPELINES:
                    raise ActionError(f"unknown action {action!r}; 'optfleet actions' lists them")
                self._flags[action[1:]] = _PIPELINES[action]
            for word in _WORD.findall(_PIPELINES.get(action, action)):
                self._passes |= {word, word.partition("<")[0]}
        self._passes -= {"(", ")", *_ADAPTORS}
        if not self._passes:
            raise UsageError("actions is empty; allow at least one pass")

    def parse(self, text: str) -> Parsed:
        """Raises ActionError unless all of `text` is allowed passes."""
        if len(text) > _MOST_CHARACTERS:
            raise ActionError(f"the answer is too long; write at most {self.max_passes} passes")
        words = _words(text)
        # LLVM takes the level of a list from its first pass. After a module pass, any may follow.
        pipeline = "no-op-module"
        closers: list[str] = []
        passes = 0
        for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
            comma = "" if before == "(" else ","
            if word == "(":
                if before not in _ADAPTORS:
                    raise ActionError(f"'(' may follow only {', '.join(_ADAPTORS)}")
            elif word == ")":
                if not closers or before == "(":
                    raise ActionError("a ')' closes nothing, or closes an empty list")
                pipeline += closers.pop()
            elif word in _ADAPTORS and after == "(":
                wrap = not closers and word.startswith("loop")
                pipeline += f"{comma}{'function(' * wrap}{word}("
                closers.append(")" * (1 + wrap))
            else:
                pipeline += comma + (self._checked(word) if closers else self._top_level(word))
                passes += 1
        if closers:
            raise ActionError("a '(' is never closed")
        if not 0 < passes <= self.max_passes:
            raise ActionError(
                f"the answer has {passes} passes; write 1 to {self.max_passes}, between blanks"
            )
        return Parsed(pipeline, passes)

    def _top_level(self, word: str) -> str:
        """A flag or a pass, in the form that it needs in a list of module passes."""
        name = word.removeprefix("-").removeprefix("-")
        pipeline = self._flags.get(name) or self._checked(name)
        if pipeline.partition("<")[0] == "licm":
            pipeline = f"loop-mssa({pipeline})"
        return f"function({pipeline})" if pipeline.startswith(("loop(", "loop-mssa(")) else pipeline

    def _checked(self, word: str) -> str:
        name = word.partition("<")[0]
        if word in self._passes or (name in self._passes and _TUNED.fullmatch(word)):
            return word
        if name in self._passes:
            raise ActionError(f"{word[:60]!a} has parameters that are not allowed")
        near = difflib.get_close_matches(
            name[:60].lower(), sorted({*self._flags, *self._passes}), 1
        )
        hint = f"did you mean {near[0]}?" if near else "write only names of passes"
        raise ActionError(f"{word[:60]!a} is not an allowed pass; {hint}")


def _words(text: str) -> list[str]:
    """Names and brackets, without the punctuation of a list or the rest of an `opt` command."""
    words = _WORD.findall(_BULLET.sub("", text).strip().removesuffix("."))
    if words and re.match(r"opt(-\d+)?$|--?passes\b", words[0]):
        return [re.sub("^--?passes=", "", one) for one in words if not _OPT_WORD.fullmatch(one)]
    return words
