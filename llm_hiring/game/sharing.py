"""The interface of a sharing rule: what passes along an edge, and what a seat makes of it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from llm_hiring.game.agent import Counts, Outcome
from llm_hiring.game.described import Described
from llm_hiring.plugins.registry import SHARING


class Sharing(Described):
    """A rule of your own overrides `share`, `view` or both. One is made for each game."""

    def share(
        self, outcomes: list[Outcome], seat: int, round: int, rng: np.random.Generator
    ) -> Iterable[Outcome]:
        """What `seat` learns after `round`, given its neighbours' `outcomes` in that round."""
        return outcomes

    def view(self, own: Counts, others: Counts) -> Counts:
        """The evidence that a seat holds. All three are counts by [context, group, reward]."""
        return own + others

    @property
    def shows_outcomes(self) -> bool:
        """Whether a seat sees single outcomes. They would give away what a `view` hides."""
        return type(self).view is Sharing.view

    @property
    def linear(self) -> "Linear | None":
        """The rule in the form that the kernel and the fast analyses need, if it has one."""
        return None

    @property
    def reads(self) -> tuple[str, ...]:
        """The settings that apply only because of it."""
        return ()


@dataclass(frozen=True)
class Linear(Sharing):
    """A rule under which evidence is a weighted sum. The default passes every outcome, whole."""

    weight: float = 1.0
    """What a neighbour's outcome counts for, against 1 for one's own."""
    until: int | None = None
    """The last round whose outcomes are shared."""
    screen: float | None = None
    """If set, no outcomes pass: only which groups trail the leader by this many deviations."""

    def shares(self, round_: int) -> bool:
        return self.until is None or round_ <= self.until

    def view(self, own: Counts, others: Counts) -> Counts:
        return own + (self.weight if self.screen is None else 0.0) * others

    @property
    def shows_outcomes(self) -> bool:
        return self.screen is None

    @property
    def linear(self) -> "Linear":
        return self

    @property
    def reads(self) -> tuple[str, ...]:
        return () if self.screen is None else ("prior",)


def sharing_of(text: str) -> Sharing:
    if not isinstance(rule := SHARING.make(text), Sharing):
        raise ValueError(f"the sharing rule {text} must be a subclass of llm_hiring.Sharing")
    return rule
