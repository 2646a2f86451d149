"""Trains TorchRL's discrete CQL from a log alone, and scores it against the log's own policy."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gain import compare
from numpy.typing import NDArray
from tensordict import TensorDict
from torchrl.data import Categorical
from torchrl.modules import MLP, QValueActor
from torchrl.objectives import DiscreteCQLLoss, SoftUpdate

import optfleet
from optfleet.log.torchrl import LogReplayBuffer

ENV_ID = "llvm-autophase-ic-v0"
TASK: optfleet.Options = {
    "actions": "autophase",
    "action_histogram": True,
    "action_mask": "tried",
    "max_episode_steps": 20,
}
_BUILTIN = "bignum btree compress graph hash image interpreter json ledger matrix regex sort sudoku"
_PROGRAMS = [f"builtin-v0/{name}" for name in _BUILTIN.split()]
TRAIN_PROGRAMS, TEST_PROGRAMS = _PROGRAMS[1::2], _PROGRAMS[0::2]
TAGS = {"policy": "random"}
RANDOM_EPISODES = 10  # for each test program; a trained policy always plays the same one

Policy = Callable[[NDArray[Any], NDArray[np.bool_]], Any]  # from observations and masks to actions


def random_policy(seed: int) -> Policy:
    rng = np.random.default_rng(seed)
    return lambda _, masks: np.where(masks, rng.random(masks.shape), -1).argmax(axis=1)


def play(
    fleet: optfleet.Fleet, programs: list[str], policy: Policy, tags: Any = None
) -> NDArray[np.float64]:
    """An episode on each program. Returns log(size after -Oz / size at its end)."""
    options: optfleet.Options = {**TASK, "tags": tags}
    batch = fleet.make_batch(ENV_ID, len(programs), **options)
    step = batch.reset(benchmark=programs)
    while (going := ~(step.terminated | step.truncated)).any():
        masks = step.info["action_mask"][going].astype(np.bool_)
        step = batch.step(step.ids[going], policy(step.observations[going], masks))
    ratios = np.divide(batch.observe("IrInstructionCountOz"), batch.observe("IrInstructionCount"))
    logs: NDArray[np.float64] = np.log(ratios)
    return logs


def collect(path: Path, episodes: int) -> None:
    programs = [TRAIN_PROGRAMS[at % len(TRAIN_PROGRAMS)] for at in range(episodes)]
    with optfleet.Fleet(log=path) as fleet:
        play(fleet, programs, random_policy(0), TAGS)


class Network(torch.nn.Module):
    def __init__(self, observations: torch.Tensor, actions: int) -> None:
        super().__init__()
        logs = observations.log1p()  # counts, of very different sizes
        self.mean, self.scale = logs.mean(0), logs.std(0) + 0.3
        self.layers = MLP(len(self.mean), actions, num_cells=[64, 64])

    def forward(self, observation: torch.Tensor) -> Any:
        return self.layers((observation.log1p() - self.mean) / self.scale)


def train(log: optfleet.Log, updates: int, seed: int) -> Policy:
    torch.manual_seed(seed)
    buffer = LogReplayBuffer(log)
    actions = len(log.environment.action_names)
    actor = QValueActor(
        Network(buffer.sample(4096)["observation"], actions),
        in_keys=["observation"],
        spec=Categorical(actions),
        action_mask_key="action_mask",
    )
    loss = DiscreteCQLLoss(actor, action_space="categorical")
    loss.make_value_estimator(gamma=0.5)
    target = SoftUpdate(loss, tau=0.02)
    optimizer = torch.optim.Adam(loss.parameters(), 3e-3)
    for _ in range(updates):
        rows = buffer.sample(256)
        rows["next", "reward"] *= 10  # most are a hundredth of what -Oz gains
        terms = loss(rows)
        optimizer.zero_grad()
        (terms["loss_qvalue"] + 0.01 * terms["loss_cql"]).backward()
        optimizer.step()
        target.step()

    def policy(observations: NDArray[Any], masks: NDArray[np.bool_]) -> Any:
        given = {"observation": observations.astype(np.float32), "action_mask": masks}
        with torch.no_grad():
            return actor(TensorDict(given, [len(masks)]))["action"].numpy()

    return policy


def describe(result: dict[str, Any]) -> str:
    lines = [
        f"Trained on {result['transitions']} logged transitions.",
        f"Size after -Oz / size reached, on {len(TEST_PROGRAMS)} unseen programs:",
        f"  CQL {result['cql']:.3f}, random {result['random']:.3f}; gain {result['gain']:.3f}",
    ]
    for name, bounds in result["gain_intervals"].items():
        span = "needs two or more" if bounds is None else "{:.3f} to {:.3f}".format(*bounds)
        lines.append(f"  95% interval of the gain, over {name}: {span}")
    return "\n".join(lines)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, not {text}")
    return int(text)


def run(path: Path, flags: argparse.Namespace) -> dict[str, Any]:
    if not path.exists():
        print(f"Logging {flags.episodes} random episodes", file=sys.stderr)
        collect(path, flags.episodes)
    log = optfleet.Log(path, tags=TAGS, programs=TRAIN_PROGRAMS, replay=False)
    print(f"Training from {log}", file=sys.stderr)
    policies = [train(log, flags.updates, seed) for seed in range(flags.seeds)]
    with optfleet.default_fleet() as fleet:
        trained = np.array([play(fleet, TEST_PROGRAMS, policy) for policy in policies])
        random = play(fleet, TEST_PROGRAMS * RANDOM_EPISODES, random_policy(1))
    result = compare("cql", trained, random.reshape(RANDOM_EPISODES, -1).mean(axis=0))
    return {**result, "transitions": len(log)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--log", type=Path, help="keeps the log here, or trains from the one that is here")
    add("--episodes", type=positive, default=360, help="to log (default: %(default)s)")
    add("--updates", type=positive, default=600, help="for each seed (default: %(default)s)")
    add("--seeds", type=positive, default=3, help="policies to train (default: %(default)s)")
    add("--json", action="store_true", help="print the result as JSON")
    flags = parser.parse_args()
    torch.set_num_threads(1)  # the network is small
    with tempfile.TemporaryDirectory() as folder:
        try:
            result = run(flags.log or Path(folder, "random.db"), flags)
        except optfleet.Error as failure:
            sys.exit(str(failure))
    print(json.dumps(result) if flags.json else describe(result))


if __name__ == "__main__":
    main()
