"""Trains TorchRL's PPO to shrink programs, and scores it against -Oz on unseen ones."""

from typing import Any

import numpy as np
import ppo_common
import torch
from numpy.typing import NDArray
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import ExplorationType, RewardSum, TransformedEnv, set_exploration_type
from torchrl.modules import MLP, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import optfleet
from optfleet.torchrl import FleetEnv


class Network(torch.nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.layers = MLP(inputs, outputs, num_cells=[64, 64])

    def forward(self, observation: torch.Tensor) -> Any:
        return self.layers(observation.log1p())  # counts, of very different sizes


def update(loss: ClipPPOLoss, optimizer: torch.optim.Optimizer, frames: TensorDictBase) -> None:
    for _ in range(6):
        for rows in torch.split(torch.randperm(len(frames)), 240):
            terms = loss(frames[rows])
            optimizer.zero_grad()
            (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
            torch.nn.utils.clip_grad_norm_(loss.parameters(), 0.5)
            optimizer.step()


def train(
    fleet: optfleet.Fleet, options: optfleet.Options, seed: int, budget: ppo_common.Budget
) -> ppo_common.Policy:
    torch.manual_seed(seed)
    base = FleetEnv(fleet, ppo_common.ENV_ID, ppo_common.NUM_ENVS, **options)
    env = TransformedEnv(base, RewardSum())
    env.set_seed(seed)
    inputs = env.observation_spec["observation"].shape[-1]
    actor = ProbabilisticActor(
        TensorDictModule(Network(inputs, env.action_spec.n), ["observation"], ["logits"]),
        in_keys=["logits"],
        distribution_class=torch.distributions.Categorical,
        return_log_prob=True,
    )
    critic = ValueOperator(Network(inputs, 1), in_keys=["observation"])
    advantage = GAE(gamma=0.9, lmbda=0.8, value_network=critic)
    loss = ClipPPOLoss(actor, critic, entropy_coeff=0.01, normalize_advantage=True)
    optimizer = torch.optim.Adam(loss.parameters(), 2e-3)
    size = ppo_common.NUM_ENVS * ppo_common.EPISODE_STEPS
    collector = Collector(env, actor, frames_per_batch=size, auto_register_policy_transforms=False)
    for number, frames in enumerate(collector, 1):
        with torch.no_grad():
            advantage(frames)
        update(loss, optimizer, frames.reshape(-1))
        returns = frames["next", "episode_reward"][frames["next", "done"]]
        if not budget.record(number * size, returns.mean().item()):
            break
    collector.shutdown()

    def policy(observations: NDArray[np.float32]) -> Any:
        with torch.no_grad(), set_exploration_type(ExplorationType.RANDOM):
            given = TensorDict(observation=observations, batch_size=[len(observations)])
            return actor(given)["action"].numpy()

    return policy


if __name__ == "__main__":
    ppo_common.main("ppo_torchrl", "PPO in TorchRL", train)
