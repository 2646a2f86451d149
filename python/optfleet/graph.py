"""ProgramlArrays: ProGraML graphs as the flat arrays that a graph network takes."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.vector import utils
from numpy.typing import NDArray

from optfleet import _arrays, _core

# The name of each node_token. Later releases may add names, but stay below TOKEN_LIMIT.
TOKENS = tuple(_core.space_entries("ProgramlArrays"))
TOKEN_LIMIT = 128
NODE_TYPES = ("instruction", "variable", "constant")
FLOWS = ("control", "data", "call")

Ints = NDArray[np.int64]

_EDGE_FIELDS = ("edge_flow", "edge_position")
_NODE_FIELDS = ("node_type", "node_token", "node_function", "node_block")


@dataclasses.dataclass(eq=False)
class Graph:
    """A ProGraML graph. Each array is int64, contiguous and writable, as PyTorch wants it.

    Attributes:
        edge_index: Of shape (2, edges): the sources, then the targets.
        edge_flow: Indices into `FLOWS`.
        edge_position: Which operand or successor an edge stands for.
        node_type: Indices into `NODE_TYPES`.
        node_token: Indices into `TOKENS`.
        node_function: The number of each node's function.
        node_block: The number of each node's basic block.
    """

    edge_index: Ints
    edge_flow: Ints
    edge_position: Ints
    node_type: Ints
    node_token: Ints
    node_function: Ints
    node_block: Ints

    @property
    def num_nodes(self) -> int:
        """The length of each `node_` array."""
        return len(self.node_type)

    @property
    def num_edges(self) -> int:
        """The number of columns of `edge_index`."""
        return len(self.edge_flow)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            np.array_equal(array, getattr(other, name)) for name, array in vars(self).items()
        )


@dataclasses.dataclass(eq=False)
class GraphBatch(Graph):
    """Graphs as one, with their nodes numbered through. Indexing gives one of them back.

    Attributes:
        node_offsets: Graph i has the nodes from `node_offsets[i]` up to `node_offsets[i + 1]`.
        edge_offsets: The same for edges.
        node_graph: The graph of each node, for pooling.
    """

    node_offsets: Ints
    edge_offsets: Ints
    node_graph: Ints

    def __len__(self) -> int:
        return len(self.node_offsets) - 1

    def __getitem__(self, index: int) -> Graph:
        index = range(len(self))[index]
        nodes = slice(*self.node_offsets[index : index + 2])
        edges = slice(*self.edge_offsets[index : index + 2])
        return Graph(
            self.edge_index[:, edges] - nodes.start,
            *(getattr(self, name)[edges].copy() for name in _EDGE_FIELDS),
            *(getattr(self, name)[nodes].copy() for name in _NODE_FIELDS),
        )

    def __iter__(self) -> Iterator[Graph]:
        return (self[index] for index in range(len(self)))


def _joined(parts: Iterable[Any]) -> Ints:
    joined: Ints = np.concatenate([np.empty(0, np.int64), *parts], dtype=np.int64)
    return joined


def _batch_of(graphs: list[dict[str, Any]]) -> GraphBatch:
    nodes = np.array([0, *(len(one["node_type"]) for one in graphs)], np.int64)
    edges = np.array([0, *(len(one["edge_flow"]) for one in graphs)], np.int64)
    node_offsets = np.cumsum(nodes)
    ends = _joined(one[end] for end in ("edge_source", "edge_target") for one in graphs)
    edge_index = ends.reshape(2, len(ends) // 2)
    edge_index += np.repeat(node_offsets[:-1], edges[1:])
    return GraphBatch(
        edge_index=edge_index,
        **{name: _joined(one[name] for one in graphs) for name in _EDGE_FIELDS + _NODE_FIELDS},
        node_offsets=node_offsets,
        edge_offsets=np.cumsum(edges),
        node_graph=np.repeat(np.arange(len(graphs)), nodes[1:]),
    )


def batch(graphs: Iterable[Graph]) -> GraphBatch:
    """Joins graphs, say those drawn from a replay buffer."""
    return _batch_of(
        [
            {**vars(one), "edge_source": one.edge_index[0], "edge_target": one.edge_index[1]}
            for one in graphs
        ]
    )


def _read(blob: bytes) -> Graph:
    arrays = _arrays.read(blob)
    return Graph(
        np.array([arrays["edge_source"], arrays["edge_target"]], np.int64),
        *(arrays[name].astype(np.int64) for name in _EDGE_FIELDS + _NODE_FIELDS),
    )


def _read_batch(blobs: Iterable[bytes]) -> GraphBatch:
    return _batch_of([_arrays.read(blob) for blob in blobs])


class GraphSpace(gymnasium.Space[Graph]):
    """Any Graph, or with `count` a GraphBatch of that many."""

    def __init__(self, count: int | None = None) -> None:
        super().__init__()
        self.count = count

    @property
    def is_np_flattenable(self) -> bool:
        """False, since graphs differ in size."""
        return False

    def _sample_one(self) -> Graph:
        draw = self.np_random.integers
        nodes, edges = draw(1, 16, 2)
        return Graph(
            edge_index=draw(nodes, size=(2, edges)),
            edge_flow=draw(len(FLOWS), size=edges),
            edge_position=draw(3, size=edges),
            node_type=draw(len(NODE_TYPES), size=nodes),
            node_token=draw(len(TOKENS), size=nodes),
            node_function=np.zeros(nodes, np.int64),
            node_block=np.zeros(nodes, np.int64),
        )

    def sample(self, mask: Any = None, probability: Any = None) -> Graph:
        """Returns a small random graph, or a batch of them."""
        if self.count is None:
            return self._sample_one()
        return batch(self._sample_one() for _ in range(self.count))

    def contains(self, x: Any) -> bool:
        """Checks only the type, and the length of a batch."""
        return (
            len(x) == self.count
            if isinstance(x, GraphBatch)
            else (isinstance(x, Graph) and self.count is None)
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GraphSpace) and other.count == self.count

    def __repr__(self) -> str:
        return f"GraphSpace({self.count or ''})"


# So that Gymnasium's own vector environments and wrappers batch graphs as ours do.
utils.batch_space.register(GraphSpace, lambda space, n=1: GraphSpace(n))
utils.concatenate.register(GraphSpace, lambda space, items, out: cast(Any, batch(items)))
utils.iterate.register(GraphSpace, lambda space, items: iter(items))
