"""Reward functions in verl's signatures. A row's ground truth is the name of its program.

verl loads this module by the path `pkg://optfleet.llm.verl`. It does not import verl.
"""

import inspect
from collections.abc import Sequence
from typing import Any

from optfleet.llm._reward import Reward

_OPTIONS = frozenset(inspect.signature(Reward).parameters)


def compute_score(solution_str: str, ground_truth: str, **others: Any) -> dict[str, Any]:
    """For reward managers that score one response at a time, as the default one does."""
    return compute_scores([solution_str], [ground_truth], **others)[0]


def compute_scores(
    solution_strs: Sequence[str], ground_truths: Sequence[str], **others: Any
) -> list[dict[str, Any]]:
    """For the `batch` reward manager. Those of `others` that Reward takes go to it."""
    reward = Reward(**{name: value for name, value in others.items() if name in _OPTIONS})
    return [
        {"score": score.reward, "valid": float(score.valid), "message": score.message}
        for score in reward.score(solution_strs, ground_truths)
    ]
