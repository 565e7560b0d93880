"""Checks all that can be checked before a run starts or resumes. Nothing is written here."""

import logging
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from llm_hiring.agents.custom import AgentFactory
from llm_hiring.agents.llm.templates import Templates
from llm_hiring.errors import InputError
from llm_hiring.game.streams import RANDOM_SCHEME
from llm_hiring.runner import services
from llm_hiring.runner.chunks import engine_of
from llm_hiring.runner.estimate import Estimate, rehearse
from llm_hiring.runner.options import NOT_INHERITED, Options
from llm_hiring.runner.seating import Seating, load_templates
from llm_hiring.runner.services import Consent, Hosted
from llm_hiring.runner.unused_settings import unused_settings
from llm_hiring.store import folder
from llm_hiring.store.manifest import Endpoint, Manifest, StoredCondition, versions
from llm_hiring.study.endpoints import ModelEntry
from llm_hiring.study.settings import DEFAULTS
from llm_hiring.study.study import Study

Agents = Mapping[str, AgentFactory]
_MAY_CHANGE = ("name", "base_url", "models")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PreparedRun:
    path: Path
    new: bool
    manifest: Manifest
    seating: Seating
    options: Options
    hosted: Mapping[str, Hosted]
    estimate: Estimate

    @property
    def study(self) -> Study:
        return self.seating.study

    @property
    def paid(self) -> bool:
        priced = self.options.price is not None and any(self.options.price)
        return any(priced or host.paid for host in self.hosted.values())


def never(route: object) -> bool:
    return False


def prepare_new(
    study: Study,
    out: str | Path | None,
    options: Options,
    agents: Agents | None = None,
    ask: Consent = never,
) -> PreparedRun:
    if not isinstance(study, Study):
        raise InputError("study: give a Study, such as Study(rounds=50) or Study.from_toml(PATH).")
    seating = Seating(study, load_templates(study), agents or {})
    seating.check_agents()
    path = folder.new_path(out, study.shared.name)
    hosted = services.authorise(services.routes_of(study, options), options, ask)
    manifest = new_manifest(study)
    manifest.warnings = unused_settings(seating)
    for warning in manifest.warnings:
        log.warning("%s", warning)
    return _prepared(path, True, manifest, seating, options, hosted)


def prepare_resumed(
    path: Path,
    options: dict[str, Any],
    agents: Agents | None = None,
    ask: Consent = never,
    *,
    study: Study | None = None,
    settings: Mapping[str, Any] | None = None,
) -> PreparedRun:
    """`study` and `settings` are what the user believes the run to be. They must agree with it."""
    manifest = Manifest.read(path)
    stored = stored_seating(path, manifest)
    _refuse_other_engines(path, manifest, stored.study)
    if study is not None or settings:
        _refuse_changes(stored, study, settings or {})
    seating = Seating(study or stored.study, stored.templates, agents or {})
    seating.check_agents()
    inherited = {k: v for k, v in manifest.options.items() if k not in NOT_INHERITED}
    chosen = Options.of(inherited | options)
    recorded = None if study else manifest.endpoints
    hosted = services.authorise(services.routes_of(seating.study, chosen, recorded), chosen, ask)
    manifest.study = seating.study.to_dict()
    return _prepared(path, False, manifest, seating, chosen, hosted)


