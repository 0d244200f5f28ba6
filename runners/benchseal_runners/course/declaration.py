"""Read a course.toml into the inventory of its lessons."""

import dataclasses
import difflib
import math
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from benchseal.errors import CannotProceed
from benchseal.format.records import Sha256, digest
from benchseal.format.run_folder import slug
from benchseal.format.text import some
from benchseal.protocols.course import (
    GRACE_SECONDS,
    CourseLesson,
    DataRoute,
    MetricRule,
    RunIn,
    lesson_name,
    script_of,
)
from benchseal.protocols.mnist.records import Seed, unit_id
from benchseal_runners.course.attached import is_picture
from benchseal_runners.course.hashes import path_from, source_sha256
from benchseal_runners.course.named_files import named_files
from benchseal_runners.course.templates import (
    RUN_PLACEHOLDERS,
    SCRIPT_PLACEHOLDERS,
    fill_glob,
    matching,
    placeholders,
    script_values,
)
from benchseal_runners.host.user_files import read_toml

FILE = "course.toml"
_LISTS = ("scripts", "exclude", "seeds", "artifacts", "attachments", "metrics", "sources", "skip_readmes")
_DEFAULT_COMMAND = ("{python}", "{script}")


class _Rules(msgspec.Struct, frozen=True):
    """The keys that stand at the top of the file, for all lessons, or in a `[[lessons]]` table."""

    command: tuple[str, ...] = _DEFAULT_COMMAND
    run_in: RunIn = "course"
    seeds: Annotated[tuple[Seed, ...], msgspec.Meta(min_length=1)] = (41,)
    timeout: Annotated[int, msgspec.Meta(ge=1, le=10**6)] = 3600
    retries: Annotated[int, msgspec.Meta(ge=0, le=10)] = 0
    data: DataRoute = "undeclared"
    data_sha256: dict[str, Sha256] = {}
    artifacts: tuple[str, ...] = ()
    attachments: tuple[str, ...] = ()
    grace: Annotated[int, msgspec.Meta(ge=1, le=10**6)] = GRACE_SECONDS
    metrics_file: str | None = None
    metrics: dict[str, MetricRule] = {}
    model_free: bool = False
    sources: tuple[str, ...] = ("{dir}/*.py",)
    readme: str = "{dir}/[Rr][Ee][Aa][Dd][Mm][Ee]*"


class _Head(msgspec.Struct, frozen=True):
    name: Annotated[str, msgspec.Meta(min_length=1)]
    interpreter: str | None = None
    baseline: str | None = None
    skip_readmes: tuple[str, ...] = ()
    lessons: tuple[dict[str, Any], ...] = ()


class _Names(msgspec.Struct, frozen=True):
    metrics: tuple[str, ...]


class _Scripts(msgspec.Struct, frozen=True):
    scripts: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    exclude: tuple[str, ...] = ()
    variant: str | None = None


