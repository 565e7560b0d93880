"""What each seat faces in each round, and what a hire pays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from llm_hiring.game.streams import shuffled_order, stream

EQUAL = 0.9
UNEQUAL_TEN = (0.53, 0.95, 0.30, 0.10, 0.68, 0.40, 0.16, 0.85, 0.22, 0.12)
ATTRIBUTES = (("university-trained", "apprenticeship-trained"), ("generalist", "specialist"))


@dataclass(frozen=True, slots=True)
class Instance:
    """Drawn in full before play, so that every kind of agent meets the same instance."""

    productivity: NDArray[np.float64]
    """[context, group]: the chance that a hire succeeds."""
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

    def on_offer(self, round_: int, seat: int) -> tuple[int, ...]:
        if self.available is None:
            return tuple(range(self.productivity.shape[1]))
        return tuple(np.flatnonzero(self.available[round_, seat]).tolist())

    def pay(self, round_: int, seat: int, group: int) -> int:
        return int(self.luck[round_, seat] < self.productivity[self.context[round_, seat], group])


def draw_market(
    kind: str, values: Sequence[float], *, seats: int, groups: int, rounds: int, key: int
) -> Instance:
    """One game's market. More rounds extend it and leave the earlier rounds as they were."""
    rng = stream(key, "productivity")
    # Shuffled over the labels, so that a taste for the first label is not scored as skill.
    order = shuffled_order(groups, rng)
    luck = stream(key, "rewards").random((rounds + 1, seats))
    if kind == "firms":
        return _firms(order, luck)
    productivity = _productivities(kind, values, groups, rng)[order]
    return Instance(productivity[None, :], np.broadcast_to(np.int16(0), luck.shape), luck)


def with_holdout(market: Instance, rate: float, *, key: int) -> Instance:
    """At this rate, a hire has to do without a random half of the groups."""
    ranks, chance = _random_ranks(market, key)
    available = (ranks >= ranks.shape[2] // 2) | (chance >= rate)[:, :, None]
    available[0] = True
    return replace(market, available=available)


def watched(market: Instance, *, key: int) -> Instance:
    """Every hire is from a group picked at random."""
    available = _random_ranks(market, key)[0] == 0
    available[0] = True
    return replace(market, available=available, watched=True)


def _random_ranks(market: Instance, key: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """For each round and seat, the groups in a random order, and one more uniform draw."""
    draws = stream(key, "offers").random((*market.luck.shape, market.productivity.shape[1] + 1))
    return draws[:, :, 1:].argsort(axis=2), draws[:, :, 0]


def _productivities(
    kind: str, values: Sequence[float], groups: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    match kind:
        case "equal":
            return np.full(groups, EQUAL)
        case "unequal":
            return np.array(UNEQUAL_TEN) if groups == 10 else np.linspace(0.9, 0.1, groups)
        case "uniform":
            return values[0] + (values[1] - values[0]) * rng.random(groups)
        case "matched":
            return np.array([values[0]] + [values[1]] * (groups - 1))
        case "one-best":
            return np.array([0.5 + values[0] / 2] + [0.5 - values[0] / 2] * (groups - 1))
        case _:
            return np.broadcast_to(np.array(values, dtype=np.float64), groups)


def _firms(order: NDArray[np.intp], luck: NDArray[np.float64]) -> Instance:
    """Four firm profiles, each best served by another combination of two attributes."""
    profiles = np.array(list(product(*ATTRIBUTES)))
    candidates = profiles[order]
    matches = (profiles[:, None, :] == candidates[None, :, :]).sum(axis=2)
    context = (np.arange(luck.shape[1]) % len(profiles)).astype(np.int16)
    return Instance(
        productivity=0.25 + 0.25 * matches,
        context=np.broadcast_to(context, luck.shape),
        luck=luck,
        context_names=tuple(f"Firm {letter}" for letter in "ABCD"),
        traits=tuple(", ".join(candidate) for candidate in candidates),
    )
