"""The main tables: the contrasts, and each condition's own results."""

from functools import partial
from typing import TYPE_CHECKING

from llm_hiring.analyses.summary import Summary
from llm_hiring.report import charts, plots, wording
from llm_hiring.report.blocks import Block, Column, Figure, Note, Section, Table
from llm_hiring.report.wording import NAME_COLUMNS, Row
from llm_hiring.store.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

ORDER = 10
FOREST_SIZES = range(7, 121)
"""Fewer contrasts are clear from the table, and more do not fit a page."""


def section(run: Run, summary: Summary) -> Section | None:
    if "conditions" not in summary:
        return None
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
    return Section("Results", blocks)


def terminal(summary: Summary) -> list[Block]:
    if "conditions" not in summary or summary["diagnostic"]:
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
