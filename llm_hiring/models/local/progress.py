"""Shows how far a download or a conversion is: as a bar in a terminal, and else as lines."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

_LINE_SECONDS = 5.0
log = logging.getLogger(__name__)


@contextmanager
def shown(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount that is done."""
    console = Console(stderr=True)
    drawn = console.is_terminal or console.is_jupyter
    said_at = monotonic()
    with Progress(console=console, transient=True, disable=not drawn) as bar:
        task = bar.add_task(escape(title), total=total)

        def advance(amount: int) -> None:
            nonlocal said_at
            bar.advance(task, amount)
            if not drawn and monotonic() - said_at > _LINE_SECONDS:
                said_at = monotonic()
                log.info("%s: %.0f%%", title, bar.tasks[0].percentage)

        yield advance
