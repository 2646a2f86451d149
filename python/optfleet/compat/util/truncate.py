"""Shortening text."""

from collections.abc import Iterable


def truncate_lines(
    lines: Iterable[str], max_line_len: int = 60, max_lines: int = 1, tail: bool = False
) -> str:
    """Keeps the first lines, or the last with `tail`. Three dots mark what was cut."""
    every = list(lines)
    kept = every[-max_lines:] if tail else every[:max_lines]
    kept = [
        line if len(line) <= max_line_len else line[: max_line_len - 3] + "..." for line in kept
    ]
    if len(kept) < len(every) and not tail and not kept[-1].endswith("..."):
        kept[-1] = kept[-1][: max_line_len - 3] + "..."
    return "\n".join(kept)


def truncate(string: str, max_line_len: int = 60, max_lines: int = 1, tail: bool = False) -> str:
    """`truncate_lines()` for one text."""
    return truncate_lines(str(string).split("\n"), max_line_len, max_lines, tail)
