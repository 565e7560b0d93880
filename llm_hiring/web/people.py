"""The participants, as the private folder knows them. None of this enters the run folder."""

import math
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

PARTICIPANTS = "participants.jsonl"
_ADMIN_TOKEN = "admin-token"
_CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # None that is mistaken for another.


@dataclass(eq=False)
class Participant:
    token: str
    id: str
    """From the link, or made up when the link has none."""
    code: str
    lobby_code: str
    consented: str
    ready: bool = False
    """Has read the introduction."""
    released: str | None = None
    """Why they were sent home without a game: timeout, full or closed."""
    saving: bool = False
    """An event of theirs is on its way to the disk, and no other is taken meanwhile."""
    waiting_since: float = field(default_factory=time.monotonic)
    notify: Callable[[], None] | None = None
    """Tells their browser that its screen has changed. None while none is connected."""
    expected_until: float = -math.inf
    """While disconnected, the time until which they may just be reloading."""

    @property
    def connected(self) -> bool:
        return self.notify is not None

    def present(self, now: float) -> bool:
        return self.notify is not None or now < self.expected_until

    def changed(self) -> None:
        if self.notify:
            self.notify()


def private_folder(run: Path) -> Path:
    """Beside the run folder rather than in it, so that sharing the run shares none of this."""
    run = run if run.name not in ("", "..") else run.resolve()
    return run.with_name(f"{run.name}.private")


def admin_token(private: Path) -> str:
    """Kept across restarts, so that the admin link goes on working."""
    path = private / _ADMIN_TOKEN
    if not path.exists() or not path.read_text(encoding="utf-8").strip():
        path.write_text(new_token() + "\n", encoding="utf-8")
    return path.read_text(encoding="utf-8").strip()


def new_token() -> str:
    return secrets.token_urlsafe(32)


def new_code() -> str:
    return "".join(secrets.choice(_CODE_LETTERS) for _ in range(8))


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
