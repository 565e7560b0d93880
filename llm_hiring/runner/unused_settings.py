"""Finds the settings that a study was given and that cannot do what they say."""

from collections.abc import Iterator

from llm_hiring.agents.llm.templates import Templates
from llm_hiring.agents.llm.variables import SWITCHES
from llm_hiring.runner import services
from llm_hiring.runner.seating import Seating
from llm_hiring.study.condition import Condition
from llm_hiring.study.settings import DEFAULTS, Settings
from llm_hiring.study.study import Shared


def unused_settings(seating: Seating) -> list[str]:
    """A warning for each."""
    study, shared = seating.study, seating.study.shared
    unused = study.unused()
    chosen = set(shared.baselines) - {c.settings.agent for c in study.conditions}
    if chosen and shared.baselines != Shared().baselines:
        unused.append("baselines")
    if shared.choice_probabilities and not services.models_of(study):
        unused.append("choice_probabilities")
    found = [f"The setting {name} applies to none of this study's games." for name in unused]
    for condition in study.conditions:
        if condition.settings.models:
            found += _unread(condition, seating.templates[condition.prompt_set])
            found += _overridden(condition.settings)
    models = services.models_of(study)
    found += [f"No agent uses models.{name!r}." for name in shared.models if name not in models]
    networks = {condition.settings.network for condition in study.conditions}
    found += [f"No network uses graphs.{name}." for name in shared.graphs if name not in networks]
    return list(dict.fromkeys(found))


def _unread(condition: Condition, templates: Templates) -> Iterator[str]:
    s, never = condition.settings, f"The templates in {condition.prompt_set} never read"
    read = {name for names in templates.needs.values() for name in names}
    read |= {"show_own"} if "tables" in read else set()  # It acts through them.
    for name in SWITCHES:
        if getattr(s, name) != DEFAULTS[name] and name not in read:
            yield f"{never} {name}, so it changes no text."
    # What a re-ask alone says comes too late.
    asked = {*templates.needs["system.j2"], *templates.needs["user.j2"]}
    linear, market = s.sharing_rule.linear, s.market_rules
    for active, variables, what in (
        (s.bonus, ("bonuses", "bonus"), "the bonus"),
        (s.holdout or market.narrows, ("available",), "which groups are on offer"),
        (linear and linear.screen, ("trailing",), "which groups screening warns against"),
        (s.sharing_rule.describe("model"), ("sharing_rule",), "the sharing rule"),
        (market.describe("model"), ("market_rule",), "the market's rule"),
    ):
        if active and asked.isdisjoint(variables):
            yield f"{never} {variables[0]} in user.j2, so the model is not told {what}."


def _overridden(s: Settings) -> Iterator[str]:
    """Settings that another setting cancels."""
    if s.layout == "conversation" and not s.memory:
        yield "The conversation layout repeats every earlier choice, even with memory off."
    if s.prompts is not None:
        return
    if s.local_reasoning and not s.chain_of_thought:
        yield "local_reasoning is on, but with chain_of_thought off the prompt asks for none."
    rule = s.sharing_rule
    if s.history == "raw" and not (rule.linear or rule.shows_outcomes):
        yield (
            f"With history raw there is no table, so a model sees nothing of sharing {s.sharing}. "
            "Use history means or counts."
        )
    if s.history == "raw" and rule.linear and rule.linear.weight != 1:
        yield (
            f"With history raw, a model sees every shared outcome in full, so sharing {s.sharing} "
            "is full sharing for it. Use history means or counts."
        )
    if s.history in ("raw", "none") and s.show_own:
        yield f"With history {s.history} there is no table, so show_own changes no text."
