"""Turns pydantic's findings into one message that names the setting and the fix."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from llm_hiring.errors import InputError

Model = TypeVar("Model", bound=BaseModel)
_PLAINLY = {
    **dict.fromkeys(("int_parsing", "int_from_float"), "give one whole number, in digits alone"),
    "float_parsing": "give one number, with no unit and with a point for decimals",
    "bool_parsing": "give true or false, or on or off",
}


def validated(model: type[Model], values: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        finding = error.errors()[0]
    place = ".".join(str(part) for part in finding["loc"] if isinstance(part, str))
    if finding["type"] == "value_error":
        problem = finding["msg"].removeprefix("Value error, ").removesuffix(".")
    elif finding["type"] == "extra_forbidden":
        problem = "there is no such key; see docs/reference/studies.md for the keys"
    else:
        problem = _PLAINLY.get(finding["type"]) or finding["msg"].replace("Input", "it")
        # A key pasted where its variable's name belongs must not be echoed.
        if not place.endswith("key_env"):
            problem = f"{str(finding['input'])[:60]!r} is not valid; {problem}"
    raise InputError(f"{place}: {problem}." if place else f"{problem}.")
