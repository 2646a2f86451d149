"""Drives fleet-load (tests/soak), for the end-to-end tests and the soaks."""

import json
import os
import subprocess
import threading
from pathlib import Path

from harness import BUILD, PATIENCE, query, until

FLEET_LOAD = BUILD / "bin" / "fleet-load"


def start_load(processes, *args, **options):
    process = subprocess.Popen([FLEET_LOAD, *map(str, args)], text=True, **options)
    processes.started.append(process)
    return process


class Trainer:
    """A running `fleet-load train`. `rounds` fills with the lines that it prints."""

    def __init__(self, process):
        self.process = process
        self.rounds = []
        self.reader = threading.Thread(
            target=lambda: self.rounds.extend(map(json.loads, process.stdout)), daemon=True
        )
        self.reader.start()

    def advance(self, rounds):
        goal = len(self.rounds) + rounds
        until(lambda: len(self.rounds) >= goal or self.process.poll() is not None)
        assert len(self.rounds) >= goal, "the trainer has ended"

    def finish(self, timeout=4 * PATIENCE):
        assert self.process.wait(timeout) == 0
        self.reader.join()
        return self.rounds[-1]

    def stop(self):
        self.process.terminate()
        return self.finish()


def train(processes, *args, **options):
    return Trainer(start_load(processes, "train", *args, stdout=subprocess.PIPE, **options))


def resident_mib(pid):
    return (
        int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20
    )


def logged_rows(db):
    """All rows, with each episode's random id replaced by its rank."""
    columns = "step, benchmark_uri, state_id, action, next_state_id, reward, terminated, truncated"
    ranks = {}
    rows = query(db, f"SELECT episode_id, {columns}, outcome FROM Transitions")
    return [(ranks.setdefault(episode, len(ranks)), *rest) for episode, *rest in rows]


def tiny_program(folder, number=0):
    path = Path(folder) / f"tiny{number}.ll"
    path.write_text(f"define i32 @f(i32 %x) {{\n %y = add i32 %x, {number}\n ret i32 %y\n}}\n")
    return path
