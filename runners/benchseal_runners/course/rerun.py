"""What `reproduce` takes from a course's plan. Its source, lock and commands all need `--yes`."""

import os
import shlex
from collections.abc import Mapping
from functools import partial
from pathlib import Path, PurePosixPath

from benchseal.errors import CannotProceed
from benchseal.format.records import brief, differences, plain
from benchseal.format.text import counted, some
from benchseal.protocols.course import SOURCE, CourseEvidence, CourseSpec, SealedSource, script_of
from benchseal_runners.course.declaration import load_course
from benchseal_runners.course.environment import make_environment, recorded_requirements
from benchseal_runners.course.hashes import data_sha256, differing, source_sha256
from benchseal_runners.course.sealed_source import base_of, find_lock, read_archive, sealed_paths
from benchseal_runners.course.settings import CourseSettings
from benchseal_runners.course.templates import fill, placeholders, script_values
from benchseal_runners.engine.reruns import Rerun

_MOST_LEVELS = 8


def take_work(evidence: CourseEvidence, rerun: Rerun) -> None:
    spec, own = evidence.plan.spec, rerun.settings.of(CourseSettings)
    runs = [entry.result for entry in evidence.units.values()]
    if own.dir:
        course_file = _checked_checkout(own.dir, spec)
    elif spec.sealed:
        course_file = _unpack(evidence, spec.sealed, rerun)
    else:
        commits = sorted({run.repository.commit for run in runs if run.repository})
        raise CannotProceed(
            f"It needs a checkout of the course {spec.name}{f' at {some(commits)}' if commits else ''}.",
            "Its source is not sealed. Name yours: --set course.dir=FOLDER",
        )
    interpreter = own.interpreter or _ask_for_environment(evidence, course_file, rerun)
    for run in runs:
        rerun.asks.append(f"run, without a sandbox: {shlex.join(_as_planned(spec, run.lesson, run.seed))}")

    lessons = list(dict.fromkeys(run.lesson for run in runs))
    seeded = [run for run in runs if "seed" in placeholders(spec.lessons[run.lesson].command)]
    declared = {(name, seed) for name in {run.lesson for run in seeded} for seed in spec.lessons[name].seeds}
    rerun.take(
        "course",
        dir=str(course_file),
        lessons=None if len(lessons) == len(spec.lessons) else lessons,
        seeds=None
        if {(run.lesson, run.seed) for run in seeded} == declared
        else sorted({run.seed for run in seeded}),
        interpreter=interpreter,
        seal_source=spec.sealed is not None,
    )
    # The archive holds the line ends and modes that git gave the reader.
    rerun.may_differ.append("carried")


def _as_planned(spec: CourseSpec, name: str, seed: int) -> list[str]:
    """Give a command from the plan, since that is what runs. A unit's record could say anything."""
    lesson = spec.lessons[name]
    script = PurePosixPath(script_of(name, lesson))
    seen_from_start = PurePosixPath(script.name) if lesson.run_in == "lesson" else script
    if not script.name:
        raise CannotProceed(f"Its plan has a lesson without a script: {name!r}.")
    values = {word: f"{{{word}}}" for word in placeholders(lesson.command)}
    values |= script_values(seen_from_start, script.parent.name or "{name}", lesson.variant)
    values |= {"python": "python", "seed": str(seed)}
    return [fill(word, values) for word in lesson.command]


def _checked_checkout(named: str, spec: CourseSpec) -> Path:
    """Give the checkout's course file, if the checkout is the source that ran."""
    course = load_course(named, spec.files)
    expected = {Path(os.path.normpath(course.root / name)): sha256 for name, sha256 in spec.files.items()}
    if spec.sealed:
        expected |= sealed_paths(course.file, spec.sealed)
    changed = dict.fromkeys(differing(expected, course.root), "")
    if spec.files:
        changed |= {name: "" for name in course.files if name not in spec.files}
    for place, old, new in differences(plain(spec.lessons), plain(course.lessons)):
        if not place.endswith(".source_sha256"):
            changed[course.file.name] = f" ({place} is {brief(new)}, not {brief(old)})"
        elif not spec.files:
            # An earlier release kept one hash for all of a lesson's files.
            changed[" or ".join(course.sources[place.removesuffix(".source_sha256")])] = ""
    if changed:
        names = [name + how for name, how in changed.items()]
        raise CannotProceed(
            f"{course.root} is not the source that ran. These differ: {some(names)}.",
            "Restore them, or leave out course.dir to use the sealed source."
            if spec.sealed
            else "Restore them.",
        )
    return course.file


