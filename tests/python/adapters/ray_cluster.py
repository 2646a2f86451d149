"""Runs RLlib's PPO on a local Ray cluster whose env runners share one fleet.

    python tests/python/adapters/ray_cluster.py

It is a command, and no part of the default run, because of how Ray starts: it asks cloud metadata
addresses where it is, even with usage statistics off. So this first moves into a network namespace
that has nothing but loopback, and does not start Ray unless that worked.
"""

import contextlib
import math
import os
import pathlib
import socket
import sqlite3
import subprocess
import sys
import tempfile

import optfleet
import optfleet.rllib

RUNNERS = 2
ENVS = 4
EPISODE_STEPS = 5
BATCH = 120
TASK = {
    "benchmarks": ["builtin-v0/sort", "builtin-v0/hash"],
    "actions": "autophase",
    "max_episode_steps": EPISODE_STEPS,
}


def isolate(file=__file__):
    """Runs the file again, in a new network namespace and with a scratch HOME."""
    with tempfile.TemporaryDirectory(prefix="ray") as home:
        pathlib.Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        variables = {
            **os.environ,
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        variables.pop("RAY_ADDRESS", None)
        # With a PID namespace too, no process of Ray's can outlive the run.
        unshare = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
        script = 'ip link set lo up && timeout 600 "$@"; exit $?'
        command = [*unshare, "sh", "-c", script, "sh", sys.executable, file, "--isolated"]
        return subprocess.run(command, env=variables).returncode


def check_isolation():
    interfaces = [name for _, name in socket.if_nameindex()]
    quiet = ("RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER")
    if (
        interfaces != ["lo"]
        or any(os.environ.get(name) != "0" for name in quiet)
        or not (pathlib.Path.home() / "ray_bootstrap_config.yaml").is_file()
    ):
        sys.exit(f"not isolated (interfaces: {interfaces}); run this file without arguments")


def make_config(fleet, runners, **options):
    from ray.rllib.algorithms.ppo import PPOConfig

    config = (
        PPOConfig()
        .env_runners(num_env_runners=runners, sample_timeout_s=300)
        .training(train_batch_size_per_learner=BATCH, minibatch_size=60, num_epochs=1)
        .debugging(seed=0)
    )
    return optfleet.rllib.configure(config, fleet, num_envs=ENVS, **TASK, **options)


def train_once(algorithm):
    result = algorithm.train()
    assert result["env_runners"]["episode_len_mean"] == EPISODE_STEPS
    assert result["env_runners"]["episode_return_mean"] > 0
    assert math.isfinite(result["learners"]["default_policy"]["total_loss"])
    return result["env_runners"]["num_env_steps_sampled"]


def weights(algorithm):
    return {key: value.tolist() for key, value in algorithm.get_module().get_state().items()}


def runners_share_one_fleet(folder):
    with optfleet.Fleet(workers=2, log=folder / "log.db") as fleet:
        algorithm = make_config(fleet, RUNNERS).build_algo()
        before = weights(algorithm)
        sampled = train_once(algorithm)
        trained = weights(algorithm)
        runners = algorithm.env_runner_group.foreach_env_runner(
            lambda runner: (os.getpid(), runner.env.unwrapped.batch.fleet.endpoint),
            local_env_runner=False,
        )
        algorithm.save_to_path(folder / "checkpoint")
        algorithm.stop()
        assert len({pid for pid, _ in runners} - {os.getpid()}) == RUNNERS
        assert {endpoint for _, endpoint in runners} == {fleet.endpoint}
    with contextlib.closing(sqlite3.connect(folder / "log.db")) as log:
        (rows,) = log.execute("SELECT count(*) FROM Transitions").fetchone()
    assert rows == sampled >= BATCH, (rows, sampled)
    assert trained != before
    print(f"ok: {RUNNERS} runners took {sampled} steps, and the log has each")
    return trained


def a_checkpoint_goes_on_with_a_new_fleet(folder, trained):
    with optfleet.Fleet(workers=2) as fleet:
        algorithm = make_config(fleet, 0).build_algo()
        algorithm.restore_from_path(folder / "checkpoint")
        assert weights(algorithm) == trained
        train_once(algorithm)
        algorithm.stop()
    print("ok: a checkpoint went on with a new fleet")


def the_masking_module_reads_the_masks():
    from ray.rllib.core.rl_module import RLModuleSpec
    from ray.rllib.examples.rl_modules.classes.action_masking_rlm import ActionMaskingTorchRLModule

    with optfleet.Fleet(workers=2) as fleet:
        config = make_config(fleet, 0, action_mask="effective")
        config.rl_module(rl_module_spec=RLModuleSpec(ActionMaskingTorchRLModule))
        algorithm = config.build_algo()
        train_once(algorithm)
        episodes = algorithm.env_runner.sample(num_episodes=ENVS)
        algorithm.stop()
    idle = [info["action_had_no_effect"] for one in episodes for info in one.get_infos()[1:]]
    assert idle and not any(idle)
    print("ok: with masks, every action had an effect")


def main():
    check_isolation()
    import ray

    ray.init(include_dashboard=False, _node_ip_address="127.0.0.1")
    try:
        folder = pathlib.Path.home()
        a_checkpoint_goes_on_with_a_new_fleet(folder, runners_share_one_fleet(folder))
        the_masking_module_reads_the_masks()
    finally:
        ray.shutdown()


if __name__ == "__main__":
    sys.exit(main() if sys.argv[1:] == ["--isolated"] else isolate())
