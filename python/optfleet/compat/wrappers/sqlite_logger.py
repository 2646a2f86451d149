"""CompilerGym's logging wrapper. A fleet's logger writes the file, off the step's path."""

import contextlib
import functools
import os
import sqlite3
import threading
import weakref
from pathlib import Path
from typing import Any, Self

import optfleet
from optfleet import _checks
from optfleet.compat.envs.llvm.llvm_env import LlvmEnv
from optfleet.compat.wrappers.core import CompilerEnvWrapper


class _Writer:
    """A file has one logger, so a process's wrappers of that file share a private fleet."""

    def __init__(self, path: Path, batch_rows: int) -> None:
        self.fleet = optfleet.Fleet(log=path, record="compilergym", batch_rows=batch_rows)
        self.users: weakref.WeakSet[Any] = weakref.WeakSet()


_lock = threading.RLock()
_writers: weakref.WeakValueDictionary[tuple[int, Path], _Writer] = weakref.WeakValueDictionary()


class SynchronousSqliteLogger(CompilerEnvWrapper):
    """Logs every reset and step to the tables States and Observations of `db_path`.

    Until close(), the environment runs on a private fleet that has this log. The two limits are
    upper bounds: that fleet's logger commits whenever it has caught up.
    """

    def __init__(
        self,
        env: Any,
        db_path: str | os.PathLike[str],
        commit_frequency_in_seconds: float = 300,
        max_step_buffer_length: int = 5000,
    ) -> None:
        super().__init__(env)
        if not isinstance(getattr(env, "unwrapped", None), LlvmEnv):
            raise TypeError("Requires LlvmEnv base environment")
        self.db_path = Path(db_path).resolve()
        self.commit_frequency = commit_frequency_in_seconds
        self.max_step_buffer_length = _checks.whole(
            "max_step_buffer_length", max_step_buffer_length, least=0
        )
        self._home: optfleet.Fleet = env.unwrapped.fleet
        self._writer: _Writer | None = None
        self._join()

    def _join(self) -> None:
        with _lock:
            key = os.getpid(), self.db_path
            writer = _writers.get(key)
            if writer is None or writer.fleet.closed:
                writer = _writers[key] = _Writer(self.db_path, max(1, self.max_step_buffer_length))
            writer.users.add(self)
            self._writer = writer
        self.unwrapped._move_to(writer.fleet)

    @functools.cached_property
    def connection(self) -> sqlite3.Connection:
        """A read-only connection to the file."""
        return sqlite3.connect(f"{self.db_path.as_uri()}?mode=ro", uri=True)

    @functools.cached_property
    def cursor(self) -> sqlite3.Cursor:
        """A cursor of `connection`."""
        return self.connection.cursor()

    def reset(self, *arguments: Any, **keywords: Any) -> Any:
        """Resets, and logs the starting state."""
        self._join()
        observation = self.env.reset(*arguments, **keywords)
        self.unwrapped._live_session().declare()
        return observation

    def flush(self) -> None:
        """Returns once everything so far is in both tables."""
        if self._writer is not None:
            self._writer.fleet.flush()

    def fork(self) -> Self:
        """The fork logs to the same file."""
        self._join()
        twin = self._around_fork()
        for name in ("connection", "cursor"):
            vars(twin).pop(name, None)
        twin._join()
        return twin

    def close(self) -> None:
        """Flushes, and gives the environment back to its own fleet."""
        self.flush()
        self.env.close()
        self.unwrapped._move_to(self._home)
        vars(self).pop("cursor", None)
        with contextlib.suppress(KeyError):
            vars(self).pop("connection").close()
        with _lock:
            writer, self._writer = self._writer, None
            if writer is not None:
                writer.users.discard(self)
                if not writer.users:
                    writer.fleet.close()
