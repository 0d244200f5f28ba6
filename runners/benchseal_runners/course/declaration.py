"""Read a course.toml into the inventory of its lessons."""

import difflib
import math
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

import msgspec

from benchseal.errors import CannotProceed
from benchseal.format.records import Sha256, digest
from benchseal.protocols.course import CourseLesson, DataRoute, MetricRule, RunIn
from benchseal.protocols.mnist.records import Seed
from benchseal_runners.course.templates import (
    RUN_PLACEHOLDERS,
    SCRIPT_PLACEHOLDERS,
    fill_glob,
    matching,
    placeholders,
    script_values,
)
from benchseal_runners.host.user_files import read_toml
from benchseal_runners.training.sources import code_sha256

FILE = "course.toml"


class _Rules(msgspec.Struct, frozen=True):
    """The keys that stand at the top of the file, for all lessons, or in a `[[lessons]]` table."""

    command: tuple[str, ...] = ("{python}", "{script}")
    run_in: RunIn = "course"
    seeds: Annotated[tuple[Seed, ...], msgspec.Meta(min_length=1)] = (41,)
    timeout: Annotated[int, msgspec.Meta(ge=1, le=10**6)] = 3600
    retries: Annotated[int, msgspec.Meta(ge=0, le=10)] = 0
    data: DataRoute = "undeclared"
    data_sha256: dict[str, Sha256] = {}
    artifacts: tuple[str, ...] = ()
    metrics_file: str | None = None
    metrics: dict[str, MetricRule] = {}
    model_free: bool = False
    sources: tuple[str, ...] = ("{dir}/*.py",)
    readme: str = "{dir}/[Rr][Ee][Aa][Dd][Mm][Ee]*"


class _Head(msgspec.Struct, frozen=True):
    name: Annotated[str, msgspec.Meta(min_length=1)]
    interpreter: str | None = None
    skip_readmes: tuple[str, ...] = ()
    lessons: tuple[dict[str, Any], ...] = ()


class _Names(msgspec.Struct, frozen=True):
    metrics: tuple[str, ...]


class _Scripts(msgspec.Struct, frozen=True):
    scripts: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    exclude: tuple[str, ...] = ()


@dataclass(frozen=True)
class Course:
    file: Path
    name: str
    interpreter: str | None
    lessons: Mapping[str, CourseLesson]
    """By the path of the script, from the course's folder."""
    sources: Mapping[str, tuple[Path, ...]]
    readmes: Mapping[str, tuple[Path, ...]]
    skip_readmes: tuple[str, ...]

    @property
    def root(self) -> Path:
        return self.file.parent

    def source_now(self, lesson: str) -> str:
        """Hash a lesson's source files as they are now."""
        return digest(dict(_named_hash(self.root, path) for path in self.sources[lesson]))

    def python(self) -> str:
        """Find the course's interpreter.

        A link is not followed, since a virtual environment's Python is one.
        """
        if self.interpreter is None:
            return sys.executable
        named = self.root / Path(self.interpreter).expanduser()
        if found := shutil.which(named if "/" in self.interpreter else self.interpreter):
            return str(Path(found).absolute())
        raise CannotProceed(
            f"{self.file}: the interpreter {self.interpreter} was not found.",
            "Give a name on the PATH, or a path from the course's folder.",
        )


def load_course(named: str) -> Course:
    """Read and check a course.toml, given as the file or its folder."""
    path = Path(named).expanduser().resolve()
    file = path / FILE if path.is_dir() else path
    if not file.is_file():
        raise CannotProceed(f"course.dir: there is no {file}.", f"Name a {FILE}, or its folder.")
    head, defaults = _split(read_toml(file), _Head, str(file))
    if not head.lessons:
        raise CannotProceed(f"{file} declares no lessons.", 'Add [[lessons]] with scripts = "GLOB".')
    root = file.parent
    keys: dict[str, dict[str, Any]] = {}
    # Hundreds of lessons can share one folder or one library.
    find, hashed = cache(partial(matching, root)), cache(partial(_named_hash, root))
    for number, table in enumerate(head.lessons, 1):
        place = f"{file}, [[lessons]] number {number}"
        chosen, own = _split(table, _Scripts, place)
        if empty := [pattern for pattern in chosen.scripts if not find(pattern)]:
            raise CannotProceed(f"{place}: no file matches {empty[0]}.", f"Globs start from {root}.")
        left_out = {path for pattern in chosen.exclude for path in find(pattern)}
        for script in {path for pattern in chosen.scripts for path in find(pattern)} - left_out:
            name = _relative(script, root)
            keys[name] = keys.get(name, defaults) | own

    lessons, sources, readmes = {}, {}, {}
    for name in sorted(keys):
        rules = _Rules(**keys[name])
        for fault, fix in _faults(rules):
            raise CannotProceed(f"{file}, lesson {name}: {fault}.", fix)
        values = script_values(PurePosixPath(name), (root / name).parent.name)
        sources[name] = (
            root / name,
            *(path for one in rules.sources for path in find(fill_glob(one, values))),
        )
        source_sha256 = digest(dict(map(hashed, sources[name])))
        declared = {
            key: getattr(rules, key) for key in _Rules.__struct_fields__ if key not in ("sources", "readme")
        }
        declared["metrics"] = tuple(rules.metrics)
        declared["metric_rules"] = {
            metric: rule for metric, rule in rules.metrics.items() if rule != MetricRule()
        }
        lessons[name] = CourseLesson(source_sha256, **declared)
        readmes[name] = tuple(find(fill_glob(rules.readme, values)))
        # A misspelt glob would leave code unhashed or wording unread, without a word.
        globs = (*keys[name].get("sources", ()), *([rules.readme] if "readme" in keys[name] else []))
        if empty := [one for one in globs if not find(fill_glob(one, values))]:
            raise CannotProceed(
                f"{file}, lesson {name}: no file matches {empty[0]}.", f"Globs start from {root}."
            )
    return Course(file, head.name, head.interpreter, lessons, sources, readmes, head.skip_readmes)


