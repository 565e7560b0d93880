"""Each condition in which something is shared, against its asocial counterpart."""

from llm_hiring.results import design, outcomes
from llm_hiring.results.contrasts import Contrast, contrast, corrected
from llm_hiring.store.run import Run


def summarise(run: Run) -> list[Contrast] | None:
    if not (cells := design.hiring_cells(run)):
        return None
    return corrected(
        [
            contrast(cell, asocial, outcomes.final(cell), outcomes.final(asocial))
            for cell, asocial in design.pairs(cells)
        ]
    )
