"""Datasets of a user's own that are downloaded as an archive."""

import bz2
import fcntl
import gzip
import io
import shutil
import tarfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from optfleet import _files
from optfleet.compat.datasets.files_dataset import FilesDataset
from optfleet.compat.errors import DatasetInitError
from optfleet.compat.util.download import download

_DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {"bz2": bz2.decompress, "gz": gzip.decompress}


def _unpack(archive: bytes, folder: Path) -> None:
    """Takes only files, so no link can lead a later member out of the folder."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as members:
        for member in members:
            name = PurePosixPath(member.name)
            if name.is_absolute() or ".." in name.parts:
                raise tarfile.TarError(f"{member.name} lies outside the archive's folder")
            content = members.extractfile(member) if member.isfile() or member.islnk() else None
            if content is not None:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with open(folder / name, "wb") as file:
                    shutil.copyfileobj(content, file)


class TarDataset(FilesDataset):
    """The files under `strip_prefix` in an archive. Its compression is told from its content."""

    def __init__(
        self,
        tar_urls: Iterable[str],
        tar_sha256: str | None = None,
        tar_compression: str = "bz2",
        strip_prefix: str = "",
        **dataset_args: Any,
    ) -> None:
        super().__init__(dataset_root="", **dataset_args)
        self.dataset_root = self.site_data_path / "contents" / strip_prefix
        self.tar_urls = tar_urls
        self.tar_sha256 = tar_sha256
        self.tar_compression = tar_compression
        self.strip_prefix = strip_prefix

    @property
    def installed(self) -> bool:
        """Whether the archive has been unpacked."""
        return (self.site_data_path / ".extracted").is_file()

    def install(self) -> None:
        """Downloads and unpacks the archive, once."""
        super().install()
        if self.installed:
            return
        self.site_data_path.mkdir(parents=True, exist_ok=True)
        with open(self.site_data_path / ".install_lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self.installed:
                self._extract(download(self.tar_urls, self.tar_sha256))

    def _extract(self, archive: bytes) -> None:
        contents = self.site_data_path / "contents"
        shutil.rmtree(contents, ignore_errors=True)  # what an interrupted install left
        try:
            _unpack(archive, contents)
        except (tarfile.TarError, EOFError, KeyError, OSError, zlib.error) as failure:
            shutil.rmtree(contents, ignore_errors=True)
            cause = str(failure).partition("\n")[0]
            raise DatasetInitError(f"cannot unpack the archive of {self}: {cause}") from None
        (self.site_data_path / ".extracted").touch()


class TarDatasetWithManifest(TarDataset):
    """A manifest, with a name on each line, lists the benchmarks without the archive."""

    def __init__(
        self,
        manifest_urls: Iterable[str],
        manifest_sha256: str,
        manifest_compression: str = "bz2",
        **dataset_args: Any,
    ) -> None:
        super().__init__(**dataset_args)
        if manifest_compression not in _DECOMPRESS:
            raise TypeError(f"manifest_compression is 'bz2' or 'gz', not {manifest_compression!r}")
        self.manifest_urls = manifest_urls
        self.manifest_sha256 = manifest_sha256
        self.manifest_compression = manifest_compression

    def _listed(self) -> list[str]:
        if self._uris is None:
            path = self.site_data_path / f"manifest-{self.manifest_sha256}.txt"
            if not path.is_file():
                packed = download(self.manifest_urls, self.manifest_sha256)
                path.parent.mkdir(parents=True, exist_ok=True)
                _files.write(path, _DECOMPRESS[self.manifest_compression](packed))
            names = path.read_text(encoding="utf-8-sig").splitlines()
            self._uris = [f"{self.name}/{name}" for name in names if name]
        return self._uris
