"""Writes docs/reference/commands.md from the command line's own help texts: `make docs`."""

import inspect
from pathlib import Path

import typer

from llm_hiring.cli.app import app
from llm_hiring.cli.flags import OPTIONS, SETTINGS

PAGE = Path(__file__).parents[2] / "docs" / "reference" / "commands.md"
OPENING = """\
# Commands

<!-- Made by `make docs` from the help texts. -->

A flag means the same wherever it appears, and overrides the study file. Results go to stdout and
progress to stderr. The exit status is 0 when done; 2 for bad input, with nothing written or spent;
and 3 for a run that stopped and can be resumed.
"""
FACTORS = "Repeat one to make it a factor; see [studies](studies.md). The defaults are `run`'s.\n"


def commands():
    return typer.main.get_command(app).commands


def flags_of(parameter):
    return [*parameter.opts, *parameter.secondary_opts]


def _table(parameters):
    rows = [
        f"| {', '.join(f'`{flag}`' for flag in flags_of(p))} | {' '.join(p.help.split())} |"
        for p in parameters
    ]
    return "\n".join(["| Flag | Meaning |", "| --- | --- |", *rows])


def _shared(title, everything, taken):
    link = f"[{title}](#{title.replace(' ', '-')})"
    left = [name for name in everything if name not in taken]
    few = taken if len(taken) < len(left) else left
    names = ", ".join(f"`--{name.replace('_', '-')}`" for name in few)
    if few is taken:
        return f"Of the {link}, it takes {names}."
    return f"It takes the {link}" + (f", except {names}." if left else ".")


def _is_as_in_run(flag, usual):
    """The help of `run` alone adds each setting's default."""
    return flag.help in (usual[flag.name].help, usual[flag.name].help.partition(" (default ")[0])


def page():
    usual = {p.name: p for p in commands()["run"].params}
    groups = {"study flags": SETTINGS, "run options": OPTIONS}
    parts = [OPENING]
    for name, command in commands().items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        flags = [p for p in command.params if p not in arguments and not p.hidden]
        usage = " ".join(["llmhire", name, *(p.metavar or p.name.upper() for p in arguments)])
        parts += [f"## `{usage}`\n", inspect.cleandoc(command.help).replace("\b\n", "") + "\n"]
        for title, everything in groups.items():
            taken = [p.name for p in flags if p.name in everything and _is_as_in_run(p, usual)]
            flags = [p for p in flags if p.name not in taken]
            parts += [_shared(title, everything, taken) + "\n"] if taken else []
        parts += [_table(flags) + "\n"] if flags else []
    parts += ["## Study flags\n", FACTORS]
    parts += [_table(usual[name] for name in SETTINGS) + "\n"]
    parts += ["## Run options\n", "None changes a result; see [running](running.md).\n"]
    return "\n".join([*parts, _table(usual[name] for name in OPTIONS) + "\n"])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
