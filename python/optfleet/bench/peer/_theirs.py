"""CompilerGym, as one process for each core."""

import contextlib
import json
import os
import subprocess
import time
from functools import partialmethod
from pathlib import Path
from typing import Any

from optfleet import HostError


class Theirs:
    """Has the timing methods of Ours. `failures` gathers the messages of what went wrong."""

    def __init__(self, prefix: Path, cores: int) -> None:
        self.failures: list[str] = []
        self._prefix = prefix
        self._opening: tuple[str, int] | None = None  # that the other processes have yet to make
        folders = {"COMPILER_GYM_SITE_DATA": "site", "COMPILER_GYM_CACHE": "cache"}
        self._processes = [
            subprocess.Popen(
                [prefix / "bin" / "python", "-I", Path(__file__).with_name("_timings.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | {name: str(prefix / part) for name, part in folders.items()},
            )
            for _ in range(cores)
        ]
        self._ask([(process, ["close"]) for process in self._processes])  # waits for the imports

    def _ask(self, calls: list[tuple[Any, list[Any]]]) -> list[Any]:
        for process, call in calls:
            print(json.dumps(call), file=process.stdin, flush=True)
        results = []
        for process, _ in calls:
            line = process.stdout.readline()
            if not line:
                raise HostError(f"CompilerGym in {self._prefix} ended; its message is above")
            result, failures = json.loads(line)
            self.failures += failures
            results.append(result)
        return results

    def _alone(self, *call: Any) -> list[float]:
        return self._ask([(self._processes[0], list(call))])[0] or []

    def _shared(self, method: str, work: list[Any]) -> list[float]:
        count = len(self._processes)
        if self._opening:
            self._ask([(process, ["start", *self._opening]) for process in self._processes[1:]])
            self._opening = None
        calls = [(one, [method, work[at::count]]) for at, one in enumerate(self._processes)]
        start = time.perf_counter()
        steps = self._ask(calls)
        elapsed = time.perf_counter() - start
        return [elapsed / sum(steps)] if None not in steps and sum(steps) else []

    def start(self, path: str, action: int) -> list[float]:
        self._opening = path, action
        return self._alone("start", path, action)

    step = partialmethod(_alone, "step")
    multistep = partialmethod(_alone, "multistep")
    reset = partialmethod(_alone, "reset")
    fork = partialmethod(_alone, "fork")
    observe = partialmethod(_alone, "observe")
    unknown = partialmethod(_alone, "unknown")
    logged = partialmethod(_alone, "logged")
    batch = partialmethod(_shared, "batch")
    evaluate = partialmethod(_shared, "evaluate")
    greedy = partialmethod(_shared, "greedy")
    unseen = partialmethod(_shared, "unseen")

    def close(self) -> None:
        for process in self._processes:
            with contextlib.suppress(BrokenPipeError):
                process.communicate()