def stored_seating(path: Path, manifest: Manifest) -> Seating:
    """The study and the prompts of a run that llmhire played."""
    if manifest.status != "complete" and any(e.engine == "web" for e in manifest.conditions):
        raise InputError(
            f"{path} holds games played in the browser. To go on with it: "
            f"llmhire serve --out {path}"
        )
    if any(entry.engine in ("import", "web") for entry in manifest.conditions):
        raise InputError(f"{path} holds games that `llmhire run` did not play and cannot repeat.")
    try:
        study = Study.from_stored(manifest.study, {})
    except InputError as error:
        raise InputError(f"The study in {path}/manifest.json is damaged. {error}") from None
    recorded = {entry.id: (entry.games, entry.settings["rounds"]) for entry in manifest.conditions}
    if recorded != {c.id: (c.games, c.settings.rounds) for c in study.conditions}:
        then = [entry.settings for entry in manifest.conditions]
        now = [condition.applied_settings() for condition in study.conditions]
        raise InputError(
            f"The settings in {path}/manifest.json were edited after the run began. Undo that, "
            f"or start a new run.\n{_differences(_levels(then), _levels(now))}"
        )
    templates = {}
    for name, prompts in manifest.prompts.items():
        folder.check_prompts(path, prompts)
        templates[name] = Templates(prompts.text, str(path / prompts.folder))
    return Seating(study, templates)


def new_manifest(study: Study) -> Manifest:
    return Manifest(
        id=uuid.uuid4().hex,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        random_scheme=RANDOM_SCHEME,
        versions=versions(),
        study=study.to_dict(),
        factors=list(study.factors),
        conditions=[
            StoredCondition(
                id=condition.id,
                baseline=condition.baseline,
                engine=engine_of(study, condition),
                games=condition.games,
                settings=condition.applied_settings(),
            )
            for condition in study.conditions
        ],
    )


def _prepared(
    path: Path,
    new: bool,
    manifest: Manifest,
    seating: Seating,
    options: Options,
    hosted: Mapping[str, Hosted],
) -> PreparedRun:
    manifest.options = options.stored()
    manifest.endpoints = {
        model: Endpoint(url=host.route.url, ambient=host.route.ambient)
        for model, host in hosted.items()
    }
    estimate = rehearse(seating, {model: host.rates for model, host in hosted.items()})
    return PreparedRun(path, new, manifest, seating, options, hosted, estimate)


def _refuse_other_engines(path: Path, manifest: Manifest, study: Study) -> None:
    """Half of a run drawn one way and half another would match no single version's run."""
    then = manifest.random_scheme, [entry.engine for entry in manifest.conditions]
    if then != (RANDOM_SCHEME, [engine_of(study, condition) for condition in study.conditions]):
        raise InputError(
            f"{path} was begun with llmhire {manifest.versions.get('llmhire')}, which drew its "
            "random numbers differently. Resume it with that version, or start a new run."
        )


def _refuse_changes(stored: Seating, study: Study | None, settings: Mapping[str, Any]) -> None:
    wanted = study or stored.study.replace(**settings)
    then, now = stored.study.to_dict(), wanted.to_dict()
    changes = _differences(then, now | {name: then[name] for name in _MAY_CHANGE})
    # Unlike the rest of a model's table, this is part of each request.
    changes += "\n" + _differences(_token_fields(stored.study), _token_fields(wanted))
    if study or "prompts" in settings:
        before = {f: text for t in stored.templates.values() for f, text in t.sources.items()}
        for name, templates in load_templates(wanted).items():
            sources = stored.templates[name].sources if name in stored.templates else before
            changes += "\n" + folder.prompt_changes(sources, templates.sources)
    if changes.strip():
        raise InputError(
            "A run cannot be resumed with other settings or prompts. Start a new run instead: it "
            "takes the replies that still apply from the cache.\n"
            + "\n".join(filter(None, changes.split("\n")))
        )


def _token_fields(study: Study) -> dict[str, str]:
    return {
        f"token_field of {model}": study.shared.models.get(model, ModelEntry()).token_field
        for model in services.models_of(study)
    }


def _levels(settings: list[dict[str, Any]]) -> dict[str, Any]:
    levels = {name: [*dict.fromkeys(s[name] for s in settings if name in s)] for name in DEFAULTS}
    return {name: values[0] if len(values) == 1 else values for name, values in levels.items()}


def _differences(then: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    return "\n".join(
        f"{name}: was {then.get(name)!r}, now {now.get(name)!r}"
        for name in {**then, **now}
        if then.get(name) != now.get(name)
    )
