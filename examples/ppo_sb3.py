"""Trains Stable-Baselines3's PPO to shrink programs, and scores it against -Oz on unseen ones."""

import numpy as np
import ppo_common
import torch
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


def train(
    fleet: optfleet.Fleet, options: optfleet.Options, seed: int, budget: ppo_common.Budget
) -> ppo_common.Policy:
    envs = VecEnv(fleet, ppo_common.ENV_ID, ppo_common.NUM_ENVS, **options)
    model = PPO(
        "MlpPolicy",
        VecMonitor(envs),
        n_steps=ppo_common.EPISODE_STEPS,
        batch_size=240,
        n_epochs=6,
        learning_rate=2e-3,
        gamma=0.9,
        gae_lambda=0.8,
        ent_coef=0.01,
        policy_kwargs={"features_extractor_class": Logarithms},
        stats_window_size=ppo_common.NUM_ENVS,
        seed=seed,
        device="cpu",
    )
    model.set_logger(Logger(None, []))  # the default makes a folder at each call of learn()
    going = True
    while going:
        model.learn(1, reset_num_timesteps=False)  # one rollout, and its update
        returns = [episode["r"] for episode in model.ep_info_buffer or ()]
        going = budget.record(model.num_timesteps, float(np.mean(returns)))
    envs.close()
    return lambda observations: model.predict(observations)[0]


if __name__ == "__main__":
    ppo_common.main("ppo_sb3", "PPO in Stable-Baselines3", train)
