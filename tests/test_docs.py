"""The manual's commands, code and links are run and followed, so that it cannot drift."""

import random
import re
import shlex
import tomllib
from datetime import date
from itertools import pairwise
from pathlib import Path

import commands_page
import pytest
from hosted_runs import command

import llm_hiring
from llm_hiring.models.shutdowns import shutdown_warning
from llm_hiring.plugins.registry import ANALYSES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def commands_in(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("llmhire ")]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_commands_page_is_current():
    assert commands_page.PAGE.read_text("utf-8") == commands_page.page(), "Run `make docs`."


@each_page
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)\s]+))?\)", page.read_text("utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_commands_in_the_manual_use_flags_that_exist():
    known = commands_page.commands()
    found = [words for page in PAGES for words in commands_in(page)]
    assert len(found) > 40
    for name, *words in found:
        flags = {flag for p in known[name].params for flag in commands_page.flags_of(p)}
        assert {word.split("=")[0] for word in words if word.startswith("--")} <= flags, words


@pytest.mark.parametrize("name", ["studies", "toma"])
def test_study_files_in_the_manual_are_valid(name):
    studies = [
        llm_hiring.Study(**tomllib.loads(b)) for b in blocks(ROOT / f"docs/{name}.md", "toml")
    ]
    assert studies


@each_page
def test_no_example_plays_a_model_with_an_announced_end(page):
    models = re.findall(r'"([^"]+)"', "".join(blocks(page, "toml") + blocks(page, "python")))
    for name, *words in commands_in(page):
        given = dict(pairwise(words))
        described = any(word.endswith(".toml") for word in words[:1]) or "--agent" in given
        default = "gpt-4o" if name in ("run", "phase", "probe") and not described else ""
        models.append(given.get("--model", default))
    assert not [model for model in models if shutdown_warning(model, date.today())]


@pytest.mark.parametrize(
    ("provider", "fields"),
    [
        ("anthropic", {"max_completion_tokens": 8000}),
        ("gemini", {"max_completion_tokens": 8000, "reasoning_effort": "low"}),
        ("deepseek", {"max_tokens": 1024, "temperature": 0, "thinking": {"type": "disabled"}}),
    ],
)
def test_a_recipe_sends_what_its_provider_takes(llmhire, server, monkeypatch, provider, fields):
    recipes = blocks(ROOT / "docs/providers.md", "toml")
    Path("study.toml").write_text(next(r for r in recipes if r.startswith(f"# {provider}.toml")))
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "its-own-key")
    llmhire(*command(server, yes=True, max_cost=5), "study.toml")
    assert {k: v for k, v in server.requests[0].items() if k not in ("model", "messages")} == fields
    assert server.headers[0]["Authorization"] == "Bearer its-own-key"


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(ANALYSES, "_entries", {entry.name: entry for entry in ANALYSES})
    monkeypatch.chdir(tmp_path)
    for code in blocks(ROOT / "docs/python.md", "python"):
        exec(code, {})
    assert "win-stay" in capsys.readouterr().out


def made_up_games():
    rng = random.Random(0)
    rows = [
        f"{condition},{game},{round_},p{seat},G{rng.randrange(10) if round_ else seat},"
        f"{int(rng.random() < 0.9)}"
        for condition in ("social", "asocial")
        for game in range(2)
        for round_ in range(6)
        for seat in range(10)
    ]
    return "\n".join(["condition,game,round,player,choice,reward", *rows]) + "\n"


def shortened(words):
    """The same command on a smaller study."""
    smaller = {"--rounds": "5", "--replicates": "2"} if words[0] in ("run", "phase") else {}
    smaller = {"--rounds": "5", "--games": "20"} if words[0] == "power" else smaller
    for flag, value in smaller.items():
        at = words.index(flag) if flag in words else len(words)
        words = [*words[:at], flag, value, *words[at + 2 :]]
    return words


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "results"),
    [
        ("new-model", ["runs/ladder/diagnostics.csv", "runs/paper/report.html", "decisions.csv"]),
        ("ring-committee", ["runs/ring/report.html", "runs/ring-frontier/report.html"]),
        ("people-and-agents", ["runs/compared/report.html"]),
    ],
)
def test_a_how_to_works_from_top_to_bottom(llmhire, server, tmp_path, monkeypatch, name, results):
    page = ROOT / "docs/how-to" / f"{name}.md"
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    (tmp_path / "games.csv").write_text(made_up_games())
    for text in blocks(page, "toml"):
        (tmp_path / text.split()[1]).write_text(text)
    for words in commands_in(page):
        llmhire(*shortened(words))
    assert all((tmp_path / result).stat().st_size for result in results)
