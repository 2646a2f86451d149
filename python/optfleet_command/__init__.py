"""The `optfleet` command. It is outside the package so that it need not import NumPy."""

import importlib.util
import os
import signal
import sys


def find() -> str:
    """Returns the path of the executable that was installed with the package."""
    spec = importlib.util.find_spec("optfleet")
    for folder in (spec and spec.submodule_search_locations) or ():
        path = os.path.join(folder, "bin", "optfleet")
        if os.path.isfile(path):
            return path
    raise FileNotFoundError("the optfleet package lacks bin/optfleet; install it again")


def main() -> None:
    """Replaces this process with the executable."""
    # Python ignores these, and an ignored signal stays ignored across exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.environ.setdefault("OPTFLEET_PYTHON", sys.executable)  # which writes Parquet for it
    path = find()
    os.execv(path, [path, *sys.argv[1:]])
