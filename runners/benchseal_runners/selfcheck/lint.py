"""The lint audit. A linter that flags correct code makes Aider ask the model to repair it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from benchseal.errors import CannotProceed
from benchseal.format.records import encode
from benchseal.protocols.selfcheck import Lint
from benchseal_runners.exercism.aider.environment import AiderEnvironment
from benchseal_runners.exercism.corpus import Task
from benchseal_runners.exercism.languages import reference_files
from benchseal_runners.sandbox import Sandbox

_SCRIPT = Path(__file__).parent / "confined" / "audit.py"
_SECONDS_A_FILE = 10


@dataclass(frozen=True)
class Linted:
    lint: Lint
    report: str


def audit(sandbox: Sandbox, aider: AiderEnvironment, tasks: Iterable[Task]) -> dict[str, list[Linted]]:
    """Lint each task's solution files as the reference leaves them. One process does all, to import once."""
    wanted = []
    with sandbox.folder("lint") as folder:
        for task in tasks:
            files = {path: task.files[path] for path in task.solution} | reference_files(task)
            for path, data in sorted(files.items()):
                if path != "Cargo.toml":
                    folder.write(f"tasks/{task.id}/{path}", data)
                    wanted += [
                        (task.id, path, way) for way in (("c", "cpp") if path.endswith(".h") else (None,))
                    ]
        folder.write("wanted.json", encode(wanted))
        folder.write("audit.py", _SCRIPT.read_bytes())
        done = sandbox.run(aider.command(folder, "audit.py"), timeout=180 + _SECONDS_A_FILE * len(wanted))
        reports = folder.read("reports.json")
    if done.exit_code != 0 or reports is None:
        raise CannotProceed(
            f"Aider's linter could not be run:\n{done.text[-2000:]}",
            "selfcheck.lint = false leaves it out; a self-check that has results then needs a new --out.",
        )
    found: dict[str, list[Linted]] = {}
    for (name, path, way), report in zip(wanted, msgspec.json.decode(reports, type=list[str]), strict=True):
        lint = msgspec.convert({"file": path, "header_as": way, "flagged": bool(report)}, Lint)
        found.setdefault(name, []).append(Linted(lint, report))
    return found
