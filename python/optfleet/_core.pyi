"""The binding of liboptfleet. It is private: only this package may import it."""

from collections.abc import Callable, Sequence
from typing import Any, Final, SupportsIndex, final

import numpy as np
from _typeshed import structseq
from numpy.typing import NDArray

VERSION: str
ACTIONS: list[tuple[str, str, str | None, bool, bool]]  # flag, pipeline, note, unsafe, sound
# Name, optfleet_kind_t, length, the space that it is a view of (or itself), and is a baseline.
SPACES: list[tuple[str, int, int, str, bool]]
DATASETS: list[str]
REWARDS: list[str]

def space_entries(space: str, /) -> list[str]: ...
def lexed_categories() -> list[str]: ...  # by token_id
def inst2vec_encode(lines: str, exact: bool, /) -> NDArray[np.int64]: ...
def inst2vec_vectors() -> memoryview: ...

@final
class Result(structseq[Any], tuple[Any, float, bool, bool, str, str, int, bool, str, list[Any]]):
    __match_args__: Final[tuple[str, ...]]
    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    outcome: str
    message: str
    passed: int
    had_no_effect: bool
    state_id: str
    values: list[Any]

@final
class Fleet:
    def __new__(
        cls,
        *,
        endpoint: str | None = None,
        workers: int = 0,
        log: bytes = b"",
        cache_mb: int = 0,
        no_cache: bool = False,
        cpu: str | None = None,
        step_timeout_ms: int = 0,
        memory_mb: int = 0,
        connect_timeout_ms: int = 0,
        patience_ms: int = 0,
        keys: str | None = None,
        record: str | None = None,
        commit_interval_ms: int = 0,
        batch_rows: int = 0,
        cache_dir: bytes = b"",
        cache_dir_mb: int = 0,
    ) -> Fleet: ...
    @property
    def endpoint(self) -> str: ...
    @property
    def llvm_major(self) -> int: ...
    @property
    def is_open(self) -> bool:
        """False once closed, and in a forked child."""
    def poll(self) -> None:
        """Sends what is queued and takes in what has arrived."""
    def flush(self) -> None: ...
    def close(self) -> None:
        """Flushes first. If that fails, the fleet stays open."""
    def abandon(self) -> None: ...
    def report(self) -> str: ...

@final
class Source:
    def __new__(
        cls,
        inputs: tuple[tuple[bytes, bytes | None], ...],
        cflags: tuple[str, ...],
        name: bytes,
        llvm_major: int,
        check: Callable[[], object],
        files: list[str],
        folders: list[str],
        /,
    ) -> Source:
        """Reads and compiles (path, content) inputs. `check` raises to stop the compiler.

        Even if it fails, `files` gets the user's own files that make the program, headers aside,
        and `folders` where clang runs for them.
        """
    @property
    def size(self) -> int: ...
    def files(self) -> list[tuple[str, bytes]]:
        """Inputs that make an equal source anywhere, without a compiler."""

@final
class Program:
    def __new__(cls, fleet: Fleet, source: Source, /) -> Program:
        """Starts loading. A failure shows in the receive of a reset."""

