"""Fetching a file, with a cache for those whose hash is known."""

import hashlib
import http.client
import time
import urllib.error
import urllib.request
from collections.abc import Iterable
from http import HTTPStatus

from optfleet import _files
from optfleet.compat.errors import DownloadFailed, TooManyRequests
from optfleet.compat.util.runfiles_path import cache_path

_SILENCE_SECONDS = 60
_FIRST_PAUSE_SECONDS = 1.0


def _fetch(url: str, sha256: str | None) -> bytes:
    if not url.startswith(("http://", "https://")):
        raise DownloadFailed(f"only http and https URLs can be downloaded, not {url}")
    try:
        with urllib.request.urlopen(url, timeout=_SILENCE_SECONDS) as response:
            content: bytes = response.read()
    except urllib.error.HTTPError as failure:
        kind = TooManyRequests if failure.code == HTTPStatus.TOO_MANY_REQUESTS else DownloadFailed
        raise kind(f"GET returned status code {failure.code}: {url}") from None
    except (OSError, http.client.HTTPException) as failure:
        raise DownloadFailed(f"cannot download {url}: {failure}") from None
    if sha256 and (actual := hashlib.sha256(content).hexdigest()) != sha256:
        raise DownloadFailed(f"the checksum of {url} is {actual}, not {sha256}")
    return content


def _fetch_any(urls: list[str], sha256: str | None, rounds: int) -> bytes:
    last = DownloadFailed()
    for number in range(rounds):
        if isinstance(last, TooManyRequests):
            time.sleep(_FIRST_PAUSE_SECONDS * 2 ** (number - 1))
        for url in urls:
            try:
                return _fetch(url, sha256)
            except DownloadFailed as failure:
                last = failure
    raise last


def download(urls: str | Iterable[str], sha256: str | None = None, max_retries: int = 5) -> bytes:
    """Returns the content of the first URL that works."""
    urls = [urls] if isinstance(urls, str) else list(urls)
    if not urls:
        raise ValueError("No URLs to download")
    if not sha256:
        return _fetch_any(urls, None, max(max_retries, 1))
    kept = cache_path("downloads") / sha256
    if kept.is_file() and hashlib.sha256(content := kept.read_bytes()).hexdigest() == sha256:
        return content
    content = _fetch_any(urls, sha256, max(max_retries, 1))
    kept.parent.mkdir(parents=True, exist_ok=True)
    _files.write(kept, content)
    return content
