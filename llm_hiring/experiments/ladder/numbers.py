"""The ladder's metrics and verdicts: an entry for each task, with its variants."""

from dataclasses import asdict
from typing import Any

from llm_hiring.experiments.ladder import metrics, variants
from llm_hiring.experiments.ladder.diagnosis import Diagnosis, Variant, diagnose, is_ladder
from llm_hiring.store.run import Run


def summarise(run: Run) -> list[dict[str, Any]] | None:
    if not is_ladder(run):
        return None
    diagnosis = diagnose(run)
    return [_task(task, diagnosis) for task in diagnosis.tasks]


def _task(task: variants.Task, diagnosis: Diagnosis) -> dict[str, Any]:
    settings, factors = task.cells[0].settings, variants.varied(task.cells)
    return {
        "title": task.title,
        **{name: settings[name] for name in ("productivity", "seats", "groups", "rounds")},
        "variants": [_variant(diagnosis.variants[cell], factors) for cell in task.cells],
    }


def _variant(variant: Variant, factors: list[str]) -> dict[str, Any]:
    cell = variant.cell
    return {
        "variant": variant.name,
        "condition": cell.id,
        "agent": variants.agent_name(cell),
        "settings": {n: variants.shown(cell.settings[n]) for n in factors if n in cell.settings},
        "baseline": cell.baseline,
        "games": len(cell.games),
        **{metric: variant.reported(metric) for metric in metrics.TITLES},
        "verdict": variant.verdict,
        "failures": [asdict(failure) for failure in variant.failures],
        "limits": variant.yardstick.limits,
        "caught": variant.yardstick.caught,
    }
