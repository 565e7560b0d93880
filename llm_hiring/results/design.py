"""A run's conditions: what each is called, and which are compared with which."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from llm_hiring.errors import PluginMissing
from llm_hiring.game.market import MarketRules
from llm_hiring.game.sharing import Sharing, sharing_of
from llm_hiring.markets.custom import market_of
from llm_hiring.plugins.traits import is_llm, traits_of
from llm_hiring.store.run import Run
from llm_hiring.store.tables import setting_text
from llm_hiring.study import grammar
from llm_hiring.study.backends import backend_of, way_of_answering
from llm_hiring.study.settings import DEFAULTS, LLM_SETTINGS

SHARING_SETTINGS = ("network", "sharing", "pool_prior")
_AGENT_SETTINGS = ("agent", "prior", *LLM_SETTINGS)
_ALWAYS_NAMED = ("market", "agent", "model", "network", "sharing", "productivity", "replicates")


@dataclass(frozen=True, eq=False)
class RunCondition:
    """One condition of a run, with its rows of `games.csv`."""

    id: str
    baseline: bool
    engine: str
    settings: Mapping[str, Any]
    games: pd.DataFrame
    agent: str
    """This and the next two are names for people. They hold every setting that the run varies."""
    network: str
    market: str

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.agent, self.network, self.market)))

    @property
    def asocial(self) -> bool:
        return self.settings.get("network") == "asocial"

    @property
    def network_unknown(self) -> bool:
        """Imported games that may have been social, asocial or a mix of the two."""
        return self.settings.get("network") in (None, "unknown")

    @property
    def imported(self) -> bool:
        return self.engine == "import"

    @property
    def probe(self) -> bool:
        """One constructed table of a probe."""
        return "past" in self.settings

    @property
    def hiring(self) -> bool:
        return self.market_rules.standard and not self.probe

    @cached_property
    def market_rules(self) -> MarketRules:
        return _market_rules(self.settings)

    def sharing_rule(self) -> Sharing:
        """A new one, for one game. It raises `PluginMissing` for a plug-in that is not loaded."""
        return sharing_of(self.settings.get("sharing", DEFAULTS["sharing"]))

    @property
    def reference(self) -> bool:
        """Whether all its agents are standards that others are compared with."""
        return all(traits_of(kind).reference for kind in self.kinds)

    @property
    def kinds(self) -> list[str]:
        """The kinds of agent at the table, such as `llm` and `thompson`."""
        return list(dict.fromkeys(name for name, _ in _members(self.settings)))

    @property
    def models(self) -> list[str]:
        return [self.name_of(kind) for kind in self.kinds if is_llm(kind)]

    @property
    def local_models(self) -> list[str]:
        local = (
            k
            for k in self.kinds
            if is_llm(k) and backend_of(_model(k, self.settings)).forces_answer
        )
        return [self.name_of(kind) for kind in local]

    @property
    def local_way(self) -> str:
        """How its local models answer, in words that follow a model's name."""
        return way_of_answering(*map(self.settings.get, ("local_reasoning", "max_tokens")))

    @property
    def entropy_bounds(self) -> tuple[float, float]:
        return 0.0, math.log2(self.settings.get("groups") or math.inf)

    def name_of(self, kind: str) -> str:
        """An LLM goes by its model's name."""
        return _kind_name(kind, self.settings)

    def values(self, column: str) -> NDArray[np.float64]:
        """A column of `games.csv`, with NaN where it is unknown."""
        return self.games[column].to_numpy(dtype=np.float64, na_value=np.nan)

    def names(self) -> dict[str, Any]:
        """What opens this condition's entries in a summary."""
        shown = {"agent": self.agent, "network": self.network, "market": self.market}
        return {"condition": self.id, "label": self.label, **shown, "baseline": self.baseline}

    def key(self, without: Collection[str]) -> tuple[tuple[str, str], ...]:
        """Equal for conditions that differ only in those settings and in their number of games."""
        kept = (name for name in self.settings if name not in without and name != "replicates")
        return tuple((name, str(self.settings[name])) for name in sorted(kept))


@dataclass(frozen=True)
class Family:
    """Conditions that differ only in what the agents share."""

    asocial: RunCondition | None
    shared: tuple[RunCondition, ...]

    @property
    def conditions(self) -> tuple[RunCondition, ...]:
        return (self.asocial, *self.shared) if self.asocial else self.shared

    @property
    def pairs(self) -> list[tuple[RunCondition, RunCondition]]:
        return [(condition, self.asocial) for condition in self.shared] if self.asocial else []


_CONDITIONS: WeakKeyDictionary[Run, list[RunCondition]] = WeakKeyDictionary()


def all_conditions(run: Run) -> list[RunCondition]:
    """Every condition, in the manifest's order. In an unfinished run some may have no games."""
    if run not in _CONDITIONS:
        entries = run.manifest["conditions"]
        varied = _varied([entry["settings"] for entry in entries])
        rows = run.games.groupby("condition").indices
        _CONDITIONS[run] = [
            _condition(entry, run.games.iloc[rows.get(entry["id"], [])], varied)
            for entry in entries
        ]
    return list(_CONDITIONS[run])


def hiring_conditions(run: Run) -> list[RunCondition]:
    """The hiring game's conditions that have games: by market, with the baselines last in each."""
    conditions = [c for c in all_conditions(run) if len(c.games) and c.hiring]
    markets, agents = _order(c.market for c in conditions), _order(c.agent for c in conditions)
    return sorted(conditions, key=lambda c: (markets[c.market], c.baseline, agents[c.agent]))


