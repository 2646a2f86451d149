"""The two messages from which scripts make a Benchmark. They are plain objects here."""

from collections.abc import Callable


class File:
    """Bitcode: `contents`, or else a file:/// `uri`. `fetch` gives the contents at first use."""

    def __init__(
        self, *, contents: bytes = b"", uri: str = "", fetch: Callable[[], bytes] | None = None
    ) -> None:
        self.uri = uri
        self.fetch = fetch
        self._contents = contents

    @property
    def contents(self) -> bytes:
        if self.fetch is not None and not self._contents:
            self._contents = self.fetch()
        return self._contents

    @contents.setter
    def contents(self, contents: bytes) -> None:
        self.fetch = None
        self._contents = contents


class Benchmark:
    def __init__(self, *, uri: str = "", program: File | None = None) -> None:
        self.uri = uri
        self.program = program or File()
