"""Workers on the nodes of a Ray cluster. Ray places them; steps still travel through the broker."""

import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

import optfleet_command
from optfleet import _checks
from optfleet.errors import FleetError, UsageError
from optfleet.fleet import Fleet

# Ray ends an actor with SIGKILL. That closes the pipe on stdin, and the worker is told to drain.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill $$) >/dev/null 2>&1 & exec "$@" 3<&- </dev/null'
_POLL_SECONDS = 0.1


class _Node:
    """The actor that holds one node's worker."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the actor

    def start(self, flags: list[str], keys: bytes | None) -> tuple[str, int]:
        variables = {name: value for name, value in os.environ.items() if name != "OPTFLEET_KEYS"}
        if keys is not None:
            # A file with no name, so that no death can leave the keys on the node's disk.
            descriptor = os.memfd_create("keys")
            os.write(descriptor, keys)
            variables["OPTFLEET_KEYS"] = f"/proc/{os.getpid()}/fd/{descriptor}"
        self._process = subprocess.Popen(
            ["sh", "-c", _TETHER, "sh", optfleet_command.find(), "worker", *flags],
            stdin=subprocess.PIPE,
            stderr=self._errors,
            env=variables,
            start_new_session=True,
        )
        return socket.gethostname(), self._process.pid

    def report(self) -> tuple[bool, str]:
        """Whether the worker runs, and the last line that it printed."""
        running = self._process is not None and self._process.poll() is None
        descriptor = self._errors.fileno()
        tail = os.pread(descriptor, 4096, max(0, os.fstat(descriptor).st_size - 4096))
        return running, tail.decode(errors="replace").strip().rpartition("\n")[2]

    def stop(self) -> None:
        if self._process is not None:
            self._process.terminate()
            self._process.wait()


class Workers:
    """What start_workers() returns. They run until stop(), or until this object is gone."""

    def __init__(
        self, fleet: Fleet, jobs: int | None, reserve: bool, flags: list[str], timeout: float
    ) -> None:
        self._fleet, self._jobs, self._reserve = fleet, jobs, reserve
        self._flags, self._timeout = flags, timeout
        self._keys = _read_keys(fleet)
        self._actors: dict[str, Any] = {}

    @property
    def nodes(self) -> list[str]:
        """Ray's ids of the nodes that were given a worker."""
        return list(self._actors)

    def refresh(self) -> None:
        """Starts a worker on each node that has none: a new node, or one whose worker ended.

        Returns when they have joined the fleet. If one cannot, none of the new ones is kept.
        """
        if not ray.is_initialized():  # or the calls below would start a cluster of their own
            raise UsageError("Ray is not running; call ray.init() first")
        deadline = time.monotonic() + self._timeout
        for node_id, actor in list(self._actors.items()):
            if not _is_running(actor):
                ray.kill(self._actors.pop(node_id))
        nodes = [node for node in _usable_nodes() if node["NodeID"] not in self._actors]
        self._check_reach(nodes)
        started = []
        try:
            for node in nodes:
                started.append((node, *self._start(node)))
            for node, jobs, actor, identity in started:
                self._await_joining(node["NodeManagerHostname"], jobs, actor, identity, deadline)
        except BaseException:
            for _, _, actor, _ in started:
                ray.kill(actor)
            raise
        self._actors.update({node["NodeID"]: actor for node, _, actor, _ in started})

    def stop(self) -> None:
        """Drains the workers, and returns when they have ended. The fleet stays open."""
        actors, self._actors = list(self._actors.values()), {}
        if actors and ray.is_initialized():
            ray.wait([actor.stop.remote() for actor in actors], num_returns=len(actors))
            for actor in actors:
                ray.kill(actor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _check_reach(self, nodes: list[dict[str, Any]]) -> None:
        endpoint = self._fleet.endpoint
        is_local = endpoint.startswith(("ipc://", "tcp://127.", "tcp://localhost:", "tcp://[::1]"))
        for node in nodes:
            if is_local and node["NodeManagerHostname"] != socket.gethostname():
                raise UsageError(
                    f"{node['NodeManagerHostname']} cannot reach {endpoint}; run a broker with "
                    "keys, and give optfleet.connect() an address that every node can reach"
                )

    def _start(self, node: dict[str, Any]) -> tuple[int, Any, Any]:
        cpus = int(node["Resources"]["CPU"])
        jobs = self._jobs or cpus
        actor_class: Any = ray.remote(_Node)
        actor = actor_class.options(
            num_cpus=min(jobs, cpus) if self._reserve else 0,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
        ).remote()
        flags = [f"--connect={self._fleet.endpoint}", f"--jobs={jobs}", *self._flags]
        return jobs, actor, actor.start.remote(flags, self._keys)

    def _await_joining(self, name: str, jobs: int, actor: Any, start: Any, deadline: float) -> None:
        if not ray.wait([start], timeout=max(0, deadline - time.monotonic()))[0]:
            raise FleetError(
                f"Ray started no actor on {name} in {self._timeout:g} s; raise timeout, or with "
                "reserve=True, free the node's CPUs"
            )
        identity = ray.get(start)
        while True:
            workers = self._fleet.status()["workers"]
            if sum((each["host"], each["supervisor_pid"]) == identity for each in workers) >= jobs:
                return
            running, line = ray.get(actor.report.remote())
            if not running:
                raise FleetError(f"the worker on {name} ended: {line}")
            if time.monotonic() > deadline:
                raise FleetError(
                    f"the worker on {name} did not join in {self._timeout:g} s; check that the "
                    f"node can reach {self._fleet.endpoint}. {line}".strip()
                )
            time.sleep(_POLL_SECONDS)


def _usable_nodes() -> list[dict[str, Any]]:
    """A node with no CPUs, as a head node often is, is meant to run nothing."""
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    usable = [node for node in nodes if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
    if not usable:
        raise FleetError("no node of the Ray cluster has a CPU; add one that does")
    return usable


def _is_running(actor: Any) -> bool:
    try:
        return bool(ray.get(actor.report.remote())[0])
    except RayError:
        return False


def _read_keys(fleet: Fleet) -> bytes | None:
    path = fleet._limits.get("keys") or os.environ.get("OPTFLEET_KEYS")
    return Path(path).read_bytes() if path and not fleet.endpoint.startswith("ipc://") else None


def start_workers(
    fleet: Fleet,
    *,
    jobs: int | None = None,
    reserve: bool = False,
    flags: Sequence[str] = (),
    timeout: float = 120,
) -> Workers:
    """Starts a worker on each node of the Ray cluster, and waits until all have joined.

    Args:
        fleet: The fleet to serve. Its keys travel to the nodes through Ray.
        jobs: Job processes on each node. Default: its CPUs in Ray.
        reserve: Have Ray schedule nothing else on that many CPUs.
        flags: Further flags of `optfleet worker`.
        timeout: Seconds to wait for the workers.

    Returns:
        A handle. Keep it: the workers end when it is gone.

    Raises:
        FleetError: A worker ended, or did not join in time.
    """
    if not isinstance(fleet, Fleet):
        raise UsageError(f"fleet must be a Fleet, such as optfleet.connect({fleet!r})")
    if "," in fleet.endpoint:
        raise UsageError("a worker serves one broker; connect to each, and start workers for each")
    if isinstance(flags, str) or not all(isinstance(flag, str) for flag in flags):
        raise UsageError(
            f"flags must be a list of strings, such as ['--cpu=znver4'], not {flags!r}"
        )
    jobs = _checks.whole_or_zero("jobs", jobs)
    seconds = _checks.milliseconds("timeout", timeout) / 1000
    workers = Workers(fleet, jobs, reserve, list(flags), seconds)
    workers.refresh()
    return workers
