"""The life of an episode: reset, step, fork and close, and the spaces that they use."""

import copy
import math
import operator
import os
import time
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import optfleet
import optfleet.views
from optfleet.compat.datasets import Benchmark, BenchmarkUri, Datasets
from optfleet.compat.envs.compiler_env import TIMEOUT_SECONDS, CompilerEnv, Spaces, renamed
from optfleet.compat.envs.llvm._session import LOGGED_SPACES, Session, as_service_error
from optfleet.compat.envs.llvm.llvm_rewards import REWARDS
from optfleet.compat.envs.llvm.observations import observation_specs
from optfleet.compat.errors import BenchmarkInitError, ServiceError, SessionNotFound
from optfleet.compat.spaces import Commandline, CommandlineFlag, Reward
from optfleet.compat.util.gym_type_hints import OptionalArgumentValue, StepType
from optfleet.compat.views import ObservationSpaceSpec, ObservationView, RewardView
from optfleet.errors import PROGRAM_FAULTS

UNCHANGED = OptionalArgumentValue.UNCHANGED

_FILE = "BitcodeFile"  # whose values are files that close() deletes
_FLAGS = [CommandlineFlag(action.flag, action.flag, "") for action in optfleet.ACTIONS]


class Pipeline(str):
    """An action without a flag, from a state's command line. step() refuses any other text."""

    __slots__ = ()


def _index(action: Any) -> int | Pipeline:
    if isinstance(action, Pipeline):
        return action
    try:
        index = operator.index(action)
    except TypeError:
        raise ValueError(
            f"Invalid action {action!r:.80}: give an index, such as env.action_space['-gvn']"
        ) from None
    if not 0 <= index < len(_FLAGS):
        raise ValueError(f"LlvmAction({index}) is not in range [0, {len(_FLAGS)})")
    return index


def _chosen(given: Spaces, default: Any, known: dict[str, Any]) -> list[Any]:
    if given is None:
        return [] if default is None else [default]
    return [known[space] if isinstance(space, str) else space for space in given]


def _translated(raw: dict[str, Any], specs: list[ObservationSpaceSpec]) -> list[Any]:
    return [spec.translate(raw[spec.source]) for spec in specs]


def _shaped(values: list[Any], given: Spaces) -> Any:
    """A list answers a list. Otherwise it is the default space's value, or None."""
    if given is not None:
        return values
    return values[0] if values else None


