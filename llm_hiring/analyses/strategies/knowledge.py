"""What every seat knew at each decision, for many rounds at once.

This is `game.evidence` as array sums. A test holds the two together.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from llm_hiring.game.agent import Counts
from llm_hiring.game.evidence import Sharing
from llm_hiring.results.decisions import RecordedGame
from llm_hiring.study.condition import sharing_of

# Bounds the memory of a game of any length: rounds × seats × contexts × groups at a time.
_BLOCK = 40_000


@dataclass(frozen=True)
class Knowledge:
    """Some rounds of a game. Each seat's counts are those for the context that it faced."""

    rounds: slice
    own: Counts
    """[round, seat, group, reward]: the seat's own hires in earlier rounds."""
    held: Counts
    """The same, with what its neighbours shared."""
    latest: Counts
    """[round, seat, group]: the hires of the round before that it saw, its own included."""


def sharing_in(game: RecordedGame) -> Sharing:
    return sharing_of(game.condition.settings.get("sharing", "full"))


def sees_others(game: RecordedGame) -> NDArray[np.bool_]:
    """For each seat, whether it is shown anyone else's hires. Screening shows none."""
    if game.graph is None or sharing_in(game).screen is not None:
        return np.zeros(len(game.agents), dtype=np.bool_)
    return game.graph.degrees > 0


def knowledge(game: RecordedGame) -> Iterator[Knowledge]:
    """An unknown reward stands here as a failure, which leaves only `latest` of any use."""
    sharing, (rounds, seats) = sharing_in(game), game.choices.shape
    # A group that nobody ever hired was an option all the same.
    groups = max(len(game.labels), int(game.condition.settings.get("groups") or 1))
    shape = (seats, int(game.contexts.max()) + 1, groups, 2)
    linked = None
    if game.graph is not None and sees_others(game).any():
        linked = game.graph.linked.astype(np.float32)
    own, others = np.zeros((2, 1, *shape))
    step = max(1, _BLOCK // (seats * shape[1] * groups))
    for start in range(0, rounds, step):
        block = slice(start, min(start + step, rounds))
        before = np.arange(block.start, block.stop) - 1
        hires = np.zeros((len(before), *shape), dtype=np.float32)
        row, seat = np.nonzero((game.choices[before] >= 0) & (before >= 0)[:, None])
        at = before[row], seat
        hires[row, seat, game.contexts[at], game.choices[at], (game.rewards[at] == 1) * 1] = 1
        seen = np.zeros_like(hires)
        if linked is not None:
            shared = np.array([sharing.shares(round_) for round_ in before.tolist()])
            seen = (linked @ hires.reshape(len(before), seats, -1)).reshape(hires.shape)
            seen[~shared] = 0
        own = own[-1] + hires.cumsum(axis=0, dtype=np.float64)
        others = others[-1] + seen.cumsum(axis=0, dtype=np.float64)
        faced = (*np.indices((len(before), seats), sparse=True), game.contexts[block])
        latest = (hires + seen)[faced].astype(np.float64)
        held = own + sharing.weight * others
        yield Knowledge(block, own[faced], held[faced], latest[..., 0] + latest[..., 1])
