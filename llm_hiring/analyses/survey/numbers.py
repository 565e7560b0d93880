"""Demographics, and the treatment effects adjusted for them."""

from typing import Any

from llm_hiring.analyses.survey.demographics import survey
from llm_hiring.store.run import Run


def summarise(run: Run) -> dict[str, Any] | None:
    return survey(run)
