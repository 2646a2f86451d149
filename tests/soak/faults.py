"""Trains across five hosts while parts are killed, stopped and cut off, and then without faults.

The states, rewards, observations and log rows of the two runs must be equal. Each host is a network
namespace with a disk that no other sees, on a bridge that reaches nothing else. Needs root.
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import OPTFLEET, Processes, check_log, descendants, read_line, run, until
from load import FLEET_LOAD, Trainer, logged_rows, train

GUN = Path("/usr/share/doc/zlib1g-dev/examples/gun.c")
HOSTS = ["broker", "logger", "worker1", "worker2", "trainer"]
ENDPOINT = "tcp://10.77.0.1:7455"
ENVS = 8
TRAINING = ["gun.c", "--envs", ENVS, "--episode-steps", 20, "--observe", "Autophase"]
PEER = ["--connect", ENDPOINT, "--keys", "peer.key"]
COMMANDS = {
    "broker": [OPTFLEET, "broker", "--bind=tcp://0.0.0.0:7455", "--logging", "--keys=broker.key"],
    "logger": [OPTFLEET, "logger", "--db", "run.db", *PEER],
    "worker1": [OPTFLEET, "worker", "--jobs", 1, *PEER],
    "worker2": [OPTFLEET, "worker", "--jobs", 1, *PEER],
    "trainer": [FLEET_LOAD, "train", *TRAINING, *PEER],
}
ENTER = 'mount --bind "$1/disks/$2" "$1/disk" && mount -t tmpfs none "$1/disks" && cd "$1/disk"'


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.running = {}
        (folder / "disk").mkdir()
        run("keygen", folder / "disks" / "broker")
        ip("link add switch type bridge")
        ip("link set switch up")
        for number, host in enumerate(HOSTS, 1):
            ip(f"netns add {host}")
            ip(f"link add {host} type veth peer name eth0 netns {host}")
            ip(f"link set {host} master switch up")
            ip(f"-n {host} address add 10.77.0.{number}/24 dev eth0")
            ip(f"-n {host} link set eth0 up")
            if host != "broker":
                self.disk(host).mkdir()
                shutil.copy(self.disk("broker") / "peer.key", self.disk(host))
        shutil.copy(GUN, self.disk("trainer"))

    def disk(self, host):
        return self.folder / "disks" / host

    def start(self, host):
        shell = ["sh", "-c", ENTER + ' && shift 2 && exec "$@"', "sh", self.folder, host]
        words = ["ip", "netns", "exec", host, *shell, *COMMANDS[host]]
        self.running[host] = subprocess.Popen(map(str, words), stdout=subprocess.PIPE, text=True)
        if host == "broker":
            assert read_line(self.running[host].stdout) == ENDPOINT, "it advertises its address"
        return self.running[host]

    def send(self, host, number):
        pid = self.running[host].pid
        for each in [*descendants(pid), pid]:
            with suppress(ProcessLookupError):
                os.kill(each, number)

    def kill(self, host, seconds):
        assert self.running[host].poll() is None, f"the {host} has ended by itself"
        self.send(host, signal.SIGKILL)
        self.running[host].communicate()
        time.sleep(seconds)
        self.start(host)

    def kill_job(self, host, _):
        os.kill(until(lambda: descendants(self.running[host].pid))[-1], signal.SIGKILL)

    def stop(self, host, seconds):
        self.send(host, signal.SIGSTOP)
        time.sleep(seconds)
        self.send(host, signal.SIGCONT)

    def partition(self, host, seconds):
        ip(f"link set {host} nomaster")
        time.sleep(seconds)
        ip(f"link set {host} master switch")

    def close(self):
        for host, process in self.running.items():
            if process.poll() is None:
                self.send(host, signal.SIGKILL)
                process.wait()


def train_with_faults(cluster, count, chance):
    faults = [(kind, host) for kind in ("kill", "stop") for host in HOSTS[:4]]
    faults += [("partition", host) for host in HOSTS] + [("kill_job", h) for h in HOSTS[2:4]]
    for host in chance.sample(HOSTS, len(HOSTS)):
        cluster.start(host)
    trainer = Trainer(cluster.running["trainer"])
    done = Counter()
    for number in range(1, count + 1):
        trainer.advance(2)  # a step that loses four workers in a row fails by design
        kind, host = chance.choice(faults)
        # Some outlast the silence after which a peer is given up, and some TCP's time-out.
        seconds = 12 if number % 100 == 0 else 6 if number % 20 == 0 else chance.uniform(0, 0.3)
        print(f"fault {number}: {kind} {host}, {seconds:.2f} s", file=sys.stderr)
        getattr(cluster, kind)(host, seconds)
        done[kind] += 1
    trainer.advance(2)
    last = trainer.stop()
    assert all(cluster.running[host].poll() is None for host in HOSTS[:4])
    cluster.running["logger"].terminate()
    cluster.running["logger"].wait()
    return last, done


def compare(folder, count, seed):
    with closing(Cluster(folder)) as cluster:
        last, done = train_with_faults(cluster, count, random.Random(seed))
    hurt, calm = cluster.disk("logger") / "run.db", folder / "calm.db"
    with closing(Processes()) as processes:
        flags = ["--rounds", last["round"], "--log", calm]
        expected = train(processes, *TRAINING, *flags, cwd=cluster.disk("trainer")).finish(1200)
    steps = last["round"] * ENVS
    assert last["digest"] == expected["digest"], "states, rewards or observations differ"
    check_log(hurt, steps)
    assert logged_rows(hurt) == logged_rows(calm), "the logs differ"
    print(f"{count} faults {dict(done)}: {steps} steps and rows, equal to a run with none")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.inside:
        # However this ends, the namespaces take the bridge and every process with them.
        private = ["unshare", "--net", "--pid", "--kill-child", "--mount-proc"]
        os.execvp("unshare", [*private, sys.executable, *sys.argv, "--inside"])
    assert os.getpid() == 1, "--inside is only for this script's own namespaces"
    Path("/run/netns").mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "none", "/run/netns"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), options.faults, options.seed)


if __name__ == "__main__":
    main()
