"""Claims a run folder, and keeps the run's prompts in it."""

import difflib
import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from llm_hiring.errors import InputError
from llm_hiring.files.atomic import write_text
from llm_hiring.files.paths import expanded
from llm_hiring.files.terminal import quoted
from llm_hiring.files.text import read_text
from llm_hiring.store import manifest
from llm_hiring.store.manifest import PromptSet

JOURNAL = "calls.jsonl"
_LOCK = ".lock"


def new_path(out: str | Path | None, name: str) -> Path:
    """Where a new run will go. Nothing is created yet."""
    if out is None:
        stem = re.sub(r"[^\w-]+", "-", name)[:60] + datetime.now().strftime("-%Y%m%d-%H%M%S")
        paths = (Path("runs", stem + (f"-{n}" if n > 1 else "")) for n in count(1))
        return next(path for path in paths if not path.exists())
    path = expanded(out)
    if (path / manifest.FILE).exists():
        raise InputError(
            f"--out: {path} already holds a run. Name a new folder. If that run is unfinished, "
            f"`llmhire resume {quoted(path)}` finishes it."
        )
    if path.exists() and (not path.is_dir() or any(p.name != _LOCK for p in path.iterdir())):
        raise InputError(f"--out: {path} is in use. Name a new or empty folder.")
    return path


@contextmanager
def locked(path: Path, *, new: bool = False) -> Iterator[None]:
    """Holds the folder for one writer. The system lets go of the lock if the process dies."""
    lock = FileLock(path / _LOCK, thread_local=False)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another process is writing {path}. Wait for it, or stop it.") from None
    except OSError as error:
        raise InputError(f"--out: cannot write to {path}: {error.strerror}.") from None
    try:
        if new:
            # Check again: another run may have used the folder since it was chosen.
            new_path(path, "")
        yield
    finally:
        lock.release()


def write_prompts(path: Path, sets: Mapping[str, Mapping[str, str]]) -> dict[str, PromptSet]:
    stored = {}
    for number, (name, sources) in enumerate(sets.items(), 1):
        folder = "prompts" if len(sets) == 1 else f"prompts/{number}"
        (path / folder).mkdir(parents=True, exist_ok=True)
        for file, text in sources.items():
            write_text(path / folder / file, text)
        hashes = {file: hashlib.sha256(text.encode()).hexdigest() for file, text in sources.items()}
        stored[name] = PromptSet(folder=folder, sha256=hashes, text=dict(sources))
    return stored


def check_prompts(path: Path, stored: PromptSet) -> None:
    """Refuses a run whose templates were edited after it began."""
    names = [f"{stored.folder}/{file}" for file in stored.text]
    if not all(re.fullmatch(r"prompts(/[0-9]+)?/[^/\\]+\.j2", name) for name in names):
        raise InputError(f"{path / manifest.FILE} is damaged: it names prompts outside prompts/.")
    found = {
        file: read_text(path / name, "template", max_bytes=1_000_000)
        for file, name in zip(stored.text, names, strict=True)
    }
    if changes := prompt_changes(stored.text, found):
        raise InputError(
            f"The prompts in {path / stored.folder} have changed since the run began. Undo the "
            f"change, or start a new run with --prompts.\n{changes}"
        )


def prompt_changes(then: Mapping[str, str], now: Mapping[str, str]) -> str:
    return "\n".join(
        line
        for file in sorted({*then, *now})
        for line in difflib.unified_diff(
            then.get(file, "").split("\n"),
            now.get(file, "").split("\n"),
            fromfile=f"{file}, as run",
            tofile=f"{file}, now",
            lineterm="",
            n=0,
        )
    )
