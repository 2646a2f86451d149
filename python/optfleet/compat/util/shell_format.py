"""Text for a terminal."""

import shlex
import textwrap
from collections.abc import Iterable


def emph(stringable: object) -> str:
    """The text in bold blue."""
    return f"\033[1m\033[94m{stringable}\033[0m"


def plural(quantity: int, singular: str, plural: str) -> str:
    """The form of a word that suits `quantity`."""
    return singular if quantity == 1 else plural


def indent(string: str, n: int = 4) -> str:
    """Puts `n` blanks before each line."""
    return textwrap.indent(str(string), " " * n, lambda _: True)


def join_cmd(cmd: Iterable[object]) -> str:
    """The words as one line for a shell."""
    return shlex.join(map(str, cmd))
