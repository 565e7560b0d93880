"""Who sees whose outcomes."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from llm_hiring.game.streams import key_of

RANDOM_KINDS = ("regular", "erdos-renyi", "small-world", "scale-free")


@dataclass(frozen=True)
class Graph:
    seats: int
    edges: NDArray[np.int32]
    """[edge, 2]: each undirected edge once, the lower seat first, sorted."""

    @classmethod
    def from_edges(cls, seats: int, edges: Iterable[Sequence[int]]) -> "Graph":
        pairs = sorted({(min(edge), max(edge)) for edge in edges})
        return cls(seats, np.array(pairs, dtype=np.int32).reshape(-1, 2))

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


def draw_graph(kind: str, values: tuple[float, ...], *, seats: int, key: int) -> Graph:
    """One game's graph. The random kinds are drawn anew for each key."""
    if kind not in RANDOM_KINDS:
        return _fixed_graph(kind, values, seats)
    import networkx as nx

    seed = key_of(key, "network")
    match kind:
        case "regular":
            graph = nx.random_regular_graph(int(values[0]), seats, seed=seed)
        case "erdos-renyi":
            graph = nx.fast_gnp_random_graph(seats, values[0], seed=seed)
        case "small-world":
            graph = nx.watts_strogatz_graph(seats, int(values[0]), values[1], seed=seed)
        case _:
            graph = nx.barabasi_albert_graph(seats, int(values[0]), seed=seed)
    return Graph.from_edges(seats, graph.edges)


@lru_cache(maxsize=8)
def _fixed_graph(kind: str, values: tuple[float, ...], seats: int) -> Graph:
    if kind == "ring":
        return Graph.from_edges(seats, ((seat, (seat + 1) % seats) for seat in range(seats)))
    if kind == "star":
        return Graph.from_edges(seats, ((0, seat) for seat in range(1, seats)))
    # The rest are cliques of consecutive seats, from one for all to one for each.
    seat = np.arange(seats)
    if kind == "pairs":
        clique = seat // 2
    else:
        count = {"social": 1, "asocial": seats}.get(kind) or int(values[0])
        clique = seat * count // seats
    together = np.triu(clique[:, None] == clique[None, :], k=1)
    return Graph(seats, np.ascontiguousarray(np.argwhere(together), dtype=np.int32))
