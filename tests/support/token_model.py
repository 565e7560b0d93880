"""A stand-in with known probabilities, which sends `logprobs` in the tokens of any vocabulary."""

import math
import re
from collections import Counter

from model_server import completion, table_of

WORDS = ("<", "</", "Answer", ">", "Candidate")
TWO_DIGITS = (*WORDS, "10", "11", "12")


def tokens_of(text, vocabulary):
    """The longest token that fits, again and again, or else a single byte."""
    known = sorted((token.encode() for token in vocabulary), key=len, reverse=True)
    return re.findall(b"|".join([*map(re.escape, known), b"(?s:.)"]), text.encode())


def token(data, share):
    data = data.encode() if isinstance(data, str) else data
    return {"token": data.decode(errors="replace"), "logprob": math.log(share), "bytes": list(data)}


def step(said, listed=None):
    """`listed` has the probability of each token, the one that was said among them."""
    listed = listed or {said: 1.0}
    return token(said, listed[said]) | {"top_logprobs": [token(*one) for one in listed.items()]}


def logprobs(shares, chosen, vocabulary=WORDS, form="<Answer>{}</Answer>", top=20):
    """What a server sends whose model gives each label its share, and took `chosen`."""
    replies = {label: tokens_of(form.format(label), vocabulary) for label in shares}
    said, steps = replies[chosen], []
    for at in range(len(said)):
        odds = Counter()
        for label, reply in replies.items():
            if reply[:at] == said[:at]:
                odds[reply[at] if at < len(reply) else b""] += shares[label]
        steps.append(step(said[at], {t: odd / odds.total() for t, odd in odds.most_common()}))
        del steps[-1]["top_logprobs"][top:]
    return {"content": steps}


def with_taste(taste, **how):
    """A `respond` function. `taste(labels)` gives the shares of the labels in the table's order."""

    def respond(body):
        labels = [label for label, _, _ in table_of(body)]
        shares = dict(zip(labels, taste(labels), strict=True))
        chosen = max(shares, key=shares.get)
        reply = completion(body, f"<Answer>{chosen}</Answer>")
        if body.get("logprobs"):
            reply["choices"][0]["logprobs"] = logprobs(shares, chosen, **how)
        return reply

    return respond
