"""Searches at random for a benchmark's best sequence of passes."""

import math

from optfleet.compat.bin import _flags
from optfleet.compat.bin._flags import Flag
from optfleet.compat.random_search import random_search

_FLAGS = (
    *_flags.ENVIRONMENT,
    _flags.BENCHMARK,
    _flags.NPROC,
    _flags.OUTPUT_DIR,
    Flag("runtime", 0.0, "seconds; by default until Ctrl-C"),
    Flag("patience", 0, "steps without a new best before a restart; 0 is the number of actions"),
    Flag("skip_done", False, "a step that ends its episode cannot be the best"),
    Flag("fail_threshold", -math.inf, "exit with status 1 if the best reward is lower"),
    Flag("ls_reward", False, "list the reward spaces, and stop"),
)


def main() -> int:
    """Runs the command, and returns its exit status."""
    given = _flags.parse(_FLAGS, __doc__)
    if given.ls_reward:
        with _flags.make_env(given) as env:
            print("\n".join(sorted(env.reward.spaces)))
        return 0
    best = random_search(
        lambda: _flags.make_env(given),
        given.output_dir or None,
        given.runtime,
        given.patience,
        given.nproc,
        given.skip_done,
    ).episode_reward
    if best < given.fail_threshold:
        raise ValueError(f"the best reward, {best:.3f}, is below {given.fail_threshold}")
    return 0


if __name__ == "__main__":
    _flags.run(main)
