"""A reward function that scores a batch of completions on a fleet."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from optfleet import _checks, _core
from optfleet.actions import Action
from optfleet.errors import PROGRAM_FAULTS, ActionError, UsageError
from optfleet.fleet import Fleet, default_fleet
from optfleet.llm._answer import DEFAULT_ACTIONS, Parser, answer_of
from optfleet.program import Benchmark, Program, as_program
from optfleet.spaces import REWARD_SPACES

# What a model's passes can cause, once their program has loaded.
MODEL_FAULTS = (ActionError, *PROGRAM_FAULTS)

_MESSAGE_CHARACTERS = 300
_WINDOW = 4096  # completions that are under way at once


class Score(NamedTuple):
    """The result of one completion.

    Attributes:
        reward: Never below the `failure_reward`.
        valid: False if it got the failure reward for a fault.
        message: The fault or the result, in words for the model.
        pipeline: What ran, as one action.
        instructions: The instruction count that it left.
    """

    reward: float
    valid: bool
    message: str
    pipeline: str | None = None
    instructions: int | None = None


class Reward:
    """Scores completions that name LLVM passes. Give it to TRL as one of `reward_funcs`.

    It pickles, and threads may share it.

    Args:
        fleet: Where the passes run. Default: the process's fleet.
        reward_space: One of `optfleet.REWARD_SPACES`.
        actions: The passes that a completion may name: a list, or the name of a set.
        max_passes: How many it may name.
        failure_reward: For a completion that is nonsense, breaks one of these rules or crashes
            LLVM. No completion gets less.
        timeout: Seconds that a completion's passes may take.
    """

    __name__ = "optfleet"  # TRL's name for its metrics

    def __init__(
        self,
        fleet: Fleet | None = None,
        *,
        reward_space: str = "IrInstructionCountOz",
        actions: str | Iterable[Action] = DEFAULT_ACTIONS,
        max_passes: int = 100,
        failure_reward: float = -1.0,
        timeout: float = 10.0,
    ) -> None:
        if not isinstance(fleet, Fleet | None):
            raise UsageError(f"fleet is an optfleet.Fleet or None, not {fleet!r:.100}")
        _checks.one_of("reward_space", str(reward_space).partition("?")[0], *REWARD_SPACES)
        if not isinstance(failure_reward, int | float) or not math.isfinite(failure_reward):
            raise UsageError(f"failure_reward must be a finite number, not {failure_reward!r}")
        self._fleet = fleet
        self._timeout_ms = _checks.milliseconds("timeout", timeout)
        self._parser = Parser(actions, max_passes)
        self.reward_space = reward_space
        self.failure_reward = float(failure_reward)

    def __call__(
        self,
        completions: Sequence[Any],
        benchmark: Sequence[Benchmark] | Benchmark | None = None,
        *,
        log_extra: Callable[[str, list[str]], object] | None = None,
        log_metric: Callable[[str, float], object] | None = None,
        **ignored: Any,
    ) -> list[float]:
        """Returns a reward for each completion. The two callbacks are TRL's."""
        if benchmark is None:
            raise UsageError("the dataset needs a column 'benchmark' that names each row's program")
        scores = self.score(completions, benchmark)
        if log_extra:
            log_extra("optfleet_message", [score.message for score in scores])
        if log_metric and scores:
            log_metric("optfleet/valid", sum(score.valid for score in scores) / len(scores))
        return [score.reward for score in scores]

    def score(
        self, completions: Sequence[Any], benchmark: Sequence[Benchmark] | Benchmark
    ) -> list[Score]:
        """Scores completions. None of them can make it raise.

        Args:
            completions: Texts, or chats whose last message by the model counts.
            benchmark: One program, or one for each completion.

        Raises:
            ProgramError: A program does not compile or load.
        """
        if isinstance(completions, str | bytes):
            raise UsageError("completions is a list; put a single one in brackets")
        if isinstance(benchmark, str | os.PathLike | Program):
            benchmark = [benchmark] * len(completions)
        if len(benchmark) != len(completions):
            raise UsageError(
                f"there are {len(completions)} completions and {len(benchmark)} benchmarks; "
                "give one program, or one for each completion"
            )
        pairs = list(zip(completions, map(as_program, benchmark), strict=True))
        scores: list[Score] = []
        for first in range(0, len(pairs), _WINDOW):
            part = pairs[first : first + _WINDOW]
            starts = self._start(program for _, program in part)
            # All leave in one message, at the first receive.
            sent = [(self._send(text, starts[program]), starts[program]) for text, program in part]
            scores += [self._receive(job, start) for job, start in sent]
        return scores

    def _start(self, programs: Iterable[Program]) -> dict[Program, _core.Env]:
        """An environment at the start of each distinct program."""
        program_cache = (self._fleet or default_fleet())._program_cache
        template = _core.Env(
            program_cache.core,
            reward=self.reward_space,
            continue_on_failure=True,
            failure_reward=self.failure_reward,
            step_timeout_ms=self._timeout_ms,
        )
        starts = {program: template.fork() for program in dict.fromkeys(programs)}
        for program in starts:
            program_cache.prepare(program, template, (Reward, self.reward_space))
        try:
            for program, env in starts.items():
                env.send_reset(program_cache.load(program))
            for program in starts:
                starts[program].receive()
        except PROGRAM_FAULTS:
            program_cache.forget(program)
            raise
        return starts

    def _send(self, completion: Any, start: _core.Env) -> tuple[_core.Env, str] | Score:
        try:
            pipeline = self._parser.parse(answer_of(completion)).pipeline
            env = start.fork()
            env.send((pipeline,))
        except MODEL_FAULTS as fault:
            return self._failure(fault)
        return env, pipeline

    def _receive(self, job: tuple[_core.Env, str] | Score, start: _core.Env) -> Score:
        if isinstance(job, Score):
            return job
        env, pipeline = job
        try:
            result = env.receive()
        except MODEL_FAULTS as fault:
            return self._failure(fault)
        if result.outcome != "PASS":
            return self._failure(result.message)
        message = f"instructions: {start.instructions} -> {env.instructions}"
        reward = max(result.reward, self.failure_reward)
        return Score(reward, True, message, pipeline, env.instructions)

    def _failure(self, cause: object) -> Score:
        return Score(self.failure_reward, False, explain(cause))


def explain(cause: object) -> str:
    """A fault in few words, without advice that only a person could follow."""
    return str(cause).partition("; 'opt -print-passes'")[0][:_MESSAGE_CHARACTERS]
