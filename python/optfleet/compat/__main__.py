"""Runs a script that was written for CompilerGym, unedited."""

import importlib.util
import os
import runpy
import sys

from optfleet.compat import _aliases, _gym

_USAGE = "usage: python -m optfleet.compat (SCRIPT | -m MODULE) [ARGUMENT...]"


def _reach_children() -> None:
    """multiprocessing hands sys.path to its children; any other child inherits PYTHONPATH."""
    names = ["compiler_gym", "gym"] if _gym.IS_STAND_IN else ["compiler_gym"]
    folders = [str(_aliases.BOOT / name) for name in names]
    sys.path[1:1] = folders
    inherited = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join([*folders, inherited] if inherited else folders)


def _misuse(message: str) -> int:
    print(message, file=sys.stderr)
    return 2


def _run_module(name: str) -> int:
    if name.partition(".")[0] == "compiler_gym":
        name = "optfleet.compat" + name.removeprefix("compiler_gym")
    try:
        found = importlib.util.find_spec(name)
    except ModuleNotFoundError:
        found = None
    if found is None:
        return _misuse(f"optfleet.compat: no module is named {sys.argv[0]}")
    runpy.run_module(name, run_name="__main__", alter_sys=True)
    return 0


def _run_script(path: str) -> int:
    if not os.path.exists(path):
        return _misuse(f"optfleet.compat: no script is at {path}")
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    runpy.run_path(os.path.abspath(path), run_name="__main__")
    return 0


def main(arguments: list[str]) -> int:
    """Runs the script or module that `arguments` name, and returns the exit status."""
    if arguments[:1] in (["-h"], ["--help"]):
        print(_USAGE)
        return 0
    is_module = arguments[:1] == ["-m"]
    sys.argv = arguments[1:] if is_module else arguments
    if not sys.argv:
        return _misuse(_USAGE)
    _reach_children()
    return _run_module(sys.argv[0]) if is_module else _run_script(sys.argv[0])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
