"""Runs deploy/slurm on a real Slurm, which has two node daemons on this host.

    sudo .venv/bin/python tests/deploy/slurm.py [CHECK...]

That Slurm has no authentication, so it gets a network namespace with nothing but loopback.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import sandbox
from sandbox import DEPLOY, ROOT, check_log, count_rows, daemon, output, query, until

CONFIG = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
AuthInfo=cred_expire=5
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
NodeName=a NodeHostname=localhost NodeAddr=127.0.0.1 Port=6820 CPUs=4
NodeName=b NodeHostname=localhost NodeAddr=127.0.0.1 Port=6821 CPUs=4
PartitionName=low Nodes=a,b Default=YES PriorityTier=1
PartitionName=high Nodes=a,b PriorityTier=2
"""
FLEET, WORKERS = DEPLOY / "slurm/fleet.sbatch", DEPLOY / "slurm/workers.sbatch"

# Steps until SIGTERM or the file `stop`, and only then flushes.
STEPPER = """
import os, pathlib, signal, time
import optfleet
run, signals, steps = pathlib.Path(os.environ["OPTFLEET_RUN"]), [], 0
signal.signal(signal.SIGTERM, lambda *_: signals.append(1))
with optfleet.default_fleet() as fleet:
    envs = fleet.make_vec("llvm-ic-v0", 4, max_episode_steps=9, autoreset_mode="same_step")
    envs.reset(seed=0)
    while not signals and not (run / "stop").exists():
        envs.step(envs.action_space.sample())
        steps += 4
        time.sleep(0.02)
print(f"took {steps} steps")
"""


def submit(*words, **variables):
    return output("sbatch", "--parsable", *words, env={**os.environ, **variables}).strip()


def field(job, name):
    return re.findall(rf"\b{name}=(\S+)", output("scontrol", "show", "job", job))


def wait_for_end(job, expected="COMPLETED"):
    until(lambda: not output("squeue", "--noheader", "--jobs", job))
    assert set(field(job, "JobState")) == {expected}, field(job, "JobState")


def said(job):
    path = Path(f"slurm-{job}.out")
    return path.read_text() if path.exists() else ""


def steps_taken(job):
    return [int(count) for count in re.findall(r"(\d+) steps", said(job))]


def workers_of(run):
    words = ["optfleet", "status", "--json", "--connect", run / "fleet.json"]
    return json.loads(output(*words))["workers"]


def grows(run):
    before = count_rows(run / "log.db")
    until(lambda: count_rows(run / "log.db") > before)


def start_stepper(*options):
    job = submit(*options, FLEET, sys.executable, "-c", STEPPER)
    return job, Path(f"optfleet-{job}").absolute()


def finish_stepper(job, run):
    (run / "stop").touch()
    wait_for_end(job)
    check_log(run / "log.db", sum(steps_taken(job)))
    assert not (run / "fleet.json").exists()


def two_jobs_share_a_node():
    jobs = [start_stepper("--nodelist=a") for _ in range(2)]
    for _, run in jobs:
        grows(run)
        assert run.stat().st_mode & 0o777 == 0o700
        assert (run / "fleet.json").stat().st_mode & 0o777 == 0o600
    one, two = (json.loads((run / "fleet.json").read_text()) for _, run in jobs)
    assert one["endpoint"] != two["endpoint"] and one["secret"] != two["secret"]
    intruder = submit(FLEET, "true", OPTFLEET_RUN=str(jobs[0][1]))
    wait_for_end(intruder, "FAILED")
    assert "another job uses" in said(intruder)
    for job, run in jobs:
        finish_stepper(job, run)


def workers_come_from_other_nodes_and_an_array():
    job, run = start_stepper("--nodes=2", "--hold")
    array = submit("--array=1-2", WORKERS, run)
    until(lambda: field(array, "JobState") == ["RUNNING"] * 2)
    output("scontrol", "release", job)
    until(lambda: len(workers_of(run)) == 4)
    output("scancel", f"{array}_1")
    until(lambda: len(workers_of(run)) == 3)
    grows(run)
    finish_stepper(job, run)
    wait_for_end(f"{array}_2")


