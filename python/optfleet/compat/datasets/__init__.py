"""Benchmarks, their URIs, and sets of them."""

from optfleet.compat.datasets.benchmark import Benchmark, BenchmarkSource
from optfleet.compat.datasets.dataset import Dataset
from optfleet.compat.datasets.datasets import Datasets
from optfleet.compat.datasets.files_dataset import FilesDataset
from optfleet.compat.datasets.tar_dataset import TarDataset, TarDatasetWithManifest
from optfleet.compat.datasets.uri import BenchmarkUri
from optfleet.compat.errors import BenchmarkInitError, DatasetInitError

__all__ = [
    "Benchmark",
    "BenchmarkInitError",
    "BenchmarkSource",
    "BenchmarkUri",
    "Dataset",
    "DatasetInitError",
    "Datasets",
    "FilesDataset",
    "TarDataset",
    "TarDatasetWithManifest",
]
