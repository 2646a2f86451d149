"""optfleet's named datasets, as CompilerGym's Dataset classes."""

import bisect
import contextlib
import functools
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

import optfleet
from optfleet import datasets as native
from optfleet.compat.datasets import Benchmark, BenchmarkSource, BenchmarkUri, Dataset, Datasets
from optfleet.compat.envs.llvm import _running
from optfleet.compat.errors import BenchmarkInitError, DatasetInitError, DownloadFailed
from optfleet.compat.util.runfiles_path import site_data_path

_SEEDS = 2**32 - 1
_CSMITH_SECONDS = 300
_CBENCH_DATA = "cbench-v1-runtime-data"
_CBENCH_UNRUNNABLE = ("adpcm", "ghostscript", "ispell", "lame", "rijndael")

_Folder = str | os.PathLike[str] | None

_listing = functools.cache(native.load)


@functools.cache
def _catalog() -> dict[str, native.Info]:
    """By full name. What may change, such as `installed`, is asked for afresh."""
    return {
        f"{'generator' if info.kind == 'generator' else 'benchmark'}://{info.name}": info
        for info in native.available(deprecated=True)
        if info.kind != "data"
    }


class NamedDataset(Dataset):
    """A dataset that optfleet installs and keeps, whatever `site_data_base` is."""

    NAME: ClassVar[str]

    def __init__(
        self, site_data_base: _Folder = None, sort_order: int = 0, name: str | None = None
    ) -> None:
        name = name or self.NAME
        self._info = info = _catalog()[name]
        super().__init__(
            name,
            info.description,
            info.license,
            deprecated="Use its newest version." if info.deprecated else None,
            sort_order=-1 if name == CBenchDataset.NAME else sort_order,
        )

    def _now(self) -> native.Info:
        return next(i for i in native.available(deprecated=True) if i.name == self._info.name)

    @property
    def has_site_data(self) -> bool:
        """Always true."""
        return True

    @property
    def site_data_path(self) -> Path:
        """Its folder, or where CompilerGym would keep it."""
        return Path(self._now().folder or site_data_path("llvm-v0") / self.name.replace(":/", ""))

    @property
    def installed(self) -> bool:
        """Whether it is on this host."""
        return self._now().installed

    def _members(self) -> native.Dataset:
        """Installs, if need be."""
        super().install()
        try:
            return _listing(self._info.name)
        except optfleet.Error as failure:
            kind = DownloadFailed if "download" in str(failure) else DatasetInitError
            raise kind(str(failure)) from None

    def install(self) -> None:
        """Downloads or builds it, once."""
        if self._info.kind == "built":
            native.install(self._info.name)
        self._members()

    def uninstall(self) -> None:
        """A folder of CompilerGym's own is only borrowed, and stays."""
        now = self._now()
        if now.kind in ("published", "built") and not now.borrowed:
            native.remove(now.name)
            _listing.cache_clear()

    @property
    def size(self) -> int:
        """The number of programs: as published, until it is installed."""
        return len(self._members()) if self.installed else self._info.count

    def _uri(self, member: str) -> str:
        return member if "://" in member else f"benchmark://{member}"

    def benchmark_uris(self) -> Iterable[str]:
        """The URI of each program, in the order of their names."""
        yield from map(self._uri, self._members())

    def _benchmark(self, uri: BenchmarkUri) -> Benchmark:
        """CompilerGym's front end runs at -O1. Datasets that it lacks keep optfleet's."""
        cflags = ["-O1"] if self._info.kind in ("published", "generator") else []
        return self.benchmark_class.from_program(uri, optfleet.Program(str(uri), cflags=cflags))

    def benchmark_from_parsed_uri(self, uri: BenchmarkUri) -> Benchmark:
        """Finds a program, or raises LookupError. It is compiled at its first reset."""
        members, wanted = self._members(), self.name + uri.path
        at = bisect.bisect_left(members, wanted, key=self._uri)
        if at == len(members) or self._uri(members[at]) != wanted:
            raise LookupError(f"Benchmark not found: {uri}")
        benchmark = self._benchmark(uri)
        if self._info.runnable:
            benchmark.add_validation_callback(_running.validate_output)
        return benchmark

    def _random_benchmark(self, random_state: np.random.Generator) -> Benchmark:
        members = self._members()
        return self.benchmark(members[random_state.integers(len(members)).item()])


class _Generator(NamedDataset):
    @property
    def size(self) -> int:
        return 0

    def benchmark_uris(self) -> Iterator[str]:
        return (f"{self.name}/{seed}" for seed in range(_SEEDS))

    def benchmark_from_seed(self, seed: int) -> Any:
        return self.benchmark(f"{self.name}/{seed}")

    def benchmark_from_parsed_uri(self, uri: BenchmarkUri) -> Benchmark:
        if not 0 <= int(uri.path[1:]) <= _SEEDS:
            raise ValueError(f"a seed is from 0 to {_SEEDS}: {uri}")
        return self._benchmark(uri)

    def _random_benchmark(self, random_state: np.random.Generator) -> Benchmark:
        return self.benchmark(f"{self.name}/{random_state.integers(_SEEDS)}")


