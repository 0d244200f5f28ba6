"""Settings from their sources. Later wins: defaults, the profile, the file, its profile table, `--set`."""

import difflib
import json
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec

from benchseal.errors import CannotProceed
from benchseal_runners.host.user_files import read_toml
from benchseal_runners.registry import kinds
from benchseal_runners.settings import PROFILES, Settings, model
from benchseal_runners.settings.section import Section

DEFAULT_FILE = Path("benchseal.toml")

Key = tuple[str, ...]


def _known(section: type[Section], prefix: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, kind in get_type_hints(section, include_extras=True).items():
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
    chosen: dict[Key, object] = {}
    if file is not None or DEFAULT_FILE.exists():
        path = file or DEFAULT_FILE
        table = read_toml(path)
        by_profile = {name: dict(_flat(table.pop(name, {}), str(path))) for name in PROFILES}
        chosen = dict(_flat(table, str(path))) | by_profile[profile]
    for assignment in assignments:
        chosen.update(_assigned(assignment))
    settings = _build(chosen)
    if profile == "quick":
        quick = {name: runner.quick for name, runner in kinds().items()}
        if not settings.model.configured:
            quick["model"] = model.QUICK
        settings = _build(dict(_flat(quick, "the quick profile")) | chosen)
    return settings


def _kind(key: Key, source: str) -> Any:
    """The type of a setting, or of one entry in a table that the user fills, such as `layers`."""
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
    same_end = [".".join(known) for known in known_keys() if known[-1] == key[-1]]
    nearest = difflib.get_close_matches(name, names, cutoff=0.85) or same_end
    nearest = nearest or difflib.get_close_matches(name, names, cutoff=0)
    raise CannotProceed(f"{source}: {name} is not a setting.", f"The nearest is {nearest[0]}.")


def _flat(value: object, source: str, key: Key = ()) -> Iterator[tuple[Key, object]]:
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
    kind, description = described(known_keys().get(key))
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
