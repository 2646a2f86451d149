"""The observation spaces, in CompilerGym's order and with its Python types."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from optfleet import _programl, inst2vec, views
from optfleet.compat.spaces import Box, Dict, Scalar, Sequence
from optfleet.compat.views import ObservationSpaceSpec

# Sizes are those of clang without an -O flag, and baselines those of opt.
_CODEGEN = "codegen_level=0&minsize=0"
_BASELINE = "clang=0"

_LARGEST = 2**63 - 1


def _same(value: Any) -> Any:
    return value


def _spec(
    index: int,
    space: Any,
    translate: Callable[[Any], Any] = _same,
    default: Callable[[], Any] = lambda: None,
    *,
    source: str | None = None,
    deterministic: bool = True,
    platform: bool = False,
) -> ObservationSpaceSpec:
    spec = ObservationSpaceSpec(
        space.name, index, space, translate, str, deterministic, platform, None, source
    )
    spec._make_default = default
    return spec


def _text(name: str, least: int = 0, most: int | None = _LARGEST) -> Sequence:
    return Sequence(name, (least, most), str)


def _vector(index: int, name: str, length: int) -> ObservationSpaceSpec:
    space = Box(0, _LARGEST, name, (length,), np.int64)
    return _spec(index, space, default=lambda: np.zeros(length, np.int64))


def _costs(first: int, cost: str, stem: str, lowered: bool) -> Iterator[ObservationSpaceSpec]:
    for index, name in enumerate((cost, f"{stem}O0", f"{stem}O3", f"{stem}Oz"), first):
        space = Scalar(name, 0, _LARGEST, np.int64)
        parameters = [_CODEGEN] * lowered + [_BASELINE] * name.endswith(("O3", "Oz"))
        source = f"{name}?{'&'.join(parameters)}".rstrip("?")
        yield _spec(index, space, default=int, source=source, platform=lowered)


def _running() -> Iterator[ObservationSpaceSpec]:
    for index, name in enumerate(("IsBuildable", "IsRunnable"), 21):
        yield _spec(index, Scalar(name, False, True, bool), bool, int, platform=True)
    for index, name in enumerate(("Runtime", "Buildtime"), 23):
        space = Sequence(name, (0, _LARGEST), float)
        yield _spec(index, space, deterministic=False, platform=True)


def _signed_bytes(content: bytes) -> Any:
    return np.frombuffer(bytearray(content), np.int8)


def _view(
    index: int, space: Any, source: str, default: Callable[[], Any] = lambda: None
) -> ObservationSpaceSpec:
    """A space whose native form is already CompilerGym's."""
    return _spec(index, space, views.VIEWS[space.name], default, source=source)


def _empty_graph() -> dict[str, Any]:
    header: dict[str, Any] = {"function": [], "module": []}
    return {"directed": True, "graph": header, "links": [], "multigraph": True, "nodes": []}


def _cpu() -> ObservationSpaceSpec:
    caches = [f"{level}_cache" for level in ("l1i", "l1d", "l2", "l3", "l4")]
    numbers = ["cores_count", *(f"{cache}_{of}" for cache in caches for of in ("size", "count"))]
    members: dict[str, Any] = {name: Scalar(name, dtype=int) for name in numbers}
    space = Dict({**members, "name": _text("name", most=None)}, "CpuInfo")
    return _spec(8, space, views.VIEWS["CpuInfo"], dict, platform=True)


def _inst2vec() -> Iterator[ObservationSpaceSpec]:
    source = "Inst2vecPreprocessedText"
    yield _view(0, _text(source, most=None), source, str)
    yield _spec(
        0,
        Sequence("Inst2vecEmbeddingIndices", dtype=np.int32),
        lambda text: inst2vec.encode(text).tolist(),
        lambda: np.array([inst2vec.UNKNOWN]),
        source=source,
    )
    space = Sequence("Inst2vec", dtype=np.ndarray)
    yield _view(0, space, source, lambda: inst2vec.vectors()[[inst2vec.UNKNOWN]])


def _named(base: ObservationSpaceSpec, name: str, keys: Iterable[str]) -> ObservationSpaceSpec:
    """The entries of a vector by name. They stay NumPy scalars."""
    names = list(keys)
    space = Dict({key: Scalar(key, 0, None, int) for key in names}, name)
    return base.make_derived_space(name, lambda row: dict(zip(names, row, strict=True)), space)


def _features(
    counts: ObservationSpaceSpec, autophase: ObservationSpaceSpec
) -> Iterator[ObservationSpaceSpec]:
    opcodes = views.INSTCOUNT_NAMES
    unit = Box(0, 1, "InstCountNorm", (len(opcodes) - 1,), np.float32)
    shares = counts.make_derived_space(unit.name, views.densities, unit)
    yield _named(counts, "InstCountDict", (f"{name}Count" for name in opcodes))
    yield shares
    yield _named(shares, "InstCountNormDict", (f"{name}Density" for name in opcodes[1:]))
    yield _named(autophase, "AutophaseDict", views.AUTOPHASE_NAMES)


def _token_tuples() -> ObservationSpaceSpec:
    columns = ("token_id", "token_kind", "token_category", "token_value")
    space = Sequence("LexedIrTuple", dtype=views.LexedToken)
    spec = _view(25, space, "LexedIr", lambda: {column: [] for column in columns})
    space.name = "LexedToken"
    return spec


@functools.cache
def observation_specs() -> tuple[ObservationSpaceSpec, ...]:
    """Each environment takes copies."""
    counts = _vector(4, "InstCount", len(views.INSTCOUNT_NAMES))
    autophase = _vector(5, "Autophase", len(views.AUTOPHASE_NAMES))
    return (
        _spec(0, _text("Ir")),
        _spec(1, _text("IrSha1", 40, 40)),
        _spec(2, Sequence("Bitcode", (0, _LARGEST), np.int8), _signed_bytes),
        _spec(3, _text("BitcodeFile", most=4096), deterministic=False),
        counts,
        autophase,
        _view(6, _text("Programl"), "Programl", lambda: _programl.graph_class()()),
        _view(7, _text("ProgramlJson"), "Programl", _empty_graph),
        _cpu(),
        *_costs(9, "IrInstructionCount", "IrInstructionCount", False),
        *_costs(13, "ObjectTextSizeBytes", "ObjectTextSize", True),
        *_costs(17, "TextSizeBytes", "TextSize", True),
        *_running(),
        _view(25, _text("LexedIr"), "LexedIr"),
        *_inst2vec(),
        *_features(counts, autophase),
        _token_tuples(),
    )
