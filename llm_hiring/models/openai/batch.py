"""Gathers the calls that all games are waiting on into one batch after another."""

import asyncio
import json
import logging
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from llm_hiring.errors import Halt
from llm_hiring.models.calls import Call, Reply, digest
from llm_hiring.models.cost import Rates
from llm_hiring.models.openai.batch_api import ENDPOINT, Batch, BatchApi, Result
from llm_hiring.models.openai.faults import Kind, Transient, interpret
from llm_hiring.models.routes import Route
from llm_hiring.models.stop import Stop

MOST_REQUESTS = 50_000
MOST_BYTES = 200_000_000
_TRIES = 5
_QUIET_TURNS = 1000
"""Turns of the event loop without a new call, after which every game must be waiting. Unlike a
pause in seconds, this does not depend on how busy the machine is."""
log = logging.getLogger(__name__)


def _custom_id(call: Call) -> str:
    return digest([call.body, call.seed, *call.id])


@dataclass(slots=True)
class _Item:
    id: str
    line: bytes
    reply: "asyncio.Future[Reply]" = field(default_factory=asyncio.Future)
    failures: int = 0


class Batches:
    """One model's backend. It has one batch at the server at a time."""

    def __init__(self, api: BatchApi, route: Route, rates: Rates | None, stop: Stop) -> None:
        self.endpoint, self.rates = route.url, rates
        self.collected: dict[str, Reply] = {}
        """Replies that an earlier attempt at the run paid for, until their calls come up again."""
        self._api, self._route, self._stop = api, route, stop
        self._waiting: deque[_Item] = deque()
        self._unrecorded: set[str] = set()
        self._worker: asyncio.Task[None] | None = None
        self._arrivals = 0
        self._most = MOST_REQUESTS

    async def reattach(self) -> None:
        """Collects the batch that was out when the run stopped. What failed in it is asked anew."""
        if (batch := await self._api.left_behind()) is not None:
            log.info("Collecting batch %s, which was sent before the run stopped.", batch.id)
            batch = await self._api.ended(batch)
            for id_, result in (await self._api.results(batch)).items():
                with suppress(Transient, Halt):
                    self.collected[id_ or ""] = self._reply(result, batch)
        self._expect(set(self.collected))

    def claim(self, call: Call) -> Reply | None:
        return self.collected.pop(_custom_id(call), None) if self.collected else None

    def recorded(self, call: Call, make_safe: Callable[[], None]) -> None:
        """A batch is let go of only when all of its replies are safely in the journal."""
        if self._unrecorded and (id_ := _custom_id(call)) in self._unrecorded:
            self._unrecorded.remove(id_)
            if not self._unrecorded:
                make_safe()
                self._api.forget()

    async def complete(self, call: Call) -> Reply:
        id_ = _custom_id(call)
        request = {"custom_id": id_, "method": "POST", "url": ENDPOINT, "body": call.body}
        self._waiting.append(item := _Item(id_, json.dumps(request).encode() + b"\n"))
        self._arrivals += 1
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await item.reply

    async def aclose(self) -> None:
        if self._worker is not None:
            self._worker.cancel()
            await asyncio.gather(self._worker, return_exceptions=True)

    async def _work(self) -> None:
        items: list[_Item] = []
        try:
            while self._waiting:
                await self._until_quiet()
                self._stop.check()
                await self._exchange(items := self._take())
        except Exception as error:
            for item in (*items, *self._waiting):
                if not item.reply.done():
                    item.reply.set_exception(error)
            self._waiting.clear()

    async def _until_quiet(self) -> None:
        turns = 0
        while turns < _QUIET_TURNS:
            before = self._arrivals
            await asyncio.sleep(0)
            turns = turns + 1 if self._arrivals == before else 0

    def _take(self) -> list[_Item]:
        items = [self._waiting.popleft()]
        size = len(items[0].line)
        while self._waiting and len(items) < self._most:
            if (size := size + len(self._waiting[0].line)) > MOST_BYTES:
                break
            items.append(self._waiting.popleft())
        return items

    async def _exchange(self, items: list[_Item]) -> None:
        batch = await self._api.submit(b"".join([item.line for item in items]))
        log.info("Batch %s: %s calls to %s.", batch.id, f"{len(items):,}", self._route.model)
        batch = await self._api.ended(batch)
        if (batch.error or {}).get("code") == "token_limit_exceeded" and len(items) > 1:
            log.info("The account has no room to queue that many tokens. Halving the batch.")
            self._most = (len(items) + 1) // 2
            self._waiting.extendleft(reversed(items))
            return
        if len(items) == self._most:  # The queue may only have been full of other work.
            self._most = min(MOST_REQUESTS, self._most + self._most // 10 + 1)
        self._deliver(items, batch, await self._api.results(batch))

    def _deliver(self, items: list[_Item], batch: Batch, results: dict[str | None, Result]) -> None:
        """Every reply is handed over before a failure among them can stop the run."""
        answered, fatal = set(), None
        for item in items:
            try:
                reply = self._reply(results.get(item.id), batch)
            except Halt as halt:
                fatal = fatal or halt
            except Transient as fault:
                item.failures += 1
                self._waiting.append(item)
                if item.failures >= _TRIES:
                    fatal = fatal or Halt(f"A call failed in {_TRIES} batches in a row ({fault}).")
            else:
                answered.add(item.id)
                if not item.reply.done():
                    item.reply.set_result(reply)
        self._expect(answered)
        if batch.status == "cancelled" and len(answered) < len(items):
            raise Halt(
                f"Batch {batch.id} was cancelled, and the replies that it had are kept. Resume to "
                "send the rest again, with --no-batch if you like."
            )
        if fatal is not None:
            raise fatal

    def _expect(self, ids: set[str]) -> None:
        self._unrecorded = ids
        if not ids:
            self._api.forget()

    def _reply(self, result: Result | None, batch: Batch) -> Reply:
        body: Any
        if result is not None and result.response is not None:
            status, body = result.response.status_code, result.response.body
        elif error := (result.error if result else batch.error):
            status, body = 200, {"error": error}  # Like an error in a 200, it has only its code.
        else:
            raise Transient(Kind.OUTAGE, f"batch {batch.id} is {batch.status} without its reply")
        return interpret(status, {}, json.dumps(body), self._route)
