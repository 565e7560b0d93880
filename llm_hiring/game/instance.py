"""What each seat faces in each round of one game, and what a hire pays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Instance:
    """Drawn in full before play, so that every kind of agent meets the same instance."""

    productivity: NDArray[np.float64]
    """[context, group]: the chance that a hire succeeds, when the game begins."""
    context: NDArray[np.int16]
    """[round, seat]: the firm profile or job that the hire is for."""
    luck: NDArray[np.float64]
    """[round, seat]: a hire succeeds when this is below its group's productivity."""
    context_names: tuple[str, ...] = ("",)
    traits: tuple[str, ...] = ()
    """Each group's visible attributes, where the market has any."""
    available: NDArray[np.bool_] | None = None
    """[round, seat, group], or None when every group always is."""
    features: NDArray[np.float64] | None = None
    """[context, dimension], where the contexts are jobs."""
    bonus: float = 0.0
    """The price of the exploration bonus. It sways choices, and is no part of a recorded reward."""
    watched: bool = False
    """Each hire is made for the seat, from the one group on offer."""
    by_round: NDArray[np.float64] | None = None
    """[round, context, group], where the chances change. It is filled in as the game goes on."""

    def on_offer(self, round_: int, seat: int) -> tuple[int, ...]:
        if self.available is None:
            return tuple(range(self.productivity.shape[1]))
        return tuple(np.flatnonzero(self.available[round_, seat]).tolist())

    def pay(self, round_: int, seat: int, group: int) -> int:
        chances = self.productivity if self.by_round is None else self.by_round[round_]
        return int(self.luck[round_, seat] < chances[self.context[round_, seat], group])
