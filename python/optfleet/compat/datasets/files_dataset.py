"""A folder as a dataset."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from optfleet.compat.datasets.benchmark import Benchmark
from optfleet.compat.datasets.dataset import Dataset
from optfleet.compat.datasets.uri import BenchmarkUri


class FilesDataset(Dataset):
    """Each file under `dataset_root` with the suffix is a benchmark, named without it."""

    def __init__(
        self,
        dataset_root: str | os.PathLike[str],
        benchmark_file_suffix: str = "",
        memoize_uris: bool = True,
        **dataset_args: Any,
    ) -> None:
        super().__init__(**dataset_args)
        self.dataset_root = Path(dataset_root)
        self.benchmark_file_suffix = benchmark_file_suffix
        self.memoize_uris = memoize_uris
        self._uris: list[str] | None = None

    def _list(self) -> Iterator[str]:
        suffix = self.benchmark_file_suffix
        for folder, subfolders, files in os.walk(self.dataset_root):
            subfolders.sort()
            inner = Path(folder).relative_to(self.dataset_root)
            for file in sorted(files):
                if file.endswith(suffix):
                    yield f"{self.name}/{inner / file.removesuffix(suffix)}"

    def _listed(self) -> list[str]:
        if self._uris is None or not self.memoize_uris:
            self.install()
            self._uris = list(self._list())
        return self._uris

    @property
    def size(self) -> int:
        """The number of files."""
        return len(self._listed())

    def uninstall(self) -> None:
        """Deletes its site data, and forgets the list of files."""
        super().uninstall()
        self._uris = None

    def benchmark_uris(self) -> Iterable[str]:
        """The URI of each file, folder by folder."""
        return iter(self._listed())

    def benchmark_from_parsed_uri(self, uri: BenchmarkUri) -> Benchmark:
        """Reads a file, or raises LookupError."""
        self.install()
        path = Path(f"{self.dataset_root}/{uri.path}{self.benchmark_file_suffix}")
        if not path.is_file():
            raise LookupError(f"Benchmark not found: {uri} (file not found: {path})")
        return self.benchmark_class.from_file(uri, path)
