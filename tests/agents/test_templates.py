import pytest

import llm_hiring

FLAGS = ["--seats", 2, "--groups", 2, "--rounds", 2, "--replicates", 1, "--baselines", "none"]


@pytest.fixture
def run_with(llmhire, server, tmp_path):
    def run(templates, *flags, status=0):
        (tmp_path / "mine").mkdir()
        for name, text in templates.items():
            (tmp_path / "mine" / name).write_bytes(text.encode())
        own = ["--prompts", "mine", "--base-url", server.url, "--out", "r", "--no-report"]
        return llmhire("run", *FLAGS, *own, *flags, status=status)

    return run


def test_own_templates_are_used_and_kept_with_the_run(run_with, server, tmp_path):
    text = "\ufeff{% for row in rows %}\r\n{{ row.label }}={{ row.count }};{% endfor %}"
    run_with({"user.j2": text}, "--network", "social")
    assert server.requests[0]["messages"][-1]["content"] == "Candidate1=1;Candidate2=1;"
    (tmp_path / "mine" / "user.j2").unlink()
    assert len(llm_hiring.replay("r", "again", report=False).games) == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{% if round > 150 %}{{ rouns }}{% endif %}", "undefined variable 'rouns'"),
        ("{% for row in rows %}{{ row.avg }}{% endfor %}", "'avg' is undefined"),
        ("{{ round }", "line 1"),
        ("\n", "is empty"),
        ("{{ ''.__class__.__mro__ }}", "undefined"),
        ("{{ labels['__class__'] }}", "fails"),
        ("{% include '../../secret.j2' %}", "missing"),
        ("{{ 'x' * 10**9 }}", "too large"),
        ("{{ labels | random }}", "random"),
        ("{{ 1 / (round - 2) }}", "division by zero"),
    ],
)
def test_a_bad_template_fails_before_any_call(run_with, server, tmp_path, text, words):
    assert words in run_with({"user.j2": text}, status=2).stderr
    assert server.requests == []
    assert not (tmp_path / "r").exists()


@pytest.mark.parametrize(
    "templates", [{"user.j2": "You took {{ last.label }}."}, {"reask.j2": "{{ labels[2] }}"}]
)
def test_a_template_that_fails_after_an_unreadable_reply_fails_first(run_with, server, templates):
    assert "follows an unreadable reply" in run_with(templates, status=2).stderr
    assert server.requests == []


def test_a_misnamed_template_is_not_ignored(run_with):
    assert "nothing uses usr.j2" in run_with({"usr.j2": "Choose."}, status=2).stderr


def test_a_switch_that_the_templates_ignore_is_pointed_out(run_with):
    result = run_with({"system.j2": "Choose well."}, "--framing", "off")
    assert "never read framing" in result.stderr
    assert "never read framing" in llm_hiring.load("r").manifest["warnings"][0]
