"""Who sees whose outcomes."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llm_hiring.errors import Halt
from llm_hiring.game.streams import stream
from llm_hiring.plugins.registry import NETWORKS


@dataclass(frozen=True)
class Graph:
    seats: int
    edges: NDArray[np.int32]
    """[edge, 2]: each undirected edge once, the lower seat first, sorted."""

    @classmethod
    def from_edges(cls, seats: int, edges: Iterable[Sequence[int]]) -> "Graph":
        pairs = np.asarray(edges if isinstance(edges, np.ndarray) else list(edges), dtype=np.int64)
        one, other = pairs.reshape(-1, 2).T
        linked = np.zeros((seats, seats), dtype=np.bool_)  # Far faster than sorting a full graph.
        linked[one, other] = linked[other, one] = True
        return cls(seats, np.ascontiguousarray(np.argwhere(np.triu(linked)), dtype=np.int32))

    @cached_property
    def id(self) -> str:
        """The same for equal graphs, so that a run stores each graph once."""
        return f"g{self.seats}-{hashlib.sha256(self.edges.tobytes()).hexdigest()[:12]}"

    @cached_property
    def linked(self) -> NDArray[np.bool_]:
        """The adjacency matrix."""
        matrix = np.zeros((self.seats, self.seats), dtype=np.bool_)
        matrix[self.edges[:, 0], self.edges[:, 1]] = True
        return matrix | matrix.T

    @cached_property
    def degrees(self) -> NDArray[np.intp]:
        return np.bincount(self.edges.ravel(), minlength=self.seats)


def draw_graph(network: str, *, seats: int, key: int) -> Graph:
    """One game's graph. A network is drawn anew for each key, unless it says that it is `fixed`."""
    fixed = getattr(NETWORKS.entry(network).factory, "fixed", False)
    return _fixed_graph(network, seats) if fixed else _drawn(network, seats, key)


@lru_cache(maxsize=8)
def _fixed_graph(network: str, seats: int) -> Graph:
    return _drawn(network, seats, 0)


def _drawn(network: str, seats: int, key: int) -> Graph:
    found = NETWORKS.make(network, seats, stream(key, "network"))
    if hasattr(found, "is_directed"):
        if problem := networkx_problem(found):
            raise Halt(f"The network {network} gave a graph that {problem}.")
        found = found.edges
    listed = found if isinstance(found, np.ndarray) or not isinstance(found, Iterable) else [*found]
    try:
        edges = np.asarray(listed)
    except ValueError:  # Rows of different lengths.
        edges = np.asarray(None)
    if edges.size and (edges.shape[1:] != (2,) or edges.dtype.kind not in "iu"):
        raise Halt(f"The network {network} must return pairs of seats, such as [(0, 1), (1, 2)].")
    edges = edges.reshape(-1, 2)
    if (wrong := (edges[:, 0] == edges[:, 1]) | ((edges < 0) | (edges >= seats)).any(axis=1)).any():
        raise Halt(
            f"The network {network} gave the edge {tuple(edges[wrong][0].tolist())}. An edge must "
            f"join two of the seats 0 to {seats - 1}."
        )
    return Graph.from_edges(seats, edges)


def networkx_problem(graph: Any) -> str | None:
    """What a NetworkX graph has that an edge here cannot carry."""
    if graph.is_directed():
        return "is directed, and sharing goes both ways. Use its to_undirected()"
    if graph.is_multigraph():
        return "may have parallel edges. Use networkx.Graph(graph)"
    if any(weight != 1 for _, _, weight in graph.edges(data="weight", default=1)):
        return "has weights, which edges here do not. Use networkx.Graph(graph.edges())"
    return None
