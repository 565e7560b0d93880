"""Warns of models whose end OpenAI has announced, as the installed SDK lists them."""

import logging
import re
from collections.abc import Iterable
from datetime import date
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

_ANNOUNCEMENT = re.compile(r'- ("[^:]+"): Announced shutdown date: (\d{4}-\d\d-\d\d)')
_CURRENT = (
    "--model gpt-6-sol, or the cheaper gpt-6-luna, with --reasoning-effort none so that it takes "
    "a temperature"
)
log = logging.getLogger(__name__)


def warn_of_shutdowns(models: Iterable[str]) -> None:
    for model in models:
        if warning := shutdown_warning(model, date.today()):
            log.warning("%s", warning)


def shutdown_warning(model: str, today: date) -> str | None:
    end = _announced().get(model.removeprefix("openai/"))  # As gateways name it.
    if end is None:
        return None
    fate = (
        f"will shut {model} down on {end}, and a run on it cannot be resumed or extended after that"
        if today < end
        else f"announced that it would shut {model} down on {end}, so its calls may be refused"
    )
    return f"OpenAI {fate}. For a current model, use {_CURRENT}."


@cache
def _announced() -> dict[str, date]:
    """The dates are only in the notes under the SDK's list of models."""
    source = distribution("openai").locate_file("openai/types/shared/chat_model.py")
    notes = " ".join(Path(str(source)).read_text(encoding="utf-8").split())
    return {
        model: date.fromisoformat(day)
        for models, day in _ANNOUNCEMENT.findall(notes)
        for model in re.findall(r'"([^"]+)"', models)
    }