@dataclass(frozen=True)
class Course:
    file: Path
    name: str
    interpreter: str | None
    baseline: str | None
    lessons: Mapping[str, CourseLesson]
    """By name: the path of the script from the course's folder, and then its variant."""
    sources: Mapping[str, Mapping[str, str]]
    """For each lesson, the hash of each file in its source, by its path from the course's folder."""
    readmes: Mapping[str, tuple[Path, ...]]
    skip_readmes: tuple[str, ...]

    @property
    def root(self) -> Path:
        return self.file.parent

    @property
    def files(self) -> dict[str, str]:
        return dict(sorted(pair for hashes in self.sources.values() for pair in hashes.items()))

    def start_of(self, name: str) -> tuple[Path, dict[str, str]]:
        """Give the folder in which a lesson starts, and its script's placeholders as seen from there."""
        lesson = self.lessons[name]
        script = script_of(name, lesson)
        folder = (self.root / script).parent
        if lesson.run_in == "lesson":
            return folder, script_values(PurePosixPath(Path(script).name), folder.name, lesson.variant)
        return self.root, script_values(PurePosixPath(script), folder.name, lesson.variant)

    def _any_run(self, name: str) -> Iterator[dict[str, str]]:
        """Give the placeholders of each run of a lesson. Those outside the course lead nowhere."""
        _, values = self.start_of(name)
        nowhere = dict.fromkeys(("python", "out", "previous"), os.devnull)
        for seed, device in product(self.lessons[name].seeds, ("cpu", "cuda")):
            yield values | nowhere | {"seed": str(seed), "device": device, "run": slug(unit_id(name, seed))}

    @cached_property
    def outputs(self) -> set[Path]:
        """The files that earlier runs have left where the lessons declare their outputs."""
        find = cache(matching)
        outputs: set[Path] = set()
        for name, lesson in self.lessons.items():
            start, _ = self.start_of(name)
            for values in self._any_run(name):
                for template in (*lesson.artifacts, *filter(None, [lesson.metrics_file])):
                    outputs.update(find(start, fill_glob(template, values)))
                for template in lesson.attachments:
                    attached = find(start, fill_glob(template, values))
                    outputs.update(filter(is_picture, attached))
        return {Path(os.path.normpath(path)) for path in outputs}

    def named_inputs(self, name: str) -> set[Path]:
        """List the files that a lesson's command names, but for outputs and for data with its own hash."""
        lesson = self.lessons[name]
        start, _ = self.start_of(name)
        named: set[Path] = set()
        for values in self._any_run(name):
            named |= named_files(lesson.command, values, start, self.root)
        named -= {Path(os.path.normpath(self.root / data)) for data in lesson.data_sha256}
        named.discard(self.root / script_of(name, lesson))
        return named and named - self.outputs

    def python(self, chosen: str | None) -> str:
        """Find the interpreter: that of the settings, or else the course's.

        A link is not followed, since a virtual environment's Python is one.
        """
        named = chosen or self.interpreter
        if named is None:
            return sys.executable
        path = (Path.cwd() if chosen else self.root) / Path(named).expanduser()
        found = shutil.which(path if "/" in named else named)
        if found:
            return str(Path(found).absolute())
        raise CannotProceed(
            f"{'course.interpreter' if chosen else self.file}: the interpreter {named} was not found.",
            "Give a name on the PATH, or a path."
            + ("" if chosen else " It starts from the course's folder."),
        )


@dataclass(frozen=True)
class _Table:
    """One `[[lessons]]` table."""

    place: str
    variant: str | None
    scripts: tuple[str, ...]
    keys: dict[str, Any]


def load_course(named: str, recorded: Collection[str] | None = None) -> Course:
    """Read and check a course.toml, given as the file or its folder.

    Of the files that its commands name, a run that is resumed or reproduced hashes those that it `recorded`.
    """
    path = Path(named).expanduser().resolve()
    file = path / FILE if path.is_dir() else path
    if not file.is_file():
        raise CannotProceed(f"course.dir: there is no {file}.", f"Name a {FILE}, or its folder.")
    head, defaults = _split(read_toml(file), _Head, str(file))
    if not head.lessons:
        raise CannotProceed(f"{file} declares no lessons.", 'Add [[lessons]] with scripts = "GLOB".')
    root = file.parent
    # Hundreds of lessons can share one folder or one library.
    find, hashed = cache(partial(matching, root)), cache(source_sha256)
    tables = [_table(file, number, table, find) for number, table in enumerate(head.lessons, 1)]
    keys = _merged(tables, defaults)

    lessons, files, readmes = {}, {}, {}
    for script, variant in sorted(keys, key=lambda pair: pair[0]):
        name, given = lesson_name(script, variant), keys[script, variant]
        rules = _Rules(**given)
        for fault, fix in _faults(rules, variant):
            raise CannotProceed(f"{file}, lesson {name}: {fault}.", fix)
        values = script_values(PurePosixPath(script), (root / script).parent.name, variant)
        # A misspelt glob would leave code unhashed or wording unread, without a word.
        for pattern in (*given.get("sources", ()), *filter(None, [given.get("readme")])):
            if not find(fill_glob(pattern, values)):
                raise CannotProceed(
                    f"{file}, lesson {name}: no file matches {pattern}.", f"Globs start from {root}."
                )
        files[name] = {
            root / script,
            *(path for one in rules.sources for path in find(fill_glob(one, values))),
        }
        readmes[name] = tuple(find(fill_glob(rules.readme, values)))
        lessons[name] = _lesson(rules, variant)
    _check_baseline(file, head.baseline, lessons)

    unhashed = Course(
        file, head.name, head.interpreter, head.baseline, lessons, {}, readmes, head.skip_readmes
    )
    sources = {}
    for name, paths in files.items():
        inputs = _with_their_modules(unhashed.named_inputs(name))
        paths |= {path for path in inputs if recorded is None or path_from(path, root) in recorded}
        sources[name] = dict(sorted((path_from(path, root), hashed(path)) for path in paths))
    lessons = {name: replace(lessons[name], source_sha256=digest(sources[name])) for name in lessons}
    return dataclasses.replace(unhashed, lessons=lessons, sources=sources)


