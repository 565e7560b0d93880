"""Sorts whatever a server sends into a reply, a transient fault or a fatal one."""

import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

from llm_hiring.errors import Halt
from llm_hiring.models.calls import Reply
from llm_hiring.models.logprobs import answer_steps
from llm_hiring.models.routes import Route
from llm_hiring.models.stop import SettingRefused


class Kind(Enum):
    RATE_LIMIT = auto()
    OUTAGE = auto()
    UNREACHABLE = auto()
    DROPPED = auto()
    TIMEOUT = auto()
    MALFORMED = auto()
    WEB_PAGE = auto()


class Transient(Exception):
    """A fault that may pass. It is retried, and is never a missing decision."""

    def __init__(self, kind: Kind, detail: str, retry_after: float | None = None) -> None:
        super().__init__(detail)
        self.kind = kind
        self.retry_after = retry_after


# These two are looked for in an error's type and code. Messages about rate limits name billing too.
_NO_CREDIT = re.compile(r"insufficient_(quota|credit|balance)|credit_balance|spend_limit|billing")
_FILTERED = re.compile(r"content_filter|content_policy|responsibleai|moderation|invalid_prompt")
# These are looked for in its message as well.
_NO_CREDIT_SAID = re.compile(r"credit balance is too low|insufficient (balance|credits|funds)")
_BAD_KEY = re.compile(r"(invalid|incorrect).api.key|api.key.(not.valid|invalid|expired)")
_NO_MODEL = re.compile(
    r"model_(not_found|decommissioned|deprecated)|deploymentnotfound|not a valid model"
    r"|(invalid|unknown|no such) model\b|model \S+ (not found|does not exist|has been deprecated)"
)
_ROLE_ORDER = r"must alternate|roles? must|must (start|begin) with"
_OUT_OF_TOKENS = "could not finish the message because max_tokens"
# Words in a refusal, and what a new run needs. The first that fits is given.
_FIXES = {
    _ROLE_ORDER: "--layout alternating",
    r"logprobs": (
        "--choice-probabilities off, or with a limit that the server takes, such as "
        """--extra-body '{"top_logprobs": 5}'"""
    ),
    r"temperature": "--temperature omit, or a value that the model takes",
    r"context.(length|window|size)|(prompt|input|request).{0,20}too (long|large)": (
        "shorter prompts (--history means, --layout fresh) or a lower --max-tokens, unless you "
        "can raise the server's limit"
    ),
    r"max_(completion_)?tokens": (
        "another --max-tokens (or omit), or with the other token_field for this model"
    ),
    r"reasoning": "another --reasoning-effort, or without one",
}
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")
_CUT_OFF = ("length", "model_length", "max_tokens")
_NO_TEXT_NEEDED = ("content_filter", "length")


def interpret(status: int, headers: Mapping[str, str], text: str, route: Route) -> Reply:
    """The reply in an HTTP response. Raises `Transient` or `Halt` when there is none."""
    page = text.lstrip().startswith("<")
    if 300 <= status < 400 or status in (405, 501) or (page and status in (200, 403, 404, 511)):
        what = "a redirect" if 300 <= status < 400 else "a web page" if page else "a refusal"
        raise Transient(Kind.WEB_PAGE, f"{what} (HTTP {status}) came back instead of a reply")
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        body = None
    body = _table(body[0] if isinstance(body, list) and body else body)
    choices = body.get("choices")
    choice = _table(choices[0] if isinstance(choices, list) and choices else None)
    error = body.get("error") or choice.get("error")
    if status >= 300 or error or body.get("object") == "error":
        said = re.sub(r"<[^<>]*>", " ", text[:10_000]) if page else text
        plain = {**body, "message": body.get("message") or error or said}
        details = error if isinstance(error, dict) else plain
        return _from_error(status, details, retry_after(headers), route)
    reply = _reply(body, choice)
    if reply.finish_reason in _BROKEN_OFF:
        raise Transient(Kind.OUTAGE, "the server broke off its reply")
    ended = reply.finish_reason and isinstance(choice.get("message"), dict)
    if not (reply.text or reply.refusal or ended or reply.finish_reason in _NO_TEXT_NEEDED):
        raise Transient(Kind.MALFORMED, "the response held no reply")
    return reply


