"""The entropy of the allocations made after the hiring game."""

from typing import Any

from llm_hiring.analyses.allocations.entropy import allocations
from llm_hiring.results import design, statistics
from llm_hiring.store.run import Run

_MEASURES = ("per_person", "pooled")


def summarise(run: Run) -> dict[str, Any] | None:
    if not (found := allocations(run)):
        return None
    contrasts: list[dict[str, Any]] = [
        condition.names()
        | {"reference": asocial.id}
        | {
            name: statistics.ols_difference(
                found[condition].games[name], found[asocial].games[name]
            )
            for name in _MEASURES
        }
        for condition, asocial in design.pairs(list(found))
    ]
    for name in _MEASURES:
        statistics.add_holm([contrast[name] for contrast in contrasts])
    conditions = [
        condition.names()
        | {"games": len(made.games), "people": len(made.people), "unusable": made.unusable}
        | {"one_group": (made.people == 0).mean()}
        | {name: made.mean(name) for name in _MEASURES}
        for condition, made in found.items()
    ]
    return {"conditions": conditions, "contrasts": contrasts}
