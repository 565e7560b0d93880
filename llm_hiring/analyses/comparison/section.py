"""The opening of a page about several runs: all of them at one round, side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from llm_hiring.analyses.base import Summary
from llm_hiring.analyses.comparison.numbers import Comparison
from llm_hiring.report import charts, plots, wording
from llm_hiring.report.blocks import Block, Column, Figure, Note, Section, Table
from llm_hiring.report.wording import Row
from llm_hiring.results import design
from llm_hiring.results.design import Family

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

COLUMNS = 4


@dataclass(frozen=True)
class _Source:
    """One column of the figure: one agent of one run."""

    run: str
    efficiency: Family
    """In a market that has a best group, where the run has such a market."""
    inequality: Family
    """In one that has none, likewise."""


def section(comparison: Comparison, found: Row, summaries: Mapping[str, Summary]) -> Section:
    blocks: list[Block] = [Note(text, warning=True) for text in found["warnings"]]
    if (horizon := comparison.horizon) is None:
        return Section("Side by side", blocks)
    for name, summary in summaries.items():
        blocks += [Note(f"{name}: {text}", warning=True) for text in summary["warnings"]]
    sources = _sources(comparison, summaries)
    for start in range(0, min(len(sources), charts.MAX_PANELS), COLUMNS):
        blocks.append(
            Figure(
                f"side-by-side-{start // COLUMNS + 1}" if start else "side-by-side",
                f"Each source up to round {horizon:,}. Top: the gain in reward over the asocial "
                "games, overall and by fifth. Middle: each game's entropy, and the mean. Bottom: "
                "mean entropy by round. Lines and bands are 95% intervals.",
                partial(_draw, comparison, found["contrasts"], sources[start : start + COLUMNS]),
            )
        )
    if len(sources) > charts.MAX_PANELS:
        blocks.append(Note(f"The figures show {charts.MAX_PANELS} of {len(sources):,} sources."))
    if found["contrasts"]:
        caption = f"each condition against its own run's asocial one, at round {horizon:,}."
        blocks += wording.contrast_tables(caption, found["contrasts"])
    blocks.append(_conditions(found))
    return Section(f"At round {horizon:,}", blocks)


def terminal(found: Row) -> list[Block]:
    blocks: list[Block] = [Note(text, warning=True) for text in found["warnings"]]
    if found["contrasts"]:
        caption = f"Against asocial at round {found['horizon']:,}"
        blocks.append(wording.short_contrast_table(caption, found["contrasts"]))
    elif found["conditions"]:
        blocks.append(_conditions(found))
    return blocks


def _conditions(found: Row) -> Table:
    return Table(
        "conditions",
        f"Each condition at round {found['horizon']:,}: means over games, with 95% intervals.",
        [
            *(*wording.NAME_COLUMNS, Column("Games", ",d")),
            *(Column("Entropy (bits)", ".3f"), Column("Reward per turn", ".3f")),
        ],
        [
            [*wording.names(c), c["games"], c["entropy_bits"], c["reward_per_turn"]]
            for c in found["conditions"]
        ],
    )


def _sources(comparison: Comparison, summaries: Mapping[str, Summary]) -> list[_Source]:
    sources = []
    for run, conditions in comparison.conditions.items():
        best = {c["condition"]: c["best_group"]["status"] for c in summaries[run]["conditions"]}
        by_agent: dict[str, list[Family]] = {}
        for family in design.families(
            [condition for condition in conditions if not condition.baseline]
        ):
            by_agent.setdefault(family.conditions[0].agent, []).extend(charts.shown([family]))
        for families in by_agent.values():
            families.sort(key=lambda family: not family.pairs)
            ranked = [
                family
                for family in families
                if best[(condition := family.conditions[0]).id] == "exists"
                or condition.settings.get("productivity") == "unequal"
            ]
            level = [family for family in families if family not in ranked]
            sources.append(_Source(run, (ranked or level)[0], (level or ranked)[0]))
    return sources


def _draw(
    comparison: Comparison, contrasts: Sequence[Row], sources: Sequence[_Source], canvas: "Canvas"
) -> None:
    count = len(sources)
    titles = [
        charts.title(
            f"{s.run}: {s.efficiency.conditions[0].agent}", s.efficiency.conditions[0].market
        )
        for s in sources
    ]
    titles += [charts.title("", source.inequality.conditions[0].market) for source in sources] * 2
    panels = plots.panels(canvas, titles, count, height=2.0)
    colours = charts.colours_of([f for s in sources for f in (s.efficiency, s.inequality)])
    for place, source in enumerate(sources):
        gain, final, curves = panels[place::count]
        ids = {condition.id for condition in source.efficiency.shared}
        own = [c for c in contrasts if c["source"] == source.run and c["condition"] in ids]
        if known := [c for c in own if c["gain"]["estimate"] is not None]:
            charts.gain_bars(gain, known, colours)
        else:
            _say(gain, "Rewards unknown" if own else "No contrast")
        conditions = source.inequality.conditions
        charts.entropy_dots(final, {c: comparison.outcomes[c].entropy for c in conditions}, colours)
        charts.curve_lines(curves, {c.network: comparison.curves[c] for c in conditions}, colours)
    labels = ("Gain in reward (%)", f"Entropy at round {comparison.horizon:,}", "Entropy (bits)")
    for row, label in enumerate(labels):
        in_row = panels[row * count : (row + 1) * count]
        in_row[0].set_ylabel(label)
        limits = [axes.get_ylim() for axes in in_row if axes.has_data()]
        for axes in (axes for axes in in_row if axes.has_data()):
            axes.set_ylim(min(low for low, _ in limits), max(high for _, high in limits))
    plots.legend(canvas)


def _say(axes: "Axes", text: str) -> None:
    axes.set(xticks=[], yticks=[])
    axes.text(0.5, 0.5, text, color=plots.GREY, ha="center", transform=axes.transAxes)
