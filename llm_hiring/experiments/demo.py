"""A small study with a real local model, beside its probe and the paper's Thompson study."""

import logging
from pathlib import Path
from typing import NamedTuple

from llm_hiring.analyses.run_report import RunReport
from llm_hiring.errors import InputError
from llm_hiring.experiments.ladder.probe.tables import probe_study
from llm_hiring.files.atomic import write_json
from llm_hiring.models.local import ModelUnavailable
from llm_hiring.report.blocks import Chapter
from llm_hiring.report.page import write_page
from llm_hiring.runner import playing
from llm_hiring.store.folder import new_path
from llm_hiring.study.study import Study

BAYESIAN_COMMAND = "llmhire run --agent thompson --rounds 1000 --replicates 100"
log = logging.getLogger(__name__)


class Part(NamedTuple):
    title: str
    report: RunReport


def play_demo(model: str, seed: int, out: Path | None, *, cache: bool) -> list[Part]:
    """The model's study is the run in `out`; the other two are runs in folders inside it."""
    if not model.startswith("local:"):
        raise InputError("--model: the demo takes local:HUB_ID or local:FOLDER. Use `llmhire run`.")
    # The answer is forced, so there is no room for reasoning.
    prompt = {"model": model, "chain_of_thought": False, "seed": seed}
    small = Study(name="demo", seats=3, groups=3, rounds=6, replicates=5, **prompt)
    paper = Study(
        name="thompson", agent="thompson", rounds=1000, replicates=100, record="summary", seed=seed
    )
    path, name = new_path(out, "demo"), model.rstrip("/").rpartition("/")[2]
    parts = []
    for title, study, folder in (
        (f"A small study with {name}", small, path),
        (f"Whether {name} reads the table", probe_study(**prompt), path / "probe"),
        ("Thompson agents at the paper's size", paper, path / "thompson"),
    ):
        log.info("%s (seed %d)", title, seed)
        try:
            run = playing.start(study, folder, cache=cache)
        except ModelUnavailable as error:
            raise InputError(f"{error}\nThis study needs no model: {BAYESIAN_COMMAND}") from None
        parts.append(Part(title, report := RunReport(run)))
        write_json(folder / "summary.json", report.summary)
    return parts


def write_demo_page(parts: list[Part]) -> Path:
    chapters = [
        Chapter(report.sections, title, report.run.path.name if number else "")
        for number, (title, report) in enumerate(parts)
    ]
    subtitle = "A small model shows that the machinery works. Its result is not the paper's."
    return write_page(parts[0].report.run.path, "llmhire demo", chapters, subtitle=subtitle)
