"""The commonest words and bigrams of each free-text question, and of LLM reasoning."""

from typing import Any

from llm_hiring.analyses.words.sources import SAMPLED_REPLIES, commonest, sources
from llm_hiring.store.run import Run


def summarise(run: Run) -> list[dict[str, Any]] | None:
    return [commonest(source) for source in sources(run, SAMPLED_REPLIES)] or None
