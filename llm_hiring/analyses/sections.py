"""One module for each section of a run's report. `llm_hiring.report` says how to add one."""

from importlib import import_module
from types import ModuleType

from llm_hiring.analyses.summary import Summary
from llm_hiring.report.blocks import Section
from llm_hiring.store.run import Run

_MODULES = (
    "analyses.allocations.section",
    "analyses.audit.section",
    "analyses.committees.section",
    "analyses.conditions.section",
    "analyses.equal_observations.section",
    "analyses.evidence_use.section",
    "analyses.exchanges.section",
    "analyses.inequality.section",
    "analyses.strategies.section",
    "analyses.survey.section",
    "analyses.words.section",
    "analyses.efficiency",
    "analyses.methods",
    "analyses.overview",
    "experiments.ladder.section",
    "experiments.ladder.probe.section",
    "experiments.toma.section",
)


def of(run: Run, summary: Summary) -> list[Section]:
    """The sections that apply to a run."""
    return [found for module in in_order() if (found := module.section(run, summary))]


def in_order() -> list[ModuleType]:
    return sorted(
        (import_module(f"llm_hiring.{name}") for name in _MODULES), key=lambda module: module.ORDER
    )
