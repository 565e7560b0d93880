"""The share of decisions with each strategy label."""

from typing import Any

from llm_hiring.analyses.strategies.shares import reported
from llm_hiring.store.run import Run


def summarise(run: Run) -> list[dict[str, Any]] | None:
    return [shares.summary() for shares in reported(run)] or None
