"""Paths that begin with a tilde."""

from pathlib import Path

import pytest

import llm_hiring as lh

QUICK = ("--agent", "random", "--rounds", 1, "--no-report")


@pytest.mark.parametrize(
    "command",
    ["run", "report", "resume", "replay", "fit", "import", "run --plugin", "phase 1 --grid"],
)
def test_a_missing_file_whose_name_begins_with_a_tilde_is_named(llmhire, command):
    assert "~$games.csv" in llmhire(*command.split(), "~$games.csv", status=2).stderr


def test_a_tilde_that_names_no_user_is_part_of_the_name(llmhire):
    llmhire("run", *QUICK, "--out", "~first-draft")
    assert lh.load("~first-draft").path == Path("~first-draft")


def test_a_study_file_is_found_in_the_home_folder(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    (tmp_path / "mine.toml").write_text("rounds = 7")
    assert lh.Study.from_toml("~/mine.toml").to_dict()["rounds"] == 7
