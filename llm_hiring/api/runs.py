"""The functions that run, resume, replay and report a study."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from llm_hiring.agents.custom import AgentFactory
from llm_hiring.analyses import write
from llm_hiring.analyses.run_report import RunReport
from llm_hiring.errors import InputError
from llm_hiring.runner import playing
from llm_hiring.runner import replay as replaying
from llm_hiring.runner.blocking import wait_for
from llm_hiring.runner.execute import execute
from llm_hiring.runner.loading import load
from llm_hiring.runner.options import Options
from llm_hiring.runner.prepare import prepare_new
from llm_hiring.store.run import Run
from llm_hiring.study.study import Study

Folder = str | os.PathLike[str]


def run(
    study: Study,
    out: Folder | None = None,
    *,
    agents: Mapping[str, AgentFactory] | None = None,
    report: bool = True,
    progress: bool = True,
    **options: Any,
) -> Run:
    """Plays `study` into the new folder `out`, by default under `runs/`.

    `agents` makes the agents of your own that the study names. `options` are the command line's
    run options, such as `base_url`, `concurrency` and `max_cost`. Nothing is asked before
    spending. Raises `InputError` before anything is written, and `RunStopped` afterwards.
    """
    played = playing.start(study, as_path(out), agents=agents, progress=progress, **options)
    return _reported(played, report)


async def run_async(
    study: Study,
    out: Folder | None = None,
    *,
    agents: Mapping[str, AgentFactory] | None = None,
    report: bool = True,
    progress: bool = True,
    **options: Any,
) -> Run:
    """`run` on the caller's event loop. Cancelling it leaves a run that can be resumed."""
    prepared = await asyncio.to_thread(
        prepare_new, study, as_path(out), Options.of(options), agents
    )
    return await asyncio.to_thread(_reported, await execute(prepared, progress=progress), report)


def resume(
    path: Folder,
    *,
    agents: Mapping[str, AgentFactory] | None = None,
    report: bool = True,
    progress: bool = True,
    **options: Any,
) -> Run:
    """Finishes a stopped run. It keeps the options that are not given again."""
    path = Path(path).expanduser()
    return _reported(playing.finish(path, agents=agents, progress=progress, **options), report)


def replay(path: Folder, out: Folder | None = None, *, report: bool = True) -> Run:
    """Plays a finished run again from its recorded replies, offline, into a new folder."""
    return _reported(wait_for(replaying.replay(Path(path).expanduser(), as_path(out))), report)


def write_report(
    runs: Run | Folder | Sequence[Run | Folder],
    out: Folder | None = None,
    *,
    horizon: int | None = None,
) -> Path:
    """Writes one run's report, or several runs' comparison, and returns the page's path."""
    return write.write_report(reports_of(runs), as_path(out), horizon=horizon)


def reports_of(runs: Run | Folder | Sequence[Run | Folder]) -> list[RunReport]:
    several = [runs] if isinstance(runs, Run | str | os.PathLike) else runs
    return [RunReport(opened(one)) for one in several]


def opened(run: Run | Folder) -> Run:
    if not isinstance(run, Run | str | os.PathLike):
        raise InputError(f"Give a Run or the path of its folder, not {type(run).__name__}.")
    return run if isinstance(run, Run) else load(Path(run))


def as_path(folder: Folder | None) -> Path | None:
    return None if folder is None else Path(folder)


def _reported(finished: Run, report: bool) -> Run:
    found = RunReport(finished)
    found.write_results()
    if report:
        write.write_report([found])
    return finished
