"""Writing that costs the user no input and no earlier result."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from optfleet import _core
from optfleet.errors import UsageError

Name = str | os.PathLike[str]


def check(outputs: Iterable[Name], inputs: Iterable[Name] = ()) -> None:
    """Refuses an output that is a database, an input or another output, by any name or link."""
    taken = {_core.file_identity(os.fsencode(path)): "an input" for path in inputs}
    for path in outputs:
        _core.spare_database(os.fsencode(path))
        identity = _core.file_identity(os.fsencode(path))
        if identity is not None and identity in taken:
            raise UsageError(f"{path} is {taken[identity]} too; write to another place")
        taken[identity] = "another output"


def write(path: Name, content: str | bytes, inputs: Iterable[Name] = ()) -> None:
    """If this fails, the file is as it was."""
    check([path], inputs)
    _core.write_file(os.fsencode(path), content.encode() if isinstance(content, str) else content)


def has_content(path: Path) -> bool:
    is_stream = _core.file_identity(os.fsencode(path)) is None
    return not is_stream and path.is_file() and path.stat().st_size > 0


@contextlib.contextmanager
def staged(folder: Path, names: Iterable[str]) -> Iterator[Path]:
    """Gives the folder for a long job to write those files in, as it goes.

    That is `folder`, unless it has earlier ones. Then it is a new folder in it, whose files take
    their place once the block ends without an exception, and otherwise stay where they are.
    """
    if not any(has_content(folder / name) for name in names):
        yield folder
        return
    stage = Path(tempfile.mkdtemp(prefix="partial-", dir=folder))
    try:
        yield stage
        for path in list(stage.iterdir()):
            write(folder / path.name, path.read_bytes())
            path.unlink()
    finally:
        if not any(stage.iterdir()):
            stage.rmdir()
