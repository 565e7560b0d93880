"""What a study will ask of its models, found by rehearsing its prompts. Nothing is sent."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from llm_hiring.agents.bayesian import BayesianAgent
from llm_hiring.errors import Halt, InputError
from llm_hiring.game.agent import Status
from llm_hiring.game.moderator import play
from llm_hiring.game.record import Record
from llm_hiring.models import cost
from llm_hiring.models.answers import Reader, Reading
from llm_hiring.models.calls import Call, Message
from llm_hiring.plugins.traits import is_llm
from llm_hiring.runner.options import Options
from llm_hiring.runner.seating import Seating, load_templates
from llm_hiring.runner.services import rates_of, routes_of
from llm_hiring.study.backends import backend_of, way_of_answering
from llm_hiring.study.condition import Condition
from llm_hiring.study.study import Study

_SHORTEST_REPLY = 10
_OUTCOME_TOKENS = 12
_REHEARSED_ROUNDS = 12
Range = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Estimate:
    """Ranges run from terse replies to replies at the token limit. Re-asks are not in them."""

    games: int
    calls: int
    most_calls: int
    """If every reply had to be asked again as often as allowed."""
    prompt_tokens: tuple[int, int]
    completion_tokens: tuple[int, int]
    cost: Range | None
    """US dollars, or None when a model's price is unknown."""
    sample: list[Message]
    answering: tuple[str, ...] = ()
    """A sentence on each way in which a local model will answer."""


def estimate(study: Study, options: Options | None = None) -> Estimate:
    options = options or Options()
    rates = {model: rates_of(route, options) for model, route in routes_of(study, options).items()}
    return rehearse(Seating(study, load_templates(study)), rates)


def rehearse(seating: Seating, rates: Mapping[str, cost.Rates | None]) -> Estimate:
    """Also the last check on the templates: one that fails here has cost nothing."""
    totals: Counter[str] = Counter()
    dollars, priced = [0.0, 0.0], True
    sample: list[Message] = []
    answering: dict[str, None] = {}
    for condition in seating.study.conditions:
        s = condition.settings
        rehearsed = _rehearsal(seating, condition)
        if s.prompts is not None:
            _rehearsal(seating, condition, readable=False)
        for kind, calls in rehearsed.items():
            seats = condition.games * s.seat_agents.count(kind)
            asked = seats * (len(calls) + (0 if s.watch else s.rounds - _rounds(condition)))
            model, body = calls[0].model, calls[0].body
            sample = sample or calls[min(5, _rounds(condition), len(calls)) - 1].body["messages"]
            totals.update(calls=asked, most_calls=asked * (1 + s.reasks))
            longest = cost.reply_limit(body) or cost.ASSUMED_REPLY_LIMIT
            replies = min(_SHORTEST_REPLY, longest), longest
            if backend_of(model).forces_answer:
                written = longest if s.local_reasoning else 0
                replies = _SHORTEST_REPLY, _SHORTEST_REPLY + written
                way = way_of_answering(s.local_reasoning, s.max_tokens)
                answering[f"{model} {way}."] = None
            rate = cost.FREE if backend_of(model).free else rates[model]
            priced = priced and rate is not None
            for end, count in enumerate((cost.likely_prompt_tokens, cost.most_prompt_tokens)):
                prompt = seats * _extended(calls, count, condition)
                totals.update({f"prompt{end}": prompt, f"reply{end}": asked * replies[end]})
                dollars[end] += rate.of(prompt, asked * replies[end]) if rate else 0.0
    return Estimate(
        games=sum(condition.games for condition in seating.study.conditions),
        calls=totals["calls"],
        most_calls=totals["most_calls"],
        prompt_tokens=(totals["prompt0"], totals["prompt1"]),
        completion_tokens=(totals["reply0"], totals["reply1"]),
        cost=(dollars[0], dollars[1]) if priced else None,
        sample=sample,
        answering=tuple(answering),
    )


def _rounds(condition: Condition) -> int:
    return min(condition.settings.rounds, _REHEARSED_ROUNDS)


def _extended(calls: list[Call], count: Callable[[Any], int], condition: Condition) -> int:
    """One seat's prompt tokens over a whole game, in which prompts may grow round by round."""
    s, left = condition.settings, condition.settings.rounds - _rounds(condition)
    turns = [count(call.body) for call in calls if not call.question]
    questions = [count(call.body) for call in calls if call.question]
    step = 0.0
    if left and (s.history == "raw" or s.layout == "conversation" or s.prompts is not None):
        half = len(turns) // 2
        step = (
            max(0.0, (turns[-1] - turns[-1 - half]) / half) if half else _OUTCOME_TOKENS * s.seats
        )
    later = left * turns[-1] + step * left * (left + 1) / 2 if turns else 0
    return round(sum(turns) + later + sum(questions) + step * left * len(questions))


class _StandIn:
    """Takes the groups in turn, and keeps what it was asked."""

    def __init__(self, readable: bool) -> None:
        self.calls: list[Call] = []
        self._readable = readable

    async def ask(self, call: Call, read: Reader) -> tuple[str, Reading]:
        self.calls.append(call)
        if not self._readable:
            return "", Reading(None, Status.UNREADABLE)
        option = call.options[len(self.calls) % len(call.options)]
        return option, Reading(option, Status.BARE)


def _rehearsal(
    seating: Seating, condition: Condition, *, readable: bool = True
) -> dict[str, list[Call]]:
    """The calls of one seat for each kind of LLM agent, over the first rounds of one game.

    Replies that are not `readable` lead to the re-asks, and to rounds after a missing decision.
    """
    s = condition.settings
    if not s.models:
        return {}
    short = Condition(condition.id, s.changed(rounds=_rounds(condition)), graph=condition.graph)
    stand_ins = {kind: _StandIn(readable) for kind in s.kinds if is_llm(kind)}

    async def play_through() -> None:
        game = short.game(0)
        players: list[Any] = [BayesianAgent("random")] * s.seats
        for kind, stand_in in stand_ins.items():
            seat = s.seat_agents.index(kind)
            players[seat] = seating.player(short, game, seat, stand_in)
        async for _ in play(Record.blank(game), players):
            pass

    try:
        with ThreadPoolExecutor(1) as thread:  # The caller's thread may have a loop of its own.
            thread.submit(lambda: asyncio.run(play_through())).result()
    except Halt as halt:
        when = " This follows an unreadable reply; `last` is none after a missing decision."
        raise InputError(str(halt) + ("" if readable else when)) from None
    return {kind: stand_in.calls for kind, stand_in in stand_ins.items()}
