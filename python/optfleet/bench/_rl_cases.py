"""The rows of `python -m optfleet.bench rl`."""

import argparse
import itertools
import logging
import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from tensordict.nn import TensorDictModule, TensorDictModuleBase
from torchrl import collectors, data, envs, modules, objectives
from torchrl.objectives import value

from optfleet import ACTIONS, Fleet
from optfleet.torchrl import FleetEnv

Call = Callable[[], object]
Factory = Callable[..., Any]

EPISODE_STEPS = 45
ENVS = 3  # in a serial, parallel or batched environment
COLLECTOR_PROCESSES = 2
BATCH = 128
BUFFER_ROWS = 10_000
WIDTH = 128
GAMMA = 0.99


class Case(NamedTuple):
    name: str
    cached: bool | None  # None if the timed call does not use the fleet
    opener: Callable[[], AbstractContextManager[Call]]

    def open(self) -> AbstractContextManager[Call]:
        # The workers need the other cores. TorchRL raises this again whenever it ends processes.
        torch.set_num_threads(1)
        return self.opener()


class _Policy(TensorDictModuleBase):
    """Random, or else the same random episode over and over, which the cache then holds."""

    def __init__(self, seed: int, repeats: bool) -> None:
        super().__init__()
        self.in_keys, self.out_keys = [], ["action"]
        self.seed, self.repeats, self.calls = seed, repeats, 0

    def forward(self, frame: Any) -> Any:
        turn = self.calls % EPISODE_STEPS if self.repeats else self.calls
        self.calls += 1
        generator = torch.Generator().manual_seed(self.seed * 1_000_003 + turn)
        return frame.set("action", torch.randint(len(ACTIONS), frame.shape, generator=generator))


def _transformed(make: Factory) -> Any:
    scale = envs.ObservationNorm(0.0, 0.01, in_keys=["observation"])
    return envs.TransformedEnv(make(), envs.Compose(envs.StepCounter(), envs.RewardSum(), scale))


_ENVS: dict[str, Callable[[Factory], Any]] = {
    "single": lambda make: make(),
    "serial": lambda make: envs.SerialEnv(ENVS, make),
    "parallel": lambda make: envs.ParallelEnv(ENVS, make),
    "batched": lambda make: make(num_envs=ENVS),
    "transformed": _transformed,
}


@contextmanager
def _rollout(kind: str, make: Factory, policy: _Policy, frames: int) -> Iterator[Call]:
    env = _ENVS[kind](make)

    def call(steps: int) -> object:
        if policy.repeats:
            policy.calls = 0
        return env.rollout(steps, policy, break_when_any_done=False)

    try:
        call(EPISODE_STEPS if policy.repeats else 1)
        yield partial(call, frames)
    finally:
        env.close(raise_if_closed=False)


