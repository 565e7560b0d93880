"""What labels stand for, such as a gender. Only reports read it, so it changes no game."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from llm_hiring.errors import InputError
from llm_hiring.files.terminal import listed
from llm_hiring.study.grammar import label_key, suggestion

Attributes = dict[str, dict[str, str]]
"""For each attribute, each label's value."""
EXAMPLE = "gender:Greg=man,Emily=woman"


def read_attributes(given: object) -> Attributes:
    """From a table of tables, or from one or more texts like `EXAMPLE`."""
    found: Attributes = {}
    for name, pairs in _entries(given):
        if not (name := name.strip()) or name == "label":
            raise InputError(
                f"attributes: {name!r} cannot name an attribute. Write it as {EXAMPLE}."
            )
        values, spellings = found.setdefault(name, {}), dict[str, str]()
        for label, value in pairs:
            if not isinstance(value, str | int | float) or not (text := str(value).strip()):
                raise InputError(
                    f"attributes: give {label!r} one value of {name}, as in {EXAMPLE}."
                )
            if label_key(label := str(label).strip()) in map(label_key, values):
                raise InputError(f"attributes: {name} names {label!r} twice.")
            values[label] = spellings.setdefault(text.casefold(), text)
        if not values:
            raise InputError(f"attributes: {name} names no label. Write it as {EXAMPLE}.")
    return found


def check_attributes(attributes: Attributes, label_sets: Iterable[Sequence[str]]) -> None:
    """An attribute names only labels that exist, and all of a game's labels or none."""
    sets = [{label_key(label): label for label in labels} for labels in label_sets]
    known = {key: label for labels in sets for key, label in labels.items()}
    for name, values in attributes.items():
        if not known:
            raise InputError("attributes: only the hiring game is reported by attribute.")
        named = {label_key(label): label for label in values}
        for label in (label for key, label in named.items() if key not in known):
            labels = tuple(known.values())
            hint = suggestion(label, labels) or f" The labels are {listed(labels)}."
            raise InputError(f"attributes: {name} names {label!r}, which is no label.{hint}")
        for one in sets:
            lacking = [label for key, label in one.items() if key not in named]
            if 0 < len(lacking) < len(one):
                raise InputError(f"attributes: {name} has no value for {listed(lacking)}. Add it.")


def values_of(attributes: Attributes, labels: Sequence[str]) -> dict[str, list[str]]:
    """For each attribute that these labels carry, their values in order."""
    keys = [label_key(label) for label in labels]
    keyed = {n: {label_key(k): v for k, v in values.items()} for n, values in attributes.items()}
    return {n: [values[k] for k in keys] for n, values in keyed.items() if values.keys() >= {*keys}}


def _entries(given: object) -> Iterator[tuple[str, Iterable[tuple[object, object]]]]:
    if isinstance(given, Mapping):
        for name, values in given.items():
            if not isinstance(values, Mapping):
                raise InputError(
                    f"attributes: {name} must give each label a value, as in "
                    'gender = { Greg = "man", Emily = "woman" }.'
                )
            yield str(name), values.items()
        return
    for text in given if isinstance(given, list | tuple) else [given]:
        name, _, rest = str(text).partition(":")
        parts = [part.rpartition("=") for part in rest.split(",")]
        if not all(label for label, _, _ in parts):
            raise InputError(f"attributes: {text!r} cannot be read. Write it as {EXAMPLE}.")
        yield name, [(label, value) for label, _, value in parts]
