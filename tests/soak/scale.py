"""How far a fleet scales. Each measure prints a line of JSON for each of its points, on loopback.

linear    stand-in workers that wait 5 ms, 1 to 256 of them, against the ideal
ceiling   the broker's most steps a second, and its CPU per step
capacity  1,000 worker connections and 100,000 open environments on one broker
workers   2 real workers against 1, with 64 uncached environments on gun.c
kill      how long a killed worker of a private fleet delays its episodes on gun.c
"""

import argparse
import json
import os
import signal
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Processes, descendants, status, until
from load import resident_mib, start_load, tiny_program, train

GUN = "/usr/share/doc/zlib1g-dev/examples/gun.c"


def show(**figures):
    print(json.dumps({k: round(v, 3) if isinstance(v, float) else v for k, v in figures.items()}))


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def stand_in_fleet(processes, workers, wait_us):
    broker = processes.serve("broker")
    flags = ["--connect", broker.endpoint, "--count", workers, "--wait-us", wait_us]
    start_load(processes, "stand-ins", *flags)
    until(lambda: len(status(broker.endpoint)["workers"]) == workers)
    return broker


def sample(broker, seconds, count="misses"):
    """Steps a second by the broker's own clock, and its CPU microseconds for each."""
    before, cpu = status(broker.endpoint), cpu_seconds(broker.pid)
    time.sleep(seconds)
    after, cpu = status(broker.endpoint), cpu_seconds(broker.pid) - cpu
    steps = after["cache"][count] - before["cache"][count]
    return steps * 1000 / (after["uptime_ms"] - before["uptime_ms"]), cpu * 1e6 / steps


def keep_busy(processes, broker, program, envs, *flags):
    flags = ["--envs", envs, "--group", max(envs // 16, 1), "--episode-steps", 1000, *flags]
    trainer = train(processes, program, "--connect", broker.endpoint, *flags)
    trainer.advance(5)  # the first steps are shared
    return trainer


def linear(program):
    for workers in (1, 4, 16, 64, 256):
        with closing(Processes()) as processes:
            broker = stand_in_fleet(processes, workers, 5000)
            keep_busy(processes, broker, program, 32 * workers)
            rate, cpu_us = sample(broker, 4)
            ideal = workers * 200
            show(workers=workers, steps_per_second=rate, of_linear=rate / ideal, cpu_us=cpu_us)


def ceiling(program):
    for count, flags in (("misses", []), ("hits", ["--actions", 1, "--episode-steps", 5])):
        with closing(Processes()) as processes:
            broker = stand_in_fleet(processes, 32, 0)
            keep_busy(processes, broker, program, 8192, *flags)
            rate, cpu_us = sample(broker, 5, count)
            show(steps=count, steps_per_second=rate, cpu_us=cpu_us, per_core_second=1e6 / cpu_us)


def capacity(program):
    with closing(Processes()) as processes:
        broker = stand_in_fleet(processes, 1000, 5000)
        trainer = train(processes, program, "--connect", broker.endpoint, "--envs", 100000)
        trainer.advance(3)  # the first two are mostly shared steps
        report = status(broker.endpoint)
        show(
            workers=len(report["workers"]),
            workers_used=sum(worker["answered"] > 0 for worker in report["workers"]),
            workers_lost=report["counters"]["deaths"],
            environments=100000,
            seconds_per_round=(trainer.rounds[2]["ms"] - trainer.rounds[1]["ms"]) / 1000,
            broker_mib=resident_mib(broker.pid),
            client_mib=resident_mib(trainer.process.pid),
            failures=trainer.rounds[2]["failures"],
        )
        trainer.process.kill()


def real_rate(count, group):
    with closing(Processes()) as processes:
        flags = ["--workers", count, "--cache-mb", 0, "--observe", "Autophase", "--group", group]
        trainer = train(processes, GUN, "--rounds", 46, *flags)
        return 64 * 45 * 1000 / (trainer.finish()["ms"] - trainer.rounds[0]["ms"])


def workers(_):
    for group in (64, 16):
        pairs = [(real_rate(1, group), real_rate(2, group)) for _ in range(3)]
        one, two = map(statistics.median, zip(*pairs, strict=True))
        show(stepping_together=group, one=one, two=two, ratio=two / one)


def kill(_):
    """The delay is the time of the three rounds from the kill, less that in a run without one."""

    def three_rounds(at, killing):
        with closing(Processes()) as processes:
            flags = ["--workers", 2, "--observe", "Autophase", "--rounds", at + 4]
            trainer = train(processes, GUN, *flags)
            until(lambda: len(trainer.rounds) >= at)
            if killing:
                os.kill(descendants(trainer.process.pid)[-1], signal.SIGKILL)  # a job process
            digest = trainer.finish()["digest"]
            return trainer.rounds[at + 2]["ms"] - trainer.rounds[at - 1]["ms"], digest

    for at in (10, 25, 40):
        (calm_ms, expected), (hurt_ms, digest) = three_rounds(at, False), three_rounds(at, True)
        assert digest == expected
        show(killed_at_step=at, delay_seconds=(hurt_ms - calm_ms) / 1000)


def main():
    measures = {f.__name__: f for f in (linear, ceiling, capacity, workers, kill)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=measures)
    with tempfile.TemporaryDirectory() as folder:
        measures[parser.parse_args().measure](tiny_program(folder))


if __name__ == "__main__":
    main()
