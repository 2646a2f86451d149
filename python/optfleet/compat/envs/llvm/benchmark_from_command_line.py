"""A gcc or clang command as a benchmark, and the rest of that build."""

import os
import shlex
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import optfleet
from optfleet.compat.datasets import Benchmark
from optfleet.compat.envs.llvm import llvm_benchmark
from optfleet.compat.errors import BenchmarkInitError

_INPUTS = (*llvm_benchmark.SOURCES, ".C", ".c++", ".i", ".ii", ".ll", ".bc")

# Options whose value is the next word. The first kind has done its work once there is bitcode.
_SPENT = ("-x", "-include", "-imacros", "-MF", "-MT", "-MQ")
_KEPT = ("-o", "-I", "-D", "-U", "-L", "-l", "-isystem", "-iquote", "-Xlinker", "-Xclang")


def _split(words: Iterable[str]) -> tuple[list[str], list[str]]:
    """Returns the sources, and the words that the rest of the build needs."""
    sources, rest = [], []
    remaining: Iterator[str] = iter(words)
    for word in remaining:
        if word in _KEPT:
            rest += [word, next(remaining, "")]
        elif word in _SPENT:
            next(remaining, "")
        elif not word.startswith("-") and word.endswith(_INPUTS):
            sources.append(word)
        elif not word.startswith(("-M", "-x")):
            rest.append(word)
    return sources, rest


class BenchmarkFromCommandLine(Benchmark):
    """The sources of a compiler command, linked into one module."""

    command_line: list[str]
    _folder: str
    _replace_driver: bool

    def compile(self, env: Any, timeout: float = 60) -> None:
        """Writes the command's output, from the environment's module in place of the sources."""
        driver = [self.command_line[0]]
        if self._replace_driver:
            mode = ["--driver-mode=g++"] if "++" in os.path.basename(driver[0]) else []
            driver = [llvm_benchmark.find_clang(env.fleet), *mode]
        sources, rest = _split(self.command_line[1:])
        with tempfile.TemporaryDirectory(prefix="optfleet-") as scratch:
            # Without -o, the output of -c is named after the input.
            module = env.write_bitcode(Path(scratch, Path(sources[0]).stem + ".bc"))
            command = [*driver, str(module), *rest, "-w", *llvm_benchmark.NO_PASSES]
            llvm_benchmark.run_compiler(command, timeout, self._folder)


def make_benchmark_from_command_line(
    cmd: str | Iterable[str], replace_driver: bool, timeout: float, fleet: optfleet.Fleet
) -> BenchmarkFromCommandLine:
    """Compiles the sources of a gcc or clang command to a benchmark."""
    words = shlex.split(cmd) if isinstance(cmd, str) else list(map(os.fspath, cmd))
    if not words:
        raise ValueError("Input command line is empty")
    if len(words) == 1:
        raise ValueError(f"Input command line '{words[0]}' is too short")
    if "-" in words:
        raise BenchmarkInitError("a command that reads standard input cannot be a benchmark")
    if not _split(words[1:])[0]:
        raise ValueError(f"Input command line has no source file inputs: '{shlex.join(words)}'")
    uri = optfleet.datasets.from_command(words)
    level = () if any(word.startswith("-O") for word in words) else ("-O1",)
    program = llvm_benchmark.snapshot(uri, [uri], level, timeout, fleet)
    benchmark = BenchmarkFromCommandLine.from_program(uri, program)
    benchmark.command_line = words
    benchmark._folder = os.getcwd()
    benchmark._replace_driver = replace_driver
    return benchmark
