"""TorchRL's EnvBase on a fleet."""

from collections.abc import Mapping
from typing import Any, Unpack

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray
from tensordict import NonTensorData, NonTensorStack, TensorDict, TensorDictBase
from torchrl.data import Binary, Categorical, Composite, NonTensor, TensorSpec, Unbounded
from torchrl.envs import EnvBase

from optfleet import _adapter, _checks
from optfleet._arrays import objects
from optfleet.batch import Batch, Choice, Transitions
from optfleet.errors import ActionError, UsageError
from optfleet.fleet import Fleet
from optfleet.sampling import Draw
from optfleet.settings import Options

__all__ = ["FleetEnv"]

_ENDS = ("done", "terminated", "truncated")
_NOTES = ("action_had_no_effect", "action_failed")


class FleetEnv(EnvBase):  # type: ignore[misc]  # TorchRL declares no types
    """Environments for TorchRL, with one message a step. They never reset by themselves.

    Args:
        *arguments: `[fleet,] env_id, num_envs`, or a result of `make_vec()`.
        env_id: Default: "llvm-autophase-ic-v0".
        num_envs: Makes the batch size `[num_envs]`. Without it, that is `[]`.
        fleet: Default: the process's fleet.
        device: Of the tensors.
        observation_dtype: float32, float64 or int64.
        with_info: Add "action_had_no_effect" and "action_failed" to the observations. TorchRL hands
            a plain module every observation as an argument, so this is off by default.
        **options: See `optfleet.Options`.
    """

    def __init__(
        self,
        *arguments: _adapter.Argument,
        env_id: str | None = None,
        num_envs: int | None = None,
        fleet: Fleet | None = None,
        device: torch.device | str | int | None = None,
        observation_dtype: torch.dtype = torch.float32,
        with_info: bool = False,
        **options: Unpack[Options],
    ) -> None:
        _checks.one_of(
            "observation_dtype", observation_dtype, torch.float32, torch.float64, torch.int64
        )
        source = _adapter.read_arguments(arguments, fleet, env_id, num_envs, options)
        batch = source if isinstance(source, Batch) else source.make()
        super().__init__(device=device, batch_size=[batch.num_envs] if source.num_envs else [])
        self.batch = batch
        self.is_closed = False
        self._seeds: list[int | None] = [None] * batch.num_envs  # each for its next reset
        self._notes = _NOTES if with_info else ()
        self._make_specs(observation_dtype)
        self._latest = self._blank_rows(observation_dtype)

    def _make_specs(self, dtype: torch.dtype) -> None:
        size, actions = self.batch_size, len(self.batch.action_names)
        observed = {name: self._flag_spec() for name in self._notes}
        observed["observation"] = self._observation_spec(dtype)
        if self.batch.options["action_mask"]:
            observed["action_mask"] = Binary(actions, (*size, actions), self.device, torch.bool)
        self.observation_spec = Composite(observed, shape=size, device=self.device)
        self.action_spec = Categorical(actions, size, self.device)
        self.reward_spec = Unbounded((*size, 1), self.device, torch.float32)
        ends = {name: self._flag_spec() for name in _ENDS}
        self.full_done_spec = Composite(ends, shape=size, device=self.device)

    def _flag_spec(self) -> TensorSpec:
        return Categorical(2, (*self.batch_size, 1), self.device, torch.bool)

    def _observation_spec(self, dtype: torch.dtype) -> TensorSpec:
        space = self.batch.single_observation_space
        if isinstance(space, gymnasium.spaces.Discrete):
            return Categorical(int(space.n), self.batch_size, self.device)
        if isinstance(space, gymnasium.spaces.Box):
            # Not Bounded: transforms that rescale would carry a bound of 2**31 along.
            return Unbounded((*self.batch_size, *space.shape), self.device, dtype)
        return NonTensor(self.batch_size, self.device, example_data=space.sample())

    def _blank_rows(self, dtype: torch.dtype) -> dict[str, NDArray[Any]]:
        """What each environment last gave, for the rows that a partial step or reset leaves out."""
        count, space = self.batch.num_envs, self.batch.single_observation_space
        rows: dict[str, NDArray[Any]] = {
            name: np.zeros((count, 1), np.bool_) for name in (*_ENDS, *self._notes)
        }
        if isinstance(space, gymnasium.spaces.Box):
            rows["observation"] = torch.zeros((count, *space.shape), dtype=dtype).numpy()
        else:
            discrete = isinstance(space, gymnasium.spaces.Discrete)
            rows["observation"] = np.zeros(count, np.int64) if discrete else np.full(count, None)
        if self.batch.options["action_mask"]:
            rows["action_mask"] = np.ones((count, len(self.batch.action_names)), np.bool_)
        return rows

    def step(self, tensordict: TensorDictBase) -> Any:
        """As EnvBase's, which writes into its argument; but a locked one is copied first."""
        return super().step(_writable(tensordict))

    def reset(self, tensordict: TensorDictBase | None = None, **kwargs: Any) -> Any:
        """Also takes `seed=`, and `benchmark=`: one program, or one for each that is reset."""
        return super().reset(None if tensordict is None else _writable(tensordict), **kwargs)

    def _set_seed(self, seed: int | None) -> None:
        first = None if seed is None else Draw.first(seed).seed
        self._seeds = [None if first is None else first + row for row in range(len(self._seeds))]

    def _reset(
        self,
        tensordict: TensorDictBase | None = None,
        *,
        seed: int | None = None,
        benchmark: Choice = None,
        **_: Any,
    ) -> TensorDictBase:
        rows = self._chosen(tensordict, "_reset")
        if len(rows):
            seeds = [self._seeds[row] for row in rows] if seed is None else seed
            self._keep(self.batch.reset(rows, seed=seeds, benchmark=benchmark))
            for row in rows:
                self._seeds[row] = None
        return self._report(self._latest)

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        rows, count = self._chosen(tensordict, "_step"), self.batch.num_envs
        action = tensordict.get("action", None)
        if action is None or action.numel() != count:
            found = "none" if action is None else f"the shape {list(action.shape)}"
            raise ActionError(
                f'"action" holds an index for each environment, shape {list(self.batch_size)}, but '
                f'has {found}; set action_space="categorical" in modules that default to one-hot'
            )
        rewards = np.zeros((count, 1), np.float32)
        if len(rows):
            actions = action.numpy(force=True).reshape(count)[rows]
            step = self.batch.step(None if len(rows) == count else rows, actions)
            rewards[rows, 0] = step.rewards
            self._keep(step)
        return self._report({**self._latest, "reward": rewards})

    def _chosen(self, tensordict: TensorDictBase | None, key: str) -> NDArray[np.int64]:
        count = self.batch.num_envs
        mask = None if tensordict is None else tensordict.get(key, None)
        if mask is None:
            return np.arange(count)
        if mask.dtype != torch.bool or mask.numel() != count:
            raise UsageError(f"{key!r} is {count} bools, not {mask.dtype} {list(mask.shape)}")
        return np.flatnonzero(mask.numpy(force=True))

    def _keep(self, transitions: Transitions) -> None:
        rows, observations, _, terminated, truncated, info = transitions
        latest = self._latest
        latest["observation"][rows] = (
            observations if isinstance(observations, np.ndarray) else objects(observations)
        )
        latest["done"][rows, 0] = terminated | truncated
        latest["terminated"][rows, 0] = terminated
        latest["truncated"][rows, 0] = truncated
        if self._notes:
            latest["action_had_no_effect"][rows, 0] = info["action_had_no_effect"]
            latest["action_failed"][rows, 0] = info["outcome"] != "PASS"
        if "action_mask" in latest:
            latest["action_mask"][rows] = info["action_mask"]

    def _report(self, columns: dict[str, NDArray[Any]]) -> TensorDictBase:
        """A new TensorDict that shares no storage."""
        size = self.batch_size
        entries: dict[Any, Any] = {}
        for name, column in columns.items():
            if column.dtype != object:
                entries[name] = torch.from_numpy(column.reshape((*size, *column.shape[1:])).copy())
            elif size:
                entries[name] = NonTensorStack(*map(NonTensorData, column))
            else:
                entries[name] = NonTensorData(column[0])
        return TensorDict(entries, batch_size=size, device=self.device)

    def get_extra_state(self) -> dict[str, Any]:
        """The part of state_dict() that lets episodes go on, on any fleet."""
        latest = {name: column.tolist() for name, column in self._latest.items()}
        return {"batch": self.batch.state_dict(), "seeds": list(self._seeds), "latest": latest}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        """Goes on from what `get_extra_state()` gave."""
        self.batch.load_state_dict(state["batch"])
        self._seeds = list(state["seeds"])
        for name, column in self._latest.items():
            saved = state["latest"][name]
            column[:] = objects(saved) if column.dtype == object else saved

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        """An empty one changes nothing: a collector saves that for any plain environment."""
        return super().load_state_dict(state_dict, *args, **kwargs) if state_dict else None

    def close(self, *, raise_if_closed: bool = True) -> None:
        """Returns once the steps so far are in the log. The fleet stays open."""
        self.batch.close()
        super().close(raise_if_closed=raise_if_closed)

    def __del__(self) -> None:
        """EnvBase's would close(), and so wait for the log inside the garbage collector."""


def _writable(tensordict: TensorDictBase) -> TensorDictBase:
    return tensordict.clone() if tensordict.is_locked else tensordict
