"""How a sharing rule or a market is put into words."""

import inspect
from dataclasses import is_dataclass
from typing import Literal

Audience = Literal["model", "person", "reader"]


class Described:
    def describe(self, to: Audience) -> str:
        """A sentence for a prompt, for a player's screen, or for the methods of a report.

        By default a reader gets the docstring's first paragraph, and players get nothing.
        """
        return summary_of(type(self)) if to == "reader" else ""


def summary_of(thing: object) -> str:
    thing = getattr(thing, "func", thing)  # Of a `functools.partial`.
    text = thing.__doc__ or ""
    if is_dataclass(thing) and text.startswith(f"{getattr(thing, '__name__', '')}("):
        return ""  # A dataclass with no docstring is given its signature as one.
    return " ".join(inspect.cleandoc(text).partition("\n\n")[0].split())
