"""Gets each call its reply: from the run's journal, else the cache, else the model."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

from pydantic import TypeAdapter, ValidationError

from llm_hiring.errors import Halt
from llm_hiring.files.terminal import harmless
from llm_hiring.game.agent import Status
from llm_hiring.models import cost
from llm_hiring.models.answers import Reader, Reading, within
from llm_hiring.models.budget import Budget
from llm_hiring.models.cache import ReplyCache, cache_key
from llm_hiring.models.calls import Backend, Call, Reply
from llm_hiring.models.logprobs import label_probabilities
from llm_hiring.models.reply_checks import reply_warnings
from llm_hiring.models.stop import Stop
from llm_hiring.store.journal import Entry, Journal

if TYPE_CHECKING:  # It loads the SDK, which a replay has no need of.
    from llm_hiring.models.openai.batch import Batches

log = logging.getLogger(__name__)
_REPLY = TypeAdapter(Reply)
_STORED = tuple(name for name in Reply.__slots__ if name != "steps")


class Caller(Protocol):
    async def ask(self, call: Call, read: Reader) -> tuple[str, Reading]:
        """The reply's text and how it reads."""


def _stored_request(call: Call) -> dict[str, Any]:
    return call.body | {"messages": call.body["messages"][call.carried :]}


class RecordedCaller:
    """Answers from a journal alone. The recorded reading stands: later prompts followed from it."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.read_differently: list[str] = []

    async def ask(self, call: Call, read: Reader) -> tuple[str, Reading]:
        if (found := self.recall(call, read)) is None:
            raise LackingReply(f"{self._journal.path} has no reply for {call.id}.")
        return found

    def recall(self, call: Call, read: Reader) -> tuple[str, Reading] | None:
        entry = self._journal.find(*call.id)
        if entry is None:
            return None
        request = _stored_request(call)
        if entry["request"] != request:
            differing = [
                k for k in request | entry["request"] if request.get(k) != entry["request"].get(k)
            ]
            raise Halt(
                f"{self._journal.path} has no reply to today's request for {call.id}: the "
                f"recorded request differs in {', '.join(differing)}."
            )
        try:
            reply = _REPLY.validate_python(entry["reply"])
            recorded = Reading(entry["choice"], Status(entry["status"]))
        except ValueError:
            raise Halt(f"The entry for {call.id} in {self._journal.path} is damaged.") from None
        today = within(cost.reply_limit(call.body), read)(reply)
        if today[:2] != recorded[:2]:
            now = f"{today.choice} ({today.status})"
            self.read_differently.append(
                f"{call.id}: recorded as {entry['choice']} ({entry['status']}), now read as {now}"
            )
        return reply.text, recorded._replace(probabilities=reply.probabilities)


class LackingReply(Halt):
    """The journal ends before this call."""


@dataclass(frozen=True, slots=True)
class Service:
    backend: Backend
    rates: cost.Rates | None
    batches: "Batches | None" = None
    """The backend itself, or the batch of an earlier attempt that used one."""


class LiveCaller:
    def __init__(
        self,
        *,
        run_id: str,
        journal: Journal,
        services: Mapping[str, Service],
        cache: ReplyCache,
        use_cache: bool,
        budget: Budget,
        stop: Stop,
        keep_warning: Callable[[str], None] | None = None,
    ) -> None:
        self.recorded = RecordedCaller(journal)
        self._run_id, self._journal, self._services = run_id, journal, services
        self._cache, self._use_cache, self._budget, self._stop = cache, use_cache, budget, stop
        self._keep_warning = keep_warning
        self._shapes: set[str] = set()
        self._firsts: list[asyncio.Event] = []
        self.warnings: list[str] = []
        # A collected batch is paid for already, so it counts before any new call is let out.
        for batches in (service.batches for service in services.values()):
            if batches and batches.rates:
                for reply in batches.collected.values():
                    budget.charge(batches.rates.of_reply(reply) or 0.0)

    async def ask(self, call: Call, read: Reader) -> tuple[str, Reading]:
        read = within(cost.reply_limit(call.body), read)
        try:
            return self.recorded.recall(call, read) or await self._ask_anew(call, read)
        except Halt as halt:
            self._stop.request(halt)
            raise

    async def _ask_anew(self, call: Call, read: Reader) -> tuple[str, Reading]:
        self._stop.check()
        service = self._services[call.model]
        rates, batches = service.rates, service.batches
        key = cache_key(service.backend.endpoint, call)

        def record(reply: Reply, rates: cost.Rates | None, paid: bool) -> tuple[str, Reading]:
            price = (rates.of_reply(reply) if rates else None) if paid else 0.0
            # What the server did not count is charged to the cap at its bound.
            charged = rates.at_most(call.body) if rates and price is None else price or 0.0
            self._budget.charge(0.0 if collected and price else charged)
            reading = read(reply)
            self._journal.append(_entry(call, reply, reading, paid, price, charged))
            if batches:
                batches.recorded(call, self._journal.sync)
            capped = self._budget.cap is not None
            for doubt in reply_warnings(call, reply, self._journal.tally, capped=capped):
                self._warn_once(doubt)
            return reply.text, reading

        def keep(reply: Reply, rates: cost.Rates | None) -> tuple[str, Reading]:
            try:
                reply = _scored(call, reply, read)
                return record(reply, rates, paid=True)
            finally:
                # Also when the journal's disk is full. A reply asked afresh leaves the older one,
                # on which a run that is extended later depends.
                stored = {"run": self._run_id, "reply": _fields(reply)}
                self._cache.put(key, stored, replace=self._use_cache)

        if (collected := batches.claim(call) if batches else None) and batches:
            return keep(collected, batches.rates)
        if cached := self._from_cache(key):
            return record(cached[0], rates, paid=cached[1])
        # A batch of one could take a day, and the calls that a batch refuses cost nothing.
        first_alone = nullcontext() if service.backend is batches else self._first_alone(call)
        async with first_alone, self._budget.hold(rates.at_most(call.body) if rates else 0.0):
            self._stop.check()
            return keep(await service.backend.complete(call), rates)

    def _from_cache(self, key: str) -> tuple[Reply, bool] | None:
        """The cached reply, and whether this very run paid for it and then lost its record."""
        stored = self._cache.get(key)
        if not isinstance(stored, dict):
            return None
        own = stored.get("run") == self._run_id
        try:
            return (
                (_REPLY.validate_python(stored.get("reply")), own)
                if own or self._use_cache
                else None
            )
        except ValidationError:
            self._warn_once("A damaged entry in the reply cache was passed over.")
            return None

    @asynccontextmanager
    async def _first_alone(self, call: Call) -> AsyncIterator[None]:
        """One call goes alone, then one of each other shape, then the rest: a mistake costs one."""
        shape = repr(call.body | {"messages": call.body["messages"][1]["role"]})
        if shape in self._shapes:
            while self._firsts:
                await self._firsts[0].wait()
            yield
            return
        self._shapes.add(shape)
        self._firsts.append(through := asyncio.Event())
        try:
            if self._firsts[0] is not through:
                await self._firsts[0].wait()
            yield
        except Halt as halt:
            self._stop.request(halt)
            raise
        finally:
            self._firsts.remove(through)
            through.set()

    def _warn_once(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            log.warning("%s", harmless(message))
            if self._keep_warning is not None:
                self._keep_warning(message)


def _scored(call: Call, reply: Reply, read: Reader) -> Reply:
    """With each label's probability, where the call asked for them."""
    if reply.probabilities is not None or call.question or not call.body.get("logprobs"):
        return reply
    if (choice := read(reply).choice) is None:
        return reply
    return replace(reply, probabilities=label_probabilities(reply.steps, choice, call.options))


def _fields(reply: Reply) -> dict[str, Any]:
    return {name: v for name in _STORED if (v := getattr(reply, name)) is not None}


def _entry(
    call: Call,
    reply: Reply,
    reading: Reading,
    paid: bool,
    price: float | None,
    charged: float,
) -> Entry:
    return call.id._asdict() | {
        **({"question": call.question} if call.question else {}),
        "choice": reading.choice,
        "status": reading.status.value,
        "reasoned": reading.reasoned,
        "conflict": reading.conflict,
        "cached": not paid,
        "cost": price,
        "charged": charged,
        "time": round(time.time(), 3),
        "reply": _fields(reply),
        "carried": call.carried,
        "request": _stored_request(call),
    }
