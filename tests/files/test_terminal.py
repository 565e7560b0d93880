import os
import shlex
import sys

import pytest
from hosted_runs import command, error, faulty, from_call, start
from model_server import completion, from_the_table

from llm_hiring.files.terminal import listed, quoted

STEERING = "\x1b]0;title\x07\x1b[2J\x9b1m\r\u202e"


def steers(text):
    return bool(set(text) & set("\x1b\x07\x9b\r\u202e"))


def test_a_list_in_a_message_is_short_and_harmless():
    assert listed(["O'Neil", "Zoë"]) == "O'Neil, Zoë"
    assert listed(range(1003), 2) == "0, 1 and 1,001 more"
    assert listed(["x" * 99]) == "x" * 60
    assert not steers(listed([STEERING]))


@pytest.mark.parametrize("path", ["runs/a", "my runs/a&b", "Jo's (1)", "$HOME!", 'a"b\\', "~", ""])
def test_a_quoted_path_is_one_word_to_a_posix_shell(path):
    assert shlex.split(quoted(path)) == [path]


def test_paths_are_quoted_as_cmd_exe_needs(monkeypatch):
    assert quoted("my runs/a&b") == '"my runs/a&b"'
    monkeypatch.setattr(sys, "platform", "win32")
    assert quoted(r"C:\Jo's runs\a") == '"C:\\Jo\'s runs\\a"'
    assert quoted("D:\\") == '"D:\\\\"'


def test_the_commands_that_go_on_with_a_run_can_be_pasted(llmhire, server):
    server.respond = faulty(error(401), from_call(1))
    for status in (3, 2):
        told = llmhire(*command(server, out="my run"), status=status).stderr
        assert 'llmhire resume "my run"' in told


def test_no_servers_or_users_text_steers_the_terminal(llmhire, server):
    def respond(body):
        name = f"{STEERING}{len(server.requests)}"
        return completion(body, STEERING + from_the_table(body), model=name)

    server.respond = respond
    out, model = f"run{STEERING}", f"mine{STEERING}"
    results = [
        llmhire(*command(server, out=out, model=model)),
        llmhire("show", out),
        llmhire("export", out, "--to", f"{out}.csv"),
        llmhire("run", f"{out}.toml", status=2),
    ]
    assert "changed during the run" in results[0].stderr
    assert not any(steers(result.output) for result in results)


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "ascii"])
def test_results_keep_their_signs_in_any_code_page(tmp_path, encoding):
    study = ["--agent=thompson", "--rounds=100", "--productivity=equal", "--no-report"]
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    process = start("run", *study, "--out", tmp_path / "試", env=environment, encoding=encoding)
    printed = process.communicate()[0]
    assert process.returncode == 0, printed
    assert " -0." in printed
    assert "\\u8a66" in printed
