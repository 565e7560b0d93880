"""Toma City: each condition's outcomes, and the effect of each treatment."""

from typing import Any

import numpy as np

from llm_hiring.experiments.toma import outcomes as toma
from llm_hiring.experiments.toma import stratification
from llm_hiring.experiments.toma.city import Floats
from llm_hiring.results.design import Cell
from llm_hiring.results.statistics import add_holm, known, mean, ols_difference
from llm_hiring.store.run import Run


def summarise(run: Run) -> dict[str, Any] | None:
    cells = toma.toma_cells(run)
    if not cells:
        return None
    outcomes = {cell: _outcomes(run, cell) for cell in cells}
    effects = [
        {"treatment": name, "treated": treated.names(), "control": control.names()}
        | {
            outcome: ols_difference(values, outcomes[control][outcome])
            for outcome, values in outcomes[treated].items()
            if outcome in outcomes[control]
        }
        for name, treated, control in toma.treatments(cells)
    ]
    for outcome in {name for values in outcomes.values() for name in values}:
        add_holm([effect[outcome] for effect in effects if outcome in effect])  # type: ignore[misc]
    return {
        "conditions": [
            cell.names()
            | {"games": len(cell.games), "unanswered": _unanswered(run, cell)}
            | {name: mean(values) for name, values in outcomes[cell].items()}
            | {"divergence_across_games": stratification.across_games(toma.class_hires(run, cell))}
            for cell in cells
        ],
        "effects": effects,
    }


def _outcomes(run: Run, cell: Cell) -> dict[str, Floats]:
    """A value for each game, for the outcomes that this condition has."""
    hires = toma.class_hires(run, cell)
    found = {name: cell.values(name) for name in ("entropy_nats", "reward", "regret")} | {
        name: stratification.known_mean(by_seat, 1)
        for name, by_seat in toma.afterwards(run, cell).items()
    }
    found["stratification_index"] = stratification.stratification_index(hires)
    found["divergence_between_groups"] = stratification.between_groups(hires)
    if cell.settings["seats"] > 1 and (by_seat := toma.seat_hires(run, cell)) is not None:
        found["agreement"] = stratification.agreement(by_seat)
    return {name: values for name, values in found.items() if len(known(values))}


def _unanswered(run: Run, cell: Cell) -> int:
    """Ratings and allocations that were asked for and could not be read."""
    rows = run.responses[run.responses["game"].isin(cell.games["game"])]
    rows = rows[rows["kind"].isin(["rating", "allocation"]) & np.isnan(rows["value"])]
    question = rows["item"].where(rows["kind"] == "rating", "")
    return len(rows.assign(item=question).drop_duplicates(["game", "seat", "group", "item"]))
