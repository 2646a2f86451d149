"""A TorchRL replay buffer over a log."""

import json
import math
import os
import pathlib
import tempfile
import warnings
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tensordict import TensorDict
from torchrl.data import ImmutableDatasetWriter, TensorDictReplayBuffer, TensorStorage

from optfleet import _checks, _files
from optfleet.errors import HostError, UsageError
from optfleet.log._log import Log, Names
from optfleet.log._rows import Rows
from optfleet.program import Path

__all__ = ["LogReplayBuffer", "LogStorage"]

Key = tuple[str, ...]
Columns = dict[Key, NDArray[Any]]

_DTYPES = {torch.float32: np.float32, torch.float64: np.float64, torch.int64: np.int64}
_FILL_ROWS = 8192
_CHECKPOINT = "log.json"


def _numeric(name: str, column: NDArray[Any], dtype: Any) -> NDArray[Any]:
    if column.dtype == object:
        raise UsageError(f"{name} is not numbers of one shape; read it with Log.batches()")
    return column.astype(dtype)


def _columns(rows: Rows, dtype: Any) -> Columns:
    """As FleetEnv's rollouts have them."""
    flat = rows.observations.ndim == 1  # no observation space
    columns: Columns = {
        ("observation",): _numeric(
            "the observation", rows.observations, np.int64 if flat else dtype
        ),
        ("action",): rows.actions,
        ("cursor",): rows.cursors,
        ("step_count",): rows.steps[:, None],
        ("next", "observation"): rows.next_observations.astype(np.int64 if flat else dtype),
        ("next", "reward"): rows.rewards[:, None].astype(np.float32),
        ("next", "done"): (rows.terminated | rows.truncated)[:, None],
        ("next", "terminated"): rows.terminated[:, None],
        ("next", "truncated"): rows.truncated[:, None],
    }
    if rows.action_masks is not None and rows.next_action_masks is not None:
        columns["action_mask",] = rows.action_masks
        columns["next", "action_mask"] = rows.next_action_masks
    for name, column in rows.observed.items():
        columns[name,] = _numeric(name, column, dtype)
        columns["next", name] = rows.next_observed[name].astype(dtype)
    for name, column in rows.values.items():
        columns["values", name] = _numeric(name, column, np.float32)
    return columns


def _nest(columns: Columns, length: int) -> TensorDict:
    size = torch.Size([length])
    groups: dict[Key, dict[str, Any]] = {(): {}}
    for key, column in columns.items():
        groups.setdefault(key[:-1], {})[key[-1]] = torch.from_numpy(column)
    top = groups.pop(())
    for (name,), entries in groups.items():
        top[name] = TensorDict(entries, size)
    return TensorDict(top, size)


