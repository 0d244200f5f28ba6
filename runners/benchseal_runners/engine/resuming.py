"""A resumed run is one run: whatever is not marked as free to change must be as it was.

The plan holds what is published. Every other setting and input is kept as a hash in `.work/`, where it can
name private things.
"""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from benchseal.errors import CannotProceed
from benchseal.format.atomic import write_atomically
from benchseal.format.evidence import AnyEvidence
from benchseal.format.files import file_sha256
from benchseal.format.records import Record, decode, digest, encode
from benchseal.format.run_folder import PLAN, WORK, Plan
from benchseal.protocols.shared.model import CommandRan, exchanges_in
from benchseal_runners.api import Runner
from benchseal_runners.engine.plans import listed, resume_changes
from benchseal_runners.engine.run_writer import RunnerFolder
from benchseal_runners.host.public_names import public_command
from benchseal_runners.model.address import parse_address
from benchseal_runners.settings.section import Section


class Unplanned(Record, frozen=True):
    """Hashes, by the name under which a change is reported."""

    settings: dict[str, str]
    inputs: dict[str, str | None]


def unplanned_of(runner: Runner) -> Unplanned:
    settings = runner.settings
    values = dict(_held(settings, ""))
    if runner.name in settings.runners:
        values |= _held(settings.runners[runner.name], f"{runner.name}.")
    if settings.model.base_url:
        values["model.base_url"] = _without_port(settings.model.base_url)
    if settings.model.before:
        # This form is the same after a key in the command was rotated.
        values["model.before"] = public_command(settings.model.before)
    inputs = dict(runner.unplanned_inputs())
    for name, command in (("before", settings.model.before), ("command", settings.model.command)):
        inputs |= {
            f"model.{name}'s script {path.name}": file_sha256(path) for path in _scripts(command or "")
        }
    return Unplanned({name: digest(value) for name, value in values.items()}, inputs)


def keep(folder: RunnerFolder, unplanned: Unplanned) -> None:
    write_atomically(_kept_path(folder), encode(unplanned))


def recorded_plan(folder: RunnerFolder) -> bytes:
    """Give the folder's plan without the keys and private names that an earlier release left in it."""
    return folder.packer.encode_plan(decode((folder.path / PLAN).read_bytes(), Plan[Any]))


def changes_that_mix(
    folder: RunnerFolder, evidence: AnyEvidence, plan: bytes, unplanned: Unplanned
) -> list[str]:
    """List the changes after which finished units and new ones would not be one run's.

    A model that has answered for no unit may be corrected.
    """
    if not evidence.units:
        return []
    runner = folder.runner
    has_answered = runner.runs_own_model or any(exchanges_in(evidence.units))
    recorded = recorded_plan(folder)
    planned = resume_changes(runner, recorded, plan, ignoring=[] if has_answered else ["spec.model."])
    names = _changed(folder, evidence, unplanned)
    return planned or listed(
        [f"  {name} changed" for name in names if has_answered or not name.startswith("model.")]
    )


def _kept_path(folder: RunnerFolder) -> Path:
    return folder.run / WORK / f"{folder.runner.name}.unplanned.json"


def _changed(folder: RunnerFolder, evidence: AnyEvidence, now: Unplanned) -> list[str]:
    if not _kept_path(folder).exists():
        return [] if _ran_the_same_before(folder, evidence) else ["model.before"]
    kept = decode(_kept_path(folder).read_bytes(), Unplanned)
    # A setting that only one of two releases has cannot be compared.
    settings = [name for name, value in now.settings.items() if kept.settings.get(name, value) != value]
    inputs = [
        name
        for name in kept.inputs | now.inputs
        if now.inputs.get(name, "") not in (None, kept.inputs.get(name))
    ]
    return [*settings, *inputs]


def _ran_the_same_before(folder: RunnerFolder, evidence: AnyEvidence) -> bool:
    """Go by the notes, for a run that an earlier release began or that was copied out of a bundle."""
    notes = (entry.result for entry in evidence.notes)
    ran = [note.command for note in notes if isinstance(note, CommandRan) and note.when == "before"]
    before = folder.runner.settings.model.before
    if not (ran and before):
        return not (ran or before)
    return public_command(ran[-1]) == public_command(before)


def _held(table: Section, prefix: str) -> Iterator[tuple[str, object]]:
    for name in table.__struct_fields__:
        value = getattr(table, name)
        if name in table.may_change:
            continue
        if isinstance(value, Section):
            yield from _held(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _without_port(url: str) -> Mapping[str, str] | str:
    """Another host or path may serve other weights under the same name."""
    with suppress(CannotProceed):
        address = parse_address(url)
        return {"host": "localhost" if address.local else address.host, "path": urlsplit(address.url).path}
    return url


def _scripts(command: str) -> Iterator[Path]:
    """Yield the scripts on this machine that a shell command names."""
    with suppress(ValueError):
        for word in shlex.split(command):
            with suppress(OSError, RuntimeError):
                path = Path(word.rstrip(";")).expanduser()
                if path.is_file() and _is_script(path):
                    yield path


def _is_script(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix in (".sh", ".py") or file.read(2) == b"#!"