class CsmithBenchmark(Benchmark):
    """A program that Csmith generates."""

    @functools.cached_property
    def source(self) -> str:
        """The workers keep only the IR, so this runs Csmith on this host."""
        command = [os.environ.get("OPTFLEET_CSMITH") or "csmith", "--seed", self.uri.path[1:]]
        try:
            with tempfile.TemporaryDirectory() as scratch:  # Csmith leaves a file where it runs
                return subprocess.check_output(
                    command, cwd=scratch, text=True, timeout=_CSMITH_SECONDS
                )
        except (OSError, subprocess.SubprocessError) as failure:
            raise BenchmarkInitError(f"the source needs csmith on this host: {failure}") from None

    @property
    def sources(self) -> Iterable[BenchmarkSource]:
        """Its `source`, as source.c."""
        return [BenchmarkSource("source.c", self.source.encode()), *super().sources]


class CsmithDataset(_Generator):
    """Random C programs, one for each seed."""

    NAME = "generator://csmith-v0"

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.benchmark_class = CsmithBenchmark


class LlvmStressDataset(_Generator):
    """Random modules from llvm-stress, one for each seed."""

    NAME = "generator://llvm-stress-v0"


class CBenchDataset(NamedDataset):
    """The cBench suite, most of which can be run and validated."""

    NAME = "benchmark://cbench-v1"

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.validatable = "Partially"

    @functools.cached_property
    def _has_inputs(self) -> bool:
        """They come with the dataset, as in CompilerGym, but sizes can do without them."""
        now = self._now()
        if now.borrowed:
            return Path(str(now.folder), "../..", _CBENCH_DATA, "runtime_data/unpacked").exists()
        with contextlib.suppress(optfleet.Error):
            native.install(_CBENCH_DATA)
            return True
        return False

    def benchmark_from_parsed_uri(self, uri: BenchmarkUri) -> Benchmark:
        """Finds a program, with its validation if it can be run."""
        benchmark = super().benchmark_from_parsed_uri(uri)
        if self._has_inputs and not uri.params and uri.path[1:] not in _CBENCH_UNRUNNABLE:
            benchmark.add_validation_callback(_running.validate_cbench)
        return benchmark


def _published(title: str, name: str) -> type[NamedDataset]:
    return type(title, (NamedDataset,), {"NAME": f"benchmark://{name}", "__module__": __name__})


AnghaBenchDataset = _published("AnghaBenchDataset", "anghabench-v1")
BlasDataset = _published("BlasDataset", "blas-v0")
CBenchLegacyDataset = _published("CBenchLegacyDataset", "cBench-v0")
CHStoneDataset = _published("CHStoneDataset", "chstone-v0")
CLgenDataset = _published("CLgenDataset", "clgen-v0")
GitHubDataset = _published("GitHubDataset", "github-v0")
JotaiBenchDataset = _published("JotaiBenchDataset", "jotaibench-v0")
LinuxDataset = _published("LinuxDataset", "linux-v0")
MibenchDataset = _published("MibenchDataset", "mibench-v1")
NPBDataset = _published("NPBDataset", "npb-v0")
OpenCVDataset = _published("OpenCVDataset", "opencv-v0")
POJ104Dataset = _published("POJ104Dataset", "poj104-v1")
POJ104LegacyDataset = _published("POJ104LegacyDataset", "poj104-v0")
TensorFlowDataset = _published("TensorFlowDataset", "tensorflow-v0")

_CLASSES = {
    kind.NAME: kind
    for kind in (*NamedDataset.__subclasses__(), *_Generator.__subclasses__())
    if kind is not _Generator
}


def _of_kinds(*kinds: str) -> list[Dataset]:
    names = [name for name, info in _catalog().items() if info.kind in kinds]
    return [_CLASSES.get(name, NamedDataset)(name=name) for name in names]


def get_llvm_datasets(site_data_base: _Folder = None) -> Iterable[Dataset]:
    """Those that CompilerGym has."""
    return _of_kinds("published", "generator")


def all_datasets() -> Datasets:
    """optfleet's own are unlisted, so that a loop over all datasets covers what it did."""
    return Datasets(get_llvm_datasets(), unlisted=_of_kinds("bundled", "built"))


def default_uri(known: Datasets) -> str:
    """CompilerGym's default if that is here. Making an environment never downloads for it."""
    if known[CBenchDataset.NAME].installed:
        return f"{CBenchDataset.NAME}/qsort"
    return "benchmark://builtin-v0/sort"
