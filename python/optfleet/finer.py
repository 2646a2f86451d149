"""Environments that decide for one call site or one function at a time, and reward bytes."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypedDict, Unpack

import gymnasium
import numpy as np
from numpy.typing import NDArray

from optfleet import _checks
from optfleet.errors import ObservationError, UsageError
from optfleet.fleet import Fleet, make
from optfleet.program import Benchmark
from optfleet.sampling import Benchmarks

Observation = NDArray[np.float32]
Step = tuple[Observation, float, bool, bool, dict[str, Any]]

_SIZE = "ObjectTextSizeBytes"
_MERGE = "simplifycfg<hoist-common-insts;sink-common-insts;no-keep-loops>"

#: The columns of CallSites that make up InliningEnv's observation.
CALL_FEATURES = (
    *(
        f"{side}_{count}"
        for side in ("callee", "caller")
        for count in ("instructions", "blocks", "calls", "uses", "discardable")
    ),
    *("arguments", "constant_arguments", "stack_arguments", "result_used", "height"),
)

#: FunctionEnv's default actions, after action 0. None can change what a program computes.
FUNCTION_PASSES = (
    "function-simplification<Oz>",
    "function-simplification<O1>",
    _MERGE,
    "instcombine",
    "early-cse<memssa>",
    "gvn<no-pre;no-load-pre>",
    "jump-threading",
    "reassociate",
    "lower-switch",
    "break-crit-edges",
    "loop-mssa(licm)",
    "loop(loop-rotate<header-duplication>)",
    "loop(indvars)",
    "loop(loop-reduce)",
    "frame-pointer",
    "no-jump-tables",
)


class Options(TypedDict, total=False):
    """Those of optfleet.make() that these environments take too."""

    fleet: Fleet | None
    benchmark: Benchmark | None
    benchmarks: Benchmarks | None
    step_timeout: float | None
    memory_mb: int | None
    tags: Mapping[str, Any] | None


def read_table(text: str) -> dict[str, dict[str, Any]]:
    """The rows of FunctionFeatures, FunctionSizes, CallSites or InlineAdvice, by their names."""
    (_, *columns), *rows = (line.split("\t") for line in text.splitlines())
    return {
        name: {
            column: cell if column == "callee" else int(cell)
            for column, cell in zip(columns, cells, strict=True)
        }
        for name, *cells in rows
    }


class _FinerEnv(gymnasium.Env[Observation, int]):
    """Turns each decision into an action of an ordinary environment, `module`."""

    def __init__(self, actions: int, features: int, options: Options) -> None:
        unknown = options.keys() - Options.__annotations__.keys()
        if unknown:
            raise UsageError(f"{type(self).__name__} has no option {min(unknown)!r}")
        self.module = make(**options)
        self.action_space = gymnasium.spaces.Discrete(actions)
        self.observation_space = gymnasium.spaces.Box(0, 2**31, (features,), np.float32)
        self._going = False
        self._ahead: Future[Step] | None = None

    def _begin(self, seed: int | None, options: dict[str, Any] | None, start: str) -> None:
        self._going, self._ahead = False, None
        self.module.reset(seed=seed, options=options)
        super().reset(seed=seed)
        info = self.module.step(start)[4]
        if info["outcome"] != "PASS":
            raise ObservationError(f"cannot start on {info['benchmark']}: {info['message']}")
        self._going = True

    def _table(self, space: str) -> dict[str, dict[str, Any]]:
        return read_table(self.module.observation[space])

    def _info(self, message: str, **more: Any) -> dict[str, Any]:
        name, state_id = self.module.benchmark.name, self.module.state_id
        return {"benchmark": name, "state_id": state_id, "message": message, **more}

    def _decide(self, action: int) -> Step:
        raise NotImplementedError

    def _step(self, action: int) -> Step:
        if not self._going:
            raise UsageError("there is no episode under way; call reset()")
        if not self.action_space.contains(action):
            raise UsageError(f"the action must be in {self.action_space}, not {action!r}")
        step = self._decide(int(action))
        self._going = not (step[2] or step[3])
        return step

    def step(self, action: int) -> Step:
        """Decides for the call site or function that the last observation described."""
        ahead, self._ahead = self._ahead, None
        return ahead.result() if ahead else self._step(action)

    def close(self) -> None:
        """Returns once the steps so far are in the log. The fleet stays open."""
        self.module.close()


class InliningEnv(_FinerEnv):
    """Keeps (0) or inlines (1) each call site, callees first. Then -Oz runs on the result.

    The observation is `CALL_FEATURES`. The rewards add up to the share of -Oz's bytes that is
    saved. `info["oz_action"]` is what -Oz would do.

    Args:
        dense: Compile the module and give a reward at every step, and not only at the end.
        most_growth: Truncate an episode once the module is this many times as large.
        **options: See `Options`.
    """

    def __init__(
        self, *, dense: bool = False, most_growth: int = 10, **options: Unpack[Options]
    ) -> None:
        super().__init__(2, len(CALL_FEATURES), options)
        self._dense, self._most_growth = dense, _checks.whole("most_growth", most_growth)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts an episode. `options={"benchmark": ...}` names its program."""
        self._begin(seed, options, "minsize,coro-early,function(sroa,simplifycfg),always-inline")
        self._calls = self._table("InlineAdvice")
        self._waiting = [*self._calls.items()][::-1]
        self._limit = self._most_growth * self.module.observation["IrInstructionCount"]
        self._oz = self._bytes = self.module.observation["ObjectTextSizeOz"]
        return self._observe("")

    def _observe(self, message: str) -> tuple[Observation, dict[str, Any]]:
        site, first = self._waiting[-1] if self._waiting else ("", {})
        features = [self._calls[site][name] if site else 0 for name in CALL_FEATURES]
        return np.array(features, np.float32), self._info(
            message,
            site=site,
            callee=first.get("callee", ""),
            oz_action=first.get("oz_inlines", 0),
        )

    def _decide(self, action: int) -> Step:
        message = ""
        if self._waiting:
            site, _ = self._waiting.pop()
            message = self.module.step(f"{('keep', 'inline')[action]}-calls<{site}>")[4]["message"]
            if action:
                self._calls = self._table("CallSites")
        while self._waiting and self._waiting[-1][0] not in self._calls:  # its caller has gone
            self._waiting.pop()
        terminated = not self._waiting or bool(message)
        truncated = not terminated and self.module.observation["IrInstructionCount"] > self._limit
        reward = 0.0
        if not message and (terminated or truncated or self._dense):
            finished = self.module if terminated or truncated else self.module.fork()
            message = finished.step("-Oz")[4]["message"]
            size = self._bytes if message else finished.observation[_SIZE]
            reward, self._bytes = (self._bytes - size) / max(self._oz, 1), size
        observation, info = self._observe(message)
        return (
            observation,
            -1.0 if message else reward,
            terminated or bool(message),
            truncated,
            info,
        )


