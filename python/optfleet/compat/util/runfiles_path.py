"""CompilerGym's folders. Only create_user_logs_dir() makes one."""

import getpass
import os
import time
from pathlib import Path

_Relative = str | os.PathLike[str]


def _folder(variable: str, under_home: str, homeless: str) -> Path:
    if os.environ.get(variable):
        return Path(os.environ[variable])
    if os.environ.get("HOME"):
        return Path.home() / under_home
    return Path(f"/tmp/compiler_gym_{getpass.getuser()}", homeless)


def site_data_path(relpath: _Relative) -> Path:
    """A path under $COMPILER_GYM_SITE_DATA, or its default."""
    return _folder("COMPILER_GYM_SITE_DATA", ".local/share/compiler_gym", "site_data") / relpath


def cache_path(relpath: _Relative) -> Path:
    """A path under $COMPILER_GYM_CACHE, or its default."""
    return _folder("COMPILER_GYM_CACHE", ".local/cache/compiler_gym", "cache") / relpath


def transient_cache_path(relpath: _Relative) -> Path:
    """A path under $COMPILER_GYM_TRANSIENT_CACHE, or by default in memory."""
    if forced := os.environ.get("COMPILER_GYM_TRANSIENT_CACHE"):
        return Path(forced, relpath)
    if os.path.isdir("/dev/shm"):
        return Path(f"/dev/shm/compiler_gym_{getpass.getuser()}", relpath)
    return cache_path(relpath)


def runfiles_path(relpath: _Relative) -> Path:
    """A path in the installed package, given from "compiler_gym/" on."""
    parts = Path(relpath).parts
    return Path(__file__).parents[1].joinpath(*parts[parts[:1] == ("compiler_gym",) :])


def create_user_logs_dir(name: str, dir: Path | None = None) -> Path:
    """Makes a new folder NAME/DATE/TIME, and points the link NAME/latest at it."""
    base = Path(dir or _folder("COMPILER_GYM_LOGS", "logs/compiler_gym", "logs")) / name
    moment = time.time()
    while True:
        stamp = time.strftime("%Y-%m-%d/%H-%M-%S", time.localtime(moment))
        try:
            (base / stamp).mkdir(parents=True)
            break
        except FileExistsError:
            moment += 1
    link = base / stamp / "latest"
    link.symlink_to(stamp)
    link.replace(base / "latest")
    return base / stamp
