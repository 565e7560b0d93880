"""Any one decision's prompt and reply."""

import shlex

from llm_hiring.analyses.exchanges.selection import collect
from llm_hiring.analyses.summary import Summary
from llm_hiring.report.blocks import Exchanges, Paragraph, Section
from llm_hiring.store.run import Run

ORDER = 80


def section(run: Run, summary: Summary) -> Section | None:
    if not summary.get("audit", {}).get("calls"):
        return None
    asked = {
        row["condition"]: row["reasoning_by_round"]["replies"]
        for row in summary["audit"]["conditions"]
    }
    data = collect(run, asked)
    if not data["decisions"]:
        return None
    shown, total = len(data["decisions"]), sum(map(sum, asked.values()))
    command = f"`llmhire show {shlex.quote(str(run.path))} --game G --round R --seat S`"
    if shown >= total:
        text = f"Every decision of a model is here. In a terminal, run {command}."
    else:
        text = (
            f"The page holds {shown:,} of the {total:,} decisions: early rounds from each "
            f"condition's first game, and the first that were re-asked or missing. To read any "
            f"other, run {command}."
        )
    return Section("Prompts and replies", [Paragraph(text), Exchanges(data)])
