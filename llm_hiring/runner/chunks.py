"""Cuts a study into batches of games, and plays those that need nothing from outside."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from llm_hiring.agents.bayesian import BayesianAgent
from llm_hiring.experiments.toma.learner import ContextualAgent
from llm_hiring.game.agent import Player
from llm_hiring.game.moderator import play
from llm_hiring.game.record import Game, Record
from llm_hiring.store import parts
from llm_hiring.store.tables import Tables, tabulate
from llm_hiring.study.condition import Condition
from llm_hiring.study.study import Study

# A chunk is held in memory whole and is the most that a stop can undo: about a second of work.
_KERNEL_DECISIONS = 1_000_000
_MODERATOR_DECISIONS = 30_000
_MOST_GAMES = 250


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


def is_compiled(study: Study, condition: Condition) -> bool:
    # Never a matter of size: a longer study has to begin with the games of the shorter one.
    s = condition.settings
    plain = s.market == "hiring" and not (s.bonus or s.holdout or s.past)
    return study.shared.engine == "auto" and condition.bayesian and plain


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


def bayesian_agent(kind: str, condition: Condition) -> BayesianAgent:
    return BayesianAgent.named(kind, condition.settings.beta_prior, condition.settings.pool_prior)


def bayesian_player(kind: str, condition: Condition, game: Game) -> Player:
    s = condition.settings
    if condition.jobs is None:
        return bayesian_agent(kind, condition)
    refit = s.learning == "refit"
    return ContextualAgent(kind, condition.jobs, s.groups, s.intercept, refit, game.sharing.weight)


def play_bayesian(chunk: Chunk) -> list[tuple[int, Record]]:
    condition = chunk.condition
    if not chunk.compiled:
        return asyncio.run(_moderated(chunk))
    from llm_hiring.kernel.play import simulate

    agents = {kind: bayesian_agent(kind, condition) for kind in condition.settings.kinds}
    seated = [agents[kind] for kind in condition.settings.seat_agents]
    return [(index, simulate(condition.game(index), seated)) for index in chunk.indices]


def packed_tables(chunk: Chunk) -> bytes:
    """The work that goes to a thread or to a Dask worker. It depends on `chunk` alone."""
    return parts.pack(chunk.tables(play_bayesian(chunk)))


async def _moderated(chunk: Chunk) -> list[tuple[int, Record]]:
    records = [(index, Record.blank(chunk.condition.game(index))) for index in chunk.indices]
    for _, record in records:
        game = record.game
        async for _ in play(
            record, [bayesian_player(k, chunk.condition, game) for k in game.agents]
        ):
            pass
    return records
