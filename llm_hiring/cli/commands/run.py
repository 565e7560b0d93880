from llm_hiring.cli.flags import DryRun, Given, Json, NoReport, Out, StudyFile, Yes, with_flags


@with_flags(listed="with defaults")
def command(
    settings: Given,
    options: Given,
    study: StudyFile = None,
    out: Out = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    no_report: NoReport = False,
    as_json: Json = False,
) -> None:
    """Run a study, and report it.

    With no arguments it is Gao and Bai's: gpt-4o in 10 seats, 10 groups, 200 rounds, 10 replicates,
    social and asocial, equal and unequal. Repeat a setting's flag to compare its values.

    A hosted model needs a key in OPENAI_API_KEY, or --base-url for a server of your own. To try a
    study with neither, give --agent thompson.
    """
    from llm_hiring.cli import launch
    from llm_hiring.runner.options import Options

    described, chosen = launch.read_study(study, settings), Options.of(options)
    launch.warn_if_no_contrast(described)
    if dry_run:
        launch.dry_run(described, chosen, as_json=as_json)
    else:
        run = launch.play(described, out, chosen, yes=yes)
        launch.present(run, report=not no_report, as_json=as_json)
