"""What RLlib's env runners build, made here as they make it. Nothing in this file starts Ray."""

import multiprocessing
import pickle

import gymnasium
import numpy as np
import pytest
from ray import cloudpickle
from ray.rllib.algorithms.ppo import PPOConfig

import optfleet
from optfleet.rllib import FleetEnv, FleetVectorEnv, configure

ID = "llvm-autophase-ic-v0"


def test_configure_gives_runners_a_native_vector_on_one_fleet(fleet, calm):
    for config in (
        configure(PPOConfig(), ID, num_envs=3, fleet=fleet, **calm),
        configure(PPOConfig(), fleet.make_vec(ID, 3, **calm)),
        configure(configure(PPOConfig(), fleet, ID, 3, action_mask="tried"), fleet, ID, **calm),
    ):
        assert config.gym_env_vectorize_mode == "vector_entry_point"
        config = cloudpickle.loads(cloudpickle.dumps(config.copy()))
        envs = config.env(config.env_config | {"num_envs": config.num_envs_per_env_runner})
        assert (envs.batch.fleet, envs.num_envs) == (fleet, 3)
        assert envs.batch.options == fleet.make_batch(ID, **calm).options


def test_mistakes_raise_before_any_runner_starts(fleet):
    for words, make in (
        ("Autophase", lambda: configure(PPOConfig(), fleet, "llvm-ir-ic-v0")),
        ("max_episode_steps", lambda: configure(PPOConfig(), fleet, max_episode_steps=-1)),
        ("vector_entry_point", lambda: FleetVectorEnv({"fleet": fleet})),
        ("configure", lambda: FleetEnv({"fleet": fleet, "num_envs": 2})),
    ):
        with pytest.raises(optfleet.UsageError, match=words):
            make()


@pytest.mark.parametrize("mask", [None, "tried"])
def test_the_vector_equals_single_environments_in_next_step_mode(logged, task, mask):
    fleet, rows = logged
    settings = {"fleet": fleet, "action_mask": mask, **task}
    ours = FleetVectorEnv({**settings, "num_envs": 3})
    theirs = gymnasium.vector.SyncVectorEnv([lambda: FleetEnv(settings)] * 3)
    assert ours.observation_space == theirs.observation_space
    assert ours.metadata["autoreset_mode"] == theirs.metadata["autoreset_mode"]
    np.testing.assert_equal(ours.reset(seed=2)[0], theirs.reset(seed=6)[0])
    ended, taken = np.zeros(3, bool), 0
    for actions in np.random.default_rng(0).integers(5, size=(20, 3)):
        step = ours.step(actions)
        np.testing.assert_equal(step[:4], theirs.step(actions)[:4])
        assert step[0] in ours.observation_space
        taken, ended = taken + (~ended).sum(), step[2] | step[3]
    assert len(rows()) == 2 * taken < 120
    partly = [envs.reset(options={"reset_mask": np.arange(3) == 1})[0] for envs in (ours, theirs)]
    np.testing.assert_equal(*partly)


def test_runners_with_consecutive_seeds_share_no_order_of_programs(fleet, programs):
    orders = set()
    for seed in (1, 2):
        envs = FleetVectorEnv({"fleet": fleet, "benchmarks": programs, "num_envs": 2})
        resets = [envs.reset(seed=seed if number == 0 else None) for number in range(12)]
        orders.update(zip(*(info["benchmark"] for _, info in resets), strict=True))
    assert len(orders) == 4


def test_an_env_config_with_programs_in_memory_works_in_a_spawned_process(fleet):
    program = optfleet.Program.from_source("int f(int x) { int y = x; return y; }")
    settings = configure(PPOConfig(), fleet, benchmarks=[program]).env_config
    code = (
        "import pickle; make, settings = pickle.loads(sent);"
        "pipe.send(make(settings).reset()[1]['state_id'])"
    )
    ours, theirs = multiprocessing.Pipe()
    variables = {"sent": pickle.dumps((FleetEnv, settings)), "pipe": theirs}
    child = multiprocessing.get_context("spawn").Process(target=exec, args=(code, variables))
    child.start()
    child.join()
    assert child.exitcode == 0
    assert ours.recv() == fleet.make(benchmark=program).reset()[1]["state_id"]
