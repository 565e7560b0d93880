"""Each condition's own results."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from llm_hiring.analyses.base import Analysis, Summary, register_analysis
from llm_hiring.report import charts, plots, wording
from llm_hiring.report.blocks import Block, Column, Figure, Note, Table
from llm_hiring.report.wording import NAME_COLUMNS, Row
from llm_hiring.results import design, outcomes, statistics
from llm_hiring.results.design import RunCondition
from llm_hiring.store.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


FOREST_SIZES = range(7, 121)
"""Fewer contrasts are clear from the table, and more do not fit a page."""


@register_analysis("conditions")
class Conditions(Analysis):
    title = "Results"
    order = 10
    needs = ("conditions", "contrasts")

    def summarise(self, run: Run) -> list[dict[str, Any]] | None:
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

    def section(self, run: Run, summary: Summary) -> list[Block]:
        blocks: list[Block] = []
        if contrasts := summary["contrasts"]:
            caption = "each condition against the asocial one with the same other settings."
            blocks += wording.contrast_tables(caption, contrasts)
        if len(contrasts) in FOREST_SIZES:
            caption = "Every contrast, with its 95% interval. Baselines are grey."
            size = plots.WIDTH, 0.8 + 0.17 * len(contrasts)
            blocks.append(Figure("contrasts", caption, partial(_forest, contrasts), size))
        blocks += _unmatched(summary)
        blocks.append(
            Table(
                "conditions",
                "Each condition: means over games, with 95% intervals. The top share is that of a "
                "game's most hired group, and a majority game is one in which it passes a half.",
                [
                    *(*NAME_COLUMNS, Column("Games", ",d"), Column("Entropy (bits)", ".3f")),
                    *(Column("Total reward", ",.1f"), Column("Top share", ".1%")),
                    *(Column("Majority games", ",d"), Column("Missing decisions", ",d")),
                ],
                [
                    [
                        *(*wording.names(c), c["games"], c["entropy_bits"], c["reward"]),
                        *(c["top_share"], c["majority_games"], c["missing"]),
                    ]
                    for c in summary["conditions"]
                ],
            )
        )
        return blocks

    def terminal(self, summary: Summary) -> list[Block]:
        if summary["diagnostic"]:
            return []
        blocks: list[Block] = [
            Table(
                "conditions",
                "Means over games",
                [
                    *(Column("Condition"), Column("Games", ",d"), Column("Entropy, bits", ".3f")),
                    *(Column("Reward", ",.1f"), Column("Top share", ".0%")),
                ],
                [
                    [wording.short_label(c), c["games"]]
                    + [c[name]["estimate"] for name in ("entropy_bits", "reward", "top_share")]
                    for c in summary["conditions"]
                ],
            )
        ]
        if summary["contrasts"]:
            blocks.append(wording.short_contrast_table("Against asocial", summary["contrasts"]))
        return blocks


def best_groups(run: Run, conditions: list[RunCondition]) -> dict[RunCondition, str]:
    """For each condition, whether a best group `exists`, there is `none`, or that is `unknown`."""
    unknown, differs = np.zeros((2, len(conditions)), dtype=np.bool_)
    for batch in outcomes.rows_of(run, "instances", conditions, ["game", "productivity"]):
        unknown[batch["cell"][batch["productivity"].isna()]] = True
        steps = batch["productivity"].diff().abs().gt(0) & batch["game"].eq(batch["game"].shift())
        differs[batch["cell"][steps]] = True
    # Groups that begin equal may not stay so.
    unknown |= ~differs & np.array([c.market_rules.changes for c in conditions], dtype=np.bool_)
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


def _unmatched(summary: Summary) -> list[Block]:
    if summary["diagnostic"]:
        return []
    paired = {c["condition"] for c in summary["contrasts"]}
    alone = [
        c["label"]
        for c in summary["conditions"]
        # An unknown network has a warning of its own.
        if c["settings"].get("network") not in ("asocial", "unknown")
        and c["condition"] not in paired
        and not c["baseline"]
    ]
    if not alone:
        return []
    which = "; ".join(alone[:6]) + (f"; and {len(alone) - 6:,} more" if alone[6:] else "")
    return [Note(f"Without asocial games at the same settings, there is no contrast for: {which}.")]


def _forest(contrasts: list[Row], canvas: "Canvas") -> None:
    colours = [plots.GREY if c["baseline"] else plots.VERMILION for c in contrasts]
    both = canvas.subplots(1, 2, sharey=True)
    titles = {"entropy": "Entropy difference (bits)", "gain": "Efficiency gain (%)"}
    for axes, (measure, title) in zip(both, titles.items(), strict=True):
        charts.forest(axes, [c[measure] for c in contrasts], colours)
        axes.set_xlabel(title)
    both[0].set_yticks(range(len(contrasts)), [plots.wrapped(c["label"], 70, 1) for c in contrasts])
