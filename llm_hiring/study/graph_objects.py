"""Takes NetworkX graphs as networks, by turning them into a study's `graphs`."""

from typing import Any

from llm_hiring.errors import InputError
from llm_hiring.game.graph import networkx_problem
from llm_hiring.study.grammar import is_named_network


def with_graphs_named(keys: dict[str, Any]) -> dict[str, Any]:
    graphs: dict[str, Any] = {}
    sizes: dict[str, int] = {}
    written = keys.get("graphs", {})

    def named(level: Any) -> Any:
        if not hasattr(level, "is_directed"):
            return level
        edges, stem = _edges(level), str(level.name).strip() or "graph"
        stem = f"graph-{stem.replace(':', '-')}" if is_named_network(stem) else stem
        name, number = stem, 1
        while name in written or graphs.setdefault(name, edges) != edges:
            name = f"{stem}-{(number := number + 1)}"
        sizes[name] = len(level)
        return name

    def table(own: Any) -> Any:
        if not isinstance(own, dict) or "network" not in own:
            return own
        several = isinstance(own["network"], list | tuple)
        levels = [*map(named, own["network"] if several else [own["network"]])]
        needed = [sizes[level] for level in levels if isinstance(level, str) and level in sizes]
        if not needed:
            return own
        seats = own.get("seats", keys.get("seats", needed[0]))
        if wrong := [size for size in needed if str(size) != str(seats)]:
            raise InputError(f"network: a graph has {wrong[0]} nodes, and seats is {seats}.")
        return own | {"network": levels, "seats": seats}

    found: dict[str, Any] = table(keys)
    if isinstance(variants := keys.get("variant"), list):
        found = found | {"variant": [*map(table, variants)]}
    return found | {"graphs": written | graphs} if graphs else keys


def _edges(graph: Any) -> list[tuple[int, int]]:
    """Nodes that are the numbers from 0 are those seats. Others are seated in the graph's order."""
    if problem := networkx_problem(graph):
        raise InputError(f"network: the graph {problem}.")
    nodes = range(len(graph)) if set(graph) == set(range(len(graph))) else graph
    seats = {node: seat for seat, node in enumerate(nodes)}
    return [(seats[one], seats[other]) for one, other in graph.edges]
