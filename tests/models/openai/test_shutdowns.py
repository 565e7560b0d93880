from datetime import date

import pytest
from hosted_runs import command

from llm_hiring.models.openai.shutdowns import shutdown_warning

TODAY = date(2026, 12, 25)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("gpt-4o", "will shut gpt-4o down on 2027-01-14"),
        ("openai/gpt-4o-mini", "will shut openai/gpt-4o-mini down on 2027-01-14"),
        ("o3", "would shut o3 down on 2026-12-11"),
    ],
)
def test_a_model_with_an_announced_end_gets_its_date(model, words):
    assert words in shutdown_warning(model, TODAY)


@pytest.mark.parametrize("model", ["gpt-6-sol", "gpt-6-luna", "local:gpt-4o", "qwen3:8b"])
def test_other_models_get_no_warning(model):
    assert shutdown_warning(model, TODAY) is None


@pytest.mark.parametrize("more", [[], ["--dry-run"]])
def test_a_run_and_its_dry_run_warn_once_and_name_a_current_model(llmhire, server, more):
    warned = llmhire(*command(server), *more).stderr
    assert warned.count("2027-01-14") == 1
    assert "gpt-6-sol" in warned
