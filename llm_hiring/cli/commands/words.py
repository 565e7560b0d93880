import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from llm_hiring.cli.flags import Json, RunFolder
from llm_hiring.errors import InputError

log = logging.getLogger(__name__)
_COLUMNS = ["source", "label", "term", "type", "count", "texts", "per_1000", "pmi"]


def command(
    run: RunFolder,
    to: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .csv or .parquet file for every term")
    ] = None,
    json_: Json = False,
) -> None:
    """Count the words and bigrams of survey answers and of LLM reasoning.

    Prints the commonest by condition. Unlike the report, it never takes a sample of replies.
    """
    import pandas as pd
    from rich.console import Console

    from llm_hiring.analyses.words.analysis import table
    from llm_hiring.analyses.words.sources import commonest, sources
    from llm_hiring.report.terminal import print_blocks
    from llm_hiring.runner.loading import load
    from llm_hiring.store.frames import check_target, write_frames

    if to is not None:
        check_target(to)
    loaded = load(run)
    if not (found := sources(loaded)):
        raise InputError(f"{run} has no free-text answers and no LLM reasoning to count.")
    if loaded.partial:
        log.warning("%s is unfinished, so these results are partial.", run)
    if to is not None:
        terms = [
            {"source": source.name, "label": label} | term
            for source in found
            for label, terms in source.terms().items()
            for term in terms
        ]
        frame = pd.DataFrame(terms, columns=_COLUMNS).astype({"pmi": float})
        log.info(
            "Wrote %s terms to %s", f"{write_frames([frame], to, partial=loaded.partial):,}", to
        )
    summary = [commonest(source) for source in found]
    if json_:
        print(json.dumps(summary, indent=1))
    else:
        print_blocks([table("words", source) for source in summary], Console())
