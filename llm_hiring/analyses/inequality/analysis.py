"""How evenly hires were spread: at the end, over the rounds, and by group."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from llm_hiring.analyses.base import Analysis, Summary, register_analysis
from llm_hiring.analyses.inequality import hires
from llm_hiring.report import charts, plots
from llm_hiring.report.blocks import Block, Figure
from llm_hiring.results import design, outcomes
from llm_hiring.results.design import Family, RunCondition
from llm_hiring.store.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


@register_analysis("inequality")
class Inequality(Analysis):
    title = "Inequality"
    order = 20
    needs = ("conditions",)

    def section(self, run: Run, summary: Summary) -> list[Block]:
        every = design.families(design.hiring_conditions(run))
        families = charts.shown(every)
        asked = [family for family in families if not family.conditions[0].baseline]
        many = any(len(condition.games) > charts.MAX_DOTS for condition in _conditions(families))
        figures = [
            Figure(
                "final-entropy",
                "Entropy of all the hires of a game, at its end. Dots are games"
                f"{f' (the first {charts.MAX_DOTS})' if many else ''}; the diamond is the mean of "
                "all, with its 95% interval.",
                partial(_final, families),
            ),
            Figure(
                "entropy-over-rounds",
                "Entropy of the hires so far, by round: the mean over games, with its 95% "
                "interval.",
                partial(_over_rounds, run, families),
            ),
            Figure(
                "hires-by-rank",
                "Hires per group. Each game's groups are ranked from most to least hired, and the "
                "shares at each rank are averaged over games.",
                partial(
                    _shares,
                    families,
                    hires.ranked_shares(run, _conditions(families)),
                    "Group's rank",
                ),
            ),
        ]
        if asked:
            figures.append(
                Figure(
                    "hires-in-a-typical-game",
                    "Hires per group in one game of each condition, the one with the median "
                    "entropy. Groups are numbered in the order of their labels.",
                    partial(_shares, asked, hires.typical_shares(run, _conditions(asked)), "Group"),
                )
            )
        return [*charts.left_out(every), *figures]


def _conditions(families: Sequence[Family]) -> list[RunCondition]:
    return [condition for family in families for condition in family.conditions]


def _final(families: Sequence[Family], canvas: "Canvas") -> None:
    colours = charts.colours_of(families)
    panels = charts.family_panels(canvas, families, sharey="row")
    for axes, family in zip(panels, families, strict=True):
        charts.entropy_dots(axes, {c: c.values("entropy_bits") for c in family.conditions}, colours)
    canvas.supylabel("Final entropy (bits)")


def _over_rounds(run: Run, families: Sequence[Family], canvas: "Canvas") -> None:
    colours, curves = (
        charts.colours_of(families),
        outcomes.entropy_curves(run, _conditions(families)),
    )
    panels = charts.family_panels(canvas, families, sharey="row")
    for axes, family in zip(panels, families, strict=True):
        charts.curve_lines(
            axes, {c.network: curves[c] for c in family.conditions if c in curves}, colours
        )
    canvas.supylabel("Entropy (bits)")
    plots.legend(canvas)


def _shares(families: Sequence[Family], shares: hires.Shares, x: str, canvas: "Canvas") -> None:
    colours = charts.colours_of(families)
    panels = charts.family_panels(canvas, families, sharey="row")
    for axes, family in zip(panels, families, strict=True):
        charts.share_bars(
            axes, {condition.network: shares[condition] for condition in family.conditions}, colours
        )
        axes.set_xlabel(x)
    canvas.supylabel("Share of hires (%)")
    plots.legend(canvas)
