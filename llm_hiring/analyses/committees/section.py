"""Mixed committees, by kind of agent."""

from llm_hiring.analyses.summary import Summary
from llm_hiring.report import wording
from llm_hiring.report.blocks import Block, Column, Note, Section, Table
from llm_hiring.store.run import Run

ORDER = 38
TITLE = "By kind of agent"


def section(run: Run, summary: Summary) -> Section | None:
    if "committees" not in summary:
        return None
    blocks: list[Block] = []
    if lacking := summary["committees"]["without_decisions"]:
        blocks.append(
            Note(
                "Outcomes by kind need single decisions, which `--record summary` did not keep for "
                f"{wording.count(len(lacking), 'condition')}."
            )
        )
    measures = ("reward_per_turn", "entropy_bits", "missing", "entropy", "gain")
    table = Table(
        "committees",
        "Each kind of agent in the mixed committees, from its own seats' hires: means over games "
        "with 95% intervals. The last two columns compare it with the same kind in the asocial "
        "games. Entropy tends to rise with the number of seats pooled, so compare within a kind.",
        [
            *(Column("Committee"), *wording.NAME_COLUMNS[1:], Column("Kind")),
            *(Column("Reward per turn", ".3f"), Column("Entropy (bits)", ".3f")),
            *(Column("Missing decisions", ",d"), wording.ENTROPY, wording.GAIN),
        ],
        [
            [*wording.names(row), row["kind"], *(row[name] for name in measures)]
            for row in summary["committees"]["kinds"]
        ],
    )
    return Section(TITLE, [table, *blocks] if table.rows else blocks)


def terminal(summary: Summary) -> list[Block]:
    rows = [
        [
            row["label"],
            row["kind"],
            row["reward_per_turn"]["estimate"],
            row["entropy_bits"]["estimate"],
        ]
        for row in summary.get("committees", {}).get("kinds", ())
    ]
    columns = [Column("Condition"), Column("Kind"), Column("Reward per turn", ".3f")]
    return (
        [Table("committees", TITLE, [*columns, Column("Entropy, bits", ".3f")], rows)]
        if rows
        else []
    )
