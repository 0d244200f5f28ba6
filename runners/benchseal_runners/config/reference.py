"""Every setting with its meaning and default, for `benchseal init` and the manual."""

import json
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from typing import Literal, get_args, get_origin

from benchseal_runners.config.loading import Key, described, known_keys
from benchseal_runners.registry import kinds
from benchseal_runners.settings import Settings

_HEAD = """\
# benchseal's settings. Remove the # before a key to set it; the value shown is the default.
# --set KEY=VALUE overrides this file. Tables such as [quick.mnist] or [full.model] hold for one profile.
"""


@dataclass(frozen=True)
class Setting:
    key: Key
    meaning: str
    default: str
    """As TOML; empty for one that is unset."""


def every_setting() -> Iterator[Setting]:
    """Yield each setting with its meaning and default, table by table."""
    tables = list(dict.fromkeys(key[:-1] for key in known_keys()))
    for key in sorted(known_keys(), key=lambda key: tables.index(key[:-1])):
        kind, description = described(known_keys()[key])
        choices = [f"One of {', '.join(get_args(kind))}."] if get_origin(kind) is Literal else []
        meaning = " ".join([description, *choices]).strip()
        table, path = (kinds()[key[0]].settings(), key[1:]) if key[0] in kinds() else (Settings(), key)
        default = reduce(getattr, path, table)
        yield Setting(key, meaning, "" if default is None else json.dumps(default))


def commented_file() -> str:
    lines = [_HEAD]
    for table, settings in groupby(every_setting(), key=lambda setting: setting.key[:-1]):
        lines += [f"[{'.'.join(table)}]", ""] if table else []
        for setting in settings:
            lines += textwrap.wrap(setting.meaning, 100, initial_indent="## ", subsequent_indent="## ")
            lines += [f"# {setting.key[-1]} = {setting.default}".rstrip(), ""]
    return "\n".join(lines)
