import pytest

from llm_hiring import Study
from llm_hiring.runner.seating import Seating, load_templates
from llm_hiring.runner.unused_settings import unused_settings


def warnings_of(**settings):
    study = Study(**settings)
    return unused_settings(Seating(study, load_templates(study)))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"market": "toma", "model": "m", "seats": 2, "sharing": "weighted:0.3"}, "full sharing"),
        ({"history": "raw", "show_own": True}, "show_own changes no text"),
        ({"layout": "conversation", "memory": False}, "even with memory off"),
        ({"agent": "ucb", "baselines": "thompson"}, "baselines applies to none"),
        ({"agent": "ucb", "graphs": {"line": [[0, 1]]}}, "graphs.line"),
    ],
)
def test_a_setting_without_effect_is_pointed_out(settings, words):
    (warning,) = warnings_of(**settings)
    assert words in warning


@pytest.mark.parametrize(
    ("settings", "variable"),
    [
        ({"bonus": 1}, "bonuses"),
        ({"holdout": 0.5}, "available"),
        ({"sharing": "screen"}, "trailing"),
    ],
)
def test_own_templates_that_hide_an_intervention_are_pointed_out(tmp_path, settings, variable):
    assert warnings_of(**settings) == []
    for name in ("system.j2", "user.j2"):
        (tmp_path / name).write_text("Choose.")
    (warning,) = warnings_of(prompts=tmp_path, **settings)
    assert f"never read {variable}" in warning


def test_a_dry_run_gives_the_warnings_too(llmhire):
    result = llmhire("run", "--agent", "ucb", "--baselines", "random", "--dry-run")
    assert "baselines applies to none" in result.stderr
