"""Builds the libFuzzer targets with ASan and UBSan, and runs each in turn at the lowest priority.

A finding is left in the build folder, and replays with `BUILD/bin/fuzz-TARGET FILE`.
"""

import argparse
import hashlib
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import msgpack

ROOT = Path(__file__).resolve().parents[2]
TARGETS = ["broker", "decode", "logger"]
CLIENT, WORKER, OTHER, LOGGER = range(4)
CLOSE, PAUSE = 8, 13 << 4


def digest(data):
    return hashlib.blake2b(data, digest_size=20).digest()


def conversations():
    """Valid traffic to start from, as lists of (control byte, message)."""
    a, b, c = digest(b"a"), digest(b"b"), digest(b"c")
    sources = [{"id": digest(b"ir"), "name": "f.ll", "data": b"ir"}]
    step = {"id": 2, "state": a, "actions": ["gvn", "function(dce)"], "observe": ["Ir"]}
    whole = {**step, "state": b, "origin": a, "path": [["sroa", b]], "sources": sources}
    passed = {"id": 6, "steps": [[b, 3], [c, 2]], "values": ["text"]}
    failed = {**passed, "steps": [], "outcome": "OPT_FAILED", "message": "why"}
    episode = {"number": 1, "benchmark": "p", "start": a, "reward_space": "r", "parent": 0}
    row = [1, 0, a, "-gvn", "gvn", 3, b, 7, 0.5, False, True, "PASS", "why"]
    log = {"type": "log", "name": "0", "fingerprint": "LLVM 22", "first": 0, "base": 0}
    log |= {"episodes": [episode], "rows": [row]}

    blob = {"id": digest(b"arg a\0"), "data": b"arg a\0"}
    order = {"manifest": blob["id"], "mode": "run", "origin": a, "rival": b, "files": [blob]}
    timed = {**passed, "run": {"samples": [[9, 8, 7, 6]], "binary": c, "host": "h"}}
    recorded = {**log, "episodes": [{**episode, "environment": blob["id"]}]}
    recorded |= {"notes": [[1, 1, "n", None, 0.5]], "environments": [blob]}
    recorded |= {"programs": [{"benchmark": "p", "start": a, "files": sources}]}

    def hello(peer, role, **more):
        fields = {"type": "hello", "version": 1, "role": role, "name": str(peer), "pid": 1}
        return peer, {**fields, "fingerprint": "LLVM 22", **more}

    def request(*items, control=CLIENT):
        return control, {"type": "request", "items": items}

    def reply(result):
        return WORKER, {"type": "reply", "results": [result]}

    def successor(cause):
        death = {"cause": cause, "id": 6, "phase": "pass", "index": 1, "state": b, "limit": 5}
        return hello(WORKER, "worker", pid=2, death=death)

    start = [
        hello(CLIENT, "client"),
        hello(WORKER, "worker"),
        hello(LOGGER, "logger"),
        request({"id": 1, "op": "load", "sources": sources}),
        hello(OTHER, "worker"),
        reply({"id": 4, "state": a, "instructions": 4}),
    ]
    crowd = [{**step, "id": 9 + i, "actions": ["gvn"] * i} for i in range(12)]
    endings = [
        [request(step, {**step, "id": 3}), reply(passed), request(step)],
        [request(step), reply(failed), (CLIENT, {"type": "status"})],
        [request(whole), reply({"id": 6, "need": "state"}), reply({"id": 7, "diverged": b})],
        [request(*crowd), (WORKER, {"type": "blob", "blob": {"id": a, "data": b"a"}})],
        [request(*crowd, control=PAUSE), hello(4, "client"), request(whole, control=4)],
        [request(*crowd), (WORKER, {"type": "ping", "stage": 1, "limit_ms": 9, "draining": True})],
        [request(step), (CLIENT, {"type": "cancel", "ids": [2]}), (WORKER, {"type": "bye"})],
        [request(step), (WORKER | CLOSE | PAUSE, {"type": "ping"})],
        [(CLIENT, log), (LOGGER, {"type": "logged", "name": "0", "next": 1}), (CLIENT, log)],
        [(CLIENT, log), (CLIENT, {**log, "first": 1, "rows": [[1, 1, *row[2:]]]})],
        [request({**step, "run": order}), reply({"id": 6, "need": "files"}), reply(timed)],
        [(CLIENT, recorded), (CLIENT, {"type": "read", "name": "0", "after": 0})],
        [(CLIENT, {"type": "report", "report": {"a": [1, -2, 0.5, None, True, "b"]}})],
        *([request(step), successor(cause)] for cause in ("lost", "crash", "time", "memory")),
    ]
    return [start + ending for ending in endings]


def seeds(target):
    for conversation in conversations():
        frames = [(control, msgpack.packb(message)) for control, message in conversation]
        if target == "decode":
            yield from (frame for _, frame in frames)
        else:
            yield b"".join(struct.pack("<BH", c, len(frame)) + frame for c, frame in frames)


def write_dictionary(path):
    schema = (ROOT / "common" / "wire" / "schema.c").read_text()
    words = set(re.findall(r'(?:FIELD\(\w+, |OF\(|")(\w+)[,"]', schema))
    path.write_text("".join(f'"\\x{0xA0 + len(word):02x}{word}"\n' for word in sorted(words)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS, help=" ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=600, help="for each (default: 600)")
    parser.add_argument("--build", type=Path, default=ROOT / "build" / "fuzz")
    parser.add_argument("--clang", default="clang-22")
    options = parser.parse_args()
    build = options.build
    settings = [
        f"-DCMAKE_C_COMPILER={options.clang}",
        "-DCMAKE_C_FLAGS=-fsanitize=fuzzer-no-link",
        "-DOPTFLEET_SANITIZE=ON",
        "-DOPTFLEET_WORKER=OFF",
    ]
    subprocess.run(["cmake", "-S", ROOT, "-B", build, "-G", "Ninja", *settings], check=True)
    subprocess.run(["ninja", "-C", build, *(f"fuzz-{t}" for t in options.targets)], check=True)
    write_dictionary(build / "words")
    os.nice(19)
    for target in options.targets:
        corpus = build / "corpus" / target
        corpus.mkdir(parents=True, exist_ok=True)
        for seed in seeds(target):
            (corpus / digest(seed).hex()).write_bytes(seed)
        flags = [
            f"-max_total_time={options.seconds}",
            f"-dict={build / 'words'}",
            f"-artifact_prefix={build}/{target}-",
            "-malloc_limit_mb=128",
            "-timeout=60",
        ]
        if subprocess.run([build / "bin" / f"fuzz-{target}", corpus, *flags]).returncode:
            sys.exit(f"fuzz-{target} found something")


if __name__ == "__main__":
    main()
