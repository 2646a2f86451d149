"""[scheme://]dataset[/path][?key=value&...][#fragment]"""

import functools
from typing import Any, Self
from urllib.parse import parse_qs, urlencode, urlsplit

from optfleet.compat._record import Record


@functools.total_ordering
class BenchmarkUri(Record):
    """It compares and hashes as its text."""

    scheme: str
    dataset: str
    path: str
    params: dict[str, list[str]] = {}  # noqa: RUF012
    fragment: str = ""

    @classmethod
    def from_string(cls, uri: Any) -> Self:
        """Parses a URI. The default scheme is "benchmark"."""
        text = str(uri)
        parts = urlsplit(text if "://" in text else f"benchmark://{text}")
        return cls(
            scheme=parts.scheme,
            dataset=parts.netloc,
            path=parts.path,
            params=parse_qs(parts.query),
            fragment=parts.fragment,
        )

    @classmethod
    def canonicalize(cls, uri: str) -> str:
        """Returns a URI with its scheme."""
        return str(cls.from_string(uri))

    def startswith(self, *arguments: Any) -> bool:
        """As for its text."""
        return str(self).startswith(*arguments)

    def endswith(self, *arguments: Any) -> bool:
        """As for its text."""
        return str(self).endswith(*arguments)

    def __repr__(self) -> str:
        query = f"?{urlencode(self.params, doseq=True)}" if self.params else ""
        fragment = f"#{self.fragment}" if self.fragment else ""
        return f"{self.scheme}://{self.dataset}{self.path}{query}{fragment}"

    __str__ = __repr__

    def __eq__(self, other: object) -> bool:
        return str(self) == str(other)

    def __lt__(self, other: object) -> bool:
        return str(self) < str(other)

    def __hash__(self) -> int:
        return hash(str(self))
