"""The functions that run, resume, replay and report a study."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from llm_hiring.agents.custom import AgentFactory
from llm_hiring.errors import RunStopped
from llm_hiring.runner import replay as replaying
from llm_hiring.runner.blocking import wait_for
from llm_hiring.runner.execute import INTERRUPTED, execute
from llm_hiring.runner.loading import load
from llm_hiring.runner.options import Options
from llm_hiring.runner.prepare import PreparedRun, prepare_new, prepare_resumed
from llm_hiring.store.manifest import FILE, Manifest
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
    prepared = prepare_new(study, _path(out), Options.of(options), agents)
    return _reported(carry_out(prepared, progress=progress), report)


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
    prepared = await asyncio.to_thread(prepare_new, study, _path(out), Options.of(options), agents)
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
    if Manifest.read(path).status == "complete":
        return _reported(load(path), report)
    return _reported(carry_out(prepare_resumed(path, options, agents), progress=progress), report)


def replay(path: Folder, out: Folder | None = None, *, report: bool = True) -> Run:
    """Plays a finished run again from its recorded replies, offline, into a new folder."""
    return _reported(wait_for(replaying.replay(Path(path).expanduser(), _path(out))), report)


def write_report(runs: Run | Folder | Sequence[Run | Folder], out: Folder | None = None) -> Path:
    """Writes one run's report, or several runs' comparison, and returns the page's path."""
    from llm_hiring.analyses.write import write_report as write

    several = [runs] if isinstance(runs, Run | str | os.PathLike) else runs
    return write([one if isinstance(one, Run) else load(Path(one)) for one in several], _path(out))


def carry_out(prepared: PreparedRun, *, progress: bool = True) -> Run:
    try:
        return wait_for(execute(prepared, progress=progress))
    except KeyboardInterrupt:
        if (prepared.path / FILE).exists():
            raise RunStopped(INTERRUPTED, prepared.path) from None
        raise


def write_verdicts(finished: Run) -> None:
    """A ladder run's diagnostics.csv is a result, so it is written with or without a report."""
    if finished.manifest["study"].get("diagnostics"):
        from llm_hiring.experiments.ladder.diagnosis import write_diagnostics

        write_diagnostics(finished)


def _path(folder: Folder | None) -> Path | None:
    return None if folder is None else Path(folder)


def _reported(finished: Run, report: bool) -> Run:
    write_verdicts(finished)
    if report:
        write_report(finished)
    return finished
