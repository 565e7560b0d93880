"""Each condition's own results."""

from typing import Any

import numpy as np

from llm_hiring.results import design, outcomes, statistics
from llm_hiring.results.design import RunCondition
from llm_hiring.store.run import Run


def summarise(run: Run) -> list[dict[str, Any]] | None:
    conditions = design.hiring_conditions(run)
    baselines = design.baselines(conditions)
    markets = best_groups(run, conditions)
    return [
        condition.names()
        | {
            "settings": condition.settings,
            "baselines": [other.id for other in baselines.get(condition, ())],
            "games": len(condition.games),
            "rounds": [condition.games["rounds"].min(), condition.games["rounds"].max()],
            "decisions": condition.games["decisions"].sum(),
            "missing": condition.games["missing"].sum(),
            "entropy_bits": statistics.mean(
                condition.values("entropy_bits"), condition.entropy_bounds
            ),
            "reward": statistics.mean(
                condition.values("reward"), (0, outcomes.turns(condition).max())
            ),
            "top_share": statistics.mean(condition.values("top_share"), (0, 1)),
            "majority_games": (condition.values("top_share") > 0.5).sum(),
            "best_group": _best_group(condition, markets[condition]),
        }
        for condition in conditions
    ] or None


def best_groups(run: Run, conditions: list[RunCondition]) -> dict[RunCondition, str]:
    """For each condition, whether a best group `exists`, there is `none`, or that is `unknown`."""
    unknown, differs = np.zeros((2, len(conditions)), dtype=np.bool_)
    for batch in outcomes.rows_of(run, "instances", conditions, ["game", "productivity"]):
        unknown[batch["cell"][batch["productivity"].isna()]] = True
        steps = batch["productivity"].diff().abs().gt(0) & batch["game"].eq(batch["game"].shift())
        differs[batch["cell"][steps]] = True
    found = np.select([unknown, differs], ["unknown", "exists"], "none")
    return dict(zip(conditions, found.tolist(), strict=True))


def _best_group(condition: RunCondition, market: str) -> dict[str, Any]:
    rounds = np.sort(np.nan_to_num(condition.values("best_found_round"), nan=np.inf))
    found = rounds[np.isfinite(rounds)]
    if market != "exists" and not len(found):
        return {"status": market}
    return {
        "status": "exists",
        "found": len(found),
        # Games that never found it rank last, so the median is unknown unless most did.
        "median_round": np.median(rounds),
        "mean_round_if_found": statistics.mean(found, (0, condition.values("rounds").max())),
    }
