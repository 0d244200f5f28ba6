"""Write docs/commands.md and docs/settings.md from the source: `nox -s reference`."""

from collections.abc import Iterator
from pathlib import Path

import click

from benchseal.cli import benchseal
from benchseal_runners.config.reference import every_setting

NOTE = "<!-- Written by `nox -s reference`; edit the source instead. -->"

COMMANDS = """\
# Commands

With `--json` a command prints one JSON document on standard output. Progress goes to standard error.

| Exit | Meaning; the first row that applies wins |
|---|---|
| 130 | Interrupted. |
| 2 | It could not be done: usage, settings, unreadable input, an unknown format, a missing tool. |
| 1 | The evidence is wrong, or a gate failed: damage, an unmet `--require`, a failed self-check or lesson. |
| 3 | `verify` only: nothing is wrong, but no key was given, or the run is not sealed. |
| 0 | Done. A low score is a result. |
"""

SETTINGS = """\
# Settings

A later source wins: the defaults, the profile, `benchseal.toml` (or `--config FILE`), its table for the
profile, such as `[quick.mnist]`, and each `--set KEY=VALUE`. That value is TOML or a bare string. A list
can be written `a,b`. An unknown key is an error that names the nearest. Relative paths start from the current
folder. `benchseal init` writes a file with every key in it.

| Variable | Meaning |
|---|---|
| `BENCHSEAL_DATA` | A folder searched, at any depth, for pinned inputs before anything is downloaded. |
| `BENCHSEAL_CACHE` | Where toolchains and downloads live. Unset, it is your user's cache folder. |
| `BENCHSEAL_PASSPHRASE` | The passphrase of the signing key. |

| Key | Default | Meaning |
|---|---|---|"""


def _commands(group: click.Group, parent: click.Context) -> Iterator[str]:
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        assert command
        context = click.Context(command, parent, name, terminal_width=100, help_option_names=[])
        if isinstance(command, click.Group):
            yield from _commands(command, context)
        else:
            title = context.command_path.removeprefix("benchseal ")
            yield f"## {title}\n\n```text\n{command.get_help(context)}\n```\n"


def _settings() -> Iterator[str]:
    for setting in every_setting():
        default = f"`{setting.default}`" if setting.default else ""
        yield f"| `{'.'.join(setting.key)}` | {default} | {setting.meaning} |"


def pages() -> dict[str, str]:
    commands = _commands(benchseal, click.Context(benchseal, info_name="benchseal"))
    return {
        "commands.md": "\n".join([NOTE, COMMANDS, *commands]),
        "settings.md": "\n".join([NOTE, SETTINGS, *_settings(), ""]),
    }


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
