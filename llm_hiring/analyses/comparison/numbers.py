"""Several runs measured at one round."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from llm_hiring.errors import InputError
from llm_hiring.results import design, outcomes, statistics
from llm_hiring.results.contrasts import contrast, corrected
from llm_hiring.results.design import RunCondition
from llm_hiring.results.outcomes import Outcomes
from llm_hiring.results.plain import json_safe
from llm_hiring.store.run import Run


@dataclass(frozen=True)
class Comparison:
    horizon: int | None
    """None when the runs have no round of the hiring game in common."""
    conditions: dict[str, list[RunCondition]]
    """By the name of their run."""
    curves: dict[RunCondition, pd.DataFrame]
    outcomes: dict[RunCondition, Outcomes]
    warnings: list[str]

    def summary(self) -> dict[str, Any]:
        rows, contrasts = [], []
        for source, conditions in self.conditions.items():
            rows += [{"source": source} | self._condition(condition) for condition in conditions]
            contrasts += [
                {"source": source}
                | contrast(*pair, *(self.outcomes[condition] for condition in pair))
                for pair in design.pairs(conditions)
            ]
        found = {"horizon": self.horizon, "warnings": self.warnings, "conditions": rows}
        return dict(json_safe(found | {"contrasts": corrected(contrasts)}))

    def _condition(self, condition: RunCondition) -> dict[str, Any]:
        found = self.outcomes[condition]
        return condition.names() | {
            "games": len(statistics.known(found.entropy)),
            "entropy_bits": statistics.mean(found.entropy, condition.entropy_bounds),
            "reward_per_turn": statistics.mean(found.reward_rate, (0, 1)),
        }


def compare(runs: dict[str, Run], horizon: int | None = None) -> Comparison:
    """By default at the last round that all the runs have on record."""
    conditions = {
        name: found for name, run in runs.items() if (found := design.hiring_conditions(run))
    }
    warnings = [
        f"{name} has no finished round of the hiring game, and is left out of the comparison."
        for name in runs
        if name not in conditions
    ]
    warnings += [f"{name} is a partial run." for name in conditions if runs[name].partial]
    curves: dict[RunCondition, pd.DataFrame] = {}
    for name, found in conditions.items():
        curves |= outcomes.entropy_curves(runs[name], found)
    everyone = [condition for found in conditions.values() for condition in found]
    rounds = outcomes.shared_rounds(curves, everyone)
    if horizon is not None and horizon not in rounds:
        nearest = sorted(sorted(rounds, key=lambda round_: abs(round_ - horizon))[:2])
        fix = f"Use {' or '.join(map(str, nearest))}" if rounds else "Leave it out"
        raise InputError(f"--horizon: not every condition has round {horizon} on record. {fix}.")
    if not rounds:
        return Comparison(
            None, {}, {}, {}, [*warnings, "There is no round to compare the runs at."]
        )

    last = rounds[-1] if horizon is None else horizon
    at_horizon: dict[RunCondition, Outcomes] = {}
    for name, found in conditions.items():
        measured = outcomes.at_rounds(runs[name], [(condition, last) for condition in found])
        at_horizon |= zip(found, measured, strict=True)
    if horizon is None and last < (shortest := min(c.games["rounds"].median() for c in everyone)):
        warnings.append(
            f"--record summary keeps only some rounds, so the comparison is at round {last:,} "
            f"rather than {shortest:,.0f}."
        )
    cut = {condition: curve[curve.index <= last] for condition, curve in curves.items()}
    return Comparison(last, conditions, cut, at_horizon, [*warnings, *_differences(everyone, last)])


def _differences(conditions: Sequence[RunCondition], horizon: int) -> Iterator[str]:
    if short := sum(int((condition.games["rounds"] < horizon).sum()) for condition in conditions):
        yield f"Games that ended before round {horizon:,} are left out: {short:,} in all."
    for name in ("seats", "groups"):
        levels = sorted({c.settings[name] for c in conditions if c.settings.get(name) is not None})
        if len(levels) > 1:
            yield (
                f"The games differ in their number of {name} ({', '.join(map(str, levels))}), "
                "which changes both measures. Compare the direction of effects, not their size."
            )
