"""Each label's probability, from the few likeliest tokens that a server lists at each step.

The reply's own tokens are followed through its answer. At each step, a listed token that only one
label can begin with gives that label its probability. What cannot be told apart stays unknown.
"""

import math
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from llm_hiring.models.calls import Probabilities, Step

TOP_TOKENS = 20
"""The most that OpenAI lists."""
_TAG = re.compile(rb"<\s*answer\s*>", re.IGNORECASE)
_STEPS_KEPT = 64


def answer_steps(logprobs: Any) -> tuple[Step, ...] | None:
    """Of a response's `logprobs`, the steps from the last answer tag on, or from the start."""
    try:
        tokens = logprobs["content"]
        said = [_bytes(token) for token in tokens]
        tag = max((found.start() for found in _TAG.finditer(b"".join(said))), default=0)
        first = sum(end <= tag for end in accumulate(map(len, said)))
        return tuple(map(_step, tokens[first : first + _STEPS_KEPT]))
    except (TypeError, KeyError, ValueError, AttributeError, OverflowError):
        return None  # The server gave none, or none in OpenAI's form.


def label_probabilities(
    steps: Sequence[Step] | None, chosen: str, labels: Sequence[str]
) -> Probabilities:
    """They are the server's own, so they add up to less than 1 where it could say other things."""
    found: Probabilities = dict.fromkeys(labels)
    if not steps:
        return found
    text = b"".join(step.token for step in steps)
    marks = rb"[\s*_`\"']*"
    lead = rb"(?i:<\s*answer\s*>)" if _TAG.search(text) else rb"\A"
    end = rb"(?=" + marks + rb"(?:[.!]?\s*(?:<|\Z)))"
    match = re.search(lead + marks + rb"(" + re.escape(chosen.encode()) + rb")" + end, text)
    if match is None:  # The reply spells the label in a way of its own.
        return found
    before, after = text[: match.start(1)], text[match.end(1) :]
    replies = {label: before + label.encode() + after for label in labels}

    said, reached = b"", 1.0
    for token, listed in steps:
        # The step before the label counts too, as a token such as `>A` may span its start.
        if len(said + token) >= len(before):
            fits = {
                other: {label for label, reply in replies.items() if reply.startswith(said + other)}
                for other in listed
                if other
            }
            for other in fits:
                if len(owners := _owners(other, fits)) == 1 and len(said + other) > len(before):
                    (label,) = owners
                    found[label] = (found[label] or 0.0) + reached * listed[other]
                    if other == token and label != chosen:
                        return dict.fromkeys(labels)  # A label was spelled in unusual tokens.
            if token in fits and len(_owners(token, fits)) == 1 and len(said + token) > len(before):
                break
            reached *= listed[token]
        said += token
    return {label: share and min(share, 1.0) for label, share in found.items()}


def _owners(token: bytes, fits: dict[bytes, set[str]]) -> set[str]:
    """The labels that `token` may begin. Where `10` is a token, `1` does not begin Candidate10."""
    if len(fits[token]) == 1:
        return fits[token]
    longer = [labels for other, labels in fits.items() if len(other) > len(token)]
    return fits[token].difference(*(labels for labels in longer if len(labels) == 1)) or fits[token]


def _step(token: dict[str, Any]) -> Step:
    listed = {_bytes(one): _probability(one) for one in [*(token.get("top_logprobs") or ()), token]}
    return Step(_bytes(token), listed)


def _probability(token: dict[str, Any]) -> float:
    logprob = -math.inf if token["logprob"] is None else float(token["logprob"])
    if not logprob <= 1e-3:
        raise ValueError("not a log-probability")
    return math.exp(min(logprob, 0.0))


def _bytes(token: dict[str, Any]) -> bytes:
    """A token can be part of a character, and then only its bytes say which."""
    listed = token.get("bytes")
    return bytes(listed) if isinstance(listed, list) and listed else str.encode(token["token"])
