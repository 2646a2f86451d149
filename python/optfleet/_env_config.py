"""What environments with equal options share: spaces, programs, observations and masks.

An EnvConfig checks the options once. It holds nothing of any one episode, so forks and the members
of a batch share it.
"""

import json
from collections import OrderedDict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from optfleet import _checks, _core, _log_values, actions, rewards, settings, spaces
from optfleet._runtime_rewards import RuntimeRewards
from optfleet.errors import UsageError
from optfleet.program import Program, as_program
from optfleet.sampling import Pool

if TYPE_CHECKING:
    from optfleet._episode import Episode
    from optfleet.fleet import Fleet

_MOST_PROBED_STATES = 16384


class EnvConfig:
    def __init__(self, fleet: "Fleet", env_id: str, given: settings.Options) -> None:
        self.options = options = settings.complete(env_id, given)
        options["actions"] = self._actions = actions.resolve(options["actions"])
        _checks.one_of("on_failure", options["on_failure"], "terminate", "continue")
        _checks.one_of("action_mask", options["action_mask"], None, "tried", "effective")
        if options["benchmark"] is not None and options["benchmarks"] is not None:
            raise UsageError("give benchmark or benchmarks, not both")
        self.fleet = fleet
        self.env_id = env_id.removeprefix("optfleet/")
        self.program_cache = fleet._program_cache
        self.connection = self.program_cache.core
        self.pool = None if options["benchmarks"] is None else Pool(options["benchmarks"])
        benchmark = options["benchmark"]
        self.program = as_program(settings.DEFAULT_BENCHMARK if benchmark is None else benchmark)
        self.own_reward = rewards.name_of(options["reward_function"])
        self.mask = options["action_mask"]
        self.histogram = options["action_histogram"]
        self.observation_space, self._plain = spaces.describe(options["observation_space"])
        self.template = (
            self._make_template()
        )  # never reset: each environment starts as a fork of it
        self.runtime = RuntimeRewards(options)
        self.runtime.start = self.runtime.configure(self.template, self.runtime.start)
        _log_values.attach(self.template, _log_values.TAG, options["tags"] or {})
        self.action_names = tuple(self.template.action_names())
        self.form = self._plain
        if self.histogram:
            self._add_histogram()
        self._effective: OrderedDict[str, NDArray[np.bool_]] = OrderedDict()

    def _make_template(self) -> _core.Env:
        options = self.options
        return _core.Env(
            self.connection,
            observation=options["observation_space"],
            reward=options["reward_space"],
            actions=self._actions,
            terminal_action=options["terminal_action"],
            max_episode_steps=_checks.whole_or_zero(
                "max_episode_steps", options["max_episode_steps"]
            ),
            failure_reward=options["failure_reward"],
            continue_on_failure=options["on_failure"] == "continue",
            step_timeout_ms=_checks.milliseconds("step_timeout", options["step_timeout"]),
            memory_mb=_checks.whole_or_zero("memory_mb", options["memory_mb"]),
            description=json.dumps(
                {
                    "env_id": self.env_id,
                    "action_histogram": bool(self.histogram),
                    "action_mask": self.mask,
                }
            ),
        )

    def _add_histogram(self) -> None:
        name, space = self.options["observation_space"], self.observation_space
        if name is None:
            self.observation_space = spaces.counts(len(self.action_names))
        elif isinstance(space, gymnasium.spaces.Box) and len(space.shape) == 1:
            bins = spaces.counts(len(self.action_names))
            low, high = np.append(space.low, bins.low), np.append(space.high, bins.high)
            dtype: Any = space.dtype
            low, high = low.astype(dtype), high.astype(dtype)
            self.observation_space = gymnasium.spaces.Box(low, high, dtype=dtype)
        else:
            raise UsageError(f"action_histogram extends a vector observation, which {name} is not")
        self.form = spaces.Form(spaces.counts)

    def prepare(self, program: Program) -> None:
        needs = self.options["observation_space"], self.options["reward_space"]
        self.program_cache.prepare(program, self.template, needs)

    def observation(self, value: Any, episode: "Episode") -> Any:
        """An environment's observation, from the binding's value."""
        if not self.histogram:
            return self._plain.one(value)
        return self._with_histogram(self._plain.one(value)[np.newaxis], [episode])[0]

    def observations(self, values: Any, episodes: Sequence["Episode"]) -> Any:
        """The same for a batch."""
        if not self.histogram:
            return self._plain.many(values)
        return self._with_histogram(self._plain.many(values), episodes)

    def _with_histogram(self, rows: Any, episodes: Sequence["Episode"]) -> Any:
        bins = self._count(episodes, only_idle=False)
        if self.options["observation_space"] is None:
            return bins
        return np.concatenate((rows, bins), axis=1, dtype=rows.dtype, casting="unsafe")

    def _count(self, episodes: Sequence["Episode"], only_idle: bool) -> NDArray[np.int64]:
        cores = [episode.core for episode in episodes]
        return _core.count_actions(cores, len(self.action_names), only_idle)

    def masks(self, episodes: Sequence["Episode"]) -> NDArray[np.bool_]:
        """A row for each episode: which actions are worth taking. Never all false."""
        masks: NDArray[np.bool_]
        if self.mask == "effective":
            masks = self._probe([episode.core for episode in episodes])
        elif self.mask == "tried":
            masks = self._count(episodes, only_idle=True) == 0
        else:
            masks = np.ones((len(episodes), len(self.action_names)), np.bool_)
        if self.options["terminal_action"]:
            masks[:, -1] = True
        masks[~masks.any(axis=1)] = True
        if self.mask == "effective":  # the only kind that the log's rows do not imply
            for episode, row in zip(episodes, np.packbits(masks, axis=1), strict=True):
                episode.core.attach(
                    _log_values.LAST_STEP, _log_values.NEXT_MASK, row.tobytes().hex()
                )
                episode.core.attach(_log_values.NEXT_STEP, _log_values.MASK, row.tobytes().hex())
        return masks

    def _probe(self, cores: list[_core.Env]) -> NDArray[np.bool_]:
        """Tries every action, unlogged, in each state that has not been probed lately."""
        width = len(self.action_names)
        rows = {core.state_id: self._effective.get(core.state_id) for core in cores}
        new = {core.state_id: core for core in cores if rows[core.state_id] is None}
        probes = [core.fork() for core in new.values() for _ in range(width)]
        for number, probe in enumerate(probes):
            probe.send((number % width,), (), False, False)
        if probes:
            changed = ~_core.receive_all(probes)[4].reshape(len(new), width)
            for state_id, row in zip(new, changed, strict=True):
                rows[state_id] = self._effective[state_id] = row.copy()
        while len(self._effective) > _MOST_PROBED_STATES:
            self._effective.popitem(last=False)
        return np.array([rows[core.state_id] for core in cores], np.bool_)
