"""Prints the types and shapes of every space and value. describe.txt is what it must print."""

import numpy as np
from support import make


def shape_of(value):
    kind = type(value).__name__
    if isinstance(value, np.ndarray):
        return f"{value.dtype}[{value.ndim}d]"
    if isinstance(value, dict):
        keys = sorted(value)
        kinds = sorted({shape_of(value[key]) for key in keys if key != "graph"})
        return f"dict[{len(keys)}: {' '.join(keys[:2] + keys[-1:])}: {' '.join(kinds)}]"
    if isinstance(value, list) and value:
        return f"list[{type(value[0]).__name__}]"
    return kind


def text_of(space):
    kind = type(space).__name__
    if kind == "Box":
        return f"Box {space.dtype} {space.shape} {space.low.min()} {space.high.max()}"
    return f"{kind} {repr(space)[:50]}"


with make() as env:
    env.reset()
    for name, spec in env.observation.spaces.items():
        print(name, spec.index, spec.deterministic, spec.platform_dependent)
        print(" ", spec.space.name, text_of(spec.space))
        # These need a vocabulary, which is a download.
        if name not in ("Inst2vec", "Inst2vecEmbeddingIndices"):
            print(" ", shape_of(env.observation[name]), "or", shape_of(spec.default_value))
    for name, space in env.reward.spaces.items():
        print(
            *(name, type(space).__name__, space.range, space.success_threshold),
            *(space.deterministic, space.platform_dependent, space.default_negates_returns),
            *(space.observation_spaces, type(env.reward[name]).__name__),
        )
