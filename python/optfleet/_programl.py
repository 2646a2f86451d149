"""Programl and ProgramlJson: CompilerGym's two forms of a graph, from its arrays."""

import contextlib
import gc
from collections.abc import Iterator
from typing import Any

from optfleet import _arrays

Json = dict[str, Any]

_WEIGHTS = ("llvm_profile_total_weight", "llvm_profile_true_weight", "llvm_profile_false_weight")


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Making millions of containers sets off collections that find nothing, and take most of the
    time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _rows(arrays: Json, *names: str) -> Iterator[tuple[int, ...]]:
    return zip(*(arrays[name].tolist() for name in names), strict=True)


def _header(arrays: Json) -> Json:
    features = {
        "llvm_data_layout": arrays["data_layout"],
        "llvm_target_triple": arrays["target_triple"],
    }
    return {
        "function": [{"module": 0, "name": name} for name in arrays["function_names"]],
        "module": [{"features": features, "name": "-"}],
    }


def _nodes(arrays: Json) -> list[Json]:
    texts, full_texts = arrays["texts"], arrays["full_texts"]
    nodes: list[Json] = [
        {
            "block": block,
            "features": {"full_text": [full_texts[full_text] if full_text >= 0 else ""]},
            "function": function,
            "text": texts[text],
            "type": kind,
        }
        for block, full_text, function, text, kind in _rows(
            arrays, "node_block", "node_full_text", "node_function", "node_text", "node_type"
        )
    ]
    del nodes[0]["features"]
    for node, *weights in arrays["weights"].reshape(-1, 4).tolist():
        named = zip(_WEIGHTS, weights, strict=True)
        nodes[node]["features"].update({name: [weight] for name, weight in named if weight >= 0})
    return nodes


def _edges(arrays: Json) -> Iterator[tuple[int, ...]]:
    return _rows(arrays, "edge_source", "edge_target", "edge_flow", "edge_position")


def as_json(blob: bytes) -> Json:
    arrays = _arrays.read(blob)
    with collector_paused():
        nodes = _nodes(arrays)
        for number, node in enumerate(nodes):
            node["id"] = number
        links = [
            {"flow": flow, "key": 0, "position": position, "source": source, "target": target}
            for source, target, flow, position in _edges(arrays)
        ]
    header = _header(arrays)
    return {"directed": True, "graph": header, "links": links, "multigraph": True, "nodes": nodes}


def graph_class() -> Any:
    import networkx  # here, since that takes longer than importing all the rest

    return networkx.MultiDiGraph


def as_networkx(blob: bytes) -> Any:
    """Equals node_link_graph(as_json(blob)), which takes several times as long."""
    arrays = _arrays.read(blob)
    graph = graph_class()(**_header(arrays))
    with collector_paused():
        nodes = _nodes(arrays)
        successors: list[dict[int, Any]] = [{} for _ in nodes]
        predecessors: list[dict[int, Any]] = [{} for _ in nodes]
        for source, target, flow, position in _edges(arrays):
            keyed = {0: {"flow": flow, "position": position}}
            successors[source][target] = predecessors[target][source] = keyed
        graph._node.update(enumerate(nodes))
        graph._succ.update(enumerate(successors))
        graph._pred.update(enumerate(predecessors))
    return graph
