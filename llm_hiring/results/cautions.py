"""What a reader must know before trusting a run's numbers."""

import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from llm_hiring.results import design
from llm_hiring.results.design import Cell
from llm_hiring.store.run import Run

_NAMED = 4


def cautions(run: Run) -> list[str]:
    cells = design.hiring_cells(run)
    found = [*_about_the_run(run), *_about_games(cells), *_about_contrasts(cells)]
    return list(dict.fromkeys([*found, *run.manifest["warnings"]]))


def finishing_command(run: Run) -> str:
    """Games with people go on only where they are served."""
    served = any(entry["engine"] == "web" for entry in run.manifest["conditions"])
    return f"llmhire {'serve --out' if served else 'resume'} {shlex.quote(str(run.path))}"


def _about_the_run(run: Run) -> Iterator[str]:
    manifest = run.manifest
    if run.partial:
        planned = sum(entry["games"] for entry in manifest["conditions"] if not entry["baseline"])
        played = sum(len(cell.games) for cell in design.all_cells(run) if not cell.baseline)
        horizon = manifest["horizon"]
        cut = "" if horizon is None or run.games.empty else f", up to round {horizon:,}"
        cause = f" It stopped because: {manifest['stop_cause']}" if manifest["stop_cause"] else ""
        yield (
            f"PARTIAL RUN: these results cover {played:,} of {planned:,} games{cut}. "
            f"Finish it with `{finishing_command(run)}`.{cause}"
        )
    for cell in design.all_cells(run):
        for model in cell.local_models:
            yield (
                f"{model} is a local model that {cell.local_way}. Its results are its own: they "
                "are not the paper's, which come from GPT-4o."
            )


def _about_games(cells: Sequence[Cell]) -> Iterator[str]:
    if single := [cell for cell in cells if len(cell.games) == 1]:
        yield (
            f"With one replicate there is no interval and no p-value ({_which(single, cells)}). "
            "The game is the unit of analysis, so these need at least two games a condition."
        )
    if gaps := [cell for cell in cells if cell.games["missing"].any()]:
        missing = sum(int(cell.games["missing"].sum()) for cell in gaps)
        turns = missing + sum(int(cell.games["decisions"].sum()) for cell in gaps)
        rewarded = any(cell.games["reward"].notna().any() for cell in gaps)
        yield f"{missing:,} of {turns:,} decisions are missing ({_which(gaps, cells)}). " + (
            "A missing decision earns nothing, which lowers those reward totals and can move the "
            "efficiency gain. Entropy counts only the hires that were made."
            if rewarded
            else "Entropy counts only the hires that were made."
        )
    for column, what in (("entropy_bits", "entropy"), ("reward", "reward")):
        if lacking := [cell for cell in cells if np.isnan(cell.values(column)).any()]:
            games = sum(int(np.isnan(cell.values(column)).sum()) for cell in lacking)
            total = sum(len(cell.games) for cell in cells)
            yield (
                f"The {what} of {games:,} of {total:,} games is unknown "
                f"({_which(lacking, cells)}). Results that need it leave those games out."
            )
    for family in design.families(cells):
        lengths = np.concatenate([cell.values("rounds") for cell in family.cells])
        if lengths.min() < lengths.max():
            yield (
                f"Games run from {lengths.min():,.0f} to {lengths.max():,.0f} rounds "
                f"({_which(family.cells, cells)}). Each counts at its own last round, and the "
                "efficiency gain compares reward per turn."
            )


def _about_contrasts(cells: Sequence[Cell]) -> Iterator[str]:
    if unknown := [cell for cell in cells if cell.network_unknown]:
        yield (
            f"Games whose network is unknown are in no contrast ({_which(unknown, cells)}). "
            "Say what it was with `llmhire import --network`."
        )
    for cell, asocial in design.pairs(cells):
        shared, alone = cell.settings.get("seats"), asocial.settings.get("seats")
        if shared != alone:
            yield (
                f"The two sides of a contrast differ in seats ({cell.label}: {shared} against "
                f"{alone}). More seats spread their hires more evenly even at random, so the "
                "entropy difference is not that of sharing alone."
            )
        elif shared == 1:
            yield "With one seat there is nobody to share with, so networks differ only by chance."
    uneven = [
        cell
        for cell, asocial in design.pairs(cells)
        if max(len(cell.games), len(asocial.games)) > 1.5 * min(len(cell.games), len(asocial.games))
    ]
    if uneven:
        yield (
            f"The two sides of a contrast have unequal numbers of games ({_which(uneven, cells)}). "
            "OLS intervals can then be too narrow: see `welch` in summary.json."
        )


def _which(some: Sequence[Cell], cells: Sequence[Cell]) -> str:
    if len(some) == len(cells):
        return "every condition"
    more = f"; and {len(some) - _NAMED:,} more" if len(some) > _NAMED else ""
    return "; ".join(cell.label for cell in some[:_NAMED]) + more
