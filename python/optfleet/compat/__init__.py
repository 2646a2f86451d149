"""CompilerGym 0.2.5's API on a fleet.

Importing this package also makes `compiler_gym` and, without an old Gym, `gym` importable.
"""

from optfleet.compat import _aliases, _gym, datasets, envs, errors, service, spaces, views, wrappers
from optfleet.compat.compiler_env_state import (
    CompilerEnvState,
    CompilerEnvStateReader,
    CompilerEnvStateWriter,
)
from optfleet.compat.envs import COMPILER_GYM_ENVS, CompilerEnv
from optfleet.compat.errors import ValidationError
from optfleet.compat.random_search import random_search
from optfleet.compat.util.debug_util import get_debug_level, get_logging_level, set_debug_level
from optfleet.compat.util.download import download
from optfleet.compat.util.registration import make
from optfleet.compat.util.runfiles_path import cache_path, site_data_path, transient_cache_path
from optfleet.compat.util.version import __version__
from optfleet.compat.validate import validate_states
from optfleet.compat.validation_result import ValidationResult

__all__ = [
    "COMPILER_GYM_ENVS",
    "CompilerEnv",
    "CompilerEnvState",
    "CompilerEnvStateReader",
    "CompilerEnvStateWriter",
    "ValidationError",
    "ValidationResult",
    "__version__",
    "cache_path",
    "datasets",
    "download",
    "envs",
    "errors",
    "get_debug_level",
    "get_logging_level",
    "make",
    "random_search",
    "service",
    "set_debug_level",
    "site_data_path",
    "spaces",
    "transient_cache_path",
    "validate_states",
    "views",
    "wrappers",
]

# CompilerGym has a file for nearly every class, and some scripts import from those.
_MERGED = {
    "envs.llvm": "compute_observation specs",
    "envs.llvm.datasets": "anghabench cbench chstone clgen csmith jotaibench llvm_stress poj104",
    "errors": "dataset_errors download_errors service_errors validation_errors",
    "spaces": "box commandline dict discrete named_discrete permutation scalar sequence "
    "space_sequence tuple",
    "views": "observation observation_space_spec reward",
    "wrappers": "counter fork time_limit validation",
}

_aliases.install("compiler_gym", __name__, _MERGED)
if _gym.IS_STAND_IN:
    _aliases.install("gym", _gym.gym.__name__)
