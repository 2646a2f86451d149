"""FleetEnv under TorchRL's collectors and in its child processes, all on one fleet."""

import functools
import multiprocessing

import numpy as np
import pytest
import torch
from tensordict import assert_close
from torchrl import collectors
from torchrl import envs as rl

from optfleet.torchrl import FleetEnv

ID = "llvm-autophase-ic-v0"


class Greedy(torch.nn.Linear):
    """A plain module, which TorchRL calls with every observation."""

    def forward(self, observation):
        return super().forward(observation).argmax(-1)


def check_against_single_environments(fleet, options, frames):
    """`frames` has whole episodes of one program, with time as its last dimension."""
    single = fleet.make(ID, **options)
    for episode in frames.reshape(-1, 3):
        np.testing.assert_array_equal(episode["observation"][0], single.reset()[0])
        for frame in episode:
            observation, reward, _, truncated, _ = single.step(frame["action"].item())
            np.testing.assert_array_equal(frame["next", "observation"], observation)
            assert frame["next", "reward"].item() == np.float32(reward)
            assert frame["next", "done"].item() == truncated


@pytest.fixture
def options(calm):
    return {**calm, "benchmarks": ["builtin-v0/hash"]}


@pytest.fixture
def fork_server():
    """As under spawn, a child gets everything by pickle; but torch is imported once for all."""
    before = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_forkserver_preload(["optfleet.torchrl", "torchrl.collectors"])
    multiprocessing.set_start_method("forkserver", force=True)
    yield
    multiprocessing.set_start_method(before, force=True)


def test_a_spawned_parallel_env_equals_a_serial_one(fleet, task):
    make = functools.partial(FleetEnv, ID, 2, fleet=fleet, **task)
    plan = torch.randint(5, (10, 2, 2), generator=torch.Generator().manual_seed(0))
    rollouts = []
    for env in (rl.ParallelEnv(2, make, mp_start_method="spawn"), rl.SerialEnv(2, make)):
        try:
            rl.check_env_specs(env)
            env.set_seed(0)
            actions = iter(plan)
            rollouts.append(
                env.rollout(
                    len(plan),
                    lambda observation, actions=actions: next(actions),
                    break_when_any_done=False,
                )
            )
        finally:
            env.close()
    assert rollouts[0].shape == (2, 2, 10)
    assert_close(*rollouts, rtol=0, atol=0)


def test_a_forked_parallel_env_reconnects(fleet, options):
    env = rl.ParallelEnv(
        2, functools.partial(FleetEnv, fleet, ID, **options), mp_start_method="fork"
    )
    try:
        check_against_single_environments(fleet, options, env.rollout(6, break_when_any_done=False))
    finally:
        env.close()


def test_the_single_collector_gathers_true_steps_and_takes_a_checkpoint(fleet, options):
    collector = collectors.Collector(
        FleetEnv(fleet, ID, 2, **options), Greedy(56, 4), frames_per_batch=12, total_frames=24
    )
    batches = list(collector)
    collector.load_state_dict(collector.state_dict())
    collector.shutdown()
    assert [frames.shape for frames in batches] == [(2, 6)] * 2
    check_against_single_environments(fleet, options, torch.cat(batches))


@pytest.mark.usefixtures("fork_server")
@pytest.mark.parametrize("kind", [collectors.MultiSyncCollector, collectors.MultiAsyncCollector])
def test_a_collector_of_two_processes_gathers_true_steps_and_logs_them(logged, options, kind):
    fleet, rows = logged
    make = functools.partial(FleetEnv, fleet, ID, 2, **options)
    collector = kind([make, make], frames_per_batch=12, total_frames=36)
    try:
        batches = [frames.clone() for frames in collector]
    finally:
        collector.shutdown()
    assert sum(frames.numel() for frames in batches) == 36
    assert len(rows()) >= 36  # an asynchronous collector runs ahead
    for frames in batches:
        check_against_single_environments(fleet, options, frames)
