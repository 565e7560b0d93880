"""The cautions, and the main results in words."""

from llm_hiring.analyses.base import Analysis, Summary, register_analysis
from llm_hiring.report.blocks import Block, Note, Paragraph
from llm_hiring.report.wording import count, finding, listed
from llm_hiring.store.run import Run

MAX_FINDINGS = 6


@register_analysis("overview")
class Overview(Analysis):
    title = "Overview"
    order = 0

    def section(self, run: Run, summary: Summary) -> list[Block]:
        blocks = _warnings(summary)
        contrasts = () if summary["diagnostic"] else summary.get("contrasts", ())
        asked = [c for c in contrasts if not c["baseline"]]
        if len(asked) <= MAX_FINDINGS:
            blocks += [Paragraph(finding(contrast)) for contrast in asked]
        else:
            tests = [(c["entropy"], c["gain"]) for c in asked]
            lower = sum(_significant(entropy) and entropy["estimate"] < 0 for entropy, _ in tests)
            higher = sum(_significant(gain) and gain["estimate"] > 0 for _, gain in tests)
            blocks.append(
                Paragraph(
                    f"Of {count(len(asked), 'contrast')} with the asocial condition, entropy is "
                    f"lower in {lower:,} and reward is higher in {higher:,} (p < 0.05 after "
                    "Holm's correction)."
                )
            )
        if asked:
            blocks.append(
                Paragraph(
                    "Lower entropy means that hires are concentrated on fewer groups. Where all "
                    "groups are equally productive, that is inequality which the market itself "
                    "has made."
                )
            )
            blocks += _doubts(summary)
        return blocks

    def terminal(self, summary: Summary) -> list[Block]:
        return _warnings(summary)


def _warnings(summary: Summary) -> list[Block]:
    return [Note(text, warning=True) for text in summary["warnings"]]


def _doubts(summary: Summary) -> list[Block]:
    """A model that ignores the table can still answer the two conditions' wordings differently."""
    players = summary.get("evidence_use", {}).get("players", ())
    names = [p["player"] for p in players if not p["baseline"] and p["verdict"] != "used"]
    if not names:
        return []
    text = (
        f"This run does not show that {listed(names, most=4)} used the evidence. A difference "
        "between conditions may then come from the prompts' wording, and not from social learning."
    )
    return [Note(text, warning=True)]


def _significant(test: dict[str, float | None]) -> bool:
    return test["p_holm"] is not None and test["p_holm"] < 0.05
