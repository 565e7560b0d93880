"""Puts together all that stands between a run's agents and its models."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, closing

from llm_hiring.models.budget import Budget
from llm_hiring.models.cache import ReplyCache, cache_folder
from llm_hiring.models.caller import LiveCaller
from llm_hiring.models.local import LocalModel
from llm_hiring.models.stop import Stop
from llm_hiring.runner import services
from llm_hiring.runner.prepare import PreparedRun
from llm_hiring.store import parts
from llm_hiring.store.journal import Journal, scan

_LEDGER = "unanswered.txt"


@asynccontextmanager
async def live_caller(
    prepared: PreparedRun,
    journal: Journal,
    local: Mapping[str, LocalModel],
    stop: Stop,
    keep_warning: Callable[[str], None] | None = None,
) -> AsyncIterator[LiveCaller]:
    options, ledger = prepared.options, prepared.path / parts.FOLDER / _LEDGER
    with (
        closing(Budget(options.max_cost, _spent(prepared, journal), stop, ledger)) as budget,
        closing(ReplyCache(cache_folder())) as cache,
    ):
        async with services.connected(
            prepared.hosted, local, options, stop, prepared.path, budget
        ) as links:
            yield LiveCaller(
                run_id=prepared.manifest.id,
                journal=journal,
                services=links,
                cache=cache,
                use_cache=options.cache,
                budget=budget,
                stop=stop,
                keep_warning=keep_warning,
            )


def _spent(prepared: PreparedRun, journal: Journal) -> float:
    """What earlier attempts count against the cap, those made before a price was given too."""
    spent = journal.tally.charged
    if prepared.options.max_cost is None or not journal.tally.without_cost:
        return spent
    for _, _, entry in scan(journal.path):
        host, reply = prepared.hosted.get(entry["request"]["model"]), entry["reply"]
        if entry["cost"] is None and not entry["charged"] and host and host.rates:
            counts = reply.get("prompt_tokens"), reply.get("completion_tokens")
            known = None not in counts
            spent += host.rates.of(*counts) if known else host.rates.at_most(entry["request"])
    return spent
