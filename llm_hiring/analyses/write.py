"""Writes the report of one run, or of several side by side."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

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
PARTIAL = "Partial run"


def write_report(
    reports: Sequence[RunReport], out: Path | None = None, *, horizon: int | None = None
) -> Path:
    """Writes summary.json, the page, figures/ and tables/, and returns the page's path.

    One run's report goes into its own folder unless `out` says otherwise. Several runs, or a
    `horizon`, make a comparison, which goes into a new folder under runs/.
    """
    runs = [report.run for report in reports]
    compared = len(runs) > 1 or horizon is not None
    folder = _folder(runs, out, compared)
    if compared:
        page, summary = _write_comparison(
            folder, dict(zip(_names(runs), reports, strict=True)), horizon
        )
    else:
        (run,), summary = runs, reports[0].summary
        chapter = Chapter(reports[0].sections, mark=_mark(runs))
        made = run.manifest["created"][:10]
        facts = (_mark(runs), count(summary["games"], "game"), made, f"`{run.path}`")
        page = write_page(
            folder, summary["name"], [chapter], subtitle=" · ".join(filter(None, facts))
        )
    write_summary(folder, summary)
    return page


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


def _write_comparison(
    folder: Path, reports: dict[str, RunReport], horizon: int | None
) -> tuple[Path, Summary]:
    runs = {name: report.run for name, report in reports.items()}
    measured = compare(runs, horizon)
    found = measured.summary()
    chapters = [
        Chapter(report.sections, name, f"run{number}", _mark([report.run]))
        for number, (name, report) in enumerate(reports.items(), 1)
    ]
    summaries = {name: report.summary for name, report in reports.items()}
    opening = comparison.section(measured, found, summaries)
    chapters.insert(0, Chapter([opening], "Side by side", mark=_mark(list(runs.values()))))
    subtitle = "First at a common round, then each run at its own full length."
    page = write_page(folder, listed(runs, most=4), chapters, subtitle=subtitle)
    return page, {"format": FORMAT, "comparison": found, "runs": summaries}


def _mark(runs: Sequence[Run]) -> str:
    return PARTIAL if any(run.partial for run in runs) else ""


def _folder(runs: Sequence[Run], out: Path | None, compared: bool) -> Path:
    if not runs:
        raise InputError("Name at least one run to report on.")
    for path, times in Counter(run.path.resolve() for run in runs).items():
        if times > 1:
            raise InputError(f"{path} is named {times} times. Name each run once.")
    if out is None:
        return new_path(None, "comparison") if compared else runs[0].path
    out = Path(out).expanduser()
    if out.exists() and not out.is_dir():
        raise InputError(f"--out: {out} is a file. Name a folder.")
    if (out / manifest.FILE).exists() and (compared or out.resolve() != runs[0].path.resolve()):
        raise InputError(
            f"--out: {out} holds a run, whose own report this would replace. Name another folder."
        )
    return out


def _names(runs: Sequence[Run]) -> list[str]:
    """The folders' names, or their paths where two are alike."""
    names = [run.path.resolve().name for run in runs]
    return names if len(set(names)) == len(names) else [str(run.path) for run in runs]
