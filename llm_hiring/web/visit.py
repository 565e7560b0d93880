"""One browser's WebSocket: its requests come in, and its current screen goes out."""

import asyncio
import json
import time
from contextlib import suppress
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect

from llm_hiring.web.forms import BadAnswer
from llm_hiring.web.lobby import Lobby
from llm_hiring.web.people import Participant, new_token
from llm_hiring.web.views import View, view_of

MESSAGES_A_SECOND, BURST = 20, 60
HELLO_SECONDS = 20
BREACH, ELSEWHERE = 1008, 4001
"""Close codes. After the second, the page does not reconnect by itself."""


class _Breach(Exception):
    """A message that the page never sends."""


class Visit:
    def __init__(self, lobby: Lobby, socket: WebSocket, visits: dict[str, "Visit"]) -> None:
        self._lobby, self._socket, self._visits = lobby, socket, visits
        self._person: Participant | None = None
        self._id: str | None = None
        self._token = ""
        self._refusal: str | None = None
        self._consenting = self._replaced = self._over = False
        self._problem: str | None = None
        self._changed = asyncio.Event()
        self._allowance, self._counted_at = float(BURST), time.monotonic()

    async def run(self) -> None:
        await self._socket.accept()
        # A task of its own sends, so that a browser which stops reading delays nobody else.
        sender = asyncio.create_task(self._send())
        try:
            async with asyncio.timeout(HELLO_SECONDS):
                self._greet(await self._receive())
            while not self._replaced:
                self._handle(await self._receive())
        except (_Breach, TimeoutError):
            with suppress(WebSocketDisconnect, RuntimeError):
                await self._socket.close(BREACH)
        except WebSocketDisconnect:
            pass
        finally:
            self._over = True
            sender.cancel()
            if self._person and self._visits.get(self._token) is self:
                del self._visits[self._token]
                self._lobby.disconnect(self._person)

    async def _receive(self) -> dict[str, Any]:
        frame = await self._socket.receive()
        if frame["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        now = time.monotonic()
        earned = (now - self._counted_at) * MESSAGES_A_SECOND
        self._allowance, self._counted_at = min(BURST, self._allowance + earned) - 1, now
        try:
            message = json.loads(frame.get("text") or "")
        except (ValueError, RecursionError):
            raise _Breach from None
        if self._allowance < 0 or not isinstance(message, dict):
            raise _Breach
        return message

    def _greet(self, message: dict[str, Any]) -> None:
        token, id_ = message.get("token"), message.get("id")
        if message.get("type") != "hello" or not isinstance(token or "", str):
            raise _Breach
        if token and token in self._lobby.people:
            self._token = token
            self._attach()
        elif id_ is None or isinstance(id_, str):
            # The page holds its token before it consents, so a drop just then locks nobody out.
            # Nothing is stored until it does.
            self._id, self._token = id_, new_token()
            self._refusal = self._lobby.refusal(id_)
            self._changed.set()
        else:
            raise _Breach

    def _attach(self) -> None:
        if self._over:
            return
        if earlier := self._visits.get(self._token):
            earlier._replaced = True
            earlier._changed.set()
        self._visits[self._token] = self
        self._person = self._lobby.people[self._token]
        self._lobby.connect(self._person, self._changed.set)
        self._changed.set()

    def _handle(self, message: dict[str, Any]) -> None:
        """A request that comes at the wrong moment, as a repeated one does, changes nothing."""
        lobby, person = self._lobby, self._person
        seat = person and lobby.seats.get(person)
        match message.get("type"):
            case _ if self._replaced:
                pass
            case "consent":
                self._consent()
            case "ready":
                if person:
                    lobby.ready(person)
            case "move":
                if seat:
                    lobby.table_of[seat].choose(seat, message.get("round"), message.get("choice"))
            case "back":
                if seat:
                    lobby.table_of[seat].welcome_back(seat)
                    self._changed.set()
            case "answers":
                form = seat.form if seat and not seat.person.saving else None
                if seat and form and message.get("step") == len(seat.answers):
                    try:
                        lobby.table_of[seat].answer(seat, form.checked(message.get("answers")))
                    except BadAnswer as problem:
                        self._problem = str(problem)
                        self._changed.set()
            case "ping":  # Lets the page find out that a silent connection is dead.
                self._changed.set()
            case _:
                raise _Breach

    def _consent(self) -> None:
        if self._person or self._consenting or self._refusal:
            return
        self._refusal = self._lobby.refusal(self._id)
        if self._refusal:
            self._changed.set()
        else:
            self._consenting = True
            self._lobby.consent(self._token, self._id, self._attach)

    def _view(self) -> View:
        if self._person:
            problem, self._problem = self._problem, None
            return view_of(self._lobby, self._person) | ({"problem": problem} if problem else {})
        if self._refusal:
            return {"screen": "refused", "why": self._refusal}
        return {"screen": "consent", "html": self._lobby.plan.texts.consent, "token": self._token}

    async def _send(self) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):  # Starlette's, for a closed socket.
            while await self._changed.wait() and not self._replaced:
                self._changed.clear()
                await self._socket.send_json(self._view())
            await self._socket.close(ELSEWHERE)
