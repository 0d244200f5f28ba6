"""Settings from their sources. Later wins: defaults, the profile, the file, its profile table, `--set`.

In a sweep, a configuration's own table comes just before `--set`.
"""

import difflib
import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec

from benchseal.errors import CannotProceed
from benchseal_runners.config.own_output import guard_settings
from benchseal_runners.host.user_files import read_toml
from benchseal_runners.registry import kinds
from benchseal_runners.settings import PROFILES, Settings, model
from benchseal_runners.settings.section import Section

DEFAULT_FILE = Path("benchseal.toml")
SWEEP = "sweep"
_CONFIGURATION_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,49}"
"""It names files too."""

Key = tuple[str, ...]


def _known(section: type[Section], prefix: Key = ()) -> Iterator[tuple[Key, Any]]:
    kinds_by_name = get_type_hints(section, include_extras=True)
    for name in section.__struct_fields__:
        kind = kinds_by_name[name]
        if isinstance(kind, type) and issubclass(kind, Section):
            yield from _known(kind, (*prefix, name))
        else:
            yield (*prefix, name), kind


@cache
def known_keys() -> dict[Key, Any]:
    """Give each setting's annotated type: the shared ones, then each runner's."""
    keys = {key: kind for key, kind in _known(Settings) if key != ("runners",)}
    for name, runner in kinds().items():
        keys.update(_known(runner.settings, (name,)))
    return keys


@cache
def _tables() -> set[Key]:
    return {key[:length] for key in known_keys() for length in range(len(key))} | {
        (name,) for name in kinds()
    }


def described(kind: Any) -> tuple[Any, str]:
    """Split a setting's annotation into its type and its description. Another package's may have none."""
    if get_origin(kind) is not Annotated:
        return kind, ""
    plain, *notes = get_args(kind)
    return plain, " ".join(filter(None, (getattr(note, "description", None) for note in notes)))


def load_settings(
    profile: str = "full", file: Path | None = None, assignments: Iterable[str] = ()
) -> Settings:
    """Load the settings from the profile, the file and `--set` assignments. Later ones win."""
    in_file, assigned = _read(profile, file, assignments)
    return _with_profile(profile, _of(None, in_file) | _of(None, assigned))


def load_sweep(profile: str, file: Path | None, assignments: Iterable[str]) -> dict[str, Settings]:
    """Load the settings of each `[sweep.NAME]` table by its name, in the file's order."""
    in_file, assigned = _read(profile, file, assignments)
    names = dict.fromkeys(name for key in (*in_file, *assigned) if (name := _configuration_in(key)))
    if not names:
        raise CannotProceed(
            "The settings have no [sweep.NAME] table.",
            "Add one for each configuration, with the settings in which it differs:\n"
            '  [sweep.small]\n  model.name = "my-model-3b"\n  [sweep.large]\n  model.name = "my-model-7b"',
        )
    if len({name.lower() for name in names}) < len(names):
        raise CannotProceed(
            "Two [sweep.NAME] tables have names that differ only in case.", "They name files, so rename one."
        )
    found = {}
    for name in names:
        chosen = _of(None, in_file) | _of(name, in_file) | _of(None, assigned) | _of(name, assigned)
        try:
            found[name] = _with_profile(profile, chosen)
        except CannotProceed as error:
            raise CannotProceed(f"sweep.{name}: {error.cause}", error.next_step) from None
    return found


def _read(
    profile: str, file: Path | None, assignments: Iterable[str]
) -> tuple[dict[Key, object], dict[Key, object]]:
    """Give the file's values for this profile, and those of `--set`."""
    in_file: dict[Key, object] = {}
    if file is not None or DEFAULT_FILE.exists():
        path = file or DEFAULT_FILE
        table = read_toml(path)
        by_profile = {name: dict(_flat(table.pop(name, {}), str(path))) for name in PROFILES}
        in_file = dict(_flat(table, str(path))) | by_profile[profile]
    return in_file, dict(pair for assignment in assignments for pair in _assigned(assignment))


def _configuration_in(key: Key) -> str | None:
    """Give the NAME of a key that starts with `sweep.NAME`."""
    return key[1] if len(key) > 1 and key[0] == SWEEP and key[:2] not in known_keys() else None


def _of(configuration: str | None, values: Mapping[Key, object]) -> dict[Key, object]:
    """Pick one configuration's own values; for None, those that all share."""
    start = 0 if configuration is None else 2
    own = {key[start:]: value for key, value in values.items() if _configuration_in(key) == configuration}
    # An empty table changes nothing.
    return {key: value for key, value in own.items() if key not in _tables()}


def _with_profile(profile: str, chosen: dict[Key, object]) -> Settings:
    settings = _build(chosen)
    if profile == "quick":
        quick = {name: runner.quick for name, runner in kinds().items()}
        if not settings.model.configured:
            quick["model"] = model.QUICK
        settings = _build(dict(_flat(quick, "the quick profile")) | chosen)
    guard_settings(settings)
    return settings