def preemption_loses_nothing():
    job, run = start_stepper("--nodelist=a")
    array = submit("--nodelist=b", "--array=1", WORKERS, run)
    grows(run)
    urgent = submit("--partition=high", "--nodelist=a", "--exclusive", "--wrap=true")
    wait_for_end(urgent)
    assert "PREEMPTION" in said(job)
    (before,) = steps_taken(job)
    check_log(run / "log.db", before)
    grows(run)
    until(lambda: len(workers_of(run)) == 2)  # the array's worker found the new broker
    finish_stepper(job, run)
    assert len(steps_taken(job)) == 2
    wait_for_end(array)


def failures_end_the_job():
    jobs = {
        "name the trainer": submit(FLEET),
        "no command 'absent'": submit(FLEET, "absent"),
        "'optfleet worker' cannot run": submit(FLEET, "sleep", 300, OPTFLEET_WORKER_FLAGS="--no"),
        "name the fleet's folder": submit(WORKERS),
        "fleet.json": submit(WORKERS, "nowhere", OPTFLEET_WAIT="1s"),
        "": submit(FLEET, "sh", "-c", "exit 7"),
    }
    for message, job in jobs.items():
        wait_for_end(job, "FAILED")
        assert message in said(job)
    assert field(jobs[""], "ExitCode") == ["7:0"]


def torchrun_goes_on_after_a_requeue():
    scratch = Path("scratch").absolute()
    scratch.mkdir()
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    trainer = [ROOT / "examples/ppo_torchrun.py", "--updates=30", "--envs=4", "--episode-steps=10"]
    job = submit("--nodelist=a", FLEET, *torchrun, *trainer, TMPDIR=str(scratch))
    run = Path(f"optfleet-{job}").absolute()
    until((run / "log.db").exists)
    until(lambda: "update 1:" in said(job))
    output("scontrol", "requeuehold", job)
    until(lambda: field(job, "JobState") == ["PENDING"])
    assert len(steps_taken(job)) == 2
    check_log(run / "log.db", sum(steps_taken(job)))
    before = query(run / "log.db", "SELECT * FROM Transitions")

    shutil.rmtree(scratch)
    scratch.mkdir()
    output("scontrol", "release", job)
    until((run / "fleet.json").exists)
    grows(run)
    wait_for_end(job)
    check_log(run / "log.db", 2 * 30 * 4 * 10)
    assert query(run / "log.db", "SELECT * FROM Transitions")[: len(before)] == before
    assert len(before) < sum(steps_taken(job)) == 2400
    by_rank = "SELECT value, count(*) FROM Transitions JOIN Tags USING (episode_id) "
    assert query(run / "log.db", by_rank + "WHERE name = 'rank' GROUP BY 1") == [
        (0, 1200),
        (1, 1200),
    ]
    norms = re.findall(r"weight norm (\S+)", said(job))
    assert norms[0] == norms[1] != norms[2] == norms[3]


CHECKS = [
    failures_end_the_job,
    two_jobs_share_a_node,
    workers_come_from_other_nodes_and_an_array,
    preemption_loses_nothing,
    torchrun_goes_on_after_a_requeue,
]


def nodes_are_idle():
    states = subprocess.run(["sinfo", "-ho", "%t"], capture_output=True, text=True, check=False)
    return states.stdout.split() == ["idle"]


def main(folder):
    # Slurm's getaddrinfo() fails on a host whose only address is 127.0.0.1.
    output("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
    (folder / "slurm.conf").write_text(CONFIG.format(folder=folder))
    os.environ.update(SLURM_CONF=f"{folder}/slurm.conf", OPTFLEET_WORKER_FLAGS="--jobs 1")
    with (
        daemon("slurmctld", "slurmctld", "-D"),
        daemon("slurmd-a", "slurmd", "-D", "-N", "a"),
        daemon("slurmd-b", "slurmd", "-D", "-N", "b"),
    ):
        until(nodes_are_idle)
        for check in [globals()[name] for name in sys.argv[1:]] or CHECKS:
            check()
            print("ok:", check.__name__.replace("_", " "))


if __name__ == "__main__":
    sandbox.need("slurmctld", "slurmd", "sbatch")
    sandbox.isolated(main)
