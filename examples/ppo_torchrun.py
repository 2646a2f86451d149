"""Trains one PPO policy on several ranks, which share a fleet and its log.

    sbatch deploy/slurm/fleet.sbatch torchrun --standalone --nproc-per-node 2 \\
        examples/ppo_torchrun.py

On SIGTERM it finishes the rollout, flushes the log and saves a checkpoint, which the next start
goes on from.
"""

import argparse
import os
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecMonitor

import optfleet
from optfleet.sb3 import VecEnv


class Logarithms(FlattenExtractor):
    """Observations are counts, of very different sizes."""

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return observations.log1p()


def read_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Trains one PPO policy on torchrun's ranks.")
    add = parser.add_argument
    add("programs", nargs="*", default=["builtin-v0/sort", "builtin-v0/hash", "builtin-v0/graph"])
    add("--updates", type=int, default=100, help="in all, over every start (default: 100)")
    add("--envs", type=int, default=16, help="on each rank (default: 16)")
    add("--episode-steps", type=int, default=45, help="also a rollout's length (default: 45)")
    folder = Path(os.environ.get("OPTFLEET_RUN", "."))
    add("--checkpoint", type=Path, default=folder / "ppo.pt", help="default: $OPTFLEET_RUN/ppo.pt")
    flags = parser.parse_args()
    if "RANK" not in os.environ or not os.environ.get("OPTFLEET_BROKER"):
        parser.error("start this with torchrun, and name the ranks' fleet in $OPTFLEET_BROKER")
    return flags


def make_model(flags: argparse.Namespace, first_update: int) -> PPO:
    rank, ranks = dist.get_rank(), dist.get_world_size()
    envs = VecEnv(
        "llvm-autophase-ic-v0",
        num_envs=flags.envs,
        benchmarks=flags.programs,
        actions="autophase",
        action_histogram=True,
        max_episode_steps=flags.episode_steps,
        tags={"rank": rank, "first_update": first_update},
    )
    model = PPO(
        "MlpPolicy",
        VecMonitor(envs),
        n_steps=flags.episode_steps,
        batch_size=flags.envs * flags.episode_steps,
        learning_rate=2e-3,
        gamma=0.9,
        gae_lambda=0.8,
        ent_coef=0.01,
        policy_kwargs={"features_extractor_class": Logarithms},
        stats_window_size=flags.envs,
        seed=(first_update * ranks + rank) * flags.envs,  # no two environments share a seed
        device="cpu",
    )
    model.set_logger(Logger(None, []))
    return model


def keep_in_step(policy: torch.nn.Module, optimizer: torch.optim.Optimizer) -> None:
    """Ranks that start equal and average their gradients stay equal."""
    for parameter in policy.parameters():
        dist.broadcast(parameter.data, src=0)

    def average(*_: object) -> None:
        for parameter in policy.parameters():
            if parameter.grad is not None:
                dist.all_reduce(parameter.grad)
                parameter.grad /= dist.get_world_size()

    optimizer.register_step_pre_hook(average)


def save(model: PPO, updates: int, path: Path) -> None:
    policy, partial = model.policy, path.with_suffix(".partial")
    state = {"policy": policy.state_dict(), "optimizer": policy.optimizer.state_dict()}
    torch.save({**state, "updates": updates}, partial)
    partial.replace(path)


def on_any_rank(condition: bool) -> bool:
    votes = torch.tensor(int(condition))
    dist.all_reduce(votes)
    return bool(votes)


def main() -> None:
    flags = read_flags()
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    torch.set_num_threads(1)  # the network is small, and the workers need the cores
    dist.init_process_group("gloo")

    saved = torch.load(flags.checkpoint) if flags.checkpoint.exists() else {}
    updates = saved.get("updates", 0)
    with optfleet.default_fleet() as fleet:
        model = make_model(flags, updates)
        if saved:
            model.policy.load_state_dict(saved["policy"])
            model.policy.optimizer.load_state_dict(saved["optimizer"])
        keep_in_step(model.policy, model.policy.optimizer)
        while updates < flags.updates and not on_any_rank(stopping.is_set()):
            model.learn(1, reset_num_timesteps=False)  # one rollout, and its update
            updates += 1
            fleet.flush()
            dist.barrier()  # so that no checkpoint is ahead of the log
            if dist.get_rank() == 0:
                save(model, updates, flags.checkpoint)
                mean = np.mean([episode["r"] for episode in model.ep_info_buffer or ()])
                print(f"update {updates}: mean return {mean:.3f}", file=sys.stderr)
    norm = np.linalg.norm(model.policy.parameters_to_vector())
    sys.stdout.write(f"rank {dist.get_rank()}: {model.num_timesteps} steps, weight norm {norm}\n")
    sys.stdout.flush()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