class LogStorage(TensorStorage):  # type: ignore[misc]  # TorchRL declares no types
    """A log's rows as a read-only TorchRL storage, with the keys of `FleetEnv`'s rollouts.

    `observe`, `values` and `inherited` are as for `Log.arrays()`. It pickles as its arguments.

    Args:
        log: A `Log`, or the path of one.
        observation_dtype: float32, float64 or int64.
        scratch_dir: Where the decoded rows are kept, in nameless files. Default: the temporary
            folder.
    """

    def __init__(
        self,
        log: Log | Path,
        *,
        observe: Names = (),
        values: Names = (),
        inherited: bool = False,
        observation_dtype: torch.dtype = torch.float32,
        scratch_dir: Path | None = None,
    ) -> None:
        _checks.one_of("observation_dtype", observation_dtype, *_DTYPES)
        self.log = log if isinstance(log, Log) else Log(log)
        self._reading: dict[str, Any] = {
            "observe": observe if isinstance(observe, str) else tuple(observe),
            "values": values if isinstance(values, str) else tuple(values),
            "inherited": inherited,
        }
        self._dtype = observation_dtype
        self._scratch_dir = scratch_dir
        self._columns = self._decode()
        super().__init__(_nest(self._columns, len(self._columns["action",])))

    def _decode(self) -> Columns:
        room = len(self.log)
        if self._reading["inherited"]:
            room += sum(info.first_step for info in self.log.infos)
        columns: Columns = {}
        filled, left_out, episode = 0, 0, -1
        previous: tuple[Any, Any] = "", False  # the last row's episode, and whether it was kept
        for rows in self.log.batches(_FILL_ROWS, **self._reading):
            kept = rows.actions >= 0
            # A slice must not span a row that is left out.
            goes_on = rows.episode_ids == np.append(previous[0], rows.episode_ids[:-1])
            goes_on &= np.append(previous[1], kept[:-1])
            numbers = episode + np.cumsum(kept & ~goes_on)
            episode, previous = numbers[-1], (rows.episode_ids[-1], kept[-1])
            part = {**_columns(rows, _DTYPES[self._dtype]), ("episode",): numbers}
            for key, column in part.items():
                self._write(columns, key, column[kept], filled, room)
            filled += int(kept.sum())
            left_out += int((~kept).sum())
        if not filled:
            raise UsageError(f"no action in {self.log.path} is in its action space")
        if left_out:
            message = f"left out {left_out} steps whose actions are outside the action space"
            warnings.warn(message, stacklevel=3)
        return {key: column[:filled] for key, column in columns.items()}

    def _write(self, columns: Columns, key: Key, part: NDArray[Any], at: int, room: int) -> None:
        known = columns.get(key)
        if known is not None and known.shape[1:] != part.shape[1:]:
            # An array value reads as one NaN a row in a batch where no step has it.
            if part.ndim == 1 and np.isnan(part).all():
                part = part[:, None]
            elif known.ndim == 1 and np.isnan(known[:at]).all():
                columns[key] = self._allocate(part, room)
                columns[key][:at] = np.nan
            else:
                raise UsageError(
                    f"{key[-1]} is not numbers of one shape; read it with Log.batches()"
                )
        if known is None:
            columns[key] = self._allocate(part, room)
        columns[key][at : at + len(part)] = part

    def _allocate(self, like: NDArray[Any], room: int) -> NDArray[Any]:
        shape = (room, *like.shape[1:])
        try:
            with tempfile.TemporaryFile(dir=self._scratch_dir) as file:
                size = max(1, math.prod(shape) * like.itemsize)
                os.posix_fallocate(file.fileno(), 0, size)  # or a full disk would be a SIGBUS
                return np.asarray(np.memmap(file, like.dtype, "r+", shape=shape))
        except OSError as failure:
            raise HostError(
                f"cannot store the log's rows: {failure.strerror}; name another scratch_dir"
            ) from None

    def get(self, index: Any) -> Any:
        """NumPy gathers a few hundred rows several times as fast as indexing a TensorDict."""
        if isinstance(index, tuple) and len(index) == 1:
            (index,) = index
        if not isinstance(index, torch.Tensor) or index.ndim != 1 or index.dtype != torch.int64:
            return super().get(index)
        rows = index.numpy(force=True)
        return _nest(
            {key: column.take(rows, 0) for key, column in self._columns.items()}, len(rows)
        )

    def set(self, *arguments: Any, **keywords: Any) -> None:
        """Raises `UsageError`, since the storage is read-only."""
        raise UsageError("a log's storage is read-only; open the log again to get its new rows")

    def _empty(self) -> None:
        self.set()

    def state_dict(self) -> dict[str, Any]:
        """Returns the cursor and the length. The rows stay in the log."""
        return {"cursor": self.log.cursor, "length": len(self)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Raises `UsageError` unless the checkpoint is of the same rows."""
        if dict(state_dict) != self.state_dict():
            raise UsageError(
                f"the checkpoint is of other rows, {dict(state_dict)}; use its cursor and filters"
            )

    def dumps(self, path: Path) -> None:
        """Writes `state_dict()` into the folder `path`."""
        os.makedirs(path, exist_ok=True)
        _files.write(pathlib.Path(path, _CHECKPOINT), json.dumps(self.state_dict()))

    def loads(self, path: Path) -> None:
        """Checks what `dumps()` wrote, as `load_state_dict()` does."""
        self.load_state_dict(json.loads(pathlib.Path(path, _CHECKPOINT).read_text()))

    def __getstate__(self) -> dict[str, Any]:
        return {
            "log": self.log,
            "observation_dtype": self._dtype,
            "scratch_dir": self._scratch_dir,
            **self._reading,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        LogStorage.__init__(self, **state)


class LogReplayBuffer(TensorDictReplayBuffer):  # type: ignore[misc]
    """A read-only buffer over a LogStorage. Other keywords are TensorDictReplayBuffer's."""

    def __init__(
        self,
        log: Log | Path,
        *,
        observe: Names = (),
        values: Names = (),
        inherited: bool = False,
        observation_dtype: torch.dtype = torch.float32,
        scratch_dir: Path | None = None,
        **keywords: Any,
    ) -> None:
        storage = LogStorage(
            log,
            observe=observe,
            values=values,
            inherited=inherited,
            observation_dtype=observation_dtype,
            scratch_dir=scratch_dir,
        )
        super().__init__(storage=storage, writer=ImmutableDatasetWriter(), **keywords)
        capacity = getattr(self.sampler, "_max_capacity", len(storage))
        if capacity < len(storage):
            raise UsageError(f"the sampler holds {capacity} rows; give it {len(storage)} or more")
        self.mark_update(torch.arange(len(storage)))  # a prioritised sampler starts with no rows
