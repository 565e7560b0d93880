import json
from typing import Annotated

import typer

from llm_hiring.cli.flags import Given, Json, NoReport, Out, Yes, with_flags
from llm_hiring.files.terminal import say

MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


@with_flags(settings=(), options=("cache",))
def command(
    options: Given,
    model: Annotated[
        str, typer.Option(metavar="VALUE", help="local:HUB_ID or local:FOLDER")
    ] = MODEL,
    seed: Annotated[int, typer.Option(metavar="VALUE", help="The root of all randomness")] = 0,
    out: Out = None,
    yes: Yes = False,
    no_report: NoReport = False,
    as_json: Json = False,
) -> None:
    """Play a small real study with no key, in about two minutes.

    A small local model plays a social and an asocial study and takes the probe. Thompson agents
    play the paper's study beside it. It needs the `local` extra, and downloads 270 MB once.
    """
    from rich.console import Console

    from llm_hiring.experiments.demo import play_demo, write_demo_page
    from llm_hiring.report.terminal import print_blocks

    parts = play_demo(model, seed, out, cache=options.get("cache", True))
    page = None if no_report else write_demo_page(parts)
    first = parts[0].report
    if as_json:
        others = {part.report.run.path.name: part.report.summary for part in parts[1:]}
        print(json.dumps(first.summary | {"path": str(first.run.path), "beside": others}, indent=1))
        return
    console = Console()
    for part in parts:
        console.rule(part.title, align="left")
        print_blocks(part.report.terminal(), console)
    say(f"Run:    {first.run.path}" + (f"\nReport: {page}" if page else ""))
