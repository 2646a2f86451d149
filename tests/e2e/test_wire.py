"""The protocol, spoken by a client that shares no code with ours."""

import random
import re
import subprocess
import sys

import msgpack
import zmq
from harness import PATIENCE, ROOT, SORT, check_log, status


def test_the_client_in_the_protocol_manual_works(processes):
    endpoint = processes.serve("up", "--workers", 1).endpoint
    manual = (ROOT / "docs" / "reference" / "protocol.md").read_text()
    program = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    program = program.replace("tcp://127.0.0.1:7455", endpoint)
    command = [sys.executable, "-c", program]
    assert subprocess.check_output(command, text=True, timeout=PATIENCE) == "[1]\n"


def bad_frames():
    request = {"type": "request", "items": [{"id": 1, "state": bytes(20), "actions": ["gvn"]}]}
    whole = msgpack.packb(request)
    yield from (whole[:size] for size in range(len(whole)))
    yield b"\xdd\xff\xff\xff\xff"
    yield b"\x91" * 1000 + b"\xc0"
    yield msgpack.packb({"type": "request", "items": [{"state": "text"}]})
    yield msgpack.packb({"type": "reply", "results": [{"id": 1, "steps": [[bytes(20), 1]]}]})
    generator = random.Random(0)
    yield from (b"\xc1" + generator.randbytes(50) for _ in range(100))


def test_malformed_messages_harm_only_their_sender(tmp_path, processes):
    db = tmp_path / "run.db"
    endpoint = processes.serve("up", "--workers", 2, "--log", db).endpoint
    before = status(endpoint)
    search = processes.start("search", SORT, "--evaluations", 60, "--json", "--connect", endpoint)
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.rcvtimeo, socket.linger = PATIENCE * 1000, 0
        socket.connect(endpoint)

        def answer_to(frame):
            socket.send(frame)
            while (message := msgpack.unpackb(socket.recv()))["type"] == "ping":
                pass
            return message

        hello = {"type": "hello", "version": 1, "role": "client", "name": "bad", "new": [1]}
        assert answer_to(msgpack.packb(hello))["type"] == "welcome"
        for frame in bad_frames():
            assert answer_to(frame)["error"] == "bad_message"
        assert answer_to(msgpack.packb({"type": "status"}))["type"] == "report"
    steps = int(re.search(r'"steps":(\d+)', search.communicate(timeout=PATIENCE)[0])[1])
    check_log(db, steps)
    after = status(endpoint)
    assert (after["broker"], after["logger"]) == (before["broker"], before["logger"])
    assert after["counters"]["deaths"] == 0
