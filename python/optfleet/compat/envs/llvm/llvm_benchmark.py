"""Benchmarks from a user's own files and clang commands."""

import os
import re
import secrets
import subprocess
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import optfleet
from optfleet import _core
from optfleet.compat.datasets import Benchmark
from optfleet.compat.errors import BenchmarkInitError
from optfleet.errors import PROGRAM_FAULTS

SOURCES = (".c", ".cc", ".cpp", ".cxx")

# -O1 with the passes off gives IR that is unoptimised, yet free of optnone and noinline.
NO_PASSES = ["-Xclang", "-disable-llvm-passes", "-Xclang", "-disable-llvm-optzns"]

_File = tuple[str, bytes]


def _llvm_major(fleet: optfleet.Fleet | None) -> int:
    return int((fleet or optfleet.default_fleet()).status()["llvm_version"].partition(".")[0])


def find_clang(fleet: optfleet.Fleet | None = None) -> str:
    """The newest clang whose bitcode the workers can read, unless $OPTFLEET_CLANG names one."""
    try:
        return _core.find_clang(_llvm_major(fleet))
    except optfleet.NotFoundError as failure:
        raise BenchmarkInitError(str(failure)) from None


def run_compiler(command: list[str], timeout: float, folder: str | None = None) -> None:
    """Runs a command. Any failure is a BenchmarkInitError."""
    try:
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise BenchmarkInitError(f"{command[0]} took more than {timeout} s") from None
    except OSError as failure:
        raise BenchmarkInitError(f"cannot run {command[0]}: {failure.strerror}") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        cause = next((line for line in lines if "error" in line), " ".join(lines[:1]))
        raise BenchmarkInitError(f"{command[0]} failed with status {done.returncode}: {cause}")


class HostCompilerFailure(OSError):
    """The host's compiler did not tell where its headers are."""


def get_system_library_flags(compiler: str | None = None) -> list[str]:
    """An -isystem for each folder that `compiler`, $CXX or c++ searches for headers."""
    compiler = compiler or os.environ.get("CXX") or "c++"
    try:
        command = [compiler, "-xc++", "-fsyntax-only", "-v", "-"]
        report = subprocess.run(command, input="", capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as failure:
        raise HostCompilerFailure(f"cannot run {compiler}; set CXX: {failure}") from None
    listed = re.search(r"#include <\.\.\.>[^\n]*\n((?: [^\n]*\n)*)", report.stderr)
    if listed is None:
        raise HostCompilerFailure(f"{compiler} -v lists no folders of headers; set CXX")
    return [word for line in listed[1].splitlines() for word in ("-isystem", line.strip())]


class ClangInvocation:
    """Clang's arguments for one module. Clang finds the system's headers by itself."""

    def __init__(
        self, args: Iterable[str], system_includes: bool = True, timeout: float = 600
    ) -> None:
        self.args = list(args)
        self.system_includes = system_includes
        self.timeout = timeout

    @classmethod
    def from_c_file(
        cls,
        path: str | os.PathLike[str],
        copt: Iterable[str] | None = None,
        system_includes: bool = True,
        timeout: float = 600,
    ) -> Self:
        """Compiles a C or C++ file without optimising it."""
        return cls(["-O1", *NO_PASSES, *(copt or ()), os.fspath(path)], system_includes, timeout)

    def command(self, outpath: Path, fleet: optfleet.Fleet | None = None) -> list[str]:
        """The whole command, which writes bitcode to `outpath`."""
        return [find_clang(fleet), "-c", "-emit-llvm", "-o", str(outpath), *map(str, self.args)]


_Input = str | os.PathLike[str] | ClangInvocation
Inputs = _Input | Iterable[_Input]


def _checked(given: object) -> Path | ClangInvocation:
    if isinstance(given, ClangInvocation):
        return given
    if not isinstance(given, str | os.PathLike):
        raise TypeError(f"Invalid input type: {type(given).__name__}")
    path = Path(given).expanduser().absolute()
    if not path.is_file():
        raise FileNotFoundError(path)
    if path.suffix not in (".bc", ".ll", *SOURCES):
        raise ValueError(f"Unrecognized file type: {path.name}")
    return path


def _invoke(invocation: ClangInvocation, fleet: optfleet.Fleet | None) -> _File:
    with tempfile.TemporaryDirectory(prefix="optfleet-") as scratch:
        output = Path(scratch, "module.bc")
        run_compiler(invocation.command(output, fleet), invocation.timeout)
        if not output.exists():
            raise BenchmarkInitError(f"clang wrote no bitcode for {invocation.args}")
        return output.name, output.read_bytes()


def _compile(name: str, copt: tuple[str, ...], timeout: float, major: int) -> list[_File]:
    deadline = time.monotonic() + timeout

    def check() -> None:
        if time.monotonic() > deadline:
            raise BenchmarkInitError(f"compiling {name} took more than {timeout} s")

    path = os.fsencode(name)
    return _core.Source(((path, None),), copt, path, major, check, [], []).files()


def snapshot(
    uri: str,
    inputs: Iterable[str | Path | ClangInvocation],
    copt: tuple[str, ...],
    timeout: float,
    fleet: optfleet.Fleet | None,
) -> optfleet.Program:
    """Compiles and links now, so that faults show now and later changes to the files do not."""
    files: list[_File] = []
    try:
        for each in inputs:
            if isinstance(each, ClangInvocation):
                files.append(_invoke(each, fleet))
            else:
                files += _compile(str(each), copt, timeout, _llvm_major(fleet))
        program = optfleet.Program(*files, name=uri)
        optfleet.make(fleet=fleet, benchmark=program).reset()
    except PROGRAM_FAULTS as failure:
        raise BenchmarkInitError(str(failure)) from None
    return program


def make_benchmark(
    inputs: Inputs,
    copt: Iterable[str] | None = None,
    system_includes: bool = True,
    timeout: float = 600,
    fleet: optfleet.Fleet | None = None,
) -> Benchmark:
    """Links bitcode, IR, C and C++ files and clang commands, the bitcode first."""
    lone = isinstance(inputs, str | os.PathLike | ClangInvocation)
    given = [_checked(each) for each in ([inputs] if lone else inputs)]  # type: ignore[union-attr]
    if not given:
        raise ValueError("No inputs")
    given.sort(key=lambda each: not (isinstance(each, Path) and each.suffix == ".bc"))
    if len(given) == 1 and isinstance(given[0], Path) and given[0].suffix == ".bc":
        return Benchmark.from_file(f"benchmark://file-v0{given[0]}", given[0])
    uri = f"benchmark://user-v0/{time.strftime('%Y%m%dT%H%M%S')}-{secrets.token_hex(2)}"
    program = snapshot(uri, given, ("-O1", *(copt or ())), timeout, fleet)
    made = Benchmark.from_program(uri, program)
    made._read_from = [os.path.abspath(each) for each in given if isinstance(each, Path)]
    return made
