"""Each condition's own results."""

from typing import Any

import numpy as np

from llm_hiring.results import design, outcomes, statistics
from llm_hiring.results.design import Cell
from llm_hiring.store.run import Run


def summarise(run: Run) -> list[dict[str, Any]] | None:
    cells = design.hiring_cells(run)
    baselines = design.baselines(cells)
    markets = best_groups(run, cells)
    return [
        cell.names()
        | {
            "settings": cell.settings,
            "baselines": [other.id for other in baselines.get(cell, ())],
            "games": len(cell.games),
            "rounds": [cell.games["rounds"].min(), cell.games["rounds"].max()],
            "decisions": cell.games["decisions"].sum(),
            "missing": cell.games["missing"].sum(),
            "entropy_bits": statistics.mean(cell.values("entropy_bits"), cell.entropy_bounds),
            "reward": statistics.mean(cell.values("reward"), (0, outcomes.turns(cell).max())),
            "top_share": statistics.mean(cell.values("top_share"), (0, 1)),
            "majority_games": (cell.values("top_share") > 0.5).sum(),
            "best_group": _best_group(cell, markets[cell]),
        }
        for cell in cells
    ] or None


def best_groups(run: Run, cells: list[Cell]) -> dict[Cell, str]:
    """For each condition, whether a best group `exists`, there is `none`, or that is `unknown`."""
    unknown, differs = np.zeros((2, len(cells)), dtype=np.bool_)
    for batch in outcomes.rows_of(run, "instances", cells, ["game", "productivity"]):
        unknown[batch["cell"][batch["productivity"].isna()]] = True
        steps = batch["productivity"].diff().abs().gt(0) & batch["game"].eq(batch["game"].shift())
        differs[batch["cell"][steps]] = True
    found = np.select([unknown, differs], ["unknown", "exists"], "none")
    return dict(zip(cells, found.tolist(), strict=True))


def _best_group(cell: Cell, market: str) -> dict[str, Any]:
    rounds = np.sort(np.nan_to_num(cell.values("best_found_round"), nan=np.inf))
    found = rounds[np.isfinite(rounds)]
    if market != "exists" and not len(found):
        return {"status": market}
    return {
        "status": "exists",
        "found": len(found),
        # Games that never found it rank last, so the median is unknown unless most did.
        "median_round": np.median(rounds),
        "mean_round_if_found": statistics.mean(found, (0, cell.values("rounds").max())),
    }