class SteppingEnv(CompilerEnv):
    def __init__(self, fleet: optfleet.Fleet, datasets: Datasets, benchmark: Any) -> None:
        self.fleet = fleet
        self.datasets = datasets
        self.action_spaces = [Commandline(_FLAGS, "PassesAll")]
        self._action_space: Any = self.action_spaces[0]
        self.actions: list[int | Pipeline] = []
        self.episode_reward: Any = None
        self.episode_start_time = time.time()
        self.observation_space_spec: ObservationSpaceSpec | None = None
        self.reward_space_spec: Reward | None = None
        self._benchmark = self._next_benchmark = self._find_benchmark(benchmark)
        self._session: Session | None = None
        self._in_episode = False
        self._files: list[str] = []
        self._make_views(observation_specs(), REWARDS)

    def _make_views(
        self,
        specs: Iterable[ObservationSpaceSpec],
        rewards: Iterable[Reward],
        parent: "SteppingEnv | None" = None,
    ) -> None:
        self.observation = ObservationView(self._observe, [spec.__copy__() for spec in specs])
        # A reward that holds the parent or its view must get this one's, not a further fork.
        memo = {id(parent): self, id(parent.observation): self.observation} if parent else {}
        self.reward = RewardView(copy.deepcopy(list(rewards), memo), self.observation)

    @property
    def in_episode(self) -> bool:
        return self._in_episode

    @property
    def episode_walltime(self) -> float:
        return time.time() - self.episode_start_time

    @property
    def benchmark(self) -> Benchmark:
        """That of the episode under way, or else of the next."""
        return self._benchmark if self._in_episode else self._next_benchmark

    @benchmark.setter
    def benchmark(self, benchmark: Any) -> None:
        self._next_benchmark = self._find_benchmark(benchmark)
        if self._in_episode:
            message = "Changing the benchmark has no effect until reset() is called"
            warnings.warn(message, stacklevel=2)

    def _find_benchmark(self, benchmark: Any) -> Benchmark:
        if isinstance(benchmark, Benchmark):
            return benchmark
        if isinstance(benchmark, optfleet.Program):
            return Benchmark.from_program(f"benchmark://user-v0/{benchmark.name}", benchmark)
        if isinstance(benchmark, str | BenchmarkUri):
            return self.datasets.benchmark(str(benchmark))
        raise TypeError(f"Expected a Benchmark or a URI, received: {benchmark!r:.100}")

    @property
    def action_space(self) -> Any:
        return self._action_space

    @action_space.setter
    def action_space(self, space: Any) -> None:
        if space is None or isinstance(space, str):
            names = [known.name for known in self.action_spaces]
            space = self.action_spaces[names.index(space) if space else 0]
        self._action_space = space

    @property
    def observation_space(self) -> Any:
        return None if self.observation_space_spec is None else self.observation_space_spec.space

    @observation_space.setter
    def observation_space(self, space: Any) -> None:
        name = getattr(space, "id", getattr(space, "name", space))
        if space is not None and not (isinstance(name, str) and name in self.observation.spaces):
            raise LookupError(f"Observation space not found: {name}")
        self.observation_space_spec = self.observation.spaces.get(name)

    @property
    def reward_space(self) -> Reward | None:
        return self.reward_space_spec

    @reward_space.setter
    def reward_space(self, space: Any) -> None:
        name = getattr(space, "name", space)
        if space is not None and name not in self.reward.spaces:
            raise LookupError(f"Reward space not found: {name}")
        if self._in_episode and space is not None and self.reward_space_spec != name:
            self.episode_reward = 0.0
        self.reward_space_spec = self.reward.spaces.get(name)

    @property
    def reward_range(self) -> tuple[float, float]:
        return (-math.inf, math.inf) if self.reward_space is None else self.reward_space.range

    def reset(
        self,
        benchmark: Any = None,
        action_space: str | None = None,
        observation_space: Any = UNCHANGED,
        reward_space: Any = UNCHANGED,
        timeout: float = TIMEOUT_SECONDS,
    ) -> Any:
        """Starts an episode, and returns the default observation. The arguments persist."""
        if observation_space is not UNCHANGED:
            self.observation_space = observation_space
        if reward_space is not UNCHANGED:
            self.reward_space = reward_space
        if action_space:
            self.action_space = action_space
        if benchmark:
            self._next_benchmark = self._find_benchmark(benchmark)
        self._in_episode = False
        self._start(self._next_benchmark, timeout)
        self._benchmark = self._next_benchmark
        self._in_episode = True
        self.actions = []
        self.episode_start_time = time.time()
        self.episode_reward = None if self.reward_space is None else 0.0
        self.reward.reset(benchmark=self._benchmark, observation_view=self.observation)
        spec = self.observation_space_spec
        return None if spec is None else self._observe(spec)

    def _start(self, benchmark: Benchmark, timeout: float) -> None:
        session, space = self._session, getattr(self.observation_space_spec, "id", None)
        space = space if space in LOGGED_SPACES else None
        try:
            wanted = timeout, os.getpid(), space
            if not session or (session.timeout, session.pid, session.space) != wanted:
                session = self._session = Session(self.fleet, timeout, space)
            session.reset(benchmark.program)
        except PROGRAM_FAULTS as failure:
            if isinstance(failure, optfleet.ProgramError) and not benchmark.proto.program.fetch:
                raise ValueError(
                    f'Failed to parse LLVM bitcode: "{benchmark}": {failure}'
                ) from None
            raise BenchmarkInitError(str(failure)) from None
        except optfleet.Error as failure:
            if isinstance(failure, ValueError) and not self.fleet.closed:
                raise
            raise as_service_error(self.fleet, failure) from failure

    def _move_to(self, fleet: optfleet.Fleet) -> None:
        """An episode under way goes on there."""
        if fleet is not self.fleet:
            if self._in_episode:
                session = self._live_session()
                session.move(fleet, session.timeout)
            else:
                self._session = None
            self.fleet = fleet

    def _live_session(self, call: str = "step") -> Session:
        if self._session is None or not self._in_episode:
            raise SessionNotFound(f"Must call reset() before {call}()")
        return self._session

    def _run(
        self,
        actions: tuple[int | str, ...],
        specs: Sequence[ObservationSpaceSpec] = (),
        timeout: float | None = None,
        reward: str | None = None,
    ) -> tuple[dict[str, Any], bool]:
        """Returns the fleet's values by space, and whether the state is as before."""
        session = self._live_session()
        sources = list({spec.source: None for spec in specs})
        try:
            if timeout is not None and timeout != session.timeout:
                session.move(self.fleet, timeout)
            values, had_no_effect = session.run(actions, sources, reward)
        except optfleet.ObservationError as failure:
            raise ValueError(str(failure)) from None
        except optfleet.Error as failure:
            if isinstance(failure, ValueError | FileNotFoundError) and not self.fleet.closed:
                raise
            raise as_service_error(self.fleet, failure) from failure
        raw = dict(zip(sources, values, strict=True))
        if _FILE in raw:
            raw[_FILE] = optfleet.views.present(_FILE, raw[_FILE])
            self._files.append(raw[_FILE])
        return raw, had_no_effect

    def _observe(self, spec: ObservationSpaceSpec) -> Any:
        return spec.translate(self._run((), (spec,))[0][spec.source])

    def multistep(
        self,
        actions: Iterable[Any],
        observation_spaces: Spaces = None,
        reward_spaces: Spaces = None,
        observations: Spaces = None,
        rewards: Spaces = None,
        timeout: float = TIMEOUT_SECONDS,
    ) -> StepType:
        """Takes the actions in one request, then observes and scores once.

        If that fails, the episode ends, and `info` has "error_type" and "error_details".
        """
        seen, scored = renamed(observation_spaces, reward_spaces, observations, rewards)
        session, view = self._live_session(), self.observation
        indices: list[Any] = list(map(_index, actions))
        default = self.reward_space_spec
        specs = _chosen(seen, self.observation_space_spec, view.spaces)
        spaces: list[Reward] = _chosen(scored, default, self.reward.spaces)
        needs = [[view.spaces[name] for name in space.observation_spaces] for space in spaces]
        logged = default.name if default is not None and indices else None
        info: dict[str, Any]
        try:
            raw, no_effect = self._run(tuple(indices), sum(needs, specs), timeout, logged)
        except (ServiceError, TimeoutError) as failure:
            self.actions += indices
            self._in_episode = False
            values = [spec.default_value for spec in specs]
            gains = [float(space.reward_on_error(self.episode_reward)) for space in spaces]
            info = {"error_type": type(failure).__name__, "error_details": str(failure)}
        else:
            self.actions += indices
            values = _translated(raw, specs)
            gains = [
                float(space.update(indices, _translated(raw, need), view))
                for space, need in zip(spaces, needs, strict=True)
            ]
            if scored is None and gains:
                self.episode_reward += gains[0]
            info = {"action_had_no_effect": no_effect, "new_action_space": False}
        if logged:
            with session.row as row:
                row.reward = gains[0] if scored is None else math.nan
        return _shaped(values, seen), _shaped(gains, scored), not self._in_episode, info

    def fork(self) -> Self:
        """An exact copy. Outside an episode, this one is first reset and its actions replayed."""
        if not self._in_episode:
            actions = self.actions if self._benchmark is self._next_benchmark else []
            self.reset()
            _, _, done, info = self.multistep(actions)
            if done:
                raise ServiceError(f"cannot replay the actions to fork: {info['error_details']}")
        return self._copy(self._live_session().fork())

    def _copy(self, session: Session | None) -> Self:
        """Without a session, the copy has the settings but is in no episode."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _session=session, _in_episode=session is not None)
        twin.action_spaces = [copy.copy(self.action_spaces[0])]
        twin.action_spaces[0]._np_random = None  # its samples are its own
        if self._action_space is self.action_spaces[0]:
            twin._action_space = twin.action_spaces[0]
        twin._files = []
        twin.actions = self.actions.copy()
        twin.datasets = copy.copy(self.datasets)
        twin.spec = copy.copy(self.spec)
        twin._make_views(self.observation.spaces.values(), self.reward.spaces.values(), self)
        if self.observation_space_spec is not None:
            twin.observation_space_spec = twin.observation.spaces[self.observation_space_spec.id]
        if self.reward_space_spec is not None:
            twin.reward_space_spec = twin.reward.spaces[self.reward_space_spec.name]
        return twin

    def close(self) -> None:
        """Ends the episode, once its steps are in the fleet's log. reset() starts another."""
        self._in_episode = False
        while self._files:
            Path(self._files.pop()).unlink(missing_ok=True)
        session, self._session = self._session, None
        if session is not None:
            session.flush()

    def __copy__(self) -> Self:
        raise TypeError("an environment has no shallow copy; use fork() or copy.deepcopy()")
