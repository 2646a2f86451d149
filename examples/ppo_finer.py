"""Trains Stable-Baselines3's PPO to inline, or to choose passes for each function.

    python examples/ppo_finer.py inlining
    python examples/ppo_finer.py function

It prints the share of -Oz's bytes that the policy saves on programs that it has not seen.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from ppo_common import positive
from ppo_sb3 import Logarithms
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv

import optfleet

NUM_ENVS = 4
_NAMES = "bignum btree compress graph hash image interpreter json matrix regex sort sudoku"
_PROGRAMS = [f"builtin-v0/{name}" for name in _NAMES.split()]
TRAIN, TEST = _PROGRAMS[0::2], _PROGRAMS[1::2]


def score(
    env: gymnasium.Env[Any, Any], programs: Sequence[str], policy: Callable[[Any], Any]
) -> float:
    """The mean return of one episode on each program."""
    total = 0.0
    for program in programs:
        observation, _ = env.reset(options={"benchmark": program})
        over = False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(int(policy(observation)))
            total += float(reward)
            over = terminated or truncated
    return total / len(programs)


def train(make_env: Callable[[], gymnasium.Env[Any, Any]], steps: int, seed: int) -> PPO:
    """Rewards are shares of a few percent, which PPO learns better from as percentages."""
    scaled = [lambda: gymnasium.wrappers.TransformReward(make_env(), lambda r: 100 * float(r))]
    model = PPO(
        "MlpPolicy",
        DummyVecEnv(scaled * NUM_ENVS),
        n_steps=min(64, max(2, steps // NUM_ENVS)),
        batch_size=min(64, max(2, steps // NUM_ENVS)),
        learning_rate=2e-3,
        gamma=0.5,  # a decision has little effect on later ones
        policy_kwargs={"features_extractor_class": Logarithms},
        seed=seed,
        device="cpu",
    )
    model.set_logger(Logger(None, []))
    return model.learn(steps)


def main() -> None:
    """Trains, and compares the policy with a random one."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("env", choices=["inlining", "function"])
    parser.add_argument("--steps", type=positive, default=5000)
    parser.add_argument("--programs", type=positive, default=len(TRAIN), help="in each set")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with optfleet.Fleet() as fleet:
        make_env = partial(gymnasium.make, f"optfleet/llvm-{arguments.env}-v0", fleet=fleet)
        options = {"dense": True} if arguments.env == "inlining" else {}
        training = partial(make_env, benchmarks=TRAIN[: arguments.programs], **options)
        model = train(training, arguments.steps, arguments.seed)
        env, unseen = make_env(), TEST[: arguments.programs]
        rng = np.random.default_rng(arguments.seed)
        ppo = score(env, unseen, lambda seen: model.predict(seen, deterministic=True)[0])
        random = score(env, unseen, lambda _: rng.integers(env.action_space.n))
    print(json.dumps({"ppo": ppo, "random": random}))


if __name__ == "__main__":
    main()
