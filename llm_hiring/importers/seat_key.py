"""The private key from the data's player ids to a run's games and seats."""

import os
from collections.abc import Iterable
from pathlib import Path

from llm_hiring.errors import InputError
from llm_hiring.files.formulas import csv_line
from llm_hiring.importers.conditions import Member


def check_place(key: Path, run: Path) -> None:
    if key.resolve().is_relative_to(run.resolve()):
        raise InputError(
            f"--seat-key: {key} is in the run folder, and would be shared with it. Name a file "
            "outside it."
        )
    if key.exists():
        raise InputError(f"--seat-key: {key} exists already. Name a new file.")


def write(key: Path, members: Iterable[Member]) -> None:
    """Only its owner can read the file."""
    try:
        key.parent.mkdir(parents=True, exist_ok=True)
        private = os.open(key, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(private, "w", encoding="utf-8", newline="") as file:
            file.write(csv_line(("game", "seat", "player", "participant", "source")))
            for member in members:
                game = member.game
                for seat in range(game.seats):
                    player = game.ids.players[seat] if game.ids.players else f"Agent{seat + 1}"
                    person = game.ids.participants[seat] if game.ids.participants else ""
                    file.write(csv_line((member.id, seat, player, person, game.source)))
    except OSError as error:
        raise InputError(f"--seat-key: cannot write {key}: {error.strerror}.") from None