def _kind(key: Key, source: str) -> Any:
    """The type of a setting, or of one entry in a table that the user fills, such as `layers`."""
    if _configuration_in(key) is not None:
        return _kind_in_sweep(key, source)
    if key in known_keys():
        return known_keys()[key]
    for length in range(1, len(key)):
        if (
            key[:length] in known_keys()
            and get_origin(table := described(known_keys()[key[:length]])[0]) is dict
        ):
            return get_args(table)[1] if length == len(key) - 1 else Any
    name = ".".join(key)
    if key in _tables():
        raise CannotProceed(f"{source}: {name or 'a profile'} must be a table of settings.")
    names = [".".join(known) for known in known_keys()]
    same_word = [".".join(known) for known in known_keys() if key[-1] in known]
    nearest = difflib.get_close_matches(name, names, cutoff=0.85) or same_word
    nearest = nearest or difflib.get_close_matches(name, names, cutoff=0)
    raise CannotProceed(f"{source}: {name} is not a setting.", f"The nearest is {nearest[0]}.")


def _kind_in_sweep(key: Key, source: str) -> Any:
    name, inner = key[1], key[2:]
    if not re.fullmatch(_CONFIGURATION_NAME, name):
        raise CannotProceed(
            f"{source}: {name!r} cannot be the name of a [sweep.NAME] table.",
            "Use up to 50 letters, digits, dots, - and _, and begin with a letter or digit.",
        )
    if not inner or inner in _tables():
        return dict
    if inner == ("name",):
        raise CannotProceed(
            f"{source}: sweep.{name}.name cannot be set, since a sweep's runs are named after their tables.",
            "For the model's name, write model.name.",
        )
    if inner[0] == SWEEP and inner not in known_keys():
        raise CannotProceed(f"{source}: sweep.{name} holds a sweep of its own.", "Give each its own table.")
    try:
        return _kind(inner, f"{source}: sweep.{name}")
    except CannotProceed:
        if inner[0][:1].isdigit():
            raise CannotProceed(
                f"{source}: the dot in sweep.{name}.{inner[0]} starts another table.",
                f'Put the name in quotes: [sweep."{name}.{inner[0]}"]',
            ) from None
        raise


def _flat(value: object, source: str, key: Key = ()) -> Iterator[tuple[Key, object]]:
    is_configuration = len(key) == 2 and _configuration_in(key) is not None
    if is_configuration and not isinstance(value, Mapping):
        raise CannotProceed(
            f"{source}: sweep.{key[1]} is not a setting.",
            "[sweep] has only repeats, and a [sweep.NAME] table for each configuration.",
        )
    if isinstance(value, Mapping) and (value or key in _tables()):
        for name, inner in value.items():
            yield from _flat(inner, source, (*key, name))
        return
    try:
        msgspec.convert(value, _kind(key, source))
    except msgspec.ValidationError as error:
        raise CannotProceed(f"{source}: {'.'.join(key)} cannot be {value!r}: {error}.", _about(key)) from None
    yield key, value


def _about(key: Key) -> str:
    kind, description = described(known_keys().get(key[2:] if _configuration_in(key) else key))
    choices = [choice for choice in get_args(kind) if isinstance(choice, str)]
    listed = [f"Choose from: {', '.join(choices)}."] if choices else []
    return " ".join([description, *listed]).strip()


def _toml_value(text: str) -> object:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        # A table may be pasted from an API's manual.
        with suppress(ValueError):
            return json.loads(text) if text.startswith("{") else text
        return text


def _assigned(assignment: str) -> Iterator[tuple[Key, object]]:
    """A shell strips quotes, so a value is read in the first way that suits its setting."""
    name, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise CannotProceed(f"--set {assignment} has no value.", "Write --set KEY=VALUE.")
    key = tuple(name.split("."))
    value = _toml_value(text)
    if key[0] == SWEEP and len(key) == 2:
        return _flat(value, "--set", key)
    items = [item.strip() for item in text.removeprefix("[").removesuffix("]").split(",") if item.strip()]
    unquoted = value if isinstance(value, str) else text
    for reading in () if isinstance(value, dict) else (value, unquoted, list(map(_toml_value, items)), items):
        with suppress(msgspec.ValidationError):
            msgspec.convert(reading, _kind(key, "--set"))
            value = reading
            break
    return _flat(value, "--set", key)


def _build(values: Mapping[Key, object]) -> Settings:
    nested: dict[str, Any] = {}
    for (*path, name), value in values.items():
        table = nested
        for part in path:
            if not isinstance(table.get(part), dict):
                table[part] = {}
            table = table[part]
        table[name] = value
    try:
        own = {
            name: msgspec.convert(nested.pop(name, {}), runner.settings) for name, runner in kinds().items()
        }
        return msgspec.structs.replace(msgspec.convert(nested, Settings), runners=own)
    except msgspec.ValidationError as error:
        raise CannotProceed(f"The settings do not fit together: {error}") from None
