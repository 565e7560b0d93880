"""The measures of one game: inequality, efficiency, and when the best group was found."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from llm_hiring.game.record import NO_CHOICE, Record


def entropy_bits(counts: ArrayLike) -> NDArray[np.float64]:
    """Shannon entropy over the last axis; NaN where there is nothing to count."""
    counts = np.asarray(counts, dtype=np.float64)
    with np.errstate(invalid="ignore"):
        shares = counts / counts.sum(axis=-1, keepdims=True)
    logs = np.log2(np.where(shares > 0, shares, 1.0))
    return np.asarray(0.0 - (shares * logs).sum(axis=-1))


@dataclass(frozen=True, slots=True)
class Measures:
    """The curves are running totals at the requested rounds; the last is the game's result."""

    entropy_bits: NDArray[np.float64]
    reward: NDArray[np.int64]
    hires: NDArray[np.intp]
    """[context, group]"""
    missing: int
    best_found_round: int | None


def measure(record: Record, rounds: NDArray[np.intp]) -> Measures:
    """Measures the game up to the last of `rounds`, which must be ascending."""
    game = record.game
    played = slice(game.first_round, int(rounds[-1]) + 1)
    choices, context = record.choices[played], game.market.context[played]
    contexts, groups = game.market.productivity.shape
    hired = choices != NO_CHOICE
    cell = context.astype(np.intp) * groups + choices

    stretch = np.searchsorted(rounds, np.arange(played.start, played.stop))
    by_stretch = np.bincount(
        (stretch[:, None] * groups + choices)[hired], minlength=len(rounds) * groups
    ).reshape(-1, groups)
    changing = game.market.by_round
    chances = game.market.productivity[None] if changing is None else changing[played]
    return Measures(
        entropy_bits=entropy_bits(by_stretch.cumsum(axis=0)),
        reward=record.rewards[played].sum(axis=1, dtype=np.int64).cumsum()[rounds - played.start],
        hires=np.bincount(cell[hired], minlength=contexts * groups).reshape(contexts, groups),
        missing=int(hired.size - hired.sum()),
        best_found_round=_best_found(chances, cell, hired, played.start),
    )


def _best_found(
    chances: NDArray[np.float64], cell: NDArray[np.intp], hired: NDArray[np.bool_], first: int
) -> int | None:
    """The round from which, to the end, most hires so far have gone to a best group.

    `chances` are by [round, context, group], or have one row for all rounds.
    """
    best = (chances == chances.max(axis=2, keepdims=True)).reshape(len(chances), -1)
    if best.all():
        return None
    # Where all groups are equal for a round, none of them is a best one.
    took_best = np.take_along_axis(best & ~best.all(axis=1, keepdims=True), cell, axis=1)
    majority = 2 * (took_best & hired).sum(axis=1).cumsum() > hired.sum(axis=1).cumsum()
    if not majority[-1]:
        return None
    without = np.flatnonzero(~majority)
    return first + (int(without[-1]) + 1 if len(without) else 0)
