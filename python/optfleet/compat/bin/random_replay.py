"""Replays the best sequence that a random search left in a folder."""

from pathlib import Path

from optfleet.compat.bin import _flags
from optfleet.compat.random_search import replay_actions_from_logs


def main() -> int:
    """Runs the command, and returns its exit status."""
    given = _flags.parse([*_flags.ENVIRONMENT, _flags.BENCHMARK, _flags.OUTPUT_DIR], __doc__)
    with _flags.make_env(given) as env:
        replay_actions_from_logs(env, Path(given.output_dir).expanduser(), given.benchmark)
    return 0


if __name__ == "__main__":
    _flags.run(main)