def _from_error(status: int, error: dict[str, Any], wait: float | None, route: Route) -> Reply:
    codes = " ".join(str(error.get(name)) for name in ("type", "code", "innererror")).lower()
    message = _printable(str(error.get("message") or error))
    words = f"{codes} {message}".lower()
    if status < 300:
        status = _inner_status(str(error.get("code")), codes)
    said = f"HTTP {status}: {message}"
    if status == 402 or _NO_CREDIT.search(codes) or _NO_CREDIT_SAID.search(words):
        raise Halt(
            f"The account behind {route.model} is out of credit or over its spending quota "
            f"({said}). Add credit or raise its limit."
        )
    flagged = "flagged_input" in _table(error.get("metadata")) or "requires moderation" in words
    if 400 <= status < 500 and (flagged or _FILTERED.search(codes)):
        return Reply("", "content_filter", refusal=message)
    if status == 400 and _OUT_OF_TOKENS in words:
        return Reply("", "length")
    if status == 429 and "request too large" not in words:
        raise Transient(Kind.RATE_LIMIT, said, wait)
    # Some servers report a chat template's refusal as their own failure.
    if (status >= 500 and "must alternate" not in words) or status in (408, 409, 425, 499):
        raise Transient(Kind.OUTAGE, said, wait)
    raise _fatal(status, str(error.get("param")).lower(), words, said, route)


def _fatal(status: int, parameter: str, words: str, said: str, route: Route) -> Halt:
    if status == 410 or _NO_MODEL.search(words):
        return SettingRefused(
            f"{route.url} does not know {route.model} ({said}). The model may be retired. Resuming "
            "cannot change a run's model: start a new run with another --model, unless another "
            "--base-url or key has this one."
        )
    if status == 404:
        return Halt(
            f"{route.url} does not know the address or the model ({said}). Resume with another "
            f"--base-url, which usually ends in /v1. If {route.model} is retired, start a new run "
            "with another --model."
        )
    if (status in (401, 403, 407) and "logprobs" not in words) or _BAD_KEY.search(words):
        return Halt(
            f"{route.url} refused the key for {route.model} ({said}). Check {route.key_env}."
        )
    fixes = (
        fix
        for clue in (parameter, words)
        for pattern, fix in _FIXES.items()
        if re.search(pattern, clue)
    )
    return SettingRefused(
        f"The server refused the request to {route.model} ({said}). Resuming cannot help, since a "
        "run keeps its settings: start a new run with "
        f"{next(fixes, 'another --model, --extra-body or other request setting')}."
    )


def _printable(message: str) -> str:
    """A server's words must not steer the terminal."""
    return " ".join("".join(c if c.isprintable() else " " for c in message[:400]).split())


def _inner_status(code: str, codes: str) -> int:
    """The status that an error inside a 200 stands for."""
    if re.fullmatch(r"[45][0-9][0-9]", code):
        return int(code)
    if "rate_limit" in codes:
        return 429
    if re.search(r"api_key|authentication", codes):
        return 401
    return (
        400 if _FILTERED.search(codes) or re.search("invalid|unsupported|not_found", codes) else 503
    )


def retry_after(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if (value := headers.get(name)) is None:
            continue
        try:
            seconds = float(value) * scale
        except ValueError:
            try:
                seconds = parsedate_to_datetime(value).timestamp() - time.time()
            except (ValueError, OverflowError):
                continue
        if math.isfinite(seconds):
            return max(0.0, seconds)
    return None


def _reply(body: dict[str, Any], choice: dict[str, Any]) -> Reply:
    message, usage = _table(choice.get("message")), _table(body.get("usage"))
    content = message.get("content")
    refusal = message.get("refusal")
    if isinstance(content, list):
        parts = [_table(part) for part in content]
        refusal = refusal or next((p["refusal"] for p in parts if p.get("refusal")), None)
        content = "".join(_text(p.get("text")) or "" for p in parts if p.get("type") == "text")
    prompt, completion = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
    total = _count(usage, "total_tokens")
    if prompt is not None and completion is not None and total is not None:
        # Some providers bill reasoning but leave it out of `completion_tokens`.
        completion = max(completion, total - prompt)
    reasoning = _count(_table(usage.get("completion_tokens_details")), "reasoning_tokens")
    if completion is not None and reasoning is not None and reasoning > completion:
        completion += reasoning
    finish = (_text(choice.get("finish_reason")) or "").lower()
    return Reply(
        text=_text(content) or "",
        finish_reason="length" if finish in _CUT_OFF else finish or None,
        reasoning=_text(message.get("reasoning_content") or message.get("reasoning")),
        refusal=_text(refusal),
        model=_text(body.get("model")),
        fingerprint=_text(body.get("system_fingerprint")),
        prompt_tokens=prompt or None,  # No prompt is empty: a zero stands for "not counted".
        completion_tokens=completion if prompt else None,
        reasoning_tokens=reasoning,
        cached_prompt_tokens=_count(_table(usage.get("prompt_tokens_details")), "cached_tokens"),
        steps=answer_steps(choice.get("logprobs")),
    )


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str | None:
    # JSON can carry half of a surrogate pair, which UTF-8 cannot.
    return value.encode(errors="replace").decode() if isinstance(value, str) and value else None


def _count(table: dict[str, Any], name: str) -> int | None:
    value = table.get(name)
    return value if type(value) is int and 0 <= value < 10**9 else None
