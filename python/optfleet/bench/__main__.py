"""Benchmarks from Python. Run them while the host is idle."""

import argparse
import subprocess
import sys

from optfleet import Error
from optfleet.bench import binding, rl
from optfleet.bench.peer import command as peer


def main() -> int:
    parser = argparse.ArgumentParser("python -m optfleet.bench", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in (("rl", rl), ("peer", peer), ("binding", binding)):
        about = module.__doc__ or ""
        command = commands.add_parser(name, help=about.partition("\n")[0], description=about)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args()
    try:
        return int(arguments.run(arguments))
    except (Error, OSError, subprocess.SubprocessError) as failure:
        sys.exit(f"optfleet.bench: {failure}")


if __name__ == "__main__":
    sys.exit(main())
