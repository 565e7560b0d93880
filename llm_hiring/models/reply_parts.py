"""Separates what a model says in its own turn from its reasoning, and from turns that it invents.

Marks are known by their shape, such as `<name>`, `[/NAME]` or `<|name|>`. A block of any name is
taken for reasoning unless it is plainly the reply, so an unknown mark can cost a re-ask and
cannot turn a draft into a hire.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

TAG = re.compile(r"<\s{0,3}(/?)\s{0,3}answer\s{0,3}\\?>", re.IGNORECASE)

_SPEAKER = "user|human|assistant|system"
_MARK = re.compile(
    rf"""
    (?P<answer> <answer> \s*+ (?: <[^<>/|]*+> \s*+ | [^<>]*+ ) </answer> )
    | (?P<token> <\|[^<>\s]{{1,40}}> | <[^<>\s]{{1,40}}\|> | <(?:start|end)_\w{{1,30}}> )
      (?: (?: (?<=\|channel\|>) | (?<=\|channel>) ) (?P<channel> [a-z]+ )
        | (?: {_SPEAKER} | model ) (?= \n | < | $ ) )?
    | (?P<angled> <{{1,2}} /? (?P<name> [^\W\d] (?: [^\W\d] | [:.-] ){{0,40}} )
        (?: \s [\w-]{{1,20}} = [^<>\n]{{1,100}} )? >{{1,2}} )
    | (?P<bracketed> [\[◁⟨〈《【] /? [^\W\d] (?: [^\W\d] | [ :-] ){{0,40}} [\]▷⟩〉》】] )
    | (?: ^ | (?<=>) ) [ \#*]{{0,6}} (?P<speaker> {_SPEAKER} ) [ *]{{0,3}} (?: : | $ )
    | (?P<stripped> (?-i: \A analysis (?=[A-Z<]) | assistantfinal ) )
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_OPENING = frozenset({"begin", "start", "open", "prefix", "of"})
_CLOSING = frozenset({"end", "close", "suffix", "stop"})
_THINKING = re.compile(r"think|thought")
_REPLY = re.compile(r"final|respon|reply|answer|solution|output|result|decision|choice")
_TURN = re.compile(rf"\b(?:{_SPEAKER}|s|im|inst|[be]o[stm]|turn|header|return|sentence|\w*text)\b")
_LAYOUT = re.compile(r"answer|box|[abipu]|br|hr|em|strong|code|pre|span|div|[ou]l|li|su[bp]|t[dhr]")


class Parts(NamedTuple):
    said: str
    """The reply itself, in which the answer is looked for."""
    after: str
    """All from the first block that follows the answer. It can only put that answer in doubt."""


class _Kind(Enum):
    ASIDE = auto()
    REPLY = auto()
    TURN = auto()
    LAYOUT = auto()


class _Mark(NamedTuple):
    kind: _Kind
    name: str
    closes: bool
    token: bool = False
    """One of the model's special tokens, which it does not write in passing."""


def parts_of(text: str) -> Parts | None:
    """None if the text ends inside reasoning, or goes on after the end of its turn."""
    said = after = ""
    aside: _Mark | None = None
    begun: set[str] = set()
    ended = answered = False
    for piece, mark in _pieces(text):
        if ended and any(map(str.isalnum, piece)):
            return None
        if aside or answered:
            after += f" {piece}"
        elif not ended:
            said, after = said + piece, "" if piece.strip() else after
        if mark is None:
            return None if aside and (piece.strip() or not aside.token) else Parts(said, after)
        if aside:
            aside = None if _ends(aside, mark) else aside
        elif mark.kind is _Kind.TURN:
            ended = bool(said.strip())
        elif mark.kind is _Kind.ASIDE and not mark.closes:
            aside, answered = mark, bool(TAG.search(said))
        elif mark.kind is _Kind.ASIDE or (mark.kind is _Kind.REPLY and not mark.closes):
            # Reasoning that the chat template opened ends here, or the reply proper begins.
            if mark.name in begun and said.strip():
                return None
            begun.add(mark.name)
            said, after, answered = "", "", False
    return None


def _ends(aside: _Mark, mark: _Mark) -> bool:
    if not mark.closes:
        return mark.token and (mark.kind is _Kind.REPLY or mark.name == aside.name)
    both_thinking = _THINKING.search(aside.name) and _THINKING.search(mark.name)
    return mark.name == aside.name or bool(both_thinking) or (aside.token and mark.token)


def _pieces(text: str) -> Iterator[tuple[str, _Mark | None]]:
    """Each mark with the text before it, and lastly the text after them all."""
    position, closed = 0, set(re.findall(r"/([^/\n]{1,41}?)[\]▷⟩〉》】]", text.lower()))
    for found in _MARK.finditer(text):
        if mark := _mark(found, closed):
            yield text[position : found.start()], mark
            position = found.end()
    yield text[position:], None


def _mark(found: re.Match[str], closed: set[str]) -> _Mark | None:
    if found["answer"]:
        return None
    if found["speaker"]:
        return _Mark(_Kind.TURN, "", closes=False)
    if channel := found["channel"] or found["stripped"]:
        kind = _Kind.REPLY if _REPLY.search(channel) else _Kind.ASIDE
        return _Mark(kind, "channel", closes=False, token=True)
    written = (found["token"] or found["angled"] or found["bracketed"]).lower()
    words = re.findall(r"[^\W_]+", (found["name"] or written).lower())
    name = " ".join(word for word in words if word not in _OPENING | _CLOSING)
    closes = bool(re.match(r"\W+/|<[^|].*\|>", written) or _CLOSING.intersection(words))
    thinking = _THINKING.search(name) or name == "channel"
    if _LAYOUT.fullmatch(name) or written == "<|message|>":
        return _Mark(_Kind.LAYOUT, name, closes) if found["token"] else None
    if found["bracketed"] and not (thinking or written[1] == "/"):
        begins_or_ends = found[0].isupper() and len(words) > len(name.split())
        if not (begins_or_ends or written[1:-1] in closed):
            return None  # Words in brackets are ordinary prose.
    kind = _Kind.ASIDE
    if not thinking and _REPLY.search(name):
        kind = _Kind.REPLY
    elif not thinking and (not name or _TURN.search(name) or (closes and found["token"])):
        kind = _Kind.TURN
    return _Mark(kind, name, closes, bool(found["token"]))
