"""Keys, the endpoint file and the bind rule. Nothing here binds beyond loopback."""

import json
import os
import select
import signal
import socket
import subprocess
import threading
from contextlib import suppress

import pytest
from harness import PATIENCE, SORT, check_log, complaint, read_line, run, run_json, status, until


@pytest.fixture
def keys(tmp_path):
    run("keygen", tmp_path / "keys")
    return tmp_path / "keys"


def peers(tmp_path):
    return [["status"], ["worker", "--jobs", 1], ["logger", "--db", tmp_path / "other.db"]]


def test_keygen_makes_private_files_and_keeps_what_is_there(keys):
    before = {path.name: path.read_text() for path in keys.iterdir()}
    assert sorted(before) == ["broker.key", "peer.key"]
    assert {path.stat().st_mode & 0o777 for path in keys.iterdir()} == {0o600}
    assert json.loads(before["broker.key"])["secret"] not in before["peer.key"]
    assert run("keygen", keys).stdout == ""
    assert {path.name: path.read_text() for path in keys.iterdir()} == before
    assert "cannot name a peer" in complaint("keygen", keys, "--peer", "../up", code=2)
    assert "no peer 'nobody'" in complaint("keygen", keys, "--revoke", "nobody")


def test_keys_reach_every_peer_by_flag_or_variable(tmp_path, keys, processes):
    db = tmp_path / "run.db"
    endpoint = processes.serve("broker", "--logging", "--keys", keys / "broker.key").endpoint
    variables = {**os.environ, "OPTFLEET_KEYS": str(keys / "peer.key")}
    processes.start("worker", "--connect", endpoint, "--jobs", 1, env=variables)
    processes.start("logger", "--connect", endpoint, "--db", db, "--keys", keys / "peer.key")
    result = run_json("eval", SORT, "--actions", "-sroa", "--connect", endpoint, env=variables)
    assert result["outcome"] == "PASS"
    check_log(db, 1)
    assert len(run_json("status", "--workers", 1, env=variables)["workers"]) == 1  # a private one


def test_each_kind_of_wrong_key_is_named_to_each_peer(tmp_path, keys, processes):
    run("keygen", tmp_path / "other")
    run("keygen", keys, "--peer", "gone")
    run("keygen", keys, "--revoke", "gone")
    locked = processes.serve("broker", "--logging", "--keys", keys / "broker.key").endpoint
    plain = processes.serve("broker", "--logging").endpoint
    for flags, cause in [
        ([locked], "needs keys"),
        ([locked, "--keys", keys / "gone.key"], "allow-list"),
        ([locked, "--keys", tmp_path / "other" / "peer.key"], "another broker"),
        ([plain, "--keys", keys / "peer.key"], "uses no keys"),
    ]:
        for peer in peers(tmp_path):
            assert cause in complaint(*peer, "--connect", *flags)


def test_the_allow_list_changes_without_a_restart(keys, processes):
    endpoint = processes.serve("up", "--workers", 1, "--keys", keys / "broker.key").endpoint
    run("keygen", keys, "--peer", "laptop")
    ask = ["status", "--connect", endpoint, "--keys", keys / "laptop.key"]
    assert len(run_json(*ask)["workers"]) == 1
    run("keygen", keys, "--revoke", "laptop")
    assert "allow-list" in complaint(*ask)


def test_a_bad_key_file_is_named(tmp_path, keys, processes):
    endpoint = processes.serve("broker").endpoint
    good = json.loads((keys / "peer.key").read_text())
    bad = tmp_path / "bad.key"
    for text, cause in [
        ("hello", "not a file from"),
        (json.dumps({**good, "secret": "short"}), "no valid 'secret'"),
        (json.dumps({**good, "public": good["broker"]}), "not a pair"),
    ]:
        bad.write_text(text)
        assert cause in complaint("status", "--connect", endpoint, "--keys", bad, code=2)
    assert "absent.key" in complaint("status", "--connect", endpoint, "--keys", "absent.key")
    assert "broker.key" in complaint(
        "broker", "--bind", "tcp://127.0.0.1:0", "--keys", keys / "peer.key", code=2
    )


