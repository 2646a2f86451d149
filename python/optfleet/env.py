"""A single environment: Gymnasium's API on one Episode.

A call sends one request and waits for it. A step that fails is a result; a call that raises has
changed nothing.
"""

import copy
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from optfleet import _checks, _core, _episode, _log_values, _reward_function, runtime, settings
from optfleet._env_config import EnvConfig
from optfleet._observations import Observations
from optfleet._runtime_rewards import RunState, measure
from optfleet.actions import Action, as_sequence
from optfleet.errors import UsageError
from optfleet.program import Program
from optfleet.sampling import Draw

if TYPE_CHECKING:
    from optfleet.fleet import Fleet

Step = tuple[Any, float, bool, bool, dict[str, Any]]


class Env(gymnasium.Env[Any, Any]):
    """A Gymnasium environment whose state is a program, and whose actions are LLVM passes.

    `make()` and `Fleet.make()` make one. Give each thread its own. It pickles as its fleet's
    endpoint and a checkpoint.

    Example:
        ```python
        env = optfleet.make("llvm-autophase-ic-v0", benchmark="builtin-v0/sort")
        observation, info = env.reset()
        observation, reward, terminated, truncated, info = env.step("-sroa")
        ```
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(self, fleet: "Fleet", env_id: str, options: settings.Options) -> None:
        config = EnvConfig(fleet, env_id, options)
        self._adopt(config, _episode.Episode(config))

    @classmethod
    def _view_of(cls, config: EnvConfig, episode: _episode.Episode) -> "Env":
        """A view of an episode that a batch owns."""
        view = object.__new__(cls)
        view._adopt(config, episode)
        return view

    def _adopt(self, config: EnvConfig, episode: _episode.Episode) -> None:
        self._config, self._episode = config, episode
        self.observation_space = config.observation_space
        self.action_space = gymnasium.spaces.Discrete(len(config.action_names))
        self.render_mode = config.options["render_mode"]
        self.spec = gymnasium.envs.registration.EnvSpec(
            f"optfleet/{config.env_id}",
            entry_point="optfleet:make",
            kwargs={"env_id": config.env_id, "fleet": config.fleet, **config.options},
            nondeterministic=bool(config.runtime.schedule),
        )

    @property
    def fleet(self) -> "Fleet":
        """The fleet that runs the steps."""
        return self._config.fleet

    @property
    def benchmark(self) -> Program:
        """The program of this episode."""
        return self._episode.program

    @property
    def state_id(self) -> str:
        """The present state's id, as 40 hex digits, or "" before the first reset."""
        return self._episode.core.state_id

    @property
    def actions(self) -> list[int | str]:
        """This episode's actions that passed: indices, or text for those outside the space."""
        return self._episode.actions

    @property
    def action_names(self) -> tuple[str, ...]:
        """The flag or pipeline of each action, by index."""
        return self._config.action_names

    @property
    def observation(self) -> Observations:
        """The present state in any space, computed on demand: `env.observation["Ir"]`."""
        return Observations(self._episode.core)

    @property
    def skipped(self) -> Counter[str]:
        """How often each sampled program was skipped because it could not be loaded."""
        return Counter(self._config.pool.skipped if self._config.pool else ())

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Starts an episode.

        Args:
            seed: Fixes the order in which `benchmarks` are sampled from now on.
            options: `{"benchmark": program}` names the episode's program.

        Returns:
            The observation, and an info like that of `step()`.

        Raises:
            ProgramError: The program does not compile or load.
            NotFoundError: There is no such program, or no compiler for it.
        """
        benchmark = _checks.reset_options(options, "benchmark").get("benchmark")
        episode = self._episode
        draw = episode.draw if seed is None else Draw.first(seed)
        result = episode.run_reset(draw, benchmark)
        super().reset(seed=None if seed is None else int(seed))
        observation, _, _, _, info = self._report(result, reset=True)
        return observation, info

    def step(self, action: Action) -> Step:
        """Runs one action.

        A pass that crashes or exceeds a limit raises nothing: the state stays, and
        `info["outcome"]` is not "PASS".

        Args:
            action: An index, a flag such as "-gvn", or a pipeline such as "function(sroa,gvn)".

        Returns:
            `(observation, reward, terminated, truncated, info)`. The info has "benchmark",
            "outcome", "message", "state_id" and "action_had_no_effect".

        Raises:
            ActionError: The action is unknown or malformed.
            FleetError: The broker or its workers are gone.
        """
        if self._config.own_reward:
            return self._report(_reward_function.run(self._episode, (action,)))
        return self._report(self._episode.core.run((action,)))

    def multistep(self, actions: str | Iterable[Action]) -> Step:
        """Runs actions in one request, up to the first that fails.

        Args:
            actions: A list of what `step()` takes, or a string with blanks between the actions.

        Returns:
            What `step()` does, with the reward of all actions together. `info["failed_at"]` is the
            position of the one that failed, or None.
        """
        sequence = as_sequence(actions)
        episode = self._episode
        if self._config.own_reward and sequence:
            result = _reward_function.run(episode, sequence)
        else:  # only the mask of tried actions needs the states on the way
            result = episode.core.run(sequence, (), True, True, None, self._config.mask != "tried")
        step = self._report(result)
        step[4]["failed_at"] = None if result.outcome == "PASS" else result.passed
        return step

    def _report(self, result: _core.Result, reset: bool = False) -> Step:
        value, reward, terminated, truncated, outcome, message, _, no_effect, state_id, _ = result
        config, episode = self._config, self._episode
        info = {
            "benchmark": episode.program.name,
            "outcome": outcome,
            "message": message,
            "state_id": state_id,
            "action_had_no_effect": no_effect,
        }
        if config.runtime.schedule and reset:
            info |= config.runtime.after_reset(episode)
        elif config.runtime.schedule and episode.core.last_run():
            reward, timings = config.runtime.after_step(episode, reward, no_effect)
            info |= timings
        if config.mask:
            info["action_mask"] = self.action_masks().view(np.int8)
        return config.observation(value, episode), reward, terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """The actions worth taking, by the `action_mask` option. Without it, all."""
        mask: NDArray[np.bool_] = self._config.masks([self._episode])[0]
        return mask

    def tag(self, **tags: Any) -> None:
        """Labels, in the log, each episode whose first step is yet to come. None removes a tag."""
        _log_values.attach(self._episode.core, _log_values.TAG, tags)

    def attach(self, **values: Any) -> None:
        """Logs values, such as a log-probability, with the next step."""
        _log_values.attach(self._episode.core, _log_values.NEXT_STEP, values)

    @property
    def runtime_observation_count(self) -> int:
        """Timed runs in each observation of run time. Resets and forks keep it."""
        return self._episode.run_state.runs

    @runtime_observation_count.setter
    def runtime_observation_count(self, count: int) -> None:
        self._set_counts(self._episode.run_state._replace(runs=count))

    @property
    def runtime_warmup_runs_count(self) -> int:
        """Untimed runs before the timed ones. Resets and forks keep it."""
        return self._episode.run_state.warmups

    @runtime_warmup_runs_count.setter
    def runtime_warmup_runs_count(self, count: int) -> None:
        self._set_counts(self._episode.run_state._replace(warmups=count))

    def _set_counts(self, run_state: RunState) -> None:
        self._episode.run_state = self._config.runtime.configure(self._episode.core, run_state)

    def measure(
        self,
        rival: "Env | None" = None,
        *,
        runs: int | None = None,
        timed: bool = True,
        sanitizer: str | None = None,
    ) -> runtime.Run:
        """Builds, runs and checks the present state. It changes nothing in the episode.

        Args:
            rival: An environment on the same program, such as a fork, to time in turn with this
                one.
            runs: How many timed runs. Default: `runtime_observation_count`.
            timed: If false, only check the output, in one run.
            sanitizer: "address", "memory" or "thread".

        Returns:
            The times, or the failure.
        """
        if not isinstance(rival, Env | None):
            raise UsageError(
                f"rival is an unwrapped environment, such as a fork, not {rival!r:.100}"
            )
        other = None if rival is None else rival._episode.core
        return measure(self._episode.core, other, runs, timed, sanitizer)

    def render(self) -> Any:
        """Returns the IR if `render_mode` is "ansi", or with `run` a summary of the last step."""
        if self._config.runtime.schedule:
            return self._episode.run_state.summary
        return self.observation["Ir"] if self.render_mode == "ansi" else None

    def fork(self) -> "Env":
        """An exact copy that goes on by itself. It takes no message."""
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        twin._episode = self._episode.fork()
        twin._np_random = copy.deepcopy(self._np_random)
        twin.action_space = copy.copy(self.action_space)
        twin.action_space._np_random = copy.deepcopy(self.action_space._np_random)
        return twin

    def state_dict(self) -> dict[str, Any]:
        """A checkpoint, of built-in types only."""
        return _episode.save(self._config, [self._episode])

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Goes on from the checkpoint of an environment with the same options, on any fleet.

        Raises:
            UsageError: The checkpoint is of another kind of environment.
            ObservationError: Its actions lead to another state, as with another LLVM or program.
        """
        self._episode.check_idle()
        (self._episode,) = _episode.load(self._config, state, 1)

    def close(self) -> None:
        """Returns once the steps so far are in the log. The fleet stays open."""
        if self._config.connection.is_open:
            self._config.connection.flush()

    def __copy__(self) -> "Env":
        return self.fork()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Env":
        return self.fork()

    def __reduce__(self) -> tuple[Any, ...]:
        config = self._config
        return type(self), (config.fleet, config.env_id, config.options), self.state_dict()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.load_state_dict(state)
