"""Serves optfleet.llm.Tools over the OpenEnv protocol: `python -m optfleet.llm.openenv`."""

import argparse
import contextlib
import functools
import random
import socket
import sys
import uuid
from collections.abc import Callable, Iterable
from typing import Any

from optfleet import _extras
from optfleet.errors import Error, UsageError
from optfleet.fleet import default_fleet
from optfleet.llm._prompts import program_names
from optfleet.llm._reward import Reward
from optfleet.llm._tools import TOOL_NAMES, Tools
from optfleet.program import Path

with _extras.needed("openenv"):
    import uvicorn
    from fastapi import FastAPI
    from fastmcp import FastMCP
    from openenv.core import env_server
    from starlette.responses import PlainTextResponse
    from starlette.types import ASGIApp, Receive, Scope, Send

_MESSAGE_BYTES = 1 << 20
# The fleet ends a pass at its own limit. OpenEnv would give up after 30 s, and leave it running.
_CALL_SECONDS = 3600.0


class PassOrdering(env_server.MCPEnvironment):  # type: ignore[misc]
    """One client's session. A step is a tool call, and the one that ends an episode is paid."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, programs: list[str], make_tools: Callable[[], Tools]) -> None:
        self._programs, self._tools = programs, make_tools()
        self._state = env_server.State()
        self._random = random.Random()
        self._is_paid = True
        super().__init__(FastMCP("optfleet", tools=[getattr(self._tools, n) for n in TOOL_NAMES]))

    def reset(
        self, seed: int | None = None, episode_id: str | None = None, benchmark: str | None = None
    ) -> Any:
        """Starts on `benchmark`, or on a random program. A client cannot name other files."""
        if seed is not None:
            self._random.seed(seed)
        if benchmark is None:
            benchmark = self._random.choice(self._programs)
        elif benchmark not in self._programs:
            raise UsageError(
                f"{benchmark!r:.100} is not served here; name one such as {self._programs[0]!r}"
            )
        text = self._tools.reset(benchmark).strip()
        self._state = env_server.State(episode_id=episode_id or str(uuid.uuid4()))
        self._is_paid = False
        return env_server.Observation(metadata={"benchmark": benchmark, "text": text})

    def step(self, action: Any, timeout_s: float | None = None, **ignored: Any) -> Any:
        """Lists the tools, or calls one."""
        return self._settle(action, super().step(action, timeout_s or _CALL_SECONDS))

    async def step_async(self, action: Any, timeout_s: float | None = None, **ignored: Any) -> Any:
        """The same, for the server's event loop."""
        return self._settle(action, await super().step_async(action, timeout_s or _CALL_SECONDS))

    def _settle(self, action: Any, observation: Any) -> Any:
        if isinstance(action, env_server.CallToolAction):
            self._state.step_count += 1
            observation.done = self._tools.done
            pays = observation.done and not self._is_paid
            observation.reward = self._tools.get_reward() if pays else 0.0
            self._is_paid |= pays
        return observation

    def _step_impl(self, action: Any, timeout_s: float | None = None, **ignored: Any) -> Any:
        raise UsageError("an action has the type 'list_tools' or 'call_tool'")

    @property
    def state(self) -> Any:
        """The episode's id, and its number of calls."""
        return self._state


def _refuse_browsers(app: ASGIApp) -> ASGIApp:
    """Any web page may open a WebSocket to loopback, and could then read the programs."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        is_page = b"origin" in dict(scope.get("headers", ()))
        handler = PlainTextResponse("web pages may not use this server", 403) if is_page else app
        await handler(scope, receive, send)

    return guarded


def make_app(
    programs: Path | Iterable[Path], tools: Callable[[], Tools] = Tools, max_sessions: int = 256
) -> FastAPI:
    """An ASGI application that serves a dataset or a list. `tools` is called for each session."""
    app: FastAPI = env_server.create_fastapi_app(
        functools.partial(PassOrdering, program_names(programs), tools),
        env_server.CallToolAction,
        env_server.CallToolObservation,
        max_concurrent_envs=max_sessions,
        env_name="optfleet",
    )
    app.add_middleware(_refuse_browsers)
    return app


def main() -> None:
    """Prints the server's address, and serves until it is stopped."""
    parser = argparse.ArgumentParser(
        prog="python -m optfleet.llm.openenv",
        description="Serves pass ordering over OpenEnv, on $OPTFLEET_BROKER or a private fleet.",
    )
    add = parser.add_argument
    add("dataset", nargs="?", default="builtin-v0", help="a name or a folder (default: builtin-v0)")
    add("--host", default="127.0.0.1", help="there is no authentication (default: 127.0.0.1)")
    add("--port", type=int, default=8000, help="0 takes a free one (default: 8000)")
    add("--reward-space", default="IrInstructionCountOz", help="default: IrInstructionCountOz")
    add("--max-calls", type=int, default=32, help="tool calls in an episode (default: 32)")
    add("--max-sessions", type=int, default=256, help="clients at once (default: 256)")
    flags = parser.parse_args()
    try:
        reward = Reward(default_fleet(), reward_space=flags.reward_space)
        tools = functools.partial(Tools, reward, max_calls=flags.max_calls)
        tools()  # so that a bad option fails now
        app = make_app(flags.dataset, tools, flags.max_sessions)
        family = socket.AF_INET6 if ":" in flags.host else socket.AF_INET
        listener = socket.create_server((flags.host, flags.port), family=family)
    except (Error, OSError, OverflowError, ValueError) as error:
        sys.exit(f"{parser.prog}: {error}")
    host, port = listener.getsockname()[:2]
    print(f"http://{f'[{host}]' if ':' in host else host}:{port}", flush=True)
    config = uvicorn.Config(app, log_level="warning", ws_max_size=_MESSAGE_BYTES)
    with contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main()
