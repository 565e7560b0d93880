import logging
from pathlib import Path
from typing import Annotated

import typer

from llm_hiring.cli.flags import RunFolder
from llm_hiring.files.terminal import say

log = logging.getLogger(__name__)


def command(
    run: RunFolder,
    to: Annotated[Path, typer.Option(metavar="FILE", help="A .csv or .parquet file to write")],
) -> None:
    """Write a run's decisions as one table, which `import` reads back.

    The baselines' games are in it too. For each game's condition, join it to the run's games.csv
    on the column `game`.
    """
    from llm_hiring.results.messages import with_messages
    from llm_hiring.runner.loading import load
    from llm_hiring.store.frames import write_frames

    loaded = load(run)
    pieces = loaded.batches("decisions")
    if any(entry["settings"].get("messages") for entry in loaded.manifest["conditions"]):
        pieces = (with_messages(loaded, piece) for piece in pieces)
    rows = write_frames(pieces, to, partial=loaded.partial)
    if loaded.partial:
        log.warning("%s is unfinished, so each row is marked partial.", run)
    if loaded.manifest["study"].get("record") == "summary":
        log.warning("%s was run with --record summary, so only its LLM games have rows.", run)
    say(f"Wrote {rows:,} decisions to {to}")
