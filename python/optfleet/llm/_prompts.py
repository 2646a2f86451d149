"""Programs as a Hugging Face dataset of prompts that fit a token budget, and its splits."""

import bisect
import hashlib
import itertools
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Sized
from typing import TYPE_CHECKING, Any, Literal

from optfleet import _checks, _extras
from optfleet import datasets as program_sets
from optfleet.errors import UsageError
from optfleet.fleet import Fleet, default_fleet
from optfleet.llm import _text
from optfleet.program import Path

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict

_TEMPLATE = (
    "Choose LLVM passes that make this program as small as possible.\n\n{program}\n\n"
    "Give the names of the passes, in order and between blanks, inside <answer></answer>."
)
_MOST_PROGRAMS = 2_000_000
_CUT = "..."


def program_names(programs: Path | Iterable[Path]) -> list[str]:
    """The members of a dataset or a list, with files by absolute path for other processes."""
    if isinstance(programs, str | os.PathLike):
        programs = program_sets.load(programs)
    if isinstance(programs, Sized) and len(programs) > _MOST_PROGRAMS:
        raise UsageError(
            f"{len(programs)} programs are too many; take up to {_MOST_PROGRAMS}, as with "
            "optfleet.datasets.load(name).choose(1000)"
        )
    names = []
    for program in programs:
        if not isinstance(program, str | os.PathLike):
            raise UsageError(
                f"give paths or URIs, which can be stored as text, not {program!r:.100}"
            )
        names.append(os.path.abspath(program) if os.path.isfile(program) else os.fspath(program))
    if not names:
        raise UsageError("there are no programs; give a dataset's name, or a list of paths or URIs")
    return names


class _Writer:
    """Puts as many lines about a program into a template as the budget has room for."""

    def __init__(self, template: str, chat: bool, tokenizer: Any, max_tokens: int | None) -> None:
        self._template, self._chat, self._tokenizer = template, chat, tokenizer
        self._max_tokens = max_tokens
        if max_tokens is not None and (least := self._tokens([_CUT])) > max_tokens:
            raise UsageError(
                f"the template alone takes {least} tokens; raise max_tokens or shorten it"
            )

    def write(self, lines: Iterable[str]) -> tuple[Any, bool]:
        """Returns the prompt, and whether lines were left out."""
        budget = self._max_tokens
        if budget is None:
            return self._prompt(list(lines)), False
        kept = list(itertools.islice(lines, budget + 1))  # each takes a token at least
        if len(kept) <= budget and self._tokens(kept) <= budget:
            return self._prompt(kept), False
        sizes = range(1, len(kept))
        count = bisect.bisect(sizes, budget, key=lambda size: self._tokens([*kept[:size], _CUT]))
        return self._prompt([*kept[:count], _CUT]), True

    def _prompt(self, lines: list[str]) -> Any:
        text = self._template.replace("{program}", "\n".join(lines))
        return [{"role": "user", "content": text}] if self._chat else text

    def _tokens(self, lines: list[str]) -> int:
        prompt = self._prompt(lines)
        if not self._chat:
            return len(self._tokenizer(prompt, verbose=False)["input_ids"])
        text = self._tokenizer.apply_chat_template(
            prompt, add_generation_prompt=True, tokenize=False
        )
        return len(self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])


def prompts(
    programs: Path | Iterable[Path],
    *,
    show: Literal["counts", "ir"] = "counts",
    tokenizer: Any = None,
    max_tokens: int | None = None,
    template: str = _TEMPLATE,
    chat: bool = True,
    fleet: Fleet | None = None,
) -> "Dataset":
    """Makes a Hugging Face dataset of prompts, with the columns of TRL and verl.

    A program that does not load is left out, with a warning to the `optfleet` logger.

    Args:
        programs: A dataset's name, a folder, or a list of paths and URIs.
        show: What the model sees of a program: its instruction "counts", or its "ir".
        tokenizer: Counts the tokens. Give it with `max_tokens`; "ir" needs both.
        max_tokens: The program is cut at a line so that the whole prompt has at most so many.
        template: The prompt, with "{program}" where the program goes.
        chat: Whether a prompt is a list of messages, or plain text.
        fleet: Where the programs are loaded. Default: the process's fleet.
    """
    with _extras.needed("llm"):
        from datasets import Dataset
    _checks.one_of("show", show, "counts", "ir")
    if (tokenizer is None) != (max_tokens is None) or (show == "ir" and tokenizer is None):
        raise UsageError("give both tokenizer= and max_tokens=; show='ir' always needs them")
    if "{program}" not in template:
        raise UsageError("the template needs '{program}', where the program goes")
    if chat and tokenizer is not None and not tokenizer.chat_template:
        raise UsageError("this tokenizer has no chat template; pass chat=False for plain text")
    budget = None if max_tokens is None else _checks.whole("max_tokens", max_tokens)
    writer = _Writer(template, chat, tokenizer, budget)
    observe = ["InstCount", "Autophase", *(["Ir"] if show == "ir" else [])]
    results = (fleet or default_fleet()).evaluate_iter(
        program_names(programs), [()], observe=observe, progress=None, window=64
    )
    rows = []
    for result in results:
        name, seen = result["benchmark"], result["observations"]
        if result["outcome"] != "PASS":
            logging.getLogger("optfleet").warning("left out %s: %s", name, result["message"])
            continue
        prompt, truncated = writer.write(
            _text.lines(_text.functions(seen["Ir"]).values())
            if show == "ir"
            else _text.counts(seen["InstCount"])
        )
        rows.append(
            {
                "prompt": prompt,
                "benchmark": name,
                "instructions": seen["InstCount"][0],
                "truncated": truncated,
                "group": _digest(seen["InstCount"], seen["Autophase"]),
                "data_source": "optfleet",
                "reward_model": {"style": "rule", "ground_truth": name},
            }
        )
    if not rows:
        raise UsageError(f"no program could be loaded; the last, {name}: {result['message']}")
    return Dataset.from_list(rows)


def split(dataset: "Dataset", test: float = 0.2, seed: int = 0) -> "DatasetDict":
    """Splits the rows of `prompts()` into "train" and "test".

    Programs with equal counts form a group and stay on one side, so a copy under another name
    cannot leak into the test.

    Args:
        dataset: A result of `prompts()`.
        test: The share of test groups, or as an int their number.
        seed: Equal seeds give equal splits.
    """
    from datasets import DatasetDict

    if "group" not in dataset.column_names:
        raise UsageError("the dataset has no column 'group'; make it with optfleet.llm.prompts()")
    members = defaultdict(list)
    for index, group in enumerate(dataset["group"]):
        members[group].append(index)
    count = _checks.test_count(test, len(members), f"{len(members)} distinct programs")
    seed = _checks.whole("seed", seed, least=0)
    groups = sorted(members, key=lambda group: _digest(seed, group))
    sides = {"train": groups[count:], "test": groups[:count]}
    return DatasetDict(
        {
            side: dataset.select([index for group in chosen for index in members[group]])
            for side, chosen in sides.items()
        }
    )


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:20]
