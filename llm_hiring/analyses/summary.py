"""The content of `summary.json`."""

import math
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from llm_hiring.results.cautions import cautions
from llm_hiring.results.design import all_conditions
from llm_hiring.store.run import Run

Summary = dict[str, Any]
FORMAT = 1
_NUMBERS = {
    "allocations": "analyses.allocations.numbers",
    "audit": "analyses.audit.numbers",
    "committees": "analyses.committees.numbers",
    "conditions": "analyses.conditions.numbers",
    "contrasts": "analyses.contrasts",
    "diagnostics": "experiments.ladder.numbers",
    "equal_observations": "analyses.equal_observations.numbers",
    "evidence_use": "analyses.evidence_use.numbers",
    "probe": "experiments.ladder.probe.numbers",
    "strategies": "analyses.strategies.numbers",
    "survey": "analyses.survey.numbers",
    "toma": "experiments.toma.numbers",
    "words": "analyses.words.numbers",
}


def summarise(run: Run) -> Summary:
    """Every statistic of a run as plain JSON values. The same run gives the same summary."""
    manifest = run.manifest
    name = manifest["study"].get("name")
    summary: Summary = {
        "format": FORMAT,
        "name": run.path.resolve().name if name in (None, "", "study") else name,
        "run": str(run.path),
        "status": manifest["status"],
        "partial": run.partial,
        "horizon": manifest["horizon"],
        "games": len(run.games),
        "diagnostic": bool(manifest["study"].get("diagnostics"))
        or all(condition.probe for condition in all_conditions(run)),
        "warnings": cautions(run),
    }
    for key, module in _NUMBERS.items():
        if (part := import_module(f"llm_hiring.{module}").summarise(run)) is not None:
            summary[key] = part
    return {key: json_safe(value) for key, value in summary.items()}


def json_safe(value: Any) -> Any:
    """Plain Python values, with None for whatever is unknown or infinite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): json_safe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_safe(item) for item in value]
    if value is pd.NA or (isinstance(value, float) and not math.isfinite(value)):
        return None
    return value
