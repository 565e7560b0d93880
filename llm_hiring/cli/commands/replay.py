from llm_hiring.cli.flags import Json, NoReport, Out, RunFolder


def command(
    run: RunFolder, out: Out = None, no_report: NoReport = False, as_json: Json = False
) -> None:
    """Play a finished run again from its recorded replies, with no key and no network.

    Each prompt is rendered and each reply is read again, and both are checked against the record.
    """
    from llm_hiring.api.runs import replay
    from llm_hiring.cli import launch

    launch.present(replay(run, out, report=False), report=not no_report, as_json=as_json)