@contextmanager
def _collect(kind: str, make: Factory, policy: _Policy, frames: int) -> Iterator[Call]:
    factory, source = {
        "single": (collectors.Collector, make),
        "sync": (collectors.MultiSyncCollector, [make] * COLLECTOR_PROCESSES),
        "async": (collectors.MultiAsyncCollector, [make] * COLLECTOR_PROCESSES),
    }[kind]
    collector = factory(
        source,
        policy,
        frames_per_batch=frames + frames % COLLECTOR_PROCESSES,
        total_frames=-1,
        trust_policy=True,
        auto_register_policy_transforms=False,
    )
    try:
        batches = iter(collector)
        for _ in range(COLLECTOR_PROCESSES * EPISODE_STEPS // frames + 1 if policy.repeats else 0):
            next(batches)
        yield partial(next, batches)
    finally:
        collector.shutdown()


class _Network(torch.nn.Module):
    def __init__(self, frames: Any, outputs: int) -> None:
        super().__init__()
        self.layers = modules.MLP(frames["observation"].shape[-1], outputs, num_cells=[WIDTH] * 2)

    def forward(self, observation: torch.Tensor) -> Any:
        return self.layers(observation.log1p())


def _actor(frames: Any) -> Any:
    return modules.ProbabilisticActor(
        TensorDictModule(_Network(frames, len(ACTIONS)), ["observation"], ["logits"]),
        in_keys=["logits"],
        distribution_class=torch.distributions.Categorical,
        return_log_prob=True,
    )


def _critic(frames: Any) -> Any:
    return modules.ValueOperator(_Network(frames, 1), in_keys=["observation"])


def _values(frames: Any) -> Any:
    return TensorDictModule(_Network(frames, len(ACTIONS)), ["observation"], ["action_value"])


_STORAGES = {"tensor": data.LazyTensorStorage, "memmap": data.LazyMemmapStorage}

_ESTIMATORS = {
    "GAE": partial(value.GAE, lmbda=0.95),
    "TD(0)": value.TD0Estimator,
    "TD(1)": value.TD1Estimator,
    "TD(lambda)": partial(value.TDLambdaEstimator, lmbda=0.95),
}

_LOSSES: dict[str, Callable[[Any], Any]] = {
    "DQN": lambda frames: objectives.DQNLoss(
        modules.QValueActor(
            _Network(frames, len(ACTIONS)),
            in_keys=["observation"],
            spec=data.Categorical(len(ACTIONS)),
        ),
        action_space="categorical",
    ),
    "PPO": lambda frames: objectives.ClipPPOLoss(_actor(frames), _critic(frames)),
    "A2C": lambda frames: objectives.A2CLoss(_actor(frames), _critic(frames)),
    "discrete SAC": lambda frames: objectives.DiscreteSACLoss(
        _actor(frames), _values(frames), action_space="categorical", num_actions=len(ACTIONS)
    ),
}


def _repeated(frames: Any, count: int) -> Any:
    flat = frames.reshape(-1)
    return flat[torch.arange(count) % len(flat)]


@contextmanager
def _replay(operation: str, storage: str, collected: Factory) -> Iterator[Call]:
    rows = _repeated(collected(), BUFFER_ROWS)
    sampler = data.SamplerWithoutReplacement() if operation == "iterate" else data.RandomSampler()
    buffer = data.TensorDictReplayBuffer(
        storage=_STORAGES[storage](BUFFER_ROWS), sampler=sampler, batch_size=BATCH
    )
    buffer.extend(rows)
    calls: dict[str, Call] = {
        "populate": partial(buffer.extend, rows),
        "sample": buffer.sample,
        "iterate": partial(list, buffer),
    }
    yield calls[operation]


@contextmanager
def _estimate(name: str, collected: Factory) -> Iterator[Call]:
    frames = collected()
    estimator = _ESTIMATORS[name](gamma=GAMMA, value_network=_critic(frames))
    with torch.no_grad():
        yield lambda: estimator(frames.copy())


@contextmanager
def _update(name: str, collected: Factory) -> Iterator[Call]:
    frames = collected()
    with torch.no_grad():
        frames = _ESTIMATORS["GAE"](gamma=GAMMA, value_network=_critic(frames))(frames.copy())
    batch = _repeated(frames, BATCH)
    batch["action_log_prob"] = torch.full((BATCH,), 1 / len(ACTIONS)).log()
    loss = _LOSSES[name](frames)
    targets = objectives.SoftUpdate(loss, eps=0.99) if name in ("DQN", "discrete SAC") else None
    optimiser = torch.optim.Adam(loss.parameters(), 1e-4)

    def call() -> None:
        optimiser.zero_grad()
        terms = [term for key, term in loss(batch.copy()).items() if key.startswith("loss")]
        torch.stack(terms).sum().backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        if targets:
            targets.step()

    yield call


def _stepping_cases(make: Factory, cached: bool, flags: argparse.Namespace) -> Iterator[Case]:
    for group, kinds, opener in (
        ("env", _ENVS, _rollout),
        ("collector", ("single", "sync", "async"), _collect),
    ):
        for kind in kinds:
            policy = _Policy(flags.seed, cached)
            yield Case(f"{group} {kind}", cached, partial(opener, kind, make, policy, flags.frames))


def _learning_cases(make: Factory, flags: argparse.Namespace) -> Iterator[Case]:
    @cache
    def collected() -> Any:
        policy = _Policy(flags.seed, False)
        return make(num_envs=ENVS).rollout(flags.frames, policy, break_when_any_done=False)

    for operation, storage in itertools.product(("populate", "sample", "iterate"), _STORAGES):
        opener = partial(_replay, operation, storage, collected)
        yield Case(f"replay {operation} {storage}", None, opener)
    for name in _ESTIMATORS:
        yield Case(f"value {name}", None, partial(_estimate, name, collected))
    for name in _LOSSES:
        yield Case(f"update {name}", None, partial(_update, name, collected))


@contextmanager
def open_cases(flags: argparse.Namespace) -> Iterator[list[Case]]:
    logging.getLogger("torchrl").setLevel(logging.ERROR)  # it would write among the results
    torch.manual_seed(flags.seed)
    multiprocessing.set_forkserver_preload([__name__])  # so that PyTorch is imported once for all
    multiprocessing.set_start_method("forkserver", force=True)
    with Fleet(flags.workers, cache_mb=0) as uncached, Fleet(flags.workers) as cached:
        # A failure that ended an episode would put the repeating policy out of step.
        options: Any = {"max_episode_steps": EPISODE_STEPS, "on_failure": "continue"}
        cold, warm = (
            partial(FleetEnv, fleet, flags.env, benchmark=flags.program, **options)
            for fleet in (uncached, cached)
        )
        cold().reset()  # so that a bad program or id is one error, not one in each row
        yield [
            *_stepping_cases(cold, False, flags),
            *_stepping_cases(warm, True, flags),
            *_learning_cases(warm, flags),
        ]
