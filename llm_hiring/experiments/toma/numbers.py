"""Toma City: each condition's outcomes, and the effect of each treatment."""

from typing import Any

import numpy as np

from llm_hiring.experiments.toma import outcomes as toma
from llm_hiring.experiments.toma import stratification
from llm_hiring.experiments.toma.city import Floats
from llm_hiring.results.design import RunCondition
from llm_hiring.results.statistics import add_holm, known, mean, ols_difference
from llm_hiring.store.run import Run


def summarise(run: Run) -> dict[str, Any] | None:
    conditions = toma.toma_conditions(run)
    if not conditions:
        return None
    outcomes = {condition: _outcomes(run, condition) for condition in conditions}
    effects = [
        {"treatment": name, "treated": treated.names(), "control": control.names()}
        | {
            outcome: ols_difference(values, outcomes[control][outcome])
            for outcome, values in outcomes[treated].items()
            if outcome in outcomes[control]
        }
        for name, treated, control in toma.treatments(conditions)
    ]
    for outcome in {name for values in outcomes.values() for name in values}:
        add_holm([effect[outcome] for effect in effects if outcome in effect])  # type: ignore[misc]
    return {
        "conditions": [
            condition.names()
            | {"games": len(condition.games), "unanswered": _unanswered(run, condition)}
            | {name: mean(values) for name, values in outcomes[condition].items()}
            | {
                "divergence_across_games": stratification.across_games(
                    toma.class_hires(run, condition)
                )
            }
            for condition in conditions
        ],
        "effects": effects,
    }


def _outcomes(run: Run, condition: RunCondition) -> dict[str, Floats]:
    """A value for each game, for the outcomes that this condition has."""
    hires = toma.class_hires(run, condition)
    found = {name: condition.values(name) for name in ("entropy_nats", "reward", "regret")} | {
        name: stratification.known_mean(by_seat, 1)
        for name, by_seat in toma.afterwards(run, condition).items()
    }
    found["stratification_index"] = stratification.stratification_index(hires)
    found["divergence_between_groups"] = stratification.between_groups(hires)
    if condition.settings["seats"] > 1 and (by_seat := toma.seat_hires(run, condition)) is not None:
        found["agreement"] = stratification.agreement(by_seat)
    return {name: values for name, values in found.items() if len(known(values))}


def _unanswered(run: Run, condition: RunCondition) -> int:
    """Ratings and allocations that were asked for and could not be read."""
    rows = run.responses[run.responses["game"].isin(condition.games["game"])]
    rows = rows[rows["kind"].isin(["rating", "allocation"]) & np.isnan(rows["value"])]
    question = rows["item"].where(rows["kind"] == "rating", "")
    return len(rows.assign(item=question).drop_duplicates(["game", "seat", "group", "item"]))
