"""Recognise the format of what the user names, and gather the files that belong to it."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.files import CHUNK, is_litter
from benchseal.format.limits import MAX_UNPACKED_BYTES
from benchseal.protocols.imported import aider, lm_eval, swe_bench
from benchseal.protocols.imported.archive import ZIP_MARK, check_archive_size
from benchseal.protocols.imported.formats import Format
from benchseal.protocols.imported.originals import JsonStream, NotJson, check_count, open_text

_FORMATS = (
    "benchseal reads Inspect logs (.eval, .json), lm-eval's results and samples, Aider's benchmark folder, "
    "SWE-bench's summary and reports, and your own CSV or JSON Lines with an id and scores."
)
_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson")
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_STATISTICS = re.compile(rb"^ *- dirname: ", re.MULTILINE)
_NEVER_RESULTS = {".git", ".venv", "node_modules", "__MACOSX"}
_UNSEALABLE = re.compile(r"[%\\\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]|\s(?=/|\Z)")


@dataclass(frozen=True)
class DiskFiles:
    """Files anywhere on disk, under the names that they get in the run."""

    names: dict[str, Path]

    def size(self, name: str) -> int:
        return self.names[name].stat().st_size

    def chunks(self, name: str) -> Iterator[bytes]:
        with self.names[name].open("rb") as file:
            while chunk := file.read(CHUNK):
                yield chunk


def find(paths: Sequence[Path]) -> tuple[Format, DiskFiles]:
    """The one format of these files and folders, and its files. A results file brings its samples along."""
    found: dict[Format, list[tuple[str, Path]]] = defaultdict(list)
    for path in paths:
        if path.is_dir():
            pairs = _in_folder(path)
        elif path.is_file():
            pairs = _from_file(path)
        else:
            raise CannotProceed(f"{path} is not a file or a folder.")
        for format, files in pairs.items():
            found[format] += files
    if len(found) > 1:
        examples = " and ".join(f"{files[0][1]} ({format})" for format, files in found.items())
        raise CannotProceed(
            f"These are of different formats: {examples}.", "Import each as a run of its own."
        )
    [(format, files)] = found.items()
    if format == "lm-eval":
        files += [(other.name, other) for other in _same_stamp([path for _, path in files])]
    if format == "swe-bench":
        files += _swe_bench_companions([path for _, path in files])
    return format, _named(files)


def _named(files: Iterable[tuple[str, Path]]) -> DiskFiles:
    names: dict[str, Path] = {}
    taken: dict[str, Path] = {}
    for wanted, path in files:
        name = _UNSEALABLE.sub("_", unicodedata.normalize("NFC", wanted))
        other = taken.setdefault(name.casefold(), path)
        if other is path:
            names[name] = path
        elif not other.samefile(path):
            raise CannotProceed(f"{other} and {path} have the same name.", "Import each as a run of its own.")
    if sum(path.stat().st_size for path in names.values()) > MAX_UNPACKED_BYTES:
        raise CannotProceed(f"These files hold more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB.")
    return DiskFiles(dict(sorted(names.items())))


def _from_file(path: Path) -> dict[Format, list[tuple[str, Path]]]:
    if path.suffix.lower() in _WORKBOOKS:
        raise CannotProceed(f"{path} is a workbook.", 'Save the sheet as "CSV UTF-8", and import that.')
    if not path.stat().st_size:
        raise CannotProceed(f"{path} is empty.")
    format = _recognise(path, strict=True)
    if format is None:
        raise CannotProceed(f"{path} is in no format that benchseal knows.", _FORMATS)
    return {format: [(_name(path, format), path)]}


def _name(path: Path, format: Format) -> str:
    """Folders are kept only where they say what a file is about: others can give away paths and models."""
    parts = path.absolute().parts[1:]
    if format == "aider" and path.name == aider.RECORD:
        return "/".join(parts[-5:] if parts[-4:-2] == ("exercises", "practice") else parts[-2:])
    if format == "swe-bench" and path.name == swe_bench.REPORT:
        return "/".join(parts[-3:] if parts[-5:-4] == ("run_evaluation",) else parts[-2:])
    return path.name


def _walk(folder: Path) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error

    files: list[Path] = []
    for root, folders, names in os.walk(folder, onerror=fail):
        folders[:] = sorted(set(folders) - _NEVER_RESULTS)
        files += (Path(root, name) for name in sorted(names) if not is_litter(name) and name[:2] != "._")
        check_count(len(files), str(folder))
    return [path for path in files if path.is_file()]


def _in_folder(folder: Path) -> dict[Format, list[tuple[str, Path]]]:
    files = _walk(folder)
    if any(path.name == aider.RECORD for path in files):
        return {"aider": list(_aider_files(folder, files))}
    found: dict[Format, list[tuple[str, Path]]] = defaultdict(list)
    for path in files:
        if path.suffix.lower() in (".eval", ".json", ".txt", *_TABLES):
            format = _recognise(path, strict=False)
            if format:
                found[format].append((_name(path, format), path))
    if len(found) > 1:
        found.pop("table", None)  # Data sets and predictions lie beside a harness's results.
    if not found:
        raise CannotProceed(f"{folder} holds no results in a format that benchseal knows.", _FORMATS)
    return found


def _aider_files(folder: Path, files: list[Path]) -> Iterator[tuple[str, Path]]:
    """Records, what is shown beside them, and the printed statistics; not the exercises' code and builds."""
    seen: dict[str, Path] = {}
    for path in files:
        for file in (aider.RECORD, *aider.FOR_DISPLAY):
            if path.as_posix().endswith(f"/{file}") or path.as_posix() == file:
                exercise = path.absolute().parents[file.count("/")]
                name = _name(exercise / aider.RECORD, "aider").removesuffix(aider.RECORD) + file
                if seen.setdefault(name, path) is not path:
                    raise CannotProceed(
                        f"{seen[name]} and {path} are of the same exercise.",
                        "Import the folder of one benchmark run at a time.",
                    )
                yield name, path
        if path.parent == folder and _STATISTICS.search(_start(path)):
            yield path.name, path


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(CHUNK)


