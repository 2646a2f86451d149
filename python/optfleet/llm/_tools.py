"""A multi-turn environment whose actions are tool calls.

TRL makes a tool of every public method but reset() and get_reward(), and shows the model its
docstring. So those docstrings speak to the model, in the form that `transformers` parses.
"""

import itertools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from optfleet import _checks, _core
from optfleet.errors import ActionError, UsageError
from optfleet.llm import _text
from optfleet.llm._answer import answer_of
from optfleet.llm._reward import MODEL_FAULTS, Reward, explain
from optfleet.program import Benchmark, as_program

TOOL_NAMES = ("apply_passes", "read_counts", "read_ir", "read_diff", "undo", "submit")


class _State(NamedTuple):
    env: _core.Env
    reward: float = 0.0  # these two count from the start of the episode
    passes: int = 0
    pipeline: str = ""


class Tools:
    """One episode at a time, in which a model shrinks a program. TRL's `environment_factory`.

    A model's mistake gets a reply that starts with "error:", and changes nothing.

    Args:
        reward: Sets the fleet, the allowed passes, their limits and the score.
        max_calls: An episode ends at `submit()`, or after this many calls.
        max_characters: The longest reply.
    """

    def __init__(
        self, reward: Reward | None = None, *, max_calls: int = 32, max_characters: int = 4000
    ) -> None:
        if not isinstance(reward, Reward | None):
            raise UsageError(f"reward is an optfleet.llm.Reward or None, not {reward!r:.100}")
        self._reward = reward or Reward()
        self._max_calls = _checks.whole("max_calls", max_calls)
        self._max_characters = _checks.whole("max_characters", max_characters, least=400)
        self._states: list[_State] = []
        self._calls_left = 0

    @property
    def done(self) -> bool:
        """Whether no episode is under way."""
        return self._calls_left == 0

    @property
    def actions(self) -> list[str]:
        """The pipeline of each call that is in effect. `evaluate` replays them."""
        return [state.pipeline for state in self._states[1:]]

    def reset(self, benchmark: Benchmark | None = None, **ignored: Any) -> str:
        """Starts an episode on a program. Returns text that TRL appends to the prompt."""
        if benchmark is None:
            raise UsageError("name a program with benchmark=, or in a dataset column of that name")
        (env,) = self._reward._start([as_program(benchmark)]).values()
        self._states = [_State(env)]
        self._calls_left = self._max_calls
        return f"\nInstructions: {env.instructions}. Tool calls allowed: {self._max_calls}."

    def get_reward(self) -> float:
        """The score of the present state, submitted or not."""
        return max(self._states[-1].reward, self._reward.failure_reward) if self._states else 0.0

    def apply_passes(self, passes: str) -> str:
        """Runs LLVM passes on the program, and tells how its size changed.

        Args:
            passes: Names of passes between blanks, such as "sroa instcombine", or a pipeline.
        """
        return self._call(lambda: self._apply(passes))

    def read_counts(self) -> str:
        """Counts the program's instructions, blocks and functions, and each kind of instruction."""
        return self._call(lambda: _text.counts(self._observe(-1, "InstCount")))

    def read_ir(self, function: str = "") -> str:
        """Shows the LLVM IR of the program. Long text is cut.

        Args:
            function: The name of the one function to show. By default, all are shown.
        """
        return self._call(lambda: self._read_ir(function))

    def read_diff(self) -> str:
        """Shows the lines of IR that the latest apply_passes removed and added."""
        return self._call(self._diff)

    def undo(self) -> str:
        """Takes back the latest apply_passes."""
        return self._call(self._undo)

    def submit(self) -> str:
        """Ends the task, with the program as it is now."""
        reply = self._call(lambda: [f"submitted; {self._progress(0)}"])
        self._calls_left = 0
        return reply

    def _call(self, tool: Callable[[], Iterable[str]]) -> str:
        if self.done:
            return "error: the episode is over" if self._states else "error: reset comes first"
        self._calls_left -= 1
        try:
            return _text.head(tool(), self._max_characters) or "(nothing)"
        except MODEL_FAULTS as fault:
            return f"error: {explain(fault)}"

    def _progress(self, since: int) -> str:
        before, now = self._states[since].env.instructions, self._states[-1].env.instructions
        return f"instructions: {before} -> {now}; score: {self.get_reward():.3f}"

    def _observe(self, state: int, space: str) -> Any:
        return self._states[state].env.run((), (space,), False, False).values[0]

    def _apply(self, passes: Any) -> list[str]:
        if isinstance(passes, list) and all(isinstance(one, str) for one in passes):
            passes = " ".join(passes)  # models often send a list, whatever the schema says
        parser, last = self._reward._parser, self._states[-1]
        pipeline, count = parser.parse(answer_of(passes))
        if last.passes + count > parser.max_passes:
            raise ActionError(f"only {parser.max_passes - last.passes} more passes are allowed")
        env = last.env.fork()
        result = env.run((pipeline,))
        if result.outcome != "PASS":
            raise ActionError(result.message)
        self._states.append(_State(env, last.reward + result.reward, last.passes + count, pipeline))
        return [self._progress(-2) + ("; no effect" if result.had_no_effect else "")]

    def _read_ir(self, function: Any) -> Iterable[str]:
        definitions = _text.functions(self._observe(-1, "Ir"))
        if not function:
            return _text.lines(definitions.values())
        name = function.removeprefix("@") if isinstance(function, str) else None
        if name not in definitions:
            names = ", ".join(itertools.islice(definitions, 50))
            raise ActionError(f"there is no such function; there are {names}")
        return _text.lines([definitions[name]])

    def _diff(self) -> Iterable[str]:
        self._need_passes()
        return _text.diff(self._observe(-2, "Ir"), self._observe(-1, "Ir"))

    def _undo(self) -> list[str]:
        self._need_passes()
        self._states.pop()
        return [f"undone; {self._progress(0)}"]

    def _need_passes(self) -> None:
        if len(self._states) < 2:
            raise ActionError("no passes have been applied")
