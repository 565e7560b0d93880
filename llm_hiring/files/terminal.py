"""Makes text safe to print in a terminal, in any encoding, and to paste as a command."""

import codecs
import io
import os
import re
import shlex
import sys
from collections.abc import Collection
from itertools import islice

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LOOKALIKES = {"−": "-", "–": "-", "—": "-", "×": "x", "…": "...", "≤": "<=", "≥": ">=", "±": "+/-"}


def harmless(text: str) -> str:
    """Spells out control characters, so that no server's or file's text can control a terminal."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


def listed(names: Collection[object], most: int = 12) -> str:
    """For a message: the first few names, each of them short and harmless to a terminal."""
    shown = [repr(str(name)[:60])[1:-1] for name in islice(names, most)]
    return ", ".join(shown) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def say(text: str) -> None:
    print(harmless(text), flush=True)


def tell(message: str) -> None:
    """Prints to `sys.stderr`, which is looked up each time because a progress bar replaces it."""
    try:
        print(harmless(message), file=sys.stderr)
    except OSError:
        # The pipe is closed, as when Ctrl-C also ends a `tee`. Discard further output, so that the
        # run can still wait for its paid calls.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def quoted(argument: object) -> str:
    """For a command that the user will paste. cmd.exe knows only double quotes."""
    text = str(argument)
    if re.fullmatch(r"[\w@+:./-]+", text):
        return text
    if sys.platform == "win32":
        return '"' + re.sub(r"(\\+)$", r"\1\1", text) + '"'
    return shlex.quote(text) if re.search(r'["$`\\!]', text) else f'"{text}"'


def allow_any_code_page() -> None:
    """Respells characters that the output's encoding lacks, so that no minus sign is lost."""
    codecs.register_error("llmhire", _respelled)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="llmhire")


def _respelled(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return "".join(_LOOKALIKES.get(c) or ascii(c)[1:-1] for c in lacking), error.end
