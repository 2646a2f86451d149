"""What an environment derives from its episode so far, as EnvConfig does live."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optfleet.log._action_paths import Step
from optfleet.log._catalog import Action, Environment

Pair = tuple[NDArray[Any], NDArray[Any]]  # before each row, and after it


class History(NamedTuple):
    failures: list[tuple[bytes, int]]  # (state, action index), from before a checkpoint
    earlier: list[Step]
    rows: list[Step]


def histograms(histories: list[History], actions: dict[int, Action], options: Environment) -> Pair:
    width = len(options.action_names)
    counted = width - options.terminal_action
    bins = {key: at if 0 <= at < counted else width for key, (_, _, at) in actions.items()}
    before, after = [], []
    for failures, earlier, rows in histories:
        past = [at for _, at in failures] + [bins[step.action] for step in earlier]
        counts = np.zeros((len(rows) + 1, width + 1), np.int64)
        counts[0] = np.bincount(np.array(past, np.int64), minlength=width + 1)
        counts[np.arange(1, len(counts)), [bins[step.action] for step in rows]] = 1
        counts = counts.cumsum(axis=0)[:, :width]
        before.append(counts[:-1])
        after.append(counts[1:])
    return np.concatenate(before), np.concatenate(after)


def unpack(rows: list[bytes], width: int, order: Any = "big") -> NDArray[np.bool_]:
    packed = np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), -1)
    return np.unpackbits(packed, axis=1, count=width, bitorder=order).view(np.bool_)


def _allowed(ruled_out: list[int], options: Environment) -> NDArray[np.bool_]:
    width = len(options.action_names)
    size = (width + 7) // 8
    masks = ~unpack([bits.to_bytes(size, "little") for bits in ruled_out], width, "little")
    if options.terminal_action:
        masks[:, -1] = True
    masks[~masks.any(axis=1)] = True
    return masks


def tried_masks(histories: list[History], actions: dict[int, Action], options: Environment) -> Pair:
    bit = {key: 1 << at if at >= 0 else 0 for key, (_, _, at) in actions.items()}
    before, after = [], []
    for failures, earlier, rows in histories:
        idle: defaultdict[bytes, int] = defaultdict(int)
        for state, at in failures:
            idle[state] |= 1 << at
        for step in earlier:
            if step.state == step.next_state:
                idle[step.state] |= bit[step.action]
        for step in rows:
            before.append(idle[step.state])
            if step.state == step.next_state:
                idle[step.state] |= bit[step.action]
            after.append(idle[step.next_state])
    return _allowed(before, options), _allowed(after, options)
