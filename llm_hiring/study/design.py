"""Crosses a study's factors into conditions."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from llm_hiring.errors import InputError
from llm_hiring.experiments.toma import city
from llm_hiring.game.graph import Graph
from llm_hiring.game.streams import key_of
from llm_hiring.study import grammar
from llm_hiring.study.condition import Condition, prompt_set_name
from llm_hiring.study.settings import DEFAULTS, TOMA_AGENTS, Settings
from llm_hiring.study.validation import validated

MAX_CONDITIONS = 5_000
MAX_GAMES = 5_000_000
MAX_DECISIONS = 10**12
MAX_RECORDED_DECISIONS = 2 * 10**9
MAX_LLM_DECISIONS = 10_000_000

Levels = Mapping[str, Sequence[Any]]


def levels_of(name: str, value: object) -> list[Any]:
    """A list is a factor, except where it is one value of a setting that is itself a list."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if not isinstance(value, list | tuple | range):
        return [value]
    if not 0 < len(value) <= MAX_CONDITIONS:
        raise InputError(f"{name}: a list needs from 1 to {MAX_CONDITIONS:,} values.")
    if name in ("productivity", "prior", "start"):
        one = all(isinstance(item, int | float) for item in value)
    else:
        one = name == "labels" and all(isinstance(item, str) and "," not in item for item in value)
    if name == "replicates" and len(value) > 1:
        raise InputError("replicates: give one number. The largest includes the games of the rest.")
    return [list(value)] if one else list(value)


def with_defaults(given: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """Fills in the design of the paper that the market comes from."""
    networks = ["social", "asocial"]
    if "toma" not in [str(market).strip().lower() for market in given.get("market", ())]:
        return {"network": networks, "productivity": ["equal", "unequal"]} | given
    agents = given.get("agent", ["llm"] if "model" in given else list(TOMA_AGENTS))
    committee = any("=" in str(agent) for agent in agents)
    alone = not committee and all(str(seats) == "1" for seats in given.get("seats", [1]))
    names = given.get("labels", [None])[0] or city.GROUPS
    count = len(names if isinstance(names, list | tuple) else str(names).split(","))
    usual = [str(groups) for groups in given.get("groups", [4])] == ["4"]
    defaults: dict[str, list[Any]] = {
        "agent": agents,
        "network": ["asocial"] if alone else networks,
        "groups": [count],
        "labels": [city.GROUPS if usual else None],
        **({} if committee else {"seats": [1]}),
        **{"start": ["free"], "rounds": [40], "replicates": [100]},
        **({"history": ["raw"]} if any("llm" in str(agent).lower() for agent in agents) else {}),
    }
    return defaults | given


def cross(cells: Sequence[Levels]) -> Iterator[Settings]:
    """Every combination of levels within each cell."""
    if (count := sum(math.prod(map(len, cell.values())) for cell in cells)) > MAX_CONDITIONS:
        raise InputError(f"The factors make {count:,} conditions; the limit is {MAX_CONDITIONS:,}.")
    for cell in cells:
        names = [name for name in DEFAULTS if name in cell]
        for levels in product(*(cell[name] for name in names)):
            values = dict(zip(names, levels, strict=True))
            yield validated(Settings, _implied_seats(values) | values)


def _implied_seats(values: Mapping[str, Any]) -> dict[str, int]:
    """A committee says how many seats there are. In Toma City any other agent has one."""
    try:
        members = grammar.committee(grammar.agent_text(values.get("agent", "llm")))
    except ValueError:
        return {}  # `Settings` reports it.
    if seats := sum(count or 0 for _, count in members):
        return {"seats": seats}
    return {"seats": 1} if str(values.get("market")).strip().lower() == "toma" else {}


def conditions_of(
    asked: Sequence[Settings],
    baselines: Sequence[str],
    graphs: Mapping[tuple[str, int], Graph],
    *,
    compare_all: bool,
) -> tuple[Condition, ...]:
    """The distinct conditions, then the baselines: of all, or of those that are not Bayesian."""
    folders = {(prompt_set_name(s), s.prompts) for s in asked}
    if len(folders) > len(dict(folders)):
        raise InputError("prompts: two of the folders have the same name; rename one.")
    if len({s.market for s in asked}) > 1:
        raise InputError("market: a study has one market. Run the other as a study of its own.")
    compared = [s for s in asked if compare_all or not all(map(grammar.is_bayesian, s.kinds))]
    if compared and asked[0].market == "toma" and not set(baselines) <= set(TOMA_AGENTS):
        raise InputError("baselines: Toma City has thompson and random; use those, or none.")
    wanted = [(s, False) for s in asked]
    wanted += [(s.changed(agent=agent), True) for agent in baselines for s in compared]
    found: dict[str, dict[int, Condition]] = {}
    for settings, baseline in wanted:
        settings = settings.effective()
        graph = graphs.get((settings.network, settings.seats))
        lengths = found.setdefault(name := _name(settings, graph), {})
        known = lengths.get(settings.rounds)
        if known is None:
            # An id never holds the rounds, so when they are a factor its levels are numbered.
            number = f"-{len(lengths) + 1}" if lengths else ""
            lengths[settings.rounds] = Condition(name + number, settings, baseline, graph)
        elif settings.replicates > known.settings.replicates:
            lengths[settings.rounds] = Condition(known.id, settings, known.baseline, graph)
    return tuple(condition for lengths in found.values() for condition in lengths.values())


def _name(settings: Settings, graph: Graph | None) -> str:
    own = {
        name: v for name, default in DEFAULTS.items() if (v := getattr(settings, name)) != default
    }
    own.pop("rounds", None)
    own.pop("replicates", None)
    if settings.prompts is not None:
        own["prompts"] = prompt_set_name(settings)
    words = (settings.agent, settings.network, settings.productivity)
    slug = "-".join(re.sub(r"[^A-Za-z0-9.]+", "_", word)[:20] for word in words)
    return f"{slug}-{key_of(sorted(own.items()), graph and graph.id) >> 88:010x}"


def llm_decisions(condition: Condition) -> int:
    s = condition.settings
    return condition.games * s.rounds * sum(map(grammar.is_llm, s.seat_agents))


def check_size(conditions: Sequence[Condition], record: str) -> None:
    decisions = sum(c.games * c.settings.seats * c.settings.rounds for c in conditions)
    smaller = "Lower replicates, rounds or seats, or split the study"
    for what, count, limit, fix in (
        ("games", sum(c.games for c in conditions), MAX_GAMES, smaller),
        ("LLM decisions", sum(map(llm_decisions, conditions)), MAX_LLM_DECISIONS, smaller),
        ("decisions", decisions, MAX_DECISIONS, smaller),
        (
            "decisions to record",
            decisions if record == "decisions" else 0,
            MAX_RECORDED_DECISIONS,
            "Set record to summary",
        ),
    ):
        if count > limit:
            raise InputError(f"The study has {count:,} {what}; the limit is {limit:,}. {fix}.")
