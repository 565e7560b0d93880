"""Reads text files as editors and spreadsheets save them."""

import codecs
from pathlib import Path

from llm_hiring.errors import InputError


def read_text(path: Path, what: str, *, max_bytes: int) -> str:
    """The file's text with `\\n` line ends, from UTF-8, UTF-16 or Windows-1252."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}.") from None
    if len(data) > max_bytes:
        raise InputError(f"The {what} {path} is larger than the limit of {max_bytes:,} bytes.")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if wide else ("utf-8-sig", "cp1252"):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n")
    raise InputError(f"The {what} {path} is not text. Save it as UTF-8.")