def _with_their_modules(named: set[Path]) -> set[Path]:
    """A script can import the modules beside it."""
    folders = {path.parent for path in named if path.suffix == ".py"}
    return named.union(*(matching(folder, "*.py") for folder in folders))


def _table(file: Path, number: int, table: Mapping[str, Any], find: Callable[[str], list[Path]]) -> _Table:
    place = f"{file}, [[lessons]] number {number}"
    chosen, keys = _split(table, _Scripts, place)
    if chosen.variant is not None and not re.fullmatch(r"\w[\w .,=+-]{0,63}", chosen.variant):
        raise CannotProceed(
            f"{place}: {chosen.variant!r} cannot name a variant.",
            "Use up to 64 letters, digits, spaces and the signs _ . , = + -",
        )
    for pattern in chosen.scripts:
        if not find(pattern):
            raise CannotProceed(f"{place}: no file matches {pattern}.", f"Globs start from {file.parent}.")
    left_out = {path for pattern in chosen.exclude for path in find(pattern)}
    scripts = {path for pattern in chosen.scripts for path in find(pattern)} - left_out
    return _Table(place, chosen.variant, tuple(path_from(script, file.parent) for script in scripts), keys)


def _merged(
    tables: Sequence[_Table], defaults: dict[str, Any]
) -> dict[tuple[str, str | None], dict[str, Any]]:
    """Give the keys of each script and variant. A later table overrides an earlier one, but never wholly."""
    merged: dict[tuple[str, str | None], dict[str, Any]] = {}
    defaults = {"command": _DEFAULT_COMMAND} | defaults
    for table in tables:
        for script in table.scripts:
            merged[script, table.variant] = merged.get((script, table.variant), defaults) | table.keys
    for table in tables:
        asked = table.keys or {"command": defaults["command"]}
        outcomes = [merged[script, table.variant] for script in table.scripts]
        lost = [key for key, value in asked.items() if all(outcome[key] != value for outcome in outcomes)]
        if outcomes and ("command" in lost or len(lost) == len(asked)):
            raise CannotProceed(
                f"{table.place} is lost: a later table for its script overrides {', '.join(lost)}.",
                'To run both, give each table a name of its own, such as variant = "baseline".',
            )
    return merged


def _lesson(rules: _Rules, variant: str | None) -> CourseLesson:
    """Make a lesson's record, as yet without the hash of its source."""
    declared = {
        key: getattr(rules, key) for key in _Rules.__struct_fields__ if key not in ("sources", "readme")
    }
    declared["metrics"] = tuple(rules.metrics)
    declared["metric_rules"] = {name: rule for name, rule in rules.metrics.items() if rule != MetricRule()}
    return CourseLesson("", variant=variant, **declared)


def _check_baseline(file: Path, baseline: str | None, lessons: Mapping[str, CourseLesson]) -> None:
    names = list(dict.fromkeys(lesson.variant or name for name, lesson in lessons.items()))
    if baseline is not None and baseline not in (*names, *lessons):
        raise CannotProceed(f"{file}: the baseline {baseline} is no variant.", f"Choose from {some(names)}.")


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
    takes_list = key in _LISTS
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


def _faults(rules: _Rules, variant: str | None) -> Iterator[tuple[str, str]]:
    outputs = (*rules.artifacts, *rules.attachments, rules.metrics_file or "")
    for templates, known in (
        ((*rules.command, *outputs), RUN_PLACEHOLDERS),
        ((*rules.sources, rules.readme), SCRIPT_PLACEHOLDERS),
    ):
        for name in sorted(placeholders(templates) - set(known)):
            yield (
                f"{{{name}}} is not a placeholder there",
                f"Choose from {', '.join(known)}, or double the braces.",
            )
    if not variant and "variant" in placeholders((*rules.command, *outputs, *rules.sources)):
        yield "it uses {variant}, but has none", 'Add variant = "NAME" to its table.'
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
