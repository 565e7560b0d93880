"""One cell of a study, and the games that it stands for."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath
from typing import Any

from llm_hiring.experiments.toma.city import Jobs, with_jobs
from llm_hiring.game.agent import Outcome
from llm_hiring.game.evidence import Sharing
from llm_hiring.game.graph import Graph, draw_graph
from llm_hiring.game.market import Instance, draw_market, watched, with_holdout
from llm_hiring.game.record import Game
from llm_hiring.game.starts import Pattern, all_patterns, first_choices
from llm_hiring.game.streams import key_of
from llm_hiring.study.grammar import is_bayesian, past_hires, spec
from llm_hiring.study.joblist import jobs_of
from llm_hiring.study.settings import DEFAULTS, Settings

_MARKET_EXTRAS = ("market", "jobs", "watch", "bonus", "holdout")


@dataclass(frozen=True)
class Condition:
    id: str
    settings: Settings
    baseline: bool = False
    """Added for comparison rather than asked for."""
    graph: Graph | None = None
    """The network, when it was given edge by edge."""

    @property
    def bayesian(self) -> bool:
        return all(map(is_bayesian, self.settings.kinds))

    @property
    def jobs(self) -> Jobs | None:
        return jobs_of(self.settings.jobs) if self.settings.market == "toma" else None

    @property
    def prompt_set(self) -> str:
        """The name of the user's template folder, or "" for the built-in one."""
        return prompt_set_name(self.settings)

    def applied_settings(self) -> dict[str, Any]:
        """The settings that can change these games, as they are shown and recorded."""
        s = self.settings
        values = {name: getattr(s, name) for name in DEFAULTS if s.applies(name)}
        if s.models:
            values["prompts"] = self.prompt_set or None
            values |= {k: "omit" for k in ("temperature", "max_tokens") if values[k] is None}
        return values

    @cached_property
    def patterns(self) -> tuple[Pattern | None, ...]:
        s = self.settings
        if s.start == "all":
            return all_patterns(s.seats, s.groups, s.seed)
        return (tuple(map(int, spec(s.start).values)) or None,)

    @property
    def games(self) -> int:
        return len(self.patterns) * self.settings.replicates

    def pattern_of(self, index: int) -> Pattern | None:
        return self.patterns[index % len(self.patterns)]

    def game_id(self, index: int) -> str:
        replicate, pattern = divmod(index, len(self.patterns))
        return self.id + (f"-s{pattern}" if self.settings.start == "all" else "") + f"-r{replicate}"

    def game(self, index: int) -> Game:
        """Game `index` of `games`. More replicates add games and change none."""
        s = self.settings
        replicate = index // len(self.patterns)
        pattern = self.pattern_of(index)
        extras = {name: v for name in _MARKET_EXTRAS if (v := getattr(s, name)) != DEFAULTS[name]}
        # Neither the agents nor the study's length is in the key: baselines meet the same
        # instances, and a longer study begins as the shorter one did.
        key = key_of(
            *(s.seed, s.productivity, s.gap, s.seats, s.groups, pattern or s.start),
            *(self.graph.id if self.graph else s.network, s.sharing, replicate),
            *extras.items(),
            *((s.past, s.labels) if s.past else ()),  # Or a probe's ties would all break alike.
        )
        start = first_choices(pattern, seats=s.seats, groups=s.groups)
        return Game(
            id=self.game_id(index),
            key=key,
            replicate=replicate,
            labels=s.group_labels,
            agents=s.seat_agents,
            market=self._market(key),
            graph=self.graph or draw_graph(*spec(s.network), seats=s.seats, key=key),
            sharing=sharing_of(s.sharing),
            prior=s.beta_prior,
            start=None if s.start == "free" else start,
            rounds=s.rounds,
            past=tuple(Outcome(n, 0, 0, *hire) for n, hire in enumerate(past_hires(s.past), 1)),
        )

    def _market(self, key: int) -> Instance:
        s = self.settings
        kind, values = spec(s.productivity)
        values = (s.gap,) if kind == "one-best" else values
        market = draw_market(kind, values, seats=s.seats, groups=s.groups, rounds=s.rounds, key=key)
        if self.jobs:
            market = with_jobs(market, self.jobs, matched=kind == "matched", key=key)
        if s.watch:
            return watched(market, key=key)
        if s.holdout:
            market = with_holdout(market, s.holdout, key=key)
        return replace(market, bonus=s.bonus)


def sharing_of(text: str) -> Sharing:
    match spec(text):
        case ("weighted", (weight,)):
            return Sharing(weight=weight)
        case ("until", (round_,)):
            return Sharing(until=int(round_))
        case ("screen", (z,)):
            return Sharing(screen=z)
        case _:
            return Sharing()


def prompt_set_name(settings: Settings) -> str:
    return "" if settings.prompts is None else PurePath(settings.prompts).name or "."
