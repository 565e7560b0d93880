"""Writes the report of one run, or of several side by side."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rich.console import Console

from llm_hiring.analyses.base import Summary
from llm_hiring.analyses.comparison import section as comparison
from llm_hiring.analyses.comparison.numbers import compare
from llm_hiring.analyses.run_report import FORMAT, RunReport
from llm_hiring.errors import InputError
from llm_hiring.report.blocks import Chapter
from llm_hiring.report.page import write_files, write_page
from llm_hiring.report.terminal import print_blocks, print_heading
from llm_hiring.report.wording import count, listed
from llm_hiring.store import manifest
from llm_hiring.store.folder import new_path
from llm_hiring.store.run import Run

SUMMARY = "summary.json"


class Contents(NamedTuple):
    title: str
    subtitle: str
    chapters: list[Chapter]
    summary: Summary


def write_report(
    reports: Sequence[RunReport], out: Path | None = None, *, horizon: int | None = None
) -> Path:
    """Writes summary.json, the page, figures/ and tables/, and returns the page's path.

    One run's report goes into its own folder unless `out` says otherwise. Several runs, or a
    `horizon`, make a comparison, which goes into a new folder under runs/.
    """
    found = contents(reports, horizon)
    folder = _folder(reports[0].run, out, compared="comparison" in found.summary)
    page = write_page(folder, found.title, found.chapters, subtitle=found.subtitle)
    write_summary(folder, found.summary)
    return page


def contents(reports: Sequence[RunReport], horizon: int | None) -> Contents:
    runs = [report.run for report in reports]
    if not runs:
        raise InputError("Name at least one run to report on.")
    for path, times in Counter(run.path.resolve() for run in runs).items():
        if times > 1:
            raise InputError(f"{path} is named {times} times. Name each run once.")
    if len(runs) > 1 or horizon is not None:
        return _comparison(dict(zip(_names(runs), reports, strict=True)), horizon)
    (run,), chapter, summary = runs, reports[0].chapter(), reports[0].summary
    made = run.manifest["created"][:10]
    facts = (chapter.mark, count(summary["games"], "game"), made, f"`{run.path}`")
    return Contents(summary["name"], " · ".join(filter(None, facts)), [chapter], summary)


def write_summary(folder: Path, summary: Summary) -> None:
    write_files(folder, {SUMMARY: (json.dumps(summary, indent=1, allow_nan=False) + "\n").encode()})


def print_reports(reports: Sequence[RunReport], written: Summary, console: Console) -> None:
    """One run's results, or a comparison's: each run in turn, then all side by side."""
    if "comparison" not in written:
        print_blocks(reports[0].terminal(), console)
        return
    for name, report in zip(written["runs"], reports, strict=True):
        print_heading(name, console)
        print_blocks(report.terminal(), console)
    print_heading("Side by side", console)
    print_blocks(comparison.terminal(written["comparison"]), console)


def _comparison(reports: dict[str, RunReport], horizon: int | None) -> Contents:
    runs = {name: report.run for name, report in reports.items()}
    measured = compare(runs, horizon)
    found = measured.summary()
    chapters = [
        report.chapter(name, f"run{number}")
        for number, (name, report) in enumerate(reports.items(), 1)
    ]
    summaries = {name: report.summary for name, report in reports.items()}
    opening = comparison.section(measured, found, summaries)
    chapters.insert(0, Chapter([opening], "Side by side", mark=max(c.mark for c in chapters)))
    subtitle = "First at a common round, then each run at its own full length."
    summary = {"format": FORMAT, "comparison": found, "runs": summaries}
    return Contents(listed(runs, most=4), subtitle, chapters, summary)


def _folder(first: Run, out: Path | None, *, compared: bool) -> Path:
    if out is None:
        return new_path(None, "comparison") if compared else first.path
    out = Path(out).expanduser()
    if out.exists() and not out.is_dir():
        raise InputError(f"--out: {out} is a file. Name a folder.")
    if (out / manifest.FILE).exists() and (compared or out.resolve() != first.path.resolve()):
        raise InputError(
            f"--out: {out} holds a run, whose own report this would replace. Name another folder."
        )
    return out


def _names(runs: Sequence[Run]) -> list[str]:
    """The folders' names, or their paths where two are alike."""
    names = [run.path.resolve().name for run in runs]
    return names if len(set(names)) == len(names) else [str(run.path) for run in runs]
