"""Cuts a study into batches of games, and plays those that need nothing from outside."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from llm_hiring.agents.seat import Seat, player_for
from llm_hiring.game.agent import Player
from llm_hiring.game.moderator import play
from llm_hiring.game.record import Game, Record
from llm_hiring.plugins.traits import traits_of
from llm_hiring.store import parts
from llm_hiring.store.tables import Tables, tabulate
from llm_hiring.study.condition import Condition
from llm_hiring.study.settings import DEFAULTS
from llm_hiring.study.study import Study

# A chunk is held in memory whole and is the most that a stop can undo: about a second of work.
_KERNEL_DECISIONS = 1_000_000
_MODERATOR_DECISIONS = 30_000
_MOST_GAMES = 250
_KERNEL_SETTINGS = frozenset(
    {"agent", "network", "sharing", "productivity", "gap", "seats", "groups", "labels", "prior"}
    | {"pool_prior", "start", "rounds", "replicates", "seed"}
)
"""Those that the kernel knows. A game with any other changed goes to the moderator."""


@dataclass(frozen=True)
class Chunk:
    """Consecutive games of one condition, with all that is needed to tabulate them."""

    condition: Condition
    indices: range
    compiled: bool
    factors: tuple[str, ...]
    keep_decisions: bool

    @property
    def name(self) -> str:
        return f"{self.condition.id}-{self.indices.start}-{self.indices.stop}"

    @property
    def decisions(self) -> int:
        return len(self.indices) * self.condition.settings.seats * self.condition.settings.rounds

    def tables(self, records: Sequence[tuple[int, Record]], horizon: int | None = None) -> Tables:
        return tabulate(
            self.condition,
            records,
            self.factors,
            keep_decisions=self.keep_decisions,
            horizon=horizon,
        )


def kernel_can_play(condition: Condition) -> bool:
    """Only if every part of the game says so. It is never a matter of size, since a longer study
    has to begin with the games of the shorter one."""
    s = condition.settings
    changed = {name for name, default in DEFAULTS.items() if getattr(s, name) != default}
    return (
        changed <= _KERNEL_SETTINGS
        and all(traits_of(kind).compiled for kind in s.kinds)
        and s.market_rules.compiled
        and s.sharing_rule.linear is not None
    )


def is_compiled(study: Study, condition: Condition) -> bool:
    return study.shared.engine == "auto" and kernel_can_play(condition)


def engine_of(study: Study, condition: Condition) -> str:
    if not is_compiled(study, condition):
        return "moderator"
    from llm_hiring.kernel.play import KERNEL_VERSION

    return f"kernel-{KERNEL_VERSION}"


def chunks_of(study: Study) -> Iterator[Chunk]:
    for condition in study.conditions:
        s = condition.settings
        compiled = is_compiled(study, condition)
        budget = _KERNEL_DECISIONS if compiled else _MODERATOR_DECISIONS
        size = max(1, min(_MOST_GAMES, budget // (s.rounds * max(s.seats, s.groups // 10))))
        # Decisions that were paid for are always kept: replay needs them.
        keep = study.shared.record == "decisions" or bool(s.models)
        for first in range(0, condition.games, size):
            indices = range(first, min(first + size, condition.games))
            yield Chunk(condition, indices, compiled, study.factors, keep)


def play_simulated(chunk: Chunk) -> list[tuple[int, Record]]:
    games = ((index, chunk.condition.game(index)) for index in chunk.indices)
    if not chunk.compiled:
        return asyncio.run(_moderated(chunk.condition, games))
    from llm_hiring.kernel.play import simulate

    records: list[tuple[int, Record]] = []
    agents: Any = None
    for index, game in games:
        agents = agents or _players(chunk.condition, game)  # The kernel's agents keep no state.
        records.append((index, simulate(game, agents)))
    return records


def packed_tables(chunk: Chunk) -> bytes:
    """The work that goes to a thread or to a Dask worker. It depends on `chunk` alone."""
    return parts.pack(chunk.tables(play_simulated(chunk)))


def _players(condition: Condition, game: Game) -> list[Player]:
    return [player_for(Seat(condition.settings, game, seat)) for seat in range(game.seats)]


async def _moderated(
    condition: Condition, games: Iterable[tuple[int, Game]]
) -> list[tuple[int, Record]]:
    records = [(index, Record.blank(game)) for index, game in games]
    for _, record in records:
        async for _ in play(record, _players(condition, record.game)):
            pass
    return records
