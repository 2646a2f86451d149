"""The base of all datasets."""

import functools
import itertools
import os
import re
import shutil
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from optfleet.compat.datasets.benchmark import Benchmark
from optfleet.compat.datasets.uri import BenchmarkUri


@functools.total_ordering
class Dataset:
    """Subclasses define benchmark_uris() and benchmark_from_parsed_uri(), and `size` if finite."""

    def __init__(
        self,
        name: str,
        description: str,
        license: str,
        site_data_base: str | os.PathLike[str] | None = None,
        benchmark_class: type[Benchmark] = Benchmark,
        references: dict[str, str] | None = None,
        deprecated: str | None = None,
        sort_order: int = 0,
        validatable: str = "No",
    ) -> None:
        uri = BenchmarkUri.from_string(name)
        numbered = re.search(r"-v(\d+)$", uri.dataset)
        self.name = name
        self.description = description
        self.license = license
        self.scheme = self.protocol = uri.scheme
        self.version = int(numbered[1]) if numbered else 0
        self.benchmark_class = benchmark_class
        self.references = references or {}
        self.deprecated = deprecated is not None
        self.sort_order = sort_order
        self.validatable = validatable
        self._deprecation = deprecated
        self._site_data_path: Path | None = None
        if site_data_base is not None:
            self._site_data_path = Path(site_data_base).resolve() / uri.scheme / uri.dataset

    @property
    def has_site_data(self) -> bool:
        """Whether it has a folder."""
        return self._site_data_path is not None

    @property
    def site_data_path(self) -> Path:
        """Its folder. Without one, this raises ValueError."""
        if self._site_data_path is None:
            raise ValueError(f"Dataset has no site data path: {self.name}")
        return self._site_data_path

    @property
    def site_data_size_in_bytes(self) -> int:
        """The size of the files in its folder."""
        paths = self.site_data_path.rglob("*") if self.has_site_data else ()
        return sum(path.stat().st_size for path in paths if path.is_file())

    @property
    def size(self) -> int:
        """The number of benchmarks, or 0 if that is unknown or without end."""
        return 0

    @property
    def installed(self) -> bool:
        """Whether it is ready for use."""
        return True

    def install(self) -> None:
        """Makes it ready for use, and warns if it is deprecated."""
        if self.deprecated:
            message = f"Dataset '{self.name}' is marked as deprecated. {self._deprecation}"
            warnings.warn(message, DeprecationWarning, stacklevel=2)

    def uninstall(self) -> None:
        """Deletes its folder."""
        if self.has_site_data and self.site_data_path.is_dir():
            shutil.rmtree(self.site_data_path)

    def benchmark_uris(self) -> Iterable[str]:
        """The URI of each benchmark."""
        raise NotImplementedError("abstract class")

    def benchmark_from_parsed_uri(self, uri: BenchmarkUri) -> Benchmark:
        """Finds a benchmark, or raises LookupError."""
        raise NotImplementedError("abstract class")

    def benchmark(self, uri: str) -> Benchmark:
        """Finds a benchmark by the text of its URI."""
        return self.benchmark_from_parsed_uri(BenchmarkUri.from_string(uri))

    def benchmarks(self) -> Iterator[Benchmark]:
        """Yields each benchmark."""
        yield from map(self.benchmark, self.benchmark_uris())

    def random_benchmark(self, random_state: np.random.Generator | None = None) -> Benchmark:
        """Draws a benchmark uniformly."""
        return self._random_benchmark(random_state or np.random.default_rng())

    def _random_benchmark(self, random_state: np.random.Generator) -> Benchmark:
        """A subclass without a size overrides this."""
        if not self.size:
            raise LookupError(f"{self.name} is empty, or its size is unknown")
        index = int(random_state.integers(self.size))
        return self.benchmark(next(itertools.islice(self.benchmark_uris(), index, None)))

    def __getitem__(self, uri: str) -> Benchmark:
        return self.benchmark(uri)

    def __iter__(self) -> Iterator[Benchmark]:
        yield from self.benchmarks()

    def __len__(self) -> int:
        return self.size

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return self.name == str(other)

    def __lt__(self, other: object) -> bool:
        return self.name < str(other)

    def __hash__(self) -> int:
        return hash(self.name)
