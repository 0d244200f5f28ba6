"""Every setting with its meaning and default, for `benchseal init` and the manual."""

import json
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from typing import Literal, get_args, get_origin

from benchseal_runners.settings import Settings
from benchseal_runners.settings.loading import KEYS, Key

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
    """Those of one table come together."""
    tables = list(dict.fromkeys(key[:-1] for key in KEYS))
    for key in sorted(KEYS, key=lambda key: tables.index(key[:-1])):
        kind, *notes = get_args(KEYS[key])
        choices = [f"One of {', '.join(get_args(kind))}."] if get_origin(kind) is Literal else []
        meaning = " ".join([*(note.description for note in notes if note.description), *choices])
        default = reduce(getattr, key, Settings())
        yield Setting(key, meaning, "" if default is None else json.dumps(default))


def commented_file() -> str:
    lines = [_HEAD]
    for table, settings in groupby(every_setting(), key=lambda setting: setting.key[:-1]):
        lines += [f"[{'.'.join(table)}]", ""] if table else []
        for setting in settings:
            lines += textwrap.wrap(setting.meaning, 100, initial_indent="## ", subsequent_indent="## ")
            lines += [f"# {setting.key[-1]} = {setting.default}".rstrip(), ""]
    return "\n".join(lines)
