import json
import logging
from typing import Annotated

import typer

from llm_hiring.cli.flags import Json, RunFolder
from llm_hiring.errors import InputError

log = logging.getLogger(__name__)


def command(
    run: RunFolder,
    covariate: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY",
            help="A survey question to adjust for; repeat it for several. By default, those whose "
            "keys name age, gender, race, education or politics",
        ),
    ] = None,
    json_: Json = False,
) -> None:
    """Regress people's outcomes on the treatment and on survey answers, clustered by game."""
    from rich.console import Console

    from llm_hiring.analyses.run_report import RunReport
    from llm_hiring.analyses.survey.analysis import coefficients, effects
    from llm_hiring.analyses.survey.demographics import survey
    from llm_hiring.report.terminal import print_blocks
    from llm_hiring.results.plain import json_safe
    from llm_hiring.runner.loading import load

    loaded = load(run)
    found = json_safe(survey(loaded, RunReport(loaded).gather, covariate or None))
    if found is None:
        raise InputError(f"{run} has no survey answers that are numbers or categories.")
    if not found["covariates"]:
        keys = ", ".join(question["key"] for question in found["questions"])
        raise InputError(f"No question is named as a demographic. Give --covariate one of: {keys}.")
    if loaded.partial:
        log.warning("%s is unfinished, so these results are partial.", run)
    if json_:
        print(json.dumps(found, indent=1))
    else:
        fits = [
            coefficients(found, one, [y]) for one in found["regressions"] for y in one["outcomes"]
        ]
        print_blocks([*effects(found), *fits], Console())
