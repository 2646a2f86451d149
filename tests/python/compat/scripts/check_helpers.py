import contextlib
import io
import logging
import os
import re
from pathlib import Path

import compiler_gym
import numpy as np
from compiler_gym import errors, spaces
from compiler_gym.spaces.scalar import Scalar
from compiler_gym.third_party.autophase import AUTOPHASE_FEATURE_DIM, AUTOPHASE_FEATURE_NAMES
from compiler_gym.util import statistics
from compiler_gym.util.executor import Executor
from compiler_gym.util.gym_type_hints import OptionalArgumentValue, RewardType
from compiler_gym.util.logging import init_logging
from compiler_gym.util.runfiles_path import create_user_logs_dir
from compiler_gym.util.shell_format import emph, indent, plural
from compiler_gym.util.timer import Timer, humanize_duration, humanize_duration_hms
from compiler_gym.util.truncate import truncate
from compiler_gym.views.observation import ObservationView
from support import check, raises, run_checks


@check
def inner_modules_are_importable(env):
    assert Scalar is spaces.Scalar and isinstance(env.observation, ObservationView)
    assert (AUTOPHASE_FEATURE_DIM, AUTOPHASE_FEATURE_NAMES[51]) == (56, "TotalInsts")


@check
def errors_have_their_parents(_):
    for name, parents in {
        "SessionNotFound": [errors.ServiceError],
        "ServiceOSError": [errors.ServiceError, OSError],
        "ServiceInitError": [errors.ServiceError, OSError],
        "ServiceTransportError": [errors.ServiceError, OSError],
        "EnvironmentNotSupported": [errors.ServiceInitError],
        "ServiceIsClosed": [errors.ServiceError, TypeError],
        "BenchmarkInitError": [OSError],
        "DatasetInitError": [OSError],
        "TooManyRequests": [errors.DownloadFailed],
    }.items():
        assert list(getattr(errors, name).__bases__) == parents
    assert repr(errors.ValidationError(type="a")) == "ValidationError(type='a', data={})"


@check
def spaces_hold_their_values(_):
    small = spaces.Scalar("small", 0, 3, int)
    assert [small.contains(x) for x in (1, 1.0, 4, np.int64(1))] == [True, False, False, True]
    text = spaces.Sequence("text", (1, 2), str)
    assert [text.contains(x) for x in ("", "a", b"a")] == [False, True, False]
    named = spaces.NamedDiscrete("ab", name="named")
    both = spaces.Dict({"b": small, "a": named}, name="both")
    assert repr(both) == "Dict(a:NamedDiscrete([a, b]), b:int<0,3>)"
    assert (repr(text), repr(spaces.Scalar("any"))) == ("str_list<>[1,2])", "float64")
    assert named == spaces.NamedDiscrete("ab", name="named") != spaces.NamedDiscrete("ab", name="")
    assert small == spaces.Scalar("small", 0, 3, int) != spaces.Scalar("small", 0, 4, int)
    order = spaces.Permutation("order", spaces.Scalar("member", 0, 2, np.int64))
    assert sorted(order.sample()) == [0, 1, 2]
    many = spaces.SpaceSequence("many", named, (1, 2))
    assert [many.contains(x) for x in ([], [1, 0], [2])] == [False, True, False]
    for space in (small, spaces.Box(0, 1, "box", (2,)), spaces.Tuple([named], "tuple")):
        assert space.contains(space.sample())
    rise = spaces.DefaultRewardFromObservation("X")
    assert [rise.update([], [value], None) for value in (2, 5)] == [2, 3]


@check
def durations_and_text_are_formatted(_):
    assert " ".join(map(humanize_duration, (0, 5e-7, 5e-6, 0.5, 1.5, 59, 100))) == (
        "0.0ns 500.0ns 5.0us 500.0ms 1.500s 59.000s 100.0s"
    )
    assert humanize_duration_hms(100000) == "27:46:40"
    lines = []
    with Timer("work", print_fn=lines.append) as timer:
        assert timer.time > 0
    assert lines == [f"work in {timer}"] and timer.time == timer.time and Timer().time == 0
    assert truncate("abcdefghij\nkl\nm", 7, 2) == "abcd...\nkl..."
    assert truncate("abcdefghij\nkl\nm", 7, 2, tail=True) == "kl\nm"
    assert (emph(1), indent("a\nb", 1), plural(2, "a", "b")) == (
        "\033[1m\033[94m1\033[0m",
        " a\n b",
        "b",
    )
    assert RewardType is float and OptionalArgumentValue.UNCHANGED.name == "UNCHANGED"


@check
def means_are_zero_where_undefined(_):
    assert [statistics.geometric_mean(x) for x in ([], [1, 0], [-1, 2], [1, 4])] == [0, 0, 0, 2]
    assert (statistics.arithmetic_mean([1, 2]), statistics.stdev([1, 2])) == (1.5, 0.5)
    assert (statistics.arithmetic_mean([]), statistics.stdev([])) == (0, 0)


@check
def folders_follow_the_environment(_):
    assert compiler_gym.cache_path("a") == Path(os.environ["COMPILER_GYM_CACHE"], "a")
    assert compiler_gym.site_data_path("a") == Path(os.environ["COMPILER_GYM_SITE_DATA"], "a")
    assert compiler_gym.transient_cache_path("a").parent.name.startswith("compiler_gym_")
    first, second = create_user_logs_dir("run"), create_user_logs_dir("run")
    assert re.search(r"/logs/run/\d{4}-\d\d-\d\d/\d\d-\d\d-\d\d$", str(first))
    assert first != second == (first.parents[1] / "latest").resolve() and first.is_dir()


@check
def logging_has_levels_and_a_format(_):
    assert (compiler_gym.get_debug_level(), compiler_gym.get_logging_level()) == (0, logging.ERROR)
    compiler_gym.set_debug_level(2)
    assert compiler_gym.get_logging_level() == logging.INFO
    compiler_gym.set_debug_level(0)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        init_logging(logger=logging.getLogger("mine"))
    logging.getLogger("mine").info("hello")
    assert re.fullmatch(r"\d{4} \d\d:\d\d:\d\d mine\] hello\n", printed.getvalue())


@check
def executors_run_jobs(_):
    assert repr(Executor(type="local")) == (
        "Executor(type=<Type.LOCAL: 'local'>, slurm_partition=None, cpus=1, gpus=0, "
        "timeout_hours=12, block=True)"
    )
    for kind, elsewhere in (("local", True), ("debug", False)):
        with Executor(type=kind).get_executor(Path("jobs")) as executor:
            job = executor.submit(os.getpid)
            assert job.job_id == 1 and (job.result() != os.getpid()) == elsewhere
    with raises(ZeroDivisionError), Executor(type="local").get_executor(Path("jobs")) as executor:
        executor.submit(divmod, 1, 0)
    with Executor(type="noop").get_executor(Path("jobs")) as executor:
        assert executor.submit(divmod, 1, 0).result() is None


run_checks()
