"""The control for how much each agent has seen."""

from llm_hiring.analyses.summary import Summary
from llm_hiring.report import wording
from llm_hiring.report.blocks import Block, Column, Note, Paragraph, Section, Table
from llm_hiring.store.run import Run

ORDER = 35


def section(run: Run, summary: Summary) -> Section | None:
    if "equal_observations" not in summary:
        return None
    contrasts, skipped = (summary["equal_observations"][key] for key in ("contrasts", "skipped"))
    blocks: list[Block] = [
        Paragraph(
            "An agent with nine neighbours sees ten outcomes a round, so it always knows more "
            "than an agent alone. Here each condition is stopped early, at the round when its "
            "agents have seen as many outcomes as the asocial agents have at a later one. An "
            "entropy difference beyond chance then comes from seeing the same outcomes, and not "
            "from seeing more. Chance is not zero, because the earlier side has fewer hires and "
            "fewer hires spread less evenly."
        )
    ]
    if contrasts:
        blocks.append(
            Table(
                "equal-observations",
                "Each condition against the asocial one at equal observations per agent, with 95% "
                "intervals. By chance is the entropy difference expected of agents that choose at "
                "random, and the p-value tests against it; neither is known for imported games. "
                "The gain is in reward per turn.",
                [
                    *(*wording.NAME_COLUMNS, Column("Round", ",d"), Column("Seen", ",.0f")),
                    *(Column("Asocial round", ",d"), Column("Asocial seen", ",.0f")),
                    *(wording.ENTROPY, Column("By chance", "+.3f"), Column("Entropy Holm p", "p")),
                    *(wording.GAIN, Column("Gain Holm p", "p")),
                ],
                [
                    [
                        *(*wording.names(c), c["round"], c["observations"]),
                        *(c["reference_round"], c["reference_observations"]),
                        *(c["entropy"], c["by_chance"], c["beyond_chance"]["p_holm"]),
                        *(c["gain"], c["gain"]["p_holm"]),
                    ]
                    for c in contrasts
                ],
            )
        )
    for reason in dict.fromkeys(row["reason"] for row in skipped):
        labels = [f"“{row['label']}”" for row in skipped if row["reason"] == reason]
        which = wording.listed(labels, most=4) if contrasts or len(labels) < len(skipped) else ""
        blocks.append(Note(f"Not matched, because {reason}{': ' if which else ''}{which}."))
    return Section("At equal observations", blocks)
