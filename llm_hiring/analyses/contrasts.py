"""Each condition in which something is shared, against its asocial counterpart."""

from llm_hiring.results import design, outcomes
from llm_hiring.results.contrasts import Contrast, contrast, corrected
from llm_hiring.store.run import Run


def summarise(run: Run) -> list[Contrast] | None:
    if not (conditions := design.hiring_conditions(run)):
        return None
    return corrected(
        [
            contrast(condition, asocial, outcomes.final(condition), outcomes.final(asocial))
            for condition, asocial in design.pairs(conditions)
        ]
    )
