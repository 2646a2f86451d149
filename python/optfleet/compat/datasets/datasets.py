"""`env.datasets`: datasets by name, and benchmarks by URI."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, TypeVar

import numpy as np

from optfleet.compat.datasets.benchmark import Benchmark
from optfleet.compat.datasets.dataset import Dataset
from optfleet.compat.datasets.uri import BenchmarkUri

_T = TypeVar("_T")


def _take_turns(sources: Iterable[Iterable[_T]]) -> Iterator[_T]:
    waiting = deque(map(iter, sources))
    while waiting:
        source = waiting.popleft()
        for item in source:
            waiting.append(source)
            yield item
            break


def _key(name: Any) -> str:
    uri = name if isinstance(name, BenchmarkUri) else BenchmarkUri.from_string(name)
    return f"{uri.scheme}://{uri.dataset}"


class Datasets:
    """Those that are deprecated or `unlisted` are found by name, but not iterated over."""

    def __init__(self, datasets: Iterable[Dataset], unlisted: Iterable[Dataset] = ()) -> None:
        self._listed = {_key(dataset.name): dataset for dataset in datasets}
        self._unlisted = {_key(dataset.name): dataset for dataset in unlisted}

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin._listed, twin._unlisted = self._listed.copy(), self._unlisted.copy()
        return twin

    def datasets(self, with_deprecated: bool = False) -> Iterator[Dataset]:
        """The listed datasets, by sort order and name."""
        shown = [each for each in self._listed.values() if with_deprecated or not each.deprecated]
        return iter(sorted(shown, key=lambda dataset: (dataset.sort_order, dataset.name)))

    def dataset(self, dataset: str | BenchmarkUri) -> Dataset:
        """Finds a dataset, or raises LookupError."""
        key = _key(dataset)
        for table in (self._listed, self._unlisted):
            if key in table:
                return table[key]
        raise LookupError(f"Dataset not found: {key}")

    dataset_from_parsed_uri = __getitem__ = dataset

    def __setitem__(self, key: str, dataset: Dataset) -> None:
        self._listed[_key(key)] = dataset

    def __delitem__(self, dataset: str) -> None:
        key = _key(dataset)
        del (self._unlisted if key in self._unlisted else self._listed)[key]

    def __contains__(self, dataset: object) -> bool:
        return _key(dataset) in self._listed or _key(dataset) in self._unlisted

    def __iter__(self) -> Iterator[Dataset]:
        return self.datasets()

    @property
    def size(self) -> int:
        """The number of datasets that iteration gives."""
        return sum(1 for _ in self.datasets())

    def __len__(self) -> int:
        return self.size

    def benchmarks(self, with_deprecated: bool = False) -> Iterator[Benchmark]:
        """One from each dataset in turn."""
        return _take_turns(each.benchmarks() for each in self.datasets(with_deprecated))

    def benchmark_uris(self, with_deprecated: bool = False) -> Iterator[str]:
        """The URIs of `benchmarks()`."""
        return _take_turns(each.benchmark_uris() for each in self.datasets(with_deprecated))

    def benchmark(self, uri: str) -> Benchmark:
        """Finds a benchmark by the text of its URI."""
        return self.benchmark_from_parsed_uri(BenchmarkUri.from_string(uri))

    def benchmark_from_parsed_uri(self, uri: BenchmarkUri) -> Benchmark:
        """Finds a benchmark in its dataset, or reads the file of a file:// URI."""
        if uri.scheme == "file":
            return Benchmark.from_file(uri, uri.dataset + uri.path)
        return self.dataset(uri).benchmark_from_parsed_uri(uri)

    def random_benchmark(
        self,
        random_state: np.random.Generator | None = None,
        weighted: bool = False,
        weights: Mapping[str, float] | None = None,
    ) -> Benchmark:
        """Draws a dataset, then a member. If `weighted`, by `weights` or else by size."""
        rng = random_state or np.random.default_rng()
        if not weighted:
            datasets = list(self.datasets())
            return datasets[rng.choice(len(datasets))].random_benchmark(rng)
        weights = weights or {dataset.name: dataset.size for dataset in self.datasets()}
        datasets = [self.dataset(name) for name in weights]
        shares = np.array(list(weights.values()), np.float64)
        return datasets[rng.choice(len(datasets), p=shares / shares.sum())].random_benchmark(rng)
