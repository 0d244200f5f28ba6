"""Write the reference's pages of commands and settings from the source: `nox -s reference`."""

from collections import Counter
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
| 1 | The evidence is wrong or refuted, or a gate, self-check or lesson failed. |
| 3 | `verify` only: nothing is wrong, but no key was given, or the run is not sealed. |
| 0 | Done. A low score is a result. |

## Shared options
"""
SHARED_BY = 4
"""An option that this many commands have is explained once."""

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


def _contexts(group: click.Group, parent: click.Context) -> Iterator[click.Context]:
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        assert command
        context = click.Context(command, parent, name, help_option_names=[])
        if isinstance(command, click.Group):
            yield from _contexts(command, context)
        else:
            yield context


def _options(context: click.Context) -> list[tuple[str, str]]:
    return list(filter(None, (parameter.get_help_record(context) for parameter in context.command.params)))


def _commands() -> Iterator[str]:
    contexts = list(_contexts(benchseal, click.Context(benchseal, info_name="benchseal")))
    uses = Counter(option for context in contexts for option in _options(context))
    shared = [option for option, count in uses.items() if count >= SHARED_BY]
    text = click.HelpFormatter(width=88)
    text.write_dl(shared)
    yield f"```text\n{text.getvalue()}```\n"
    for context in contexts:
        options = _options(context)
        text = click.HelpFormatter(width=88)
        context.command.format_usage(context, text)
        context.command.format_help_text(context, text)
        if own := [option for option in options if option not in shared]:
            with text.section("Options"):
                text.write_dl(own)
        if names := [option[0].split()[0] for option in options if option in shared]:
            text.write(f"\nShared: {' '.join(names)}\n")
        yield f"## {context.command_path.removeprefix('benchseal ')}\n\n```text\n{text.getvalue()}```\n"


def _settings() -> Iterator[str]:
    for setting in every_setting():
        default = f"`{setting.default}`" if setting.default else ""
        yield f"| `{'.'.join(setting.key)}` | {default} | {setting.meaning} |"


def pages() -> dict[str, str]:
    return {
        "reference/commands.md": "\n".join([NOTE, COMMANDS, *_commands()]),
        "reference/settings.md": "\n".join([NOTE, SETTINGS, *_settings(), ""]),
    }


if __name__ == "__main__":
    for name, text in pages().items():
        (Path(__file__).parent / name).write_text(text, encoding="utf-8")
