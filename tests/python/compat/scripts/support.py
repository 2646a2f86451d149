"""Shared by the scripts, which also run on Python 3.10 without pytest."""

import contextlib
import os
import warnings

import compiler_gym
from compiler_gym.datasets import Benchmark

SAMPLE = os.environ["SAMPLE"]
FILE_URI = f"file://{SAMPLE}"
URI = "benchmark://test-v0/sample"
ADCE, INSTCOMBINE, MEM2REG = 1, 53, 103

_checks = []


def make(env_id="llvm-autophase-ic-v0", **options):
    """Always with a benchmark, or the real CompilerGym would download its default."""
    return compiler_gym.make(env_id, benchmark=Benchmark.from_file(URI, SAMPLE), **options)


def check(function):
    _checks.append(function)
    return function


def run_checks():
    """Gives each an environment that has been reset."""
    for function in _checks:
        with make() as env:
            env.reset()
            function(env)
    print(len(_checks), "checks hold")


@contextlib.contextmanager
def raises(kind, text=""):
    try:
        yield
    except kind as failure:
        assert text in str(failure), failure
    else:
        raise AssertionError(f"no {kind.__name__}")


@contextlib.contextmanager
def warns(kind):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        yield
    assert kind in [warning.category for warning in seen]
