"""The cap on spending, over every attempt at a run."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from llm_hiring.errors import Halt
from llm_hiring.models.openai.faults import Kind, Transient
from llm_hiring.models.stop import Stop


class Budget:
    """Lets a call out only if the cap would hold with every call in flight at its dearest.

    A call that goes out and never comes back may be billed all the same. Its bound stays counted,
    and `ledger` keeps that sum through a kill.
    """

    def __init__(
        self, cap: float | None, spent: float, stop: Stop, ledger: Path | None = None
    ) -> None:
        self.cap = cap
        self.spent = spent
        self.unanswered = _read_ledger(ledger) if ledger else 0.0
        self._stop, self._ledger = stop, ledger
        self._file: BinaryIO | None = None
        self._held = self._on_the_wire = self._dearest = 0.0
        self._in_flight = 0
        self._turn = asyncio.Lock()
        self._landed = asyncio.Event()

    def charge(self, cost: float) -> None:
        self.spent += cost
        # A server may ignore the token limit; then experience is the better bound.
        self._dearest = max(self._dearest, cost)

    @asynccontextmanager
    async def hold(self, at_most: float) -> AsyncIterator[None]:
        """Keeps room under the cap for one reply, however many tries it takes."""
        if self.cap is None or not at_most:
            yield
            return
        async with self._turn:
            while self._exceeded_by(self._held + (amount := max(at_most, self._dearest))):
                self._stop.check()
                if not self._in_flight:
                    raise self._reached()
                self._landed.clear()
                await self._landed.wait()
            self._held += amount
            self._in_flight += 1
        try:
            yield
        finally:
            self._held -= amount
            self._in_flight -= 1
            self._landed.set()

    @contextmanager
    def sending(self, at_most: float) -> Iterator[None]:
        """Surrounds one try at a call."""
        if self._exceeded_by(self._on_the_wire + at_most):
            raise self._reached()  # Tries that were never answered have used up its room.
        self._on_the_wire += at_most
        self._note()
        try:
            yield
        except (Transient, asyncio.CancelledError) as error:
            if not isinstance(error, Transient) or error.kind in (Kind.TIMEOUT, Kind.DROPPED):
                self.unanswered += at_most
            raise
        finally:
            self._on_the_wire -= at_most
            self._note()

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def _exceeded_by(self, amount: float) -> bool:
        return self.cap is not None and self.spent + self.unanswered + amount > self.cap

    def _reached(self) -> Halt:
        spent = f"${self.spent:.4f} spent"
        if self.unanswered >= 0.00005:
            spent += f", and up to ${self.unanswered:.4f} for calls whose replies never arrived"
        return Halt(
            f"The next call could take the cost past --max-cost ${self.cap:g} ({spent}). "
            "Resume with a higher --max-cost."
        )

    def _note(self) -> None:
        if self._ledger is None:
            return
        with suppress(OSError):  # A full disk is for the journal to report.
            if self._file is None:
                self._ledger.parent.mkdir(exist_ok=True)
                self._ledger.touch()
                self._file = self._ledger.open("r+b", buffering=0)
            self._file.seek(0)
            self._file.write(b"%20.8f\n" % max(0.0, self.unanswered + self._on_the_wire))


def _read_ledger(path: Path) -> float:
    with suppress(OSError, ValueError):
        if 0 <= (dollars := float(path.read_bytes())) < math.inf:
            return dollars
    return 0.0
