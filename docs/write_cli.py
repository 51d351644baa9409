"""Write cli.md from the commands' own help: `python docs/write_cli.py`."""

import inspect
from pathlib import Path

import typer

from agriseg.cli.main import app

PAGE = Path(__file__).with_name("cli.md")
INTRODUCTION = """\
<!-- Made by write_cli.py from the commands' help. Change the help, then run `make docs`. -->

# Command reference

`agriseg COMMAND --help` prints the same. A `LENGTH` has its unit, as in `2cm` or `0.5m`.
Results appear whole or not at all, and `map` and `measure` [skip what is finished](cluster.md#resuming).

| Exit status | Meaning |
|---|---|
| 0 | Done |
| 1 | Some files of a batch failed. They are listed, and the others are done |
| 2 | Bad input. One message gives the file, the cause and the fix |
"""


def page() -> str:
    commands = typer.main.get_command(app).commands
    contents = " · ".join(f"[{name}](#{name})" for name in commands)
    return "\n".join([INTRODUCTION, f"{contents}\n", *map(section, commands.values())])


def section(command) -> str:
    summary, _, example = inspect.cleandoc(command.help).partition("Example: ")
    lines = [f"## {command.name}", "", summary.strip(), "", "```sh", example, "```", ""]
    lines += ["| Argument or option | Meaning | Default |", "|---|---|---|"]
    for parameter in sorted(command.params, key=lambda each: each.param_type_name != "argument"):
        lines.append(f"| `{spelling(parameter)}` | {meaning(parameter)} | {default(parameter)} |")
    return "\n".join(lines) + "\n"


def spelling(parameter) -> str:
    value = parameter.metavar or parameter.name.upper()
    if parameter.param_type_name == "argument":
        return value if parameter.nargs == 1 else f"{value}..."
    names = ", ".join(sorted([*parameter.opts, *parameter.secondary_opts], key=len))
    return names if parameter.is_flag else f"{names} {value}"


def meaning(parameter) -> str:
    return parameter.help.replace("*", r"\*").replace("|", r"\|")


def default(parameter) -> str:
    if parameter.required:
        return "required"
    if isinstance(parameter.show_default, str):
        return parameter.show_default
    if parameter.default is True:
        return "on"
    return "" if parameter.default is None or parameter.default is False else f"`{parameter.default}`"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
