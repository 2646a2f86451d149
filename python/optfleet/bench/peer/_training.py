"""A whole PPO run, of which only the environment's time is kept. It needs Stable-Baselines3."""

import time
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import FlattenExtractor

from optfleet import ACTION_SETS, ACTIONS, Fleet
from optfleet.sb3 import VecEnv

_ENVS = 32
_INDICES = [[one.flag for one in ACTIONS].index(flag) for flag in ACTION_SETS["autophase"]]

Played = list[tuple[str, list[int]]]  # a program, and the standard actions of an episode on it


class _Logarithms(FlattenExtractor):
    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return observations.log1p()


class _Timed(VecEnv):
    """Adds up the time in its own calls, and notes each episode that ends."""

    def __init__(self, fleet: Fleet, env_id: str, paths: list[str], steps: int) -> None:
        task: Any = {"actions": "autophase", "action_histogram": True, "max_episode_steps": steps}
        super().__init__(fleet, env_id, _ENVS, benchmarks=paths, **task)
        self.seconds = 0.0
        self.played: Played = []
        self._taken: list[list[int]] = [[] for _ in range(_ENVS)]

    def reset(self) -> Any:
        start = time.perf_counter()
        observations = super().reset()
        self.seconds += time.perf_counter() - start
        return observations

    def step(self, actions: np.ndarray) -> Any:
        start = time.perf_counter()
        _, _, ended, infos = result = super().step(actions)
        self.seconds += time.perf_counter() - start
        for index, action in enumerate(actions):
            self._taken[index].append(_INDICES[action])
            if ended[index]:
                self.played.append((infos[index]["benchmark"], self._taken[index]))
                self._taken[index] = []
        return result


def train(
    fleet: Fleet, env_id: str, paths: list[str], episode_steps: int, steps: int
) -> tuple[float, Played]:
    """Returns the environment's seconds a step. The settings are examples/ppo_sb3.py's."""
    torch.set_num_threads(1)
    envs = _Timed(fleet, env_id, paths, episode_steps)
    model = PPO(
        "MlpPolicy",
        envs,
        n_steps=episode_steps,
        batch_size=_ENVS * episode_steps // 6,
        n_epochs=6,
        learning_rate=2e-3,
        gamma=0.9,
        gae_lambda=0.8,
        ent_coef=0.01,
        policy_kwargs={"features_extractor_class": _Logarithms},
        seed=0,
        device="cpu",
    )
    model.set_logger(Logger(None, []))
    model.learn(steps)
    return envs.seconds / model.num_timesteps, envs.played
