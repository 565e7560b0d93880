"""What each seat has learned, given the network and the sharing rule."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from llm_hiring.game.agent import Counts, Outcome
from llm_hiring.game.graph import Graph


@dataclass(frozen=True, slots=True)
class Sharing:
    """What passes along an edge. The default passes every outcome, whole."""

    weight: float = 1.0
    """What a neighbour's outcome counts for, against 1 for one's own."""
    until: int | None = None
    """The last round whose outcomes are shared."""
    screen: float | None = None
    """If set, no outcomes pass: only which groups trail the leader by this many deviations."""

    def shares(self, round_: int) -> bool:
        return self.until is None or round_ <= self.until


class Evidence:
    """Counts by [seat, context, group, reward]."""

    def __init__(self, graph: Graph, sharing: Sharing, contexts: int, groups: int) -> None:
        self._sharing = sharing
        self._linked = graph.linked
        self._own = np.zeros((graph.seats, contexts, groups, 2))
        self._others = np.zeros_like(self._own)
        self._latest: Sequence[Outcome] = ()

    def add(self, outcomes: Sequence[Outcome]) -> None:
        """Takes in one round's hires."""
        self._latest = outcomes
        for round_, seat, context, group, reward in outcomes:
            self._own[seat, context, group, reward] += 1
            if self._sharing.shares(round_):
                self._others[:, context, group, reward] += self._linked[seat]

    def own(self) -> Counts:
        return self._own.copy()

    def held(self) -> Counts:
        if self._sharing.screen is not None:
            return self.own()
        return self._own + self._sharing.weight * self._others

    def news(self, seat: int) -> tuple[Outcome, ...]:
        """The latest round's outcomes as `seat` saw them."""
        latest = self._latest
        if latest and self._sharing.screen is None and self._sharing.shares(latest[0].round):
            linked = self._linked[seat].tolist()
            return tuple([o for o in latest if o.seat == seat or linked[o.seat]])
        return tuple([o for o in latest if o.seat == seat])

    def trailing(
        self, seat: int, context: int, prior: tuple[float, float], rng: np.random.Generator
    ) -> tuple[int, ...]:
        """The groups that screening warns `seat` against this round."""
        z = self._sharing.screen
        if z is None or not self._linked[seat].any():
            return ()
        pooled = self._own[seat, context] + self._others[seat, context]
        alpha, beta = pooled[:, 1] + prior[0], pooled[:, 0] + prior[1]
        mean = alpha / (alpha + beta)
        variance = mean * (1 - mean) / (alpha + beta + 1)
        # Among tied leaders take the best known, so that no label is favoured.
        leader = np.lexsort((variance, -mean))[0]
        behind = np.flatnonzero(mean[leader] - mean > z * np.sqrt(variance + variance[leader]))
        # A group is let off whenever a draw from its pooled posterior beats the leader's mean.
        # Without that, one run of bad luck would shut it out for good.
        return tuple(behind[rng.beta(alpha[behind], beta[behind]) <= mean[leader]].tolist())
