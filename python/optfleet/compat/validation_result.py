"""What replaying a state has shown."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

from optfleet.compat._record import Record
from optfleet.compat.compiler_env_state import CompilerEnvState
from optfleet.compat.errors import ValidationError
from optfleet.compat.util.truncate import truncate

_FAILURES = (
    "actions_replay_failed",
    "reward_validation_failed",
    "benchmark_semantics_validation_failed",
)
_FLAGS = ("reward_validated", "benchmark_semantics_validated", *_FAILURES)


class ValidationResult(Record):
    """Which checks of a state were made, and which failed."""

    state: CompilerEnvState
    walltime: float
    reward_validated: bool = False
    actions_replay_failed: bool = False
    reward_validation_failed: bool = False
    benchmark_semantics_validated: bool = False
    benchmark_semantics_validation_failed: bool = False
    errors: list[ValidationError] = []  # noqa: RUF012

    def _check(self) -> None:
        self.state = CompilerEnvState.parse_obj(self.state)
        self.errors = [ValidationError.parse_obj(error) for error in self.errors]
        self.walltime = float(self.walltime)
        if not self.walltime >= 0:
            raise ValueError(f"Walltime cannot be negative: {self.walltime}")

    def okay(self) -> bool:
        """Whether no check failed."""
        return not any(getattr(self, name) for name in _FAILURES)

    @property
    def error_details(self) -> str:
        """The kinds of error, the most frequent first."""
        kinds = Counter(error.type for error in self.errors).most_common()
        texts = [kind if count == 1 else f"{count}\u00d7 {kind}" for kind, count in kinds]
        if len(texts) == 1:
            return texts[0]
        return ", ".join(f"[{at}/{len(texts)}] {text}" for at, text in enumerate(texts, 1))

    @classmethod
    def join(cls, results: Iterable["ValidationResult"]) -> Self:
        """One result for several validations of one state."""
        results = list(results)
        if not results:
            raise ValueError("No states to join")
        if any(result.state != results[0].state for result in results):
            raise ValueError("All states must be the same")
        return cls(
            state=results[0].state,
            walltime=sum(result.walltime for result in results),
            errors=[error for result in results for error in result.errors],
            **{name: any(getattr(result, name) for result in results) for name in _FLAGS},
        )

    def __eq__(self, other: object) -> bool:
        """Wall times and the order of errors are ignored."""
        return (
            isinstance(other, ValidationResult)
            and all(getattr(self, name) == getattr(other, name) for name in ("state", *_FLAGS))
            and sorted(self.errors) == sorted(other.errors)
        )

    def __repr__(self) -> str:
        name = self.state.benchmark.removeprefix("benchmark://")
        if not self.okay():
            return f"❌  {name}  {truncate(self.error_details, max_line_len=50)}"
        reward = self.state.reward
        return f"✅  {name}" if reward is None else f"✅  {name}  {reward:.4f}"

    __str__ = __repr__