def _recognise(path: Path, *, strict: bool) -> Format | None:
    """A file's format. `strict` is for a file that the user named: broken JSON is then an error."""
    start = _start(path)
    suffix = path.suffix.lower()
    if suffix == ".eval" and not start.startswith(ZIP_MARK):
        raise BadEvidence(f"{path} is not a zip, as Inspect's .eval logs are.")
    if suffix == ".eval":
        check_archive_size(path.stat().st_size, str(path))
        return "inspect"
    if start.startswith(ZIP_MARK):
        return None
    if path.name == aider.RECORD:
        return "aider"
    if path.name == swe_bench.REPORT and (b'"resolved"' in start or not start.strip()):
        return "swe-bench"
    if suffix == ".jsonl" and path.name.startswith("samples_") and lm_eval.STAMP.search(path.name):
        return "lm-eval"
    if suffix in _TABLES:
        return "table"
    if suffix != ".json" and not start.lstrip().startswith(b"{"):
        return "aider" if _STATISTICS.search(start) else None
    try:
        return _recognise_json(path, strict)
    except NotJson:
        if strict:
            raise
        return None


def _recognise_json(path: Path, strict: bool) -> Format | None:
    keys = set()
    with open_text(DiskFiles({str(path): path}), str(path)) as text:
        stream = JsonStream(text, str(path))
        if stream.peek() == "[":
            return "table" if strict else None
        for key in stream.members():
            keys.add(key)
            if key == "eval" and stream.peek() == "{":
                return "inspect"
            if "results" in keys and not keys.isdisjoint(("configs", "versions", "group_subtasks")):
                return "lm-eval"
            if key == "total_instances" or (
                "resolved" in keys and not keys.isdisjoint(("no_generation", "no_logs"))
            ):
                return "swe-bench"
            stream.skip(levels=3)
        return "table" if strict and stream.peek() == "{" else None


def _same_stamp(files: list[Path]) -> Iterator[Path]:
    """lm-eval's runs share folders, and the files of one run share a time stamp."""
    stamps = {(path.parent, found[0]) for path in files if (found := lm_eval.STAMP.search(path.name))}
    for folder, stamp in sorted(stamps):
        for path in sorted(folder.iterdir()):
            is_samples = path.name.startswith("samples_") and path.name.endswith(f"{stamp}.jsonl")
            if is_samples or (
                path.name.endswith(f"{stamp}.json") and _recognise(path, strict=True) == "lm-eval"
            ):
                yield path


def _swe_bench_companions(files: list[Path]) -> list[tuple[str, Path]]:
    """A lone summary's reports, from where SWE-bench writes them; and the patch beside each report."""
    summaries = [path for path in files if path.name != swe_bench.REPORT]
    if len(summaries) > 1:
        raise CannotProceed(
            f"There are summaries of {len(summaries)} SWE-bench runs, such as {summaries[0]}.",
            "Name one summary file. Its reports are found in logs/run_evaluation beside it.",
        )
    reports = [path for path in files if path.name == swe_bench.REPORT]
    found = []
    if summaries and not reports:
        name = summaries[0].stem
        # The names of a model and of a run can both hold dots.
        for dot in re.finditer(r"\.", name):
            folder = summaries[0].parent / "logs" / "run_evaluation" / name[dot.end() :] / name[: dot.start()]
            reports += sorted(folder.glob(f"*/{swe_bench.REPORT}"))
        found = [(_name(path, "swe-bench"), path) for path in reports]
    for report in reports:
        for file in swe_bench.FOR_DISPLAY:
            if report.with_name(file).is_file():
                folder_name = _name(report, "swe-bench").removesuffix(swe_bench.REPORT)
                found.append((folder_name + file, report.with_name(file)))
    return found