def _relative(path: Path, root: Path) -> str:
    return Path(os.path.relpath(path, root)).as_posix()


def _named_hash(root: Path, path: Path) -> tuple[str, str]:
    return _relative(path, root), code_sha256(path)


def _split(table: Mapping[str, Any], kind: type[Any], place: str) -> tuple[Any, dict[str, Any]]:
    """A table's keys of `kind`, and those of its rules that it gives, checked."""
    known = (*kind.__struct_fields__, *_Rules.__struct_fields__)
    if unknown := [key for key in table if key not in known]:
        nearest = difflib.get_close_matches(unknown[0], known, cutoff=0)[0]
        raise CannotProceed(f"{place}: {unknown[0]} is not a key here.", f"The nearest is {nearest}.")
    try:
        given = {key: _as_list(key, value) for key, value in table.items()}
        if "metrics" in given:
            given["metrics"] = _metric_rules(given["metrics"])
        own, rules = msgspec.convert(given, kind), msgspec.convert(given, _Rules)
    except ValueError as error:
        raise CannotProceed(f"{place}: {error}.") from None
    return own, {key: getattr(rules, key) for key in table if key in _Rules.__struct_fields__}


def _as_list(key: str, value: object) -> object:
    """One item may stand for a list of one, and a line for a command's words."""
    if key == "command" and isinstance(value, str):
        try:
            return shlex.split(value)
        except ValueError as error:
            raise ValueError(f"command cannot be split into words: {error}") from None
    takes_list = key in ("scripts", "exclude", "seeds", "artifacts", "metrics", "sources", "skip_readmes")
    return [value] if takes_list and isinstance(value, str | int) else value


def _metric_rules(written: object) -> dict[str, MetricRule]:
    """Read `metrics`: a list of names, or a table of rules for each."""
    if not isinstance(written, dict):
        return {name: MetricRule() for name in msgspec.convert({"metrics": written}, _Names).metrics}
    rules = {}
    for name, table in written.items():
        try:
            rules[name] = msgspec.convert(table, MetricRule)
        except msgspec.ValidationError as error:
            keys = ", ".join(MetricRule.__struct_fields__)
            raise ValueError(
                f"metrics.{name}: {error}. Its keys are {keys}; quote a name with a dot"
            ) from None
    return rules


def _metric_faults(name: str, rule: MetricRule) -> Iterator[tuple[str, str]]:
    if not all(math.isfinite(one) for one in (rule.floor, rule.ceiling, rule.tolerance) if one is not None):
        yield f"a limit of {name} is not finite", "Leave that key out."
    if rule.floor is not None and rule.ceiling is not None and rule.floor > rule.ceiling:
        yield f"the floor of {name} is above its ceiling", "Swap them."
    if rule.direction == "lower" and rule.floor is not None and rule.ceiling is None:
        yield f"{name} should be low, but has only a floor", "Give its worst value as ceiling."
    if rule.printed is not None and not rule.printed.strip("^* \t\n"):
        yield f"printed has no text for {name}", 'Give the text before the value, such as "Test loss:".'
    if rule.printed and re.search(r"\\[dsSw]|\(\.[*+]|\[[\d.]+-?\d?[.]?\]\+", rule.printed):
        yield (
            f"printed is no regular expression, as {name} has it",
            'Give only the text before the value: "Test loss:".',
        )


def _faults(rules: _Rules) -> Iterator[tuple[str, str]]:
    outputs = (*rules.artifacts, rules.metrics_file or "")
    for templates, known in (
        ((*rules.command, *outputs), RUN_PLACEHOLDERS),
        ((*rules.sources, rules.readme), SCRIPT_PLACEHOLDERS),
    ):
        for name in sorted(placeholders(templates) - set(known)):
            yield (
                f"{{{name}}} is not a placeholder there",
                f"Choose from {', '.join(known)}, or double the braces.",
            )
    if not rules.command:
        yield "its command is empty", "Leave the key out to run {python} {script}."
    if operators := {"&&", "||", "|", ";", ">", ">>", "<", "2>&1"}.intersection(rules.command):
        yield f"no shell reads the {min(operators)} in its command", "Put those steps into a script."
    if len(set(rules.seeds)) < len(rules.seeds):
        yield "it names a seed twice", "Name each once."
    if len(rules.seeds) > 1 and "seed" not in placeholders(rules.command):
        yield (
            "it has several seeds, but its command takes none",
            "Put {seed} into the command, or give one seed.",
        )
    for name, rule in rules.metrics.items():
        yield from _metric_faults(name, rule)
        if not rule.printed and not rules.metrics_file:
            yield (
                f"it requires {name}, but names no file that holds it",
                f'Add metrics_file, or read it from the output: metrics.{name}.printed = "TEXT BEFORE IT".',
            )
