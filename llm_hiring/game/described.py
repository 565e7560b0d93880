"""How a sharing rule or a market is put into words."""

import inspect
from typing import Literal

Audience = Literal["model", "person", "reader"]


class Described:
    def describe(self, to: Audience) -> str:
        """A sentence for a prompt, for a player's screen, or for the methods of a report.

        By default a reader gets the docstring's first paragraph, and players get nothing.
        """
        return summary_of(type(self)) if to == "reader" else ""


def summary_of(thing: object) -> str:
    return " ".join(inspect.cleandoc(thing.__doc__ or "").partition("\n\n")[0].split())
