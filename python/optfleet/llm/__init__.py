"""Rewards, tools and prompts for training language models.

This module needs no optional library, except that `prompts()` and `split()` import `datasets`.
"""

from optfleet.llm._answer import DEFAULT_ACTIONS
from optfleet.llm._prompts import prompts, split
from optfleet.llm._reward import Reward, Score
from optfleet.llm._tools import Tools

__all__ = ["DEFAULT_ACTIONS", "Reward", "Score", "Tools", "prompts", "split"]
