import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from llm_hiring.cli.flags import Json, RunFolder

log = logging.getLogger(__name__)


def command(
    run: RunFolder,
    to: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A .csv or .parquet file for each decision's labels"),
    ] = None,
    json_: Json = False,
) -> None:
    """Label every decision: exploit or explore, majority-biased, win-stay and so on.

    Prints each label's share by condition. Unlike the report, it never takes a sample of games.
    """
    import pandas as pd
    from rich.console import Console

    from llm_hiring.analyses.strategies import table
    from llm_hiring.analyses.strategies.analysis import notes, tables
    from llm_hiring.analyses.strategies.labels import label_game
    from llm_hiring.analyses.strategies.shares import Tally
    from llm_hiring.report.terminal import print_blocks
    from llm_hiring.results.decisions import recorded_games
    from llm_hiring.results.plain import json_safe
    from llm_hiring.runner.loading import load
    from llm_hiring.store.frames import write_frames

    loaded, tally = load(run), Tally()
    cells = table.cells_to_label(loaded)
    games = map(label_game, recorded_games(loaded, cells))

    def frames() -> Iterator[pd.DataFrame]:
        for game in games:
            tally.add(game)
            yield from table.frames(game)

    if loaded.partial:
        log.warning("%s is unfinished, so these results are partial.", run)
    if to is None:
        for game in games:
            tally.add(game)
    else:
        rows = write_frames(frames(), to, partial=loaded.partial)
        log.info("Wrote the labels of %s decisions to %s", f"{rows:,}", to)
    summary = json_safe([shares.summary() for shares in tally.shares(cells)])
    if json_:
        print(json.dumps(summary, indent=1))
    else:
        print_blocks([*tables(summary, narrow=True).values(), *notes(summary)], Console())
