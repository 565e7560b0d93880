"""Where each participant stands, and what they are owed."""

import time
from typing import NamedTuple

from llm_hiring.files.formulas import csv_line
from llm_hiring.web.lobby import Lobby
from llm_hiring.web.people import Participant
from llm_hiring.web.seats import PersonSeat

FILE = "payments.csv"


class Payment(NamedTuple):
    participant: str
    status: str
    code: str
    """Empty until they have been shown one."""
    base: float
    bonus: float
    total: float
    points: float
    missed_rounds: int
    game: str
    seat: int | None
    consented: str


def payment_of(lobby: Lobby, person: Participant) -> Payment:
    web, seat, base, code = lobby.web, lobby.seats.get(person), 0.0, ""
    if person.released:
        base, code = web.lobby_pay, person.lobby_code
    elif seat and seat.completed:
        base, code = web.base_pay, person.code
    points = seat.points if seat else 0.0
    bonus = round(points * web.point_pay, 2)
    return Payment(
        participant=person.id,
        status=status_of(person, seat),
        code=code,
        base=base,
        bonus=bonus,
        total=round(base + bonus, 2),
        points=round(points, 2),
        missed_rounds=seat.missed if seat else 0,
        game=seat.table.game.id if seat else "",
        seat=seat.number if seat else None,
        consented=person.consented,
    )


def status_of(person: Participant, seat: PersonSeat | None) -> str:
    if person.released:
        return "no game"
    if seat is None:
        stage = "lobby" if person.ready else "introduction"
    elif seat.completed:
        return "completed"
    elif seat.table.abandoned or (seat.idle and not seat.form):
        return "left game"
    else:
        stage = "questions" if seat.form else "game"
    return f"in {stage}" if person.present(time.monotonic()) else f"left {stage}"


def payments_csv(lobby: Lobby) -> str:
    owed = (payment_of(lobby, person) for person in lobby.people.values())
    rows = ([f"{v:.2f}" if isinstance(v, float) else v for v in payment] for payment in owed)
    return csv_line(Payment._fields) + "".join(map(csv_line, rows))