class FunctionEnv(_FinerEnv):
    """Goes through a program's functions, and runs passes on one at a time.

    Action 0 moves on to the next function, and action N runs `passes[N - 1]`. The observation is
    the function's instruction count and Autophase vector, its bytes, and its steps so far. The
    reward is the bytes that it lost, as a share of the bytes of all functions at the start.

    Args:
        passes: Function pipelines to choose from.
        start: The action that runs on the whole module first.
        steps_per_function: After this many passes, it moves on by itself.
        **options: See `Options`.
    """

    def __init__(
        self,
        *,
        passes: Sequence[str] = FUNCTION_PASSES,
        start: str = "-Oz",
        steps_per_function: int = 4,
        **options: Unpack[Options],
    ) -> None:
        if isinstance(passes, str) or not passes:
            raise UsageError(f"passes is a list of function pipelines, not {passes!r}")
        super().__init__(1 + len(passes), 1 + 56 + 2, options)
        self.passes, self._start = tuple(passes), start
        self._most_steps = _checks.whole("steps_per_function", steps_per_function)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts an episode. `options={"benchmark": ...}` names its program."""
        self._begin(seed, options, self._start)
        self._features = self._table("FunctionFeatures")
        self._sizes = {name: row["bytes"] for name, row in self._table("FunctionSizes").items()}
        self._waiting = [name for name in self._features if name in self._sizes][::-1]
        self._total, self._steps = max(sum(self._sizes.values()), 1), 0
        return self._observe("")

    def _observe(self, message: str) -> tuple[Observation, dict[str, Any]]:
        name = self._waiting[-1] if self._waiting else ""
        observation = np.zeros(self.observation_space.shape or (), np.float32)
        if name:
            observation[:] = [*self._features[name].values(), self._sizes[name], self._steps]
        return observation, self._info(message, function=name, bytes=self._sizes.get(name, 0))

    def _run(self, name: str, passes: str) -> tuple[int, str]:
        """Returns the bytes saved, and why the passes failed if they did."""
        action, probe = f"only<{name}>({passes})", self.module.fork()
        info = self.module.step(action)[4]
        if info["message"] or info["action_had_no_effect"]:
            return 0, info["message"]
        self._features = self._table("FunctionFeatures")
        # Code is generated for this function alone, in a step that the log leaves out.
        probe._episode.core.run((f"drop-unchanged({action})",), (), False, False)
        row = read_table(probe.observation["FunctionSizes"]).get(name)
        before = self._sizes[name]
        self._sizes[name] = row["bytes"] if row else before
        return before - self._sizes[name], ""

    def _decide(self, action: int) -> Step:
        saved, message = 0, ""
        if self._waiting and action:
            saved, message = self._run(self._waiting[-1], self.passes[action - 1])
            self._steps += 1
        if self._waiting and (not action or self._steps == self._most_steps):
            self._waiting.pop()
            self._steps = 0
        observation, info = self._observe(message)
        return observation, saved / self._total, not self._waiting or bool(message), False, info


class FinerVectorEnv(gymnasium.vector.SyncVectorEnv):
    """A SyncVectorEnv whose steps reach the fleet together.

    Args:
        kind: `InliningEnv` or `FunctionEnv`.
        num_envs: How many.
        autoreset_mode: As in Gymnasium.
        **options: Those of `kind`.
    """

    def __init__(
        self,
        kind: type[InliningEnv] | type[FunctionEnv],
        num_envs: int = 1,
        *,
        autoreset_mode: gymnasium.vector.AutoresetMode = gymnasium.vector.AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        count = _checks.whole("num_envs", num_envs)
        self._threads = ThreadPoolExecutor(count)
        super().__init__([partial(kind, **options)] * count, autoreset_mode=autoreset_mode)

    def step(self, actions: Any) -> Any:
        """Starts every environment's step, and then collects them in order."""
        if not self.action_space.contains(np.asarray(actions)):
            raise UsageError(f"the actions must be in {self.action_space}, not {actions!r:.200}")
        for env, action in zip(self.envs, actions, strict=True):
            if isinstance(env, _FinerEnv) and not env._ahead and env._going:
                env._ahead = self._threads.submit(env._step, action)
        return super().step(actions)

    def close_extras(self, **kwargs: Any) -> None:
        """Closes the environments, and ends their threads."""
        self._threads.shutdown()
        super().close_extras(**kwargs)


_inlining_vector = partial(FinerVectorEnv, InliningEnv)
_function_vector = partial(FinerVectorEnv, FunctionEnv)

for _name in ("inlining", "function"):
    gymnasium.register(
        f"optfleet/llvm-{_name}-v0",
        entry_point=f"optfleet.finer:{_name.title()}Env",
        vector_entry_point=f"optfleet.finer:_{_name}_vector",
    )
