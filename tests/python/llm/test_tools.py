"""optfleet.llm.Tools, called directly and through OpenEnv's clients."""

import functools
import socket
import threading

import pytest

import optfleet
from optfleet.llm import Reward, Tools

SORT = "builtin-v0/sort"
TWO = optfleet.Program.from_ir("""
    define i32 @idle(i32 %x) {
      ret i32 %x
    }
    define i32 @busy(i32 %x) {
      %same = add i32 %x, 0
      %twice = mul i32 %same, 3
      ret i32 %twice
    }""")


def test_an_episode(fleet):
    tools = Tools(Reward(fleet, reward_space="IrInstructionCount"))
    assert "Instructions: 4." in tools.reset(TWO, prompt="ignored")
    assert tools.read_counts().startswith("TotalInsts 4\nTotalBlocks 2\nTotalFuncs 2\nRet 2\n")
    assert tools.apply_passes("instsimplify") == "instructions: 4 -> 3; score: 1.000"
    assert tools.read_diff() == "@busy:\n-  %2 = add i32 %0, 0"
    assert "mul" in tools.read_ir() and "mul" not in tools.read_ir("@idle")
    assert tools.apply_passes(["dce"]).endswith("no effect")
    assert fleet.evaluate(TWO, [tools.actions])[0]["observations"]["IrInstructionCount"] == 3
    tools.undo()
    assert tools.undo() == "undone; instructions: 4 -> 4; score: 0.000"
    tools.apply_passes("instsimplify")
    assert tools.submit() == "submitted; instructions: 4 -> 3; score: 1.000"
    assert tools.done and tools.undo() == "error: the episode is over"
    assert tools.get_reward() == 1


def test_mistakes_are_replies_and_limits_hold(fleet):
    tools = Tools(Reward(fleet, max_passes=2), max_calls=9, max_characters=500)
    assert tools.read_ir() == "error: reset comes first"
    tools.reset(SORT)
    assert tools.undo() == tools.read_diff() == "error: no passes have been applied"
    tools.apply_passes("sroa")
    earned = tools.get_reward()
    assert "not an allowed pass" in tools.apply_passes("internalize")
    assert "MemorySSA" in tools.apply_passes("function(licm)")
    assert "only 1 more" in tools.apply_passes("gvn dce")
    assert "0 passes" in tools.apply_passes(7)
    assert "main" in tools.read_ir({"no": "name"})
    reply = tools.read_diff()
    assert len(reply) <= 500 and reply.endswith("(cut)")
    assert tools.done and tools.get_reward() == earned > 0


@pytest.fixture(scope="module")
def url(fleet, programs):
    import uvicorn

    from optfleet.llm.openenv import make_app

    app = make_app(programs, functools.partial(Tools, Reward(fleet)))
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


def test_openenv_clients_have_an_episode_each(fleet, url):
    from openenv.core import GenericEnvClient
    from openenv.core.mcp_client import MCPToolClient

    submit = {"type": "call_tool", "tool_name": "submit", "arguments": {}}
    with MCPToolClient(base_url=url).sync() as one, GenericEnvClient(base_url=url).sync() as other:
        tools = {tool.name: tool for tool in one.list_tools()}
        assert len(tools) == 6 and tools["apply_passes"].input_schema["required"] == ["passes"]
        assert "Instructions" in one.reset(benchmark=SORT).observation.metadata["text"]
        assert other.reset(seed=3).metadata == other.reset(seed=3).metadata
        assert "score: 1.000" in one.call_tool("apply_passes", passes="-Oz")
        assert one.call_tool("apply_passes", passes="dot-cfg").startswith("error:")
        assert other.step(submit).reward == 0

        other.reset(benchmark=SORT)
        step = other.step(submit | {"tool_name": "apply_passes", "arguments": {"passes": "sroa"}})
        assert (step.reward, step.done) == (0, False)
        first, again = other.step(submit), other.step(submit)
        assert (first.reward, first.done) == (Reward(fleet)(["sroa"], SORT)[0], True)
        assert again.reward == 0 and other.state()["step_count"] == 3
        with pytest.raises(RuntimeError, match="not served here"):
            other.reset(benchmark="builtin-v0/json")


def test_a_web_page_is_refused(url):
    from websockets.exceptions import InvalidStatus
    from websockets.sync.client import connect

    with pytest.raises(InvalidStatus, match="403"):
        connect(url.replace("http", "ws") + "/ws", origin="http://localhost", proxy=None)


def test_the_command_listens_on_loopback(fleet, monkeypatch, capsys):
    from optfleet.llm import openenv

    bound = []

    def run(server, sockets):
        with sockets[0] as listener:
            bound.append(listener.getsockname())

    monkeypatch.setattr(openenv.uvicorn.Server, "run", run)
    monkeypatch.setattr(openenv, "default_fleet", lambda: fleet)
    monkeypatch.setattr("sys.argv", ["openenv", "--port", "0"])
    openenv.main()
    assert capsys.readouterr().out == f"http://127.0.0.1:{bound[0][1]}\n"
    assert bound[0][0] == "127.0.0.1"