def families(conditions: Sequence[RunCondition]) -> list[Family]:
    """Puts each condition with the asocial one that has its other settings.

    One whose network is unknown gets none: it may be asocial itself.
    """
    # Screening gives a prior to agents that have none alone, and imported games vary in size.
    leeways = ((), ("prior",), ("prior", "rounds", "seats"))
    asocial: dict[object, RunCondition] = {}
    for condition in (c for c in conditions if c.asocial):
        for leeway in leeways if condition.imported else leeways[:1]:
            asocial.setdefault(condition.key((*SHARING_SETTINGS, *leeway)), condition)
    shared: dict[object, list[RunCondition]] = {}
    for condition in conditions:
        if condition.asocial:
            shared.setdefault(condition, [])
        else:
            keys = [condition.key((*SHARING_SETTINGS, *leeway)) for leeway in leeways]
            matches = (asocial[key] for key in keys if key in asocial)
            match = keys[0] if condition.network_unknown else next(matches, keys[0])
            shared.setdefault(match, []).append(condition)
    return [
        Family(match if isinstance(match, RunCondition) else None, tuple(members))
        for match, members in shared.items()
    ]


def pairs(conditions: Sequence[RunCondition]) -> list[tuple[RunCondition, RunCondition]]:
    """Each condition in which something is shared, with its asocial counterpart."""
    return [pair for family in families(conditions) for pair in family.pairs]


def baselines(conditions: Sequence[RunCondition]) -> dict[RunCondition, list[RunCondition]]:
    """For each other condition, the references and the baselines at its settings."""
    ignored = (*_AGENT_SETTINGS, "pool_prior")
    bayesian, others = defaultdict(list), []
    for condition in conditions:
        if condition.baseline or condition.reference:
            bayesian[condition.key(ignored)].append(condition)
        else:
            others.append(condition)
    return {
        condition: [
            other
            for other in bayesian[condition.key(ignored)]
            if all(_agree(condition, other, name) for name in ("prior", "pool_prior"))
        ]
        for condition in others
    }


def _agree(one: RunCondition, other: RunCondition, name: str) -> bool:
    return len({c.settings[name] for c in (one, other) if name in c.settings}) <= 1


def _order(names: Iterable[str]) -> dict[str, int]:
    return {name: place for place, name in enumerate(dict.fromkeys(names))}


def _varied(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    levels = defaultdict(set)
    for values in settings:
        for name, value in values.items():
            levels[name].add(str(value))
    varied = [name for name, seen in levels.items() if len(seen) > 1 and name not in _ALWAYS_NAMED]
    # Two local models can have one short name, as the folders a/final and b/final do.
    short = {_kind_name("llm", {"model": model}) for model in levels["model"]}
    return varied if len(short) == len(levels["model"]) else ["model", *varied]


def _members(settings: Mapping[str, Any]) -> list[tuple[str, int | None]]:
    agent = str(settings.get("agent", "unknown"))
    try:
        return grammar.committee(agent)
    except ValueError:  # Imported data may name its agents in any way.
        return [(agent, None)]


def _kind_name(kind: str, settings: Mapping[str, Any]) -> str:
    if not is_llm(kind):
        return kind
    backend = backend_of(model := _model(kind, settings))
    return PurePath(model.removeprefix(backend.prefix)).name if backend.in_process else model


def _model(kind: str, settings: Mapping[str, Any]) -> str:
    return str(kind.partition(":")[2] or settings.get("model") or "llm")


def _condition(
    entry: Mapping[str, Any], games: pd.DataFrame, varied: Sequence[str]
) -> RunCondition:
    settings = entry["settings"]
    seated = [
        _kind_name(kind, settings) + (f" ×{count}" if count else "")
        for kind, count in _members(settings)
    ]
    agent, network = [" + ".join(seated)], [str(settings.get("network", "unknown"))]
    market = [_market_name(settings.get("productivity"))]
    if settings.get("sharing", "full") != "full":
        network.append(settings["sharing"])
    rules = _market_rules(settings)
    if rules.standard and "market" in settings:
        market.append(settings["market"])
    if rules.seats == 1 == settings.get("seats"):
        network = []
    for name in (name for name in varied if name in settings):
        if name in rules.treatments and settings[name] == DEFAULTS[name]:
            continue
        # An LLM has a prior only through screening, so there it belongs to the network.
        screens = name == "prior" and all(is_llm(kind) for kind, _ in _members(settings))
        shares = name == "pool_prior" or screens
        part = network if shares else agent if name in _AGENT_SETTINGS else market
        value = "default" if settings[name] is None else setting_text(settings[name])
        part.append(f"{name}={value}")
    if "past" in settings:  # A probe's tables are told apart in its own section.
        market = ["probe"]
    names = (", ".join(filter(None, part)) for part in (agent, network, market))
    return RunCondition(entry["id"], entry["baseline"], entry["engine"], settings, games, *names)


def _market_rules(settings: Mapping[str, Any]) -> MarketRules:
    """A plug-in market's results can be read without it, but its chances may have changed."""
    with suppress(PluginMissing):
        return market_of(settings.get("market", DEFAULTS["market"]))
    unknown = MarketRules()
    unknown.changes = True
    return unknown


def _market_name(productivity: object) -> str:
    if productivity is None:
        return ""
    text = str(productivity)
    return f"productivity {text}" if text[:1].isdigit() or text == "unknown" else text
