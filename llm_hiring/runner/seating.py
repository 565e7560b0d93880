"""Puts a player in each seat of a game."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from llm_hiring.agents.custom import AgentFactory, CustomPlayer
from llm_hiring.agents.llm.agent import LLMAgent
from llm_hiring.agents.llm.prompter import Prompter, request_fields
from llm_hiring.agents.llm.templates import Templates
from llm_hiring.errors import InputError
from llm_hiring.experiments.toma.llm_agent import TomaLLMAgent
from llm_hiring.game.agent import Player
from llm_hiring.game.record import Game
from llm_hiring.models.caller import Caller, LiveCaller
from llm_hiring.runner.chunks import bayesian_player
from llm_hiring.study import grammar
from llm_hiring.study.condition import Condition
from llm_hiring.study.endpoints import ModelEntry
from llm_hiring.study.study import Study


def custom_kinds(condition: Condition) -> list[str]:
    kinds = condition.settings.kinds
    return [kind for kind in kinds if not (grammar.is_llm(kind) or grammar.is_bayesian(kind))]


def load_templates(study: Study) -> dict[str, Templates]:
    folders = {c.prompt_set: c.settings.prompts for c in study.conditions if c.settings.models}
    market = study.conditions[0].settings.market
    return {name: Templates.load(folder, market) for name, folder in folders.items()}


def _makes_agents(factory: AgentFactory) -> bool:
    """As far as can be told without calling it, which might load a model."""
    try:
        inspect.signature(factory).bind()
    except TypeError:
        return False
    except ValueError:
        pass  # A compiled class may have no signature to check.
    return not isinstance(factory, type) or hasattr(factory, "decide")


@dataclass(frozen=True)
class Seating:
    study: Study
    templates: Mapping[str, Templates]
    agents: Mapping[str, AgentFactory] = field(default_factory=dict)

    def check_agents(self) -> None:
        needed = {kind for condition in self.study.conditions for kind in custom_kinds(condition)}
        for kind in sorted(needed - self.agents.keys()):
            if kind == "human":
                raise InputError("agent: people play in the browser. Use `llmhire serve`.")
            known = ("llm", *grammar.BAYESIAN, *self.agents)
            raise InputError(
                f"agent: {kind!r} is not known.{grammar.suggestion(kind, known)} Use "
                f"{', '.join(known)}, or from Python pass agents={{{kind!r}: YourAgent}}."
            )
        for kind, factory in self.agents.items():
            if kind not in needed:
                raise InputError(
                    f"agents: no seat is for {kind!r}. Give it a name that no built-in agent has, "
                    "and use that name in the study's agent setting."
                )
            if not _makes_agents(factory):
                raise InputError(
                    f"agents: give {kind!r} as a class or function that takes no arguments and "
                    "makes an object with a decide(observation) method."
                )

    def players(self, condition: Condition, game: Game, caller: Caller) -> list[Player]:
        return [self.player(condition, game, seat, caller) for seat in range(game.seats)]

    def player(self, condition: Condition, game: Game, seat: int, caller: Caller) -> Player:
        kind = game.agents[seat]
        if grammar.is_bayesian(kind):
            return bayesian_player(kind, condition, game)
        if not grammar.is_llm(kind):
            return CustomPlayer(kind, self.agents[kind]())
        settings = condition.settings
        model = settings.model_of(kind)
        entry = self.study.shared.models.get(model, ModelEntry())
        jobs = condition.jobs
        agent = partial(TomaLLMAgent, jobs=jobs, watching=settings.watch) if jobs else LLMAgent
        return agent(
            game.id,
            settings.seed,
            request_fields(settings, model, entry.token_field),
            settings.reasks,
            Prompter(self.templates[condition.prompt_set], settings, game, seat),
            caller,
            instant=not isinstance(caller, LiveCaller),
            scored=self.study.shared.choice_probabilities,
        )
