"""The programs that a fleet has loaded: a bounded cache, filled on demand or ahead of need.

The key is the working folder and the Program. load() never returns a program whose files have
changed since it was read, and does not remember a failure that it has raised.

The cache's lock guards the table and the queue, and is never held while compiling. An entry's lock
is, so each program is compiled once. A thread that holds both took the entry's first.
"""

import os
import threading
from collections import OrderedDict, deque
from collections.abc import Hashable

from optfleet import _core
from optfleet._file_changes import FileSnapshot
from optfleet.errors import Error
from optfleet.program import Program

MOST_PROGRAMS = 4096
MOST_BYTES = 256 << 20

_JOIN_SECONDS = 2


class Entry:
    """One program. Whichever thread needs it first does the work."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.lock = threading.RLock()
        self.snapshot: FileSnapshot | None = None
        self.loaded: _core.Program | None = None
        self.failure: Error | None = None  # met ahead of need, and not yet raised
        self.size = 0
        self.prepared_for: set[Hashable] = set()


class ProgramCache:
    def __init__(self, core: _core.Fleet) -> None:
        self.core = core
        self._lock = threading.RLock()
        self._entries: OrderedDict[tuple[str, Program], Entry] = OrderedDict()
        self._bytes = 0
        self._queue: deque[tuple[Entry, _core.Env]] = deque(maxlen=MOST_PROGRAMS)
        self._threads: set[threading.Thread] = set()
        self._most_threads = min(8, len(os.sched_getaffinity(0)))

    def __len__(self) -> int:
        return len(self._entries)

    def load(self, program: Program) -> _core.Program:
        """Compiles if need be, and starts loading. A failure to load shows at the reset."""
        entry = self._entry(program)
        with entry.lock:
            if entry.snapshot is None or not entry.snapshot.is_current():
                self._build(entry)
            if entry.loaded is not None:
                return entry.loaded
            failure, entry.failure, entry.snapshot = entry.failure, None, None
            entry.prepared_for.clear()
        assert failure is not None
        raise failure

    def has(self, program: Program) -> bool:
        """Whether load() would need no compiler, unless a file has changed."""
        entry = self._entries.get((_folder(), program))
        return entry is not None and entry.snapshot is not None

    def files_of(self, program: Program) -> list[str]:
        """The user's own files that it is made from."""
        entry = self._entry(program)
        with entry.lock:
            return list((entry.snapshot or self._build(entry)).files)

    def forget(self, program: Program) -> None:
        """After a failure, whose cause may pass."""
        with self._lock:
            entry = self._entries.pop((_folder(), program), None)
            self._bytes -= entry.size if entry else 0

    def prepare(self, program: Program, template: _core.Env, needs: Hashable) -> None:
        """In the background, loads a program and fetches what a reset of `template` needs.

        Templates with equal `needs` need the same.
        """
        entry = self._entry(program)
        if needs in entry.prepared_for:
            return
        entry.prepared_for.add(needs)
        with self._lock:
            self._queue.append((entry, template))
            if len(self._threads) < self._most_threads:
                thread = threading.Thread(target=self._work, name="optfleet-prepare", daemon=True)
                self._threads.add(thread)
                thread.start()

    def stop(self) -> None:
        """Once the fleet is closed, which makes the threads end their compilers."""
        with self._lock:
            self._queue.clear()
            self._entries.clear()
            threads = self._threads - {threading.current_thread()}
        for thread in threads:
            thread.join(_JOIN_SECONDS)  # a signal handler may get here with a lock that it needs

    def _entry(self, program: Program) -> Entry:
        self._check_open()  # after a fork(), the locks may be held for ever
        key = (_folder(), program)
        with self._lock:
            entry = self._entries.get(key)
            if entry is None:
                entry = self._entries[key] = Entry(program)
                self._trim()
            else:
                self._entries.move_to_end(key)
            return entry

    def _trim(self) -> None:
        while len(self._entries) > MOST_PROGRAMS or (
            self._bytes > MOST_BYTES and len(self._entries) > 1
        ):
            self._bytes -= self._entries.popitem(last=False)[1].size

    def _check_open(self) -> None:
        if not self.core.is_open:
            self.core.poll()  # raises, and says why

    def _build(self, entry: Entry) -> FileSnapshot:
        program = entry.program
        if entry.snapshot is not None:
            entry.prepared_for.clear()
        entry.snapshot = entry.loaded = entry.failure = None
        snapshot = FileSnapshot()
        size = sum(len(content) for _, content in program.inputs if content)
        try:
            source = snapshot.compile(program, self.core.llvm_major, self._check_open)
            entry.loaded = _core.Program(self.core, source)
            size += source.size
        except Error as failure:
            entry.failure = failure
        entry.snapshot = snapshot
        with self._lock:
            if self._entries.get((_folder(), program)) is entry:
                self._bytes += size - entry.size
                entry.size = size
                self._trim()
        return snapshot

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._queue:
                    self._threads.discard(threading.current_thread())
                    return
                entry, template = self._queue.popleft()
            try:
                self._work_on(entry, template)
            except (Error, OSError, TypeError, ValueError):
                continue  # whoever needs the program meets the same fault, and can act on it

    def _work_on(self, entry: Entry, template: _core.Env) -> None:
        with entry.lock:
            if entry.snapshot is None:
                self._build(entry)
            loaded = entry.loaded
        if loaded is not None:
            template.prepare(loaded)


def _folder() -> str:
    """Relative paths, in inputs and in flags, mean something else after a chdir()."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return ""
