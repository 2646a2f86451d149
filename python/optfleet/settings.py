"""Environment ids, and the options of make() and make_vec()."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

from optfleet.actions import Action
from optfleet.errors import UsageError
from optfleet.program import Benchmark
from optfleet.rewards import RewardFunction
from optfleet.runtime import Estimator, RuntimeReward
from optfleet.sampling import Benchmarks

DEFAULT_ID = "llvm-v0"
DEFAULT_BENCHMARK = "builtin-v0/sort"


class Options(TypedDict, total=False):
    """The keywords of `make()`, `make_vec()` and `make_batch()`. The id presets some.

    Attributes:
        benchmark: A path, a URI or a `Program`. Default: "builtin-v0/sort".
        benchmarks: Programs to sample at each reset: a sequence or a `Sampler`.
        observation_space: One of `OBSERVATION_SPACES`, or None.
        reward_space: One of `REWARD_SPACES`, or None.
        reward_function: Your own reward, from a `Change`. The log stores it too.
        actions: A list of flags, pipelines or standard indices, or a key of `ACTION_SETS`. Default:
            "all".
        terminal_action: Add one more action, last, that ends the episode.
        max_episode_steps: When an episode is truncated. Default: never.
        action_histogram: Append to the observation how often the episode has taken each action.
        action_mask: Put a mask in the info. "tried" rules out what the episode has tried in this
            state without effect. "effective" runs every action in each new state, and rules out all
            that have none.
        failure_reward: The reward of a step that fails. Default: 0.
        on_failure: Whether such a step will "terminate" the episode (the default), or let it
            "continue".
        step_timeout: The time limit of each action, in seconds. Default: the fleet's.
        memory_mb: The memory limit of each action. Default: the fleet's.
        render_mode: With "ansi", `render()` returns the IR.
        tags: Labels of its episodes in the log.
        run: Reward run time, by running the program at "each_step" or "at_end".
        runtime_observation_count: Timed runs in each measurement. Default: 1.
        runtime_warmup_runs_count: Untimed runs before those. Default: 0.
        codegen_level: From 0 to 3, for building what is run. Default: 2.
        estimator: "mean" (the default), "median", "min", or a function from run times to one time.
        runtime_reward: Your own reward, from the run times and the previous ones.
        penalties: With `run`, the reward of each kind of failure, such as `{"EVAL_FAILED": -50}`.
    """

    benchmark: Benchmark | None
    benchmarks: Benchmarks | None
    observation_space: str | None
    reward_space: str | None
    reward_function: RewardFunction | None
    actions: str | Iterable[Action] | None
    terminal_action: bool
    max_episode_steps: int | None
    action_histogram: bool
    action_mask: Literal["tried", "effective"] | None
    failure_reward: float
    on_failure: Literal["terminate", "continue"]
    step_timeout: float | None
    memory_mb: int | None
    render_mode: Literal["ansi"] | None
    tags: Mapping[str, Any] | None
    run: Literal["each_step", "at_end"] | None
    runtime_observation_count: int
    runtime_warmup_runs_count: int
    codegen_level: int
    estimator: Estimator
    runtime_reward: RuntimeReward | None
    penalties: Mapping[str, float] | None


_DEFAULTS: Any = dict.fromkeys(Options.__annotations__) | {
    "terminal_action": False,
    "action_histogram": False,
    "failure_reward": 0.0,
    "on_failure": "terminate",
    "runtime_observation_count": 1,
    "runtime_warmup_runs_count": 0,
    "codegen_level": 2,
    "estimator": "mean",
}

ENV_IDS: dict[str, Options] = {
    "llvm-v0": {},
    "llvm-ic-v0": {"reward_space": "IrInstructionCountOz"},
    "llvm-autophase-ic-v0": {
        "observation_space": "Autophase",
        "reward_space": "IrInstructionCountOz",
    },
    "llvm-ir-ic-v0": {"observation_space": "Ir", "reward_space": "IrInstructionCountOz"},
    "llvm-codesize-v0": {"reward_space": "ObjectTextSizeOz"},
    "llvm-autophase-codesize-v0": {
        "observation_space": "Autophase",
        "reward_space": "ObjectTextSizeOz",
    },
    "llvm-ir-codesize-v0": {"observation_space": "Ir", "reward_space": "ObjectTextSizeOz"},
    "llvm-runtime-v0": {
        "observation_space": "Autophase",
        "run": "each_step",
        "failure_reward": -5.0,
    },
    "llvm-runtime-delayed-v0": {
        "observation_space": "Autophase",
        "run": "at_end",
        "terminal_action": True,
        "failure_reward": -5000.0,
    },
}


class _RenderModeError(UsageError, TypeError):
    """Stable-Baselines3 asks for "rgb_array", and goes without it only after a TypeError."""


def complete(env_id: str, options: Any) -> Options:
    """Returns every option: as given, or else as the id or the default has it."""
    preset = ENV_IDS.get(env_id.removeprefix("optfleet/")) if isinstance(env_id, str) else None
    if preset is None:
        raise UsageError(f"unknown environment {env_id!r}; the ids are {', '.join(ENV_IDS)}")
    for name in options.keys() - _DEFAULTS.keys():
        # Python's own wording, by which TorchRL's GymEnv knows to go without "frameskip".
        raise TypeError(
            f"unexpected keyword argument {name!r}; the options are {', '.join(_DEFAULTS)}"
        )
    merged: Options = _DEFAULTS | preset | dict(options)
    if merged["render_mode"] not in (None, "ansi"):
        raise _RenderModeError(f"render_mode must be None or 'ansi', not {merged['render_mode']!r}")
    return merged
