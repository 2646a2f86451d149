"""Collected batches in TorchRL's own replay buffers, value estimators and losses."""

import pytest
import torch
from tensordict import assert_close
from tensordict.nn import TensorDictModule
from torchrl import data, modules, objectives
from torchrl.collectors import Collector
from torchrl.objectives import value

from optfleet.torchrl import FleetEnv

ACTIONS = 5
FEATURES = 56
GAMMA = 0.9


class Network(torch.nn.Linear):
    def __init__(self, outputs):
        super().__init__(FEATURES, outputs)

    def forward(self, observation):
        return super().forward(observation.log1p() / 10)


def make_actor():
    return modules.ProbabilisticActor(
        TensorDictModule(Network(ACTIONS), ["observation"], ["logits"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=modules.MaskedCategorical,
        distribution_kwargs={"neg_inf": -1e8},  # discrete SAC multiplies by the logits
        return_log_prob=True,
    )


def make_critic():
    return modules.ValueOperator(Network(1), in_keys=["observation"])


@pytest.fixture(scope="module")
def collected(fleet, task):
    torch.manual_seed(0)
    env = FleetEnv(fleet, num_envs=4, action_mask="tried", **task)
    env.set_seed(0)
    collector = Collector(
        env,
        make_actor(),
        frames_per_batch=64,
        total_frames=64,
        auto_register_policy_transforms=False,
    )
    (frames,) = collector
    collector.shutdown()
    assert frames["next", "terminated"].any()
    assert (frames["next", "truncated"] & ~frames["next", "terminated"]).any()
    assert not frames["action_mask"].all()
    assert frames["action_mask"].gather(-1, frames["action"].unsqueeze(-1)).all()
    return frames


@pytest.fixture
def frames(collected):
    torch.manual_seed(0)
    return collected.clone()


@pytest.mark.parametrize(
    "storage", [data.ListStorage, data.LazyTensorStorage, data.LazyMemmapStorage]
)
@pytest.mark.parametrize("sampler", ["random", "without_replacement", "prioritised"])
def test_frames_come_back_from_a_replay_buffer_as_they_went_in(frames, storage, sampler):
    frames = frames.reshape(-1).set("number", torch.arange(64))
    samplers = {
        "random": data.RandomSampler,
        "without_replacement": data.SamplerWithoutReplacement,
        "prioritised": lambda: data.PrioritizedSampler(64, alpha=1.0, beta=1.0),
    }
    buffer = data.TensorDictReplayBuffer(
        storage=storage(64), sampler=samplers[sampler](), batch_size=16
    )
    rows = buffer.extend(frames)
    if sampler == "prioritised":
        buffer.update_priority(rows, (frames["number"] < 8).float())
    drawn = torch.cat([buffer.sample().select(*frames.keys(True, True)) for _ in range(4)])
    assert_close(drawn, frames[drawn["number"]], rtol=0, atol=0)
    if sampler == "without_replacement":
        assert sorted(drawn["number"].tolist()) == list(range(64))
    assert (drawn["number"] < 8).all() == (sampler == "prioritised")


@pytest.mark.parametrize(
    ("estimator", "settings", "decay"),
    [
        (value.GAE, {"lmbda": 0.5}, 0.5),
        (value.TD0Estimator, {}, 0.0),
        (value.TD1Estimator, {}, 1.0),
        (value.TDLambdaEstimator, {"lmbda": 0.5}, 0.5),
    ],
)
def test_value_targets_bootstrap_at_a_cut_but_not_at_a_true_end(frames, estimator, settings, decay):
    critic, after = make_critic(), frames["next"]
    with torch.no_grad():
        future = critic(after.clone())["state_value"]
        targets = estimator(gamma=GAMMA, value_network=critic, **settings)(frames)["value_target"]
    onward = torch.cat([targets[:, 1:], future[:, -1:]], dim=1)
    blend = torch.where(after["done"], future, (1 - decay) * future + decay * onward)
    torch.testing.assert_close(targets, after["reward"] + GAMMA * blend * ~after["terminated"])


def dqn():
    network = modules.QValueActor(
        Network(ACTIONS),
        in_keys=["observation"],
        spec=data.Categorical(ACTIONS),
        action_mask_key="action_mask",
    )
    loss = objectives.DQNLoss(network, action_space="categorical")
    objectives.SoftUpdate(loss, eps=0.99)
    return loss


def discrete_sac():
    values = TensorDictModule(Network(ACTIONS), ["observation"], ["action_value"])
    loss = objectives.DiscreteSACLoss(
        make_actor(), values, action_space="categorical", num_actions=ACTIONS
    )
    objectives.SoftUpdate(loss, eps=0.99)
    return loss


LOSSES = {
    "dqn": dqn,
    "ppo": lambda: objectives.ClipPPOLoss(make_actor(), make_critic()),
    "a2c": lambda: objectives.A2CLoss(make_actor(), make_critic()),
    "reinforce": lambda: objectives.ReinforceLoss(make_actor(), make_critic()),
    "discrete_sac": discrete_sac,
}


@pytest.mark.parametrize("name", LOSSES)
def test_an_update_moves_every_network_and_lowers_the_loss(frames, name):
    loss = LOSSES[name]()
    with torch.no_grad():
        frames = value.GAE(gamma=GAMMA, lmbda=0.9, value_network=make_critic())(frames).reshape(-1)

    def total():
        torch.manual_seed(1)
        return sum(term for key, term in loss(frames.clone()).items() if key.startswith("loss"))

    trained = [parameter for parameter in loss.parameters() if parameter.requires_grad]
    before, first = [parameter.clone() for parameter in trained], total()
    first.backward()
    torch.optim.Adam(trained, 1e-4).step()
    assert trained and not any(map(torch.equal, trained, before))
    assert total() < first
