"""The names of the Bayesian agents."""

from dataclasses import dataclass
from typing import Literal

from llm_hiring.agents.bayesian import BayesianAgent
from llm_hiring.agents.seat import Seat, Seated
from llm_hiring.plugins.arguments import Probability
from llm_hiring.plugins.registry import register_agent
from llm_hiring.plugins.traits import Traits


def _traits(title: str, *, prior: bool) -> Traits:
    reads = ("prior", "pool_prior") if prior else ()
    return Traits(title, simulated=True, reference=True, compiled=True, reads=reads)


class Policy(Seated):
    def player(self, seat: Seat) -> BayesianAgent:
        s = seat.settings
        return BayesianAgent.named(seat.game.agents[seat.number], s.beta_prior, s.pool_prior)


@register_agent("thompson")
class Thompson(Policy):
    traits = _traits("Thompson samplers", prior=True)


@register_agent("ucb")
@dataclass(frozen=True)
class Ucb(Policy):
    clock: Literal["pulls"] | None = None
    traits = _traits("upper-confidence-bound learners", prior=True)


@register_agent("epsilon-greedy")
@dataclass(frozen=True)
class EpsilonGreedy(Policy):
    epsilon: Probability = 0.1
    traits = _traits("ε-greedy learners", prior=True)


@register_agent("ucb-simple")
class SimpleUcb(Policy):
    traits = _traits("upper-confidence-bound learners on plain means", prior=False)


@register_agent("greedy")
class Greedy(Policy):
    traits = _traits("greedy learners", prior=False)


@register_agent("random")
class Random(Policy):
    traits = _traits("random choosers", prior=False)
