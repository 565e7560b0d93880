"""Prices, and estimates of tokens."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from llm_hiring.models.calls import Reply

ASSUMED_REPLY_LIMIT = 16_384
"""What the cap allows for a reply when no token limit is sent."""


@dataclass(frozen=True, slots=True)
class Rates:
    """US dollars for a million tokens."""

    input: float
    cached_input: float
    output: float
    cache_write: float | None = None
    """For prompt tokens that the provider stores for reuse. None if they cost as other input."""

    def of(self, prompt_tokens: float, completion_tokens: float, cached: float = 0) -> float:
        fresh = (prompt_tokens - cached) * self.input
        return (fresh + cached * self.cached_input + completion_tokens * self.output) / 1e6

    def of_reply(self, reply: Reply) -> float | None:
        if reply.prompt_tokens is None or reply.completion_tokens is None:
            return None
        cached = min(reply.cached_prompt_tokens or 0, reply.prompt_tokens)
        written = min(reply.cache_write_tokens or 0, reply.prompt_tokens - cached)
        usual = self.of(reply.prompt_tokens, reply.completion_tokens, cached)
        return usual + self._surcharge(written)

    def dearest(self, prompt_tokens: int, completion_tokens: int) -> float:
        return self.of(prompt_tokens, completion_tokens) + max(0.0, self._surcharge(prompt_tokens))

    def in_batches(self) -> "Rates":
        write = self.cache_write and self.cache_write / 2
        return Rates(self.input / 2, self.cached_input / 2, self.output / 2, write)

    def _surcharge(self, written: int) -> float:
        return 0.0 if self.cache_write is None else written * (self.cache_write - self.input) / 1e6


FREE = Rates(0.0, 0.0, 0.0)


def list_rates(model: str, url: str) -> Rates | None:
    """The endpoint's own price if genai-prices knows it, else the model maker's, else None."""
    from genai_prices import Usage, calc_price

    usages = (
        Usage(input_tokens=1000),
        Usage(input_tokens=1000, cache_read_tokens=1000),
        Usage(output_tokens=1000),
        Usage(input_tokens=1000, cache_write_tokens=1000),
    )
    for provider_url in (url, None):
        with suppress(LookupError):
            prices = [calc_price(usage, model, provider_api_url=provider_url) for usage in usages]
            fresh, cached, output, write = (float(price.total_price) * 1000 for price in prices)
            return Rates(fresh, cached, output, None if write == fresh else write)
    return None


def likely_prompt_tokens(body: dict[str, Any]) -> int:
    return sum([len(message["content"]) // 4 + 4 for message in body["messages"]])


def most_prompt_tokens(body: dict[str, Any]) -> int:
    """A generous bound: tables of digits come to about three bytes a token."""
    return sum([len(message["content"].encode()) // 2 + 8 for message in body["messages"]])


def reply_limit(body: dict[str, Any]) -> int | None:
    limit: int | None = body.get("max_completion_tokens") or body.get("max_tokens")
    return limit