@final
class Env:
    def __new__(
        cls,
        fleet: Fleet,
        *,
        observation: str | None = None,
        reward: str | None = None,
        actions: Sequence[str] | None = None,
        terminal_action: bool = False,
        max_episode_steps: int = 0,
        failure_reward: float = 0.0,
        continue_on_failure: bool = False,
        step_timeout_ms: int = 0,
        memory_mb: int = 0,
        description: str | None = None,
    ) -> Env: ...
    @property
    def state_id(self) -> str:
        """Empty before the first reset."""
    @property
    def instructions(self) -> int: ...
    @property
    def steps(self) -> int: ...
    @property
    def run_reward(self) -> float:
        """The part of the latest result's reward that a run of the program earned."""
    @property
    def is_busy(self) -> bool:
        """True from a send until its receive or cancel."""
    def run(
        self,
        actions: tuple[SupportsIndex | str, ...],
        observe: tuple[str, ...] = (),
        own_observation: bool = True,
        logged: bool = True,
        own_reward: str | None = None,
        last_only: bool = False,
        /,
    ) -> Result:
        """Sends and receives. If it raises, the environment is as it was."""
    def send(
        self,
        actions: tuple[SupportsIndex | str, ...],
        observe: tuple[str, ...] = (),
        own_observation: bool = True,
        logged: bool = True,
        own_reward: str | None = None,
        last_only: bool = False,
        /,
    ) -> None:
        """Queues a request. All that is queued leaves in one message, at the next wait or poll."""
    def send_reset(self, program: Program, /) -> None: ...
    def prepare(self, program: Program, /) -> None:
        """Starts fetching what a reset to the program needs."""
    def receive(self) -> Result:
        """If the wait fails it stays busy. If the request failed it is as before the send."""
    def cancel(self) -> None: ...
    def fork(self) -> Env: ...
    def resume(self, steps: int, /) -> None: ...
    def attach(self, scope: int, name: str, value: int | float | str | bytes | None, /) -> None:
        """optfleet_env_attach(). Bytes are float64 values."""
    def set_reward(
        self, reward: float, terminated: bool = False, truncated: bool = False, /
    ) -> None:
        """Lets the last row go, after a request that named an `own_reward`. NaN is none."""
    def set_runtime(
        self,
        schedule: int,
        codegen: int,
        runs: int,
        warmups: int,
        own_reward: bool,
        penalties: tuple[float, ...],
        /,
    ) -> None: ...
    def last_run(self) -> tuple[Any, ...] | None:
        """The fields of runtime.Run, if the latest request called for one."""
    def send_measure(
        self, rival: Env | None, runs: int, untimed: bool, sanitizer: str | None, /
    ) -> None: ...
    def history(self) -> list[tuple[int, str, str]]:
        """(index or -1, name, the id of the state that it led to) of each action that passed."""
    def failures(self) -> list[tuple[int, str, str]]:
        """The same of each that failed, with the state that it failed in."""
    def add_failure(self, state_id: str, index: int, /) -> None: ...
    def action_names(self) -> list[str]: ...

@final
class Dataset:
    """install(), remove() and list() release the GIL; no other thread may use it meanwhile."""

    def __new__(cls, name: bytes, /) -> Dataset: ...
    def info(self) -> tuple[str, str, str, str, int, bool, str | None, bool, bool, bool]: ...
    def install(self, sources: tuple[bytes, ...], mirror: str | None, quiet: bool, /) -> None: ...
    def remove(self) -> None: ...
    def list(self) -> int: ...
    def program(self, index: int, /) -> str: ...

def find_clang(llvm_major: int, /) -> str: ...
def dataset_shuffle(count: int, seed: int, position: int, /) -> int: ...
def dataset_folder(name: str, /) -> str: ...
def command_uri(words: tuple[bytes, ...], /) -> str: ...
def send_steps(envs: list[Env], actions: NDArray[np.int64], own_reward: str | None, /) -> None:
    """Queues one action for each, or for none. `actions` is contiguous."""

def wait(envs: list[Env], least: int, /) -> NDArray[np.int64]:
    """Waits until `least` have answers, and returns each one's order of arrival.

    That is 0 without an answer, and negated if a receive would raise.
    """

def receive_all(envs: list[Env], /) -> list[Any]:
    """Observations, then arrays: reward, terminated, truncated, no effect, outcome, message, id."""

def count_actions(envs: list[Env], width: int, only_idle: bool, /) -> NDArray[np.int64]:
    """How often each action was taken; with `only_idle`, without effect in the present state."""

def play_in_c(envs: tuple[Env, ...], program: Program, actions: bytes, /) -> float:
    """For the benchmark: an episode in each, by the C API alone. Returns the sum of rewards."""

def write_file(path: bytes, content: bytes, /) -> None:
    """Replaces a file in one step, or writes to a stream."""

def spare_database(path: bytes, /) -> None:
    """Raises UsageError for a SQLite file, or one that SQLite keeps beside it."""

def file_identity(path: bytes, /) -> bytes | None:
    """Equal for all names of one file, which need not exist. None for a stream."""