def test_a_tunnel_with_nothing_behind_it_is_not_taken_for_a_wrong_key(keys, processes):
    with socket.create_server(("127.0.0.1", 0)) as tunnel:
        endpoint = f"tcp://127.0.0.1:{tunnel.getsockname()[1]}"
        flags = ["--connect", endpoint, "--keys", keys / "peer.key"]
        processes.start("worker", "--jobs", 1, *flags)
        tunnel.settimeout(PATIENCE)
        for _ in range(20):
            tunnel.accept()[0].close()
    processes.serve("broker", "--keys", keys / "broker.key", bind=endpoint)
    until(lambda: run_json("status", *flags)["workers"])


@pytest.mark.parametrize(("key", "cause"), [(None, "needs keys"), ("other", "another broker")])
def test_a_broker_that_is_slow_to_greet_is_still_understood(tmp_path, keys, processes, key, cause):
    """The broker's bytes are held back as a busy one's are, until it has read the peer's."""
    run("keygen", tmp_path / "other")
    broker = processes.serve("broker", "--keys", keys / "broker.key")
    address = ("127.0.0.1", int(broker.endpoint.rpartition(":")[2]))

    def relay_one(near):
        with near, socket.create_connection(address) as far, suppress(OSError):
            far.sendall(near.recv(65536))
            near.sendall(far.recv(11, socket.MSG_WAITALL))
            while True:
                source = select.select([near, far], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (far if source is near else near).sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as relay:
        flags = ["--keys", tmp_path / key / "peer.key"] if key else []
        endpoint = f"tcp://127.0.0.1:{relay.getsockname()[1]}"
        client = processes.start("status", "--connect", endpoint, *flags, stderr=subprocess.PIPE)
        while client.stderr not in select.select([relay, client.stderr], [], [])[0]:
            relay_one(relay.accept()[0])
    assert cause in client.stderr.read()


@pytest.mark.parametrize("encrypted", [True, False])
def test_keys_hide_what_crosses_the_wire(keys, processes, encrypted):
    broker = processes.serve("broker", *(["--keys", keys / "broker.key"] if encrypted else []))
    seen = bytearray()

    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                seen.extend(data)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    with socket.create_server(("127.0.0.1", 0)) as relay:
        relay.settimeout(PATIENCE)
        flags = ["--keys", keys / "peer.key"] if encrypted else []
        client = processes.start(
            "status", "--connect", f"tcp://127.0.0.1:{relay.getsockname()[1]}", *flags
        )
        address = ("127.0.0.1", int(broker.endpoint.rpartition(":")[2]))
        with relay.accept()[0] as near, socket.create_connection(address) as far:
            back = threading.Thread(target=copy, args=(far, near))
            back.start()
            copy(near, far)
            back.join()
    assert client.wait(PATIENCE) == 0
    assert (b"uptime_ms" in seen) != encrypted


def test_a_public_address_needs_keys():
    for command in ("broker", "up"):
        line = complaint(command, "--bind", "tcp://0.0.0.0:0")
        assert "--keys" in line
        assert "--insecure" in line


def test_peers_wait_for_a_private_endpoint_file_that_holds_the_keys(tmp_path, processes):
    file, db = tmp_path / "job" / "fleet.json", tmp_path / "run.db"
    worker = processes.start("worker", "--connect", file, "--jobs", 1, stderr=subprocess.PIPE)
    processes.start("logger", "--connect", file, "--db", db)
    client = processes.start("eval", SORT, "--actions", "-sroa", "--connect", file)
    assert "not there yet" in read_line(worker.stderr)
    broker = processes.serve("broker", "--logging", "--endpoint-file", file)
    assert client.wait(PATIENCE) == 0
    check_log(db, 1)
    assert file.stat().st_mode & 0o777 == 0o600
    assert json.loads(file.read_text())["endpoint"] == broker.endpoint
    assert "needs keys" in complaint("status", "--connect", broker.endpoint)
    broker.terminate()
    assert broker.wait(PATIENCE) == 0
    assert not list(file.parent.iterdir())
    assert "not there yet" in complaint("status", "--connect", file, "--patience", "200ms")


def test_a_stale_file_never_leads_into_another_jobs_fleet(tmp_path, processes):
    file, other = tmp_path / "fleet.json", tmp_path / "other.json"
    old = processes.serve("broker", "--endpoint-file", file)
    old.kill()
    old.wait()
    processes.serve("broker", "--endpoint-file", other, bind=old.endpoint)
    worker = processes.start("worker", "--connect", file, "--jobs", 1, stderr=subprocess.PIPE)
    assert "earlier run" in read_line(worker.stderr)
    processes.serve("broker", "--endpoint-file", file)
    until(lambda: status(file)["workers"])
    assert not status(other)["workers"]


@pytest.mark.parametrize("guard", ["new keys", "--keys", "--insecure"])
def test_an_endpoint_file_is_taken_over_only_from_a_dead_broker(tmp_path, processes, keys, guard):
    file = tmp_path / "fleet.json"
    file.touch()
    own = {"new keys": [], "--keys": [guard, keys / "broker.key"], "--insecure": [guard]}[guard]
    first = processes.serve("broker", "--endpoint-file", file, *own)
    written = file.read_text()
    for command in (["broker", *own], ["broker"], ["up", "--workers", 0]):
        line = complaint(*command, "--bind", "tcp://127.0.0.1:0", "--endpoint-file", file)
        assert first.endpoint in line and "another --endpoint-file" in line
        assert file.read_text() == written
    for bind in (first.endpoint, "tcp://127.0.0.1:0"):
        first.kill()
        first.wait()
        first = processes.serve("broker", "--endpoint-file", file, *own, bind=bind)
        assert json.loads(file.read_text())["endpoint"] == first.endpoint


def test_a_silent_broker_loses_its_file_and_leaves_its_successors(tmp_path, processes):
    file = tmp_path / "fleet.json"
    old = processes.serve("broker", "--endpoint-file", file)
    old.send_signal(signal.SIGSTOP)
    flags = ["--bind", "tcp://127.0.0.1:0", "--endpoint-file", file]
    new = processes.start("broker", *flags, stderr=subprocess.PIPE)
    assert "has not answered in 5 s" in read_line(new.stderr)
    endpoint = read_line(new.stdout)
    old.send_signal(signal.SIGCONT)
    old.terminate()
    assert old.wait(PATIENCE) == 0
    assert json.loads(file.read_text())["endpoint"] == endpoint


def test_of_brokers_that_start_together_one_gets_the_file(tmp_path, processes):
    file = tmp_path / "fleet.json"
    flags = ["--bind", "tcp://127.0.0.1:0", "--endpoint-file", file]
    brokers = [processes.start("broker", *flags) for _ in range(6)]
    (endpoint,) = filter(None, [read_line(broker.stdout) for broker in brokers])
    assert json.loads(file.read_text())["endpoint"] == endpoint
    assert list(tmp_path.iterdir()) == [file]


def test_an_endpoint_file_replaces_nothing_else(tmp_path):
    precious = tmp_path / "results.json"
    precious.write_text('{"best": 7}')
    line = complaint("broker", "--bind", "tcp://127.0.0.1:0", "--endpoint-file", precious, code=2)
    assert "not an endpoint file" in line
    assert precious.read_text() == '{"best": 7}'


def test_up_advertises_a_name_and_keeps_its_file_current(tmp_path, processes):
    file = tmp_path / "fleet.json"
    up = processes.serve("up", "--workers", 1, "--endpoint-file", file, "--advertise", "localhost")
    assert up.endpoint.startswith("tcp://localhost:")
    first = status(file)["broker"]["pid"]
    os.kill(first, 9)
    until(lambda: (now := status(file))["workers"] and now["broker"]["pid"] != first)
    assert "no port" in complaint("broker", "--advertise", "localhost:7455", code=2)
