"""The study file's `[web]` table: the researcher's texts, survey, pay, timers and links."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from llm_hiring.errors import InputError
from llm_hiring.plugins.traits import traits_of
from llm_hiring.study.grammar import suggestion
from llm_hiring.study.settings import Settings
from llm_hiring.study.validation import validated

USUAL_ID_PARAMETERS = ("PROLIFIC_PID", "participantId", "workerId", "id")
PAPER_ROUND_SECONDS = 30.0


def _return_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.netloc:
        raise ValueError("give a whole address that starts with https://")
    if unknown := set(re.findall(r"\{.*?\}", url)) - {"{code}", "{id}"}:
        raise ValueError(f"{min(unknown)} is not known; use {{code}} or {{id}}")
    return url


Line = Annotated[str, Field(min_length=1, max_length=500)]
Word = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]
Money = Annotated[float, Field(ge=0, le=1_000_000)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, strict=True)


class Question(_Table):
    key: Word
    text: Line
    type: Literal["text", "number", "choice", "scale"] = "text"
    options: list[Line] = []
    min: int | None = None
    max: int | None = None
    low: str = ""
    """The words at the lower end of a scale."""
    high: str = ""
    required: bool = False

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        own = {"choice": {"options"}, "number": {"min", "max"}, "text": set()}.get(
            self.type, {"min", "max", "low", "high"}
        )
        if idle := self.model_fields_set - own - {"key", "text", "type", "required"}:
            raise ValueError(f"{self.key} is a {self.type} question, which has no {min(idle)}")
        if self.type == "choice" and not 2 <= len(set(self.options)) == len(self.options):
            raise ValueError(f"{self.key} needs two or more options, all different")
        if self.type in ("number", "scale"):
            if self.min is None or self.max is None or self.min >= self.max:
                raise ValueError(f"{self.key} needs a min and a greater max")
            if self.type == "scale" and self.max - self.min > 10:
                raise ValueError(f"{self.key} has over 11 steps; make it a number question")
        return self


def _choice(key: str, text: str, options: str) -> Question:
    return Question(key=key, text=text, type="choice", options=options.split("|"))


DEFAULT_SURVEY = [
    Question(key="age", text="How old are you?", type="number", min=18, max=120),
    _choice("gender", "What is your gender?", "Female|Male|Non-binary|Other"),
    _choice(
        "race",
        "Which best describes your race or ethnicity?",
        "Asian|Black|Hispanic or Latino|Native American|White|More than one|Other",
    ),
    _choice(
        "education",
        "What is the highest level of education you have reached?",
        "Less than high school|High school|Some college|College degree|Graduate degree",
    ),
    Question(
        key="politics",
        text="Where would you place yourself politically?",
        type="scale",
        min=1,
        max=6,
        low="Very conservative",
        high="Very liberal",
    ),
    Question(key="strategy", text="How did you decide whom to hire?"),
    Question(key="problems", text="Was anything unclear, or did anything go wrong?"),
]


class Web(_Table):
    title: Line = "Hiring study"
    consent: str | None = None
    """This and the next five are Markdown templates. None is the built-in text."""
    introduction: str | None = None
    rules: str | None = None
    allocation: str | None = None
    ratings: str | None = None
    thanks: str | None = None
    survey: Annotated[list[Question], Field(max_length=100)] = DEFAULT_SURVEY

    currency: Annotated[str, Field(max_length=8)] = "$"
    base_pay: Money = 5.0
    point_pay: Money = 0.01
    lobby_pay: Money = 1.0

    id_parameter: Word | None = None
    completion_code: Word | None = None
    lobby_code: Word | None = None
    return_url: Annotated[str, AfterValidator(_return_url)] | None = None

    lobby_seconds: Seconds = 600
    rules_seconds: Seconds = 120
    round_seconds: Annotated[float, Field(ge=0, le=86_400)] | None = None
    warning_seconds: Annotated[float, Field(ge=0)] = 10
    away_seconds: Seconds = 10
    idle_rounds: Annotated[int, Field(ge=1)] = 2
    abandon_seconds: Seconds = 600
    model_seconds: Seconds = 60

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        keys = [question.key for question in self.survey]
        if twice := {key for key in keys if keys.count(key) > 1}:
            raise ValueError(f"two survey questions have the key {min(twice)!r}; rename one")
        longest = max(
            self.rules_seconds,
            PAPER_ROUND_SECONDS if self.round_seconds is None else self.round_seconds,
        )
        if self.abandon_seconds <= longest:
            raise ValueError(
                f"abandon_seconds must be above the time to read the rules or play a round, "
                f"{longest:g} s"
            )
        return self

    def round_limit(self, settings: Settings) -> float | None:
        """Toma City has no clock unless it is asked for, or other people are waiting."""
        if self.round_seconds is not None:
            return self.round_seconds or None
        alone = settings.market == "toma" and people_in(settings) == 1
        return None if alone else PAPER_ROUND_SECONDS

    def money(self, amount: float) -> str:
        digits = 2 if abs(amount - round(amount, 2)) < 1e-9 else 4
        return f"{self.currency}{amount:,.{digits}f}"


def people_in(settings: Settings) -> int:
    return sum(traits_of(kind).person for kind in settings.seat_agents)


def read_web(table: Mapping[str, Any]) -> Web:
    _check_keys("web", table, Web)
    if isinstance(survey := table.get("survey"), list):
        for number, question in enumerate(survey, 1):
            place = f"web.survey, question {number}"
            if not isinstance(question, dict):
                raise InputError(f"{place}: write it as a [[web.survey]] table.")
            _check_keys(place, question, Question)
            try:
                validated(Question, question)
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
    try:
        return validated(Web, table)
    except InputError as error:
        raise InputError(f"[web] {error}") from None


def _check_keys(place: str, table: Mapping[str, Any], model: type[BaseModel]) -> None:
    known = model.model_fields
    for name in table:
        if name in Settings.model_fields and name not in known:
            raise InputError(f"{place}: {name} is a setting of the study. Move it above [web].")
        if name not in known:
            hint = suggestion(name.lower(), known) or f" Use one of: {', '.join(known)}."
            raise InputError(f"{place}: there is no key {name!r}.{hint}")
    for name, field in known.items():
        if field.is_required() and name not in table:
            raise InputError(f"{place}: it needs a {name}.")