def _unpack(evidence: CourseEvidence, sealed: SealedSource, rerun: Rerun) -> Path:
    """Unpack the source so deep in the output that data such as `../data` lies in the output too."""
    spec = evidence.plan.spec
    files = read_archive(evidence.inputs[SOURCE], sealed)
    used = {entry.result.lesson for entry in evidence.units.values()}
    pinned = {name: sha256 for lesson in used for name, sha256 in spec.lessons[lesson].data_sha256.items()}
    above = max((PurePosixPath(os.path.normpath(name)).parts.count("..") for name in pinned), default=0)
    levels = min(above - sealed.course_file.count("/"), _MOST_LEVELS)
    top, base = rerun.folder / "source", "/".join(["source", *["course"] * levels])
    for name, (content, is_program) in files.items():
        path = Path(rerun.file(f"{base}/{name}", content))
        if is_program:
            rerun.steps.append(partial(path.chmod, 0o755))
    course_file = rerun.folder / base / sealed.course_file
    rerun.asks.append(f"use the publisher's source, which you can read in {course_file.parent}")

    # Data, and any file that a command names and git ignores, is the reader's to provide.
    wanted = {}
    for name, sha256 in (spec.files | pinned).items():
        place = Path(os.path.normpath(course_file.parent / name))
        if place in rerun.files:
            continue
        if (
            not place.is_relative_to(top)
            or name.startswith("~")
            or not rerun.files.keys().isdisjoint(place.parents)
        ):
            raise CannotProceed(
                f"It reads {name!r}, which is a place on the publisher's machine.",
                "Provide that file, and name a checkout: --set course.dir=FOLDER",
            )
        wanted[place] = sha256
    rerun.steps.append(partial(_link_data, wanted))
    return course_file


def _link_data(wanted: Mapping[Path, str]) -> None:
    """Find the reader's copies under the current folder, by name and hash, and link them into the source."""
    missing = {place: sha256 for place, sha256 in wanted.items() if not os.path.exists(place)}  # noqa: PTH110
    for folder, _, names in os.walk(Path.cwd()):
        if not missing:
            return
        for place in [place for place in missing if place.name in names]:
            copy = Path(folder, place.name)
            if copy.is_file() and missing[place] in (data_sha256(copy), source_sha256(copy)):
                place.parent.mkdir(parents=True, exist_ok=True)
                place.unlink(missing_ok=True)
                place.symlink_to(copy)
                del missing[place]
    if missing:
        files = some([f"{place.name} (SHA-256 {sha256})" for place, sha256 in missing.items()])
        raise CannotProceed(f"It needs its data: {files}.", "Put it anywhere under the current folder.")


def _ask_for_environment(evidence: CourseEvidence, course_file: Path, rerun: Rerun) -> str:
    """Give the interpreter of the environment that will be made."""
    sealed = evidence.plan.spec.sealed
    wanted = recorded_requirements([entry.result.attempts[-1] for entry in evidence.units.values()])
    if sealed:
        lock = base_of(course_file, sealed) / sealed.lock if sealed.lock else None
    else:
        lock = find_lock(course_file.parent)
    if lock is None and not any(entry.result.attempts[-1].software for entry in evidence.units.values()):
        raise CannotProceed(
            "It has no lock, and its packages were not recorded.",
            "Name a Python that can run it: --set course.interpreter=PYTHON",
        )
    if lock:
        rerun.asks.append(f"install what {lock} names, with uv")
    if wanted.imported:
        pins = " ".join(wanted.pins(wanted.imported))
        rerun.asks.append(
            f"install from your package index{', if the lock lacks them' if lock else ''}: {pins}"
        )
    if wanted.local:
        packages = counted(len(wanted.local), "package")
        rerun.asks.append(
            f"install the course itself, for its {packages} from no index: {some(wanted.local)}"
        )
    folder = rerun.folder / "environment"
    rerun.steps.append(partial(make_environment, folder, wanted, lock, course_file.parent))
    return str(folder / "bin/python")
