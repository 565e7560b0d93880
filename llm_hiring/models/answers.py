"""Reads the choice in a reply. Where it is in doubt there is none: nothing is guessed."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

from llm_hiring.game.agent import Status
from llm_hiring.models.calls import Probabilities, Reply

_THINK = re.compile(r"[<\[](/?)(?:think|thinking|thought)[>\]]", re.IGNORECASE)
_TAG = re.compile(r"<\s{0,3}(/?)\s{0,3}answer\s{0,3}\\?>", re.IGNORECASE)
_LATEX = re.compile(r"\\(?:text\w{0,2}|math\w{2}|boxed)(?=\{)|\\[nrt](?=[A-Z\W]|$)")
_NUMBER_ALONE = re.compile(r"""[\s*_`"'#\[({$]*([0-9]{1,6})[\s*_`"'\])}$.!]*""")
_NEGATION = re.compile(r"~~|[¬≠<>≤≥]|!\w|^[-−.]\d")
# An answer in some other form than a whole pair of tags.
_LOOSE_ANSWER = re.compile(
    r"(?:answer[*_\s]{0,4}(?:[:=>\]]|is\b)|\\boxed)[\W_]{0,8}([^\n<]{1,100})"
    r"|([^\n>]{1,100})</answer>",
    re.IGNORECASE,
)
# What a model writes when it repeats the instructions instead of answering.
_FORMAT_ECHOES = {"", "label", "candidate", "candidatex", "candidaten", "group", "name", "x"}
_LONGEST_ANSWER = 400
_WORDS_OF_REASONING = 5
_WORDS_IN_A_LABEL = 5


class Reading(NamedTuple):
    choice: str | None
    """A label, or the canonical text of an answer that is not one."""
    status: Status
    reasoned: bool = False
    conflict: bool = False
    """An earlier answer tag named another group."""
    probabilities: Probabilities | None = None


Reader = Callable[[Reply], Reading]


def read_reply(reply: Reply, labels: tuple[str, ...], available: Collection[str]) -> Reading:
    reading = read_text(reply.text, labels)
    return in_context(
        reply, reading if reading.choice in available else reading._replace(choice=None)
    )


def read_allocation(reply: Reply, names: tuple[str, ...], total: int) -> Reading:
    """Reads `<Answer>NAME: NUMBER, ...</Answer>`. Only the last tag counts."""
    text = _normalised(reply.text)
    answers, unclosed, _ = _tagged(_outside_reasoning(text) or "")
    shares = allocation_in(answers[-1], names, total) if answers and unclosed is None else None
    choice = shares and ", ".join(f"{name}: {shares[name]}" for name in names if name in shares)
    words = len(text.split()) - sum(len(answer.split()) + 1 for answer in answers)
    return in_context(reply, Reading(choice or None, Status.TAGGED, words >= _WORDS_OF_REASONING))


def allocation_in(text: str, names: tuple[str, ...], total: int) -> dict[str, int] | None:
    """None unless every entry is a known name, named once, and the numbers add up to `total`."""
    shares: dict[str, int] = {}
    for entry in filter(str.strip, re.split(r"[,;\n]", text)):
        name, _, number = entry.replace("=", ":").rpartition(":")
        index, count = _label_in(name, _names(names)), _NUMBER_ALONE.fullmatch(number[:40])
        if index is None or count is None or count[0] != number or names[index] in shares:
            return None
        shares[names[index]] = int(count[1])
    return shares if sum(shares.values()) == total else None


def in_context(reply: Reply, reading: Reading) -> Reading:
    """What a reading of the text comes to, given how the reply ended."""
    if reply.finish_reason == "content_filter":
        return Reading(None, Status.CONTENT_FILTER)
    if reply.refusal:
        return Reading(None, Status.REFUSAL)
    reasoned = reading.reasoned or bool(reply.reasoning or reply.reasoning_tokens)
    if reply.finish_reason == "length":
        # Even a whole tag may be a draft that the lost ending would have replaced.
        return Reading(None, Status.TRUNCATED, reasoned)
    if reading.choice is None:
        return Reading(None, Status.UNREADABLE, reasoned)
    status = Status.FORCED if reply.forced else reading.status
    return Reading(reading.choice, status, reasoned, reading.conflict, reply.probabilities)


