"""Flags as absl writes them: --name=value, and --name or --noname for a switch."""

import argparse
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, NoReturn

from optfleet.compat.errors import ServiceError
from optfleet.compat.util.registration import COMPILER_GYM_ENVS, make


class Flag(NamedTuple):
    name: str
    default: Any  # its type is the flag's
    help: str


NPROC = Flag("nproc", 0, "threads; by default one for each core")
BENCHMARK = Flag("benchmark", "", "a URI, such as file:///tmp/a.bc")
OUTPUT_DIR = Flag("output_dir", "", "the folder of a search's files")
ENVIRONMENT = (
    Flag("env", "", "the environment's id"),
    Flag("observation", "", "the observation space"),
    Flag("reward", "", "the reward space"),
    Flag("service", "", "a broker, as host:port"),
    Flag("ls_env", False, "list the ids, and stop"),
)


def parse(flags: Iterable[Flag], about: str | None, files: bool = False) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=about, allow_abbrev=False)
    switches = set()
    for name, default, text in flags:
        if isinstance(default, bool):
            switches.add(f"--{name}")
            parser.add_argument(f"--{name}", action="store_true", default=default, help=text)
            parser.add_argument(
                f"--no{name}", action="store_false", dest=name, help=argparse.SUPPRESS
            )
        else:
            parser.add_argument(f"--{name}", type=type(default), default=default, help=text)
    if files:
        parser.add_argument("files", nargs="*", metavar="FILE")
    words = []
    for word in sys.argv[1:]:
        name, _, value = word.partition("=")
        if name in switches and value.lower() in ("true", "1", "false", "0"):
            word = name if value.lower() in ("true", "1") else f"--no{name[2:]}"
        words.append(word)
    given = parser.parse_intermixed_args(words)
    if getattr(given, "ls_env", False):
        print("\n".join(sorted(COMPILER_GYM_ENVS)))
        sys.exit(0)
    return given


def make_env(given: argparse.Namespace) -> Any:
    if given.env not in COMPILER_GYM_ENVS:
        raise ValueError(f"--env must be one of {', '.join(COMPILER_GYM_ENVS)}")
    options = {
        "service": given.service,
        "benchmark": getattr(given, "benchmark", None),
        "observation_space": given.observation,
        "reward_space": given.reward,
    }
    return make(given.env, **{name: value for name, value in options.items() if value})


def run(main: Callable[[], int]) -> NoReturn:
    """Bad input gives one line and status 1."""
    try:
        sys.exit(main())
    except (ValueError, LookupError, OSError, ServiceError) as failure:
        sys.exit(f"error: {failure}")