def read_text(text: str, labels: tuple[str, ...]) -> Reading:
    text = _normalised(text)
    visible = _outside_reasoning(text)
    if visible is None:
        return Reading(None, Status.UNREADABLE, reasoned=True)
    answers, unclosed, rest = _tagged(visible)
    words = len(text.split(maxsplit=50)) - sum(len(answer.split()) + 1 for answer in answers)
    reasoned = words >= _WORDS_OF_REASONING
    names = _names(labels)

    if not answers and unclosed is None:
        choice = _label_in(visible, names)
        if choice is not None:
            return Reading(labels[choice], Status.BARE, reasoned and visible != text)
    if unclosed is not None and _begins_an_answer(unclosed, names):
        return Reading(None, Status.UNREADABLE, reasoned)
    choices = []
    for answer in answers:
        choice = _label_in(answer, names)
        if choice is None and (number := _NUMBER_ALONE.fullmatch(answer[:_LONGEST_ANSWER])):
            choice = _numbers(labels).get(int(number[1])) if number[0] == answer else None
        if choice is not None or _key(answer) not in _FORMAT_ECHOES:
            choices.append(choice)
    if not choices or choices[-1] is None or _overruled(choices[-1], rest, names):
        return Reading(None, Status.UNREADABLE, reasoned)
    return Reading(labels[choices[-1]], Status.TAGGED, reasoned, len(set(choices) - {None}) > 1)


def _normalised(text: str) -> str:
    return unicodedata.normalize("NFKC", text.replace("&lt;", "<").replace("&gt;", ">"))


def _outside_reasoning(text: str) -> str | None:
    """The text without its reasoning blocks, or None if it ends inside one."""
    kept: list[str] = []
    position, inside = 0, False
    for mark in _THINK.finditer(text):
        if mark[1] and not inside:
            kept.clear()  # The chat template opened the block, so all before it was reasoning.
        elif not inside:
            kept.append(text[position : mark.start()])
        position, inside = mark.end(), not mark[1]
    return None if inside else "".join(kept) + text[position:]


def _tagged(text: str) -> tuple[list[str], str | None, str]:
    """What each pair of tags holds, what follows a last tag left open, and all after the pairs."""
    answers = []
    opened, end = None, 0
    for tag in _TAG.finditer(text):
        if tag[1] and opened is not None:
            answers.append(text[opened : tag.start()])
            end = tag.end()
        opened = None if tag[1] else tag.end()
    return answers, None if opened is None else text[opened:], text[end:]


def _overruled(choice: int, rest: str, names: Mapping[str, int]) -> bool:
    """Whether the reply goes on to give another group as its answer, so that the tag is a draft."""
    for found in _LOOSE_ANSWER.finditer(rest):
        words = re.findall(r"[^\W_]+", found[1] or found[2])
        named = {
            names.get(_key(" ".join(words[first : first + length])))
            for first in range(len(words))
            for length in range(1, _WORDS_IN_A_LABEL + 1)
        }
        if choice not in named and named - {None}:
            return True
    return False


def _key(text: str) -> str:
    """Letters and digits alone. Separate numbers stay apart: `1.0` must not become `10`."""
    plain = _LATEX.sub("", html.unescape(text[:_LONGEST_ANSWER])).casefold()
    plain = re.sub(r"(?<=\d)[\W_]+(?=\d)", "\0", plain)
    return "".join([c for c in plain if c.isalnum() or c == "\0"])


def _label_in(text: str, names: Mapping[str, int]) -> int | None:
    text = text.strip()
    inner = text[1:-1] if text[:1] + text[-1:] == "<>" else text
    if len(text) > _LONGEST_ANSWER or _NEGATION.search(inner):
        return None
    return names.get(_key(text))


def _begins_an_answer(text: str, names: Mapping[str, int]) -> bool:
    key = _key(text)
    return key[:1].isdigit() or any(n.startswith(key) or key.startswith(n) for n in names)


@lru_cache(maxsize=32)
def _names(labels: tuple[str, ...]) -> dict[str, int]:
    keys = [_key(unicodedata.normalize("NFKC", label)) for label in labels]
    counts = Counter(keys)
    return {key: group for group, key in enumerate(keys) if counts[key] == 1}


@lru_cache(maxsize=32)
def _numbers(labels: tuple[str, ...]) -> dict[int, int]:
    """A number alone names a group only where all labels are one word and a number."""
    parts = [m for label in labels if (m := re.fullmatch(r"(\D*)([0-9]{1,6})", label))]
    numbers = {int(part[2]): group for group, part in enumerate(parts)}
    return numbers if len(numbers) == len(labels) and len({p[1] for p in parts}) == 1 else {}
